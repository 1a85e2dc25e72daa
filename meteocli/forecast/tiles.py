"""Cutting a large network into overlapping groups of neighbours, so that cost grows only as the network does."""

import numpy as np

TILE_PLACES = 96
_CORE_PLACES = 48


def make_tiles(lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """`tile, place` indices, and how many at the start of each tile are its core. Each place is in one core."""
    if len(lat) <= TILE_PLACES:
        return np.arange(len(lat))[None], [len(lat)]
    phi, lam = np.radians(np.nan_to_num(lat)), np.radians(np.nan_to_num(lon))
    points = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=1)
    cores = _halve(points, np.arange(len(points)))
    tiles = []
    for core in cores:
        closeness = (points @ points[core].T).max(1)
        closeness[core] = -np.inf
        tiles.append(np.concatenate([core, np.argsort(-closeness, kind="stable")[: TILE_PLACES - len(core)]]))
    return np.stack(tiles), [len(core) for core in cores]


def _halve(points: np.ndarray, group: np.ndarray) -> list[np.ndarray]:
    if len(group) <= _CORE_PLACES:
        return [group]
    ordered = group[np.argsort(points[group, np.ptp(points[group], axis=0).argmax()], kind="stable")]
    return [core for half in np.array_split(ordered, 2) for core in _halve(points, half)]
