"""Running sums by day and group. Their size depends on the groups, not on the number of cases."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from meteocli.data.axis import is_daily
from meteocli.data.kinds import is_grid, station_ids
from meteocli.errors import MeteoError, UsageError
from meteocli.verify.cases import Cases
from meteocli.verify.pairing import Pairing
from meteocli.verify.places import size_of

PERIODS = ("day", "month", "year")
MAX_ROWS = 500_000
_MAX_SUMS = 500_000  # of each term: past this, neighbouring days share a sum

# Adds a term: its name, its forecast, its values, and their sum over each field's places.
Adder = Callable[[str, int | None, np.ndarray, np.ndarray], None]


class Tally:
    """`sums[name]` is `forecast, day, group`, with one entry for all forecasts where they share the term.

    Groups run over `labels` in order. `cell`, a grid's counterpart of `station`, serves the report's maps.
    """

    def __init__(self, by: Sequence[str], pairing: Pairing) -> None:
        self.by, self._first, self._forecasts = tuple(by), pairing.rows.start, len(pairing.sources)
        local = pairing.truth.local[pairing.rows.start : pairing.rows.stop]
        if "station" in by and is_grid(pairing.places):
            raise MeteoError("--by station needs stations, but these are grids.", "Give --obs station observations.")
        if "hour" in by and is_daily(pairing.truth.placed.data):
            raise MeteoError("--by hour needs hours, but these are daily values.", "Try --by lead or --by month.")
        calendar = {"hour": local.hour, "day": local.normalize(), "month": local.month, "year": local.year}
        self.labels: dict[str, np.ndarray] = {}
        self._by_row = np.zeros(len(local), int)
        for dim in (dim for dim in by if dim in calendar):
            codes, labels = pd.factorize(calendar[dim], sort=True)
            self.labels[dim], self._by_row = labels.values, self._by_row * len(labels) + codes
        self._leads = len(pairing.leads) if "lead" in by else 1
        self._places = size_of(pairing.places) if "station" in by or "cell" in by else 0
        if "lead" in by:
            self.labels["lead"] = pairing.leads
        if "station" in by:
            self.labels["station"] = np.array(station_ids(pairing.places))
        if "cell" in by:
            self.labels["cell"] = np.arange(self._places)
        self.groups = int(np.prod([len(labels) for labels in self.labels.values()]))
        if self.groups * self._forecasts > MAX_ROWS and "cell" not in by:
            raise UsageError(
                f"That grouping has {self.groups * self._forecasts:,} rows; the limit is {MAX_ROWS:,}.",
                "Use fewer --by options, or a shorter period.",
            )
        days = (calendar["day"] - calendar["day"].min()).days.values
        most = 1 if "day" in by or "cell" in by else max(1, _MAX_SUMS // (self.groups * self._forecasts))
        self.days_per_sum = days.max() // most + 1
        self._day = days // self.days_per_sum
        self.sums: dict[str, np.ndarray] = {}

    def adder(self, cases: Cases, weights: np.ndarray) -> Adder:
        rows, days, places = cases.row - self._first, int(self._day.max()) + 1, max(1, self._places)
        slots = self._day[rows] * (self.groups // places) + self._by_row[rows] * self._leads + cases.lead % self._leads
        slots, slot_of_field = np.unique(slots, return_inverse=True)
        if self._places:
            from scipy.sparse import csr_array

            gather = csr_array((np.ones(len(rows), np.float32), (slot_of_field, np.arange(len(rows)))))

        def add(name: str, forecast: int | None, values: np.ndarray, totals: np.ndarray) -> None:
            if self._places and values.ndim == 1:
                return
            if name not in self.sums:
                self.sums[name] = np.zeros((1 if forecast is None else self._forecasts, days, self.groups))
            sums = self.sums[name][forecast or 0]
            if self._places:
                sums.reshape(-1, places)[slots] += (gather @ values) * (1 if name == "n" else weights)
            else:
                sums.reshape(-1)[slots] += np.bincount(slot_of_field, totals)

        return add

    def periods(self) -> np.ndarray:
        """The groups of each month or year, as rows: they have days of their own, and are resampled apart."""
        groups = np.arange(self.groups).reshape([len(labels) for labels in self.labels.values()])
        axes = [axis for axis, dim in enumerate(self.labels) if dim in PERIODS]
        count = int(np.prod([groups.shape[axis] for axis in axes]))
        return np.moveaxis(groups, axes, list(range(len(axes)))).reshape(count, -1)
