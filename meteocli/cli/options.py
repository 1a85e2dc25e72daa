"""Arguments and options that several commands share."""

import enum
from typing import Annotated

import typer

from meteocli.errors import UsageError


class TableFormat(enum.StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


Input = Annotated[str, typer.Argument(metavar="IN", help="A data file, or - for standard input.")]
Output = Annotated[
    str | None,
    typer.Option(
        "--output", "-o", metavar="OUT", help="Where to write; the ending picks the format. - is standard output."
    ),
]
Append = Annotated[bool, typer.Option("--append", help="Add to the archive at OUT instead of replacing it.")]
Format = Annotated[TableFormat, typer.Option("--format", help="How to print the table.")]
FitUntil = Annotated[
    str | None, typer.Option(metavar="T", help="Fit on nothing after this time, for a strict back-test.")
]
Targets = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="NAME", help="What to forecast; may be repeated. Default: temperature."),
]
Horizon = Annotated[str | None, typer.Option(metavar="SPAN", help="How far ahead. Default: 24h; daily data 7d.")]
History = Annotated[
    str | None, typer.Option(metavar="SPAN", help="How much of the past goes in. Default: 48h; daily data 30d.")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="Seed of the random numbers.")]
Guidance = Annotated[str | None, typer.Option(metavar="FILE", help="A weather model's forecasts, from ingest.")]
Device = Annotated[str, typer.Option("--device", metavar="auto|cpu|cuda|mps", help="Where networks run.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set one of the options that `meteocli models NAME` lists."),
]


def complete_model(typed: str) -> list[str]:
    from meteocli.models.zoo import ZOO

    return [name for name in ZOO if name.startswith(typed)]


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise UsageError(f"--set {pair} has no value.", f"Write it like --set {pair}=VALUE.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs or ())}
