"""The check of a value against the readings before it."""

import numpy as np

from meteocli.qc.arrays import NEVER, true_at
from meteocli.qc.series import Series


def step(series: Series) -> np.ndarray | None:
    """A change that no front makes. It needs no later value, so it guards the newest observation."""
    if series.variable.resampling in ("total", "direction"):
        return None
    values, limit = series.values, series.settings.step
    if limit is not None:
        change = np.where(series.gap <= series.usual_gap, values - series.before(values), np.nan)
        place, now = true_at(np.abs(change) > limit)
    else:
        place, now = _beyond_weather(series)
    # The way back from a fault is as steep as the way there, but it ends where the series was.
    then = series.previous[place, now]
    half = np.abs(values[place, now] - values[place, then]) / 2
    is_new = np.ones(len(now), bool)
    for _ in range(3):
        then = np.where(then >= 0, series.previous[place, then], -1)
        is_new &= (then < 0) | (np.abs(values[place, now] - values[place, then]) > half)
    return _with_plateaus(series, place[is_new], now[is_new])


def _with_plateaus(series: Series, places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Flags each jump at once and, if the series jumps back within a day, the values in between."""
    delays = np.full(series.values.shape, NEVER)
    reach, way_back = max(3, series.calendar.steps_in(24)), None
    for place, now in zip(places, times, strict=True):
        if (place, now) == way_back:
            continue
        values = series.values[place]
        readings = now + np.flatnonzero(series.present[place, now : now + reach + 1])
        jump = values[now] - values[series.previous[place, now]]
        returns = readings[1:][np.diff(values[readings]) / jump < -0.7]
        if len(returns):
            way_back, wait = (place, returns[0]), np.arange(returns[0] - now, 0, -1)
            delays[place, now : returns[0]] = np.minimum(delays[place, now : returns[0]], wait)
        delays[place, now] = 0
    return delays


def _beyond_weather(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The places and times of changes beyond both the variable's nature and the station's habit."""
    nature, change = series.nature, series.changes
    rise, fall = (nature.rise, nature.fall) if nature else (3 * series.extent,) * 2
    hours = np.maximum(series.gap.astype(np.float32) * series.calendar.hours, 0.5)
    hourly = change / hours ** (nature.growth if nature else 0.25)
    place, now = true_at((hourly > rise) | (hourly < -fall))
    if not len(now):
        return place, now
    is_fault = np.abs(change[place, now]) > 12 * np.nan_to_num(series.change_size[place, now])
    # A front reaches the neighbours at about the same time.
    for time in (now, series.previous[place, now]):
        is_fault &= ~(series.around(change, place, time) / change[place, now][:, None] > 0.5).any(axis=1)
    return place[is_fault], now[is_fault]
