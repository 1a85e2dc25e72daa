"""What a check is given: one variable at a group of places, as `place, time`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from meteocli.data.variables import Variable
from meteocli.qc.arrays import latest, median, pick, positions, quantiles, shifted, true_at
from meteocli.qc.calendar import PERIOD_DAYS, Calendar
from meteocli.qc.settings import NATURES, Nature, Settings

REACH_HOURS = 6  # readings further apart than this, and than two steps, say little about each other


@dataclass(frozen=True)
class Series:
    """`values` lacks what earlier checks flagged at once. Later flags stay in, since they were not known yet."""

    variable: Variable
    values: np.ndarray
    calendar: Calendar
    settings: Settings
    neighbours: np.ndarray  # `place, rank`: rows of `values`, nearest first; -1 for none
    elevation: np.ndarray
    others: Mapping[str, np.ndarray] = field(default_factory=dict)  # the `values` of the other variables

    @property
    def nature(self) -> Nature | None:
        return NATURES.get(self.variable.name)

    @cached_property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def previous(self) -> np.ndarray:
        """The position of the reading before each step; -1 if none."""
        return shifted(latest(self.present), 1, -1)

    @cached_property
    def gap(self) -> np.ndarray:
        """Steps since the reading before."""
        return positions(self.values) - self.previous

    @cached_property
    def usual_gap(self) -> np.ndarray:
        """Steps between readings, as `place, 1`: 3 for a station that reports every third hour on an hourly axis."""
        fitted = np.s_[:, : self.calendar.fitted]
        paired = self.present[fitted] & (self.previous[fitted] >= 0)
        rows = (paired & (self.gap[fitted] > 1)).sum(axis=1) > paired.sum(axis=1) / 2
        usual = np.ones(len(rows))
        usual[rows] = median(np.where(paired[rows], self.gap[fitted][rows], np.nan))
        return usual[:, None].astype(np.float32)

    @cached_property
    def cycle(self) -> np.ndarray:
        """The daily cycle, as `place, period, time of day`."""
        return self.calendar.usual(self.values)

    @cached_property
    def departures(self) -> np.ndarray:
        return self.values - self.calendar.along_time(self.cycle)

    @cached_property
    def changes(self) -> np.ndarray:
        """The change since the reading before, less the daily cycle's."""
        calendar, cycle = self.calendar, self.cycle
        expected = calendar.along_time(cycle - np.roll(cycle, 1, axis=-1))
        change = self.values - shifted(self.values) - np.where(np.isnan(expected), 0, expected)
        reach = max(2, calendar.steps_in(REACH_HOURS))
        place, now = true_at(self.present & (self.gap > 1) & (self.gap <= reach) & (self.previous >= 0))
        then, day = self.previous[place, now], calendar.per_day
        period = now // (day * PERIOD_DAYS)
        expected = np.nan_to_num(cycle[place, period, now % day] - cycle[place, period, then % day])
        change[place, now] = self.values[place, now] - self.values[place, then] - expected
        if day == 1:
            return change
        # Medians of levels are rough from one hour to the next; medians of changes mend that.
        return change - calendar.along_time(np.nan_to_num(calendar.usual(change)))

    @cached_property
    def change_size(self) -> np.ndarray:
        return self.calendar.usual_size(self.changes)

    @cached_property
    def extent(self) -> np.ndarray:
        """The range of all but the rarest values, as `place, 1`: the yardstick for a variable of unknown nature.

        It is NaN where many values are the same, as with rain or a status code.
        """
        low, q1, q3, high = quantiles(self.values[:, : self.calendar.fitted], (0.02, 0.25, 0.75, 0.98), 20)
        return np.where((q3 > q1) & (q1 > low), high - low, np.nan)[:, None]

    @cached_property
    def with_neighbours(self) -> np.ndarray:
        """The rows that have enough neighbours to be compared with them."""
        return np.flatnonzero((self.neighbours >= 0).sum(axis=1) >= 2)

    @cached_property
    def leeway(self) -> np.ndarray:
        """Widens limits, as `place, 1`, where two neighbours are all there is: both can lie beyond a sea breeze."""
        return np.where((self.neighbours >= 0).sum(axis=1, keepdims=True) > 2, np.float32(1), np.float32(1.3))

    def before(self, values: np.ndarray) -> np.ndarray:
        """`values` as they were at the reading before each step."""
        return pick(values, self.previous)

    def around(self, values: np.ndarray, place: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The neighbours' `values` at each of these places and times, as `case, rank`."""
        rows = self.neighbours[place]
        return np.where(rows >= 0, values[rows, time[:, None]], np.nan)
