"""95% intervals from a circular block bootstrap of days.

A day's cases stay together, at every lead and place and for every forecast, and so do runs of days: errors are alike
for as long as the weather is. The seed is fixed, so the same files give the same intervals.
"""

from dataclasses import dataclass

import numpy as np

from meteocli.verify.scores import Sums

SAMPLES = 500
MIN_DAYS = 8
_Z = 1.959964


@dataclass(frozen=True)
class Resampling:
    counts: np.ndarray  # `day, sample`: how often each day was drawn
    block: int

    @classmethod
    def of(cls, daily: Sums) -> "Resampling":
        """`daily` holds sums as `forecast, day, group`, for days that have cases."""
        days, block = daily["weight"].shape[1], _block_length(daily)
        starts = np.random.default_rng(0).integers(days, size=(SAMPLES, -(-days // block), 1))
        drawn = ((starts + np.arange(block)) % days).reshape(SAMPLES, -1)[:, :days]
        counts = np.bincount((drawn * SAMPLES + np.arange(SAMPLES)[:, None]).ravel(), minlength=days * SAMPLES)
        return cls(counts.reshape(days, SAMPLES).astype(float), block)

    def samples(self, daily: Sums) -> dict[str, np.ndarray]:
        """The sums of each sample, as `forecast, group, sample`."""
        return {name: sums.swapaxes(1, 2) @ self.counts for name, sums in daily.items()}

    def interval(self, estimate: np.ndarray, samples: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The middle 95% of the samples, stretched as Student's t is for a group whose `days` hold few blocks."""
        ordered = np.sort(samples.astype(np.float32), axis=-1)
        defined = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
        ends = np.take_along_axis(ordered, np.rint((defined - 1) * np.array([0.025, 0.975])).astype(int), axis=-1)
        blocks = np.maximum(days / self.block, 2)
        stretch = _student(1.5 * (blocks - 1)) / _Z * np.sqrt(blocks / (blocks - 1))
        # A score that many samples lack rests on one or two spells of weather.
        sound = (days >= max(MIN_DAYS, 2 * self.block)) & (defined[..., 0] >= 0.9 * SAMPLES)
        stretch = np.where(sound, stretch, np.nan)
        below, above = np.maximum(estimate - ends[..., 0], 0), np.maximum(ends[..., 1] - estimate, 0)
        return estimate - stretch * below, estimate + stretch * above


def _block_length(daily: Sums) -> int:
    """Days in a block: more for a longer record, and for errors that persist more from one day to the next."""
    weight = daily["weight"].sum(axis=2)
    sums = np.concatenate([daily[name].sum(axis=2) for name in ("error", "absolute")])
    series = sums - weight * sums.sum(axis=1, keepdims=True) / weight.sum()
    days = series.shape[1]
    lagged = (series[:, 1:] * series[:, :-1]).sum(axis=1) / np.maximum(np.square(series).sum(axis=1), 1e-30)
    rho = np.clip(lagged.max() + (1 + 3 * lagged.max()) / days, 0, 0.99)  # a short record understates it
    # Carlstein's length for an AR(1) series estimates the variance best; intervals need longer blocks than that.
    best = (2 * rho / (1 - rho**2)) ** (2 / 3) * (1.5 * days) ** (1 / 3)
    return int(np.clip(round(2.5 * best), 1, max(1, days // 3)))


def _student(freedom: np.ndarray) -> np.ndarray:
    """The 97.5th percentile of Student's t, by its Cornish–Fisher series: SciPy takes longer to load than this job."""
    return _Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.5895 / freedom**4
