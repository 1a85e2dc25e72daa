"""Persistence, the reference that every forecast has to beat."""

import numpy as np
import pandas as pd

from meteocli.data.times import DAY

LOOK_BACK_DAYS = 7


def steps_per_day(step: pd.Timedelta) -> int:
    """The length of the daily cycle; 1 where the step shows none."""
    return 1 if DAY % step else int(DAY // step)


def carry_forward(values: np.ndarray, limit: int, stride: int = 1) -> np.ndarray:
    """Each gap along the first axis filled from `stride` rows before it, at most `limit` strides from a real value."""
    filled = values.copy()
    reach = 0
    while reach < limit:
        # What is filled already reaches back too, so each pass doubles the distance.
        jump = min(reach + 1, limit - reach)
        shift = jump * stride
        np.copyto(filled[shift:], filled[:-shift].copy(), where=np.isnan(filled[shift:]))
        reach += jump
    return filled


def persistence(values: np.ndarray, issues: np.ndarray, leads: np.ndarray, per_day: int) -> np.ndarray:
    """Repeat the last day: `issues` are rows of `values` and `leads` count steps. The result is `issue, lead, ...`.

    An hour that is missing comes from the days before, up to a week back.
    """
    first = max(0, int(issues.min()) - per_day * LOOK_BACK_DAYS)
    recent = values[first : int(issues.max()) + 1]
    padded = np.concatenate([np.full((per_day, *values.shape[1:]), np.nan, values.dtype), recent])
    filled = carry_forward(padded, LOOK_BACK_DAYS - 1, per_day)
    return filled[(issues - first)[:, None] + (leads - 1) % per_day + 1]
