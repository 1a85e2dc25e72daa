"""One quantity against time on one pair of axes: lines, ranges, bars and barbs."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.path import Path

from meteocli.data.flags import Flag, observed
from meteocli.data.kinds import unit_of
from meteocli.data.sun import sun_height
from meteocli.data.times import DAY
from meteocli.data.units import convert
from meteocli.data.variables import describe
from meteocli.plot import style
from meteocli.plot.selection import Place, step_at

_BUCKETS = 2000  # more than the pixels across
_BARBS = 42
_BARB_GAPS = np.array([10, 30, 60, 120, 180, 360, 720, 1440, 2880], "m8[m]")
_NIGHTS = 21
_BARB = Path([(-1, 0), (0.8, 0), (1, 0.7)])
_BARB_KEY, _RANGE_KEY, _FILLED_KEY, _NIGHT_KEY = "10 kt (5 m/s)", "10–90% range", "Filled, not observed", "Night"
INTERVAL_KEY, ISSUE_KEY, CHANCE_KEY = "95% interval", "Issue time", "Chance of rain"
# In the legend, these follow the names of the sources.
_LAST_KEYS = ("", _RANGE_KEY, INTERVAL_KEY, CHANCE_KEY, _BARB_KEY, _FILLED_KEY, ISSUE_KEY, _NIGHT_KEY)
_COMPASS = {0: "N", 90: "E", 180: "S", 270: "W", 360: "N"}


def draw_series(axes: Axes, series: xr.Dataset, name: str, slot: tuple[int, int] = (0, 1), **look: Any) -> None:
    """A variable with its range and its filled values. Bars take one `slot` (which, of how many) in each step."""
    times, values = series["time"].values, observed(series, name)
    if is_total(name):
        _draw_bars(axes, series, name, slot, color=look["color"], label=look["label"])
    elif describe(name).resampling == "direction":
        axes.plot(*thinned(times, values), "o", markersize=2.5, color=look["color"], label=look["label"])
        axes.set_yticks(list(_COMPASS), [f"{point} {degrees}" for degrees, point in _COMPASS.items()])
    else:
        draw_line(axes, times, values, **look)
    if f"{name}_p10" in series and f"{name}_p90" in series:
        _draw_range(axes, series, name, look["color"])
    if f"{name}_qc" in series:
        filled = series[f"{name}_qc"].values.astype(int) & Flag.FILLED > 0
        if filled.any():
            points = thinned(times[filled], series[name].values[filled])
            axes.plot(*points, "o", color=style.MUTED, ms=3.2, mfc="white", mew=0.7, zorder=1.9, label=_FILLED_KEY)


def draw_line(axes: Axes, times: np.ndarray, values: np.ndarray, **look: Any) -> None:
    """A line that breaks at gaps, with a dot for a value that has no neighbour."""
    times, values = thinned(*_broken_at_gaps(times, values))
    has_value = np.pad(np.isfinite(values), 1)
    alone = has_value[1:-1] & ~has_value[:-2] & ~has_value[2:]
    width = look.setdefault("linewidth", 1.5 if len(times) < 800 else 0.7)
    axes.plot(times, values, **look)
    axes.plot(times[alone], values[alone], "o", markersize=2.2 * width, color=look["color"], gid=look.get("gid"))


def _broken_at_gaps(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A station that reports every third hour of an hourly axis has no gaps.
    times, values = times[np.isfinite(values)], values[np.isfinite(values)].astype(float)
    if len(times) < 2:
        return times, values
    spacing = np.diff(times)
    gaps = np.flatnonzero(spacing > np.sort(spacing)[(len(spacing) - 1) // 2]) + 1
    return np.insert(times, gaps, times[gaps - 1]), np.insert(values, gaps, np.nan)


def thinned(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a long series, the lowest and highest point and one gap in each sliver of the axis. It looks the same."""
    if len(times) <= 3 * _BUCKETS:
        return times, values
    sliver = ((times - times[0]) / (times[-1] - times[0]) * _BUCKETS).astype(int)
    points, is_gap = pd.Series(values), np.isnan(values)
    groups = points[~is_gap].groupby(sliver[~is_gap])
    last_gaps = np.flatnonzero(is_gap & (np.diff(sliver, append=sliver[-1]) > 0))
    kept = np.unique(np.concatenate([groups.idxmin(), groups.idxmax(), last_gaps]).astype(int))
    return times[kept], values[kept]


def _draw_range(axes: Axes, series: xr.Dataset, name: str, colour: str) -> None:
    low, high = series[f"{name}_p10"].values, series[f"{name}_p90"].values
    step = ("mid" if _is_dated(series) else "pre") if is_total(name) else None
    times, spacing = series["time"].values, np.diff(series["time"].values)
    gaps = np.flatnonzero(spacing > np.median(spacing)) + 1 if len(spacing) else np.array([], int)
    low, high = np.insert(low, gaps, np.nan), np.insert(high, gaps, np.nan)
    draw_band(axes, np.insert(times, gaps, times[gaps]), low, high, step, color=colour, label=_RANGE_KEY, gid="range")


