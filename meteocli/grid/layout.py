"""Where values are wanted: the cells of a grid, in degrees or in a projection, or a list of places."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import cf
from meteocli.errors import MeteoError, UsageError
from meteocli.grid.network import locate
from meteocli.grid.rasters import Axes, parse_crs, transformer
from meteocli.grid.region import Box

MAX_CELLS = 25_000_000
USUAL_SIDE, LEAST_SIDE = 120, 20  # cells along the longer side of a grid whose size is not given
_ROUND_STEPS = [digits * 10.0**power for power in range(-5, 7) for digits in (1, 2, 2.5, 5)]


@dataclass(frozen=True)
class Layout:
    """`lat` and `lon` broadcast to the shape of `dims`. Only a list of places has an `elevation`."""

    coords: xr.Dataset
    dims: tuple[str, ...]
    lat: np.ndarray
    lon: np.ndarray
    elevation: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.coords.sizes[dim] for dim in self.dims)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def layout_in(
    box: Box,
    fixed: bool,
    shape: str | tuple[int, int] | None,
    resolution: float | None,
    crs: str | None,
    affordable_cells: float,
) -> Layout:
    """A grid whose outer cell centres are on the box if that is `fixed`, and otherwise on round numbers around it."""
    projection = None if crs is None or crs.upper() == "EPSG:4326" else parse_crs(crs)
    left, bottom, right, top = box.west, box.south, box.east, box.north
    if projection is not None:
        left, bottom, right, top = _projected_bounds(box, projection)
    if shape is not None:
        rows, columns = _parse_shape(shape)
        _check_cells(rows, columns)
        return _grid(Axes(np.linspace(bottom, top, rows), np.linspace(left, right, columns), projection))
    width, height = float(right - left), float(top - bottom)
    if resolution is None:
        longer = max(width, height)
        least = min(max(longer / USUAL_SIDE, math.sqrt(width * height / affordable_cells)), longer / LEAST_SIDE)
        resolution = next(step for step in _ROUND_STEPS if step >= min(least, width / 2, height / 2))
    if not 0 < resolution < math.inf:
        raise UsageError(f"--resolution {resolution:g} is not a cell size.", "Give a number above 0, like 0.25.")
    unit = "degree" if projection is None else projection.axis_info[0].unit_name
    _check_cells(height / resolution + 1, width / resolution + 1, f" --resolution is in {unit}s here.")
    fixed = fixed and projection is None
    y, x = _axis(bottom, top, resolution, fixed), _axis(left, right, resolution, fixed)
    y, x = (y, x) if projection is not None else (y[np.abs(y) <= 90], x)
    if min(len(y), len(x)) < 2:
        raise UsageError(f"--resolution {resolution:g} is wider than the map.", f"It is in {unit}s; make it smaller.")
    return _grid(Axes(y, x, projection))


def layout_like(like: xr.Dataset | pd.DataFrame) -> Layout:
    """Another data set's grid or stations, or a table of places with `lat`, `lon` and perhaps `elevation`."""
    if isinstance(like, xr.Dataset) and "station" not in like.dims:
        axes = Axes.of(like, "The --like file")
        _check_cells(len(axes.y), len(axes.x))
        return _grid(axes)
    if "lat" not in like or "lon" not in like or pd.isna(np.asarray(like["lat"] + like["lon"])).all():
        raise MeteoError("The --like places have no lat and lon.", "Write them as plain degrees, like -19.92.")
    count = len(like["lat"])
    columns = {"station_id": np.arange(1, count + 1), "elevation": np.full(count, np.nan)}
    columns |= {name: np.asarray(like[name]) for name in (*columns, "lat", "lon", "station_name") if name in like}
    typed = {name: values.astype(str if "station" in name else float) for name, values in columns.items()}
    places = xr.Dataset(coords={name: ("station", values) for name, values in typed.items()})
    places = places.isel(station=locate(places))
    return Layout(places, ("station",), places["lat"].values, places["lon"].values, places["elevation"].values)


def _parse_shape(shape: str | tuple[int, int]) -> tuple[int, int]:
    text = shape if isinstance(shape, str) else "x".join(map(str, shape))
    found = re.fullmatch(r"\s*(\d{1,12})\s*[xX×,]\s*(\d{1,12})\s*", text)
    if not found or min(int(found[1]), int(found[2])) < 2:
        raise UsageError(f"--shape {text} is not a grid's shape.", "Write ROWSxCOLUMNS, each 2 or more, like 81x81.")
    return int(found[1]), int(found[2])


def _check_cells(rows: float, columns: float, note: str = "") -> None:
    if rows * columns > MAX_CELLS:
        raise UsageError(
            f"The grid would have {round(rows, 0):,.9g} × {round(columns, 0):,.9g} cells; the limit is {MAX_CELLS:,}.",
            f"Use larger cells or a smaller --bbox.{note}",
        )


def _axis(low: float, high: float, step: float, fixed: bool) -> np.ndarray:
    if fixed:
        return (low + step * np.arange(math.floor((high - low) / step + 1e-6) + 1)).round(10)
    return (step * np.arange(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)).round(10)


def _projected_bounds(box: Box, crs: Any) -> tuple[float, float, float, float]:
    mesh = np.meshgrid(np.linspace(box.west, box.east, 73), np.linspace(box.south, box.north, 73))
    x, y = transformer(crs).transform(*mesh)
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise UsageError(f"The map lies outside what {crs.name} can show.", "Choose a --crs made for this region.")
    return x.min(), y.min(), x.max(), y.max()


def _grid(axes: Axes) -> Layout:
    if axes.crs is None:
        coords = xr.Dataset(coords={"lat": axes.y, "lon": axes.x, "crs": ((), np.int32(0), cf.WGS84)})
        return Layout(coords, ("lat", "lon"), axes.y[:, None], axes.x[None])
    lon, lat = transformer(axes.crs).transform(*np.meshgrid(axes.x, axes.y), direction="INVERSE")
    lat, lon = (np.where(np.isfinite(degrees), degrees, np.nan) for degrees in (lat, lon))
    mapping, attrs = cf.projection_attrs(axes.crs)
    if mapping.get("grid_mapping_name") == "latitude_longitude":
        coords = xr.Dataset(coords={"lat": axes.y, "lon": axes.x, "crs": ((), np.int32(0), mapping)})
        return Layout(coords, ("lat", "lon"), lat, lon)
    coords = xr.Dataset(
        coords={
            "y": ("y", axes.y, attrs["Y"]),
            "x": ("x", axes.x, attrs["X"]),
            "lat": (("y", "x"), lat),
            "lon": (("y", "x"), lon),
            "crs": ((), np.int32(0), mapping),
        }
    )
    return Layout(coords, ("y", "x"), lat, lon)
