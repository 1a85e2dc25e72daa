"""For the checks that judge whole days."""

import numpy as np

from meteocli.qc.arrays import NEVER, flagged, folded, median, positions, quantiles, shifted
from meteocli.qc.series import Series

LEAST_FITTED_DAYS = 14


def daily_levels(series: Series, shares: tuple[float, ...]) -> np.ndarray:
    """Quantiles of each whole day that has most of the station's usual readings, as `share, place, day`."""
    calendar = series.calendar
    days = folded(series.values, calendar.per_day)[:, : len(calendar.times) // calendar.per_day]
    count = np.count_nonzero(days == days, axis=-1).astype(np.float32)
    usual = median(np.where(count > 0, count, np.nan)[:, : calendar.fitted_days])
    return np.where(count >= 0.7 * usual[:, None], quantiles(days, shares if calendar.per_day > 1 else (0.5,)), np.nan)


def by_step(by_day: np.ndarray, per_day: int, length: int) -> np.ndarray:
    """A day is judged at its end. A proven fault is presumed to go on through the next, to guard the newest values."""
    delays = np.full((len(by_day), length), NEVER)
    rows = (by_day != NEVER).any(axis=1)
    days = np.pad(by_day[rows], ((0, 0), (0, 1)), constant_values=NEVER).astype(np.int32)
    day, slot = np.divmod(positions(delays), per_day)
    judged = flagged((days != NEVER)[:, day], days[:, day] * per_day + per_day - 1 - slot)
    delays[rows] = np.where(shifted(days == 0, 1, False)[:, day] & (per_day > 1), 0, judged)
    return delays
