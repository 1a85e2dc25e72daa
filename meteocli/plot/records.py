"""The state of an archive: where it has values, and what quality control flagged."""

import logging

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from meteocli.data.blocks import block_length, spans
from meteocli.data.flags import Flag, is_checked, observed
from meteocli.data.kinds import is_grid, select_stations, station_ids
from meteocli.data.names import require_names, weather_names
from meteocli.data.times import DAY, format_span
from meteocli.errors import MeteoError, UsageError
from meteocli.plot import selection, style, traces
from meteocli.plot.request import Request
from meteocli.plot.selection import Place
from meteocli.plot.stack import MAX_PANELS

log = logging.getLogger(__name__)

_COLUMNS = 600
_LABELLED_ROWS = 70
_SHARES = [0, 1e-9, 25, 50, 75, 99.999, 100]
_SHARE_NAMES = ["none", "under 25%", "25–50%", "50–75%", "over 75%", "all"]
_SHARE_COLOURS = ["#ffffff", "#fde7a9", "#bfe0b8", "#78c2c4", "#3f97c4", "#24629f"]
_CHECK_COLOURS = (style.WINE, style.GREEN, style.PINK, style.ORANGE, style.RED, style.SKY, style.BLUE)
_CHECKS = [flag for flag in Flag if flag is not Flag.FILLED]


