"""Values on a regular time axis, brought to a longer step. None moves to a stamp before it was observed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from meteocli.data.spill import stacked
from meteocli.data.times import DAY, day_starts, parse_span, to_local
from meteocli.data.variables import describe, own_period

# The share of a period's values that each result needs. One missing hour can hold all of a day's rain.
NEEDED = {"total": 1.0, "max": 0.9, "min": 0.9, "state": 0.75, "direction": 0.75}
_SECOND = np.timedelta64(1, "s")
_DAY = DAY.to_timedelta64().astype("m8[s]")


@dataclass(frozen=True)
class Clock:
    """A regular axis without ends: a stamp every `step` from `origin`. From a day up, stamps are dates in `zone`."""

    step: np.timedelta64
    origin: np.datetime64
    zone: str = "UTC"
    day_ends: str = "24:00"

    @classmethod
    def local(cls, step: np.timedelta64, times: np.ndarray, zone: str, day_ends: str = "24:00") -> "Clock":
        """The axis that starts from midnight in `zone`: in winter time, if the clocks change between UTC `times`."""
        probes = pd.date_range(times.min(), times.max(), periods=25).floor("s")
        offset = (to_local(probes, zone) - probes).min().to_timedelta64()
        return cls(step, np.datetime64(0, "s") - offset.astype("m8[s]"), zone, day_ends)

    @property
    def daily(self) -> bool:
        return bool(self.step >= _DAY)

    def slots(self, times: np.ndarray) -> np.ndarray:
        """The number of the stamp that holds each time: the next one or, for a date, its period's."""
        since, step = (times - self.origin).astype("m8[s]", copy=False).view("i8"), self.step // _SECOND
        return since // step if self.daily else -(-since // step)

    def stamps(self, slots: np.ndarray) -> np.ndarray:
        return self.origin + slots * self.step

    def dates(self, times: np.ndarray) -> np.ndarray:
        """The date of the climate day in which, or at whose end, each UTC time falls."""
        until_midnight = DAY - pd.Timedelta(f"{self.day_ends}:00")
        return (to_local(times - _SECOND, self.zone) + until_midnight).floor("D").values.astype("M8[s]")


def covering(times: np.ndarray, source: Clock, target: Clock) -> np.ndarray:
    """The stamps of `target` that the regular `times` of `source` reach."""
    ends = times[[0, -1]]
    if target.daily and not source.daily:
        ends = target.dates(ends + np.array([0, 1]) * _SECOND)
    first, last = target.slots(ends)
    return target.stamps(np.arange(first, last + 1))


def is_sampled(name: str, target: Clock) -> bool:
    """Whether the value at each new stamp is kept as it is."""
    if own_period(name):
        return not adds_up(name, target)
    return describe(name).resampling in ("state", "direction") and not target.daily


def adds_up(name: str, target: Clock) -> bool:
    """Whether `name` is rain over a period of its own, of which a whole number make the step."""
    period = own_period(name)
    return bool(period and target.step > parse_span(period) and not target.step % parse_span(period))


def resample(name: str, values: np.ndarray, times: np.ndarray, source: Clock, target: Clock) -> tuple[np.ndarray, int]:
    """`values` (`time, place`) at the stamps of `covering`, and how many results were too incomplete to give."""
    stamps = covering(times, source, target)
    edges = np.append(stamps, stamps[-1] + target.step)
    how = describe(name).resampling
    if source.daily:
        edges = edges - _SECOND
    elif not target.daily:
        edges = edges - target.step
    else:
        edges = day_starts(edges, target.zone, target.day_ends).values
        if how in ("state", "direction") and target.day_ends == "24:00":
            edges = edges - _SECOND  # a reading at 00:00 belongs to its own date
    rows = (edges - times[0]) // source.step + 1  # period i is rows[i]:rows[i + 1], which may pass either end

    def take(index: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        taken = values.take(index, axis=0, mode="clip")
        taken[~((index >= 0) & (index < len(values)) & wanted)] = np.nan
        return taken

    if is_sampled(name, target):
        return stacked(lambda span: take(rows[1:][span] - 1), len(stamps), values.shape[1]), 0
    stride, rest = divmod(parse_span(own_period(name) or source.step), source.step)
    if rest:
        return stacked(lambda span: take(rows[span], False), len(stamps), values.shape[1]), 0
    lengths, uneven = np.divmod(np.diff(rows), stride)  # 6-hour totals cannot make a day of 23 hours
    within, usual_length, incomplete = np.arange(lengths.max()), int(np.median(lengths)), []

    def block(span: slice) -> np.ndarray:
        wanted = (within < lengths[span, None]) & (uneven[span, None] == 0)
        periods = take(rows[span, None] + (within + 1) * stride - 1, wanted)
        present = ~np.isnan(periods)
        count = present.sum(axis=1)
        enough = count >= NEEDED[how] * lengths[span, None]
        if how in ("state", "direction") and not source.daily and target.step == _DAY and len(within) >= 4:
            # A station that reports every third or sixth hour still covers the day evenly.
            quarters = np.add.reduceat(present, np.arange(4) * usual_length // 4, axis=1, dtype=int)
            enough |= (quarters == quarters[:, :1]).all(axis=1)
        incomplete.append(int((~enough & (count > 0)).sum()))
        return np.where(enough & (count > 0), _reduce(how, periods, count), np.nan).astype(values.dtype)

    return stacked(block, len(stamps), len(within) * values.shape[1]), sum(incomplete)


def _reduce(how: str, periods: np.ndarray, count: np.ndarray) -> np.ndarray:
    if how in ("max", "min"):
        return (np.fmax if how == "max" else np.fmin).reduce(periods, axis=1)
    if how == "direction":
        angle = np.radians(periods, dtype=float)
        east, north = np.nansum(np.sin(angle), axis=1), np.nansum(np.cos(angle), axis=1)
        return np.where(np.hypot(east, north) > 1e-6, np.degrees(np.arctan2(east, north)).round(6) % 360, np.nan)
    total = np.nansum(periods, axis=1, dtype=float)
    return total if how == "total" else total / np.maximum(count, 1)
