"""The report's pictures. Each is small enough to read on a phone, and two sit side by side on paper."""

import base64
import calendar
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from meteocli.data.axis import zone_of
from meteocli.data.kinds import is_grid, place_dims
from meteocli.data.times import DAY
from meteocli.plot import style
from meteocli.plot.basemap import Basemap
from meteocli.plot.fields import Field
from meteocli.plot.scales import error_scale, value_scale
from meteocli.verify.report.section import Section
from meteocli.verify.terms import PROBABILITY_BINS

_WIDTH, _HEIGHT = 4.3, 2.7
_MOST_BANDS = 4  # more intervals than this hide each other
_MOST_VECTOR_DOTS = 500
_MOST_DAYS = 100  # a longer period is read by month


@dataclass(frozen=True)
class Chart:
    caption: str
    source: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Chart":
        """As an image, so that nothing in it can act on the page."""
        stream = io.BytesIO()
        style.render(figure, stream, "svg")
        return cls(caption, f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}")


def over_time(section: Section) -> Iterator[Chart]:
    error, label, events = section.error, section.error_label, section.scoring.quantity.events
    axis = style.with_unit(label, section.unit)
    bias = ("bias", style.with_unit("Bias", section.unit))
    wanted = [("lead", error, axis, f"{label} by lead")]
    if section.scoring.quantity.is_total and events:
        wanted += [("lead", f"ets_{events[0].name}", "ETS", f"ETS by lead: {events[0].describe(section.unit)}")]
    else:
        wanted += [("lead", *bias, "Bias by lead: above zero, the forecast is too high")]
    wanted += [("hour", error, axis, f"{label} by hour of the day"), ("month", error, axis, f"{label} by month")]
    if section.by["day"].sizes["day"] <= _MOST_DAYS:
        wanted += [("day", error, axis, f"{label} by day")]
    for dim, score, axis_label, caption in wanted:
        if dim in section.by and section.by[dim].sizes[dim] > 1 and section.by[dim][score].notnull().any():
            with style.figure(_WIDTH, _HEIGHT) as figure:
                axes = _lines(figure, section, dim, score, axis_label)
                if score == "bias":
                    reach = max(*np.abs(axes.get_ylim()), float(section.overall["mae"].min()) / 4) or 1
                    axes.set_ylim(-reach, reach)
                    axes.axhline(0, color=style.MUTED, linewidth=0.8, zorder=1)
                else:
                    axes.set_ylim(0 if score == error else None, 1.05 * axes.get_ylim()[1])
            yield Chart.of(figure, caption)


def maps(section: Section) -> Iterator[Chart]:
    places = section.scoring.pairing.places
    if not _can_be_mapped(places):
        return
    ground, dims = Basemap.around(places), place_dims(places)
    scores = section.by["place"].sel(forecast=section.best)
    for name, label in ((section.error, section.error_label), ("bias", "Bias")):
        values = scores[name].values.reshape([places.sizes[dim] for dim in dims])
        frame = places.assign({label: (dims, values)})
        scale = error_scale([values], section.unit) if name == "bias" else value_scale(frame, label, [values])
        with style.figure(_WIDTH, _map_height(ground)) as figure:
            axes = figure.subplots()
            ground.draw(axes, small=True)
            Field.read(frame, label, ground).paint(axes, scale, smooth=False, size=0.6)
            for dots in axes.collections:
                dots.set_rasterized(values.size > _MOST_VECTOR_DOTS)
            replace(scale, label=style.with_unit(label, section.unit)).draw(figure, [axes], slender=18)
        yield Chart.of(figure, f"{label} of {section.best}")
    if len(section.order) > 1 and not is_grid(places) and section.by["place"]["winner"].any():
        yield _winners_map(section, ground)


def reliability(section: Section) -> Iterator[Chart]:
    if "coverage" in section.overall and section.by["lead"].sizes["lead"] > 1:
        with style.figure(_WIDTH, _HEIGHT) as figure:
            axes = _lines(figure, section, "lead", "coverage", "Observations inside the range")
            axes.axhline(0.8, color=style.INK, linewidth=0.8, linestyle="--")
            axes.set_ylim(max(0, min(0.6, axes.get_ylim()[0])), 1.01)
            axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        yield Chart.of(figure, "Coverage by lead: the dashed line is the 80% that the range promises")
    if "brier" in section.overall:
        yield _reliability_diagram(section)


