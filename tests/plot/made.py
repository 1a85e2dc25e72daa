"""Forecasts with a known error, and ways to read a figure back."""

import io

import numpy as np
import xarray as xr
from matplotlib.text import Text

from meteocli.data import conform
from meteocli.data.axis import step_of, time_attrs
from meteocli.plot import style


def forecast_of(obs, issues, leads=24, offset=0.0, growth=0.0, spread=None, model="model"):
    """What happened, plus `offset`, plus `growth` for each step of lead."""
    issues, steps = np.array(issues), np.arange(1, leads + 1)
    dims = ("issue_time", "lead", *obs.temperature.dims[1:])
    error = (offset + growth * steps).reshape(-1, *[1] * (len(dims) - 2))
    values = obs.temperature.values[issues[:, None] + steps] + error
    arrays = {"temperature": (dims, values)}
    if spread:
        arrays |= {"temperature_p10": (dims, values - spread), "temperature_p90": (dims, values + spread)}
    coords = {name: array for name, array in obs.coords.items() if name != "time"}
    coords |= {"issue_time": obs.time.values[issues], "lead": steps * step_of(obs).to_timedelta64()}
    return conform(xr.Dataset(arrays, coords, {"model": model, **time_attrs(obs)}))


def drawn(figure, label):
    """The one line or shape with that label."""
    (found,) = [part for axes in figure.axes for part in (*axes.lines, *axes.collections) if part.get_label() == label]
    return found


def words(figure):
    style.render(figure, io.BytesIO(), "png")
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    return [label for label in axis.get_majorticklabels() if low <= label.get_position()[axis.axis_name == "y"] <= high]


def assert_tidy(figure):
    """No title, label, tick or legend runs off the page or into another."""
    style.render(figure, io.BytesIO(), "png")
    parts = [*figure.texts, *figure.legends]
    for axes in figure.axes:
        parts += [axes._left_title, axes._right_title]
        for axis in (axes.xaxis, axes.yaxis):
            parts += [axis.label, *tick_labels(axis)] if axis.get_visible() else []
    with style.settings():
        shown = [part for part in parts if part.get_visible() and (not isinstance(part, Text) or part.get_text())]
        boxes = [part.get_window_extent().padded(-1) for part in shown]
    for position, (part, box) in enumerate(zip(shown, boxes, strict=True)):
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), f"{part} is clipped"
        assert not box.count_overlaps(boxes[:position]), f"{part} overlaps"
