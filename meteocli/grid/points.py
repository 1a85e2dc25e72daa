"""Places as unit vectors, so that all distances between two sets come from one matrix product."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meteocli.data.blocks import block_length, spans
from meteocli.data.geo import KM_PER_DEGREE

EARTH_RADIUS_KM = float(np.degrees(KM_PER_DEGREE))
Index = slice | np.ndarray


@dataclass(frozen=True)
class Points:
    """A row for each place: `xyz` is its unit vector, `relief` its height and that of its surroundings, in km."""

    xyz: np.ndarray
    relief: np.ndarray

    @classmethod
    def at(cls, lat: ArrayLike, lon: ArrayLike) -> "Points":
        """Places at sea level. The coordinates broadcast."""
        phi, lam = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
        axes = np.broadcast_arrays(np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi))
        xyz = np.stack(axes, axis=-1).reshape(-1, 3)
        return cls(xyz, np.zeros((len(xyz), 2)))

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, index: Index) -> "Points":
        if isinstance(index, slice):
            return Points(self.xyz[index], self.relief[index])
        return Points(self.xyz.take(index, axis=0), self.relief.take(index, axis=0))

    @property
    def height(self) -> np.ndarray:
        return self.relief[:, 0]

    def degrees(self) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = self.xyz.T
        return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))

    def centre(self) -> "Points":
        """The place that is nearest to the mean of them all."""
        return self[np.argmax(self.xyz @ self.xyz.mean(axis=0), keepdims=True)]


def distances(rows: Points, columns: Points, climb: float = 0, out: np.ndarray | None = None) -> np.ndarray:
    """Great-circle km from each of `rows` to each of `columns`; a km of height between them counts as `climb` km."""

    def halved(points: Points) -> np.ndarray:
        # A nearby origin keeps short chords from being lost in rounding.
        vectors = np.ones((6, len(points)))
        vectors[:3], vectors[3] = (points.xyz.T - rows.xyz[:1].T) / 2, points.height * (climb / EARTH_RADIUS_KM / 2)
        vectors[4] = np.einsum("ij,ij->j", vectors[:4], vectors[:4])
        return vectors

    # |a − b|² = −2 a·b + |b|² + |a|²
    km = np.matmul(halved(rows)[[0, 1, 2, 3, 5, 4]].T * [-2, -2, -2, -2, 1, 1], halved(columns), out=out)
    np.arcsin(np.sqrt(np.clip(km, 0, 1, out=km), out=km), out=km)
    km *= 2 * EARTH_RADIUS_KM
    return km


def within(rows: Points, columns: Points, km: float) -> np.ndarray:
    """Which of `rows` are at most `km` from which of `columns`."""
    return rows.xyz @ columns.xyz.T >= np.cos(min(km / EARTH_RADIUS_KM, np.pi))


def nearest_km(points: Points, others: Points, rank: int = 0) -> np.ndarray:
    """From each point to the nearest of `others`, or to the one that has `rank` nearer ones."""
    parts = spans(len(points), block_length(len(others)))
    cosines = [np.partition(points.xyz[part] @ others.xyz.T, -1 - rank)[:, -1 - rank].copy() for part in parts]
    return EARTH_RADIUS_KM * np.arccos(np.clip(np.concatenate(cosines), -1, 1))
