"""The part of the world that is mapped: a box, and perhaps a boundary within it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meteocli.data.files import PathLike, display_name, readable
from meteocli.errors import MeteoError, UsageError, import_extra

LEAST_SIDE_DEGREES = 0.1
_BOX_FORM = "Write west,south,east,north in degrees, like -51,-23,-40,-14."


@dataclass(frozen=True)
class Box:
    """Across the 180° meridian, `east` runs on past 180."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def parse(cls, bbox: str | Sequence[float]) -> "Box":
        try:
            west, south, east, north = map(float, bbox.split(",") if isinstance(bbox, str) else bbox)
        except ValueError as error:
            raise UsageError(f"--bbox {bbox} is not four numbers.", _BOX_FORM) from error
        if not (abs(south) <= 90 and abs(north) <= 90):
            raise UsageError(f"--bbox {bbox} passes a pole: are latitude and longitude swapped?", _BOX_FORM)
        east += 360 if east < west else 0
        if not (south < north and -360 <= west <= 360 and 0 < east - west <= 360):
            raise UsageError(f"--bbox {bbox} is not a box on Earth.", _BOX_FORM)
        return cls(west, south, east, north)

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray) -> "Box":
        """The narrowest box, which leaves out the widest gap between longitudes."""
        ring = np.sort(lon % 360)
        gaps = np.diff(ring, append=ring[0] + 360)
        west, east = lon.min(), lon.max()
        if gaps.max() < 45:
            west, east = -180, 180
        elif east - west > 360 - gaps.max() + 1e-6:
            west = (ring[gaps.argmax()] + gaps.max() + 180) % 360 - 180
            east = west + 360 - gaps.max()
        wider, taller = (max(LEAST_SIDE_DEGREES - side, 0) / 2 for side in (east - west, np.ptp(lat)))
        return cls(west - wider, max(lat.min() - taller, -90), east + wider, min(lat.max() + taller, 90))

    def contains(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return (lat >= self.south) & (lat <= self.north) & ((lon - self.west) % 360 <= self.east - self.west)


class Boundary:
    """The polygons of a GeoJSON file."""

    def __init__(self, path: PathLike) -> None:
        self._shapely = shapely = import_extra("shapely", "gis")
        self.name = display_name(path)
        remedy = "Export the boundary as GeoJSON polygons in EPSG:4326."
        with readable(path) as file:
            try:
                parts = np.array([shapely.from_geojson(json.dumps(json.loads(file.read_bytes())))])
            except (ValueError, shapely.errors.ShapelyError) as error:
                raise MeteoError(f"{self.name} is not GeoJSON ({str(error)[:120].strip()}).", remedy) from error
        while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
            parts = shapely.get_parts(parts)
        polygons = parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]
        if not len(polygons):
            raise MeteoError(f"{self.name} holds no polygon.", remedy)
        west, south, east, north = shapely.bounds(polygons).T
        if max(-south.min(), north.max()) > 90 or max(-west.min(), east.max()) > 360:
            raise MeteoError(f"{self.name} is not in degrees of longitude and latitude, in that order.", remedy)
        spanned = np.linspace(west, east, math.ceil((east - west).max()) + 2).ravel()
        self.box = Box.around(np.concatenate([south, north]), spanned)
        self._area = shapely.union_all(shapely.make_valid(polygons))
        shapely.prepare(self._area)

    def contains(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        signed = (lon + 180) % 360 - 180
        return np.any([self._shapely.intersects_xy(self._area, signed + turn, lat) for turn in (0, 360)], axis=0)
