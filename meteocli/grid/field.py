"""One variable of a network, fitted and ready to be kriged to any places."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from meteocli.data.blocks import block_length, spans
from meteocli.errors import UsageError, suggestion
from meteocli.grid import fitting
from meteocli.grid.kriging import Solution, System, spreads
from meteocli.grid.neighbours import fair_refund, keep_dry
from meteocli.grid.network import Network
from meteocli.grid.patches import Patch, blend, split
from meteocli.grid.points import Points, within
from meteocli.grid.quantities import STANDARD_LAPSE, Quantity
from meteocli.grid.threads import each
from meteocli.grid.variogram import Variogram

ENGINES = ("fast", "pykrige")
Z_95 = 1.959964
Mapper = Callable[[np.ndarray], dict[str, np.ndarray]]  # from a network's layers to `frame, target` variables
_Kriger = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]  # from `frame, site` to estimates and variances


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
        # A given variogram means ordinary kriging, as in other programs, unless a terrain is asked for.
        wants_heights = not self.is_given or network.terrain_is_named or quantity.name == "pressure"
        freedom = fitting.Freedom(
            heights=wants_heights and network.has_heights and quantity.name != "sea_level_pressure" and not plain,
            climb=engine == "fast",
            nugget=not self.keeps_dry,
        )
        self.fit = fitting.fit(quantity, network.sites[self._fitting_sites], self._sample, wanted, freedom)
        self._refund = 0.0
        if self.keeps_dry and len(self._sample):
            self._refund = fair_refund(self._sample - self.fit.solve().errors, self._sample, self.fit.sites)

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

    def mapper(self, targets: Points, reach_km: float, variance: bool, on_terrain: bool) -> Mapper:
        """Maps onto `targets`, missing where no station within `reach_km` reports."""
        patches = self._patches(targets)
        systems, scales = self._systems(patches), variance and not self.is_given
        stretch = self._stretch(on_terrain) if scales else 1
        # Single precision is twice as fast. A fitted nugget keeps the weights small enough for it.
        is_tame = not (self.is_given or self.keeps_dry or variance) and len(patches) > 1
        dtype = np.float32 if is_tame and self.network.data[self.quantity.name].dtype == np.float32 else np.float64

        def krige(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
            squares = [np.empty(0)] * len(patches)

            def solve(number: int) -> list[np.ndarray]:
                solution = Solution(systems[number], rows[:, patches[number].sites])
                if scales:
                    squares[number] = solution.squares()
                return self._solve(solution, targets[patches[number].targets], reach_km, variance, dtype)

            estimates, *variances = blend(patches, len(targets), solve)
            if scales:
                variances[0] *= stretch * spreads(np.hstack(squares))
            return estimates, variances[0] if variance else None

        return self._in_own_terms(krige, targets)

    def _solve(
        self, solution: Solution, targets: Points, reach_km: float, variance: bool, dtype: type
    ) -> list[np.ndarray]:
        sites = solution.system.sites
        if self.engine == "fast":
            estimates, variances = solution.at(targets, variance, dtype)
        else:
            from meteocli.grid.reference import krige

            estimates, variances = krige(self.fit.structure, sites, solution.values, targets)
        if self.keeps_dry:
            keep_dry(estimates, solution.values, sites, targets, self._refund)
        np.copyto(estimates, np.nan, where=_out_of_reach(solution.present, sites, targets, reach_km))
        return [estimates, variances] if variance and variances is not None else [estimates]

    def leaver(self, on_terrain: bool) -> Mapper:
        """Maps onto each site from the others."""
        targets = self.network.sites_on_terrain if on_terrain else self.network.sites
        patches = self.site_patches()
        systems, stretch = self._systems(patches), self._stretch(on_terrain)

        def krige(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            def solve(number: int) -> list[np.ndarray]:
                patch, solution = patches[number], Solution(systems[number], rows[:, patches[number].sites])
                estimates, variances = solution.left_out(targets[patch.sites])
                if self.keeps_dry:
                    keep_dry(estimates, solution.values, solution.system.sites, None, self._refund)
                return [patch.at_targets(result) for result in (estimates, variances, solution.squares())]

            estimates, variances, squares = blend(patches, len(targets), solve)
            return estimates, variances if self.is_given else variances * stretch * spreads(squares, left_out=True)

        return self._in_own_terms(krige, targets)

    def site_patches(self) -> list[Patch]:
        """Patches whose targets are the sites, each of them among its patch's own."""
        numbers = np.arange(len(self.network.sites))
        return [replace(p, sites=np.union1d(p.sites, numbers[p.targets])) for p in self._patches(self.network.sites)]

    def _patches(self, targets: Points) -> list[Patch]:
        return split(self.network.sites, self.survey.reports, self.survey.ever, targets)

    def _systems(self, patches: list[Patch]) -> list[System]:
        return list(each(lambda patch: System(self.fit.structure, self.network.sites[patch.sites]), patches))

    def _stretch(self, on_terrain: bool) -> float:
        """The factor on variances with which 95% intervals hold 95% of the fitted frames' left-out values."""
        if np.isfinite(self._sample).sum() < 40:
            return 1
        solution = self.fit.solve()
        targets = self.network.sites_on_terrain[self._fitting_sites] if on_terrain else self.fit.sites
        estimates, variances = solution.left_out(targets)
        if self.fit.heights:
            self.quantity.from_sea_level(estimates, variances, targets.height)
        expected = np.maximum(variances * spreads(solution.squares(), left_out=True), 1e-30)
        return float(np.clip(np.nanquantile((estimates - self._sample) ** 2 / expected, 0.95) / Z_95**2, 0.25, 1e4))

    def _in_own_terms(self, krige: _Kriger, targets: Points) -> Mapper:
        """Around the kriging: down to sea level and up again, and from layers back to variables."""
        sites, quantity = self.network.sites, self.quantity

        def mapper(layers: np.ndarray) -> dict[str, np.ndarray]:
            given = layers.reshape(-1, len(sites))
            estimates, variances = krige(quantity.to_sea_level(given, sites.height) if self.fit.heights else given)
            if self.fit.heights:
                quantity.from_sea_level(estimates, variances, targets.height)
                _keep_constant(given, estimates, None if self.is_given else variances)
            shape = (*layers.shape[:2], len(targets))
            if variances is not None:
                np.copyto(variances, np.nan, where=np.isnan(estimates))
            return quantity.finish(estimates.reshape(shape), None if variances is None else variances.reshape(shape))

        return mapper


def _keep_constant(values: np.ndarray, estimates: np.ndarray, variances: np.ndarray | None) -> None:
    """Where every station agrees, as in fog, the usual change with height plainly does not hold."""
    highest = np.fmax.reduce(values, axis=1)
    constant = (highest == np.fmin.reduce(values, axis=1)) & (np.isfinite(values).sum(axis=1) > 2)
    estimates[constant] = 0 * estimates[constant] + highest[constant, None]
    if variances is not None:
        variances[constant] = 0


def _out_of_reach(present: np.ndarray, sites: Points, targets: Points, km: float) -> np.ndarray:
    """`frame, target`: whether no reporting site is within `km`."""
    far = np.ones((len(present), len(targets)), bool)

    def fill(part: slice) -> None:
        # A few of the sites settle most targets.
        for some in (slice(None, None, 8), slice(None)):
            unsure = part.start + np.flatnonzero(far[:, part].any(axis=0))
            near = within(sites[some], targets[unsure], km).astype(np.float32)
            where = part if len(unsure) == part.stop - part.start else unsure
            far[:, where] = present[:, some].astype(np.float32) @ near == 0

    list(each(fill, spans(len(targets), block_length(4 * len(sites)))))
    return far
