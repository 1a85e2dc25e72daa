"""Rows of results, as a table for people or as CSV, JSON or Markdown."""

import csv
import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table

from meteocli.cli import console
from meteocli.cli.options import TableFormat
from meteocli.text import spreadsheet_safe, terminal_safe

Rows = Sequence[Mapping[str, Any]]


def print_rows(rows: Rows, style: TableFormat = TableFormat.table, title: str = "") -> None:
    """Print a result on standard output. Values are text, Python numbers or None."""
    columns = _columns(rows)
    cells = [[_defined(row.get(column)) for column in columns] for row in rows]
    if style is TableFormat.json:
        print(json.dumps([dict(zip(columns, row, strict=True)) for row in cells], indent=2))
    elif style is TableFormat.csv:
        lines = [[_csv_cell(cell) for cell in row] for row in (columns, *cells)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(lines)
    elif style is TableFormat.markdown:
        header, *body = [[_markdown_cell(cell) for cell in row] for row in (columns, *cells)]
        rule = ["---:" if _is_numeric(rows, column) else "---" for column in columns]
        print("\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body)))
    else:
        show_table(rows, title, console.stdout)


def show_table(rows: Rows, title: str = "", on: Console = console.stderr) -> None:
    """Draw rows for people; on standard error unless they are the command's result."""
    if on is console.stderr and console.is_quiet():
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = _columns(rows)
    for column in columns:
        table.add_column(
            terminal_safe(column), justify="right" if _is_numeric(rows, column) else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*[_text(_defined(row.get(column))) for column in columns])
    if title:
        on.print(terminal_safe(title), style="bold", soft_wrap=True)
    if not on.is_terminal:
        # A file or a pipe has no edge, so nothing is wrapped or cut.
        table.width = Measurement.get(on, on.options.update_width(10_000), table).maximum
    on.print(table, crop=False)


def _columns(rows: Rows) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _is_numeric(rows: Rows, column: str) -> bool:
    return any(isinstance(row.get(column), int | float) for row in rows)


def _defined(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else terminal_safe(str(value))


def _csv_cell(value: Any) -> Any:
    return spreadsheet_safe(terminal_safe(value)) if isinstance(value, str) else value


def _markdown_cell(value: Any) -> str:
    return re.sub(r"([\\`*\[\]<>|&~]|\b_|_\b)", r"\\\1", _text(value)).replace("\n", " ")
