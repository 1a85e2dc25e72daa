"""One forecast as tables that a forecaster can read out."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.cli import console
from meteocli.cli.tables import print_rows
from meteocli.data.axis import is_daily, local_stamps, period_bounds, step_of, zone_of
from meteocli.data.kinds import is_grid, station_ids, unit_of, valid_times
from meteocli.data.names import DATA_AGE, weather_names
from meteocli.data.times import DAY, HOUR, format_span
from meteocli.data.units import symbol
from meteocli.data.variables import describe

_BARS = "▁▂▃▄▅▆▇█"
_SPARKLINE_WIDTH = 24
_MOST_STATIONS_IN_DETAIL = 4
_MOST_DAY_COLUMNS = 7
_STALE = pd.Timedelta(hours=3)


def show_forecast(forecast: xr.Dataset, zone: str | None) -> None:
    zone, daily = zone or zone_of(forecast), is_daily(forecast)
    stamps = local_stamps(forecast, valid_times(forecast)[0], zone)
    issued = local_stamps(forecast, forecast["issue_time"].values, zone)[0]
    since = f"{issued:%a %Y-%m-%d}" if daily else f"{issued:%a %Y-%m-%d %H:%M} {zone}"
    known = pd.Timestamp(period_bounds(forecast, forecast["issue_time"].values)[1][0])
    lapsed = pd.Timestamp.now("UTC").tz_convert(None) - known
    console.show_heading(f"{forecast.attrs['model']} forecast from observations up to {since}")
    if lapsed > max(_STALE, step_of(forecast)):
        console.show_heading(f"That was {_about(lapsed)} ago: this is not a forecast from now.", "yellow")
    one, names = forecast.isel(issue_time=0), weather_names(forecast)
    labels = [f"{stamp:%a %d %b}" if daily else f"{stamp:%a %d %H:%M}" for stamp in stamps]
    if is_grid(one):
        print_rows([{"valid": label} | _over_grid(one.isel(lead=lead), names) for lead, label in enumerate(labels)])
        return
    ids = station_ids(one)
    if len(ids) <= _MOST_STATIONS_IN_DETAIL:
        for name in names:
            columns = {station: _by_lead(one.isel(station=index), name) for index, station in enumerate(ids)}
            rows = [
                {"valid": label} | {s: cells[lead] for s, cells in columns.items()} for lead, label in enumerate(labels)
            ]
            extra = ", with the 10–90% range" if f"{name}_p10" in one else ""
            extra += " and the chance" if f"{name}_probability" in one else ""
            print_rows(rows, title=f"\n{_title(one, name)}{extra}")
    for name in names:
        kind = {"total": "total", "direction": "first and last"}.get(describe(name).resampling, "high / low")
        rows = [_overview(one.isel(station=index), name, stamps, daily) for index in range(len(ids))]
        print_rows(rows, title=f"\n{_title(one, name)}" + ("" if daily else f": {kind} of each day's forecast hours"))
    if len(ids) > _MOST_STATIONS_IN_DETAIL:
        console.note("For every lead and its range, add --station ID.")


def _title(forecast: xr.Dataset, name: str) -> str:
    unit = symbol(unit_of(forecast, name))
    return describe(name).label + (f" ({unit})" if unit else "")


def _digits(unit: str) -> int:
    return {"degree": 0, "%": 0, "ug m-3": 0, "inch": 2, "inHg": 2}.get(unit, 1)


def _number(value: float, unit: str) -> str:
    return "–" if np.isnan(value) else f"{value:z.{_digits(unit)}f}"


def _by_lead(station: xr.Dataset, name: str) -> list[str]:
    def texts(variable: str) -> list[str]:
        numbers = [_number(value, unit_of(station, name)) for value in station[variable].values]
        return [number.rjust(max(map(len, numbers))) for number in numbers]

    cells = texts(name)
    if np.isnan(station[name].values).all():
        return cells
    if f"{name}_p10" in station:
        ranges = zip(cells, texts(f"{name}_p10"), texts(f"{name}_p90"), strict=True)
        cells = [f"{centre} ({low} to {high})" for centre, low, high in ranges]
    if f"{name}_probability" in station:
        cells = [
            f"{cell} {chance:4.0%}" for cell, chance in zip(cells, station[f"{name}_probability"].values, strict=True)
        ]
    return [f"{cell} " for cell in cells]


def _overview(station: xr.Dataset, name: str, stamps: pd.DatetimeIndex, daily: bool) -> dict[str, Any]:
    values, unit, resampling = station[name].values, unit_of(station, name), describe(name).resampling
    age = float(station[DATA_AGE])
    row = {"station": str(station["station_id"].values), "data age": "no data" if np.isnan(age) else _about(age * HOUR)}
    # A total that ends at midnight fell the day before.
    days = (stamps - pd.Timedelta(seconds=1) if resampling == "total" and not daily else stamps).normalize()
    for day in days.unique()[:_MOST_DAY_COLUMNS]:
        part, hours = values[days == day], stamps[days == day]
        whole = daily or (len(stamps) > 1 and len(part) * (stamps[1] - stamps[0]) >= DAY - HOUR)
        first, last = hours[0].hour, hours[-1].hour
        if resampling == "total":
            first, last = (hours[0] - step_of(station)).hour, last or 24
        heading = f"{day:%a %d}" + ("" if whole else f" {first:02}–{last:02}h")
        if daily or resampling == "total":
            numbers = [part.sum()]
        else:
            numbers = [part[0], part[-1]] if resampling == "direction" else [part.max(), part.min()]
        row[heading] = " / ".join(_number(number, unit) for number in numbers)
    return row | ({} if resampling == "direction" else {"course": _sparkline(values.round(_digits(unit)))})


def _over_grid(lead: xr.Dataset, names: list[str]) -> dict[str, str]:
    cells = {}
    for name in names:
        values = lead[name].values[~np.isnan(lead[name].values)]
        numbers = np.percentile(values, [0, 50, 100]) if len(values) else [np.nan]
        cells[f"{_title(lead, name)}: lowest / median / highest"] = " / ".join(
            _number(x, unit_of(lead, name)) for x in numbers
        )
    return cells


def _sparkline(values: np.ndarray) -> str:
    if np.isnan(values).any():
        return ""
    means = np.array([part.mean(dtype=float) for part in np.array_split(values, min(len(values), _SPARKLINE_WIDTH))])
    heights = (means - means.min()) / (np.ptp(means) or 1)
    return "".join(_BARS[round(height * (len(_BARS) - 1))] for height in heights)


def _about(age: pd.Timedelta) -> str:
    if age < pd.Timedelta(seconds=30):
        return "0h"
    return format_span(age.round("D" if age >= 3 * DAY else "h" if age >= 2 * HOUR else "min"))
