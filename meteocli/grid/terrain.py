"""Heights of places, from the packaged terrain (see terrain.md) or from the user's own."""

import functools
import logging
from pathlib import Path

import numpy as np
import xarray as xr

from meteocli.data.files import PathLike
from meteocli.errors import MeteoError, listing
from meteocli.grid.rasters import Axes, open_raster, transformer

log = logging.getLogger(__name__)

PACKAGED = Path(__file__).with_name("terrain.nc")
TILE = 1024
_HEIGHT_NAMES = ("elevation", "elev", "height", "altitude", "surface_altitude", "dem", "topo", "orog", "hgt", "z")
_METRES = {"ft": 0.3048, "feet": 0.3048, "foot": 0.3048, "km": 1000, "m**2 s**-2": 1 / 9.80665, "m2 s-2": 1 / 9.80665}


class Surface:
    """Heights on a grid. Only the tiles that are asked about are read."""

    def __init__(self, heights: xr.DataArray, axes: Axes, no_data: float = np.nan) -> None:
        self.heights, self.axes, self.no_data = heights.transpose(*axes.dims).variable, axes, no_data

    def at(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Bilinear heights in metres, flattened; NaN off the grid. The coordinates broadcast."""
        if self.axes.crs is None:
            middle = (self.axes.x[0] + self.axes.x[-1]) / 2
            x, y = (lon - middle + 180) % 360 - 180 + middle, lat
        else:
            x, y = transformer(self.axes.crs).transform(*np.broadcast_arrays(lon, lat))
        rows, columns = _position(y, self.axes.y), _position(x, self.axes.x)
        sample = self._bilinear if np.ptp(rows) * np.ptp(columns) < TILE**2 else self._by_tiles
        return sample(rows, columns).ravel() * _METRES.get(self.heights.attrs.get("units", "m"), 1)

    def _by_tiles(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows, columns = (positions.ravel() for positions in np.broadcast_arrays(rows, columns))
        tiles = np.floor(rows / TILE) * 1e6 + np.floor(columns / TILE)
        heights, inside = np.full(len(rows), np.nan), np.flatnonzero(np.isfinite(tiles))
        inside = inside[np.argsort(tiles[inside], kind="stable")]
        for group in np.split(inside, np.flatnonzero(np.diff(tiles[inside])) + 1) if len(inside) else []:
            heights[group] = self._bilinear(rows[group], columns[group])
        return heights

    def _bilinear(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        top, left = int(rows.min()), int(columns.min())
        window = self.heights[top : int(rows.max()) + 2, left : int(columns.max()) + 2].values.astype(float)
        window = np.pad(np.where(np.abs(window) < 9e4, window, self.no_data), (0, 1), "edge")
        row, column = rows.astype(int), columns.astype(int)
        corner, width = (row - top) * window.shape[1] + (column - left), window.shape[1]
        upper, lower = (
            _between(window.take(at), window.take(at + 1), columns - column) for at in (corner, corner + width)
        )
        return _between(upper, lower, rows - row)


def _between(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    return first + (second - first) * share


def _position(values: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Fractional indices along an axis of cell centres, out to the edges of the outer cells."""
    edged = np.concatenate([[1.501 * axis[0] - 0.501 * axis[1]], axis, [1.501 * axis[-1] - 0.501 * axis[-2]]])
    indices, order = np.clip(np.arange(-1, len(axis) + 1), 0, len(axis) - 1), np.argsort(edged)
    return np.interp(values, edged[order], indices[order], np.nan, np.nan)


@functools.cache
def _packaged(name: str) -> Surface:
    data = xr.open_dataset(PACKAGED, engine=xr.backends.NetCDF4BackendEntrypoint, cache=False)
    y, x = map(str, data[name].dims)
    return Surface(data[name], Axes(data[y].values, data[x].values, dims=(y, x)), no_data=0)


def _open_surface(path: PathLike) -> Surface:
    data = open_raster(path)
    if data is None:
        raise MeteoError(f"{path} is neither a GeoTIFF nor netCDF.", "Convert it: gdal_translate FILE dem.tif")
    axes = Axes.of(data, str(path))
    layers = {name: array.squeeze() for name, array in data.data_vars.items() if set(axes.dims) <= set(array.dims)}
    flat = [name for name, array in layers.items() if array.dims in (axes.dims, axes.dims[::-1])]
    named = [name for name in flat if str(name).lower() in _HEIGHT_NAMES] or flat
    if len(named) != 1:
        raise MeteoError(
            f"{path} has no single grid of heights (it holds: {listing(layers) or 'nothing'}).",
            "It needs a two-dimensional variable, called elevation if there are several.",
        )
    return Surface(layers[named[0]], axes)


class Terrain:
    """The terrain file at `path`, if there is one, with the packaged terrain around it and in its holes."""

    def __init__(self, path: PathLike | None) -> None:
        self.path, self._surface = path, None if path is None else _open_surface(path)

    def relief(self, lat: np.ndarray, lon: np.ndarray, elevation: np.ndarray | None, lowest: float) -> np.ndarray:
        """For each place, in metres: its height, and the mean height within some 40 km."""
        heights = _packaged("elevation").at(lat, lon)
        if self._surface is not None:
            finer = self._surface.at(lat, lon)
            heights = np.where(np.isnan(finer), heights, finer)
        heights = np.maximum(heights, lowest)
        if elevation is not None:
            heights = np.where(np.isnan(elevation), heights, elevation)
        return np.nan_to_num(np.column_stack([heights, _packaged("surroundings").at(lat, lon)]), copy=False)

    def check_covers(self, lat: np.ndarray, lon: np.ndarray) -> None:
        if self._surface is None:
            return
        lat, lon = (degrees.ravel() for degrees in np.broadcast_arrays(lat, lon))
        some = np.random.default_rng(0).permutation(len(lat))[:20_000]
        missed = np.isnan(self._surface.at(lat[some], lon[some])).mean()
        if missed == 1:
            raise MeteoError(f"{self.path} has no heights where the map is.", "Check its extent and its projection.")
        if missed >= 0.01:
            log.warning("%s lacks %.0f%% of the map; the built-in terrain is used there.", self.path, 100 * missed)


def warn_if_swapped(lat: np.ndarray, lon: np.ndarray, elevation: np.ndarray) -> None:
    """Swapped coordinates are often possible ones, but then the stations' heights fit the terrain elsewhere."""
    known = np.flatnonzero(np.isfinite(elevation))[:200]
    if len(known) < 3 or np.abs(lon).max() > 90:
        return
    surface, lat, lon, elevation = _packaged("elevation"), lat[known], lon[known], elevation[known]
    misfit = np.median(np.abs(surface.at(lat, lon) - elevation))
    if misfit > 100 and np.median(np.abs(surface.at(lon, lat) - elevation)) < min(misfit, np.std(elevation)) / 3:
        log.warning("Latitude and longitude look swapped: the stations' heights fit the terrain the other way round.")
