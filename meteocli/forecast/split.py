"""Splitting a record by time into training, validation and test periods."""

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.times import DAY, When, format_time, parse_time
from meteocli.errors import MeteoError, UsageError
from meteocli.forecast.series import Series

_VALIDATION_SHARE = 0.2
_LONGEST_VALIDATION = {False: 365 * DAY, True: 6 * 365 * DAY}  # by whether the data is daily


def before_test(data: xr.Dataset, valid_from: When | None, test_from: When | None) -> xr.Dataset:
    """The data without its test period, which nothing in training may see."""
    if test_from is None:
        return data
    start = parse_time(test_from)
    if valid_from is not None and parse_time(valid_from) >= start:
        raise UsageError("--valid-from must come before --test-from.")
    rows = int(data.indexes["time"].searchsorted(start))
    if not rows:
        raise MeteoError(f"--test-from leaves nothing to train on: {_extent(data.indexes['time'])}.", "Move it later.")
    return data.isel(time=slice(rows))


def validation_row(series: Series, targets: list[str], valid_from: When | None) -> int:
    """The first row of the validation period: by default the last fifth of the observed steps."""
    if valid_from is not None:
        row = int(series.times.searchsorted(parse_time(valid_from).to_datetime64()))
        if not 0 < row < len(series.times):
            raise MeteoError(
                f"--valid-from is outside the data to learn from: {_extent(series.times)}.", "Move it, or leave it out."
            )
        return row
    rows = np.flatnonzero(series.any_observed(targets).any(1))
    count = min(int(len(rows) * _VALIDATION_SHARE), _LONGEST_VALIDATION[series.step >= DAY] // series.step)
    return int(rows[-max(1, count)])


def _extent(times: np.ndarray | pd.Index) -> str:
    return f"it runs from {format_time(times[0])} to {format_time(times[-1])}"
