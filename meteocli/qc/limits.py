"""Checks of a value against limits: the physical range, and the box plot."""

import numpy as np
import pandas as pd

from meteocli.qc.arrays import flagged, latched, quantiles
from meteocli.qc.series import Series

_LEAST_SAMPLE = 20


def physical_range(series: Series) -> np.ndarray:
    low, high = series.variable.bounds
    hours, settings = series.calendar.hours, series.settings
    if series.variable.name == "precipitation":
        high = 422 * hours**0.475  # Jennings' envelope of the world's record falls
    elif series.variable.name == "sunshine":
        high = hours * 1.02
    elif series.variable.resampling == "total":
        high *= max(1, hours / 24)
    low, high = low if settings.min is None else settings.min, high if settings.max is None else settings.max
    return flagged((series.values < low) | (series.values > high) | np.isinf(series.values))


def boxplot(series: Series) -> np.ndarray | None:
    """Values beyond Q1 - k IQR or Q3 + k IQR. Most totals are zero and bearings wrap, so neither has a box."""
    if series.settings.boxplot == "off" or series.variable.resampling in ("total", "direction"):
        return None
    return flagged(_outside_whole(series) if series.settings.boxplot == "whole" else _outside_seasonal(series))


def _outside_whole(series: Series) -> np.ndarray:
    """The ST-IDN paper's test: one box for each station's whole record, with k = 1.5."""
    low, high = (q[:, None] for q in quantiles(series.values[:, : series.calendar.fitted], (0.25, 0.75), 4))
    whisker = (series.settings.boxplot_factor or 1.5) * np.where(high > low, high - low, np.nan)
    return (series.values < low - whisker) | (series.values > high + whisker)


def _outside_seasonal(series: Series) -> np.ndarray:
    """A box for each month and three hours of the day, with k = 4.

    Weather climbs to its extremes and faults jump there, so a spell beyond the whiskers must begin with a jump.
    """
    values, calendar = series.values, series.calendar
    stamps = pd.DatetimeIndex(calendar.times)
    groups = stamps.month.values * 8 + stamps.hour.values // 3
    boxes = np.full((2, len(values), 13 * 8), np.nan, values.dtype)
    for group in np.unique(groups[: calendar.fitted]):
        sample = values.take(np.flatnonzero(groups[: calendar.fitted] == group), axis=1)
        boxes[:, :, group] = quantiles(sample, (0.25, 0.75), _LEAST_SAMPLE)
    narrowest = series.nature.spread if series.nature else series.extent
    whisker = (series.settings.boxplot_factor or 4) * np.maximum(boxes[1] - boxes[0], narrowest)
    outside = (values < (boxes[0] - whisker).take(groups, axis=1)) | (
        values > (boxes[1] + whisker).take(groups, axis=1)
    )
    if not outside.any():
        return outside
    gradual = np.abs(values - series.before(values)) < 0.75 * whisker.take(groups, axis=1)
    return outside & latched(outside & ~gradual, series.present & ~outside)
