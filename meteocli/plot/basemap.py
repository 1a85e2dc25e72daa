"""The ground under a map: its extent, aspect, coastlines and borders."""

import functools
from dataclasses import dataclass, replace
from importlib import resources

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from meteocli.data.geo import KM_PER_DEGREE
from meteocli.data.kinds import is_grid, place_dims
from meteocli.errors import MeteoError, import_extra
from meteocli.plot import style

_FLATTEST, _TALLEST = 0.4, 2.0
NO_DATA = "#e4e4e4"
# Layer: line width, opacity, and the widest map, in degrees, that shows it.
_LAYERS = {
    "small_provinces": (0.4, 0.45, 15),
    "large_provinces": (0.5, 0.6, 80),
    "lakes": (0.5, 0.6, np.inf),
    "borders": (0.7, 0.85, np.inf),
    "coasts": (0.7, 1.0, np.inf),
}


@dataclass(frozen=True)
class Basemap:
    """A rectangle in degrees or, with a `crs` (as WKT), in that projection's units."""

    west: float
    east: float
    south: float
    north: float
    crs: str | None = None
    borders: bool = True

    @classmethod
    def around(cls, data: xr.Dataset, borders: bool = True) -> "Basemap":
        """The whole of a grid, or all the stations and a margin."""
        if is_grid(data):
            y, x = (grid_axis(data, dim) for dim in place_dims(data))
            crs = data["crs"].attrs["crs_wkt"] if "x" in data.dims else None
            return cls(*edges(x), *edges(y), crs, borders)._widened()
        placed = np.isfinite(data["lat"].values + data["lon"].values)
        if not placed.any():
            raise MeteoError("The stations have no positions to map.", "Ingest with --stations FILE.")
        lat, lon = data["lat"].values[placed], np.sort(data["lon"].values[placed] % 360)
        # The map is cut at the widest gap between stations, wherever 180° lies.
        lon = np.roll(lon, -1 - np.diff(lon, append=lon[0] + 360).argmax())
        west, width = (lon[0] + 180) % 360 - 180, (lon[-1] - lon[0]) % 360
        margin = max(0.08 * max(width, np.ptp(lat)), 0.2)
        south, north = max(lat.min() - margin, -90), min(lat.max() + margin, 90)
        if width + 2 * margin > 360:
            return cls(-180, 180, south, north, None, borders)._widened()
        return cls(west - margin, west + width + margin, south, north, None, borders)._widened()

    def _widened(self) -> "Basemap":
        """A sliver of a map leaves no room for its labels, so it takes in some ground on either side."""
        across = (self.east - self.west) * max(self.shape / _TALLEST - 1, 0) / 2
        up = (self.north - self.south) * max(_FLATTEST / self.shape - 1, 0) / 2
        return replace(
            self, west=self.west - across, east=self.east + across, south=self.south - up, north=self.north + up
        )

    @property
    def stretch(self) -> float:
        """How much longer a unit of y is than one of x, at the middle of the map."""
        return 1.0 if self.crs else 1 / max(np.cos(np.radians((self.south + self.north) / 2)), 0.1)

    @property
    def shape(self) -> float:
        """Height over width, as drawn."""
        return (self.north - self.south) * self.stretch / (self.east - self.west)

    def project(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.crs is None:
            middle = (self.west + self.east) / 2
            return (lon - middle + 180) % 360 + middle - 180, lat
        transformer = import_extra("pyproj", "gis").Transformer.from_crs("EPSG:4326", self.crs, always_xy=True)
        x, y = transformer.transform(lon, lat)
        return np.where(np.isfinite(x), x, np.nan), np.where(np.isfinite(y), y, np.nan)

    def draw(self, axes: Axes, small: bool = False) -> None:
        """The lines over whatever the axes show, and the coordinates."""
        thinning = 0.7 if small else 1
        for layer, points in self._outlines.items():
            if small and layer == "small_provinces":
                continue
            width, alpha, _ = _LAYERS[layer]
            axes.plot(*points.T, color=style.INK, linewidth=width * thinning, alpha=alpha, gid=layer, zorder=2)
        axes.set(xlim=(self.west, self.east), ylim=(self.south, self.north), aspect=self.stretch, facecolor=NO_DATA)
        axes.grid(False)
        axes.spines[:].set_visible(True)
        ticks = (4 if small else 7) - bool(self.crs)
        for axis, letters, share in ((axes.xaxis, "EW", 1 / self.shape), (axes.yaxis, "NS", self.shape)):
            axis.set_major_locator(MaxNLocator(max(2, round(ticks * min(1, share))), steps=[1, 2, 3, 5, 10]))
            axis.set_major_formatter(self._length if self.crs else functools.partial(_degrees, letters))

    @functools.cached_property
    def _unit_km(self) -> float:
        return import_extra("pyproj", "gis").CRS(self.crs).axis_info[0].unit_conversion_factor / 1000

    def _length(self, value: float, _: object) -> str:
        return f"{value * self._unit_km:,.6g} km".replace("-", "−")

    @functools.cached_property
    def _outlines(self) -> dict[str, np.ndarray]:
        """Each layer's lines on this map, as `x, y` rows with NaN between lines."""
        size = np.array([self.east - self.west, self.north - self.south])
        degrees = size.max() * (self._unit_km / KM_PER_DEGREE if self.crs else 1)
        layers = {}
        for layer, (_, _, widest) in _LAYERS.items():
            if degrees > widest or not (self.borders or layer in ("coasts", "lakes")):
                continue
            smallest = degrees / {"coasts": 200, "lakes": 15}.get(layer, np.inf)
            points = np.column_stack(self.project(*_read_layer(layer, smallest).T))
            # Neighbours of the points in view carry each line to the edge; a leap is a line wrapping round the globe.
            inside = (np.abs(points - (self.west, self.south) - size / 2) < size * (0.5 + 2 / degrees)).all(axis=1)
            near = inside | np.roll(inside, 1) | np.roll(inside, -1)
            points[~near] = np.nan
            leaps = np.abs(np.diff(points, axis=0)).max(axis=1) > 30 * size.max() / degrees
            points = np.insert(points, np.flatnonzero(leaps) + 1, np.nan, axis=0)
            is_gap = np.isnan(points[:, 0])
            layers[layer] = points[~(is_gap & np.roll(is_gap, 1))]
        return layers


def grid_axis(data: xr.Dataset, dim: str) -> np.ndarray:
    """A grid's coordinate, with longitudes that run on across 180°."""
    return np.unwrap(data[dim].values, period=360) if dim == "lon" else data[dim].values


def edges(centres: np.ndarray) -> tuple[float, float]:
    half = np.ptp(centres) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return float(centres.min() - half), float(centres.max() + half)


def _degrees(letters: str, value: float, _: object) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{letters[int(value < 0)] if value % 180 else ''}"


def _read_layer(layer: str, smallest: float) -> np.ndarray:
    """Natural Earth's lines as `lon, lat` rows, without those under `smallest` degrees across."""
    with resources.files(__package__).joinpath("outlines.npz").open("rb") as file, np.load(file) as layers:
        points, lengths = layers[layer].cumsum(axis=0) / 100, layers[f"{layer}_lengths"]
    starts = lengths.cumsum() - lengths
    large = (np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)).max(axis=1) >= smallest
    return np.insert(points[np.repeat(large, lengths)], lengths[large].cumsum(), np.nan, axis=0)
