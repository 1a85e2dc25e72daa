"""The check of a value against the stations around it at the same moment."""

import numpy as np

from meteocli.qc.arrays import flagged, median
from meteocli.qc.series import Series

_LAPSE_RATE = 0.0065  # K/m


def neighbour(series: Series) -> np.ndarray | None:
    """A value far beyond every neighbour's. One neighbour that agrees is enough to keep it."""
    floor = series.settings.neighbour or (series.nature and series.nature.neighbour)
    if not floor or not series.neighbours.size:
        return None
    faulty = _departs_alone(series, floor)
    if series.variable.unit == "degC":
        faulty |= _beyond_any_lapse_rate(series, 2 * floor)
    return flagged(faulty)


def _departs_alone(series: Series, floor: float) -> np.ndarray:
    """Compares departures from each station's own daily cycle, which cancels its height and its site."""
    departures, calendar = series.departures, series.calendar
    lowest, highest, count = _envelope(series, departures)
    excess = np.where(count >= 2, departures - np.clip(departures, lowest, highest), 0)
    if not (np.abs(excess) > floor).any():
        return np.zeros(excess.shape, bool)
    limit: float | np.ndarray = floor
    if series.settings.neighbour is None:
        limit = np.maximum(floor, 8 * calendar.usual_size(departures - (lowest + highest) / 2))
        if "temperature" in series.variable.name:
            limit = np.where(excess < 0, limit * _chill(series), limit)
    # A fault of weeks passes into the daily cycle, and the sound values beside it would then seem to depart.
    overall = series.values - median(series.values[:, : calendar.fitted])[:, None]
    lowest, highest, _ = _envelope(series, overall)
    return ((excess > limit) & (overall > highest)) | ((excess < -limit) & (overall < lowest))


def _chill(series: Series) -> np.ndarray | float:
    """How much more room cold gets: a storm's outflow or a pool of night air can cool one station alone."""
    rain = series.others.get("precipitation")
    return 1.3 if rain is None else np.where(rain > 0, np.float32(2.5), np.float32(1.3))


def _beyond_any_lapse_rate(series: Series, limit: float) -> np.ndarray:
    """Needs no history. The neighbours are taken both as they are and as if at this station's height."""
    values, faulty = series.values, np.ones(series.values.shape, bool)
    for lapse_rate in (_LAPSE_RATE, 0):
        reduced = values + lapse_rate * series.elevation[:, None]
        lowest, highest, count = _envelope(series, reduced)
        faulty &= (count >= 3) & ((reduced > highest + limit) | (reduced < lowest - limit))
        if not faulty.any():
            break
    return faulty


def _envelope(series: Series, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lowest and highest of the neighbours' values, and how many there are."""
    lowest, highest, count = np.empty_like(values), np.empty_like(values), np.empty(values.shape, np.int8)
    for place, rows in enumerate(series.neighbours):
        around = values[rows[rows >= 0]]
        np.fmin.reduce(around, initial=np.nan, out=lowest[place])
        np.fmax.reduce(around, initial=np.nan, out=highest[place])
        np.add.reduce(around == around, dtype=np.int8, out=count[place])
    return lowest, highest, count
