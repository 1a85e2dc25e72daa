"""Finding the times and places in a netCDF or GRIB file, whatever they are called."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import units
from meteocli.errors import MeteoError, listing
from meteocli.ingest.headers import role_of
from meteocli.ingest.job import Job

_MARKS = {
    "lat": ("latitude", "degrees_north"),
    "lon": ("longitude", "degrees_east"),
    "elevation": ("surface_altitude", "altitude", "height_above_mean_sea_level"),
    "station_id": ("timeseries_id", "platform_id"),
    "station_name": ("platform_name",),
    "issue_time": ("forecast_reference_time",),
    "lead": ("forecast_period",),
    "time": ("time",),
}


@dataclass
class Axes:
    time: xr.Variable  # for forecasts, the issue time
    lead: xr.Variable | None
    names: set[str | None]


def find(data: xr.Dataset, role: str) -> str | None:
    """The variable that plays a role, by its CF attributes or else by its name."""
    ranked = []
    for name, array in data.variables.items():
        marks = [str(array.attrs.get(attr)) for attr in ("cf_role", "standard_name", "units")]
        named = ("lead", 9) if name in ("step", "prediction_timedelta") else role_of(str(name)) or ("", 0)
        if role in ("time", "issue_time") and array.dtype.kind != "M":
            continue
        if any(mark in _MARKS[role] for mark in marks) and not str(name).endswith(("_bnds", "_bounds")):
            ranked.append((-1, str(name)))
        elif named[0] == role and not (name == "height" and array.size == 1):  # a sensor's, above the ground
            ranked.append((named[1], str(name)))
    return min(ranked)[1] if ranked else None


def find_axes(data: xr.Dataset, source: str, is_reanalysis: bool) -> Axes:
    valid, issue, lead = (find(data, role) for role in ("time", "issue_time", "lead"))
    dates = [str(name) for name, array in data.variables.items() if array.dtype.kind == "M"]
    valid = valid or next((name for name in dates if name not in (issue, "trained_until")), None)
    if lead and not issue and valid and lead in data.dims and "valid" not in valid:
        issue, valid = valid, None
    if lead and not issue and valid == "valid_time" and "time" in data.coords:
        issue = "time"
    if not (valid or issue):
        raise MeteoError(
            f"{source} has no times in the standard calendar among {listing(data.variables)}.",
            "A time variable needs units like 'hours since 2024-01-01'.",
        )
    bounds = data[valid].attrs.get("bounds") if valid else None
    names = {valid, issue, lead, bounds, "trained_until"}
    ahead = None
    if lead and (issue or valid):
        ahead = data[lead].variable
        if ahead.dtype.kind != "m":
            hours = units.convert(ahead.values.astype(float), str(ahead.attrs.get("units", "h")), "h")
            ahead = xr.Variable(ahead.dims, (hours * 3600).round().astype("m8[s]"))
    elif issue and valid:
        ahead = data[valid].variable - data[issue].variable
    start = data[issue].variable if issue else data[valid].variable
    if ahead is not None and not issue:
        start = start - ahead
    if ahead is not None and (is_reanalysis or not ahead.values.astype("i8").any()):
        start, ahead = start + ahead, None
    elif ahead is None and bounds in data.variables and "meteocli_format" not in data.attrs:
        start = _period_stamps(data, start, data[bounds].variable)
    return Axes(_in_seconds(start, "M8[s]"), None if ahead is None else _in_seconds(ahead, "m8[s]"), names)


def _in_seconds(variable: xr.Variable, dtype: str) -> xr.Variable:
    """Rounded, since times stored as fractions of a day miss the second."""
    return xr.Variable(variable.dims, np.asarray(variable.values + np.timedelta64(500, "ms")).astype(dtype))


def _period_stamps(data: xr.Dataset, stamps: xr.Variable, bounds: xr.Variable) -> xr.Variable:
    """A mean or total is stamped at its end, whatever the file does; a day by its date."""
    methods = [str(array.attrs.get("cell_methods", "")) for array in data.data_vars.values()]
    if bounds.dtype.kind != "M" or (any("point" in m for m in methods) and all("point" in m for m in methods if m)):
        return stamps
    start, end = bounds.values[..., 0], bounds.values[..., -1]
    daily = (end - start >= np.timedelta64(23, "h")).all()
    dates = (end - np.timedelta64(1, "s")).astype("M8[D]") - (
        (end - start) / np.timedelta64(1, "D") - 1
    ).round().astype("m8[D]")
    return xr.Variable(stamps.dims, dates.astype("M8[s]") if daily else end)


def find_places(
    data: xr.Dataset, source: str, job: Job
) -> tuple[xr.Dataset, list[str], xr.Variable, xr.Dataset | None]:
    """The data with any grid in rising order, the station ids, each value's place, and the grid if it is one."""
    lat, lon, named = (find(data, role) for role in ("lat", "lon", "station_id"))
    if lat and lon and data[lat].ndim and (data[lat].dims != data[lon].dims or data[lat].ndim == 2) and not named:
        return _grid(data, lat, lon)
    if not lat and {"y", "x"} <= set(data.indexes):
        return _grid(data, "", "")
    marker = named or find(data, "station_name") or lat
    dims = (
        data[marker].dims
        if marker
        else tuple(dim for dim in data.dims if (role_of(str(dim)) or "x")[0] == "station_id")
    )
    count = int(np.prod([data.sizes[dim] for dim in dims]))
    where = {role: _flat(data, role, dims, count) for role in ("lat", "lon", "elevation", "station_name")}
    if marker and marker != lat:
        ids = _texts(data[marker].values)
    elif lat and lon:
        ids = [f"{y:.10g},{x:.10g}" for y, x in zip(where["lat"], where["lon"], strict=True)]
    else:
        ids = [str(i) for i in range(count)] if dims else []
    if ids:
        names = _texts(where.pop("station_name")) if find(data, "station_name") else [""] * count
        table = pd.DataFrame(
            {"station_id": ids, **where, "station_name": names, "since": np.full(count, np.datetime64("NaT", "s"))}
        )
        job.positions.append(table.drop_duplicates())
    which, distinct = pd.factorize(np.array(ids or [""], object))
    place = xr.Variable(dims, which.reshape([data.sizes[dim] for dim in dims]))
    for name, array in data.variables.items():
        if (along := array.attrs.get("sample_dimension")) in data.dims:  # each station's rows in turn
            rows = np.repeat(which, np.nan_to_num(array.values).astype(int))[: data.sizes[along]]
            place = xr.Variable(along, np.pad(rows, (0, data.sizes[along] - len(rows)), constant_values=-1))
        elif "instance_dimension" in array.attrs:  # a station for each row
            index = np.nan_to_num(array.values, nan=-1).astype(int)
            if index.max(initial=0) >= len(which):
                raise MeteoError(f"{name} in {source} counts past the last station.")
            place = xr.Variable(array.dims, np.where(index < 0, -1, which[index]))
    return data, list(distinct) if ids else [], place, None


