"""One variable of a network, fitted and ready to be kriged to any places."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from meteocli.data.blocks import block_length, spans
from meteocli.errors import UsageError, suggestion
from meteocli.grid import fitting, patches
from meteocli.grid.kriging import Solution, System
from meteocli.grid.neighbours import rain_boost, rain_factors
from meteocli.grid.network import Network
from meteocli.grid.points import Points, within
from meteocli.grid.quantities import STANDARD_LAPSE, Quantity
from meteocli.grid.threads import each
from meteocli.grid.variogram import Variogram

ENGINES = ("fast", "pykrige")
Z_95 = 1.959964
Mapper = Callable[[np.ndarray], dict[str, np.ndarray]]  # from a network's layers to `frame, target` variables


class Field:
    """`plain` makes it ordinary kriging and nothing more, to compare with."""

    def __init__(
        self, network: Network, quantity: Quantity, wanted: Variogram | list[str], engine: str, plain: bool = False
    ) -> None:
        if engine not in ENGINES:
            raise UsageError(f"There is no engine '{engine}'.", suggestion(engine, ENGINES))
        self.network, self.quantity, self.engine = network, quantity, engine
        self.survey = network.surveys[quantity]
        self.is_given, self.keeps_dry = isinstance(wanted, Variogram), quantity.is_rain and not plain
        self._fitting_sites = fitting.fitting_sites(network.sites, self.survey.sample)
        sample = self.survey.sample[:, self._fitting_sites]
        self._sample = sample[np.isfinite(sample).sum(axis=1) > 1]
        sites, heights = network.sites[self._fitting_sites], network.has_heights and not plain
        self.fit = fitting.fit(quantity, sites, self._sample, wanted, heights, climb=engine == "fast")

    def height_use(self) -> str:
        """In words; empty if heights are not used."""
        if not self.fit.heights:
            return ""
        if self.quantity.name == "pressure":
            return "reduced to sea level and back"
        usual = sum(drift.slope for drift in self.fit.structure.drifts[:1])
        return f"usually {usual + STANDARD_LAPSE * self.quantity.follows_height:+.3g} per km of height"

    def attrs(self) -> dict[str, str]:
        return {"variogram": str(self.fit.structure.variogram), "elevation_drift": self.height_use() or "none"}

    def _rain_boost(self) -> float:
        if not self.keeps_dry or not len(self._sample):
            return 0
        return rain_boost(self._sample, self._sample - self.fit.solve().errors, self.fit.sites)

    def _stretch(self, on_terrain: bool) -> float:
        """The factor on variances with which 95% intervals hold 95% of the fitted frames' left-out values."""
        if self.is_given or self.fit.sample.size < 100:
            return 1
        solution = self.fit.solve()
        targets = self.network.sites_on_terrain[self._fitting_sites] if on_terrain else self.fit.sites
        estimates, variances = solution.left_out(targets)
        if self.fit.heights:
            self.quantity.from_sea_level(estimates, variances, targets.height)
        squares = (estimates - self._sample) ** 2 / np.maximum(variances * solution.spreads(left_out=True), 1e-30)
        return float(np.clip(np.nanquantile(squares, 0.95) / Z_95**2, 0.25, 1e4))

    def mapper(self, targets: Points, reach_km: float, variance: bool, on_terrain: bool) -> Mapper:
        """Maps onto `targets`, missing where no station within `reach_km` reports."""
        parts = patches.split(self.network.sites, self.survey.reports, self.survey.ever, targets)
        stretch, boost = self._stretch(on_terrain) if variance else 1, self._rain_boost()

        def solve(system: System, values: np.ndarray, patch: patches.Patch) -> list[np.ndarray]:
            places, solution = targets[patch.targets], Solution(system, values)
            if self.engine == "fast":
                estimates, variances = solution.at(places, variance)
            else:
                from meteocli.grid.reference import krige

                estimates, variances = krige(system.structure, system.sites, values, places)
            if self.keeps_dry:
                estimates = np.maximum(estimates, 0) * rain_factors(values, system.sites, places, boost)
            np.copyto(estimates, np.nan, where=_out_of_reach(solution.present, system.sites, places, reach_km))
            if not variance or variances is None:
                return [estimates]
            if not self.is_given:
                variances *= stretch * solution.spreads()
            return [estimates, variances]

        return self._over(parts, targets, solve)

    def leaver(self, on_terrain: bool) -> Mapper:
        """Maps onto each site from the others."""
        targets = self.network.sites_on_terrain if on_terrain else self.network.sites
        stretch, boost = self._stretch(on_terrain), self._rain_boost()

        def solve(system: System, values: np.ndarray, patch: patches.Patch) -> list[np.ndarray]:
            solution = Solution(system, values)
            estimates, variances = solution.left_out(targets[patch.sites])
            if self.keeps_dry:
                estimates = np.maximum(estimates, 0) * rain_factors(values, system.sites, None, boost)
            if not self.is_given:
                variances *= stretch * solution.spreads(left_out=True)
            return [own_targets(estimates, patch), own_targets(variances, patch)]

        return self._over(self.site_patches(), targets, solve)

    def site_patches(self) -> list[patches.Patch]:
        """Patches whose targets are the sites, each of them among its patch's own."""
        sites = self.network.sites
        parts = patches.split(sites, self.survey.reports, self.survey.ever, sites)
        return [replace(part, sites=np.union1d(part.sites, np.arange(len(sites))[part.targets])) for part in parts]

    def _over(
        self,
        parts: list[patches.Patch],
        targets: Points,
        solve: Callable[[System, np.ndarray, patches.Patch], list[np.ndarray]],
    ) -> Mapper:
        sites, quantity = self.network.sites, self.quantity
        systems = list(each(lambda part: System(self.fit.structure, sites[part.sites]), parts))

        def mapper(layers: np.ndarray) -> dict[str, np.ndarray]:
            given = layers.reshape(-1, len(sites))
            rows = quantity.to_sea_level(given, sites.height) if self.fit.heights else given
            estimates, *rest = patches.blend(
                parts, len(targets), lambda at: solve(systems[at], rows[:, parts[at].sites], parts[at])
            )
            variances = rest[0] if rest else None
            if self.fit.heights:
                quantity.from_sea_level(estimates, variances, targets.height)
                _keep_constant(given, estimates, None if self.is_given else variances)
            shape = (*layers.shape[:2], len(targets))
            if variances is not None:
                np.copyto(variances, np.nan, where=np.isnan(estimates))
            return quantity.finish(estimates.reshape(shape), None if variances is None else variances.reshape(shape))

        return mapper


def own_targets(at_sites: np.ndarray, patch: patches.Patch) -> np.ndarray:
    """Of values at a site patch's sites, those at its targets."""
    return at_sites if isinstance(patch.targets, slice) else at_sites[:, np.searchsorted(patch.sites, patch.targets)]


def _keep_constant(values: np.ndarray, estimates: np.ndarray, variances: np.ndarray | None) -> None:
    """Where every station agrees, as in fog, the usual change with height plainly does not hold."""
    highest = np.fmax.reduce(values, axis=1)
    constant = (highest == np.fmin.reduce(values, axis=1)) & (np.isfinite(values).sum(axis=1) > 2)
    estimates[constant] = 0 * estimates[constant] + highest[constant, None]
    if variances is not None:
        variances[constant] = 0


def _out_of_reach(present: np.ndarray, sites: Points, targets: Points, km: float) -> np.ndarray:
    """`frame, target`: whether no reporting site is within `km`."""
    far, reporting = np.empty((len(present), len(targets)), bool), present.astype(np.float32)

    def fill(part: slice) -> None:
        far[:, part] = reporting @ within(sites, targets[part], km).astype(np.float32) == 0

    list(each(fill, spans(len(targets), block_length(4 * len(sites)))))
    return far
