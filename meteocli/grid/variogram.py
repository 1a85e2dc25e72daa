"""Variogram models, with PyKrige's meaning of each number, and their fit to many frames at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from meteocli.errors import UsageError, suggestion

LAGS = 14


def _spherical(lag: np.ndarray, exponent: float) -> np.ndarray:
    np.clip(lag, 0, 1, out=lag)
    factor = np.square(lag)
    factor *= -0.5
    factor += 1.5
    return np.multiply(lag, factor, out=lag)


def _saturating(decay: np.ndarray) -> np.ndarray:
    return np.subtract(1, np.exp(decay, out=decay), out=decay)


# The share of the partial sill at a lag, given in ranges. Each may overwrite its argument.
MODELS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "spherical": _spherical,
    "exponential": lambda lag, exponent: _saturating(np.multiply(lag, -3, out=lag)),
    "gaussian": lambda lag, exponent: _saturating(np.multiply(np.square(lag, out=lag), -49 / 16, out=lag)),
    "linear": lambda lag, exponent: lag,
    "power": lambda lag, exponent: np.power(lag, exponent, out=lag),
}


@dataclass(frozen=True)
class Variogram:
    """γ(d) = nugget + psill · model(d / range), for d > 0. `linear` and `power` go on rising past the range."""

    model: str
    psill: float
    range_km: float
    nugget: float
    exponent: float = 1.5

    def __call__(self, km: np.ndarray) -> np.ndarray:
        return self.overwrite(np.array(km, float))

    def overwrite(self, km: np.ndarray, sign: int = 1) -> np.ndarray:
        """Replace distances by ±γ."""
        km *= 1 / self.range_km
        np.multiply(MODELS[self.model](km, self.exponent), sign * self.psill, out=km)
        km += sign * self.nugget
        return km

    def __str__(self) -> str:
        numbers = (self.psill, self.range_km, self.nugget, *([self.exponent] if self.model == "power" else []))
        return f"{self.model}:{','.join(f'{number:.12g}' for number in numbers)}"

    def scaled(self, factor: float) -> "Variogram":
        """Rounded, so that its text is short and exact."""
        numbers = (self.psill * factor, self.range_km, self.nugget * factor, self.exponent)
        return Variogram(self.model, *(float(f"{number:.4g}") for number in numbers))


def parse_variogram(text: str | None) -> Variogram | list[str]:
    """A whole variogram or, without its numbers, the models to fit and choose from."""
    if text is None:
        return list(MODELS)
    model, colon, rest = (part.strip() for part in text.lower().partition(":"))
    if model not in MODELS:
        raise UsageError(f"There is no variogram model '{model}'.", suggestion(model, MODELS))
    if not colon:
        return [model]
    try:
        numbers = [float(number) for number in rest.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != 3 and (model, len(numbers)) != ("power", 4):
        raise UsageError(
            f"'{text}' is not a variogram.", "Write MODEL or MODEL:PSILL,RANGE_KM,NUGGET, like exponential:4,300,0.2."
        )
    given = Variogram(model, *numbers)
    if not all(0 <= number < math.inf for number in numbers) or not given.range_km or not given.psill + given.nugget:
        raise UsageError(
            f"The variogram '{text}' is impossible.", "No number may be negative; the sill and range must be above 0."
        )
    if not 0 < given.exponent < 2:
        raise UsageError(f"The variogram '{text}' is impossible.", "A power's exponent lies between 0 and 2.")
    return given


@dataclass(frozen=True)
class Empirical:
    """Semivariance by class of distance."""

    km: np.ndarray
    semivariance: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, frames: np.ndarray, km: np.ndarray) -> "Empirical":
        """Cressie and Hawkins' estimator, mean(|Δ|^½)⁴ / 0.914, which a few wild values cannot move.

        `frames` is `frame, site`, and `km` the distances between the sites.
        """
        first, second = np.triu_indices(len(km), 1)
        apart = km[first, second]
        # Kriging weights hang on the short lags: these get narrow classes, and the longest get none.
        edges = np.quantile(apart, np.linspace(0, 1, LAGS + 1)[1:] ** 2 * (0.6 if len(apart) > 100 else 1))
        classes = np.searchsorted(edges, apart)
        sums = np.zeros((3, LAGS))
        for lag in range(LAGS):
            chosen = np.flatnonzero(classes == lag)
            chosen = chosen[:: 1 + len(chosen) * len(frames) // 100_000]
            roots = np.sqrt(np.abs(frames[:, first[chosen]] - frames[:, second[chosen]]))
            counts = np.isfinite(roots).sum(axis=0)
            sums[:, lag] = counts @ apart[chosen], np.nansum(roots), counts.sum()
        total_km, total_roots, pairs = sums[:, sums[2] > 0]
        return cls(total_km / pairs, (total_roots / pairs) ** 4 / (0.914 + 0.988 / pairs), pairs.astype(int))

    def fit(self, model: str) -> Variogram:
        """Least squares on relative errors. Sill and nugget are linear, so only the range or exponent is searched."""
        longest = float(self.km[-1])
        if len(self.km) < 4 or not self.semivariance.any():
            return Variogram(model, 1, 2 * longest, 0.01)
        if model in ("linear", "power"):
            exponents = np.arange(0.3, 1.75, 0.1) if model == "power" else [1]
            shapes = [Variogram(model, 1, longest, 0, exponent) for exponent in exponents]
        else:
            # A Gaussian whose range lies far beyond the lags is a parabola, and its system is nearly singular.
            ranges = np.geomspace(2 * self.km[0], (1.5 if model == "gaussian" else 5) * longest, 30)
            shapes = [Variogram(model, 1, km, 0) for km in ranges]
        weights = 1 / np.maximum(self.semivariance, self.semivariance.max() / 100)

        def solved(shape: Variogram) -> Variogram:
            design = np.column_stack([shape(self.km), np.ones(len(self.km))]) * weights[:, None]
            psill, nugget = np.linalg.lstsq(design, self.semivariance * weights)[0]
            # Nothing is seen below the first lag, where too small a nugget does more harm than too large a one.
            floor = self.semivariance.max() / 1000
            return replace(shape, psill=max(psill, floor), nugget=max(nugget, floor, self.semivariance[0] / 4))

        return min(map(solved, shapes), key=lambda fit: np.sum(((fit(self.km) - self.semivariance) * weights) ** 2))
