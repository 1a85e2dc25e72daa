"""The check of a value against the stations around it at the same moment."""

import numpy as np

from meteocli.qc.arrays import backdated, flagged, latched, latest, median, positions
from meteocli.qc.series import Series

_LAPSE_RATE = 0.0065  # K/m
_FRONT_HOURS = 4


def neighbour(series: Series) -> np.ndarray | None:
    """A value far beyond every neighbour's. One neighbour that agrees is enough to keep it."""
    floor = series.settings.neighbour or (series.nature and series.nature.neighbour)
    if not floor or not series.with_neighbours.size:
        return None
    # Departures from each station's own daily cycle cancel its height and its site.
    excess, middle = _excess(series, series.departures, 2)
    if series.settings.neighbour:
        return flagged(np.abs(excess) > floor)
    faulty = np.abs(excess) > floor * series.leeway
    if (rows := faulty.any(axis=1)).any():
        faulty[rows] &= np.abs(excess[rows]) > 8 * series.calendar.usual_size(series.departures[rows] - middle[rows])
        # A fault of weeks passes into the daily cycle, and the sound values beside it would then seem to depart.
        level = median(series.values[:, : series.calendar.fitted])[:, None]
        faulty &= _excess(series, series.values - level, 2)[0] * excess > 0
    beyond = np.zeros(faulty.shape, bool)
    if series.variable.unit == "degC":
        faulty &= ~_is_rain_cooled(series, excess, floor)
        beyond = _beyond_any_lapse_rate(series, 2 * floor)
    if not (faulty | beyond).any():
        return None
    astray = beyond | (np.abs(excess) > floor / 2)
    starts = series.present & ~(astray & (series.before(astray.astype(np.float32)) == 1))
    # Weather draws a station away by degrees, so more is asked of a spell without a jump.
    jumps = series.changes * np.sign(excess) > 0.7 * floor
    faulty = beyond | faulty & (latched(jumps, starts) | (np.abs(excess) > 1.5 * floor * series.leeway))
    # The first and the last station that a front reaches stand alone for a while. Fronts cool and dry the air.
    lasted = positions(starts) - latest(starts) >= int(_FRONT_HOURS / series.calendar.hours)
    fronts_lower = series.nature is not None and series.nature.fall > series.nature.rise
    return backdated(faulty & (lasted | jumps & ((excess > 0) | (not fronts_lower))), starts)


def _is_rain_cooled(series: Series, excess: np.ndarray, floor: float) -> np.ndarray:
    """A storm, or a day of rain, can cool one station alone."""
    return (excess < 0) & (excess > -2.5 * floor) & (series.others.get("precipitation", 0) > 0)


def _beyond_any_lapse_rate(series: Series, limit: float) -> np.ndarray:
    """Needs no history. The neighbours are taken both as if at this station's height, and as they are."""
    beyond = np.abs(_excess(series, series.values + _LAPSE_RATE * series.elevation[:, None], 3)[0]) > limit
    return beyond & (np.abs(_excess(series, series.values, 3)[0]) > limit) if beyond.any() else beyond


def _excess(series: Series, values: np.ndarray, least: int) -> tuple[np.ndarray, np.ndarray]:
    """How far each value lies outside the range of at `least` so many neighbours, and the middle of that range."""
    excess, middle = np.zeros_like(values), np.zeros_like(values)
    for place in series.with_neighbours:
        rows = series.neighbours[place]
        around, own = values[rows[rows >= 0]], values[place]
        lowest, highest = np.fmin.reduce(around, initial=np.nan), np.fmax.reduce(around, initial=np.nan)
        enough = np.add.reduce(around == around, dtype=np.int8) >= least
        excess[place], middle[place] = (own - np.clip(own, lowest, highest)) * enough, (lowest + highest) / 2
    return excess, middle