def look(section: Section, name: str) -> style.Look:
    position = section.styles[name]
    return {"color": style.colour(position), "marker": style.MARKERS[position % len(style.MARKERS)]}


def _lines(figure: Figure, section: Section, dim: str, score: str, label: str) -> Axes:
    axes, table = figure.subplots(), section.by[dim]
    x = table[dim].values
    if dim == "lead":
        x, unit = section.leads(x)
        axes.set_xlabel(f"Lead ({unit})")
        axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 3, 6, 10], integer=True))
    elif dim == "hour":
        axes.set_xlabel(f"Hour ({style.plain(zone_of(section.scoring.pairing.truth.placed.data))})")
        axes.set_xticks(range(0, 24, 3))
    elif dim == "day":
        axes.set_xlabel("Day")
        axes.set_xticks(pd.date_range(x[0], x[-1], freq=f"{(x[-1] - x[0]) // (6 * DAY) + 1}D"))
        axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    else:
        names, x = [calendar.month_abbr[month] for month in x], np.arange(len(x))
        axes.set_xticks(x, names)
        axes.set_xlabel("Month")
    for name in reversed(section.order):
        own, line = table.sel(forecast=name), look(section, name)
        axes.plot(x, own[score].values, markersize=3.2, markevery=len(x) // 30 + 1, **line)
        if len(section.order) <= _MOST_BANDS or name == section.best:
            low, high = own[f"{score}_low"].values, own[f"{score}_high"].values
            axes.fill_between(x, low, high, color=line["color"], alpha=0.1, linewidth=0)
    axes.set_ylabel(label)
    return axes


def _can_be_mapped(places: xr.Dataset) -> bool:
    if "x" in places.dims:
        return "crs" in places.coords and "crs_wkt" in places["crs"].attrs
    return bool(places["lat"].notnull().any() and places["lon"].notnull().any())


def _map_height(ground: Basemap) -> float:
    return float(np.clip(2.9 * ground.shape + 0.3, 2, 4.4))


def _winners_map(section: Section, ground: Basemap) -> Chart:
    places, scores = section.scoring.pairing.places, section.by["place"]
    x, y = ground.project(places["lon"].values, places["lat"].values)
    dots: style.Look = {"s": np.clip(2500 / len(x), 4, 36), "rasterized": len(x) > _MOST_VECTOR_DOTS, "zorder": 3}
    undecided = (scores["n"].values[0] > 0) & ~scores["winner"].any("forecast").values
    with style.figure(_WIDTH, _map_height(ground)) as figure:
        axes = figure.subplots()
        ground.draw(axes, small=True)
        axes.scatter(x[undecided], y[undecided], facecolors="white", edgecolors=style.MUTED, linewidths=0.7, **dots)
        for name in section.order:
            won = scores["winner"].sel(forecast=name).values
            axes.scatter(x[won], y[won], **look(section, name), **dots)
    wins: xr.DataArray = scores["winner"].sum("station")
    counts = [f"{name} at {int(wins.sel(forecast=name))}" for name in section.order if wins.sel(forecast=name)]
    counts += [f"no clear winner at {undecided.sum()} (open circles)"] if undecided.any() else []
    return Chart.of(figure, f"The best forecast at each station: {', '.join(counts)}")


def _reliability_diagram(section: Section) -> Chart:
    sums = section.scoring.tallies[()].sums
    count, said, rained = (
        np.stack([sums[f"band_{band}{part}"].sum(axis=(1, 2)) for band in range(PROBABILITY_BINS)], axis=1)
        for part in ("", "_said", "_rained")
    )
    count[count == 0] = np.nan
    with style.figure(_WIDTH, _HEIGHT) as figure:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color=style.INK, linewidth=0.8, linestyle="--")
        for position, source in enumerate(section.scoring.pairing.sources):
            axes.plot((said / count)[position], (rained / count)[position], **look(section, source.name))
        axes.set(xlabel="Forecast chance of rain", ylabel="How often it rained")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))
    return Chart.of(figure, "Chance of rain: a reliable forecast lies on the dashed line")
