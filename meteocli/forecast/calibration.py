"""Fitting ranges and the rain threshold to errors on the validation period."""

import numpy as np

COVERAGE = 0.8
RAIN = "precipitation"
WET_MM = 0.1
_FEWEST_CASES = 20


def is_wet(rain: np.ndarray) -> np.ndarray:
    return rain >= WET_MM * (1 - 1e-4)  # 0.1 in float32 may lie just under 0.1


def by_lead(values: np.ndarray) -> np.ndarray:
    """`issue, lead, place` values as `case, lead`."""
    return values.transpose(0, 2, 1).reshape(-1, values.shape[1])


def quantile_by_lead(values: np.ndarray, level: float, default: float) -> np.ndarray:
    """A quantile of `case, lead` values with gaps. A lead with few cases takes that of all leads together."""
    known = [column[~np.isnan(column)] for column in values.T]
    pooled = np.concatenate(known)
    overall = np.quantile(pooled, level) if len(pooled) else default
    return np.array([np.quantile(own, level) if len(own) >= _FEWEST_CASES else overall for own in known], np.float32)


def range_factors(truth: np.ndarray, centre: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each lead, by how much to stretch the range about its centre so that it holds `COVERAGE` of the truth."""
    reach = np.where(truth < centre, centre - low, high - centre)
    return quantile_by_lead(np.abs(truth - centre) / np.maximum(reach, 1e-6), COVERAGE, default=1)


def angle_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first - second + 180) % 360 - 180


def rain_threshold(rain: np.ndarray, probability: np.ndarray) -> float:
    """The chance from which to forecast rain. With calibrated chances, a best threat score s comes at s / (1 + s)."""
    known = ~np.isnan(rain)
    wet = is_wet(rain[known])[np.argsort(-probability[known])]
    if wet.sum() < _FEWEST_CASES:
        return 0.35
    hits = wet.cumsum()
    best = np.max(hits / (wet.sum() + np.arange(1, len(wet) + 1) - hits))
    return float(np.clip(best / (1 + best), 0.2, 0.5))
