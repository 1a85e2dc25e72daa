import sys
from pathlib import Path
from typing import Annotated

import typer

from meteocli.cli.options import Append, Device, Guidance, Horizon, Input, Output, Settings, Targets, parse_settings


def predict(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A model file; or persistence, last-value or chronos, which need none."),
    ],
    source: Input,
    at: Annotated[str | None, typer.Option(metavar="T", help="Forecast from what was known at this time.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="T", help="Issue a forecast at every observed step from this time.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="T", help="The last issue time, with --from.")] = None,
    every: Annotated[str | None, typer.Option(metavar="SPAN", help="The time between issues, with --from.")] = None,
    max_age: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Fail if the newest observation is older than this, like 3h.")
    ] = None,
    guidance: Guidance = None,
    station: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this station. May be repeated.")] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="The zone of the table. Default: the data's.")] = None,
    units: Annotated[str, typer.Option(metavar="LIST", help="Units to convert to, such as degF,knot.")] = "",
    target: Targets = None,
    horizon: Horizon = None,
    settings: Settings = None,
    components: Annotated[
        bool, typer.Option("--components", help="Also write the eight parts that add up to an atfsas forecast.")
    ] = False,
    device: Device = "auto",
    table: Annotated[bool, typer.Option("--table", help="Show the table even when the output is redirected.")] = False,
    append: Append = False,
    output: Output = None,
) -> None:
    """Forecast from the newest observations.

    On a terminal, and without -o, it shows a table. Example: meteocli predict model.safetensors latest.nc
    """
    from meteocli import forecast
    from meteocli.cli import output as out
    from meteocli.cli.forecast_table import show_forecast
    from meteocli.data import read
    from meteocli.data.times import parse_zone
    from meteocli.errors import UsageError
    from meteocli.models.zoo import ZOO, find_entry

    parse_zone(tz or "UTC")
    only_table = output is None and not append and (table or sys.stdout.isatty())
    path = None if only_table else out.destination(output, append)
    if start and (table or only_table):
        raise UsageError("A table shows one forecast, and --from issues many.", "Write them with -o FILE.nc.")
    if components and only_table:
        raise UsageError("The table has no room for components.", "Write them with -o FILE.nc or -o FILE.csv.")
    if table and path == "-":
        raise UsageError("--table and the data cannot share standard output.", "Write the data with -o FILE.nc.")
    is_name = model.lower() in ZOO or not (model == "-" or Path(model).suffix or Path(model).exists())
    chosen = model if is_name else forecast.read_model(model)
    if source == "-" and not isinstance(chosen, str):
        find_entry(chosen.name).load_method()  # imports PyTorch while the command before this one is still at work
    blocks = forecast.predict_blocks(
        chosen,
        read(source),
        at=at,
        start=start,
        end=end,
        every=every,
        max_age=max_age,
        guidance=read(guidance) if guidance else None,
        stations=station or (),
        units=[unit.strip() for unit in units.split(",") if unit.strip()],
        targets=target or (),
        horizon=horizon,
        settings=parse_settings(settings),
        components=components,
        device=device,
    )
    if table or only_table:
        single = blocks.load()
        show_forecast(single, tz)
        blocks = type(blocks).of(single)
    if path:
        out.save(blocks, path, append)
