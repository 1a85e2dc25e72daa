"""Zarr: a folder with a file for each variable and block, so that a cluster's workers can write side by side."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from meteocli.data.blocks import Blocks, spans
from meteocli.data.layout import Layout, gap_of
from meteocli.data.reading import VARIABLE_ORDER
from meteocli.errors import import_extra
from meteocli.workers import workers


def write_zarr(blocks: Blocks, path: Path) -> None:
    """Version 2 of the format, uncompressed, as GDAL and the netCDF library read it too."""
    zarr = import_extra("zarr", "cluster")
    # The arrays cannot be made before a block shows their types, so each worker's first block comes back here.
    every, early = spans(blocks.frame.sizes[blocks.dim], blocks.length), workers().threads
    firsts = blocks.map(lambda span, block: (span, block), every[:early])
    first = next(firsts)
    layout = Layout(blocks.frame, first[1])
    order = {VARIABLE_ORDER: [*layout.fixed, *layout.columns]}
    group = zarr.create_group(path, zarr_format=2, attributes=_plain(layout.attrs) | order)

    def create(name: str, like: Any, chunks: Mapping[Any, int], gap: float | None) -> Any:
        return group.create_array(
            name, shape=tuple(like.sizes.values()), dtype=like.dtype, chunks=tuple(chunks.values()), compressors=None,
            fill_value=gap, attributes=_plain(like.attrs) | {"_ARRAY_DIMENSIONS": list(like.sizes)},
            config={"write_empty_chunks": True},  # so that a missing file shows damage
        )  # fmt: skip

    for name, array in layout.fixed.items():
        create(name, array, array.sizes, gap_of(array))[...] = array.values
    arrays = {
        name: create(name, column, blocks.sizes_within(column.sizes), np.nan if column.dtype.kind == "f" else None)
        for name, column in layout.columns.items()
    }

    def store(span: slice, block: xr.Dataset) -> None:
        for name, array in arrays.items():
            where, values = layout.placed(span, block, name)
            array[where] = values

    for span, block in chain([first], firsts):
        store(span, block)
    list(blocks.map(store, every[early:]))
    for unfinished in path.glob("*/*.partial"):  # of a worker that died
        unfinished.unlink(missing_ok=True)
    zarr.consolidate_metadata(path, zarr_format=2)


def _plain(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {key: np.asarray(value).tolist() for key, value in attrs.items()}
