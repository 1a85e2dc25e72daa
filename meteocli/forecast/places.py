"""Matching the data's stations or grid to a model's."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.geo import distance_km
from meteocli.data.kinds import is_grid, place_dims, station_ids
from meteocli.errors import MeteoError, listing

log = logging.getLogger(__name__)

_POSITION = ("lat", "lon", "elevation")
_SAME_SITE_KM = 5


def describe_places(data: xr.Dataset) -> dict[str, list[Any]]:
    """The stations or the grid, for a model file."""
    if is_grid(data):
        return {dim: data[dim].values.tolist() for dim in place_dims(data)}
    positions = {name: [None if np.isnan(x) else x for x in data[name].values.tolist()] for name in _POSITION}
    return {"station_id": station_ids(data), **positions}


def match_places(data: xr.Dataset, places: dict[str, list[Any]]) -> xr.Dataset:
    """The data, still unread, at those of `places` that it has. Others are named and left out."""
    if is_grid(data) != ("station_id" not in places):
        raise MeteoError(
            f"The model was trained on {'stations' if is_grid(data) else 'a grid'}, and the data is not.",
            "Give it data of the kind that it was trained on.",
        )
    if is_grid(data):
        if not all(dim in data.dims and _same_axis(data[dim].values, axis) for dim, axis in places.items()):
            raise MeteoError("The data is on another grid than the model's.", "Make it with: meteocli grid --like FILE")
        return data
    ids, known = station_ids(data), places["station_id"]
    if len(ids) == len(known) == 1 and ids != known and not _km_apart(data, places) > _SAME_SITE_KM:
        # A lone station is often named after its file.
        log.warning(f"Taking station {ids[0]} to be the model's only station, {known[0]}.")
        return data.assign_coords(station_id=("station", known))
    is_known = np.isin(ids, known)
    remedy = "Add them with: meteocli train MODEL IN --from-model OLD -o NEW"
    if not is_known.any():
        raise MeteoError(f"The model knows {listing(known, 5)}, and none of the data's {listing(ids, 5)}.", remedy)
    if not is_known.all():
        log.warning(
            f"No forecast for stations that the model does not know: {listing(np.array(ids)[~is_known])}. {remedy}"
        )
        data = data.isel(station=np.flatnonzero(is_known))
    return data


def at_places(data: xr.Dataset, places: dict[str, list[Any]]) -> xr.Dataset:
    """The data at exactly `places`, in their order and with their positions. Absent stations are gaps."""
    if is_grid(data):
        return data
    if station_ids(data) != places["station_id"]:
        gaps: dict[object, object] = {
            name: 0 if array.dtype.kind in "iu" else np.nan for name, array in data.variables.items()
        }
        gaps["station_name"] = ""
        indexed = data.compute().assign_coords(station=pd.Index(station_ids(data))).drop_vars("station_id")
        data = indexed.reindex(station=places["station_id"], fill_value=gaps).drop_vars("station")
    positions = {name: ("station", np.array(places[name], float)) for name in _POSITION}
    return data.assign_coords({"station_id": ("station", places["station_id"]), **positions})


def _same_axis(axis: np.ndarray, other: list[float]) -> bool:
    return len(axis) == len(other) and np.allclose(axis, other, rtol=0, atol=1e-5)


def _km_apart(data: xr.Dataset, places: dict[str, list[Any]]) -> float:
    lat, lon = (np.array(places[name], float) for name in ("lat", "lon"))
    return float(distance_km(data["lat"].values, data["lon"].values, lat, lon)[0])
