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
    positions,
    shifted,
    trailing,
)
from meteocli.qc.series import Series

_DRIFT_DAYS = 14  # a spell of weather can set one station apart for a week
_LEAST_DAYS = 14
_MONTHS = 12


def drift(series: Series) -> np.ndarray | None:
    floor = series.settings.drift or (series.nature and series.nature.drift)
    if not floor or not series.neighbours.size:
        return None
    return parting(series, daily_means(series), floor, _DRIFT_DAYS, (1, -1), fit_limit=series.settings.drift is None)


def daily_means(series: Series) -> np.ndarray:
    """The mean of each whole day that has most of the station's usual readings, as `place, day`."""
    calendar = series.calendar
    days = folded(series.values, calendar.per_day)[:, : len(calendar.times) // calendar.per_day]
    count = np.count_nonzero(days == days, axis=-1).astype(np.float32)
    usual = median(np.where(count > 0, count, np.nan)[:, : calendar.fitted_days])
    return np.where(count >= 0.7 * usual[:, None], np.nansum(days, axis=-1) / count, np.nan)


def parting(
    series: Series, means: np.ndarray, floor: float, days: int, signs: tuple[int, ...], fit_limit: bool = True
) -> np.ndarray | None:
    """Spells in which daily `means` leave their usual difference from every neighbour's for `days`.

    Once proven, a spell is flagged from where it began.
    """
    calendar, fitted = series.calendar, series.calendar.fitted_days
    if fitted < _LEAST_DAYS:
        return None
    month = calendar.times[:: calendar.per_day][: means.shape[1]].astype("M8[M]").astype(int) % _MONTHS
    differences = np.where(series.neighbours[..., None] >= 0, means[:, None] - means[series.neighbours], np.nan)
    pairs = differences - _usual_differences(differences, month, fitted)
    lasting_pairs = median(trailing(pairs, days), days * 2 // 3)
    daily, lasting = (median(each.transpose(0, 2, 1), 2) for each in (pairs, lasting_pairs))
    limit = np.full(means.shape, floor, np.float32)
    if fit_limit:
        limit = np.maximum(
            limit * series.leeway, 6 * median(np.abs(lasting - shifted(lasting, 7))[:, :fitted], 7)[:, None]
        )
        limit[:, ~np.isin(month, month[:fitted])] *= 1.5
    # It must also be a change from the year before, so that a station that was moved gets a new normal.
    change = lasting - _year_before(daily)
    by_day = np.full(means.shape, NEVER)
    for sign in signs:
        is_off = sign * daily > limit / 2
        astray = latched(is_off, sign * daily < limit / 8)
        starts = ~(astray & shifted(astray, 1, False))
        proven = is_off & (positions(starts) - latest(starts) >= days - 1) & (sign * lasting > limit)
        proven &= np.minimum(np.fmin.reduce(sign * lasting_pairs, axis=1), sign * change) > 0.7 * limit
        by_day = np.minimum(by_day, backdated(proven, starts))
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
