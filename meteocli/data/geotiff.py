"""Writing a grid as a cloud-optimised GeoTIFF, with a named band for each variable and time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from meteocli.data.axis import is_daily
from meteocli.data.blocks import Blocks
from meteocli.data.cf import variable_attrs
from meteocli.data.kinds import is_forecast, is_grid, place_dims, valid_times
from meteocli.data.names import DATA_AGE
from meteocli.errors import MeteoError, UsageError, import_extra

MAX_BANDS = 10_000


def write_geotiff(blocks: Blocks, path: Path) -> None:
    frame = blocks.frame
    if not is_grid(frame):
        raise UsageError("A GeoTIFF holds a grid, not stations.", "Write .geojson, or make a grid: meteocli grid")
    rasterio, copying = import_extra("rasterio", "gis"), import_extra("rasterio.shutil", "gis")
    y, x = (frame[dim].values for dim in place_dims(frame))
    dy, dx = _spacing(y), _spacing(x)
    north_up = (..., slice(None, None, -1 if dy > 0 else 1), slice(None, None, 1 if dx > 0 else -1))
    labels, plain = _time_labels(frame), path.with_suffix(".bands.tif")
    first = frame.isel({blocks.dim: slice(1)}).assign(blocks.compute(slice(0, 1)))
    names = [str(name) for name in first.data_vars if name != DATA_AGE and place_dims(frame)[0] in first[name].dims]
    count = len(names) * len(labels)
    if count > MAX_BANDS:
        raise UsageError(
            f"The GeoTIFF would have {count:,} bands; the limit is {MAX_BANDS:,}.",
            "Write .nc, or choose less with --var, --from and --to.",
        )
    dtype = np.result_type(np.float32, *(first[name].dtype for name in names))
    corner = rasterio.Affine(abs(dx), 0, x.min() - abs(dx) / 2, 0, -abs(dy), y.max() + abs(dy) / 2)
    crs = frame["crs"].attrs.get("crs_wkt", "EPSG:4326") if "crs" in frame.coords else "EPSG:4326"
    # GDAL makes a cloud-optimised file only as a copy of a finished one.
    profile = {"crs": crs, "transform": corner, "dtype": dtype, "nodata": np.nan, "interleave": "band"}
    with rasterio.Env(GDAL_CACHEMAX=256 * 2**20), _naming_failure(path.name):
        with rasterio.open(plain, "w", "GTiff", len(x), len(y), count, **profile) as file:
            file.descriptions = [f"{name} {label}" for name in names for label in labels]
            file.units = np.repeat(
                [variable_attrs(first, name).get("units", "") for name in names], len(labels)
            ).tolist()
            file.update_tags(**{key: value for key, value in frame.attrs.items() if isinstance(value, str)})
            for span, block in blocks:
                for number, name in enumerate(names):
                    bands = block[name].values.reshape(-1, len(y), len(x))[north_up].astype(dtype)
                    start = 1 + number * len(labels) + span.start * frame.sizes.get("lead", 1)
                    file.write(bands, range(start, start + len(bands)))
        # GDAL says nothing of a write that fails as it closes a file.
        if plain.stat().st_size < count * len(y) * len(x) * dtype.itemsize:
            raise OSError("it was cut short")
        # A tile holds every band. Overviews take the nearest cell, since a mean of directions is wrong.
        tiling = {"blocksize": 512 if count <= 16 else 128, "resampling": "nearest", "bigtiff": "if_safer"}
        copying.copy(plain, path, driver="COG", compress="deflate", level=1, predictor="yes", **tiling)
        with rasterio.open(path) as written:
            written.read(count, window=((len(y) - 1, len(y)), (len(x) - 1, len(x))))


@contextmanager
def _naming_failure(name: str) -> Iterator[None]:
    from rasterio._err import CPLE_BaseError
    from rasterio.errors import RasterioError

    try:
        yield
    except (CPLE_BaseError, RasterioError, OSError) as error:
        raise MeteoError(f"{name} was not written ({error.__cause__ or error}).", "The disk may be full.") from error


def _spacing(axis: np.ndarray) -> float:
    steps = np.diff(axis)
    if not len(steps) or not np.allclose(steps, steps.mean(), rtol=1e-2, atol=0):
        raise MeteoError("A GeoTIFF needs evenly spaced rows and columns, two or more of each.", "Write .nc instead.")
    return float(steps.mean())


def _time_labels(frame: xr.Dataset) -> list[str]:
    def texts(times: np.ndarray) -> list[str]:
        return np.datetime_as_string(times.ravel(), "D" if is_daily(frame) else "s", "UTC").tolist()

    if not is_forecast(frame):
        return texts(frame["time"].values)
    issued = texts(np.repeat(frame["issue_time"].values, frame.sizes["lead"]))
    return [f"{valid} issued {issue}" for valid, issue in zip(texts(valid_times(frame)), issued, strict=True)]
