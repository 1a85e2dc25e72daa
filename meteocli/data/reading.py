"""The one reader of data files."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from meteocli.data.files import PathLike, display_name, readable
from meteocli.data.kinds import DIM_ORDER, conform
from meteocli.data.lazy import Values
from meteocli.data.names import weather_names
from meteocli.errors import MeteoError

FORMAT_VERSION = 1
OPEN_ROWS = "open_rows"  # an attribute for the next `ingest --append` alone, so it is read into `encoding`
CHOSEN_UNITS = "chosen_units"  # in `encoding`: those that `predict --units` wrote the file in
_CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02")
NETCDF_SIGNATURES = (*_CLASSIC_SIGNATURES, b"CDF\x05", b"\x89HDF")


def read(path: PathLike) -> xr.Dataset:
    """Open observations or forecasts, from a file or `-`. Values are read when they are used."""
    name = display_name(path)
    with readable(path) as file:
        data = open_netcdf(file, name)
    if data.attrs.get("meteocli_format", FORMAT_VERSION) > FORMAT_VERSION:
        raise MeteoError(f"{name} was written by a newer meteocli.", "Upgrade meteocli to read it.")
    conformed = conform(_decode_lead(data), name)
    conformed.encoding[OPEN_ROWS] = conformed.attrs.pop(OPEN_ROWS, "")
    if "meteocli_format" in data.attrs:
        written = {name: data[name].attrs.get("units") for name in weather_names(conformed)}
        chosen = [unit for name, unit in written.items() if unit and unit != conformed[name].attrs["units"]]
        conformed.encoding[CHOSEN_UNITS] = chosen
    conformed.set_close(data.close)
    return conformed


def open_netcdf(file: Path, name: str) -> xr.Dataset:
    """Any netCDF file, decoded but with its own names."""
    with file.open("rb") as stream:
        signature = stream.read(4)
    if signature not in NETCDF_SIGNATURES:
        raise MeteoError(
            f"{name} is not a netCDF file.", f"If it holds observations: meteocli ingest {name} -o data.nc"
        )
    try:
        if signature in _CLASSIC_SIGNATURES:
            _check_classic_length(file)
        store = _Store.open(file)
        store.shown_as = name
        for variable in store.ds.variables.values():
            # The cache of 64 MB a variable pays only for compressed chunks.
            if isinstance(variable.chunking(), list) and not any(variable.filters().values()):
                variable.set_var_chunk_cache(size=4 * 2**20)
        # Naming the engine by its class spares importing every installed plug-in.
        data = xr.open_dataset(store, engine=xr.backends.StoreBackendEntrypoint, decode_timedelta=False)
        data.encoding["source"] = str(file)
        return data
    except (OSError, RuntimeError, AttributeError, ValueError, TypeError, LookupError, OverflowError) as error:
        raise _damaged(name, error) from error


def _damaged(name: str, error: Exception) -> MeteoError:
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return MeteoError(f"{name} is damaged or cut short ({reason}).", "Copy it or make it again.")


class _Values(Values):
    """A variable on disk. Damage shows only when its values are read, which can be in any stage."""

    def __init__(self, stored: xr.Variable, dims: tuple, name: str) -> None:
        super().__init__(stored, dims)
        self.name = name

    def read(self, key: tuple) -> np.ndarray:
        try:
            return super().read(key)
        except (OSError, RuntimeError) as error:
            raise _damaged(self.name, error) from error


class _Store(xr.backends.NetCDF4DataStore):
    shown_as = ""

    def open_store_variable(self, name: str, var: Any) -> xr.Variable:
        stored = super().open_store_variable(name, var)
        dims = stored.dims
        if len(set(dims)) < len(dims):
            return stored
        if set(dims) <= set(DIM_ORDER):
            dims = tuple(sorted(dims, key=DIM_ORDER.index))
        values = indexing.LazilyIndexedArray(_Values(stored, dims, self.shown_as))
        return xr.Variable(dims, values, stored.attrs, stored.encoding)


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
        netcdf_file(stream, mmap=True).close()
