"""What a data set's time axis means: its step, its zone, and the period behind each stamp.

Below a day, a stamp is a UTC instant, and a total or extreme covers the step that ends there.
From a day up, a stamp is the date of the period's first day, in the data set's zone.
"""

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.times import DAY, HOUR, Span, When, day_starts, format_span, parse_end, parse_span, parse_time
from meteocli.data.times import to_local as _to_local
from meteocli.errors import MeteoError

TIME_ATTRS = ("time_step", "time_zone", "day_ends")


def step_of(data: xr.Dataset) -> pd.Timedelta:
    """The time between two observations; for forecasts, between the observations that they are for."""
    if data.sizes.get("time", 0) > 1:
        return pd.Timedelta(data["time"].values[1] - data["time"].values[0])
    if "time_step" in data.attrs:
        return parse_span(data.attrs["time_step"])
    if "lead" in data.dims:
        leads = data["lead"].values
        return pd.Timedelta(np.diff(leads).min() if len(leads) > 1 else leads[0]) or HOUR
    return HOUR


def zone_of(data: xr.Dataset) -> str:
    return str(data.attrs.get("time_zone", "UTC"))


def is_daily(data: xr.Dataset) -> bool:
    """Whether stamps are dates, each for a period of a day or more."""
    return bool(step_of(data) >= DAY)


def time_attrs(data: xr.Dataset) -> dict[str, str]:
    """The attributes that a result must inherit for its stamps to mean the same."""
    inherited = {name: data.attrs[name] for name in TIME_ATTRS if name in data.attrs}
    return inherited | {"time_step": format_span(step_of(data))}


def period_bounds(data: xr.Dataset, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The UTC start and end of the period behind each stamp. A value is known from its end on."""
    step = step_of(data).to_timedelta64()
    if not is_daily(data):
        return stamps - step, stamps
    zone, day_ends = zone_of(data), data.attrs.get("day_ends", "24:00")
    return day_starts(stamps, zone, day_ends).values, day_starts(stamps + step, zone, day_ends).values


def local_stamps(data: xr.Dataset, stamps: np.ndarray, zone: str | None = None) -> pd.DatetimeIndex:
    """Stamps as people there would say them: clock times in the zone, or dates as they are."""
    return pd.DatetimeIndex(stamps) if is_daily(data) else _to_local(stamps, zone or zone_of(data))


def count_steps(span: Span, step: pd.Timedelta, option: str) -> int:
    """A span as a whole number of steps."""
    length = parse_span(span)
    if length % step:
        raise MeteoError(
            f"{option} {format_span(length)} is not a whole number of the data's {format_span(step)} steps.",
            f"Use a multiple of {format_span(step)}.",
        )
    return int(length // step)


def between(data: xr.Dataset, start: When | None, end: When | None, dim: str = "time") -> xr.Dataset:
    """The part from `start` through `end`, either of which may be open. It may be empty."""
    first = None if start is None else parse_time(start)
    last = None if end is None else parse_end(end)
    return data.sel({dim: slice(first, last)})
