"""One variable at one time, on a grid or at stations, and how it is painted on a basemap."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from meteocli.data.flags import observed
from meteocli.data.kinds import is_grid, place_dims
from meteocli.plot import style, traces
from meteocli.plot.basemap import Basemap, edges, grid_axis
from meteocli.plot.scales import Scale

MAX_CELLS_ACROSS = 1000  # about the pixels across a map
_NAMED_STATIONS = 40
_BARBS_ACROSS = 18


@dataclass(frozen=True)
class Field:
    """`values` at stations, or on a grid as `y, x` with both evenly spaced and rising."""

    x: np.ndarray
    y: np.ndarray
    values: np.ndarray

    @classmethod
    def read(cls, frame: xr.Dataset, name: str, ground: Basemap, across: int = MAX_CELLS_ACROSS) -> "Field":
        """Flagged and filled values are left out. Of a grid finer than `across`, every nth cell is read."""
        if not is_grid(frame):
            return cls(*ground.project(frame["lon"].values, frame["lat"].values), observed(frame, name))
        strides = {dim: -(-frame.sizes[dim] // across) for dim in place_dims(frame)}
        coarse = frame.isel({dim: slice(stride // 2, None, stride) for dim, stride in strides.items()})
        (y, rows), (x, columns) = (_evenly(grid_axis(coarse, dim)) for dim in place_dims(frame))
        return cls(x, y, observed(coarse, name)[np.ix_(rows, columns)])

    def paint(self, axes: Axes, scale: Scale, smooth: bool = True, size: float = 1) -> None:
        if self.values.ndim == 1:
            known = np.isfinite(self.values)
            area = size * float(np.clip(9000 / len(self.values), 4, 70))
            axes.scatter(self.x[~known], self.y[~known], area / 4, style.MUTED, marker="x", linewidths=0.6, zorder=3)
            dots: style.Look = {"edgecolors": style.INK, "linewidths": float(np.clip(area / 25, 0.1, 0.5)), "zorder": 4}
            axes.scatter(
                self.x[known], self.y[known], area, self.values[known], cmap=scale.cmap, norm=scale.norm, **dots
            )
            return
        look: style.Look = {"cmap": scale.cmap, "norm": scale.norm, "origin": "lower", "interpolation_stage": "data"}
        look |= {"extent": (*edges(self.x), *edges(self.y)), "aspect": axes.get_aspect()}
        # Smoothing blanks the cells beside a gap, so those show through from a plain copy below.
        if not smooth or np.isnan(self.values).any():
            axes.imshow(self.values, interpolation="nearest", **look)
        if smooth:
            axes.imshow(self.values, interpolation="bilinear", **look)


def _evenly(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An even, rising axis over the same span, and the nearest of `centres` to each of its points."""
    order = np.argsort(centres)
    even = np.linspace(centres.min(), centres.max(), len(centres))
    return even, order[np.interp(even, centres[order], np.arange(len(centres))).round().astype(int)]


def mark_stations(axes: Axes, ground: Basemap, lon: np.ndarray, lat: np.ndarray, size: float = 1) -> None:
    area = size * float(np.clip(1200 / max(len(lon), 1), 1, 14))
    axes.scatter(*ground.project(lon, lat), area, style.INK, edgecolors="white", linewidths=area / 25, zorder=4)


def name_stations(axes: Axes, ground: Basemap, data: xr.Dataset) -> None:
    """Name the stations of a small network, each on a side where it covers no other station or name."""
    if data.sizes["station"] > _NAMED_STATIONS:
        return
    x, y = ground.project(data["lon"].values, data["lat"].values)
    ids = data["station_id"].values
    names = data["station_name"].values if "station_name" in data.coords else ids
    axes.apply_aspect()
    room, gap = axes.bbox.frozen(), 5 * style.DPI / 72
    spots = axes.transData.transform(np.column_stack([x, y]))
    taken = [Bbox([spot - 0.8 * gap, spot + 0.8 * gap]) for spot in spots if room.contains(*spot)]
    halo = [patheffects.withStroke(linewidth=2, foreground="white", alpha=0.8)]
    for position, spot, name, station_id in zip(zip(x, y, strict=True), spots, names, ids, strict=True):
        words = style.plain(name if str(name) not in ("", "nan") else station_id, 22)
        width, height = style.breadth(words) * 0.95 * gap, 1.8 * gap
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            corner = spot + np.array([dx * gap + (dx - 1) * width / 2, dy * gap + (dy - 1) * height / 2])
            box = Bbox([corner, np.add(corner, (width, height))])
            if room.contains(*box.min) and room.contains(*box.max) and not box.count_overlaps(taken):
                align = {"ha": ("center", "left", "right")[dx], "va": ("center", "bottom", "top")[dy]}
                look: style.Look = {
                    "textcoords": "offset points",
                    "size": 7.5,
                    "path_effects": halo,
                    "zorder": 5,
                    **align,
                }
                axes.annotate(words, position, (6 * dx, 6 * dy), **look).set_in_layout(False)
                taken.append(box)
                break


def draw_barbs(axes: Axes, frame: xr.Dataset, ground: Basemap) -> None:
    speed, direction = (Field.read(frame, name, ground, _BARBS_ACROSS) for name in ("wind_speed", "wind_direction"))
    x, y = np.meshgrid(speed.x, speed.y) if speed.values.ndim == 2 else (speed.x, speed.y)
    known = np.isfinite(speed.values + direction.values)
    look: style.Look = {
        "color": style.INK,
        "flip_barb": y[known] < 0,
        "zorder": 3.5,
        "sizes": {"emptybarb": 0, "spacing": 0.17},
    }
    if speed.values.ndim == 1:
        look |= {"pivot": "tip", "length": 6}
    if known.any():
        knots = traces.in_knots(speed.values[known], frame)
        traces.draw_wind(axes, x[known], y[known], knots, direction.values[known], **look)
