"""Times as the people at the stations say them, in titles and along an axis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from meteocli.data.times import DAY, HOUR, format_span, parse_zone, to_local

Stamp = np.datetime64 | pd.Timestamp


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
        locator = AutoDateLocator(zone, minticks=4, maxticks=13)
        formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
        at_turn = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone, formats, None, at_turn, show_offset=False))
        axes.set_xlim(first, last)  # type: ignore[arg-type]
        axes.set_xlabel("Date" if self.daily else f"Time ({self.zone})")

    @property
    def _zone(self) -> str:
        return "" if self.daily else f" {self.zone}"

    def _dated(self, stamp: Stamp) -> str:
        local = self.local(stamp)
        return f"{local.day} {local:%b %Y}" + ("" if self.daily else f" {local:%H:%M}")
