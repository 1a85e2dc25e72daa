"""Other programs' grids, in any projection: terrain files, and grids to copy the layout of."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from meteocli.data.files import PathLike, display_name, readable
from meteocli.data.reading import NETCDF_SIGNATURES, open_netcdf
from meteocli.errors import MeteoError, UsageError, import_extra

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_AXIS_NAMES = {"Y": ("lat", "latitude", "y", "northing", "rlat"), "X": ("lon", "longitude", "x", "easting", "rlon")}


def open_raster(path: PathLike) -> xr.Dataset | None:
    """A netCDF file or a GeoTIFF, with its values left on disk; None for a file that is neither."""
    name = display_name(path)
    with readable(path) as file:
        if file.is_dir():
            return open_netcdf(file, name)
        with file.open("rb") as stream:
            signature = stream.read(4)
        if signature in NETCDF_SIGNATURES:
            return open_netcdf(file, name)
        if signature not in TIFF_SIGNATURES:
            return None
        return _open_geotiff(file, name)


def _open_geotiff(file: Path, name: str) -> xr.Dataset:
    rioxarray = import_extra("rioxarray", "gis")
    with warnings.catch_warnings(action="ignore"):  # of missing georeferencing, which is reported below
        try:
            band = rioxarray.open_rasterio(file, mask_and_scale=True, cache=False).isel(band=0, drop=True)
            band[-1, -1].load()
        except OSError as error:
            raise MeteoError(f"{name} is damaged or cut short.", "Copy it or make it again.") from error
        if band.rio.crs is None or "x" not in band.indexes:
            raise MeteoError(f"{name} is rotated, or has no coordinate system.", "Mend it with gdalwarp -t_srs.")
    return xr.Dataset({"elevation": band})


def parse_crs(text: str) -> Any:
    """A pyproj CRS from a code, a PROJ string or WKT."""
    pyproj = import_extra("pyproj", "gis")
    try:
        crs = pyproj.CRS(text)
    except pyproj.exceptions.CRSError as error:
        raise UsageError(f"'{text}' is not a coordinate system.", "Write it like EPSG:32723.") from error
    if not crs.is_projected and not crs.is_geographic:
        raise UsageError(f"'{text}' is not a coordinate system for maps.", "Name a projection, like EPSG:32723.")
    return crs


def transformer(crs: Any) -> Any:
    """From longitude and latitude to the x and y of `crs`."""
    return import_extra("pyproj", "gis").Transformer.from_crs("EPSG:4326", crs, always_xy=True)


@dataclass(frozen=True)
class Axes:
    """A grid's cell centres. Without a `crs`, they are latitudes and longitudes."""

    y: np.ndarray
    x: np.ndarray
    crs: Any = None
    dims: tuple[str, str] = ("lat", "lon")

    @classmethod
    def of(cls, data: xr.Dataset, name: str) -> "Axes":
        found = {
            axis: str(dim)
            for dim in data.indexes
            for axis, names in _AXIS_NAMES.items()
            if str(dim).lower() in names or data[dim].attrs.get("axis") == axis
        }
        if len(found) < 2 or min(data.sizes[dim] for dim in found.values()) < 2:
            raise MeteoError(f"{name} is not a grid.", "It needs axes called lat and lon, or y and x.")
        y, x = (data[found[axis]].values.astype(float) for axis in "YX")
        crs = _projection(data)
        if crs is None and (np.abs(y).max() > 90.001 or np.abs(x).max() > 540):
            raise MeteoError(f"{name} is not in degrees, and names no projection.", "Give it a CF grid mapping.")
        if crs is not None and data[found["X"]].attrs.get("units") == "km" and crs.axis_info[0].unit_name == "metre":
            y, x = 1000 * y, 1000 * x
        return cls(y, x, crs, (found["Y"], found["X"]))


def _projection(data: xr.Dataset) -> Any:
    for array in data.variables.values():
        if array.attrs.get("grid_mapping_name") == "latitude_longitude":
            return None
        if {"grid_mapping_name", "crs_wkt", "spatial_ref"} & set(array.attrs):
            pyproj = import_extra("pyproj", "gis")
            try:
                crs = pyproj.CRS.from_cf(array.attrs)
            except (pyproj.exceptions.CRSError, KeyError) as error:
                raise MeteoError(f"The grid's projection cannot be read ({error}).") from error
            return crs if crs.is_projected or crs.is_derived else None
    return None
