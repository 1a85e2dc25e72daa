"""The check for a sensor that parts from its neighbours for a week or more."""

import numpy as np

from meteocli.qc.arrays import NEVER, backdated, flagged, folded, latched, median, positions, shifted
from meteocli.qc.series import Series

_WEEK = 7
_LEAST_DAYS = 14
_SEASONS = 12


def drift(series: Series) -> np.ndarray | None:
    floor = series.settings.drift or (series.nature and series.nature.drift)
    if not floor or not series.neighbours.size:
        return None
    return parting(series, daily_means(series), floor, (1, -1), fit_limit=series.settings.drift is None)


def daily_means(series: Series) -> np.ndarray:
    """The mean of each whole day that has most of the station's usual readings, as `place, day`."""
    calendar = series.calendar
    days = folded(series.values, calendar.per_day)[:, : len(calendar.times) // calendar.per_day]
    count = np.count_nonzero(days == days, axis=-1).astype(np.float32)
    usual = median(np.where(count > 0, count, np.nan)[:, : calendar.fitted // calendar.per_day])
    return np.where(count >= 0.7 * usual[:, None], np.nansum(days, axis=-1) / count, np.nan)


def parting(
    series: Series, means: np.ndarray, floor: float, signs: tuple[int, ...], fit_limit: bool = True
) -> np.ndarray | None:
    """Spells in which daily `means` leave their usual difference from the neighbours', back to where that began."""
    calendar = series.calendar
    fitted = calendar.fitted // calendar.per_day
    if fitted < _LEAST_DAYS:
        return None
    month = calendar.times[:: calendar.per_day][: means.shape[1]].astype("M8[M]").astype(int) % _SEASONS
    differences = np.moveaxis(means - series.around(means), 0, 1)
    pairs = differences - _usual_differences(differences, month, fitted)
    daily, weekly = median(pairs.transpose(0, 2, 1), 2), _weekly(pairs)
    middle = median(weekly.transpose(0, 2, 1), 2)
    limit = np.full(means.shape, floor, np.float32)
    if fit_limit:
        limit = np.maximum(limit, 6 * median(np.abs(middle - shifted(middle, _WEEK))[:, :fitted], _WEEK)[:, None])
        limit[:, ~np.isin(month, month[:fitted])] *= 1.5
    by_day = np.full(means.shape, NEVER)
    for sign in signs:
        astray = latched(sign * daily > limit / 2, sign * daily < limit / 8)
        from_all = np.fmin.reduce(sign * weekly, axis=1) > limit / 2
        proven = (sign * daily > limit / 2) & (sign * middle > limit) & from_all
        by_day = np.minimum(by_day, backdated(proven, ~(astray & shifted(astray, 1, False))))
    return _by_step(by_day, calendar.per_day, len(calendar.times))


def _usual_differences(differences: np.ndarray, month: np.ndarray, fitted: int) -> np.ndarray:
    """Each pair's median difference: by season once a season has been seen twice, since one may hold the fault."""
    past = differences[..., :fitted]
    usual = np.repeat(median(past, _LEAST_DAYS)[..., None], _SEASONS, axis=-1)
    for season in range(_SEASONS):
        seasonal = median(past[..., (month[:fitted] - season + 1) % _SEASONS <= 2], 150)
        usual[..., season] = np.where(np.isnan(seasonal), usual[..., season], seasonal)
    return usual[..., month]


def _weekly(days: np.ndarray) -> np.ndarray:
    return median(np.stack([days, *(shifted(days, back) for back in range(1, _WEEK))], axis=-1), 5)


def _by_step(by_day: np.ndarray, per_day: int, length: int) -> np.ndarray:
    """A day is judged at its end. A proven fault is presumed to go on through the next, to guard the newest values."""
    delays = np.full((len(by_day), length), NEVER)
    rows = (by_day != NEVER).any(axis=1)
    days = np.pad(by_day[rows], ((0, 0), (0, 1)), constant_values=NEVER).astype(np.int32)
    day, slot = np.divmod(positions(delays), per_day)
    judged = flagged((days != NEVER)[:, day], days[:, day] * per_day + per_day - 1 - slot)
    delays[rows] = np.where(shifted(days == 0, 1, False)[:, day] & (per_day > 1), 0, judged)
    return delays
