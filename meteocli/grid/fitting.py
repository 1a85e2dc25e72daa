"""Choosing a variable's variogram and its use of height, by the error at stations that are left out."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meteocli.grid.kriging import Drift, Solution, Structure, System
from meteocli.grid.points import Points, distances
from meteocli.grid.quantities import Quantity
from meteocli.grid.threads import each
from meteocli.grid.variogram import Empirical, Variogram

log = logging.getLogger(__name__)

FIT_SITES, FIT_GROUP = 500, 80
DRIFT_SITES = 8
DRIFT_RELIEF_KM = 0.025
HEIGHT_GAIN, GAIN = 0.985, 0.998  # to be taken, height or a refinement must bring the error below this share
CLIMBS = (150, 400)
SAFE_CONDITION, WORST_CONDITION = 1e3, 1e8


@dataclass(frozen=True)
class Freedom:
    """What a fit may use. Rain gets no nugget, which would spread each shower over the whole map as drizzle."""

    heights: bool
    climb: bool
    nugget: bool


@dataclass(frozen=True)
class Fit:
    """`sample` is `frame, site` at `sites`: what was fitted, at sea level if `heights` are used."""

    structure: Structure
    heights: bool
    sites: Points
    sample: np.ndarray

    def solve(self) -> Solution:
        return Solution(System(self.structure, self.sites), self.sample)

    def error(self) -> float:
        """The geometric mean of the frames' leave-one-out RMSE, so that a frame with a wild value has only its own say.

        It is infinite for a variogram that is not valid on these sites.
        """
        solution = self.solve()
        if (solution.precisions <= 0).any():
            return np.inf
        squares = np.nanmean(solution.errors**2, axis=1) + 1e-20
        return float(np.exp(np.average(np.log(squares), weights=solution.present.sum(axis=1)) / 2))

    def empirical(self) -> Empirical:
        """Of what the drifts leave unexplained."""
        slopes = self.solve().duals[:, len(self.sites) :] if self.structure.drifts else np.zeros((1, 1))
        residuals = self.sample - slopes @ self.structure.trend(self.sites)
        return Empirical.of(residuals, distances(self.sites, self.sites))

    def having(self, **changes: Any) -> "Fit":
        return replace(self, structure=replace(self.structure, **changes))


def fitting_sites(sites: Points, sample: np.ndarray) -> np.ndarray:
    """The sites to fit on: those in the sample or, of a large network, four compact groups of them."""
    chosen = np.flatnonzero(np.isfinite(sample).any(axis=0))
    if len(chosen) <= FIT_SITES:
        return chosen
    seeds = sites[np.random.default_rng(0).choice(chosen, 4, replace=False)]
    return chosen[np.unique(np.argsort(distances(seeds, sites[chosen]))[:, :FIT_GROUP])]


def fit(quantity: Quantity, sites: Points, sample: np.ndarray, wanted: Variogram | list[str], freedom: Freedom) -> Fit:
    """`wanted` is a given variogram, or the models to choose from."""
    given = isinstance(wanted, Variogram)
    plain = Fit(
        Structure(wanted if isinstance(wanted, Variogram) else Variogram(wanted[0], 1, 300, 0)), False, sites, sample
    )
    raised = replace(plain, heights=True, sample=quantity.to_sea_level(sample, sites.height))
    # Station pressure is meaningless without its height, whatever a few stations on a plain suggest.
    best = raised if freedom.heights and quantity.name == "pressure" else plain
    if not len(sample):
        return best
    best = _steadied(best) if given else _with_variogram(best, ["linear"])
    if freedom.heights and (quantity.follows_height or _has_relief(sites, 0)):
        raised = _with_drift(raised.having(variogram=best.structure.variogram), 0)
        raised = raised if given else _with_drift(_with_variogram(raised, ["linear"]), 0)
        best = raised if best.heights else _best(best, [raised], HEIGHT_GAIN)
    return best if isinstance(wanted, Variogram) else _rescaled(_refined(best, wanted, freedom))


def _refined(best: Fit, models: list[str], freedom: Freedom) -> Fit:
    if best.structure.drifts:
        best = _best(best, [_with_drift(best, 1)], GAIN)
        best = _best(best, [best.having(climb=km) for km in CLIMBS if freedom.climb], GAIN)
    if not freedom.nugget and len(models) > 1:
        # Nor may its range be so short that, between gauges, the map falls back to the mean of them all.
        longest = float(best.empirical().km[-1])
        return best.having(variogram=Variogram("exponential", 1, longest, 0))
    best = _with_variogram(best, models)
    variogram = best.structure.variogram
    nuggets = [variogram.nugget * factor for factor in (0.02, 0.25, 0.5, 2, 4)]
    return _best(best, [best.having(variogram=replace(variogram, nugget=nugget)) for nugget in nuggets], GAIN)


def _with_variogram(start: Fit, models: list[str]) -> Fit:
    empirical = start.empirical()
    first, *others = (start.having(variogram=empirical.fit(model)) for model in models)
    return _best(first, others, 1) if others else first


def _steadied(given: Fit) -> Fit:
    """A Gaussian with no nugget can make a nearly singular system, and maps that swing wildly between stations."""
    variogram = given.structure.variogram
    if variogram.model != "gaussian" or variogram.nugget >= 1e-5 * variogram.psill:
        return given
    condition = np.linalg.cond(variogram.psill - variogram(distances(given.sites, given.sites)))
    if condition < SAFE_CONDITION:
        return given
    nuggets = [variogram.psill / 10**digits for digits in range(1, 6)]
    first, *others = (given.having(variogram=replace(variogram, nugget=nugget)) for nugget in nuggets)
    steadied = _best(first, others, 1)
    if condition < WORST_CONDITION and given.error() < 1.5 * steadied.error():
        return given
    log.warning("%s is unstable on these stations, so %s is used.", variogram, steadied.structure.variogram)
    return steadied


def _has_relief(sites: Points, column: int) -> bool:
    return len(sites) >= DRIFT_SITES and bool(sites.relief[:, column].std() >= DRIFT_RELIEF_KM)


def _with_drift(start: Fit, column: int) -> Fit:
    """With a drift on a column of the relief, in place of any that it had, if the sites can show one."""
    if not _has_relief(start.sites, column):
        return start
    relief, others = start.sites.relief[:, column], start.structure.drifts[:column]
    inverse = System(replace(start.structure, drifts=others), start.sites).inverse[: len(relief), : len(relief)]
    # The usual slope weighs a hundredth of the whole network, and none is trusted far beyond the stations' heights.
    precision, limits = relief @ inverse @ relief / 100, (relief.min() - np.ptp(relief), relief.max() + np.ptp(relief))
    slopes = start.having(drifts=(*others, Drift(column, limits, 0, precision * 1e-7))).solve().duals[:, -1]
    return start.having(drifts=(*others, Drift(column, limits, float(np.median(slopes)), precision)))


def _best(current: Fit, others: Iterable[Fit], gain: float) -> Fit:
    fits = [current, *others]
    errors = np.array(list(each(Fit.error, fits)))
    errors[0] *= gain
    return fits[errors.argmin()]


def _rescaled(fitted: Fit) -> Fit:
    """Scaled so that the kriging variances match the squared errors. No weight changes."""
    solution, structure = fitted.solve(), fitted.structure
    squares = solution.squares()[solution.present]
    factor = max(np.minimum(squares, np.quantile(squares, 0.995)).mean(), 1e-6)
    drifts = tuple(replace(drift, precision=drift.precision / factor) for drift in structure.drifts)
    return replace(fitted, structure=Structure(structure.variogram.scaled(factor), drifts, structure.climb))
