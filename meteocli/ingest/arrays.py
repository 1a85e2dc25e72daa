"""netCDF and GRIB, as stations in any CF layout or as grids, observed or forecast."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.data.axis import TIME_ATTRS
from meteocli.data.blocks import block_length, spans
from meteocli.data.merging import MAX_SPARSE_VALUES
from meteocli.data.reading import open_netcdf
from meteocli.data.variables import VARIABLES, describe
from meteocli.errors import MeteoError, import_extra, listing
from meteocli.ingest.accumulations import rain_per_step
from meteocli.ingest.array_axes import Axes, find, find_axes, find_places
from meteocli.ingest.columns import Field, choose_fields
from meteocli.ingest.job import Job, Piece
from meteocli.ingest.sources import MAX_PACKING, Source
from meteocli.ingest.summary import TEXT
from meteocli.ingest.values import check_usual_unit, in_table_unit

_BY_CF_NAME = {variable.cf_name: name for name, variable in reversed(VARIABLES.items())}
_BY_CF_NAME |= {"precipitation_amount": "precipitation", "air_pressure": "pressure"}
_BY_CF_NAME |= {"air_pressure_at_sea_level": "sea_level_pressure"}
_REANALYSES = ("ea", "l5")  # ECMWF's classes for ERA5 and ERA5-Land
_ONE_READER = threading.Lock()  # the netCDF library is not safe on a worker's several threads


def read_arrays(source: Source, kind: str, job: Job) -> list[Piece]:
    with _ONE_READER, source.on_disk() as path, ExitStack() as opened:
        parts = _open_grib(path, source.name) if kind == "GRIB" else [open_netcdf(path, source.name)]
        stored = sum(file.stat().st_size for file in (path, *(path.rglob("*") if path.is_dir() else ())))
        most = max(MAX_SPARSE_VALUES, stored * MAX_PACKING // 4)
        return [piece for data in parts for piece in _pieces(opened.enter_context(data), source.name, job, most)]


def _open_grib(path: Path, name: str) -> list[xr.Dataset]:
    cfgrib, eccodes = import_extra("cfgrib", "grib"), import_extra("eccodes", "grib")
    logging.getLogger("cfgrib").setLevel(logging.CRITICAL)
    options = {"indexpath": "", "errors": "raise", "read_keys": ["marsClass"]}
    try:
        # Fields differ in their levels and steps, so each is opened by itself.
        fields = {
            (m["paramId"], m["typeOfLevel"]): None for _, m in cfgrib.FileStream(str(path), errors="raise").items()
        }
        return [
            cfgrib.open_dataset(str(path), filter_by_keys={"paramId": number, "typeOfLevel": level}, **options)
            for number, level in fields
        ]
    except (eccodes.GribInternalError, EOFError, ValueError, KeyError) as error:
        raise MeteoError(f"{name} is damaged or cut short ({error}).", "Copy it again.") from error


def _pieces(data: xr.Dataset, source: str, job: Job, most: int) -> Iterator[Piece]:
    if "expver" in data.dims:  # ERA5 and its preliminary release, each empty where the other is not
        data = data.max("expver", keep_attrs=True)
    is_reanalysis = any(array.attrs.get("GRIB_marsClass") in _REANALYSES for array in data.data_vars.values())
    axes = find_axes(data, source, is_reanalysis)
    data, ids, place, grid = find_places(data, source, job)
    rows = tuple(dict.fromkeys((*axes.time.dims, *(axes.lead.dims if axes.lead is not None else ()))))
    across = tuple(dim for dim in place.dims if dim not in rows)
    _carry_attrs(data, job)
    names = _usable(data, {*rows, *across}, axes, job)
    sizes = {dim: data.sizes[dim] for dim in (*rows, *across)}
    if np.prod(list(sizes.values()), dtype=float) > most:
        raise MeteoError(f"{source} has over {most:,} values a variable.", "Split it by time.")
    row_sizes = {dim: sizes[dim] for dim in rows}

    def by_row(variable: xr.Variable) -> np.ndarray:
        return variable.set_dims(row_sizes).transpose(*rows).values.ravel()

    headers = [f"{name} ({unit})" if (unit := _unit(data[name])) else name for name in names]
    fields = choose_fields(headers, {}, job, source, [_hint(data[name]) for name in names])
    whole = Piece(
        source, by_row(axes.time), {}, ids, place.values.reshape(1, -1) if across else by_row(place)[:, None],
        lead=None if axes.lead is None else by_row(axes.lead), grid=grid,
        instants=axes.lead is not None and "GRIB_centre" in data.attrs,
    )  # fmt: skip
    for name, field in zip(names, fields, strict=True):
        if field:
            array = data[name].variable.squeeze([dim for dim in data[name].dims if dim not in sizes])
            values = _loaded(array, sizes).reshape(len(whole.time), -1)
            if field.name == "precipitation" and (array.attrs.get("GRIB_stepType") == "accum" or name == "tp"):
                values, field = rain_per_step(values, field, whole, is_reanalysis, job.summary)
            whole.values[field.name] = _converted(values, field, data[name], source, job)
    whole = whole.rows(~np.isnat(whole.time) & (whole.row_places >= 0))
    for span in spans(len(whole.time), block_length(whole.place.shape[1])):
        part = {name: array[span] for name, array in whole.values.items()}
        lead = None if whole.lead is None else whole.lead[span]
        yield replace(
            whole, time=whole.time[span], values=part, lead=lead, place=whole.place if across else whole.place[span]
        )


def _loaded(array: xr.Variable, sizes: dict) -> np.ndarray:
    """The values along `sizes`, read a block of the first axis at a time."""
    if not sizes:
        return array.values
    (first, rows), *others = sizes.items()

    def block(span: slice) -> np.ndarray:
        part = array.isel({first: span}, missing_dims="ignore").compute()
        return part.set_dims(sizes | {first: span.stop - span.start}).transpose(*sizes).values

    return spill.stacked(block, rows, math.prod(size for _, size in others))


def _usable(data: xr.Dataset, dims: set, axes: Axes, job: Job) -> list[str]:
    names, others = [], []
    for name, array in data.data_vars.items():
        if (
            name in axes.names
            or not set(array.dims) & set(axes.time.dims or dims)
            or "instance_dimension" in array.attrs
        ):
            continue
        extra = [dim for dim in array.dims if dim not in dims and array.sizes[dim] > 1]
        if extra or array.dtype.kind not in "fiu":
            job.summary.column(str(name), f"left out: it also varies along {listing(extra)}" if extra else TEXT)
            others.append(name)
        elif not any(name == find(data, role) for role in ("lat", "lon", "elevation", "station_id")):
            names.append(str(name))
    if others and not names:
        job.summary.warn(f"{listing(others)} cannot be read. Choose one level or ensemble member first.")
    return names


def _unit(array: xr.DataArray) -> str:
    unit = str(array.attrs.get("units", "")).strip()
    return {"m of water equivalent": "m", "(0 - 1)": "1"}.get(unit, unit)


def _hint(array: xr.DataArray) -> str:
    name = _BY_CF_NAME.get(str(array.attrs.get("standard_name")), "")
    methods = str(array.attrs.get("cell_methods"))
    extreme = next((suffix for suffix in ("max", "min") if f"time: {suffix}" in methods), "")
    return f"temperature_{extreme}" if name == "temperature" and extreme else name


def _carry_attrs(data: xr.Dataset, job: Job) -> None:
    ours = "meteocli_format" in data.attrs
    for name in ("source", "institution", *((*TIME_ATTRS, "history", "model", "model_id") if ours else ())):
        if name in data.attrs:
            job.file_attrs.setdefault(name, str(data.attrs[name]))
    if ours and "trained_until" in data.variables:
        job.trained_until.append(pd.Series(data["trained_until"].values.ravel(), data["issue_time"].values.ravel()))


def _converted(values: np.ndarray, field: Field, array: xr.DataArray, source: str, job: Job) -> np.ndarray:
    is_double = array.encoding.get("dtype", array.dtype) == np.float64 and "scale_factor" not in array.encoding
    read_as, kept_as = np.result_type(values, np.float32), np.float64 if is_double else np.float32
    values = spill.apply(
        lambda raw: in_table_unit(raw.astype(read_as, copy=False), field, job.summary, kept_as), values
    )
    if field.assumed:
        check_usual_unit(field, [values], source, job.summary)
    if not describe(field.name).unit and "long_name" in array.attrs:
        job.attrs.setdefault(field.name, {})["long_name"] = str(array.attrs["long_name"])
    job.summary.column(field.header, str(field))
    return values
