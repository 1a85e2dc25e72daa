"""Filling gaps from the same place's other values."""

import numpy as np

from meteocli.qc.arrays import latest, pick, positions, soonest

METHODS = ("linear", "nearest", "mean")


def estimates(values: np.ndarray, method: str, is_bearing: bool, fitted: int, longest: float) -> np.ndarray:
    """A value for each gap of at most `longest` steps in `place, time`. `linear` needs a value on both sides."""
    present = ~np.isnan(values)
    left, right, now = latest(present), soonest(present), positions(values)
    if method == "mean":
        guess = _mean(values[:, :fitted], is_bearing)
    else:
        start, end = pick(values, left), pick(values, right)
        if method == "nearest":
            guess = np.where(np.isnan(end) | ((now - left <= right - now) & (left >= 0)), start, end)
        else:
            change = (end - start + 180) % 360 - 180 if is_bearing else end - start
            guess = start + change * (now - left) / np.maximum(right - left, 1)
    if is_bearing:
        guess = 360 - (360 - guess) % 360 if method != "nearest" else guess  # north is 360, since 0 often means calm
    return np.where(right - left - 1 <= longest, guess, np.nan)


def _mean(values: np.ndarray, is_bearing: bool) -> np.ndarray:
    count = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    count = np.where(count, count, np.nan)
    if is_bearing:
        return np.angle(np.nansum(np.exp(1j * np.radians(values)), axis=1, keepdims=True), deg=True) + 0 * count
    return np.nansum(values, axis=1, keepdims=True, dtype=float) / count
