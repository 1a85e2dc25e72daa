"""The check for a single value that leaves the series and comes straight back."""

import numpy as np

from meteocli.qc.arrays import NEVER, median
from meteocli.qc.series import Series

_TAILS = 4  # degrees of freedom of the Student's t that changes follow
_SURE = 9.0  # log likelihood ratios: a spike beyond doubt,
_BAR = 8.0  # the bar for a sensor with no such spike,
_LOWEST_BAR = 4.5  # and for one with many
_RECORD_HOURS = 45 * 24
_RAIN_BENEFIT = 2.5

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
    place, after = np.nonzero((into * out < 0) & (np.minimum(np.abs(into), np.abs(out)) > floor / 2))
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
    into, out = (
        series.changes[at] - 0.8 * np.nan_to_num(median(_around(series, series.changes, at), 3)) for at in sides
    )
    unrest = _unrest(series, place, now, after)
    usual_gap = median(np.where(series.present, series.gap, np.nan)[:, : series.calendar.fitted].astype(np.float32))
    into_scale, out_scale = (
        (1.5 * series.change_size[at] + floor / 40) * unrest * np.sqrt(np.fmax(series.gap[at] / usual_gap[place], 1))
        for at in sides
    )
    across_scale = np.hypot(into_scale, out_scale)
    size = (into * out_scale**2 - out * into_scale**2) / across_scale**2
    # Weather has more room between readings that are further apart.
    floor = floor * np.sqrt(np.maximum(np.minimum(*(series.gap[at] for at in sides)) * series.calendar.hours, 1))
    evidence = _surprise(into, into_scale) + _surprise(out, out_scale) - _surprise(into + out, across_scale)
    evidence -= np.log(floor / 2)
    if (rain := series.others.get("precipitation")) is not None:
        # A shower cools the air, and raises its humidity and pressure, for an hour or so.
        as_showers_do = size < 0 if "temperature" in series.variable.name else size > 0
        evidence -= _RAIN_BENEFIT * (as_showers_do & ((rain[sides[0]] > 0) | (rain[sides[1]] > 0)))
    return np.where(np.abs(size) > floor, evidence, -np.inf)


def _surprise(change: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return (_TAILS + 1) / 2 * np.log1p((change / scale) ** 2 / _TAILS) + np.log(scale)


def _unrest(series: Series, place: np.ndarray, now: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How lively the weather is, here just before and at the neighbours meanwhile; about 1 on an ordinary day."""
    liveliness = np.minimum(np.abs(series.changes) / (1.5 * series.change_size), 3)
    before = series.previous[place, now]
    earlier = np.maximum(series.previous[place, before], 0)
    own = [np.nan_to_num(liveliness[place, time], nan=0.8) for time in (before, earlier)]
    around = np.hstack([_around(series, liveliness, (place, time)) for time in (now, after)])
    theirs = (np.nansum(around, axis=1) + 0.8) / (np.count_nonzero(~np.isnan(around), axis=1) + 1)
    return (0.8 * own[0] + 0.4 * own[1] + 2 * theirs + 0.5) / 3.1


def _around(series: Series, values: np.ndarray, at: At) -> np.ndarray:
    rows = series.neighbours[at[0]]
    return np.where(rows >= 0, values[rows, at[1][:, None]], np.nan)


def _bar(series: Series, judged: At, sure: np.ndarray) -> np.ndarray:
    """Bayes' prior odds: a sensor with sure spikes in the weeks around gets less benefit of the doubt."""
    calendar, (place, time) = series.calendar, judged
    reach, row_start = calendar.steps_in(_RECORD_HOURS), place * len(calendar.times)
    first, last = np.maximum(time - reach, 0), np.minimum(time + reach, np.maximum(time, calendar.fitted - 1))
    record = (row_start + time)[sure]
    count = np.searchsorted(record, row_start + last, "right") - np.searchsorted(record, row_start + first)
    return np.maximum(_BAR - 2 * np.log1p(count), _LOWEST_BAR)
