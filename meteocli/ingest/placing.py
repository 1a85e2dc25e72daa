"""Putting the values of all pieces into one array a variable."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from meteocli import threads
from meteocli.data.merging import MAX_VALUES
from meteocli.data.times import format_time
from meteocli.data.variables import describe, own_period
from meteocli.errors import MeteoError
from meteocli.ingest.job import Piece
from meteocli.ingest.summary import Summary

_ALWAYS_ALLOWED = 200_000_000
_MAX_EMPTINESS = 500  # cells for each value read
_CONFLICTS = "Conflicting duplicates, of which the last is kept"


def check_extent(pieces: list[Piece], rows: int, places: int, first: np.datetime64, last: np.datetime64) -> None:
    names = {name for piece in pieces for name in piece.values}
    cells, read = rows * places * len(names), sum(array.size for p in pieces for array in p.values.values())
    if cells > MAX_VALUES or cells > max(_ALWAYS_ALLOWED, _MAX_EMPTINESS * read):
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

    def place(name: str) -> tuple[np.ndarray, int, pd.DataFrame | None]:
        parts = [(p, row, p.values.pop(name)) for p, row in zip(pieces, rows, strict=True) if name in p.values]
        result = np.full(shape[0] * shape[1], np.nan, np.result_type(*{values.dtype for *_, values in parts}))
        given = 0
        for cells, _, values in _known(parts, shape[1]):
            result[cells] = values
            given += len(values)
        if given == result.size - np.count_nonzero(np.isnan(result)):
            return result, given, None
        cells, times, values = map(np.concatenate, zip(*_known(parts, shape[1], with_times=True), strict=True))
        shared = np.bincount(cells)[cells] > 1
        return result, given, pd.DataFrame({"cell": cells[shared], "time": times[shared], "value": values[shared]})

    names, arrays = list(dict.fromkeys(name for piece in pieces for name in piece.values)), {}
    with ThreadPoolExecutor(threads.allowed(2)) as pool:
        for name, (result, given, shared) in zip(names, pool.map(place, names), strict=True):
            if shared is not None:
                _settle(name, shared, result, lambda cell: label(cell % shape[1]), summary, exact)
            if given:
                arrays[name] = result.reshape(shape)
    return arrays


def _known(
    parts: list[tuple[Piece, np.ndarray, np.ndarray]], places: int, with_times: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The cell, the time and the value of everything that is not missing."""
    for piece, row, values in parts:
        present, cells = ~np.isnan(values), row[:, None] * np.int64(places) + piece.place
        times = np.broadcast_to(piece.time[:, None], present.shape)[present] if with_times else piece.time[:0]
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
