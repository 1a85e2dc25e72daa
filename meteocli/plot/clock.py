"""Times as the people at the stations say them, in titles and along an axis."""

import datetime as dt
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from meteocli.data.times import DAY, HOUR, format_span, parse_zone, to_local
from meteocli.plot import style

Stamp: TypeAlias = np.datetime64 | pd.Timestamp
_TICKS = 12


@dataclass(frozen=True)
class Clock:
    zone: str
    daily: bool  # stamps are dates, which no zone shifts

    def local(self, stamp: Stamp) -> pd.Timestamp:
        return pd.Timestamp(stamp) if self.daily else to_local(pd.DatetimeIndex([stamp]), self.zone)[0]

    def short(self, stamp: Stamp) -> str:
        local = self.local(stamp)
        return f"{local:%a} {local.day} {local:%b}" + ("" if self.daily else f" {local:%H:%M}")

    def full(self, stamp: Stamp) -> str:
        return self._dated(stamp) + self._zone

    def period(self, first: Stamp, last: Stamp) -> str:
        return self.full(last) if first == last else f"{self._dated(first)} to {self.full(last)}"

    def lead(self, span: np.timedelta64 | pd.Timedelta) -> str:
        length = pd.Timedelta(span)
        if self.daily:
            return f"+{length / DAY:g} d"
        return f"+{format_span(length)}" if length % HOUR else f"+{length / HOUR:g} h"

    def mark(self, axes: Axes, first: Stamp, last: Stamp) -> None:
        """Make the x axis a time axis. Values are drawn at their UTC times, so a clock change bends no line."""
        zone = parse_zone("UTC" if self.daily else self.zone)
        locator = _round_times(pd.Timedelta(last - first) / _TICKS, zone, self.daily)
        usual, at_turn = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M"], ["%Y", "%Y", *["%d %b"] * 2, *["%H:%M"] * 2]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(locator, zone, usual, None, at_turn, show_offset=False)
        )
        axes.set_xlim(*dates.date2num([first, last]))
        axes.set_xlabel("Date" if self.daily else f"Time ({self._zone.strip()})")

    @property
    def _zone(self) -> str:
        return "" if self.daily else f" {'UTC' * (self.zone[0] in '+-')}{style.plain(self.zone)}"

    def _dated(self, stamp: Stamp) -> str:
        local = self.local(stamp)
        return f"{local.day} {local:%b %Y}" + ("" if self.daily else f" {local:%H:%M}")


def _round_times(apart: pd.Timedelta, zone: dt.tzinfo, daily: bool) -> dates.DateLocator:
    """Ticks at least that far apart. matplotlib's own choice crowds the turn of a month."""
    for minutes in () if daily else (1, 5, 10, 30):
        if apart <= pd.Timedelta(minutes=minutes):
            return dates.MinuteLocator(range(0, 60, minutes), tz=zone)
    for hours in () if daily else (1, 3, 6, 12):
        if apart <= hours * HOUR:
            return dates.HourLocator(range(0, 24, hours), tz=zone)
    for days in (1, 2, 3, 7, 14):
        if apart <= days * DAY:
            return dates.DayLocator(interval=days, tz=zone)
    for months in (1, 2, 3, 6):
        if apart <= 32 * months * DAY:
            return dates.MonthLocator(range(1, 13, months), tz=zone)
    return dates.YearLocator(next(years for years in (1, 2, 5, 10, 20, 50) if apart / DAY <= 366 * years), tz=zone)
