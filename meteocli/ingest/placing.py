"""Putting the values of all pieces into one array a variable."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd

from meteocli import threads
from meteocli.data import spill
from meteocli.data.blocks import block_length, spans
from meteocli.data.merging import MAX_SPARSE_VALUES
from meteocli.data.times import format_time
from meteocli.data.variables import describe, own_period
from meteocli.errors import MeteoError
from meteocli.ingest.job import Piece
from meteocli.ingest.summary import Summary

_ALWAYS_ALLOWED = 200_000_000
_MAX_EMPTINESS = 500  # cells for each value read
_MAX_LARGE_EMPTINESS = 20
_CONFLICTS = "Conflicting duplicates, of which the last is kept"


def check_extent(pieces: list[Piece], rows: int, places: int, first: np.datetime64, last: np.datetime64) -> None:
    names = {name for piece in pieces for name in piece.values}
    cells, read = rows * places * len(names), sum(array.size for p in pieces for array in p.values.values())
    if cells > max(MAX_SPARSE_VALUES, _MAX_LARGE_EMPTINESS * read) or cells > max(
        _ALWAYS_ALLOWED, _MAX_EMPTINESS * read
    ):
        raise MeteoError(
            f"From {format_time(first)} to {format_time(last)}, {rows:,} times × {places:,} places × {len(names)} "
            f"variables make {cells:,} cells for {read:,} values, which is over the limit.",
            "Check the dates, or take a part with --from, --to or --var.",
        )


def place_values(
    pieces: list[Piece],
    rows: list[np.ndarray],
    shape: tuple[int, int],
    label: Callable[[int], str],
    summary: Summary,
    exact: bool = True,
) -> dict[str, np.ndarray]:
    """Each variable as `row, place`, emptying the pieces. Unless `exact`, a row may gather several times."""

    blocks = spans(shape[0], 4 * block_length(shape[1]))
    parts = [_Rows.of(piece, row, blocks) for piece, row in zip(pieces, rows, strict=True)]

    def place(name: str) -> tuple[np.ndarray | None, Summary]:
        own, notes = [(part, part.piece.values.pop(name)) for part in parts if name in part.piece.values], Summary()
        whole, has_values = spill.empty(shape, np.result_type(*{values.dtype for _, values in own})), False
        for block, span in enumerate(blocks):
            result, given = whole[span].reshape(-1), 0
            result[:] = np.nan
            for cells, _, values in _known(own, block, span.start, shape[1]):
                result[cells] = values
                given += len(values)
            has_values |= given > 0
            if given > result.size - np.count_nonzero(np.isnan(result)):
                found = _known(own, block, span.start, shape[1], with_times=True)
                cells, times, values = map(np.concatenate, zip(*found, strict=True))
                shared = np.bincount(cells)[cells] > 1
                table = pd.DataFrame({"cell": cells[shared], "time": times[shared], "value": values[shared]})
                _settle(name, table, result, lambda cell: label(cell % shape[1]), notes, exact)
        return whole if has_values else None, notes

    names, arrays = list(dict.fromkeys(name for piece in pieces for name in piece.values)), {}
    with ThreadPoolExecutor(threads.allowed(2)) as pool:
        for name, (result, notes) in zip(names, pool.map(place, names), strict=True):
            summary.absorb(notes)
            if result is not None:
                arrays[name] = result
    return arrays


class _Rows(NamedTuple):
    """A piece, with its rows of the result and which of them lie in each block: `order[cuts[i] : cuts[i + 1]]`."""

    piece: Piece
    rows: np.ndarray
    order: np.ndarray | None  # None where they are in order as they are
    cuts: np.ndarray

    @classmethod
    def of(cls, piece: Piece, rows: np.ndarray, blocks: list[slice]) -> "_Rows":
        if len(blocks) == 1:
            return cls(piece, rows, None, np.array([0, len(rows)]))
        order = None if (np.diff(rows) >= 0).all() else spill.kept(np.argsort(rows, kind="stable"))
        return cls(piece, rows, order, rows.searchsorted([0, *(span.stop for span in blocks)], sorter=order))


def _known(
    parts: list[tuple[_Rows, np.ndarray]], block: int, first_row: int, places: int, with_times: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The cell within a block, the time and the value of everything in that block that is not missing."""
    for (piece, rows, order, cuts), whole in parts:
        if cuts[block] == cuts[block + 1]:
            continue
        inside = slice(*cuts[block : block + 2]) if order is None else order[cuts[block] : cuts[block + 1]]
        values, place = whole[inside], piece.place[inside] if len(piece.place) == len(rows) else piece.place
        present, cells = ~np.isnan(values), (rows[inside, None] - first_row) * np.int64(places) + place
        times = np.broadcast_to(piece.time[inside, None], present.shape)[present] if with_times else piece.time[:0]
        yield cells[present], times, values[present]


def _settle(
    name: str, table: pd.DataFrame, result: np.ndarray, label: Callable[[int], str], summary: Summary, exact: bool
) -> None:
    """Decide the cells that got more than one value."""
    kept = table.groupby(["cell", "time"])["value"].transform("last")
    differs = table["value"].values != kept.values
    if differs.any():
        (cell, time, value), other = table[differs].iloc[0], kept[differs].iloc[0]
        summary.loss(
            _CONFLICTS, differs.sum(), f"{name} at {label(cell)}, {format_time(time)}: {value:g} and {other:g}"
        )
    if exact:
        return
    table = table.drop_duplicates(["cell", "time"], keep="last").sort_values("time", kind="stable")
    how = {"total": "sum", "max": "max", "min": "min"}.get(describe(name).resampling, "last")
    merged = table.groupby("cell")["value"].agg("last" if own_period(name) else how)
    result[merged.index] = merged.values
    if len(table) > len(merged):
        cell, time, _ = table[table.duplicated("cell", keep="last")].iloc[0]
        kind = "Values combined with a later one in the same step"
        summary.count(kind, len(table) - len(merged), f"{name} at {label(cell)}, {format_time(time)}")
