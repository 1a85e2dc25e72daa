"""The check for a sensor that parts from its neighbours for weeks."""

import numpy as np

from meteocli.qc.arrays import (
    NEVER,
    backdated,
    latched,
    latest,
    median,
    pick,
    positions,
    shifted,
    trailing,
)
from meteocli.qc.days import LEAST_FITTED_DAYS, by_step, daily_levels
from meteocli.qc.series import Series

_DAYS = 14  # a spell of weather can set one station apart for a week
_MONTHS = 12


def drift(series: Series) -> np.ndarray | None:
    """Spells in which a station leaves its usual difference from every neighbour, flagged from where they began.

    A faulty sensor is off by day and by night. Sun, cloud and still air set a station apart in only one of them.
    """
    calendar, fitted, rows = series.calendar, series.calendar.fitted_days, series.with_neighbours
    floor = series.settings.drift or (series.nature and series.nature.drift)
    if not floor or not rows.size or fitted < LEAST_FITTED_DAYS:
        return None
    levels = daily_levels(series, (0.15, 0.85))
    month = calendar.times[:: calendar.per_day][: levels.shape[-1]].astype("M8[M]").astype(int) % _MONTHS
    neighbours = series.neighbours[rows]
    differences = np.where(neighbours[..., None] >= 0, levels[:, rows, None] - levels[:, neighbours], np.nan)
    pairs = differences - _usual_differences(differences, month, fitted)  # level, place, rank, day
    by_level = median(pairs.swapaxes(-1, -2), 2)
    lasting_levels, lasting_pairs = (
        median(trailing(each, _DAYS), _DAYS * 2 // 3) for each in (by_level, pairs.mean(0))
    )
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
    for sign in (1, -1):
        is_off = sign * daily > limit / 2
        astray = latched(is_off, sign * daily < limit / 8)
        starts = ~(astray & shifted(astray, 1, False))
        began = latest(starts)
        proven = is_off & (positions(starts) - began >= _DAYS - 1)
        proven &= sign * (lasting - pick(weeks_before, began)) > limit
        proven &= (sign * lasting_levels > limit).all(axis=0)
        proven &= np.minimum(np.fmin.reduce(sign * lasting_pairs, axis=1), sign * change) > 0.7 * limit
        by_day[rows] = np.minimum(by_day[rows], backdated(proven, starts))
    return by_step(by_day, calendar.per_day, len(calendar.times))


def _usual_differences(differences: np.ndarray, month: np.ndarray, fitted: int) -> np.ndarray:
    """Each pair's median difference: by season once a season has been seen twice, since one may hold the fault."""
    past = differences[..., :fitted]
    usual = np.repeat(median(past, LEAST_FITTED_DAYS)[..., None], _MONTHS, axis=-1)
    for middle in range(_MONTHS):
        seasonal = median(past[..., (month[:fitted] - middle + 1) % _MONTHS <= 2], 150)
        usual[..., middle] = np.where(np.isnan(seasonal), usual[..., middle], seasonal)
    return usual[..., month]


def _year_before(daily: np.ndarray) -> np.ndarray:
    """The median over up to a year, renewed each week."""
    weekly = median(trailing(shifted(daily, 7), 365)[:, ::7], 5)
    return np.repeat(weekly, 7, axis=1)[:, : daily.shape[1]]
