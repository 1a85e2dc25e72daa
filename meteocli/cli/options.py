"""Arguments and options that several commands share."""

import enum
from typing import Annotated

import typer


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
