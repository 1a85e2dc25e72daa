"""PyKrige solving one frame after another: the reference for the fast engine."""

import numpy as np
from pykrige.ok import OrdinaryKriging

from meteocli.data.blocks import block_length, spans
from meteocli.data.geo import KM_PER_DEGREE
from meteocli.grid.kriging import Solution, Structure, System
from meteocli.grid.points import Points
from meteocli.grid.variogram import Variogram


def krige(structure: Structure, sites: Points, frames: np.ndarray, targets: Points) -> tuple[np.ndarray, np.ndarray]:
    """Estimates and kriging variances, as `frame, target`."""
    results = np.full((2, len(frames), len(targets)), np.nan)
    for row, values in enumerate(frames):
        present = np.flatnonzero(np.isfinite(values))
        if len(present) > 1:
            results[:, row] = _with_drift(structure, sites[present], values[present], targets)
        elif len(present):  # PyKrige refuses a single station
            results[:, row] = np.array(Solution(System(structure, sites), values[None]).at(targets, True))[:, 0]
    return results[0], np.maximum(results[1], 0)


def _with_drift(structure: Structure, sites: Points, values: np.ndarray, targets: Points) -> np.ndarray:
    """PyKrige has no drift on the sphere, so the drifts are kriged too, and what that misses of them is added."""
    result = _ordinary(structure.variogram, sites, values, targets)
    if not structure.drifts:
        return result
    drifts = structure.trend(sites)[1:]
    missed = structure.trend(targets)[1:] - [_ordinary(structure.variogram, sites, row, targets)[0] for row in drifts]
    weighted = drifts @ System(Structure(structure.variogram), sites).inverse[:-1, :-1]
    covariance = np.linalg.inv(weighted @ drifts.T + np.diag([drift.precision for drift in structure.drifts]))
    usual = np.array([drift.slope for drift in structure.drifts])
    slopes = usual + covariance @ weighted @ (values - usual @ drifts)
    return result + np.stack([slopes @ missed, np.sum(missed * (covariance @ missed), axis=0)])


def _ordinary(variogram: Variogram, sites: Points, values: np.ndarray, targets: Points) -> np.ndarray:
    degrees = variogram.range_km / KM_PER_DEGREE
    parameters = {
        "linear": {"slope": variogram.psill / degrees},
        "power": {"scale": variogram.psill / degrees**variogram.exponent, "exponent": variogram.exponent},
    }.get(variogram.model, {"psill": variogram.psill, "range": degrees}) | {"nugget": variogram.nugget}
    lat, lon = sites.degrees()
    model = OrdinaryKriging(lon, lat, values, variogram.model, parameters, coordinates_type="geographic")
    parts = spans(len(targets), block_length(len(sites)))
    return np.hstack([np.stack(model.execute("points", *targets[part].degrees()[::-1])) for part in parts])
