"""Ozone's daily maximum 8-hour mean (MDA8), in which air-quality limits are set."""

import math

import numpy as np
import pandas as pd

from meteocli.data.times import DAY, HOUR
from meteocli.verify.cases import Cases
from meteocli.verify.spatial import running_sums
from meteocli.verify.truth import Truth

MDA8 = "ozone_mda8"
_HOURS_NEEDED, _WINDOWS_NEEDED = 6 / 8, 0.82  # 14 of a day's 17


def has_daily_maximum(truth: Truth) -> bool:
    return truth.name == "ozone" and truth.step <= 4 * HOUR and not DAY % truth.step


def daily_maxima(cases: Cases, truth: Truth) -> Cases:
    """One field for each local day that an issue covers whole, at the lead of the day's last stamp.

    A day runs from the first stamp after midnight through 24:00.
    """
    per_day, width = DAY // truth.step, round(8 * HOUR / truth.step)
    clock = truth.local[cases.row] - pd.Timedelta(seconds=1)
    ends = np.flatnonzero(clock.normalize() != (clock + truth.step).normalize())
    ends = ends[ends >= per_day - 1]
    starts = ends - per_day + 1
    ends = ends[(cases.issue[starts] == cases.issue[ends]) & (cases.row[ends] - cases.row[starts] == per_day - 1)]
    days = ends + np.arange(1 - per_day, 1)[:, None]

    def highest(values: np.ndarray) -> np.ndarray:
        hours = values[days]
        present = np.isfinite(hours)
        hours[~present] = 0
        counts = running_sums(present.astype(np.uint16), width, 0)
        valid = counts >= math.ceil(_HOURS_NEEDED * width)
        peaks = np.where(valid, running_sums(hours, width, 0) / np.maximum(counts, 1), -np.inf).max(axis=0)
        return np.where(valid.sum(axis=0, dtype=np.uint16) >= _WINDOWS_NEEDED * len(valid), peaks, np.nan)

    return Cases(
        cases.issue[ends],
        cases.lead[ends],
        cases.row[ends] - per_day // 2,
        highest(cases.observed),
        None if cases.flagged is None else cases.flagged[days].any(axis=0),
        [{"": highest(forecast[""])} for forecast in cases.forecasts],
        {name: highest(values) for name, values in cases.references.items()},
    )
