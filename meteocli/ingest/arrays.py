"""netCDF and GRIB, as stations in any CF layout or as grids, observed or forecast."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import units
from meteocli.data.axis import TIME_ATTRS
from meteocli.data.blocks import block_length, spans
from meteocli.data.merging import MAX_VALUES
from meteocli.data.reading import open_netcdf
from meteocli.data.variables import VARIABLES, describe
from meteocli.errors import MeteoError, import_extra, listing
from meteocli.ingest.array_axes import Axes, find, find_axes, find_places
from meteocli.ingest.columns import Field, choose_fields
from meteocli.ingest.job import Job, Piece
from meteocli.ingest.sources import Source
from meteocli.ingest.values import check_usual_unit, in_table_unit

_BY_CF_NAME = {variable.cf_name: name for name, variable in reversed(VARIABLES.items())}
_BY_CF_NAME |= {"precipitation_amount": "precipitation", "air_pressure": "pressure"}
_BY_CF_NAME |= {"air_pressure_at_sea_level": "sea_level_pressure"}
_REANALYSES = ("ea", "l5")  # ECMWF's classes for ERA5 and ERA5-Land


def read_arrays(source: Source, kind: str, job: Job) -> list[Piece]:
    with source.on_disk() as path:
        parts = _open_grib(path, source.name) if kind == "GRIB" else [open_netcdf(path, source.name)]
        try:
            return [piece for data in parts for piece in _pieces(data, source.name, job)]
        except (RuntimeError, OSError) as error:
            raise MeteoError(f"{source.name} is damaged ({error}).", "Copy it again.") from error
        finally:
            for data in parts:
                data.close()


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


def _pieces(data: xr.Dataset, source: str, job: Job) -> Iterator[Piece]:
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
    if np.prod(list(sizes.values()), dtype=float) > MAX_VALUES:
        raise MeteoError(f"{source} has over {MAX_VALUES:,} values a variable.", "Split it by time.")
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
            values = array.set_dims(sizes).transpose(*sizes).values.reshape(len(whole.time), -1)
            values, field = _per_step(values, field, data[name], whole, is_reanalysis, job)
            exact = (
                array.dtype == float
                and array.encoding.get("dtype", float) == float
                and "scale_factor" not in array.encoding
            )
            values = in_table_unit(
                values.astype(np.result_type(values, np.float32), copy=False),
                field,
                job.summary,
                float if exact else np.float32,
            )
            if field.assumed:
                check_usual_unit(field, [values], source, job.summary)
            if not describe(field.name).unit and "long_name" in array.attrs:
                job.attrs.setdefault(field.name, {})["long_name"] = str(array.attrs["long_name"])
            job.summary.column(field.header, str(field))
            whole.values[field.name] = values
    whole = whole.rows(~np.isnat(whole.time) & (whole.row_places >= 0))
    for span in spans(len(whole.time), block_length(whole.place.shape[1])):
        values = {name: array[span] for name, array in whole.values.items()}
        lead = None if whole.lead is None else whole.lead[span]
        yield replace(
            whole, time=whole.time[span], values=values, lead=lead, place=whole.place if across else whole.place[span]
        )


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
            job.summary.column(
                str(name), f"left out: it also varies along {listing(extra)}" if extra else "text, left out"
            )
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


def _per_step(
    values: np.ndarray, field: Field, array: xr.DataArray, piece: Piece, is_reanalysis: bool, job: Job
) -> tuple[np.ndarray, Field]:
    """Rain that a model adds up from the start of its run or day, as the amount in each step."""
    if field.name != "precipitation" or not (array.attrs.get("GRIB_stepType") == "accum" or array.name == "tp"):
        return values, field
    in_metres = units.standard(field.unit) == "m"
    if piece.lead is None and (is_reanalysis or in_metres):
        start = (piece.time - np.timedelta64(1, "s")).astype("M8[D]")
    elif piece.lead is not None:
        start = piece.time
    else:
        return values, field
    follows = np.append(False, start[1:] == start[:-1])
    gain = np.diff(values, axis=0, prepend=values[:1])
    noise = 0.05 / field.conversion[0]  # packing makes a level total waver
    falls = (gain < -noise).any(axis=1)
    if piece.lead is None:
        # ERA5 gives each hour's own rain. ERA5-Land adds it up from 00 UTC, so that it falls only at 01 UTC.
        if falls[follows].any() or follows.sum() < 3 or not (falls.any() or follows.sum() >= 20):
            hourly = len(start) < 2 or follows.any()
            return values, replace(field, name="precipitation_1h") if hourly else field
        first_step = piece.time - start <= np.diff(piece.time).min()
    elif falls[follows].any():
        return values, field
    else:
        leads = np.unique(piece.lead)
        first_step = piece.lead <= (np.diff(leads).min() if len(leads) > 1 else leads[0])
        values = np.where((piece.lead == np.timedelta64(0, "s"))[:, None], 0, values)
        gain = np.diff(values, axis=0, prepend=values[:1])
        # Where a run's steps lengthen, a gain covers more than the data's step.
        longer = np.append(False, np.diff(piece.lead) > (np.diff(leads).min() if len(leads) > 1 else leads[0]))
        job.summary.count(
            "Leads whose rain covers more than one step, left empty", (longer & follows).sum(), field.header
        )
        gain[longer] = np.nan
    job.summary.note(
        f"{field.header} adds up through each {'day' if piece.lead is None else 'run'}; the amount in each step is kept."
    )
    return np.where(follows[:, None], np.maximum(gain, 0), np.where(first_step[:, None], values, np.nan)), field