def availability(figure: Figure, request: Request) -> tuple[str, str]:
    """A row for each station or, for one station or a grid, for each variable."""
    data = request.observations[0]
    data = selection.window(request, select_stations(data, request.stations) if request.stations else data, [], None)
    step, times = selection.step_at(data), data["time"].values
    length = -(-len(times) // _COLUMNS)
    if step < DAY and length > 1:
        per_day = DAY // step
        length = next((n for n in range(length, per_day) if per_day % n == 0), -(-length // per_day) * per_day)
    if data.sizes.get("station", 1) > 1:
        name = request.variable(data) if request.names or "temperature" in data else weather_names(data)[0]
        shares, subject = _shares(data, name, length), style.quantity(name).lower()
        labels = [Place.of_station(data, station).title for station in station_ids(data)[: _LABELLED_ROWS + 1]]
    else:
        names = require_names(data, request.names) or weather_names(data)
        shares = np.concatenate([_shares(data, name, length).mean(axis=0, keepdims=True) for name in names])
        subject = "the grid" if is_grid(data) else Place.of_station(data, station_ids(data)[0]).title
        labels = [style.quantity(name) for name in names]
    overall = np.average(shares, axis=1, weights=[span.stop - span.start for span in spans(len(times), length)])
    figure.set_size_inches(9, 1.35 + np.clip(0.125 * len(shares), min(0.45 * len(shares) + 1, 3), 8.5))
    axes = figure.subplots()
    extent = (date2num(times[0]), date2num(times[0] + shares.shape[1] * length * step), len(shares) - 0.5, -0.5)
    colours: style.Look = {"cmap": ListedColormap(_SHARE_COLOURS), "norm": BoundaryNorm(_SHARES, len(_SHARE_COLOURS))}
    image = axes.imshow(shares, extent=extent, aspect="auto", interpolation="nearest", **colours)
    request.clock.mark(axes, times[0], times[-1] + step)
    axes.grid(False)
    axes.spines[:].set_visible(True)
    if len(shares) <= _LABELLED_ROWS:
        rows, size = np.arange(len(shares)), 7 if len(shares) > 20 else 8.5
        axes.set_yticks(rows, [style.plain(label, 30) for label in labels], size=size)
        axes.secondary_yaxis("right").set_yticks(rows, [_percent(share) for share in overall], size=size)
        axes.hlines(rows[1:] - 0.5, *extent[:2], color="white", linewidth=0.8)
    else:
        rows = np.arange(0, len(shares), -(-len(shares) // 40))
        axes.set_yticks(rows, [style.plain(label, 30) for label in data["station_id"].values[rows]], size=7)
    bar = figure.colorbar(image, ax=axes, fraction=0.03, aspect=14, pad=0.02)
    bar.set_ticks(np.convolve(_SHARES, [0.5, 0.5], "valid").tolist(), labels=_SHARE_NAMES)
    bar.ax.tick_params(which="both", length=0)
    bar.set_label(f"Values present in each {format_span(length * step)}")
    counted = "observed and passed the checks" if is_checked(data) else "present"
    return (
        f"Availability of {subject}",
        f"{request.clock.period(times[0], times[-1])} · {_percent(overall.mean())} {counted}",
    )


def _percent(share: float) -> str:
    """Rounded so that 100% means no gap, and 0% no value."""
    return f"{share:.0f}%" if share in (0, 100) else f"{np.clip(share, 0.1, 99.9):.1f}%"


def _shares(data: xr.Dataset, name: str, length: int) -> np.ndarray:
    """The percentage present in each run of `length` times, as `station, run`; a grid is one row."""
    size = data.sizes["time"]
    counts = np.zeros((-(-size // length), data.sizes.get("station", 1)))
    for span in spans(size, block_length(data[name].size // size)):
        present = np.isfinite(observed(data.isel(time=span), name))
        runs, starts = np.unique(np.arange(span.start, span.stop) // length, return_index=True)
        counts[runs] += np.add.reduceat(
            present.mean(axis=(1, 2))[:, None] if is_grid(data) else present, starts, dtype=float
        )
    return 100 * counts.T / np.bincount(np.arange(size) // length)


def flags(figure: Figure, request: Request) -> tuple[str, str]:
    """The series at one place, with each rejected value marked by the check that caught it."""
    data = selection.window(request, next(filter(is_checked, request.observations)), [], None)
    checked = [name for name in weather_names(data) if f"{name}_qc" in data]
    names = require_names(data, request.names) or checked
    if unchecked := set(names) - set(checked):
        raise MeteoError(f"{min(unchecked)} has no quality flags.", f"Choose from: {', '.join(checked)}.")
    places = selection.asked_places(request) or [_most_flagged(data, names)]
    if len(places) > 1 or len(request.names) > MAX_PANELS:
        raise UsageError(f"This picture shows one place, and up to {MAX_PANELS} variables.")
    if (series := selection.at_place(data, places[0])) is None:
        raise MeteoError(f"The data does not reach {places[0].title}.", "Pick another --station or --point.")
    counts = {name: int(_is_flagged(series, name).sum()) for name in names}
    if not request.names:
        names = sorted((name for name in names if counts[name]), key=lambda name: -counts[name])[:5] or names[:1]
    figure.set_size_inches(9, max(1.6 * len(names), 2.9) + 1.45)
    panels, times = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0], series["time"].values
    for axes, name in zip(panels, names, strict=True):
        traces.draw_series(axes, series, name, color=style.GREY, label="Passed")
        bits, raw = series[f"{name}_qc"].values.astype(int), series[f"{name}_raw"].values
        # A wild value is drawn at the edge, so that it does not flatten the series.
        low, high = axes.get_ylim()
        shown = np.clip(raw, 2 * low - high, 2 * high - low) if np.isfinite(observed(series, name)).any() else raw
        wild = raw[np.abs(raw - shown) > 0]
        for position, check in enumerate(_CHECKS):
            if (caught := bits & check > 0).any():
                look: style.Look = {
                    "color": _CHECK_COLOURS[position % len(_CHECK_COLOURS)],
                    "marker": "vD^sXoP*h"[position % 9],
                    "zorder": 3,
                }
                label = f"{str(check.name).capitalize()} check"
                axes.plot(
                    *traces.thinned(times[caught], shown[caught]), linestyle="", mew=0, ms=5.5, label=label, **look
                )
        note = f"; {len(wild):,} off the scale, reaching {max(wild, key=abs):.4g}" if len(wild) else ""
        axes.set_title(f"{counts[name]:,} of {np.isfinite(raw).sum():,} flagged{note}", loc="right", size=8.5, pad=2)
        axes.set_ylabel(style.with_unit(style.quantity(name), style.unit_shown(data, name), 16))
    if request.limits:
        panels[0].set_ylim(request.limits)
    margin = max(pd.Timedelta(times[-1] - times[0]) / 100, selection.step_at(data))
    request.clock.mark(panels[-1], times[0] - margin, times[-1] + margin)
    figure.align_ylabels()
    traces.draw_key(figure)
    return f"Quality control at {places[0].title}", request.clock.period(times[0], times[-1])


def _is_flagged(data: xr.Dataset, name: str) -> np.ndarray:
    return data[f"{name}_qc"].values.astype(int) & sum(_CHECKS) > 0


def _most_flagged(data: xr.Dataset, names: list[str]) -> Place:
    if is_grid(data):
        raise UsageError("A grid has no stations, so name a place.", "Add --point LAT,LON.")
    counts = np.zeros(data.sizes["station"], int)
    for span in spans(data.sizes["time"], block_length(len(counts))):
        counts += sum(_is_flagged(data.isel(time=span), name).sum(axis=0) for name in names)
    place = Place.of_station(data, station_ids(data)[counts.argmax()])
    if len(counts) > 1:
        log.info("Showing station %s, which has the most flags; --station picks another.", place.station_id)
    return place
