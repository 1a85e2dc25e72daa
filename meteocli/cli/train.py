import logging
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from meteocli.cli.options import (
    Device,
    Guidance,
    History,
    Horizon,
    Input,
    Seed,
    Settings,
    Targets,
    complete_model,
    parse_settings,
)
from meteocli.errors import MeteoError, UsageError


def train(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="auto, or another name from `meteocli models`.", autocompletion=complete_model
        ),
    ],
    source: Input,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="The model file to write (.safetensors).")
    ],
    target: Targets = None,
    history: History = None,
    horizon: Horizon = None,
    valid_from: Annotated[
        str | None, typer.Option(metavar="T", help="Start of the validation period. Default: the last fifth.")
    ] = None,
    test_from: Annotated[str | None, typer.Option(metavar="T", help="Hold back everything from this time on.")] = None,
    guidance: Guidance = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Finish within this time. Default: 2m.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", help="Plan for this many steps instead; with the seed, it fixes the result."),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="Named settings, such as paper.")] = None,
    settings: Settings = None,
    from_model: Annotated[
        str | None, typer.Option(metavar="OLD", help="Go on from this model, with new data or new stations.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from where the same command was interrupted, if it was.")
    ] = False,
) -> None:
    """Train a model on observations.

    Ctrl-C or a kill keeps the best model so far, and --resume goes on from there. Under torchrun, the processes train
    one model together.

    Example: meteocli train auto clean.nc -o model.safetensors
    """
    started = time.monotonic()
    from meteocli import forecast
    from meteocli.cli import console
    from meteocli.cli.output import history_after, model_destination
    from meteocli.data import read
    from meteocli.forecast import team
    from meteocli.models.zoo import find_entry

    find_entry(model)
    path = model_destination(output)
    is_file = path != "-" and (Path(path).is_file() or not Path(path).exists())
    if resume and not is_file:
        raise UsageError("--resume needs the model to go to a file.", "Use -o model.safetensors.")
    checkpoint, partial = Path(f"{path}.checkpoint"), Path(path).with_suffix(".partial.safetensors")
    if team.rank():
        console.watch_library(logging.ERROR)
    trained = forecast.train(
        model,
        read(source),
        targets=target or (),
        history=history,
        horizon=horizon,
        valid_from=valid_from,
        test_from=test_from,
        guidance=read(guidance) if guidance else None,
        time_limit=time_limit,
        steps=steps,
        seed=seed,
        device=device,
        preset=preset,
        settings=parse_settings(settings),
        from_model=forecast.read_model(from_model) if from_model else None,
        checkpoint=checkpoint if is_file else None,
        resume=resume,
        started=started,
    )
    if team.rank():
        return
    trained.made_by = history_after(trained.made_by)
    if stopped_by := trained.training.get("interrupted"):
        kept = partial if Path(path).exists() and not _is_unfinished(Path(path)) else path
        forecast.write_model(trained, kept)
        console.warn(f"Training was interrupted. The best model so far is in {kept}; --resume goes on from there.")
        raise typer.Exit(128 + signal.Signals[stopped_by])
    forecast.write_model(trained, path)
    if is_file:
        checkpoint.unlink(missing_ok=True)
        if _is_unfinished(partial):
            partial.unlink()
    repeat = (
        f" (to repeat it: --seed {seed} --steps {trained.training['steps']})" if "steps" in trained.training else ""
    )
    console.note(f"Trained {trained.name} in {time.monotonic() - started:.0f} s{repeat}")
    if path != "-":
        console.note(f"Wrote {path}")


def _is_unfinished(path: Path) -> bool:
    from meteocli.forecast import read_model

    try:
        return "interrupted" in read_model(path).training
    except MeteoError:
        return False
