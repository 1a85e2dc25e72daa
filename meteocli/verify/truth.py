"""The observations of one variable at the places verified, and the two references made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import flags
from meteocli.data.axis import is_daily, local_stamps, step_of
from meteocli.data.blocks import block_length, spans
from meteocli.data.persistence import LOOK_BACK_DAYS, persistence, steps_per_day
from meteocli.data.times import DAY, format_time
from meteocli.data.variables import describe
from meteocli.verify.places import Placed
from meteocli.workers import workers

CLIMATE_DAYS = 10  # the fewest days that make a mean
CLIMATE_YEARS = 30


class Truth:
    """Times are rows of the observations' regular axis."""

    def __init__(self, obs: xr.Dataset, name: str, places: xr.Dataset) -> None:
        self.name, self.placed = name, Placed.at(obs, places)
        self.stamps, self.step = obs["time"].values, step_of(obs)
        self.local = local_stamps(obs, self.stamps)
        self.circular = describe(name).resampling == "direction"

    def rows_of(self, times: np.ndarray) -> np.ndarray:
        """The row stamped at each time, or -1."""
        rows, rest = np.divmod(times - self.stamps[0], self.step.to_timedelta64())
        return np.where((rows >= 0) & (rows < len(self.stamps)) & (rest == np.timedelta64(0, "s")), rows, -1)

    def known_rows(self, issues: np.ndarray) -> np.ndarray:
        """The last row known at each issue time; negative before the record. A day under way is not known yet."""
        rows, rest = np.divmod(issues - self.stamps[0], self.step.to_timedelta64())
        return rows - ((rest > np.timedelta64(0, "s")) & is_daily(self.placed.data))

    def window(self, first: int, stop: int) -> "Window":
        return Window(self, first, self.placed.data.isel(time=slice(max(first, 0), stop)))

    def history(self, issues: np.ndarray, stop: int) -> "Window":
        """From as far back as persistence looks."""
        return self.window(int(issues.min()) - LOOK_BACK_DAYS * steps_per_day(self.step), stop)


class Window:
    """A stretch of rows in memory, which may start before the record does."""

    def __init__(self, truth: Truth, first: int, data: xr.Dataset) -> None:
        self._truth, self._first, self._data = truth, first, data
        self._observed = self._placed(flags.observed(data, truth.name))

    def observed(self, rows: np.ndarray) -> np.ndarray:
        return self._observed[rows - self._first]

    def flagged(self, rows: np.ndarray) -> np.ndarray | None:
        """Where there is no truth because the value was flagged or filled."""
        if f"{self._truth.name}_qc" not in self._data:
            return None
        marked = self._placed(self._data[f"{self._truth.name}_qc"].values != 0) > 0
        return (marked & np.isnan(self._observed))[rows - self._first]

    def persistence(self, issues: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """The last day repeated, as it was known at each issue time: a flag that came later hides nothing."""

        def repeat(values: np.ndarray) -> np.ndarray:
            return persistence(values, issues - self._first, leads, steps_per_day(self._truth.step))

        delay = flags.flag_delay(self._data, self._truth.name)
        if delay is None:
            return repeat(self._observed)
        unflagged = self._placed(flags.observed_by(self._data, self._truth.name))
        flagged_at = self._placed(delay) + np.arange(len(unflagged), dtype=np.float32)[:, None]
        still_unflagged = issues - self._first < repeat(np.where(np.isnan(unflagged), np.nan, flagged_at)).T
        return np.where(still_unflagged.T, repeat(unflagged), repeat(self._observed))

    def _placed(self, values: np.ndarray) -> np.ndarray:
        picked = np.ascontiguousarray(self._truth.placed.pick(values, self._truth.circular))
        return picked if self._first >= 0 else np.pad(picked, ((-self._first, 0), (0, 0)), constant_values=np.nan)


@dataclass(frozen=True)
class Climatology:
    """Each place's mean for the month and the hour of day, or for the hour alone where a month has too few days."""

    slots: np.ndarray  # of each row in `means`
    means: np.ndarray
    description: str
    is_earlier: bool

    @classmethod
    def before(cls, truth: Truth, verified: range) -> "Climatology":
        """From the rows before `verified`. Only a record that starts with them has to use those rows themselves."""
        per_day = DAY / truth.step
        is_earlier = verified.start >= max(1, CLIMATE_DAYS * per_day)
        used = range(max(0, verified.start - int(CLIMATE_YEARS * 366 * per_day)), verified.start)
        used = used if is_earlier else verified
        hour, hours = pd.factorize(pd.DatetimeIndex(truth.stamps).hour)
        # Only the months verified need means of their own; the rest share one place in the table.
        months = truth.local[verified.start : verified.stop].month.unique()
        slots = (months.get_indexer(truth.local.month) + 1) * len(hours) + hour
        totals, counts = (
            array.reshape(len(months) + 1, len(hours), -1)
            for array in _slot_sums(truth, used, slots, (len(months) + 1) * len(hours))
        )
        fewest = CLIMATE_DAYS * per_day / len(hours) if is_earlier else 1
        with np.errstate(invalid="ignore", divide="ignore"):
            means = np.where(counts >= fewest, totals / counts, totals.sum(axis=0) / counts.sum(axis=0))
        means = np.angle(means, deg=True) % 360 if truth.circular else means
        first, last = (format_time(truth.local[row], daily=True) for row in (used[0], used[-1]))
        cycle = "month" if is_daily(truth.placed.data) else "month and hour"
        period = (
            "before the verified period" if is_earlier else "the verified period itself, for want of an earlier one"
        )
        description = f"each place's mean by {cycle} from {first} to {last}, {period}"
        return cls(slots, means.reshape(-1, means.shape[-1]).astype(np.float32), description, is_earlier)

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self.means[self.slots[rows]]


def _slot_sums(truth: Truth, used: range, slots: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    places = truth.window(0, 1).observed(np.arange(1)).size

    def sums(blocks: Sequence[slice]) -> tuple[np.ndarray, np.ndarray]:
        totals = np.zeros((size, places), complex if truth.circular else float)
        counts = np.zeros((size, places), np.int32)
        for span in blocks:
            rows = np.array(used[span])
            window = truth.window(rows[0], rows[-1] + 1)
            for slot in np.unique(slots[rows]):
                values = window.observed(rows[slots[rows] == slot])
                present = np.isfinite(values)
                terms = np.exp(1j * np.radians(values)) if truth.circular else values
                totals[slot] += terms.sum(axis=0, where=present)
                counts[slot] += present.sum(axis=0)
        return totals, counts

    shares = workers().shares(spans(len(used), block_length(max(places, truth.placed.size))))
    return reduce(lambda one, other: (one[0] + other[0], one[1] + other[1]), workers().each(sums, shares))
