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
    rho: float  # from day to day, of the errors that persist most

    @classmethod
    def of(cls, daily: Sums) -> "Resampling":
        """`daily` holds sums as `forecast, day, group`, for days that have cases."""
        weight = daily["weight"].sum(axis=2)
        errors = np.concatenate([daily[name].sum(axis=2) for name in ("error", "absolute")])
        days, rho = weight.size, _autocorrelation(errors - weight * errors.sum(axis=1)[:, None] / weight.sum()).max()
        # Carlstein's length for an AR(1) series estimates a variance best; intervals want blocks half as long again.
        best = (2 * rho / (1 - rho**2)) ** (2 / 3) * (1.5 * days) ** (1 / 3)
        block = int(np.clip(round(1.5 * best), 1, days // 3))
        starts = np.random.default_rng(0).integers(days, size=(SAMPLES, -(-days // block), 1))
        drawn = ((starts + np.arange(block)) % days).reshape(SAMPLES, -1)[:, :days]
        counts = np.bincount((drawn * SAMPLES + np.arange(SAMPLES)[:, None]).ravel(), minlength=days * SAMPLES)
        return cls(counts.reshape(days, SAMPLES).astype(float), block, rho)

    def samples(self, daily: Sums) -> dict[str, np.ndarray]:
        """Sums as `forecast, group, sample`: the bootstrap's samples, and then the record without each of its days."""
        by_day = {name: sums.swapaxes(1, 2) for name, sums in daily.items()}
        return {
            name: np.concatenate([sums @ self.counts, sums.sum(axis=2, keepdims=True) - sums], axis=2)
            for name, sums in by_day.items()
        }

    def interval(self, estimate: np.ndarray, samples: np.ndarray, days: np.ndarray, positive: bool) -> np.ndarray:
        """The middle 95% of the samples, stretched for what the blocks lose, and as Student's t is where they are few.

        `days` counts each group's days with cases. A `positive` score is skewed, and is stretched in proportion.
        """
        ordered = np.sort(samples[..., :SAMPLES].astype(np.float32), axis=-1)
        defined = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
        ends = np.take_along_axis(ordered, np.rint((defined - 1) * np.array([0.025, 0.975])).astype(int), axis=-1)
        ends = np.stack([np.minimum(ends[..., 0], estimate), np.maximum(ends[..., 1], estimate)])
        # Cutting the record loses more of a score's variance the more each day's effect on it is like the next's.
        rho = _autocorrelation(samples[..., SAMPLES:])
        if positive:  # its own series hides that when the record happens to hold no bad spell
            rho = (rho + self.rho) / 2
        kept = 1 - 2 * rho * (1 - rho**self.block) / (self.block * (1 - rho**2))
        blocks = np.maximum(days / self.block, 2)
        stretch = _student(1.5 * (blocks - 1)) / _Z * np.sqrt(blocks / (blocks - 1) / kept)
        if positive:
            limits = estimate * np.divide(ends, estimate, out=np.ones_like(ends), where=estimate > 0) ** stretch
        else:
            limits = estimate + (ends - estimate) * stretch
        # A score that many samples lack rests on one or two spells of weather.
        sound = (days >= max(MIN_DAYS, 2 * self.block)) & (defined[..., 0] >= 0.9 * SAMPLES)
        return np.where(sound, limits, np.nan)


def _autocorrelation(daily: np.ndarray) -> np.ndarray:
    """From one day to the next, along the last axis."""
    series = daily - daily.mean(axis=-1, keepdims=True)
    lagged = np.nan_to_num(np.vecdot(series[..., 1:], series[..., :-1]) / np.vecdot(series, series))
    return np.clip(lagged + (1 + 3 * lagged) / series.shape[-1], 0, 0.9)  # a short record understates it


def _student(freedom: np.ndarray) -> np.ndarray:
    """The 97.5th percentile of Student's t, by its Cornish–Fisher series: SciPy takes longer to load than this job."""
    return _Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.5895 / freedom**4
