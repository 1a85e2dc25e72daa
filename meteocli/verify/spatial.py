"""Scores that compare patterns. Arrays are `field, row, column`, and only windows wholly inside the grid count."""

import numpy as np

SSIM_WINDOW = 7


def running_sums(values: np.ndarray, width: int, axis: int) -> np.ndarray:
    """The sum of each `width` neighbours along an axis, built from the sums of half as many."""
    if width == 1:
        return values
    half = running_sums(values, width // 2, axis).swapaxes(0, axis)
    length = values.shape[axis] - width + 1
    total = half[:length] + half[width // 2 :][:length]
    if width % 2:
        total += values.swapaxes(0, axis)[width - 1 :]
    return total.swapaxes(0, axis)


def window_sums(values: np.ndarray, width: int) -> np.ndarray:
    """The sum over each square of `width` cells."""
    return running_sums(running_sums(values, width, 1), width, 2)


def fraction_errors(forecast: np.ndarray, observed: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each field's Σ(f − o)² and Σ(f² + o²), f and o counting the event's cells in a window (Roberts and Lean 2008)."""
    count = np.min_scalar_type(width * width)
    f, o = (window_sums(event.astype(count), width).astype(np.float32) for event in (forecast, observed))
    return np.square(f - o).sum(axis=(1, 2)), (f * f + o * o).sum(axis=(1, 2))


class Similarity:
    """Structural similarity to observed fields (Wang et al. 2004), on uniform windows with sample variances.

    The dynamic range is each observed field's own. Windows with an empty cell, and flat fields, are passed over.
    """

    def __init__(self, observed: np.ndarray, usable: np.ndarray) -> None:
        known = np.where(usable, observed, np.nan)
        low = np.fmin.reduce(known, axis=(1, 2), keepdims=True)
        extent = np.fmax.reduce(known, axis=(1, 2), keepdims=True) - low
        self._usable, self._low = usable, np.where(extent > 0, low, 0)
        whole = (window_sums(usable.astype(np.uint8), SSIM_WINDOW) == SSIM_WINDOW**2) & (extent > 0)
        self._c1, self._c2 = (np.square(k * np.where(extent > 0, extent, 1)) for k in (0.01, 0.03))
        self._observed, self._mean, self._variance = self._moments(observed)
        windows = np.array([np.count_nonzero(field) for field in whole], np.float32)
        self.counted, self._shares = windows > 0, whole / np.maximum(windows, 1)[:, None, None]

    def __call__(self, forecast: np.ndarray) -> np.ndarray:
        """Each field's mean over its windows; 0 where it is not `counted`."""
        values, mean, variance = self._moments(forecast)
        covariance = _covariance(values * self._observed, mean * self._mean)
        f, o = mean + self._low, self._mean + self._low
        level = (2 * f * o + self._c1) / (f * f + o * o + self._c1)
        pattern = (2 * covariance + self._c2) / (variance + self._variance + self._c2)
        return (level * pattern * self._shares).sum(axis=(1, 2))

    def _moments(self, field: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = np.where(self._usable, field - self._low, 0)  # near zero, so that float32 squares keep their digits
        mean = window_sums(values, SSIM_WINDOW) / SSIM_WINDOW**2
        return values, mean, _covariance(values * values, mean * mean)


def _covariance(products: np.ndarray, product_of_means: np.ndarray) -> np.ndarray:
    return (window_sums(products, SSIM_WINDOW) - SSIM_WINDOW**2 * product_of_means) / (SSIM_WINDOW**2 - 1)
