"""Choosing a variable's variogram and its use of height, by the error at stations that are left out."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from meteocli.grid.kriging import Drift, Solution, Structure, System
from meteocli.grid.points import Points, distances
from meteocli.grid.quantities import Quantity
from meteocli.grid.variogram import Empirical, Variogram

log = logging.getLogger(__name__)

FIT_SITES = 450
DRIFT_SITES = 8
DRIFT_RELIEF_KM = 0.025
GAIN = 0.99  # what is more elaborate must bring the error below this share
CLIMBS = (150, 400)
WORST_CONDITION = 1e8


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
        """The leave-one-out RMSE, with the wildest errors tamed; infinite for a variogram that is not valid here."""
        solution = self.solve()
        if (solution.precisions <= 0).any():
            return np.inf
        return _robust_mean(solution.errors**2) ** 0.5

    def empirical(self) -> Empirical:
        """Of what the drifts leave unexplained."""
        slopes = self.solve().duals[:, len(self.sites) :] if self.structure.drifts else np.zeros((1, 1))
        residuals = self.sample - slopes @ self.structure.trend(self.sites)
        return Empirical.of(residuals, distances(self.sites, self.sites))

    def having(self, variogram: Variogram) -> "Fit":
        return replace(self, structure=replace(self.structure, variogram=variogram))


def fitting_sites(sites: Points, sample: np.ndarray) -> np.ndarray:
    """The sites to fit on: those in the sample or, of a large network, four compact groups of them."""
    chosen = np.flatnonzero(np.isfinite(sample).any(axis=0))
    if len(chosen) <= FIT_SITES:
        return chosen
    seeds = sites[np.random.default_rng(0).choice(chosen, 4, replace=False)]
    return chosen[np.unique(np.argsort(distances(seeds, sites[chosen]))[:, : FIT_SITES // 4])]


def fit(
    quantity: Quantity, sites: Points, sample: np.ndarray, wanted: Variogram | list[str], heights: bool, climb: bool
) -> Fit:
    """`wanted` is a given variogram, or the models to choose from. `heights` and `climb` say what may be used."""
    start = wanted if isinstance(wanted, Variogram) else Variogram(wanted[0], 1, 300, 0.01)
    plain = Fit(Structure(start), False, sites, sample)
    raised = Fit(plain.structure, True, sites, quantity.to_sea_level(sample, sites.height))
    # Station pressure is meaningless without its height, whatever a few stations on a plain suggest.
    only_raised = heights and quantity.name == "pressure"
    if not len(sample):
        return raised if only_raised else plain
    best = _with_variogram(raised if only_raised else plain, wanted)
    if heights and (quantity.follows_height or _has_relief(sites, 0)):
        raised = _with_drift(raised.having(best.structure.variogram), 0)
        raised = raised if isinstance(wanted, Variogram) else _with_drift(_with_variogram(raised, wanted), 0)
        best = raised if only_raised else _best(best, [raised], GAIN)
    if isinstance(wanted, Variogram):
        return best
    if best.structure.drifts:
        best = _best(best, [_with_drift(best, 1)], 0.998)
        best = _best(
            best, [replace(best, structure=replace(best.structure, climb=km)) for km in CLIMBS if climb], 0.998
        )
    variogram = best.structure.variogram
    nuggets = [variogram.nugget * factor for factor in (0.25, 0.5, 2, 4)]
    best = _best(best, [best.having(replace(variogram, nugget=nugget)) for nugget in nuggets], 0.998)
    return _rescaled(best)


def _with_variogram(start: Fit, wanted: Variogram | list[str]) -> Fit:
    if isinstance(wanted, Variogram):
        return _steadied(start)
    empirical = start.empirical()
    return min((start.having(empirical.fit(model)) for model in wanted), key=Fit.error)


def _steadied(given: Fit) -> Fit:
    """A smooth variogram with no nugget makes a system that rounding errors rule, and maps that swing wildly."""
    variogram = given.structure.variogram
    if variogram.model != "gaussian" or variogram.nugget >= 1e-5 * variogram.psill:
        return given
    if np.linalg.cond(variogram.psill - variogram(distances(given.sites, given.sites))) < WORST_CONDITION:
        return given
    nuggets = [variogram.psill / 10**digits for digits in range(1, 6)]
    steadied = min((given.having(replace(variogram, nugget=nugget)) for nugget in nuggets), key=Fit.error)
    log.warning("%s is unstable on these stations, so %s is used.", variogram, steadied.structure.variogram)
    return steadied


def _has_relief(sites: Points, column: int) -> bool:
    return len(sites) >= DRIFT_SITES and bool(sites.relief[:, column].std() >= DRIFT_RELIEF_KM)


def _with_drift(start: Fit, column: int) -> Fit:
    """With a drift on a column of the relief, in place of any that it had, if the sites can show one."""
    if not _has_relief(start.sites, column):
        return start
    relief, others = start.sites.relief[:, column], start.structure.drifts[:column]
    evidence = (
        relief @ System(replace(start.structure, drifts=others), start.sites).inverse[: len(relief), : len(relief)]
    )
    # The usual slope weighs a hundredth of the whole network, and none is trusted far beyond the stations' heights.
    drift = Drift(column, (relief.min() - np.ptp(relief), relief.max() + np.ptp(relief)), 0, evidence @ relief / 100)

    def having(drift: Drift) -> Fit:
        return replace(start, structure=replace(start.structure, drifts=(*others, drift)))

    slopes = having(replace(drift, precision=drift.precision * 1e-7)).solve().duals[:, -1]
    return having(replace(drift, slope=float(np.median(slopes))))


def _best(current: Fit, others: Iterable[Fit], gain: float) -> Fit:
    scored = [(current.error() * gain, current), *((other.error(), other) for other in others)]
    return min(scored, key=lambda pair: pair[0])[1]


def _rescaled(fitted: Fit) -> Fit:
    """Scaled so that the kriging variances match the squared errors. No weight changes."""
    solution, structure = fitted.solve(), fitted.structure
    factor = max(_robust_mean(solution.errors**2 * solution.precisions), 1e-6)
    drifts = tuple(replace(drift, precision=drift.precision / factor) for drift in structure.drifts)
    return replace(fitted, structure=Structure(structure.variogram.scaled(factor), drifts, structure.climb))


def _robust_mean(squares: np.ndarray) -> float:
    squares = squares[np.isfinite(squares)]
    return float(np.minimum(squares, np.quantile(squares, 0.99)).mean())
