"""Kriging of many frames from one inverse.

The system is A = [[−Γ, F], [Fᵀ, −Λ]]: Γ holds the semivariances between sites, F a column of ones and one for each
drift, and Λ the prior precision of each drift's slope. For a frame z, with zeros at its missing sites m,

    d = A⁻¹z − A⁻¹[:, m] · A⁻¹[m, m]⁻¹ · (A⁻¹z)[m]

solves the system of the other sites. The estimate at a place with right-hand side b is dᵀb, so that all maps are one
matrix product. The variance, −bᵀA⁻¹b, takes the same correction, and a left-out site's error is dᵢ / A⁻¹[i, i].
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meteocli.data.blocks import spans
from meteocli.grid.points import Points, distances
from meteocli.grid.threads import each
from meteocli.grid.variogram import Variogram

SAME_PLACE_KM = 0.0002
FEW_SITES = 5


@dataclass(frozen=True)
class Drift:
    """A slope on one column of `Points.relief`, trusted within `limits`.

    Each frame finds its own slope; one with few stations, or with all at one height, keeps near the usual `slope`.
    """

    column: int
    limits: tuple[float, float]
    slope: float = 0
    precision: float = 0

    def __call__(self, points: Points) -> np.ndarray:
        return np.clip(points.relief[:, self.column], *self.limits)


@dataclass(frozen=True)
class Structure:
    """How a variable varies from place to place. A km of height between two places counts as `climb` km."""

    variogram: Variogram
    drifts: tuple[Drift, ...] = ()
    climb: float = 0

    def trend(self, points: Points) -> np.ndarray:
        """Fᵀ: a row of ones, and a row for each drift."""
        return np.vstack([np.ones(len(points)), *(drift(points) for drift in self.drifts)])


class System:
    """The kriging system of a set of sites, inverted once."""

    def __init__(self, structure: Structure, sites: Points) -> None:
        self.structure, self.sites = structure, sites
        semivariances = structure.variogram(distances(sites, sites, structure.climb))
        np.fill_diagonal(semivariances, 0)
        trend = structure.trend(sites)
        priors = np.diag([0, *(drift.precision for drift in structure.drifts)])
        self.matrix = np.block([[-semivariances, trend.T], [trend, -priors]])
        self.inverse = np.linalg.inv(self.matrix)

    def right_sides(self, targets: Points, dtype: type = np.float64) -> np.ndarray:
        """A column for each target."""
        count = len(self.sites)
        sides: np.ndarray = np.empty((len(self.matrix), len(targets)), dtype)
        km = distances(self.sites, targets, self.structure.climb, out=sides[:count])
        same_place = km < SAME_PLACE_KM if km.min() < SAME_PLACE_KM else slice(0)
        self.structure.variogram.overwrite(km, -1)[same_place] = 0
        sides[count:] = self.structure.trend(targets)
        return sides


@dataclass(frozen=True)
class _Gaps:
    """What the frames with one set of missing sites share. With most missing, their own small system is cheaper."""

    frames: np.ndarray
    rows: np.ndarray
    inverse: np.ndarray
    own_system: bool


class Solution:
    """The system solved for each row of `values`, which is `frame, site` with NaN for what is missing."""

    def __init__(self, system: System, values: np.ndarray) -> None:
        self.system, self.values, self.present = system, values, np.isfinite(values)
        count = len(system.sites)
        # Solving for departures from one of its values makes a constant field come out exactly.
        usual = np.tile([0.0, *(drift.slope for drift in system.structure.drifts)], (len(values), 1))
        usual[:, 0] = np.fmax.reduce(values, axis=1)
        departures = np.zeros((len(values), len(system.matrix)))
        departures[:, :count] = np.where(self.present, values - usual @ system.matrix[count:, :count], 0)
        self.duals = departures @ system.inverse
        self._gaps = self._group_by_gaps()
        for gaps in self._gaps:
            block = gaps.frames[:, None], gaps.rows
            if gaps.own_system:
                self.duals[gaps.frames] = 0
                self.duals[block] = departures[block] @ gaps.inverse
            else:
                self.duals[gaps.frames] -= self.duals[block] @ gaps.inverse @ system.inverse[gaps.rows]
        self.duals[:, count:] += usual

    def _group_by_gaps(self) -> list[_Gaps]:
        system, groups = self.system, dict[bytes, list[int]]()
        for frame in np.flatnonzero(self.present.any(axis=1)):
            groups.setdefault(self.present[frame].tobytes(), []).append(int(frame))
        found = []
        for frames in groups.values():
            kept = np.ones(len(system.matrix), bool)
            kept[: len(system.sites)] = self.present[frames[0]]
            own_system = 2 * int(np.count_nonzero(self.present[frames[0]])) <= len(system.sites)
            rows, source = (kept.nonzero()[0], system.matrix) if own_system else ((~kept).nonzero()[0], system.inverse)
            found.append(_Gaps(np.array(frames), rows, np.linalg.inv(source[rows[:, None], rows]), own_system))
        return found

    def _forms(self, left: tuple[np.ndarray, np.ndarray], right: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """uᵀA⁻¹v under each frame's own system, for paired columns u and v. Each side is given as (u, A⁻¹u)."""
        whole = np.einsum("ij,ij->j", left[0], right[1])
        forms = np.full((len(self.values), len(whole)), np.nan)
        for gaps in self._gaps:
            side = 0 if gaps.own_system else 1
            u = left[side][gaps.rows]
            term = np.einsum("ij,ij->j", u, gaps.inverse @ (u if right is left else right[side][gaps.rows]))
            forms[gaps.frames] = term if gaps.own_system else whole - term
        return forms

    @cached_property
    def _site_columns(self) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.system.sites)
        return np.eye(len(self.system.matrix), count), self.system.inverse[:, :count]

    @cached_property
    def precisions(self) -> np.ndarray:
        """1 / the kriging variance at each site when it is left out; NaN where it or all the others are missing."""
        scored = self.present & (self.present.sum(axis=1, keepdims=True) > 1)
        return np.where(scored, self._forms(self._site_columns, self._site_columns), np.nan)

    @cached_property
    def errors(self) -> np.ndarray:
        """Each value less its estimate from the other sites."""
        return self.duals[:, : len(self.system.sites)] / self.precisions

    def squares(self) -> np.ndarray:
        """The squared errors, each over its kriging variance."""
        return self.errors**2 * self.precisions

    def at(
        self, targets: Points, variance: bool = False, dtype: type = np.float64
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Estimates and, if asked, kriging variances, as `frame, target`. Semivariances are worked out in `dtype`."""
        duals: np.ndarray = self.duals.astype(dtype, copy=False)
        estimates = np.empty((len(self.values), len(targets)))
        variances = np.empty_like(estimates) if variance else None

        def fill(part: slice) -> None:
            sides = self.system.right_sides(targets[part], dtype)
            np.matmul(duals, sides, out=estimates[:, part])
            if variances is not None:
                columns = sides, self.system.inverse @ sides
                np.maximum(-self._forms(columns, columns), 0, out=variances[:, part])

        # A single frame is fastest in chunks that stay in the cache; many frames, in long products.
        list(
            each(
                fill, spans(len(targets), 1 + 1_000_000 * min(len(self.values), 8) // (duals.itemsize * duals.shape[1]))
            )
        )
        return estimates, variances

    def left_out(self, targets: Points) -> tuple[np.ndarray, np.ndarray]:
        """Estimates and variances at each site from the others. `targets` are the sites, at any heights."""
        sides = self.system.right_sides(targets)
        columns = sides, self.system.inverse @ sides
        own_weights = self._forms(self._site_columns, columns)
        variances = own_weights**2 / self.precisions - self._forms(columns, columns)
        return self.duals @ sides - own_weights * self.errors, np.maximum(variances, 0)


def spreads(squares: np.ndarray, left_out: bool = False) -> np.ndarray:
    """Each frame's variance as a multiple of the variogram's; with `left_out`, as seen without each site."""
    total, count = np.nansum(squares, axis=1, keepdims=True), np.isfinite(squares).sum(axis=1, keepdims=True)
    if left_out:
        total, count = total - squares, count - 1
    # A handful of stations says little, so the variogram itself stands in for the rest.
    lacking = np.maximum(FEW_SITES - count, 0)
    return (total + lacking) / (count + lacking)
