"""Estimates from the nearest stations alone: the yardsticks of cross-validation, and where it is dry.

Values are `frame, site`. Without targets, the result is for each site from the others.
"""

import numpy as np

from meteocli.data.blocks import block_length, spans
from meteocli.grid.points import Points, distances

DRY_GAUGES = 3  # where this many nearest gauges are dry, so is the map
FADE = 6


def _apart(sites: Points, targets: Points | None, part: slice = slice(None)) -> np.ndarray:
    km = distances(sites, (sites if targets is None else targets)[part])
    if targets is None:
        np.fill_diagonal(km[part], np.inf)
    return km


def inverse_distance(values: np.ndarray, sites: Points) -> np.ndarray:
    weights = np.maximum(_apart(sites, None), 0.001) ** -2
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(values) @ weights) / (np.isfinite(values) @ weights)


def nearest_other(values: np.ndarray, sites: Points) -> np.ndarray:
    nearest = np.full_like(values, np.nan)
    frames, wanting = np.nonzero(np.isfinite(values))
    for neighbours in np.argsort(_apart(sites, None), axis=0)[:-1]:
        found = nearest[frames, wanting] = values[frames, neighbours[wanting]]
        frames, wanting = frames[np.isnan(found)], wanting[np.isnan(found)]
    return nearest


def keep_dry(estimates: np.ndarray, rain: np.ndarray, sites: Points, targets: Points | None) -> None:
    """Take kriged rain smoothly to 0, in place, as the nearest wet gauge drops out of the nearest few that report."""
    np.maximum(estimates, 0, out=estimates)
    is_wet = rain > 0
    estimates[~is_wet.any(axis=1)] *= 0
    frames = np.flatnonzero(is_wet.any(axis=1) & (np.isfinite(rain).sum(axis=1) > DRY_GAUGES + 1))
    for part in spans(estimates.shape[1], block_length(len(sites))) if len(frames) else []:
        km = _apart(sites, targets, part)
        order = np.argsort(km, axis=0)
        ranked = np.take_along_axis(km, order, axis=0)
        for frame in frames:
            to_next = _to_reporting(np.isfinite(rain[frame]), order, ranked, DRY_GAUGES + 1)
            estimates[frame, part] *= np.clip(FADE * (1 - km[is_wet[frame]].min(axis=0) / to_next), 0, 1)


def _to_reporting(reporting: np.ndarray, order: np.ndarray, ranked: np.ndarray, count: int) -> np.ndarray:
    """From each target to its `count`-th nearest reporting site. `order` ranks the sites, and `ranked` their km."""
    seen, rank = np.zeros((2, order.shape[1]), np.intp)
    for sites in order:
        seen += reporting[sites]
        short = seen < count
        if not short.any():
            break
        rank += short
    return np.take_along_axis(ranked, rank[None], axis=0)[0]
