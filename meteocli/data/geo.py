"""Distances on the sphere."""

import numpy as np
from numpy.typing import ArrayLike

KM_PER_DEGREE = 111.195


def distance_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> np.ndarray:
    """Great-circle distance by the haversine formula. The arguments are in degrees, and broadcast."""
    phi1, phi2 = np.radians(lat1), np.radians(lat2)
    apart = np.radians(np.subtract(lon2, lon1))
    haversine = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * np.sin(apart / 2) ** 2
    return 2 * KM_PER_DEGREE * np.degrees(np.arcsin(np.sqrt(np.minimum(haversine, 1))))
