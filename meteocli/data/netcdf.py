"""Writing CF netCDF, a block at a time."""

import math
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from meteocli import __version__
from meteocli.data import cf
from meteocli.data.axis import is_daily, period_bounds, time_attrs
from meteocli.data.blocks import Blocks
from meteocli.data.kinds import is_forecast, is_grid, kind_name, valid_times
from meteocli.data.names import weather_names
from meteocli.data.reading import FORMAT_VERSION

_EPOCH = np.datetime64("1970-01-01", "ns")
_SECOND = np.timedelta64(1, "s")
_CHUNK_VALUES = 250_000
_TIME_ENCODING = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}


def write_netcdf(blocks: Blocks, path: Path, classic: bool = False) -> None:
    """`classic` writes netCDF-3, which GDAL needs on a pipe."""
    whole = blocks.frame
    single = is_forecast(whole) and whole.sizes["issue_time"] == 1
    frame = one_forecast(whole) if single else whole
    if is_grid(frame) and "crs" not in frame.coords:
        frame = frame.assign_coords(crs=((), np.int32(0), cf.WGS84))
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET" if classic else "NETCDF4") as file:
        file.set_fill_off()
        file.setncatts(_file_attrs(whole, "time" in frame.dims))
        # CF lets time come before stations or leads only as a record dimension. So can a netCDF-3 variable pass 4 GB.
        record = "time" if "time" in frame.dims else "issue_time"
        is_plain_grid = is_grid(frame) and record == "time"
        for dim, size in frame.sizes.items():
            file.createDimension(str(dim), None if dim == record and (classic or not is_plain_grid) else size)
        for name, array in frame.variables.items():
            _write_coordinate(file, str(name), array)
        for span, block in blocks:
            part = one_forecast(block) if single else block
            names = [str(name) for name in part.data_vars if name not in frame]
            if span.start == 0:
                _define_variables(file, frame, block, part, names, {blocks.dim: blocks.length})
            for name in names:
                where = tuple(span if dim == blocks.dim else slice(frame.sizes[dim]) for dim in part[name].dims)
                file[name][where] = part[name].values


def one_forecast(forecast: xr.Dataset) -> xr.Dataset:
    """A single forecast along its valid `time`, the layout that GIS tools read."""
    return forecast.isel(issue_time=0).rename(lead="time").assign_coords(time=valid_times(forecast)[0])


def _file_attrs(frame: xr.Dataset, along_time: bool) -> dict[str, Any]:
    attrs = {"title": kind_name(frame).capitalize(), "history": f"meteocli {__version__}"} | frame.attrs
    attrs.pop("featureType", None)
    if along_time and not is_grid(frame):
        attrs["featureType"] = "timeSeries"
    return attrs | time_attrs(frame) | {"Conventions": "CF-1.8", "meteocli_format": np.int32(FORMAT_VERSION)}


def _chunks(file: netCDF4.Dataset, sizes: dict[str, int]) -> list[int] | None:
    """netCDF-4 stores what has a record dimension in chunks, and its own choice of one record each is slow."""
    if file.data_model != "NETCDF4" or not sizes or not file.dimensions[next(iter(sizes))].isunlimited():
        return None
    records, *others = sizes.values()
    return [math.ceil(records / math.ceil(records * math.prod(others) / _CHUNK_VALUES)), *others]


def _write_coordinate(file: netCDF4.Dataset, name: str, array: xr.Variable) -> None:
    values = array.values
    attrs: dict[str, Any] = {key: value for key, value in array.attrs.items() if key != "bounds"}
    attrs |= cf.COORDINATE_ATTRS.get(name, {})
    if values.dtype.kind == "M":
        values, attrs = (values - _EPOCH) / _SECOND, attrs | _TIME_ENCODING
    elif values.dtype.kind == "m":
        whole_hours = not (values % (3600 * _SECOND)).any()
        values = values / (3600 * _SECOND if whole_hours else _SECOND)
        attrs |= {"units": "hours" if whole_hours else "seconds", "dtype": "timedelta64[ns]"}
    if array.dims == (name,) and name in ("lat", "lon", "y", "x"):
        attrs["axis"] = "Y" if name in ("lat", "y") else "X"
    sizes = {str(dim): size for dim, size in array.sizes.items()}
    if values.dtype.kind in "OUT":
        # As characters: the netCDF library can crash on reopening a file that holds variable-length strings.
        encoded = np.array([text.encode() for text in values.tolist()])
        values, attrs = encoded.view("S1").reshape(len(encoded), -1), attrs | {"_Encoding": "utf-8"}
        sizes[file.createDimension(f"{name}_length", values.shape[1]).name] = values.shape[1]
    has_gaps = values.dtype.kind == "f" and np.isnan(values).any()
    dtype = np.int32 if values.dtype.kind == "i" else values.dtype
    gap = np.nan if has_gaps else None
    variable = file.createVariable(name, dtype, list(sizes), fill_value=gap, chunksizes=_chunks(file, sizes))
    variable.setncatts(attrs)
    variable.set_auto_chartostring(False)
    variable[tuple(slice(size) for size in values.shape) or ...] = values


def _define_variables(
    file: netCDF4.Dataset,
    frame: xr.Dataset,
    block: xr.Dataset,
    part: xr.Dataset,
    names: list[str],
    block_sizes: dict[str, int],
) -> None:
    """`block` is the first block as it was computed, and `part` the same as it is stored."""
    block = block.assign_attrs(time_attrs(frame))
    methods = {name: cf.cell_method(block, name) for name in weather_names(block)}
    has_bounds = "time" in frame.dims and (is_daily(frame) or set(methods.values()) != {"point"})
    if has_bounds:
        file.createDimension("bounds", 2)
        bounds = np.stack(period_bounds(frame, frame["time"].values), axis=1)
        stored = file.createVariable(
            "time_bnds", float, ("time", "bounds"), chunksizes=_chunks(file, {"time": len(bounds), "bounds": 2})
        )
        stored[: len(bounds)] = (bounds - _EPOCH) / _SECOND
        file["time"].bounds = "time_bnds"
    for name in names:
        array, attrs = part[name], cf.variable_attrs(block, name)
        labels = [str(label) for label in array.coords if label not in (*array.dims, "crs", "trained_until")]
        if labels:
            attrs["coordinates"] = " ".join(labels)
        if is_grid(frame):
            attrs["grid_mapping"] = "crs"
        if has_bounds and name in methods:
            attrs["cell_methods"] = f"time: {methods[name]}"
        gap = np.nan if array.dtype.kind == "f" else False
        sizes = {str(dim): min(frame.sizes[dim], block_sizes.get(str(dim), frame.sizes[dim])) for dim in array.dims}
        chunks = _chunks(file, sizes)
        variable = file.createVariable(name, array.dtype, list(sizes), fill_value=gap, chunksizes=chunks)
        if chunks:
            variable.set_var_chunk_cache(size=1)  # blocks go straight to the disk
        variable.setncatts(attrs)
        variable.set_auto_maskandscale(False)
