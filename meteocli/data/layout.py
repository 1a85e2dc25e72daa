"""A data set as CF lays it out in a file: plain numbers and characters, with their attributes."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from meteocli import __version__
from meteocli.data import cf
from meteocli.data.axis import is_daily, period_bounds, time_attrs
from meteocli.data.kinds import is_forecast, is_grid, kind_name, valid_times
from meteocli.data.names import weather_names
from meteocli.data.reading import FORMAT_VERSION

_EPOCH = np.datetime64("1970-01-01", "ns")
_SECOND = np.timedelta64(1, "s")
_TIME_ENCODING = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}


class Column(NamedTuple):
    """A variable that blocks fill."""

    sizes: dict[str, int]
    dtype: np.dtype
    attrs: dict[str, Any]


class Layout:
    """It follows from the whole result's `frame` and its `first` block."""

    def __init__(self, frame: xr.Dataset, first: xr.Dataset) -> None:
        self._is_single = is_forecast(frame) and frame.sizes["issue_time"] == 1
        self.attrs = _file_attrs(frame, self._is_single or "time" in frame.dims)
        frame, part = self._stored(frame), self._stored(first)
        if is_grid(frame) and "crs" not in frame.coords:
            frame = frame.assign_coords(crs=((), np.int32(0), cf.WGS84))
        self.fixed = {str(name): _encoded(str(name), array) for name, array in frame.variables.items()}
        self.record = "time" if "time" in frame.dims else "issue_time"
        first = first.assign_attrs(time_attrs(frame))
        methods = {name: cf.cell_method(first, name) for name in weather_names(first)}
        has_bounds = "time" in frame.dims and (is_daily(frame) or set(methods.values()) != {"point"})
        if has_bounds:
            bounds = np.stack(period_bounds(frame, frame["time"].values), axis=1)
            self.fixed["time_bnds"] = xr.Variable(("time", "bounds"), (bounds - _EPOCH) / _SECOND)
            self.fixed["time"].attrs["bounds"] = "time_bnds"
        self.columns: dict[str, Column] = {}
        for name in (str(name) for name in part.data_vars if name not in frame):
            array, attrs = part[name], cf.variable_attrs(first, name)
            if labels := [str(label) for label in array.coords if label not in (*array.dims, "crs", "trained_until")]:
                attrs["coordinates"] = " ".join(labels)
            if is_grid(frame):
                attrs["grid_mapping"] = "crs"
            if has_bounds and name in methods:
                attrs["cell_methods"] = f"time: {methods[name]}"
            self.columns[name] = Column({str(dim): frame.sizes[dim] for dim in array.dims}, array.dtype, attrs)

    def placed(self, span: slice, block: xr.Dataset, name: str) -> tuple[tuple[slice, ...], np.ndarray]:
        """Where a block's variable goes, and its values."""
        values, sizes = block.variables[name].values, self.columns[name].sizes
        where = [span if dim == self.record and not self._is_single else slice(size) for dim, size in sizes.items()]
        return tuple(where), values[0] if self._is_single else values

    def _stored(self, data: xr.Dataset) -> xr.Dataset:
        return one_forecast(data) if self._is_single else data


def one_forecast(forecast: xr.Dataset) -> xr.Dataset:
    """A single forecast along its valid `time`, the layout that GIS tools read."""
    return forecast.isel(issue_time=0).rename(lead="time").assign_coords(time=valid_times(forecast)[0])


def _file_attrs(frame: xr.Dataset, along_time: bool) -> dict[str, Any]:
    attrs = {"title": kind_name(frame).capitalize(), "history": f"meteocli {__version__}"} | frame.attrs
    attrs.pop("featureType", None)
    if along_time and not is_grid(frame):
        attrs["featureType"] = "timeSeries"
    return attrs | time_attrs(frame) | {"Conventions": "CF-1.8", "meteocli_format": np.int32(FORMAT_VERSION)}


def _encoded(name: str, array: xr.Variable) -> xr.Variable:
    values, dims = array.values, array.dims
    attrs: dict[str, Any] = {key: value for key, value in array.attrs.items() if key != "bounds"}
    attrs |= cf.COORDINATE_ATTRS.get(name, {})
    if values.dtype.kind == "M":
        values, attrs = (values - _EPOCH) / _SECOND, attrs | _TIME_ENCODING
    elif values.dtype.kind == "m":
        whole_hours = not (values % (3600 * _SECOND)).any()
        values = values / (3600 * _SECOND if whole_hours else _SECOND)
        attrs |= {"units": "hours" if whole_hours else "seconds", "dtype": "timedelta64[ns]"}
    elif values.dtype.kind in "OUT":
        # As characters: the netCDF library can crash on reopening a file that holds variable-length strings.
        encoded = np.array([text.encode() for text in values.tolist()])
        values, dims = encoded.view("S1").reshape(len(encoded), -1), (*dims, f"{name}_length")
        attrs["_Encoding"] = "utf-8"
    if dims == (name,) and name in ("lat", "lon", "y", "x"):
        attrs["axis"] = "Y" if name in ("lat", "y") else "X"
    return xr.Variable(dims, values.astype(np.int32) if values.dtype.kind == "i" else values, attrs)


def gap_of(array: xr.Variable) -> float | None:
    """A fixed variable's fill value. CF forbids one on an axis, so only those with gaps have it."""
    return np.nan if array.dtype.kind == "f" and np.isnan(array.values).any() else None
