"""Panels that share a time axis, each with a few related variables from several sources."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meteocli.data.names import weather_names
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.plot import selection, style, traces
from meteocli.plot.request import Request
from meteocli.plot.selection import Place

log = logging.getLogger(__name__)

MAX_PANELS = 8
_DEFAULT_PANELS = 5
# The panels of a meteogram, in their usual order: the label, and the variables that share it.
_PANELS = {
    "Temperature": ("temperature", "temperature_max", "temperature_min", "dewpoint"),
    "Precipitation": ("precipitation",),
    "Wind": ("wind_speed", "wind_gust"),
    "Sea level pressure": ("sea_level_pressure",),
    "Pressure": ("pressure",),
    "Relative humidity": ("relative_humidity",),
}
_COLOURS = {"temperature": style.RED, "temperature_max": style.WINE, "temperature_min": style.SKY}
_COLOURS |= {"dewpoint": style.GREEN, "wind_gust": style.PINK}
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))


class Track(NamedTuple):
    """One source's values at one place, along `time`."""

    series: xr.Dataset
    label: str
    colour: str | None  # None colours each variable in its own way


def usual_names(request: Request) -> list[str]:
    present = list(dict.fromkeys(name for data in request.forecasts.values() for name in weather_names(data)))
    present = present or weather_names(request.main)
    order = [name for group in _PANELS.values() for name in group]
    names = sorted(present, key=lambda name: order.index(name) if name in order else len(order))
    if "wind_speed" in names:
        names = [name for name in names if name != "wind_direction"]  # the barbs show it
    panels = list(_group(names).values())
    if left_out := [name for panel in panels[_DEFAULT_PANELS:] for name in panel]:
        log.info("Not shown: %s. --var picks the variables.", listing(left_out))
    return [name for name in names if name not in left_out]


def _group(names: Sequence[str]) -> dict[str, list[str]]:
    panels: dict[str, list[str]] = {}
    for name in names:
        panels.setdefault(next((label for label in _PANELS if name in _PANELS[label]), name), []).append(name)
    return panels


def extent(tracks: list[Track]) -> tuple[np.datetime64, np.datetime64]:
    times = np.concatenate([track.series["time"].values for track in tracks])
    return times.min(), times.max()


def draw_panels(figure: Figure, request: Request, place: Place, names: list[str], tracks: list[Track]) -> list[Axes]:
    groups = _group(names)
    if len(groups) > MAX_PANELS:
        raise UsageError(f"A picture has room for {MAX_PANELS} panels.", "Give fewer --var.")
    if not request.names:
        groups = {label: [name for name in group if _has(tracks, name)] for label, group in groups.items()}
        groups = {label: group for label, group in groups.items() if group}
    if not any(_has(tracks, name) for name in names):
        raise MeteoError(
            f"{place.title} has no {listing(names, 3)} from {request.clock.period(*extent(tracks))}.",
            "See where there are values with --kind availability.",
        )
    heights = [2.9 if len(groups) == 1 else 2.2, *[1.55 if label == "Wind" else 1.2 for label in list(groups)[1:]]]
    figure.set_size_inches(9, sum(heights) + 1.45)
    panels = list(figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    first, last = extent(tracks)
    step = selection.step_at(tracks[-1].series).to_timedelta64()
    first, last = (first - 2 * step, last + 2 * step) if last - first < 4 * step else (first - step, last + step)
    for axes, (label, group) in zip(panels, groups.items(), strict=True):
        _draw_panel(axes, label, group, tracks, last - first)
        if not request.clock.daily:
            traces.shade_nights(axes, place, first, last)
    if request.limits:
        panels[0].set_ylim(request.limits)
    request.clock.mark(panels[-1], first, last)
    figure.align_ylabels()
    return panels


def _has(tracks: list[Track], name: str) -> bool:
    return any(name in track.series and track.series[name].notnull().any() for track in tracks)


def _draw_panel(axes: Axes, label: str, names: list[str], tracks: list[Track], span: np.timedelta64) -> None:
    sources = [track for track in tracks if any(name in track.series for name in names)]
    for slot, (series, source, colour) in enumerate(sources):
        for name in (name for name in names if name in series):
            if colour:
                look: style.Look = {"color": colour, "label": source, "linestyle": _DASHES[names.index(name)]}
            else:
                ink = style.BLUE if name.startswith("precipitation") else _COLOURS.get(name, style.INK)
                look = {"color": ink, "label": style.quantity(name) if len(names) > 1 else "_"}
            traces.draw_series(axes, series, name, (slot, len(sources)), **look)
    for name, dashes in zip(names[1:] if tracks[0].colour else (), _DASHES[1:], strict=False):
        axes.plot([], [], color=style.MUTED, linestyle=dashes, label=style.quantity(name))
    words = label if len(names) > 1 else style.quantity(names[0])
    units = [style.unit_shown(track.series, names[0]) for track in sources if names[0] in track.series]
    unit = " or ".join(dict.fromkeys(units))  # totals of different steps
    if label == "Precipitation":
        _draw_chance(axes, sources)
    axes.set_ylabel(style.with_unit(words, unit, 16))
    if label == "Wind" or traces.is_total(names[0]):
        axes.set_ylim(-0.03 * axes.get_ylim()[1], None)
    if label == "Wind":
        _draw_barb_rows(axes, sources, span)
    if not any(_has(sources, name) for name in names):
        axes.text(0.5, 0.5, "No values", color=style.MUTED, ha="center", va="center", transform=axes.transAxes)


def _draw_barb_rows(axes: Axes, tracks: list[Track], span: np.timedelta64) -> None:
    windy = [track for track in tracks if {"wind_speed", "wind_direction"} <= set(track.series)][:3]
    if not windy or span > np.timedelta64(45, "D"):
        return
    bottom, top = axes.get_ylim()
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= top])
    axes.set_ylim(bottom, top / (1 - 0.19 * len(windy)))
    for row, track in enumerate(windy):
        traces.draw_barbs(axes, track.series, span, 0.9 - 0.19 * row, track.colour or style.INK)


def _draw_chance(axes: Axes, tracks: list[Track]) -> None:
    likely = [track for track in tracks if "precipitation_probability" in track.series]
    if not likely:
        return
    right = axes.twinx()
    for series, _, colour in likely:
        chance = 100 * series["precipitation_probability"].values
        look: style.Look = {"color": colour, "linewidth": 1, "linestyle": _DASHES[1], "label": traces.CHANCE_KEY}
        traces.draw_line(right, series["time"].values, chance, **look)
    right.set(ylim=(-3, 100), ylabel="Chance (%)", yticks=[0, 50, 100])
    right.grid(False)
    right.spines["right"].set_visible(True)
