"""Adding new observations or forecasts to an archive."""

import logging

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import is_daily, step_of, zone_of
from meteocli.data.flags import is_checked
from meteocli.data.kinds import is_forecast, is_grid, kind_name, place_dims, station_ids
from meteocli.data.times import format_span, format_time
from meteocli.errors import MeteoError, listing

log = logging.getLogger(__name__)
MAX_VALUES = 2_000_000_000  # times × places of one variable
_ELSEWHERE = "Write to another file."


def merge(archive: xr.Dataset, new: xr.Dataset) -> xr.Dataset:
    """Both data sets over all their times, stations and variables. Where both have a value, the new one is kept."""
    _check_compatible(archive, new)
    axes = _joint_axes(archive, new)
    merged: dict[str, xr.Variable] = {}
    for part in (archive, new):
        positions = {dim: axis.get_indexer(_labels(part, dim)) for dim, axis in axes.items()}
        for name, array in part.variables.items():
            if name not in axes and name != "station_id":
                merged[str(name)] = _overlay(str(name), merged.get(str(name)), array, positions, axes)
    coords = {dim: axis.values for dim, axis in axes.items() if dim != "station"}
    result = xr.Dataset(merged, coords, archive.attrs | new.attrs)
    if "station" in axes:
        result = result.assign_coords(station_id=("station", np.array(axes["station"].tolist())))
    history = [part.attrs["history"] for part in (archive, new) if "history" in part.attrs]
    result.attrs["history"] = "\n".join(dict.fromkeys("\n".join(history).splitlines()))
    return result.set_coords([name for name in merged if name in archive.coords or name in new.coords])


def _labels(data: xr.Dataset, dim: str) -> pd.Index:
    return pd.Index(station_ids(data)) if dim == "station" else data.indexes[dim]


def _joint_axes(archive: xr.Dataset, new: xr.Dataset) -> dict[str, pd.Index]:
    axes = {dim: _labels(archive, dim).union(_labels(new, dim), sort=False) for dim in place_dims(archive)}
    if is_forecast(archive):
        return axes | {dim: _labels(archive, dim).union(_labels(new, dim)) for dim in ("issue_time", "lead")}
    step = step_of(archive)
    first = min(archive.indexes["time"][0], new.indexes["time"][0])
    last = max(archive.indexes["time"][-1], new.indexes["time"][-1])
    if (last - first) // step * np.prod([len(axis) for axis in axes.values()], dtype=float) > MAX_VALUES:
        raise MeteoError(
            f"The archive would run from {format_time(first)} to {format_time(last)}, "
            f"over {MAX_VALUES:,} values a variable.",
            "Check the new dates, or start another archive.",
        )
    return axes | {"time": pd.date_range(first, last, freq=step, unit="ns")}


def _overlay(
    name: str, under: xr.Variable | None, over: xr.Variable, positions: dict[str, np.ndarray], axes: dict[str, pd.Index]
) -> xr.Variable:
    if not over.dims:
        return over
    values = over.values.astype(object) if over.dtype.kind == "U" else over.values
    if under is None:
        gap = {"f": np.nan, "M": np.datetime64("NaT", "ns"), "O": ""}.get(values.dtype.kind, 0)
        under = xr.Variable(over.dims, np.full([len(axes[str(dim)]) for dim in over.dims], gap, values.dtype))
    where = np.ix_(*[positions[str(dim)] for dim in over.dims])
    is_gap = values == "" if values.dtype.kind == "O" else pd.isna(values)
    earlier = under.values[where]
    if values.dtype.kind == "f":
        replaced = np.argwhere(~is_gap & ~np.isnan(earlier) & (earlier != values.astype(earlier.dtype)))
        if len(replaced):
            at = tuple(replaced[0])
            labels = (axes[dim][positions[dim][i]] for dim, i in zip(map(str, over.dims), at, strict=True))
            example = f"{earlier[at]:g} by {values[at]:g} at {listing(labels)}"
            log.warning("Archived values of %s replaced: %s (such as %s)", name, f"{len(replaced):,}", example)
    under.values[where] = np.where(is_gap, earlier, values)
    under.attrs.update(over.attrs)
    return under


def _check_compatible(archive: xr.Dataset, new: xr.Dataset) -> None:
    if kind_name(archive) != kind_name(new):
        raise MeteoError(f"The archive holds {kind_name(archive)}, not {kind_name(new)}.", _ELSEWHERE)
    if is_checked(archive) or is_checked(new):
        raise MeteoError("Checked data cannot be appended to.", "Append to the unchecked archive, then run qc on that.")
    if is_grid(archive) and not all(
        dim in new.indexes and archive.indexes[dim].equals(new.indexes[dim]) for dim in place_dims(archive)
    ):
        raise MeteoError("The archive is on another grid.", _ELSEWHERE)
    step = step_of(archive)
    if step != step_of(new):
        raise MeteoError(
            f"The archive has a step of {format_span(step)}, and the new data of {format_span(step_of(new))}.",
            f"Ingest with --step {format_span(step)}, or write to another file.",
        )
    days = [(zone_of(part), part.attrs.get("day_ends", "24:00")) for part in (archive, new)]
    if is_daily(archive) and days[0] != days[1]:
        raise MeteoError(
            "The archive's days end at {1} {0}, and the new ones at {3} {2}.".format(*days[0], *days[1]),
            "Ingest with the archive's --tz and --day-ends.",
        )
    if is_forecast(archive):
        if archive.attrs.get("model") != new.attrs.get("model"):
            models = f"{archive.attrs.get('model')}, not of {new.attrs.get('model')}"
            raise MeteoError(f"The archive holds forecasts of {models}.", _ELSEWHERE)
    elif (new.indexes["time"][0] - archive.indexes["time"][0]) % step:
        raise MeteoError("The new stamps fall between the archive's.", "Ingest with the archive's --tz and --step.")