def _flat(data: xr.Dataset, role: str, dims: tuple, count: int) -> np.ndarray:
    name = find(data, role)
    if not name or not set(data[name].dims) <= set(dims):
        return np.full(count, np.nan)
    values = np.broadcast_to(data[name].values.ravel(), count)
    if role == "elevation" and units.standard(str(data[name].attrs.get("units"))) == "ft":
        return units.convert(values, "ft", "m")
    return values if role == "station_name" else _as_written(values)


def _as_written(values: np.ndarray) -> np.ndarray:
    """Float32's 50.1 as 50.1, and not as 50.099998."""
    return values.astype(str).astype(float) if values.dtype == np.float32 else values.astype(float)


def _texts(values: np.ndarray) -> list[str]:
    texts = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in np.ravel(values).tolist()]
    return [f"{text:.0f}" if isinstance(text, float) else str(text).strip() for text in texts]


def _grid(data: xr.Dataset, lat: str, lon: str) -> tuple[xr.Dataset, list[str], xr.Variable, xr.Dataset]:
    if lat and data[lat].ndim == 1:
        dims = (data[lat].dims[0], data[lon].dims[0])
        north, east = _as_written(data[lat].values), _as_written(data[lon].values)
        wrapped = np.where(east >= 180, (east - 360).round(9), east)
        # A region across the date line stays in one piece, with longitudes past 180.
        if len(east) < 2 or np.diff(np.unique(wrapped)).max(initial=0) <= 1.5 * np.diff(np.sort(east)).max():
            east = wrapped
        (north, rows), (east, columns) = (np.unique(axis, return_index=True) for axis in (north, east))
        grid = xr.Dataset(coords={"lat": north, "lon": east})
        order = np.full((data.sizes[dims[0]], data.sizes[dims[1]]), -1)
        order[np.ix_(rows, columns)] = np.arange(len(north) * len(east)).reshape(len(north), -1)
        if (order < 0).any():  # a column at both 0 and 360
            data = data.isel({dims[0]: np.sort(rows), dims[1]: np.sort(columns)})
            order = order[np.ix_(np.sort(rows), np.sort(columns))]
    else:
        dims = data[lat].dims if lat else ("y", "x")  # type: ignore[assignment]
        grid = xr.Dataset(
            coords={new: (new, data[old].values, data[old].attrs) for new, old in zip("yx", dims, strict=True)}
        )
        if lat:
            east = (data[lon].values + 180) % 360 - 180
            grid = grid.assign_coords(
                lat=(("y", "x"), data[lat].values.astype(float)), lon=(("y", "x"), east.astype(float))
            )
        for array in data.variables.values():
            if "grid_mapping_name" in array.attrs or "crs_wkt" in array.attrs:
                grid = grid.assign_coords(crs=((), np.int32(0), array.attrs))
        order = np.arange(grid.sizes["y"] * grid.sizes["x"]).reshape(grid.sizes["y"], -1)
    return data, [], xr.Variable(dims, order), grid
