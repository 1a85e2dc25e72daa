"""The check for a sensor that parts from its neighbours for weeks."""

import numpy as np

from meteocli.qc.arrays import (
    NEVER,
    backdated,
    flagged,
    folded,
    latched,
    latest,
    median,
    pick,
    positions,
    quantiles,
    shifted,
    trailing,
)
from meteocli.qc.series import Series

_DRIFT_DAYS = 14  # a spell of weather can set one station apart for a week
_LEAST_DAYS = 14
_MONTHS = 12


def drift(series: Series) -> np.ndarray | None:
    """A faulty sensor is off by day and by night. Sun, cloud and still air set a station apart in only one of them."""
    floor = series.settings.drift or (series.nature and series.nature.drift)
    if not floor or not series.with_neighbours.size:
        return None
    return parting(series, daily_levels(series, (0.15, 0.85)), floor, _DRIFT_DAYS, (1, -1))


def daily_levels(series: Series, shares: tuple[float, ...]) -> np.ndarray:
    """Quantiles of each whole day that has most of the station's usual readings, as `share, place, day`."""
    calendar = series.calendar
    days = folded(series.values, calendar.per_day)[:, : len(calendar.times) // calendar.per_day]
    count = np.count_nonzero(days == days, axis=-1).astype(np.float32)
    usual = median(np.where(count > 0, count, np.nan)[:, : calendar.fitted_days])
    return np.where(count >= 0.7 * usual[:, None], quantiles(days, shares if calendar.per_day > 1 else (0.5,)), np.nan)


def parting(series: Series, levels: np.ndarray, floor: float, days: int, signs: tuple[int, ...]) -> np.ndarray | None:
    """Spells in which all the daily `levels` leave their usual difference from every neighbour's for `days`.

    Once proven, a spell is flagged from where it began.
    """
    calendar, fitted, rows = series.calendar, series.calendar.fitted_days, series.with_neighbours
    if fitted < _LEAST_DAYS:
        return None
    month = calendar.times[:: calendar.per_day][: levels.shape[-1]].astype("M8[M]").astype(int) % _MONTHS
    neighbours = series.neighbours[rows]
    differences = np.where(neighbours[..., None] >= 0, levels[:, rows, None] - levels[:, neighbours], np.nan)
    pairs = differences - _usual_differences(differences, month, fitted)  # level, place, rank, day
    by_level = median(pairs.swapaxes(-1, -2), 2)
    lasting_levels, lasting_pairs = (median(trailing(each, days), days * 2 // 3) for each in (by_level, pairs.mean(0)))
    daily, lasting = by_level.mean(axis=0), lasting_levels.mean(axis=0)
    limit = np.full(daily.shape, floor, np.float32)
    if series.settings.drift is None:
        wander = median(np.abs(lasting - shifted(lasting, 7))[:, :fitted], 7)[:, None]
        limit = np.maximum(limit * series.leeway[rows], 6 * wander)
        limit[:, ~np.isin(month, month[:fitted])] *= 1.5
    # It must also be a change from the year before, so that a station that was moved gets a new normal.
    change = lasting - _year_before(daily)
    # And from the weeks before it began, which spares a slow turn of season and a sensor that is new after an outage.
    weeks_before = median(trailing(shifted(daily), 21), 3)
    by_day = np.full(levels.shape[1:], NEVER)
    for sign in signs:
        is_off = sign * daily > limit / 2
        astray = latched(is_off, sign * daily < limit / 8)
        starts = ~(astray & shifted(astray, 1, False))
        began = latest(starts)
        proven = is_off & (positions(starts) - began >= days - 1)
        proven &= sign * (lasting - pick(weeks_before, began)) > limit
        proven &= (sign * lasting_levels > limit).all(axis=0)
        proven &= np.minimum(np.fmin.reduce(sign * lasting_pairs, axis=1), sign * change) > 0.7 * limit
        by_day[rows] = np.minimum(by_day[rows], backdated(proven, starts))
    return _by_step(by_day, calendar.per_day, len(calendar.times))


def _usual_differences(differences: np.ndarray, month: np.ndarray, fitted: int) -> np.ndarray:
    """Each pair's median difference: by season once a season has been seen twice, since one may hold the fault."""
    past = differences[..., :fitted]
    usual = np.repeat(median(past, _LEAST_DAYS)[..., None], _MONTHS, axis=-1)
    for middle in range(_MONTHS):
        seasonal = median(past[..., (month[:fitted] - middle + 1) % _MONTHS <= 2], 150)
        usual[..., middle] = np.where(np.isnan(seasonal), usual[..., middle], seasonal)
    return usual[..., month]


def _year_before(daily: np.ndarray) -> np.ndarray:
    """The median over up to a year, renewed each week."""
    weekly = median(trailing(shifted(daily, 7), 365)[:, ::7], 5)
    return np.repeat(weekly, 7, axis=1)[:, : daily.shape[1]]


def _by_step(by_day: np.ndarray, per_day: int, length: int) -> np.ndarray:
    """A day is judged at its end. A proven fault is presumed to go on through the next, to guard the newest values."""
    delays = np.full((len(by_day), length), NEVER)
    rows = (by_day != NEVER).any(axis=1)
    days = np.pad(by_day[rows], ((0, 0), (0, 1)), constant_values=NEVER).astype(np.int32)
    day, slot = np.divmod(positions(delays), per_day)
    judged = flagged((days != NEVER)[:, day], days[:, day] * per_day + per_day - 1 - slot)
    delays[rows] = np.where(shifted(days == 0, 1, False)[:, day] & (per_day > 1), 0, judged)
    return delays
