"""Adding new observations or forecasts to an archive."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import is_daily, step_of, zone_of
from meteocli.data.blocks import block_length, spans
from meteocli.data.flags import is_checked
from meteocli.data.kinds import is_forecast, is_grid, kind_name, place_dims, station_ids
from meteocli.data.lazy import Lazy
from meteocli.data.times import format_span, format_time
from meteocli.errors import MeteoError, listing

log = logging.getLogger(__name__)
MAX_SPARSE_VALUES = 2_000_000_000  # times × places; past this, most of them must come from the input
_HISTORY_ENDS = 10, 90  # lines kept from the start and the end, or an hourly job would swamp the header
_ELSEWHERE = "Write to another file."


def merge(archive: xr.Dataset, new: xr.Dataset) -> xr.Dataset:
    """Both data sets over all their times, stations and variables. Where both have a value, the new one is kept.

    Values are read when they are used.
    """
    _check_compatible(archive, new)
    axes, parts = _joint_axes(archive, new), (archive, new)
    names = dict.fromkeys(name for part in parts for name in _carried(part))
    merged = {name: _overlaid(name, [part for part in parts if name in part.variables], axes) for name in names}
    coords = {dim: axis.values for dim, axis in axes.items() if dim != "station"}
    result = xr.Dataset(merged, coords, archive.attrs | new.attrs)
    if "station" in axes:
        result = result.assign_coords(station_id=("station", np.array(axes["station"].tolist())))
    result.attrs["history"] = _joint_history(parts)
    return result.set_coords([name for name in merged if name in archive.coords or name in new.coords])


def adds_anything(archive: xr.Dataset, new: xr.Dataset) -> bool:
    """Whether `merge` would differ from the archive. It warns of the archived values that would be replaced."""
    axes = {dim: _labels(new, dim) for dim in _joint_axes(archive, new)}
    adds = not all(axis.isin(_labels(archive, dim)).all() for dim, axis in axes.items())
    for name, array in _carried(new).items():
        if name not in archive.variables or not array.dims:
            adds |= name not in archive.variables
            continue
        archived, replaced, example = _overlaid(name, [archive], axes), 0, ""
        for span in spans(len(array), block_length(array.size // len(array))):
            earlier = archived[span].values
            values = array[span].values.astype(earlier.dtype)
            differs = ~_is_gap(values) & (values != earlier)
            adds |= bool(differs.any())
            if values.dtype.kind == "f" and (differs := differs & ~np.isnan(earlier)).any():
                at, replaced = np.unravel_index(differs.argmax(), differs.shape), replaced + int(differs.sum())
                labels = (axes[str(dim)][i] for dim, i in zip(array.dims, (at[0] + span.start, *at[1:]), strict=True))
                example = example or f"{earlier[at]:g} by {values[at]:g} at {listing(labels)}"
        if replaced:
            log.warning("Archived values of %s replaced: %s (such as %s)", name, f"{replaced:,}", example)
    return adds


def _carried(data: xr.Dataset) -> dict[str, xr.Variable]:
    return {str(name): array for name, array in data.variables.items() if name not in (*data.dims, "station_id")}


def _joint_history(parts: Sequence[xr.Dataset]) -> str:
    lines = list(dict.fromkeys(line for part in parts for line in part.attrs.get("history", "").splitlines()))
    head, tail = _HISTORY_ENDS
    return "\n".join([*lines[:head], "...", *lines[-tail:]] if len(lines) > head + tail + 1 else lines)


def _labels(data: xr.Dataset, dim: str) -> pd.Index:
    return pd.Index(station_ids(data)) if dim == "station" else data.indexes[dim]


def _joint_axes(archive: xr.Dataset, new: xr.Dataset) -> dict[str, pd.Index]:
    axes = {dim: _labels(archive, dim).union(_labels(new, dim), sort=False) for dim in place_dims(archive)}
    if is_forecast(archive):
        return axes | {dim: _labels(archive, dim).union(_labels(new, dim)) for dim in ("issue_time", "lead")}
    step = step_of(archive)
    first = min(archive.indexes["time"][0], new.indexes["time"][0])
    last = max(archive.indexes["time"][-1], new.indexes["time"][-1])
    given = sum(math.prod(part.sizes[dim] for dim in ("time", *axes)) for part in (archive, new))
    if (last - first) // step * math.prod(map(len, axes.values())) > max(MAX_SPARSE_VALUES, 2 * given):
        raise MeteoError(
            f"The archive would run from {format_time(first)} to {format_time(last)}, "
            f"over {MAX_SPARSE_VALUES:,} values a variable, most of them empty.",
            "Check the new dates, or start another archive.",
        )
    return axes | {"time": pd.date_range(first, last, freq=step, unit="ns")}


def _overlaid(name: str, parts: Sequence[xr.Dataset], axes: Mapping[str, pd.Index]) -> xr.Variable:
    last = parts[-1].variables[name]
    if not last.dims:
        return last
    attrs = {key: value for part in parts for key, value in part.variables[name].attrs.items()}
    layers = [
        (part.variables[name], [_labels(part, str(dim)).get_indexer(axes[str(dim)]) for dim in last.dims])
        for part in parts
    ]
    overlay = _Overlay(layers).variable(last.dims, attrs)
    return overlay.compute() if last.ndim == 1 else overlay


class _Overlay(Lazy):
    """Each layer is a variable and, along each axis, its own position for each of the result's, or -1."""

    def __init__(self, layers: list[tuple[xr.Variable, list[np.ndarray]]]) -> None:
        self.layers, (lowest, positions) = layers, layers[0]
        self.shape, self.dtype = (
            tuple(map(len, positions)),
            np.dtype(object) if lowest.dtype.kind == "U" else lowest.dtype,
        )

    def read(self, key: tuple) -> np.ndarray:
        shape = [axis[index].shape for axis, index in zip(self.layers[0][1], key, strict=True)]
        gap = {"f": np.nan, "M": np.datetime64("NaT", "ns"), "O": ""}.get(self.dtype.kind, 0)
        result, is_bare = np.full([math.prod(size) for size in shape], gap, self.dtype), True
        for array, positions in self.layers:
            wanted = [np.atleast_1d(axis[index]) for axis, index in zip(positions, key, strict=True)]
            there = [axis[axis >= 0] for axis in wanted]
            if all(map(len, there)):
                around = array[tuple(slice(axis.min(), axis.max() + 1) for axis in there)].values
                values = around[_outer([axis - axis.min() for axis in there])].astype(self.dtype, copy=False)
                here = _outer([np.flatnonzero(axis >= 0) for axis in wanted])
                result[here], is_bare = values if is_bare else np.where(_is_gap(values), result[here], values), False
        return result.reshape(sum(shape, ()))


def _outer(axes: Sequence[np.ndarray]) -> tuple:
    """`np.ix_`, or slices where they do the same, since those are many times faster."""
    if all((np.diff(axis) == 1).all() for axis in axes):
        return tuple(slice(axis[0], axis[-1] + 1) for axis in axes)
    return np.ix_(*axes)


def _is_gap(values: np.ndarray) -> np.ndarray:
    return values == "" if values.dtype.kind == "O" else pd.isna(values)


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
