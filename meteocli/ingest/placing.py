"""Putting the values of all pieces into one array a variable."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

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
) -> Iterator[tuple[str, np.ndarray]]:
    """Each variable as `row, place`, emptying the pieces. Unless `exact`, a row may gather several times."""
    for name in dict.fromkeys([name for piece in pieces for name in piece.values]):
        parts = [
            (piece, row, piece.values.pop(name))
            for piece, row in zip(pieces, rows, strict=True)
            if name in piece.values
        ]
        result = np.full(shape[0] * shape[1], np.nan, np.result_type(*{values.dtype for *_, values in parts}))

        def known(parts: list = parts) -> Iterator[tuple[Piece, np.ndarray, np.ndarray, np.ndarray]]:
            for piece, row, values in parts:
                present, cells = ~np.isnan(values), row[:, None] * np.int64(shape[1]) + piece.place
                yield (
                    (piece, present, cells.ravel(), values.ravel())
                    if present.all()
                    else (piece, present, cells[present], values[present])
                )

        given = 0
        for _, _, cells, values in known():
            result[cells] = values
            given += len(values)
        if not given:
            continue
        if given > np.count_nonzero(result == result):
            table = pd.concat(
                pd.DataFrame({"cell": cells, "time": np.broadcast_to(piece.time[:, None], present.shape)[present], "value": values})
                for piece, present, cells, values in known()
            )  # fmt: skip
            shared = table[np.bincount(table["cell"], minlength=len(result))[table["cell"]] > 1]
            _settle(name, shared, result, lambda cell: label(cell % shape[1]), summary, exact)
        yield name, result.reshape(shape)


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
        kind = (
            "Values that share a step with a later one (rain is added up; otherwise the latest or the extreme is kept)"
        )
        summary.count(kind, len(table) - len(merged), f"{name} at {label(cell)}, {format_time(time)}")
