"""Small things done to the cells of any table."""

import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meteocli.text import spreadsheet_safe


@lru_cache(maxsize=2**16)
def plain(cell: str) -> str:
    """A name without padding, and without the marks that keep it text in a spreadsheet."""
    cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip(" \t\n\0\ufeff\u200b\u3000")
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and (cell[1:].isdigit() or spreadsheet_safe(cell[1:]) == cell) else cell


def in_runs(cells: pa.Array) -> tuple[pa.Array, np.ndarray] | None:
    """Each run of equal cells and its length, if the table is sorted by this column. Each is then parsed once."""
    if len(cells) < 1000 or len(pc.run_end_encode(cells[:100]).values) > 25:
        return None
    runs = pc.run_end_encode(cells)
    return runs.values, np.diff(runs.run_ends.to_numpy(), prepend=0)


def labels(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The different names in a column, and which one each row has; -1 for an empty cell."""
    if runs := in_runs(cells):
        names, which = labels(runs[0])
        return names, which.repeat(runs[1])
    coded = cells.dictionary_encode()
    numbers: dict[str, int] = {}
    found = [
        numbers.setdefault(name, len(numbers)) if name else -1 for name in map(plain, coded.dictionary.to_pylist())
    ]
    return list(numbers), np.array([*found, -1], np.int32).take(coded.indices.fill_null(len(found)).to_numpy())
