"""Scores that compare patterns. Arrays are `field, row, column`, and only windows wholly inside the grid count."""

import numpy as np

SSIM_WINDOW = 7


def window_sums(values: np.ndarray, width: int) -> np.ndarray:
    """The sum over each square of `width` cells."""
    for _ in range(2):
        length = values.shape[1] - width + 1
        total = values[:, :length].copy(order="K")
        for shift in range(1, width):
            total += values[:, shift : shift + length]
        values = total.swapaxes(1, 2)
    return values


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
        low = observed.min(axis=(1, 2), where=usable, initial=np.inf, keepdims=True)
        extent = observed.max(axis=(1, 2), where=usable, initial=-np.inf, keepdims=True) - low
        self._usable, self._low = usable, np.where(extent > 0, low, 0)
        self._whole = (window_sums(usable.astype(np.uint8), SSIM_WINDOW) == SSIM_WINDOW**2) & (extent > 0)
        self._c1, self._c2 = (np.square(k * np.where(extent > 0, extent, 1)) for k in (0.01, 0.03))
        self._observed, self._mean, self._variance = self._moments(observed)
        self.counted = self._whole.any(axis=(1, 2))

    def __call__(self, forecast: np.ndarray) -> np.ndarray:
        """Each field's mean over its windows; 0 where it is not `counted`."""
        values, mean, variance = self._moments(forecast)
        covariance = _covariance(values * self._observed, mean * self._mean)
        f, o = mean + self._low, self._mean + self._low
        level = (2 * f * o + self._c1) / (f * f + o * o + self._c1)
        pattern = (2 * covariance + self._c2) / (variance + self._variance + self._c2)
        return (level * pattern * self._whole).sum(axis=(1, 2)) / np.maximum(self._whole.sum(axis=(1, 2)), 1)

    def _moments(self, field: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = np.where(self._usable, field - self._low, 0)  # near zero, so that float32 squares keep their digits
        mean = window_sums(values, SSIM_WINDOW) / SSIM_WINDOW**2
        return values, mean, _covariance(values * values, mean * mean)


def _covariance(products: np.ndarray, product_of_means: np.ndarray) -> np.ndarray:
    return (window_sums(products, SSIM_WINDOW) - SSIM_WINDOW**2 * product_of_means) / (SSIM_WINDOW**2 - 1)
