"""Estimates from the nearest stations alone: the yardsticks of cross-validation, and where it is dry.

Values are `frame, site`. Without targets, the result is for each site from the others.
"""

import numpy as np

from meteocli.data.blocks import block_length, spans
from meteocli.grid.points import Points, distances

DRY_GAUGES = 3  # where this many nearest gauges are dry, so is the map
GAUGES_SEARCHED = 12
DRY_SHARE = 0.03


def _apart(sites: Points, targets: Points | None, part: slice) -> np.ndarray:
    km = distances(sites, (sites if targets is None else targets)[part])
    if targets is None:
        np.fill_diagonal(km[part], np.inf)
    return km


def inverse_distance(values: np.ndarray, sites: Points, targets: Points | None, power: float) -> np.ndarray:
    count, present = len(sites if targets is None else targets), np.isfinite(values)
    filled, counted, means = np.where(present, values, 0), present.astype(float), np.empty((len(values), count))
    for part in spans(count, block_length(len(sites))):
        weights = np.maximum(_apart(sites, targets, part), 0.001) ** -power
        with np.errstate(invalid="ignore"):
            means[:, part] = (filled @ weights) / (counted @ weights)
    return means


def nearest_other(values: np.ndarray, sites: Points) -> np.ndarray:
    nearest = np.full_like(values, np.nan)
    frames, wanting = np.nonzero(np.isfinite(values))
    for neighbours in np.argsort(_apart(sites, None, slice(None)), axis=0)[:-1]:
        found = nearest[frames, wanting] = values[frames, neighbours[wanting]]
        frames, wanting = frames[np.isnan(found)], wanting[np.isnan(found)]
    return nearest


def rain_factors(rain: np.ndarray, sites: Points, targets: Points | None, boost: float) -> np.ndarray:
    """What kriged rain is multiplied by, since kriging smears showers over dry ground.

    It is 0 where the nearest gauges are dry and 1 where they are wet. `boost` raises it in between.
    """
    wet_share = np.zeros((len(rain), len(sites if targets is None else targets)))
    wet_frames = (rain > 0).any(axis=1)
    wet_share[wet_frames] = inverse_distance(np.sign(np.maximum(rain[wet_frames], 0)), sites, targets, power=4)
    factors = np.clip(wet_share / DRY_SHARE - 1, 0, 1) * (1 + boost * (1 - wet_share))
    if len(sites) > DRY_GAUGES + 1:
        for part in spans(factors.shape[1], block_length(len(sites) + 4 * len(rain))):
            _fade_beyond_gauges(factors[:, part], rain, _apart(sites, targets, part).T)
    return factors


def _fade_beyond_gauges(factors: np.ndarray, rain: np.ndarray, km: np.ndarray) -> None:
    """Take factors smoothly to 0, in place, as the nearest wet gauge drops out of the nearest few that report."""
    searched = min(GAUGES_SEARCHED, km.shape[1] - 1)
    nearest = np.argpartition(km, searched)[:, :searched]
    frames, targets = np.nonzero(factors > 0)
    gauges, apart = rain[frames[:, None], nearest[targets]], np.take_along_axis(km, nearest, 1)[targets]
    to_wet = np.where(gauges > 0, apart, np.inf).min(axis=1)
    to_next = np.sort(np.where(np.isnan(gauges), np.inf, apart))[:, DRY_GAUGES]
    enough = np.isfinite(to_next)
    factors[frames[enough], targets[enough]] *= np.clip(5 * (1 - to_wet[enough] / to_next[enough]), 0, 1)


def rain_boost(rain: np.ndarray, left_out: np.ndarray, sites: Points) -> float:
    """The boost that gives back to the showers what is taken from dry ground, so that totals hold."""
    bare, boosted = (np.nansum(np.maximum(left_out, 0) * rain_factors(rain, sites, None, boost)) for boost in (0, 1))
    return float(np.clip((np.nansum(rain) - bare) / (boosted - bare), 0, 3)) if boosted > bare else 0
