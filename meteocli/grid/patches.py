"""Local neighbourhoods for large networks, blended so that no seam shows.

Space is halved again and again until each part holds a few dozen sites. Each cut is soft: across a band, a target's
weight passes smoothly from one side to the other, so the weights of the parts always add up to one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meteocli.grid.points import Index, Points
from meteocli.grid.threads import each

GLOBAL_SITES = 2000
PATCH_SITES = 40  # a part with more is halved
NEIGHBOURS = 16  # of each target, at least
PROBES = 200


@dataclass(frozen=True)
class Patch:
    sites: np.ndarray
    targets: Index
    weights: np.ndarray | None = None

    def at_targets(self, at_sites: np.ndarray) -> np.ndarray:
        """Where the targets are some of the sites: their part of a `frame, site` array."""
        return at_sites if isinstance(self.targets, slice) else at_sites[:, np.searchsorted(self.sites, self.targets)]


class _Part(NamedTuple):
    """Unit vectors of sites and targets, and each target's number and weight."""

    sites: np.ndarray
    targets: np.ndarray
    numbers: np.ndarray
    weights: np.ndarray


def split(sites: Points, reports: np.ndarray, ever: np.ndarray, targets: Points) -> list[Patch]:
    """`reports` is the share of frames in which each site reported while fitting, `ever` whether it reports at all.

    The cuts follow `reports` alone, so a station that opens later moves none of them.
    """
    if len(sites) <= GLOBAL_SITES:
        return [Patch(np.arange(len(sites)), slice(None))]
    known, members = sites.xyz[reports > 0], np.flatnonzero(ever)
    if len(known) <= GLOBAL_SITES and len(members) <= 2 * GLOBAL_SITES:
        return [Patch(members, slice(None))]
    neighbours = min(round(NEIGHBOURS / max(reports[reports > 0].mean(), 0.2)), len(known))
    places = sites.xyz[members]

    def patch(part: _Part) -> Patch:
        # Each patch takes the neighbours of its own targets, so two that meet over a void see the same stations.
        probes = part.targets
        probes = probes if len(probes) <= PROBES else np.random.default_rng(0).choice(probes, PROBES)
        return Patch(members[_near(probes, known, neighbours, places)], part.numbers, part.weights)

    parts = [_Part(known, targets.xyz, np.arange(len(targets)), np.ones(len(targets)))]
    while any(len(part.sites) > PATCH_SITES for part in parts):
        parts = [half for halves in each(_halves, parts) for half in halves if len(half.targets)]
    return list(each(patch, parts))


def _near(probes: np.ndarray, known: np.ndarray, count: int, places: np.ndarray) -> np.ndarray:
    """Which `places` are no farther from some probe than its `count` nearest `known`. All are unit vectors."""
    centre = probes[np.argmax(probes @ probes.mean(axis=0))]
    cosines = known @ centre
    reach, radius = np.arccos(np.clip([np.partition(cosines, -count)[-count], (probes @ centre).min()], -1, 1))
    least = np.cos(min(reach + 2 * radius, np.pi)) - 1e-12  # no neighbour of a probe is farther from the centre
    limits = np.partition(probes @ known[cosines >= least].T, -count)[:, -count] - 1e-14
    candidates = np.flatnonzero(places @ centre >= least)
    return candidates[(places[candidates] @ probes.T >= limits).any(axis=1)]


def _halves(part: _Part) -> list[_Part]:
    sites, targets, numbers, weights = part
    if len(sites) <= PATCH_SITES:
        return [part]
    centred = sites - sites.mean(axis=0)
    longest_axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = sites @ longest_axis
    order, half = np.argsort(along), len(sites) // 2
    row = round(len(sites) ** 0.5)  # the band takes in a row of stations on each side
    low, high = along[order[[half - row - 1, half + row]]]
    position = (targets @ longest_axis - low) / max(high - low, 1e-9)
    halves = []
    for side, share in ((order[:half], 1 - position), (order[half:], position)):
        kept = np.flatnonzero(share > 0)
        share = np.minimum(share[kept], 1)
        smooth = weights[kept] * share * share * (3 - 2 * share)
        halves.append(_Part(sites[side], targets.take(kept, axis=0), numbers[kept], smooth))
    return halves


def blend(patches: Sequence[Patch], size: int, solve: Callable[[int], list[np.ndarray]]) -> list[np.ndarray]:
    """The weighted mean, over patches, of the `frame, target` arrays that `solve` gives for a patch's number."""
    totals: list[np.ndarray] = []
    for patch, results in zip(patches, each(solve, range(len(patches))), strict=True):
        if patch.weights is None:
            return results
        weights = np.where(np.isnan(results[0]), 0, patch.weights)
        totals = totals or [np.zeros((len(weights), size)) for _ in range(len(results) + 1)]
        for total, result in zip(totals, [*results, 1], strict=True):
            total[:, patch.targets] += np.where(weights > 0, weights * result, 0)
    with np.errstate(invalid="ignore"):
        return [total / totals[-1] for total in totals[:-1]]
