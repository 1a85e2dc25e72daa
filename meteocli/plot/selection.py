"""Cutting out the times and the place to draw. Everything here is lazy, or reads as little as it can."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import between, step_of, time_attrs
from meteocli.data.blocks import block_length
from meteocli.data.geo import distance_km
from meteocli.data.kinds import is_grid, place_dims, select_stations, station_ids
from meteocli.data.times import format_span, format_time, parse_end
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.plot.request import Request
from meteocli.plot.style import plain

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    station_id: str | None
    lat: float
    lon: float
    elevation: float = np.nan
    name: str = ""

    @classmethod
    def of_station(cls, data: xr.Dataset, station_id: str) -> "Place":
        station = select_stations(data, [station_id]).isel(station=0)
        name = str(station["station_name"].item()) if "station_name" in station.coords else ""
        return cls(station_id, float(station["lat"]), float(station["lon"]), float(station["elevation"]), name)

    @property
    def title(self) -> str:
        if self.station_id is None:
            return self.position
        is_named = self.name not in ("", "nan", self.station_id)
        return f"{plain(self.name, 40)} ({plain(self.station_id, 20)})" if is_named else plain(self.station_id, 40)

    @property
    def heading(self) -> str:
        return f"Station {self.title}" if self.title == self.station_id else self.title

    @property
    def position(self) -> str:
        if np.isnan(self.lat + self.lon):
            return ""
        lon = (self.lon + 180) % 360 - 180
        height = "" if np.isnan(self.elevation) else f", {self.elevation:,.0f} m"
        return f"{abs(self.lat):.2f}°{'NS'[self.lat < 0]} {abs(lon):.2f}°{'EW'[lon < 0]}{height}"


def asked_places(request: Request) -> list[Place]:
    """The places of --station and --point."""
    places = [Place(None, *request.point)] if request.point else []
    networks = [data for data in request.datasets if not is_grid(data)]
    if request.stations and not networks:
        raise MeteoError("The data is a grid, so it has no stations.", "Give --point LAT,LON, or stations with --obs.")
    for station_id in request.stations:
        known = [data for data in reversed(networks) if station_id in station_ids(data)]
        places.append(Place.of_station((known or networks)[0], station_id))
    return places


def default_place(request: Request, names: Sequence[str]) -> Place:
    """The first of the stations with the most recent values."""
    data = next((data for data in request.datasets if not is_grid(data)), None)
    if data is None:
        raise UsageError("A grid has no stations, so name a place.", "Add --point LAT,LON.")
    counts = np.zeros(data.sizes["station"])
    if names := [name for name in names if name in data]:
        if "lead" in data.dims:
            shown = run_of(data, issue_of(request, data))
        else:
            shown = window(request, data, names, 240).isel(time=slice(-240, None))
        counts += sum(shown[name].count("time").values for name in names)
    if (obs := request.station_obs) is not None:
        counts = np.where(np.isin(station_ids(data), station_ids(obs)), counts + counts.max() + 1, counts)
    place = Place.of_station(data, station_ids(data)[counts.argmax()])
    if len(counts) > 1:
        log.info("Showing station %s, one of %d; --station picks another.", place.station_id, len(counts))
    return place


def at_place(data: xr.Dataset, place: Place) -> xr.Dataset | None:
    """One station, or the grid cell around the place; None where the data does not have it."""
    if not is_grid(data):
        ids = station_ids(data)
        return data.isel(station=ids.index(place.station_id)) if place.station_id in ids else None
    if "lat" not in data.coords:
        raise MeteoError("The projected grid does not give its cells' latitudes and longitudes.")
    lat, lon = (array.transpose(*place_dims(data)).values for array in xr.broadcast(data["lat"], data["lon"]))
    away = distance_km(lat, lon, place.lat, place.lon)
    row, column = np.unravel_index(away.argmin(), away.shape)
    around = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    diagonal = distance_km(lat[around], lon[around], lat[row, column], lon[row, column]).max()
    if not away[row, column] <= diagonal:
        return None
    return data.isel(dict(zip(place_dims(data), (row, column), strict=True)))


def window(request: Request, data: xr.Dataset, names: Sequence[str], steps: int | None) -> xr.Dataset:
    """The period asked for. With no start, it is the last `steps` up to the newest value; None is all of them."""
    end = request.time if request.end is None else request.end
    part = between(data, request.start, end)
    if not part.sizes["time"]:
        first, last = (format_time(stamp) for stamp in data["time"].values[[0, -1]])
        raise MeteoError("The data has no times in the period asked for.", f"It runs from {first} to {last} UTC.")
    if request.start is None and steps is not None:
        stop = _last_row(part, names) + 1 if end is None and names else part.sizes["time"]
        part = part.isel(time=slice(max(0, stop - steps), stop))
    return part.assign_attrs(time_attrs(data))


def _last_row(data: xr.Dataset, names: Sequence[str]) -> int:
    stop, length = data.sizes["time"], 1
    longest = block_length(data[names[0]].size // stop)
    while stop > 0:
        block = data.isel(time=slice(max(0, stop - length), stop))
        stop -= block.sizes["time"]
        has_value = [block[name].notnull().values.reshape(block.sizes["time"], -1).any(axis=1) for name in names]
        if len(rows := np.flatnonzero(np.any(has_value, axis=0))):
            return stop + int(rows[-1])
        length = min(length * 8, longest)
    return data.sizes["time"] - 1


def issue_of(request: Request, forecast: xr.Dataset) -> pd.Timestamp:
    """The newest issue by --time, among those that all the forecasts share if there are any."""
    issues = forecast.indexes["issue_time"]
    if request.time is not None:
        if issues[0] > parse_end(request.time):
            raise MeteoError(
                f"No forecast was issued by {format_time(parse_end(request.time))} UTC.",
                f"The first was issued at {format_time(issues[0])} UTC.",
            )
        issues = issues[issues <= parse_end(request.time)]
    shared = issues
    for other in request.forecasts.values():
        shared = shared.intersection(other.indexes["issue_time"])
    return (shared if len(shared) else issues).max()


def run_of(forecast: xr.Dataset, issue: pd.Timestamp) -> xr.Dataset:
    """One issue's leads, along their valid `time`."""
    return _along_time(forecast, forecast.sel(issue_time=issue), "lead")