def draw_band(axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, step: Any = None, **look: Any) -> None:
    if np.isnan(low + high).all():
        return
    if len(x) == 1:
        axes.vlines(x, low, high, linewidth=7, alpha=0.2, zorder=1.5, **look)
    else:
        axes.fill_between(x, low, high, step=step, linewidth=0, alpha=0.2, zorder=1.5, **look)


def is_total(name: str) -> bool:
    return describe(name).resampling == "total"


def _is_dated(series: xr.Dataset) -> bool:
    return bool(step_at(series) >= DAY)


def _draw_bars(axes: Axes, series: xr.Dataset, name: str, slot: tuple[int, int], **look: Any) -> None:
    """Each total over the period that ends at its stamp, or on its date."""
    times, values, step = series["time"].values, observed(series, name), style.period_of(series, name) / DAY
    draw_line(axes, times, values * 0, color=look["color"], linewidth=0.8, gid="baseline")  # dry, as against missing
    times, values = thinned(times[values > 0], values[values > 0])
    width = 0.86 * step / slot[1]
    left = date2num(times) - step * (0.43 if _is_dated(series) else 0.93) + slot[0] * width
    x = np.column_stack([left, left, left + width, left + width])
    y = values[:, None] * np.array([0, 1, 1, 0])
    axes.add_collection(PolyCollection(list(np.stack([x, y], axis=-1)), linewidths=0.5, snap=False, gid="bars", **look))
    least = convert(np.ones(1), describe(name).unit, unit_of(series, name))[0]
    axes.update_datalim([(date2num(series["time"].values[0]), least)])  # drizzle does not fill the panel
    axes.autoscale_view()


def draw_barbs(axes: Axes, series: xr.Dataset, span: np.timedelta64, height: float, colour: str) -> None:
    """Wind barbs in a row, at `height` between the bottom (0) and the top (1) of the axes."""
    speed, direction = observed(series, "wind_speed"), observed(series, "wind_direction")
    known = np.flatnonzero(np.isfinite(speed) & (np.isfinite(direction) | (speed == 0)))
    if not len(known):
        return
    times, step = series["time"].values, step_at(series).to_timedelta64()
    least = max(span / _BARBS, step)
    apart = next((gap for gap in _BARB_GAPS if gap >= least), least)
    since = times[known] - np.datetime64("2000-01-01", "ns")  # a fixed origin lines the rows up
    firsts = np.unique(since // apart, return_index=True)[1]
    shown = known[firsts][(since[firsts] % apart < step) | (since[firsts] % apart <= apart / 3)]
    south = float(series["lat"]) < 0
    x, y = date2num(times[shown]), np.full(len(shown), height)
    look: style.Look = {"color": colour, "transform": axes.get_xaxis_transform(), "flip_barb": south, "clip_on": False}
    draw_wind(axes, x, y, in_knots(speed[shown], series), direction[shown], **look)
    axes.plot([], [], linestyle="", marker=_BARB, markersize=13, color=style.INK, mfc="none", mew=0.8, label=_BARB_KEY)


def in_knots(speed: np.ndarray, data: xr.Dataset) -> np.ndarray:
    return convert(speed, unit_of(data, "wind_speed"), "knot")


def draw_wind(axes: Axes, x: np.ndarray, y: np.ndarray, knots: np.ndarray, direction: np.ndarray, **look: Any) -> None:
    """Barbs, whose staffs point to where the wind comes from."""
    angle = np.radians(np.nan_to_num(direction))
    shape: style.Look = {
        "length": 5.2,
        "linewidth": 0.7,
        "pivot": "middle",
        "sizes": {"emptybarb": 0.12, "spacing": 0.17},
    }
    axes.barbs(x, y, -knots * np.sin(angle), -knots * np.cos(angle), **shape | look)


def shade_nights(axes: Axes, place: Place, first: np.datetime64, last: np.datetime64) -> None:
    if np.isnan(place.lat + place.lon) or last - first > np.timedelta64(_NIGHTS, "D"):
        return
    times = pd.date_range(first, last, periods=1500).values
    dark = sun_height(times, np.array([place.lat]), np.array([place.lon]))[:, 0] < 0
    look: style.Look = {"color": "#f1f3f6", "linewidth": 0, "zorder": 0, "label": _NIGHT_KEY}
    axes.fill_between(times, 0, 1, where=dark.tolist(), transform=axes.get_xaxis_transform(), **look)


def draw_key(figure: Figure) -> None:
    """One legend below all the panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    labels = sorted(entries, key=lambda label: _LAST_KEYS.index(label if label in _LAST_KEYS else ""))
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        across = [label for column in range(columns) for label in labels[column::columns]]  # read along the rows
        key = figure.legend([entries[label] for label in across], across, loc="outside lower center", ncols=columns)
        style.add_fonts(key.get_texts(), warn=False)
        if columns == 1 or key.get_window_extent().width < 0.97 * figure.bbox.width:
            figure.set_figheight(figure.get_figheight() + 0.19 * (rows - 1))
            return
        key.remove()
