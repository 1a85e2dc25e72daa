"""`meteocli compare`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meteocli.cli import options as opt
from meteocli.errors import MeteoError, UsageError, listing

if TYPE_CHECKING:
    import xarray as xr

    from meteocli.verify.rows import Row

_SCORES = ("n", "mae", "rmse", "bias", "skill_persistence", "ets_rain")


def compare(
    source: opt.Input,
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...",
            help="Names from `meteocli models`. After a colon, any preset, options or history of the model's own.",
            autocompletion=opt.complete_model,
        ),
    ],
    target: opt.Targets = None,
    history: opt.History = None,
    horizon: opt.Horizon = None,
    valid_from: Annotated[
        str | None,
        typer.Option(metavar="T", help="Start of the validation period. Default: the last fifth before the test."),
    ] = None,
    test_from: Annotated[
        str | None, typer.Option(metavar="T", help="Start of the test period. Default: the last fifth.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="SPAN", help="The time between test forecasts. Default: every step.")
    ] = None,
    guidance: opt.Guidance = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="SPAN", help="The training time of each model. Default: 2m.")
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Give each model this many steps instead.")] = None,
    seed: opt.Seed = 0,
    device: opt.Device = "auto",
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Named settings, such as paper, for each model that has them.")
    ] = None,
    style: opt.Format = opt.TableFormat.table,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="DIR", help="A folder for each model, its forecasts, and scores.csv."),
    ] = None,
) -> None:
    """Train several models with an equal budget, and rank them.

    They learn from one split and are scored on the same test cases. If one fails, the others are still ranked, and the
    exit status is 1.

    \b
    meteocli compare clean.nc linear lstm atfsas auto --time-limit 2m -o results
    meteocli compare clean.nc atfsas atfsas:trends=off mlp:dfn alstm:paper,history=10h
    """
    from contextlib import redirect_stdout

    from meteocli import forecast
    from meteocli.cli import console
    from meteocli.cli.output import history_after
    from meteocli.cli.tables import print_rows
    from meteocli.data import read
    from meteocli.data.files import whole_file
    from meteocli.verify.wording import verdict

    if output == "-":
        raise UsageError("A comparison's files cannot go to standard output.", "Give -o a folder, or leave it out.")
    data = read(source)
    scores = forecast.compare(
        data.assign_attrs(history=history_after(data.attrs.get("history", ""))),
        models,
        targets=target or (),
        history=history,
        horizon=horizon,
        valid_from=valid_from,
        test_from=test_from,
        every=every,
        guidance=read(guidance) if guidance else None,
        time_limit=time_limit,
        steps=steps,
        seed=seed,
        device=device,
        preset=preset,
        folder=output,
    )
    rows = _ranked(scores)
    print_rows(rows if style in (opt.TableFormat.csv, opt.TableFormat.json) else _for_people(rows), style)
    for name in scores["variable"].values:
        one = scores.sel(variable=name)
        counted = f"{name}: {int(one['n'].max()):,} test values."
        console.note(f"{counted} {verdict(one, one['ranked_by'].item()).removeprefix('* ')}".strip())
    if output:
        with whole_file(Path(output, "scores.csv")) as path, path.open("w") as file, redirect_stdout(file):
            print_rows(rows, opt.TableFormat.csv)
        console.note(f"Wrote the models, their forecasts and scores.csv to {output}")
    if failures := scores.attrs["failures"]:
        raise MeteoError(f"{listing(failures)} failed.", "See the reason above.")


def _ranked(scores: "xr.Dataset") -> list["Row"]:
    """For each variable, the models from best to worst. Those that failed come last."""
    from meteocli.verify.wording import ranking

    rows: list[Row] = []
    for name in scores["variable"].values.tolist():
        table = scores.sel(variable=name)
        for rank, model in enumerate(ranking(table, table["ranked_by"].item()), start=1):
            own = table.sel(forecast=model)
            numbers = [column for column in (*_SCORES, "train_mae", "train_rmse", "train_seconds") if column in own]
            row = {"rank": rank, "forecast": model, "variable": name} | {key: own[key].item() for key in numbers}
            steps = own["steps"].item()
            rows.append(row | {"steps": None if math.isnan(steps) else int(steps), "winner": own["winner"].item()})
    return rows + [{"forecast": model, "failure": why} for model, why in scores.attrs["failures"].items()]


def _for_people(rows: list["Row"]) -> list["Row"]:
    headings = {"rank": "rank", "forecast": "model"}
    headings |= {"variable": "variable"} if len({row["variable"] for row in rows if "variable" in row}) > 1 else {}
    headings |= {"mae": "MAE", "rmse": "RMSE", "skill_persistence": "skill", "ets_rain": "ETS"}
    headings |= {"train_mae": "train MAE", "train_rmse": "train RMSE", "train_seconds": "seconds", "steps": "steps"}
    shown = []
    for row in rows:
        change = (
            {"forecast": f"{row['forecast']} (failed)"}
            if "failure" in row
            else {"train_seconds": round(row["train_seconds"])}
        )
        shown.append({heading: (row | change)[key] for key, heading in headings.items() if key in row})
    return shown
