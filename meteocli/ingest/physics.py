"""What only the weather itself can tell: winds, the kind of pressure, and the clock."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.data.axis import step_of
from meteocli.data.times import HOUR
from meteocli.errors import listing
from meteocli.ingest.job import AmbiguousError, Job, Piece

_SOLAR_PEAK = 14.5  # the hour at which the daily wave of temperature, and of ozone, crests
_CLOCK_TOLERANCE = 3.0  # hours
_LOPSIDED = 0.08  # of the daily wave; a week of real temperatures has 0.1 to 0.5


def mask_calm_bearings(piece: Piece) -> None:
    """Direction 0 at speed 0 is the code for calm, not a north wind."""
    if {"wind_speed", "wind_direction"} <= set(piece.values):
        direction = piece.values["wind_direction"]
        direction[(direction == 0) & (piece.values["wind_speed"] == 0)] = np.nan


def with_wind(data: xr.Dataset, job: Job) -> xr.Dataset:
    """Speed and direction from a model's components."""
    if not {"eastward_wind", "northward_wind"} <= set(data.data_vars):
        return data
    east, north = data["eastward_wind"].variable, data["northward_wind"].variable
    ways: dict[str, Callable] = {"wind_speed": np.hypot, "wind_direction": _bearing}
    derived = {
        name: (east.dims, spill.apply(way, east.values, north.values)) for name, way in ways.items() if name not in data
    }
    if derived:
        job.summary.note(f"{listing(derived)}: computed from the wind's components.")
    return data.assign(derived)


def _bearing(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.where(np.hypot(east, north) > 0, np.degrees(np.arctan2(-east, -north)) % 360, np.nan)


def _has_values(array: xr.DataArray) -> np.ndarray:
    """For each station."""
    values = array.values.reshape(-1, array.shape[-1])
    return ~np.isnan(np.fmax.reduce(values, axis=0))


def sort_pressures(data: xr.Dataset, job: Job) -> xr.Dataset:
    """Move a station's pressure to the other kind where, at its height, it can only be that."""
    if "station" not in data.dims:
        return data
    # The standard atmosphere. Weather moves pressure by less than 40 hPa for all but hours at a time.
    at_station = 1013.25 * (1 - 2.25577e-5 * np.clip(data["elevation"].values, -500, 9000)) ** 5.25588
    levels = {"pressure": at_station, "sea_level_pressure": np.full_like(at_station, 1013.25)}
    for name, other in (("pressure", "sea_level_pressure"), ("sea_level_pressure", "pressure")):
        if name not in data or f"{name}_qc" in data or any(name == told for told, _ in job.mapping.values()):
            continue
        values = data[name].values.reshape(-1, data.sizes["station"])
        usual = pd.DataFrame(values[:: 1 + len(values) // 2000]).median().values
        wrong = (np.abs(usual - levels[name]) > 45) & (np.abs(usual - levels[other]) < 20)
        if other in data:
            wrong &= ~_has_values(data[other])
        if wrong.any():
            given = data[name].values
            kept = data[other].values if other in data else np.broadcast_to(given.dtype.type(np.nan), given.shape)
            data = data.assign({other: (data[name].dims, spill.apply(partial(np.where, wrong), given, kept))})
            given[..., wrong] = np.nan
            job.summary.warn(
                f"At {listing(data['station_id'].values[wrong], 5)}, {name} fits the station's height only as {other}, "
                f"and is stored as that. To keep it, use --map COLUMN={name}."
            )
            return data if _has_values(data[name]).any() else data.drop_vars(name)
    return data


def check_clock(data: xr.Dataset, job: Job, may_stop: bool) -> None:
    """Warn when the daily cycle peaks far from the afternoon; stop if it is plainly local time taken for UTC."""
    name = next((name for name in ("temperature", "ozone") if name in data), None)
    if not name or "station" not in data.dims or "time" not in data.dims or step_of(data) > 6 * HOUR:
        return
    per_day = int(24 * HOUR // step_of(data))
    days = min(data.sizes["time"] // per_day, 400)
    placed = np.flatnonzero(np.isfinite(data["lon"].values) & (np.abs(data["lat"].values) < 66))[:50]
    if days < 2 or not len(placed):
        return
    values = data[name].values[: days * per_day, placed].reshape(days, per_day, -1)
    present = ~np.isnan(values)
    count = present.sum(axis=1, keepdims=True)
    departure = np.where(
        present & (count >= 4), values - np.nansum(values, axis=1, keepdims=True) / np.maximum(count, 1), 0
    )
    lon = data["lon"].values[placed]
    solar = (data["time"].values[:per_day].astype("M8[s]").view("i8") % 86400 / 3600)[:, None] + lon / 15
    waves = (departure * np.exp(2j * np.pi * (solar - _SOLAR_PEAK) / 24)).sum(axis=1)
    late = np.angle(waves.sum()) * 12 / np.pi
    cycle_is_clear = abs(waves.sum()) > 0.6 * np.abs(waves).sum() > 0.25 * np.abs(departure).sum()
    if not cycle_is_clear or abs(late) <= _CLOCK_TOLERANCE:
        return
    offset = np.median(lon) / 15
    peak = f"{name} peaks at {round(_SOLAR_PEAK + late) % 24:02}:00 by the sun, not in the afternoon"
    # Sunlit air warms fast and cools slowly, which adds a half-day wave that crests two hours before the daily one.
    lopsided = (departure * np.exp(4j * np.pi * (solar - _SOLAR_PEAK - late + 2) / 24)).sum().real / abs(waves.sum())
    is_local = abs((late - offset + 12) % 24 - 12) < _CLOCK_TOLERANCE
    if may_stop and name == "temperature" and per_day >= 8 and days >= 7 and is_local and lopsided > _LOPSIDED:
        raise AmbiguousError(
            f"The times name no zone, and look like local time: read as UTC, {peak}.",
            f"Give their zone, by name or like --tz {round(offset):+03}:00. If they are UTC after all: --tz UTC",
        )
    job.summary.warn(
        f"{peak}, so the times seem to be read in the wrong zone. "
        f"Check --tz: local time there is near {round(offset):+03}:00."
    )