def asked_run(request: Request, forecast: xr.Dataset) -> xr.Dataset:
    """The issue that --time picks, between --from and --to."""
    run = run_of(forecast, issue_of(request, forecast))
    if not (part := between(run, request.start, request.end)).sizes["time"]:
        first, last = (format_time(stamp) for stamp in run["time"].values[[0, -1]])
        raise MeteoError(
            f"The forecast runs from {first} to {last} UTC, outside the period asked for.",
            "Pick another issue with --time, or show one lead of every issue with --lead.",
        )
    return part


def with_lead(forecast: xr.Dataset, lead: pd.Timedelta) -> xr.Dataset:
    if lead not in forecast.indexes["lead"]:
        leads = [format_span(span) for span in forecast.indexes["lead"]]
        known = listing(leads) if len(leads) <= 12 else f"{listing(leads[:3])} and so on to {leads[-1]}"
        raise MeteoError(f"The forecast has no lead of {format_span(lead)}.", f"Its leads are {known}.")
    return forecast.sel(lead=[lead]).assign_attrs(time_attrs(forecast))


def at_lead(forecast: xr.Dataset, lead: pd.Timedelta) -> xr.Dataset:
    """Every issue's forecast for one lead, along their valid `time`."""
    return _along_time(forecast, with_lead(forecast, lead).isel(lead=0), "issue_time")


def _along_time(forecast: xr.Dataset, part: xr.Dataset, dim: str) -> xr.Dataset:
    valid = part["issue_time"].values + part["lead"].values
    part = part.assign_coords(time=(dim, valid)).swap_dims({dim: "time"})
    return part.assign_attrs(time_attrs(forecast))


def step_at(part: xr.Dataset) -> pd.Timedelta:
    """The step of the data that `part` was cut from, whose own times may be further apart."""
    return step_of(xr.Dataset(attrs=part.attrs))
