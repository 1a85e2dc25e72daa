"""meteocli ingest"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from meteocli.cli.options import Append, Output


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def ingest(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Tables, Excel, netCDF or GRIB; also .gz, .zip, or - for standard input."
        ),
    ],
    stations: Annotated[
        str | None, _option("--stations", "FILE", "A list with each station's id, lat and lon.")
    ] = None,
    mapping: Annotated[
        list[str] | None,
        _option("--map", "COLUMN=NAME[:UNIT]", "Say what a column is: TT=temperature:degF, when=time. Repeatable."),
    ] = None,
    variables: Annotated[
        list[str] | None,
        _option(
            "--var",
            "NAME",
            "Keep only these variables or columns; 'LDAPS_*' is a pattern. Repeatable. "
            "Where every column is a station, NAME[:UNIT] says what was measured.",
        ),
    ] = None,
    zone: Annotated[
        str | None,
        _option(
            "--tz", "ZONE", "The zone of times that state none, and of days: Asia/Shanghai, +08:00. [default: UTC]"
        ),
    ] = None,
    step: Annotated[
        str | None,
        _option("--step", "SPAN", "Resample to this step, on the zone's clock: 3h, 1d. [default: the data's]"),
    ] = None,
    day_ends: Annotated[
        str | None, _option("--day-ends", "HH:MM", "When the climate day ends, on the zone's clock. [default: 24:00]")
    ] = None,
    start: Annotated[str | None, _option("--from", "T", "Keep nothing before this time.")] = None,
    end: Annotated[str | None, _option("--to", "T", "Keep nothing after this time or day.")] = None,
    lead: Annotated[
        str | None, _option("--lead", "SPAN", "Read rows as forecasts for this long after their stamp.")
    ] = None,
    station: Annotated[str | None, _option("--station", "ID", "The station of files that name none.")] = None,
    date_order: Annotated[str | None, _option("--date-order", "dmy|mdy|ymd", "How to read 01/02/2024.")] = None,
    encoding: Annotated[str | None, _option("--encoding", "NAME", "The text encoding. [default: detected]")] = None,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Fail on a broken file, an unread row or value, or a conflicting duplicate."),
    ] = False,
    append: Append = False,
    output: Output = None,
) -> None:
    """Read station files, grids or other people's forecasts into one data set.

    Columns, units, dates and missing-value codes are recognised, as are ISD-Lite, GHCN-Daily, Iowa ASOS, DWD, KNMI,
    CMA daily, CIMISS, CNEMC, INMET, Campbell TOA5, Open-Meteo, CF netCDF, ERA5 and GRIB. The summary shows how each
    column was read, and counts whatever was left out. With --append, the step and zone are the archive's.

    \b
    Examples:
      meteocli ingest logs/*.csv --stations sites.csv --tz Asia/Shanghai -o obs.nc
      meteocli ingest obs.nc --step 1d --day-ends 20:00 -o daily.csv
      meteocli ingest table.csv --var 'NWP_*' --lead 1d -o guidance.nc
    """
    from meteocli import ingest as library
    from meteocli.cli.output import destination, save
    from meteocli.data.files import exclusive
    from meteocli.data.reading import OPEN_ROWS, read

    path = destination(output, append)
    # What is read depends on the archive, so another job must not add to it in between.
    with exclusive(path) if append else nullcontext():
        with read(path) if append and Path(path).exists() else nullcontext() as archive:
            data = library.ingest(
                files, stations=stations, mapping=mapping or (), variables=variables or (), zone=zone, step=step,
                day_ends=day_ends, start=start, end=end, lead=lead, station=station, date_order=date_order,
                encoding=encoding, strict=strict, archive=archive,
            )  # fmt: skip
        if not append and len(data.attrs.get(OPEN_ROWS, "")) > 4000:
            del data.attrs[OPEN_ROWS]  # it would swamp the header of a file that may never be added to
        save(data, path, append)
