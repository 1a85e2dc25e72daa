"""The one table reader: find the header in some text, then cut the rows below it into columns of text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from meteocli import threads
from meteocli.data import units
from meteocli.ingest.cells import plain
from meteocli.ingest.summary import Summary

Batch = list[pa.Array]
UNREAD_ROWS = "Unread rows"
_HEAD_LINES = 300
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d")


@dataclass
class Table:
    headers: list[str]
    batches: Iterable[Batch]
    first_row: Sequence[str] = ()
    above: Sequence[str] = ()  # the lines before the header
    decimal: str = "."
    numeric: set[int] = field(default_factory=set)  # columns to cut straight into numbers, while they hold only those
    facts: Mapping[str, str] = field(default_factory=dict)  # what holds for every row: station_id, lat, zone, ...


@dataclass
class Text:
    name: str
    filename: str
    head: str
    rest: Iterator[str]
    summary: Summary
    time_names: Sequence[str] = ()  # columns that --map calls a time

    def table(self, is_header: Callable[[list[str], list[str]], bool]) -> Table | None:
        """The table under the fullest line for which `is_header(cells, the next row with numbers)` holds."""
        lines = self.head.removeprefix("\ufeff").split("\n", _HEAD_LINES)
        found = _find_header(lines[:_HEAD_LINES], is_header)
        if not found:
            return None
        at, separator, headers, first_row = found
        start = at + 1
        below = _cells(lines[start], separator)
        if any(map(units.is_spelling, below)) and not any(map(_NUMBER.match, below)):
            named = zip(headers, chain(below, [""] * len(headers)), strict=False)
            headers = [_with_unit(header, unit.strip("()[]-")) for header, unit in named]
            start += 1
        if separator == " " and len(first_row) == len(headers) + 1:
            # "2024-03-01 06:00" under one name is two cells.
            clock = next((i for i, cell in enumerate(first_row) if ":" in cell), len(headers))
            headers.insert(clock, "clock")
        headers += [""] * (len(first_row) - len(headers))
        body = "\n".join(lines[start:])
        numeric: set[int] = set()
        batches = self.batches(chain([body], self.rest), separator, len(headers), numeric)
        return Table(headers, batches, first_row, lines[:at], _decimal_mark(body[:50_000], separator), numeric)

    def headless(self, headers: list[str]) -> Table:
        """Rows of blank-separated cells under names that the format fixes."""
        return Table(headers, self.batches(chain([self.head], self.rest), " ", len(headers)))

    def batches(
        self, blocks: Iterable[str], separator: str, width: int, numeric: set[int] | None = None
    ) -> Iterator[Batch]:
        """While the caller works on one batch, other threads cut the next ones."""
        split = (
            self._split_blanks
            if separator == " "
            else partial(self._split, separator, set() if numeric is None else numeric)
        )
        blocks = (block for block in blocks if block and not block.isspace())
        if threads.allowed(2) == 1:
            yield from (split(block, width) for block in blocks)
            return
        with ThreadPoolExecutor(2) as cutter:
            pending: list[Future[Batch]] = []
            for block in blocks:
                pending.append(cutter.submit(split, block, width))
                if len(pending) > 2:
                    yield pending.pop(0).result()
            yield from (batch.result() for batch in pending)

    def _split(self, separator: str, numeric: set[int], block: str, width: int) -> Batch:
        if '"' in block and block.count('"') % 2:
            # A quote that is never closed would swallow every row after it.
            lines = block.split("\n")
            self._unread([line for line in lines if line.count('"') % 2])
            block = "\n".join(line for line in lines if not line.count('"') % 2) + "\n"
        data = block.encode()
        if numeric:
            with suppress(pa.ArrowInvalid):
                return _cut(data, separator, width, set(numeric), None)
            numeric.clear()
        ragged: list[str] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append(row.text)
            return "skip"

        batch = _cut(data, separator, width, set(), set_aside)
        if ragged and block.endswith(ragged[-1]) and len(_cells(ragged[-1], separator)) < width:
            self._unread([ragged.pop()])  # the file was cut here, perhaps inside a number
        if mended := self._mend(ragged, separator, width):
            extra = [pa.array([row[i] or None for row in mended], pa.string()) for i in range(width)]
            batch = [pa.concat_arrays(parts) for parts in zip(batch, extra, strict=True)]
        return batch

    def _mend(self, lines: list[str], separator: str, width: int) -> list[list[str]]:
        """Rows that differ from the header only by empty cells at their end."""
        rows = [(line, _cells(line, separator)) for line in lines if line.strip(separator + " \t")]
        self._unread([line for line, cells in rows if any(cells[width:]) or len(cells) < 2])
        short = [line for line, cells in rows if 1 < len(cells) < width]
        if short:
            self.summary.count("Short rows, read as ending in empty cells", len(short), f"'{short[0][:80]}'")
        return [(cells + [""] * width)[:width] for _, cells in rows if len(cells) > 1 and not any(cells[width:])]

    def _split_blanks(self, block: str, width: int) -> Batch:
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([block]), "\n").flatten())
        rows = pc.ascii_split_whitespace(lines)
        whole = pc.equal(pc.list_value_length(rows), width)
        self._unread([line for line in lines.filter(pc.invert(whole)).to_pylist() if line])
        cells = rows.filter(whole).flatten()
        return [cells.take(np.arange(i, len(cells), width)) for i in range(width)]

    def _unread(self, lines: list[str]) -> None:
        if lines:
            self.summary.loss(UNREAD_ROWS, len(lines), f"{self.name}: '{lines[0][:80]}'")


def _cut(data: bytes, separator: str, width: int, numeric: set[int], on_ragged: Callable[[Any], str] | None) -> Batch:
    types = {str(i): pa.float64() if i in numeric else pa.string() for i in range(width)}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[""], strings_can_be_null=True),
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _with_unit(header: str, unit: str) -> str:
    return f"{header} ({unit})" if unit and not header.endswith((")", "]")) else header


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    return [cell.strip() for cell in next(csv.reader([line[:131_000]], delimiter=separator, skipinitialspace=True), [])]


def _find_header(
    lines: list[str], is_header: Callable[[list[str], list[str]], bool]
) -> tuple[int, str, list[str], list[str]] | None:
    best, best_score = None, 1
    for separator in (",", ";", "\t", "|", " "):
        if separator == " " and best:
            break
        waiting: list[tuple[int, list[str]]] = []
        numeric_rows = 0
        for at, line in enumerate(lines):
            if separator not in line or line.isspace():
                continue
            cells = _cells(line, separator)
            numeric = any(map(_NUMBER.match, cells))
            for header_at, header in waiting if numeric else ():
                score = 1 + sum(map(bool, header[1:]))  # a time column may have no name
                fits = 0 <= len(cells) - len(header) <= 1 if separator == " " else not any(cells[len(header) + 1 :])
                if score > best_score and fits and is_header(header, cells):
                    best, best_score = (header_at, separator, [plain(cell) for cell in header], cells), score
            waiting = [*([] if numeric else waiting), (at, [cells[0].lstrip("# "), *cells[1:]])]
            numeric_rows = numeric_rows + 1 if numeric else 0
            if best and numeric_rows > 12 and at > best[0] + 12:
                break
    return best


def _decimal_mark(body: str, separator: str) -> str:
    """A comma if some number shows it to be one; 1,013 alone does not, except between semicolons."""
    edge = '"' if separator == "," else r'\s;|"'
    if re.search(
        rf"[{edge}][-+]?(?:[\d.]*,(?:\d\d?|\d{{4,}})|(?:0|\d{{4,}}),\d+)(?:[{edge}]|$)", body.replace('",', '" ')
    ):
        return ","
    return "," if separator == ";" and not re.search(r"(?:^|;) *-?[\d,]+\.\d+ *(?:;|$)", body, re.MULTILINE) else "."
