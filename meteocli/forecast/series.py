"""A data set as the arrays that models read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.data.axis import step_of, time_attrs
from meteocli.data.blocks import block_length, spans
from meteocli.data.flags import flag_delay, observed_by
from meteocli.data.kinds import is_grid, place_dims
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

    def at_places(self, places: slice) -> "Series":
        """Without the guidance."""
        values, delays = ({n: array[:, places] for n, array in part.items()} for part in (self.values, self.delays))
        return Series(self.times, self.step, values, delays, self.lat[places], self.lon[places])

    def by_places(self, compute: Callable[["Series"], np.ndarray]) -> np.ndarray:
        """`compute(self)`, a `time, place` array in which each place depends on itself alone."""
        return by_places(lambda span: compute(self.at_places(span)), len(self.times), self.places)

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
        return self.by_places(lambda part: np.logical_or.reduce([~np.isnan(part.values[name]) for name in names]))


def place_blocks(times: int, places: int) -> list[slice]:
    """Whole series that fit in memory together. All but the largest records are one block."""
    return spans(places, 8 * block_length(times))


def by_places(block: Callable[[slice], np.ndarray], times: int, places: int) -> np.ndarray:
    """The `time, place` array of which `block` gives any places. A large one lies on disk, each series in one run."""
    first, *others = place_blocks(times, places)
    start = block(first)
    if not others:
        return start
    result = spill.empty((places, len(start)), start.dtype).T
    result[:, first] = start
    for span in others:
        result[:, span] = block(span)
    return result


def load_series(data: xr.Dataset, names: Sequence[str], settled: bool = False) -> Series:
    """The variables `names`; an absent one is all gaps.

    `settled` applies every flag known by the last stamp, for training. Otherwise a flag that needed later values is
    left to `delays`, so that each forecast sees what was known at its issue time.
    """
    times = data["time"].values
    data = with_companions(data, names).assign_attrs(time_attrs(data))
    coords = {name: _per_place(data, name) for name in ("lat", "lon")}
    shape = (len(times), len(coords["lat"]))
    is_large = not is_grid(data) and len(place_blocks(*shape)) > 1
    values = {name: spill.empty(shape[::-1], "f4").T if is_large else np.empty(shape, "f4") for name in names}
    delays: dict[str, np.ndarray] = {}
    for span in spans(len(times), 2 * block_length(shape[1])):
        block = data.isel(time=span).compute()
        for name, array in values.items():
            if name not in data:
                array[span] = np.nan
                continue
            seen = observed_by(block, name, pd.Timestamp(times[-1]) if settled else None).reshape(-1, shape[1])
            array[span] = np.where(np.isfinite(seen), seen, np.nan)
            if not settled and (delay := flag_delay(block, name)) is not None:
                delays.setdefault(name, np.zeros(shape, delay.dtype))[span] = delay.reshape(-1, shape[1])
    return Series(times, step_of(data), values, delays, coords["lat"], coords["lon"])


def _per_place(data: xr.Dataset, name: str) -> np.ndarray:
    sizes = {dim: data.sizes[dim] for dim in place_dims(data)}
    array = data[name].variable if name in data.coords else xr.Variable((), np.nan)
    return array.set_dims(sizes).values.astype(float).ravel()
