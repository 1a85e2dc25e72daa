"""Quality flags, and what counts as an observation once they are set.

`NAME_qc` holds the bits. `NAME_qc_delay` says how many steps after its stamp a value's first flag could be known: 0 for
a check that looks only back, 1 for a spike that needs the next value, and so on.
"""

import enum

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import step_of
from meteocli.data.names import weather_names


class Flag(enum.IntFlag):
    RANGE = 1
    BOXPLOT = 2
    STEP = 4
    STUCK = 8
    SPIKE = 16
    CONSISTENCY = 32
    NEIGHBOUR = 64
    DRIFT = 128
    UNIT = 256
    FILLED = 16384


def observed(data: xr.Dataset, name: str) -> np.ndarray:
    """The values that were measured and passed every check; flagged and filled ones are NaN."""
    values = data[name].values
    if f"{name}_qc" not in data:
        return values
    return np.where(data[f"{name}_qc"].values == 0, values, np.nan)


def flag_delay(data: xr.Dataset, name: str) -> np.ndarray | None:
    """Steps until each value was flagged, 0 where that took no later value; None if no flag took one."""
    if f"{name}_qc_delay" not in data:
        return None
    delay = data[f"{name}_qc_delay"].values
    return delay if delay.any() else None


def observed_by(data: xr.Dataset, name: str, moment: pd.Timestamp | None = None) -> np.ndarray:
    """Like `observed`, but with only the flags known at `moment` or, if that is later, at each value's own stamp."""
    values, delay = observed(data, name), flag_delay(data, name)
    if delay is None:
        return values
    stamps = data["time"].values
    age = np.zeros(len(stamps))
    if moment is not None:
        age = np.maximum((moment.to_datetime64() - stamps) // step_of(data).to_timedelta64(), 0)
    not_yet_flagged = delay > age.reshape(-1, *[1] * (delay.ndim - 1))
    return np.where(not_yet_flagged, data[f"{name}_raw"].values, values)


def is_checked(data: xr.Dataset) -> bool:
    return any(f"{name}_qc" in data for name in weather_names(data))
