"""The check for a logger or a feed that switches to another unit."""

import numpy as np

from meteocli.qc.arrays import flagged, latched, latest, pick, quantiles, true_at
from meteocli.qc.series import Series

# A value in the wrong unit is scale * value + offset.
_WRONG_UNITS = {
    "degC": ((1.8, 32), (1, 273.15), (10, 0)),  # °F, K, tenths
    "hPa": ((100, 0), (10, 0), (0.1, 0), (0.750062, 0), (0.02953, 0)),  # Pa, tenths, kPa, mmHg, inHg
    "%": ((0.01, 0),),  # a fraction
}
_LEAST_JUMP = {"%": 20}


def unit_change(series: Series) -> np.ndarray | None:
    """From a jump that a conversion explains, until the values make more sense as they stand."""
    unit, values = series.variable.unit, series.values
    if not series.nature or unit not in _WRONG_UNITS:
        return None
    before = series.before(values)
    least = _LEAST_JUMP.get(unit, 1.5 * series.nature.rise)
    place, now = true_at(np.abs(values - before) > least)
    value, last, (low, level) = values[place, now], before[place, now], _recent_levels(series, place, now)
    # A desert in winter warms by 20 °C in a morning, just as a change to °F would.
    is_unheard_of = (value > level + np.maximum(least, 2.5 * (level - low))) | (value < level - least)
    least_now = least * np.clip(series.gap[place, now] * series.calendar.hours, 1, 6) ** 0.4
    jump, faulty = np.abs(value - last), np.zeros(values.shape, bool)
    for scale, offset in _WRONG_UNITS[unit]:
        mended = (value - offset) / scale
        switch = is_unheard_of & _possible(series, mended) & (np.minimum(np.abs(value - mended), jump) > least_now)
        switch &= np.abs(mended - last) < np.minimum(0.4 * jump, least_now)
        switch &= np.abs(mended - level) < np.abs(value - level)
        rows, row = np.unique(place[switch], return_inverse=True)
        levels = np.full((len(rows), values.shape[1]), np.nan, values.dtype)
        levels[row, now[switch]] = level[switch]
        faulty[rows] |= _until_switched_back(series, rows, levels, scale, offset)
    return flagged(faulty)


def _recent_levels(series: Series, place: np.ndarray, now: np.ndarray) -> list[np.ndarray]:
    """The lowest tenth and the median of a sample from the week, or at least 24 steps, up to the reading before."""
    stride = series.calendar.steps_in(7)
    times = series.previous[place, now][:, None] - stride * np.arange(24)
    return quantiles(np.where(times >= 0, series.values[place[:, None], np.maximum(times, 0)], np.nan), (0.1, 0.5), 6)


def _until_switched_back(
    series: Series, rows: np.ndarray, levels: np.ndarray, scale: float, offset: float
) -> np.ndarray:
    """`levels` is NaN but at each switch, where it holds the level of the days before."""
    values, switch = series.values[rows], ~np.isnan(levels)
    mended, level = (values - offset) / scale, pick(levels, latest(switch))
    last = pick(values, series.previous[rows])
    jumps_back = np.abs(values - (last - offset) / scale) < np.abs(values - last)
    is_back = jumps_back | (np.abs(values - level) < np.abs(mended - level))
    return latched(switch, is_back & _possible(series, values))


def _possible(series: Series, values: np.ndarray) -> np.ndarray:
    low, high = series.variable.bounds
    return (values >= low) & (values <= high)
