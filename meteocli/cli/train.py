import time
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
) -> None:
    """Train a model on observations.

    Example: meteocli train auto clean.nc -o model.safetensors
    """
    started = time.monotonic()
    from meteocli import forecast
    from meteocli.cli import console
    from meteocli.cli.output import history_after, model_destination
    from meteocli.data import read
    from meteocli.models.zoo import find_entry

    find_entry(model)
    path = model_destination(output)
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
        started=started,
    )
    trained.made_by = history_after(trained.made_by)
    forecast.write_model(trained, path)
    repeat = (
        f" (to repeat it: --seed {seed} --steps {trained.training['steps']})" if "steps" in trained.training else ""
    )
    console.note(f"Trained {trained.name} in {time.monotonic() - started:.0f} s{repeat}")
    if path != "-":
        console.note(f"Wrote {path}")
