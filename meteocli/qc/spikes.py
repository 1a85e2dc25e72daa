"""The check for a single value that leaves the series and comes straight back."""

import numpy as np

from meteocli.qc.arrays import NEVER, median, true_at
from meteocli.qc.series import Series

_TAILS = 4  # degrees of freedom of the Student's t that changes follow
_RECORD_HOURS = 45 * 24
# Natural logarithms of likelihood ratios:
_SURE = 9.0  # a spike beyond doubt
_BAR = 8.3  # what is asked of a sensor with no such spike on its record
_LOWEST_BAR = 4.9  # and of one with many
_SHOWER_BENEFIT = 1.0
_RAIN_BENEFIT = 3.3

At = tuple[np.ndarray, np.ndarray]  # places and times


def spike(series: Series) -> np.ndarray | None:
    """Both changes, into the value and out of it, are unlikely, while the change across it is ordinary."""
    if series.variable.resampling in ("total", "direction"):
        return None
    smallest = series.nature.spike if series.nature else series.extent
    smallest = series.settings.spike or smallest
    if smallest is None:
        return None
    floor = np.broadcast_to(smallest, (len(series.values), 1))
    out, into = series.changes, series.before(series.changes)
    place, after = true_at((into * out < 0) & (np.minimum(np.abs(into), np.abs(out)) > floor / 2))
    now = series.previous[place, after]
    if series.settings.spike:
        faulty = np.minimum(np.abs(into[place, after]), np.abs(out[place, after])) > smallest
    else:
        evidence = _evidence(series, place, now, after, floor[place, 0])
        faulty = evidence > _bar(series, (place, after), evidence > _SURE)
    delays = np.full(series.values.shape, NEVER)
    delays[place[faulty], now[faulty]] = (after - now)[faulty]
    return delays


def _evidence(series: Series, place: np.ndarray, now: np.ndarray, after: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """log p(into + out) - log p(into) - log p(out): how much better a fault explains the value than weather does."""
    sides = (place, now), (place, after)
    into, out = (_unshared(series, at) for at in sides)
    unrest, usual_gap = _unrest(series, place, now, after), series.usual_gap[place, 0]
    readings = np.stack([series.values[place, time] for time in (series.previous[place, now], now, after)])
    rounding = (readings % 1 == 0).all(axis=0)  # a sensor that reports whole units flickers by one
    noise = floor / 40 + 0.3 * rounding
    into_scale, out_scale = (
        (1.5 * series.change_size[at] + noise) * unrest * np.sqrt(np.fmax(series.gap[at] / usual_gap, 1))
        for at in sides
    )
    across_scale = np.hypot(into_scale, out_scale)
    size = (into * out_scale**2 - out * into_scale**2) / across_scale**2
    # Weather has more room between readings that are further apart.
    floor = floor * np.sqrt(np.maximum(np.minimum(*(series.gap[at] for at in sides)) * series.calendar.hours, 1))
    evidence = _surprise(into, into_scale) + _surprise(out, out_scale) - _surprise(into + out, across_scale)
    evidence -= np.log(floor / 2)
    evidence += 0.5 * _out_of_line(series, sides[0], size, 0.65 * floor)
    # A shower cools the air, and raises its humidity and pressure, for an hour or so. Many miss the gauge.
    as_showers_do = size < 0 if "temperature" in series.variable.name else size > 0
    rain = series.others.get("precipitation")
    is_wet = rain is not None and (rain[place, now] > 0) | (rain[place, after] > 0)
    evidence -= as_showers_do * np.where(is_wet, _RAIN_BENEFIT, _SHOWER_BENEFIT)
    return np.where(np.abs(size) > floor + rounding, evidence, -np.inf)


def _unshared(series: Series, at: At) -> np.ndarray:
    """A change, less the part that the neighbours made too."""
    own, theirs = series.changes[at], np.nan_to_num(median(series.around(series.changes, *at), 2))
    return own - 0.8 * np.clip(theirs, np.minimum(own, 0), np.maximum(own, 0))


def _out_of_line(series: Series, at: At, size: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """How much better the value would agree with the neighbours' without the spike."""
    apart = series.departures[at] - median(series.around(series.departures, *at), 2)
    return np.nan_to_num(_surprise(apart, scale) - _surprise(apart - size, scale))


def _surprise(change: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return (_TAILS + 1) / 2 * np.log1p((change / scale) ** 2 / _TAILS) + np.log(scale)


def _unrest(series: Series, place: np.ndarray, now: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How lively the weather is, here just before and at the neighbours meanwhile; about 1 on an ordinary day."""
    changes, usual = series.changes, series.change_size
    before = series.previous[place, now]
    earlier = np.maximum(series.previous[place, before], 0)
    own = [np.nan_to_num(_liveliness(changes[place, t], usual[place, t]), nan=0.8) for t in (before, earlier)]
    around = np.hstack(
        [_liveliness(series.around(changes, place, t), series.around(usual, place, t)) for t in (now, after)]
    )
    theirs = (np.nansum(around, axis=1) + 0.8) / (np.count_nonzero(~np.isnan(around), axis=1) + 1)
    return (0.8 * own[0] + 0.4 * own[1] + 2 * theirs + 0.5) / 3.1


def _liveliness(change: np.ndarray, usual_size: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(change) / (1.5 * usual_size), 3)


def _bar(series: Series, judged: At, sure: np.ndarray) -> np.ndarray:
    """Bayes' prior odds: a sensor with sure spikes in the weeks around gets less benefit of the doubt."""
    calendar, (place, time) = series.calendar, judged
    reach, row_start = calendar.steps_in(_RECORD_HOURS), place * len(calendar.times)
    first, last = np.maximum(time - reach, 0), np.minimum(time + reach, np.maximum(time, calendar.fitted - 1))
    record = (row_start + time)[sure]
    count = np.searchsorted(record, row_start + last, "right") - np.searchsorted(record, row_start + first)
    return np.maximum(_BAR - 2.6 * np.log1p(count), _LOWEST_BAR)
