"""The check of a value against the readings before it."""

import numpy as np

from meteocli.qc.arrays import flagged
from meteocli.qc.series import Series


def step(series: Series) -> np.ndarray | None:
    """A change that no front makes. It needs no later value, so it guards the newest observation."""
    if series.variable.resampling in ("total", "direction"):
        return None
    values = series.values
    if series.settings.step is not None:
        rise = fall = np.float32(series.settings.step)
        change = np.where(series.gap == 1, values - series.before(values), np.nan)
    else:
        change = series.changes
        stretch = np.sqrt(np.sqrt(np.maximum(series.gap.astype(np.float32) * series.calendar.hours, 0.5)))
        rise, fall = (series.nature.rise, series.nature.fall) if series.nature else (3 * series.extent,) * 2
        fitted = 12 * series.change_size
        rise, fall = np.fmax(rise * stretch, fitted), np.fmax(fall * stretch, fitted)
    place, now = np.nonzero((change > rise) | (change < -fall))
    # The way back from a fault is as steep as the way there, but it ends where the series was.
    then = series.previous[place, now]
    half = np.abs(values[place, now] - values[place, then]) / 2
    is_fault = np.ones(len(now), bool)
    for _ in range(3):
        then = np.where(then >= 0, series.previous[place, then], -1)
        is_fault &= (then < 0) | (np.abs(values[place, now] - values[place, then]) > half)
    if series.settings.step is None:
        # A front reaches the neighbours at about the same time.
        for time in (now, series.previous[place, now]):
            is_fault &= ~(series.around(change, place, time) / change[place, now][:, None] > 0.5).any(axis=1)
    faulty = np.zeros(values.shape, bool)
    faulty[place, now] = is_fault
    return flagged(faulty)
