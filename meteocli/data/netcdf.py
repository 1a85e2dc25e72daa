"""Writing netCDF, a block at a time."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from meteocli.data.blocks import Blocks
from meteocli.data.kinds import is_grid
from meteocli.data.layout import Layout, gap_of

_CHUNK_VALUES = 250_000


def write_netcdf(blocks: Blocks, path: Path, classic: bool = False) -> None:
    """`classic` writes netCDF-3, which GDAL needs on a pipe."""
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET" if classic else "NETCDF4") as file:
        for span, block in blocks:
            if span.start == 0:
                layout = Layout(blocks.frame, block)
                _define(file, layout, blocks, classic)
            for name in layout.columns:
                where, values = layout.placed(span, block, name)
                file[name][where] = values


def _define(file: netCDF4.Dataset, layout: Layout, blocks: Blocks, classic: bool) -> None:
    file.set_fill_off()
    file.setncatts(layout.attrs)
    # CF lets time come before stations or leads only as a record dimension. So can a netCDF-3 variable pass 4 GB.
    has_records = classic or not is_grid(blocks.frame) or layout.record != "time"
    parts: list[Any] = [*layout.fixed.values(), *layout.columns.values()]
    sizes = {dim: size for part in parts for dim, size in part.sizes.items()}
    for dim, size in sizes.items():
        file.createDimension(str(dim), None if dim == layout.record and has_records else size)
    for name, array in layout.fixed.items():
        chunks, dims = _chunks(file, array.sizes), list(map(str, array.dims))
        variable = file.createVariable(name, array.dtype, dims, fill_value=gap_of(array), chunksizes=chunks)
        variable.setncatts(array.attrs)
        variable.set_auto_chartostring(False)
        variable[tuple(slice(size) for size in array.shape) or ...] = array.values
    for name, column in layout.columns.items():
        chunks = _chunks(file, blocks.sizes_within(column.sizes))
        gap = np.nan if column.dtype.kind == "f" else False
        variable = file.createVariable(name, column.dtype, list(column.sizes), fill_value=gap, chunksizes=chunks)
        if chunks:
            variable.set_var_chunk_cache(size=1)  # blocks go straight to the disk
        variable.setncatts(column.attrs)
        variable.set_auto_maskandscale(False)


def _chunks(file: netCDF4.Dataset, sizes: Mapping[Any, int]) -> list[int] | None:
    """netCDF-4 stores what has a record dimension in chunks, and its own choice of one record each is slow."""
    if file.data_model != "NETCDF4" or not sizes or not file.dimensions[next(iter(sizes))].isunlimited():
        return None
    records, *others = sizes.values()
    return [math.ceil(records / math.ceil(records * math.prod(others) / _CHUNK_VALUES)), *others]
