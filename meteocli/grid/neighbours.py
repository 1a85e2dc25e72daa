"""Estimates from the nearest stations alone: the yardsticks of cross-validation, and where it is dry.

Values are `frame, site`. Without targets, the result is for each site from the others.
"""

import numpy as np

from meteocli.data.blocks import block_length, spans
from meteocli.grid.points import Points, distances

DRY_GAUGES = 3  # where this many nearest gauges are dry, so is the map
MAX_REFUND = 3
FADE = 1 / 6  # the width of the rain's edge, as a share of the distance to those gauges


def _apart(sites: Points, targets: Points | None, part: slice = slice(None)) -> np.ndarray:
    km = distances(sites, (sites if targets is None else targets)[part])
    if targets is None:
        np.fill_diagonal(km[part], np.inf)
    return km


def inverse_distance(values: np.ndarray, sites: Points) -> np.ndarray:
    return _weighted_mean(values, _apart(sites, None))


def _weighted_mean(values: np.ndarray, km: np.ndarray) -> np.ndarray:
    weights = np.maximum(km, 1e-6) ** -2
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(values) @ weights) / (np.isfinite(values) @ weights)


def nearest_other(values: np.ndarray, sites: Points) -> np.ndarray:
    nearest = np.full_like(values, np.nan)
    frames, wanting = np.nonzero(np.isfinite(values))
    for neighbours in np.argsort(_apart(sites, None), axis=0)[:-1]:
        found = nearest[frames, wanting] = values[frames, neighbours[wanting]]
        frames, wanting = frames[np.isnan(found)], wanting[np.isnan(found)]
    return nearest


def keep_dry(estimates: np.ndarray, rain: np.ndarray, sites: Points, targets: Points | None, refund: float) -> None:
    """Take kriged rain smoothly to 0, in place, where a few dry gauges are nearer than any wet one.

    That loses rain, so where inverse distance gives more than kriging, `refund` times the gap is added,
    up to the wettest gauge's amount.
    """
    np.maximum(estimates, 0, out=estimates)
    is_wet = rain > 0
    estimates[~is_wet.any(axis=1)] *= 0
    frames = np.flatnonzero(is_wet.any(axis=1))
    for part in spans(estimates.shape[1], block_length(len(sites))) if len(frames) else []:
        km = _apart(sites, targets, part)
        surplus = _weighted_mean(rain[frames], km) - estimates[frames, part]
        headroom = np.nanmax(rain[frames], axis=1, keepdims=True) - estimates[frames, part]
        estimates[frames, part] += np.fmax(np.minimum(refund * surplus, headroom), 0)
        order = np.argsort(km, axis=0)
        ranked = np.take_along_axis(km, order, axis=0)
        for frame in frames:
            estimates[frame, part] *= _wetness(km[is_wet[frame]].min(axis=0), rain[frame] <= 0, order, ranked)


def fair_refund(left_out: np.ndarray, rain: np.ndarray, sites: Points) -> float:
    """The refund with which `keep_dry` keeps the total of what was kriged at each site from the others."""
    least, most = left_out.copy(), left_out.copy()
    keep_dry(least, rain, sites, None, 0)
    keep_dry(most, rain, sites, None, 1)
    return float(np.clip(np.nansum(left_out - least) / max(np.nansum(most - least), 1e-12), 0, MAX_REFUND))


def _wetness(to_wet: np.ndarray, is_dry: np.ndarray, order: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """From 1 to 0 at each target. `order` ranks the sites by their distance from it, and `ranked` has their km."""
    seen, to_dry = np.zeros(len(to_wet), np.int16), np.full(len(to_wet), 1e9)
    for sites, km in zip(order, ranked, strict=True):
        seen += is_dry[sites]
        enough = seen >= DRY_GAUGES
        np.minimum(to_dry, km, out=to_dry, where=enough)
        if (enough | ((1 - FADE) * km > to_wet)).all():
            break
    return np.clip((1 - to_wet / to_dry) / FADE, 0, 1)
