"""The kinds of data set, and the one shape that each has in memory.

observations: `time`, then `station` or `lat, lon`
forecasts:    `issue_time, lead`, then `station` or `lat, lon`
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from meteocli.data import units
from meteocli.data.lazy import scaled
from meteocli.data.names import COMPONENTS, QUANTILES, split_name, weather_names
from meteocli.data.variables import describe
from meteocli.errors import MeteoError, listing, suggestion

# A projected grid has `y, x` in place of `lat, lon`.
DIM_ORDER = ("issue_time", "lead", "time", "station", "lat", "lon", "y", "x")
_COORDS = ("station_id", "station_name", "lat", "lon", "elevation", "issue_time", "trained_until", "crs")
_USE_INGEST = "Bring it in with: meteocli ingest FILE -o data.nc"


def is_forecast(data: xr.Dataset) -> bool:
    return "lead" in data.dims


def is_grid(data: xr.Dataset) -> bool:
    return "station" not in data.dims


def place_dims(data: xr.Dataset) -> tuple[str, ...]:
    if not is_grid(data):
        return ("station",)
    return ("y", "x") if "x" in data.dims else ("lat", "lon")


def kind_name(data: xr.Dataset) -> str:
    return f"{'grid' if is_grid(data) else 'station'} {'forecasts' if is_forecast(data) else 'observations'}"


def valid_times(forecast: xr.Dataset) -> np.ndarray:
    """The stamp that each forecast value is for, as `issue_time, lead`."""
    return forecast["issue_time"].values[:, None] + forecast["lead"].values


def station_ids(data: xr.Dataset) -> list[str]:
    return data["station_id"].values.tolist()


def select_stations(data: xr.Dataset, ids: Sequence[str]) -> xr.Dataset:
    if is_grid(data):
        raise MeteoError("The data is a grid, so it has no stations to choose from.", "Leave out --station.")
    wanted = list(dict.fromkeys(ids))
    positions = pd.Index(station_ids(data)).get_indexer(wanted)
    if (positions < 0).any():
        absent = wanted[positions.argmin()]
        raise MeteoError(f"The data has no station '{absent}'.", suggestion(absent, station_ids(data)))
    return data.isel(station=positions)


def new_stations(
    time: ArrayLike,
    ids: Sequence[str],
    values: Mapping[str, ArrayLike],
    lat: ArrayLike = np.nan,
    lon: ArrayLike = np.nan,
    elevation: ArrayLike = np.nan,
    **attrs: str,
) -> xr.Dataset:
    """Station observations from `time, station` arrays in the variable table's units."""
    places = {"lat": lat, "lon": lon, "elevation": elevation}
    coords = {name: ("station", np.full(len(ids), place, float)) for name, place in places.items()}
    arrays = {name: (("time", "station"), np.asarray(array)) for name, array in values.items()}
    return conform(
        xr.Dataset(arrays, {"time": np.asarray(time), "station_id": ("station", list(ids)), **coords}, attrs)
    )


def new_grid(
    time: ArrayLike, lat: ArrayLike, lon: ArrayLike, values: Mapping[str, ArrayLike], **attrs: str
) -> xr.Dataset:
    """A grid from `time, lat, lon` arrays in the variable table's units."""
    arrays = {name: (("time", "lat", "lon"), np.asarray(array)) for name, array in values.items()}
    return conform(xr.Dataset(arrays, {"time": np.asarray(time), "lat": lat, "lon": lon}, attrs))


def conform(data: xr.Dataset, source: str = "The data") -> xr.Dataset:
    """Check a data set and give it the shape, time type and units that stages rely on. Values stay on disk."""
    data = data.drop_vars("time_bnds", errors="ignore")
    data = data.set_coords([name for name in _COORDS if name in data.data_vars])
    data = _conform_places(_conform_times(data, source), source)
    if not weather_names(data):
        raise MeteoError(f"{source} holds no variable along time.", _USE_INGEST)
    layout = [dim for dim in DIM_ORDER if dim in data.dims]
    for name in weather_names(data):
        if set(data[name].dims) != set(layout):
            raise MeteoError(
                f"{source} has {name} along {listing(data[name].dims)}, not {listing(layout)}.", _USE_INGEST
            )
    for name in weather_names(data):
        data = _in_table_unit(data, name)
    return data.transpose(*layout, ...)


def conform_observations(data: xr.Dataset, purpose: str) -> xr.Dataset:
    data = conform(data)
    if is_forecast(data):
        raise MeteoError(f"{purpose} needs observations, but was given forecasts.", "Give it a file from ingest or qc.")
    return data


