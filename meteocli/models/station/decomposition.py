"""Seasonal-trend decompositions of a series of fixed length, as `step, step` matrices.

Without its robustness loop, every stage of STL (Cleveland, Cleveland, McRae and Terpenning, 1990) is linear in the
series. So running it once on the identity gives matrices that decompose any series, and that have gradients.
"""

import functools
import math

import numpy as np

SEASONAL_WINDOW = 7
INNER_PASSES = 5


def loess(length: int, window: int, degree: int, at: np.ndarray | None = None) -> np.ndarray:
    """The weights that fit a local constant or line to the nearest `window` steps, at each step or at those of `at`."""
    steps = np.arange(length)
    at = (steps if at is None else at)[:, None]
    first = np.clip(at - window // 2, 0, max(0, length - window))
    last = first + min(window, length) - 1
    reach = np.maximum(at - first, last - at) + max(0, window - length) // 2
    weights = np.clip(1 - (np.abs(steps - at) / reach) ** 3, 0, None) ** 3
    weights /= weights.sum(1, keepdims=True)
    if degree:
        centre = weights @ steps[:, None]
        spread = (weights * (steps - centre) ** 2).sum(1, keepdims=True)
        has_slope = np.sqrt(spread) > 0.001 * (length - 1)
        weights *= 1 + has_slope * (at - centre) * (steps - centre) / np.where(has_slope, spread, 1)
    return weights


@functools.lru_cache(16)
def stl(length: int, period: int) -> tuple[np.ndarray, np.ndarray]:
    """The seasonal and the trend matrix, with the trend and low-pass windows that STL's authors advise."""
    # Each phase of the cycle is smoothed on its own, and carried one cycle past both ends.
    cycles = np.zeros((length + 2 * period, length))
    for phase in range(period):
        count = len(range(phase, length, period))
        cycles[phase::period, phase::period] = loess(count, SEASONAL_WINDOW, 0, np.arange(-1, count + 1))
    low_pass = cycles
    for window in (period, period, 3):
        low_pass = np.lib.stride_tricks.sliding_window_view(low_pass, window, axis=0).mean(-1)
    to_season = cycles[period:-period] - loess(length, _odd(period + 1), 1) @ low_pass
    to_trend = loess(length, _odd(1.5 * period / (1 - 1.5 / SEASONAL_WINDOW)), 1)
    trend = np.zeros((length, length))
    for _ in range(INNER_PASSES):
        seasonal = to_season - to_season @ trend
        trend = to_trend - to_trend @ seasonal
    return seasonal, trend


def moving_average(length: int, window: int) -> np.ndarray:
    """Centred, over the next odd number of steps, with the end values repeated."""
    reach, matrix = window // 2, np.zeros((length, length))
    steps = np.arange(length)[:, None]
    np.add.at(matrix, (steps, np.clip(steps + np.arange(-reach, reach + 1), 0, length - 1)), 1 / (2 * reach + 1))
    return matrix


def _odd(least: float) -> int:
    return math.ceil(least) | 1
