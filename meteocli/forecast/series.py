"""A data set as the arrays that models read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import step_of
from meteocli.data.flags import flag_delay, observed_by
from meteocli.data.kinds import place_dims
from meteocli.data.names import with_companions

if TYPE_CHECKING:
    from meteocli.forecast.guidance import Guidance


@dataclass(frozen=True)
class Series:
    """Observations as `time, place`, where a place is a station or a grid cell. Filled values are gaps."""

    times: np.ndarray
    step: pd.Timedelta
    values: dict[str, np.ndarray]
    delays: dict[str, np.ndarray]  # steps after which a value counts as flagged; 0 is never
    lat: np.ndarray
    lon: np.ndarray
    guidance: "Guidance | None" = None

    @property
    def places(self) -> int:
        return len(self.lat)

    def times_ahead(self, steps: int) -> np.ndarray:
        """The time axis, continued `steps` past its end."""
        return self.times[0] + np.arange(len(self.times) + steps) * self.step.to_timedelta64()

    def first_rows(self, count: int) -> "Series":
        values = {name: array[:count] for name, array in self.values.items()}
        return replace(self, times=self.times[:count], values=values)

    def at_rows(self, rows: np.ndarray | slice) -> "Series":
        values, delays = ({name: array[rows] for name, array in part.items()} for part in (self.values, self.delays))
        return replace(self, times=self.times[rows], values=values, delays=delays)

    def flagged_by(self, issue: int) -> "Series":
        """The rows up to `issue`, without the values that had been flagged by then."""
        values = {name: self.as_known(name, issue, issue + 1) for name in self.values}
        return replace(self, times=self.times[: issue + 1], values=values, delays={})

    def as_known(self, name: str, issue: int, length: int) -> np.ndarray:
        """Up to `length` rows that end at `issue`, without the values that had been flagged by then."""
        rows = slice(max(0, issue + 1 - length), issue + 1)
        values = self.values[name][rows]
        if name not in self.delays:
            return values
        delay, age = self.delays[name][rows], np.arange(len(values))[::-1, None]
        return np.where((delay > 0) & (delay <= age), np.nan, values)

    def any_observed(self, names: Sequence[str]) -> np.ndarray:
        return np.logical_or.reduce([~np.isnan(self.values[name]) for name in names])


def load_series(data: xr.Dataset, names: Sequence[str], settled: bool = False) -> Series:
    """The variables `names`; an absent one is all gaps.

    `settled` applies every flag known by the last stamp, for training. Otherwise a flag that needed later values is
    left to `delays`, so that each forecast sees what was known at its issue time.
    """
    times = data["time"].values
    data = with_companions(data, names).compute()
    coords = {name: _per_place(data, name) for name in ("lat", "lon")}
    shape = (len(times), len(coords["lat"]))
    values, delays = {}, {}
    for name in names:
        if name not in data:
            values[name] = np.full(shape, np.nan, np.float32)
            continue
        seen = observed_by(data, name, pd.Timestamp(times[-1]) if settled else None).reshape(shape)
        values[name] = np.where(np.isfinite(seen), seen, np.nan).astype(np.float32, copy=False)
        if not settled and (delay := flag_delay(data, name)) is not None:
            delays[name] = delay.reshape(shape)
    return Series(times, step_of(data), values, delays, coords["lat"], coords["lon"])


def _per_place(data: xr.Dataset, name: str) -> np.ndarray:
    sizes = {dim: data.sizes[dim] for dim in place_dims(data)}
    array = data[name].variable if name in data.coords else xr.Variable((), np.nan)
    return array.set_dims(sizes).values.astype(float).ravel()
