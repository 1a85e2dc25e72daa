"""The one reader of data files."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK
from xarray.core import indexing

from meteocli.data.files import PathLike, display_name, readable
from meteocli.data.kinds import DIM_ORDER, conform
from meteocli.data.lazy import Values
from meteocli.data.names import weather_names
from meteocli.errors import MeteoError, import_extra

FORMAT_VERSION = 1
OPEN_ROWS = "open_rows"  # an attribute for the next `ingest --append` alone, so it is read into `encoding`
CHOSEN_UNITS = "chosen_units"  # in `encoding`: those that `predict --units` wrote the file in
VARIABLE_ORDER = "meteocli_variables"  # an attribute of a Zarr folder, which has no order of its own
_MOST_PACKING = 1_000  # values to a byte, which no compression passes
_MOST_UNWRITTEN = (1, 20_000_000, 2_000_000_000)  # values, by the number of dimensions
_CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02")
NETCDF_SIGNATURES = (*_CLASSIC_SIGNATURES, b"CDF\x05", b"\x89HDF")


def read(path: PathLike) -> xr.Dataset:
    """Open observations or forecasts, from a file or `-`. Values are read when they are used."""
    name = display_name(path)
    with readable(path) as file:
        data = open_netcdf(file, name)
    conformed = conform(_decode_lead(data), name)
    conformed.encoding[OPEN_ROWS] = conformed.attrs.pop(OPEN_ROWS, "")
    if "meteocli_format" in data.attrs:
        written = {name: data[name].attrs.get("units") for name in weather_names(conformed)}
        chosen = [unit for name, unit in written.items() if unit and unit != conformed[name].attrs["units"]]
        conformed.encoding[CHOSEN_UNITS] = chosen
    conformed.set_close(data.close)
    return conformed


def open_netcdf(file: Path, name: str) -> xr.Dataset:
    """Any netCDF file or Zarr folder, decoded but with its own names."""
    try:
        store = _open_zarr(_Origin.of(file, name)) if file.is_dir() else _open_store(_checked(file, name))
        _check_version(store.get_attrs().get("meteocli_format", FORMAT_VERSION), name)
        if isinstance(store, _Store):
            _check_claims(store.ds.variables, file.stat().st_size, name)
        # Naming the engine by its class spares importing every installed plug-in.
        data = xr.open_dataset(store, engine=xr.backends.StoreBackendEntrypoint, decode_timedelta=False)
    except PermissionError:
        raise
    except (OSError, RuntimeError, AttributeError, ValueError, TypeError, LookupError, OverflowError) as error:
        raise _damaged(name, error) from error
    data.attrs.pop(VARIABLE_ORDER, None)
    data.encoding["source"] = str(file)
    return data


def _check_version(version: Any, name: str) -> None:
    if float(version) > FORMAT_VERSION:
        raise MeteoError(
            f"{name} was written by a newer meteocli: its format is version {version}, not {FORMAT_VERSION}.",
            "Upgrade meteocli to read it.",
        )


def _check_claims(variables: Mapping[str, Any], file_bytes: int, name: str) -> None:
    """A tiny file can declare a variable of any size, and an axis is read whole as the file is opened."""
    for variable, stored in variables.items():
        values = math.prod(stored.shape)
        if values > max(_MOST_UNWRITTEN[min(stored.ndim, 2)], _MOST_PACKING * file_bytes):
            raise MeteoError(
                f"{name} claims {values:,} values of {variable}, which is over the limit for {file_bytes:,} bytes.",
                "It is damaged, or was never filled. Copy it or make it again.",
            )


def _damaged(name: str, error: Exception) -> MeteoError:
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return MeteoError(f"{name} is damaged or cut short ({reason}).", "Copy it or make it again.")


class _Origin(NamedTuple):
    """A file that is opened again by its name, as on a cluster, must not have been replaced since."""

    path: Path
    name: str
    identity: tuple[int, int]

    @classmethod
    def of(cls, path: Path, name: str) -> "_Origin":
        status = path.stat()
        return cls(path.resolve(), name, (status.st_mtime_ns, status.st_size))

    def check(self) -> None:
        if not self.path.exists() or self.of(self.path, self.name).identity != self.identity:
            raise MeteoError(
                f"{self.name} was replaced while it was being read, or is out of a worker's reach.",
                "Run the command again. On a cluster, keep the file on a disk that the workers share.",
            )


def _checked(file: Path, name: str) -> _Origin:
    with file.open("rb") as stream:
        signature = stream.read(4)
    if signature not in NETCDF_SIGNATURES:
        raise MeteoError(
            f"{name} is not a netCDF file.", f"If it holds observations: meteocli ingest {name} -o data.nc"
        )
    if signature in _CLASSIC_SIGNATURES:
        _check_classic_length(file)
    return _Origin.of(file, name)


class _Values(Values):
    """A variable on disk. Damage shows only when its values are read, which can be in any stage."""

    def __init__(self, stored: xr.Variable, dims: tuple, origin: _Origin) -> None:
        super().__init__(stored, dims)
        self.origin = origin

    def read(self, key: tuple) -> np.ndarray:
        try:
            return super().read(key)
        except (OSError, RuntimeError, ValueError) as error:
            raise _damaged(self.origin.name, error) from error
        finally:
            if self.origin.path.is_dir():  # an open file stays as it was, but a folder's files are found by name
                self.origin.check()


def _in_order(stored: xr.Variable, origin: _Origin) -> xr.Variable:
    dims = stored.dims
    if len(set(dims)) < len(dims):
        return stored
    if set(dims) <= set(DIM_ORDER):
        dims = tuple(sorted(dims, key=DIM_ORDER.index))
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Values(stored, dims, origin)), stored.attrs, stored.encoding)


class _Store(xr.backends.NetCDF4DataStore):
    origin: _Origin

    def open_store_variable(self, name: str, var: Any) -> xr.Variable:
        return _in_order(super().open_store_variable(name, var), self.origin)

    def __reduce__(self) -> tuple:
        return _open_store, (self.origin, True)


def _open_store(origin: _Origin, again: bool = False) -> _Store:
    import netCDF4

    def opener(path: Path) -> netCDF4.Dataset:
        nonlocal again
        if again:
            origin.check()
        file, again = netCDF4.Dataset(path), True
        for variable in file.variables.values():
            # The cache of 64 MB a variable pays only for compressed chunks.
            if isinstance(variable.chunking(), list) and not any(variable.filters().values()):
                variable.set_var_chunk_cache(size=4 * 2**20)
        return file

    store = _Store(xr.backends.CachingFileManager(opener, origin.path, lock=NETCDF4_PYTHON_LOCK), mode="r")
    store.origin = origin
    return store


def _open_zarr(origin: _Origin) -> xr.backends.InMemoryDataStore:
    group = import_extra("zarr", "cluster").open_group(origin.path, mode="r")
    store = xr.backends.ZarrStore(group, mode="r", use_zarr_fill_value_as_mask=group.metadata.zarr_format == 2)
    found, attrs = store.load()
    order = attrs.get(VARIABLE_ORDER, ())
    if lacking := [
        name for name in order if name not in found or group[name].nchunks_initialized < group[name].nchunks
    ]:
        raise OSError(f"files of {lacking[0]} are missing")
    variables = {name: _in_order(found[name], origin) for name in dict.fromkeys([*order, *found])}
    for array in variables.values():
        if "flag_masks" in array.attrs:
            array.attrs["flag_masks"] = np.array(array.attrs["flag_masks"], array.dtype)
    return xr.backends.InMemoryDataStore(variables, dict(attrs))


def _decode_lead(data: xr.Dataset) -> xr.Dataset:
    # Only `lead` is a time span: sunshine in hours stays a number.
    if "lead" not in data.indexes:
        return data
    lead = xr.Variable("lead", data["lead"].values, {"units": data["lead"].attrs.get("units", "")})
    return data.assign_coords(lead=xr.coders.CFTimedeltaCoder(decode_via_units=True).decode(lead).values)


def _check_classic_length(file: Path) -> None:
    # The netCDF library reads the lost end of a netCDF-3 file as zeros; SciPy's reader refuses it.
    from scipy.io import netcdf_file

    with file.open("rb") as stream:
        try:
            netcdf_file(stream, mmap=True).close()
        except MemoryError as error:
            raise ValueError("its header is longer than the file") from error
