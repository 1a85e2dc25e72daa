"""The one writer of data files."""

import importlib
from pathlib import Path

import xarray as xr

from meteocli.data import spill
from meteocli.data.blocks import Blocks
from meteocli.data.files import STREAM, PathLike, check_writable, exclusive, whole_file
from meteocli.data.kinds import conform, is_grid
from meteocli.data.merging import adds_anything, merge
from meteocli.data.netcdf import write_netcdf
from meteocli.data.reading import OPEN_ROWS, read
from meteocli.errors import UsageError, import_extra, listing

# Ending: the module in this package, and its function of (blocks, path). Each is imported only when it is used.
_WRITERS = {
    ".nc": ("netcdf", "write_netcdf"),
    ".zarr": ("zarr_store", "write_zarr"),
    ".csv": ("csv_output", "write_csv"),
    ".geojson": ("geojson", "write_geojson"),
    ".tif": ("geotiff", "write_geotiff"),
    ".tiff": ("geotiff", "write_geotiff"),
}


def check_destination(path: PathLike, append: bool = False) -> None:
    """Fail, before any work is done, for a destination that `write` would refuse."""
    if _ending(path) not in _WRITERS:
        raise UsageError(f"Data cannot be written as '{Path(path).name}'.", f"End the name in {listing(_WRITERS)}.")
    if append and Path(path).suffix.lower() != ".nc":
        raise UsageError("--append needs a netCDF archive.", "Add: -o archive.nc")
    if _ending(path) == ".zarr":
        import_extra("zarr", "cluster")
    check_writable(path)


def write(data: xr.Dataset | Blocks, path: PathLike, append: bool = False) -> None:
    """Write a data set, whole or not at all, in the format that the ending names. `-` is netCDF on standard output."""
    check_destination(path, append)
    if append:
        _append(conform(data.load(spill.empty) if isinstance(data, Blocks) else data), Path(path))
    else:
        _write_blocks(data if isinstance(data, Blocks) else Blocks.of(conform(data)), path)


def _write_blocks(blocks: Blocks, path: PathLike, durable: bool = False) -> None:
    module, function = _WRITERS[_ending(path)]
    with whole_file(path, durable) as scratch:
        if str(path) == STREAM:
            write_netcdf(blocks, scratch, classic=is_grid(blocks.frame))
        else:
            getattr(importlib.import_module(f"meteocli.data.{module}"), function)(blocks, scratch)


def _ending(path: PathLike) -> str:
    return ".nc" if str(path) == STREAM or Path(path).is_char_device() else Path(path).suffix.lower()


def _append(new: xr.Dataset, path: Path) -> None:
    with exclusive(path):
        if not path.exists():
            write(new, path)
            return
        with read(path) as archive:
            merged = merge(archive, new)
            if adds_anything(archive, new) or merged.attrs.get(OPEN_ROWS, "") != archive.encoding[OPEN_ROWS]:
                _write_blocks(Blocks.of(conform(merged)), path, durable=True)
