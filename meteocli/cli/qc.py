"""`meteocli qc`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from meteocli.cli.options import FitUntil, Input, Output
from meteocli.cli.settings import QC_LIMITS
from meteocli.errors import UsageError


class Fill(enum.StrEnum):
    linear = "linear"
    nearest = "nearest"
    mean = "mean"


class Boxplot(enum.StrEnum):
    seasonal = "seasonal"
    whole = "whole"
    off = "off"


def qc(
    context: typer.Context,
    source: Input,
    last: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Check and keep only the end of the record, like 60d.")
    ] = None,
    fill: Annotated[
        Fill | None, typer.Option(help="Fill gaps and masked values along time. Models and scores ignore the fills.")
    ] = None,
    max_gap: Annotated[str | None, typer.Option(metavar="SPAN", help="Fill no gap longer than this, like 6h.")] = None,
    fit_until: FitUntil = None,
    boxplot: Annotated[
        Boxplot | None,
        typer.Option(
            help="seasonal (the default) has a box for each month and time of day. whole is the ST-IDN paper's test: "
            "1.5 IQR on the whole record, which also masks real extremes."
        ),
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="TOML that overrides limits, like max = 45 under [temperature].")
    ] = None,
    output: Output = None,
) -> None:
    """Find and mask faulty observations.

    The checks are physical range, change of unit, stuck sensor, box plot, step, spike, neighbours, drift, and
    consistency between variables. Their limits fit themselves to each station and to the time step.

    NAME has the bad values masked, NAME_raw is what came in, and NAME_qc holds the flag bits. An OUT that ends in .csv
    and has "flags" in its name lists only the flagged values, with the checks that they failed.

    \b
    Examples:
      meteocli qc obs.nc -o clean.nc
      meteocli qc obs.nc -o flags.csv
      meteocli qc archive.nc --last 60d | meteocli predict model.safetensors -
    """
    from meteocli.cli import console, tables
    from meteocli.cli.output import destination, save
    from meteocli.data import read
    from meteocli.qc import find_faults

    if max_gap and not fill:
        raise UsageError("--max-gap limits filling, but nothing is being filled.", "Add --fill linear.")
    path = destination(output)
    limits = config or (context.obj[QC_LIMITS].value if QC_LIMITS in context.obj else None)
    with read(source) as data:
        findings = find_faults(data, last=last, fit_until=fit_until, config=limits, boxplot=boxplot)
        tables.show_table(findings.by_variable(), "Flags by check")
        if sensors := findings.by_station():
            tables.show_table(sensors, "Stations with the most flags")
        if Path(path.lower()).match("*flags*.csv"):
            findings.write_table(path)
            console.note(f"Listed the flags in {path}")
        else:
            save(findings.blocks(fill, max_gap), path)
