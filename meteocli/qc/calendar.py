"""What is usual at each place for the time of day and of year, without a look past the end of the fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from meteocli.data.blocks import spans
from meteocli.data.persistence import steps_per_day
from meteocli.data.times import HOUR
from meteocli.qc.arrays import CACHED_VALUES, folded, median, trailing

PERIOD_DAYS = 15
WINDOW_DAYS = 31
LEAST_DAYS = 6


@dataclass(frozen=True)
class Calendar:
    times: np.ndarray
    step: pd.Timedelta
    fitted: int  # how many of the first steps a fit may use

    @property
    def per_day(self) -> int:
        return steps_per_day(self.step)

    @property
    def fitted_days(self) -> int:
        return self.fitted // self.per_day

    @property
    def hours(self) -> float:
        return self.step / HOUR

    def steps_in(self, hours: float) -> int:
        return max(1, round(hours / self.hours))

    def usual(self, values: np.ndarray) -> np.ndarray:
        """Medians over a month, as `place, period, time of day`.

        The month is centred on the period as far as the fit reaches. After that it is the month before the period,
        so that the checks follow seasons which the fit never saw.
        """
        days = folded(values, self.per_day)
        if days.shape[1] < LEAST_DAYS:
            return np.full_like(days[:, :1], np.nan)
        starts = np.arange(0, days.shape[1], PERIOD_DAYS)
        centred = np.maximum(starts + (PERIOD_DAYS + WINDOW_DAYS) // 2, WINDOW_DAYS)
        ends = np.minimum(centred, np.maximum(starts, self.fitted_days))
        last_days, table = np.maximum(ends - 1, 0), np.empty((len(days), len(starts), self.per_day), values.dtype)
        for rows in spans(len(days), max(1, CACHED_VALUES // days[0].size)):
            windows = trailing(days[rows].transpose(0, 2, 1), WINDOW_DAYS)[:, :, last_days]
            table[rows] = median(windows, LEAST_DAYS).transpose(0, 2, 1)
        return table

    def along_time(self, table: np.ndarray) -> np.ndarray:
        """A `usual` table as `place, time`."""
        by_day = np.repeat(table, min(PERIOD_DAYS, -(-len(self.times) // self.per_day)), axis=1)
        return by_day.reshape(len(table), -1)[:, : len(self.times)]

    def usual_size(self, values: np.ndarray) -> np.ndarray:
        """The median magnitude for the season and time of day, as `place, time`; the record's where that is unknown."""
        sizes = np.abs(values)
        table = self.usual(sizes)
        overall = median(sizes[:, : self.fitted], LEAST_DAYS)
        table = np.where(np.isnan(table), overall[:, None, None], table)
        # A month is a small sample, so each time of day borrows from those beside it.
        reach = min(int(1 / self.hours), 6)
        near = sum(np.roll(table, shift, axis=-1) for shift in range(-reach, reach + 1))
        return self.along_time((table + near) / (2 * reach + 2))