def in_unit(data: xr.Dataset, name: str, unit: str) -> xr.Dataset:
    """`name` and its companions converted to `unit`. Values stay on disk."""
    scale, offset = units.linear_map(data[name].attrs["units"], unit)
    unit, changed = units.standard(unit), {}
    for suffix in ("", "_raw", *QUANTILES, *COMPONENTS, "_variance"):
        if name + suffix in data:
            array = data[name + suffix].variable
            is_square = suffix == "_variance"
            shift = 0 if suffix in list(COMPONENTS)[1:] else offset  # all but the first are differences
            changed[name + suffix] = scaled(array, scale**2) if is_square else scaled(array, scale, shift)
            changed[name + suffix].attrs["units"] = f"({unit})2" if is_square else unit
    return data.assign(changed)


def in_units(data: xr.Dataset, wanted: Sequence[str]) -> xr.Dataset:
    """With each variable in the last of the `wanted` units that suits it."""
    present = {name: unit for name in weather_names(data) if (unit := data[name].attrs.get("units"))}
    for name, unit in units.conversions(present, wanted).items():
        data = in_unit(data, name, unit)
    return data


def unit_of(data: xr.Dataset, name: str) -> str:
    """The unit of a variable or, for a companion, of the variable that it accompanies."""
    base = split_name(data, name)[0]
    return str(data[base].attrs.get("units", describe(base).unit))


def _in_table_unit(data: xr.Dataset, name: str) -> xr.Dataset:
    wanted, found = describe(name).unit, data[name].attrs.get("units")
    if not wanted or found == wanted:
        return data
    if not found or units.standard(found) == wanted:
        return data.assign({name: data[name].assign_attrs(units=wanted)})
    return in_unit(data, name, wanted)


def _conform_times(data: xr.Dataset, source: str) -> xr.Dataset:
    along = "issue_time" if "lead" in data.dims else "time"
    if along not in data.indexes or data[along].dtype.kind != "M":
        raise MeteoError(f"{source} has no '{along}' axis of dates.", _USE_INGEST)
    if not data.sizes[along]:
        raise MeteoError(f"{source} holds no times.")
    if along == "time" and "issue_time" in data.coords:
        data = _expand_one_forecast(data)
    for name, dtype in (("time", "M8[ns]"), ("issue_time", "M8[ns]"), ("lead", "m8[ns]")):
        if name in data.dims and data[name].dtype != dtype:
            if data[name].dtype.kind != dtype[0]:
                raise MeteoError(f"{source} has a '{name}' with no unit of time.", _USE_INGEST)
            data = data.assign_coords({name: data[name].values.astype(dtype)})
    if is_forecast(data):
        if not all(data.indexes[name].is_monotonic_increasing for name in ("issue_time", "lead")):
            data = data.sortby(["issue_time", "lead"])
        return data
    steps = np.diff(data["time"].values)
    if len(steps) and (steps[0] <= np.timedelta64(0, "s") or (steps != steps[0]).any()):
        raise MeteoError(f"{source} has no regular time axis.", _USE_INGEST)
    return data


def _expand_one_forecast(data: xr.Dataset) -> xr.Dataset:
    leads = data["time"].values - data["issue_time"].values
    data = data.rename(time="lead").assign_coords(lead=leads).expand_dims("issue_time")
    if "trained_until" in data.coords:
        data = data.assign_coords(trained_until=("issue_time", data["trained_until"].values.reshape(1)))
    return data


def _conform_places(data: xr.Dataset, source: str) -> xr.Dataset:
    if "station" not in data.dims:
        if not all(dim in data.indexes for dim in place_dims(data)):
            raise MeteoError(f"{source} has neither a 'station' axis nor 'lat' and 'lon' axes.", _USE_INGEST)
        return data.assign_coords({dim: data[dim].astype(float) for dim in place_dims(data)})
    ids = np.array(data["station_id" if "station_id" in data.coords else "station"].values.tolist()).astype(str)
    repeated = ids[pd.Index(ids).duplicated()]
    if len(repeated):
        raise MeteoError(f"{source} lists station {repeated[0]} twice.", _USE_INGEST)
    unknown = np.full(len(ids), np.nan)
    places = {name: ("station", unknown) for name in ("lat", "lon", "elevation") if name not in data.coords}
    return data.drop_vars("station", errors="ignore").assign_coords({"station_id": ("station", ids), **places})
