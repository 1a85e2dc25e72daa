"""A grid's values at points, by bilinear interpolation."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from meteocli.data.blocks import block_length, spans
from meteocli.data.flags import observed
from meteocli.data.kinds import place_dims
from meteocli.data.names import QC_SUFFIXES, split_name
from meteocli.data.variables import describe
from meteocli.errors import MeteoError

_SNAP = 1e-3  # of a cell: coordinates that were stored as float32 still fall on their nodes

# For each point: the nodes on either side along one axis, and the second one's weight, which is NaN outside.
_Bracket = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Bilinear:
    """Interpolation from one grid to fixed points. Only `window` of the grid has to be read."""

    window: dict[str, slice]
    cells: np.ndarray
    weights: np.ndarray

    @classmethod
    def onto(cls, grid: xr.Dataset, lat: np.ndarray, lon: np.ndarray) -> "Bilinear":
        if "lat" not in grid.coords or "lon" not in grid.coords:
            raise MeteoError("The grid has no latitudes and longitudes.", "Use a grid that has 'lat' and 'lon'.")
        if grid["lat"].ndim == 1:
            rows, columns = _bracket(grid["lat"].values, lat), _bracket_longitude(grid["lon"].values, lon)
        else:
            rows, columns = _bracket_projected(grid["lat"].values, grid["lon"].values, lat, lon)
        inside = ~np.isnan(rows[2] + columns[2])
        y, x = (np.stack(sides[:2]) for sides in (rows, columns))
        along_y, along_x = (np.stack([1 - sides[2], sides[2]]) for sides in (rows, columns))
        ys, xs = (slice(n[:, inside].min(), n[:, inside].max() + 1) if inside.any() else slice(0, 1) for n in (y, x))
        cells = (y[:, None] - ys.start) * (xs.stop - xs.start) + x - xs.start
        weights = np.where(inside, along_y[:, None] * along_x, 0)
        window = dict(zip(place_dims(grid), (ys, xs), strict=True))
        return cls(window, np.where(inside, cells, 0).reshape(4, -1), weights.reshape(4, -1))

    @property
    def inside(self) -> np.ndarray:
        return self.weights.sum(axis=0) > 0

    def __call__(self, values: np.ndarray, circular: bool = False) -> np.ndarray:
        """`values` end in the window's two axes, and the result in the points. Empty cells pass their weight on."""
        flat = values.reshape(*values.shape[:-2], -1)
        total, weight = np.zeros(()), np.zeros(())
        for cells, weights in zip(self.cells, self.weights, strict=True):
            corner = flat.take(cells, axis=-1)
            present = np.isfinite(corner)
            corner = np.where(present, corner, 0)
            share = present * weights
            total, weight = total + share * (np.exp(1j * np.radians(corner)) if circular else corner), weight + share
        with np.errstate(invalid="ignore"):
            mean = total / weight
        return (np.angle(mean, deg=True) % 360 if circular else mean).astype(np.result_type(values, np.float32))


def at_stations(grid: xr.Dataset, stations: xr.Dataset) -> xr.Dataset:
    """Gridded observations or forecasts at the stations of another data set; NaN at those outside the grid.

    The grid is read a block at a time, and its flagged and filled values are not used.
    """
    sample = Bilinear.onto(grid, stations["lat"].values, stations["lon"].values)
    places, along = place_dims(grid), "issue_time" if "lead" in grid.dims else "time"
    window = grid.transpose(along, ..., *places).isel(sample.window)
    arrays = {}
    for name, array in window.data_vars.items():
        base, suffix = split_name(grid, str(name))
        if {along, *places} <= set(array.dims) and suffix not in QC_SUFFIXES:
            blocks = spans(array.shape[0], block_length(array.size // array.shape[0]))
            circular = describe(base).resampling == "direction"
            parts = [sample(observed(window.isel({along: span}), str(name)), circular) for span in blocks]
            attrs = {key: value for key, value in array.attrs.items() if key != "grid_mapping"}
            arrays[name] = xr.Variable((*array.dims[:-2], "station"), np.concatenate(parts), attrs)
    times = {name: c.variable for name, c in grid.coords.items() if c.dims and not set(c.dims) & set(places)}
    sites = {name: c.variable for name, c in stations.coords.items() if c.dims == ("station",)}
    return xr.Dataset(arrays, times | sites, grid.attrs)


def _bracket(axis: np.ndarray, points: np.ndarray) -> _Bracket:
    order = np.argsort(axis)
    nodes, last = axis[order], len(axis) - 1
    margin = _SNAP * (np.ptp(nodes) / last if last else 0.01)
    position = np.interp(points, nodes, np.arange(len(nodes)))
    position = np.where(np.abs(position - position.round()) < _SNAP, position.round(), position)
    inside = (points >= nodes[0] - margin) & (points <= nodes[-1] + margin)
    lower = np.where(inside, position, 0).astype(int)
    return order[lower], order[np.minimum(lower + 1, last)], np.where(inside, position - lower, np.nan)


def _bracket_longitude(axis: np.ndarray, points: np.ndarray) -> _Bracket:
    nodes = np.unwrap(axis, period=360)
    west, gap = nodes.min(), 360 - np.ptp(nodes)
    index = np.arange(len(nodes))
    if len(nodes) > 1 and 0 < gap < 1.5 * np.ptp(nodes) / (len(nodes) - 1):  # a global grid closes on itself
        nodes, index = np.append(nodes, west + 360), np.append(index, nodes.argmin())
    seam = (nodes.max() + west) / 2 - 180
    lower, upper, weight = _bracket(nodes, (points - seam) % 360 + seam)
    return index[lower], index[upper], weight


def _bracket_projected(
    grid_lat: np.ndarray, grid_lon: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> tuple[_Bracket, _Bracket]:
    """From the nearest node, the offset in rows and columns on the plane that the grid spans there."""
    from scipy.spatial import KDTree

    def on_sphere(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        phi, lam = np.radians(lat), np.radians(lon)
        return np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)

    nodes, points = on_sphere(grid_lat, grid_lon), on_sphere(lat, lon)
    nearest = np.unravel_index(KDTree(nodes.reshape(-1, 3)).query(np.nan_to_num(points))[1], grid_lat.shape)
    basis = np.stack([np.gradient(nodes, axis=axis)[nearest] for axis in (0, 1)], axis=-1)
    offset = np.einsum("pij,pj->ip", np.linalg.pinv(basis), points - nodes[nearest])
    rows, columns = (_bracket(np.arange(grid_lat.shape[axis]), nearest[axis] + offset[axis]) for axis in (0, 1))
    return rows, columns
