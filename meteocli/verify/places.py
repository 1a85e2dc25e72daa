"""Where forecasts are verified, and how each data set's values get there.

That is at the observing stations; against a grid, at the forecasts' stations if any has them, or else in its cells.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.kinds import is_grid, place_dims, select_stations, station_ids
from meteocli.data.sampling import Bilinear
from meteocli.errors import MeteoError, listing
from meteocli.verify.sources import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placed:
    """A data set whose values can be had at a list of places."""

    data: xr.Dataset
    sample: Bilinear | None = None
    positions: np.ndarray | None = None  # of each place among the stations, or -1

    @classmethod
    def at(cls, data: xr.Dataset, places: xr.Dataset) -> "Placed":
        if not is_grid(data):
            ids, wanted = station_ids(data), station_ids(places)
            return cls(data) if ids == wanted else cls(data, positions=pd.Index(ids).get_indexer(wanted))
        if is_grid(places) and _same_cells(data, places):
            return cls(data)
        sample = Bilinear.onto(data, *coordinates(places))
        return cls(data.isel(sample.window), sample)

    @property
    def size(self) -> int:
        """How many values are read for each time."""
        return size_of(self.data)

    def pick(self, values: np.ndarray, circular: bool = False) -> np.ndarray:
        """Values that end in the data's own place axes, as floats with one last axis of places."""
        values = values.astype(np.result_type(values, np.float32), copy=False)
        if self.sample:
            return self.sample(values, circular)
        if self.positions is not None:
            picked = values.take(self.positions, axis=-1)
            picked[..., self.positions < 0] = np.nan
            return picked
        return values.reshape(*values.shape[: -len(place_dims(self.data))], self.size)


def size_of(places: xr.Dataset) -> int:
    return int(np.prod([places.sizes[dim] for dim in place_dims(places)]))


def places_of(data: xr.Dataset) -> xr.Dataset:
    """Only the coordinates that say where."""
    dims = set(place_dims(data))
    names = [name for name, coord in data.coords.items() if name == "crs" or (coord.dims and set(coord.dims) <= dims)]
    return xr.Dataset(coords={name: data.variables[name] for name in names})


def coordinates(places: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The latitude and longitude of each station or cell."""
    if "lat" not in places.coords or "lon" not in places.coords:
        raise MeteoError("The grid has no latitudes and longitudes.", "Verify it against the same grid.")
    sizes = {dim: places.sizes[dim] for dim in place_dims(places)}
    lat, lon = (places[name].variable.set_dims(sizes).values.ravel() for name in ("lat", "lon"))
    return lat, lon


def area_weights(places: xr.Dataset) -> np.ndarray:
    """Each cell's area, with a mean of 1. Stations, and the cells of a projected grid, count alike."""
    if place_dims(places) != ("lat", "lon"):
        return np.ones(size_of(places))
    lat, lon = places["lat"].values, np.unwrap(places["lon"].values, period=360)
    heights, widths = (np.abs(np.gradient(axis)) if len(axis) > 1 else np.ones(1) for axis in (lat, lon))
    areas = np.outer(heights * np.cos(np.radians(lat)), widths).ravel()
    return areas / areas.mean()


def common_places(sources: Sequence[Source], obs: xr.Dataset) -> xr.Dataset:
    at_stations = [source for source in sources if not is_grid(source.parts[0])]
    if not at_stations:
        places = places_of(obs)
    elif is_grid(obs):
        listed = xr.concat([places_of(part) for part in at_stations[0].parts], "station", coords="all")
        places = _shared_stations(listed.isel(station=~pd.Index(station_ids(listed)).duplicated()), at_stations)
    else:
        places = _shared_stations(places_of(obs), at_stations)
    for data in (obs, *(source.parts[0] for source in sources)):
        if is_grid(data) and (sample := Placed.at(data, places).sample):
            places = _inside(places, sample.inside)
    return places


def _shared_stations(places: xr.Dataset, sources: Sequence[Source]) -> xr.Dataset:
    ids = pd.Index(station_ids(places))
    shared = reduce(lambda kept, source: kept[kept.isin(source.axis("station"))], sources, ids)
    if shared.empty:
        lists = [f"{source.name} has {listing(source.axis('station'), 4)}" for source in sources]
        raise MeteoError(
            f"No station is in every file: {'; '.join(lists)}; the observations have {listing(ids, 4)}.",
            "Stations are matched by station_id, so ingest the files with the same identifiers.",
        )
    return select_stations(places, shared.tolist())


def _inside(places: xr.Dataset, inside: np.ndarray) -> xr.Dataset:
    """The stations, or the rows and columns, that another grid covers."""
    if np.isnan(coordinates(places)[0]).all():
        raise MeteoError(
            "A grid cannot be paired with stations that have no coordinates.", "Ingest them with --stations FILE."
        )
    if not inside.any():
        raise MeteoError(
            "The forecasts and the observations cover different areas.",
            "Compare their extents with: meteocli info FILE",
        )
    if not is_grid(places):
        if not inside.all():
            log.info("Stations outside the grid are not scored: %s.", listing(places["station_id"].values[~inside], 6))
        return places.isel(station=inside)
    rows, columns = place_dims(places)
    covered = inside.reshape(places.sizes[rows], -1)
    return places.isel({rows: covered.any(axis=1), columns: covered.any(axis=0)})


def _same_cells(grid: xr.Dataset, other: xr.Dataset) -> bool:
    return all(
        grid.sizes[dim] == other.sizes.get(dim) and np.allclose(grid[dim], other[dim], rtol=2e-7, atol=1e-6)
        for dim in place_dims(grid)
    )
