"""From a tally to scores, their intervals, the differences between forecasts, and the winner."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from meteocli.data.blocks import spans
from meteocli.verify.bootstrap import MIN_DAYS, Resampling
from meteocli.verify.scores import SCORES, compute, score_of
from meteocli.verify.tally import Tally
from meteocli.verify.terms import Quantity

_GROUPS_AT_ONCE = 128


@np.errstate(all="ignore")  # what cannot be computed is NaN
def score_table(tally: Tally, quantity: Quantity, names: list[str], rank_by: str, differences: bool) -> xr.Dataset:
    """One variable's results along `forecast`, the groups and, for differences, `other`."""
    scores = compute({name: sums.sum(axis=1) for name, sums in tally.sums.items()}, quantity)
    compared = [column for column in scores if column == rank_by or (differences and "base_rate" not in column)]
    estimates = scores | {f"{column}_difference": _differences(scores[column]) for column in compared}
    limits = {column: np.full((2, *values.shape), np.nan) for column, values in estimates.items()}
    longest = 0
    for groups, resampling, daily in _resamplings(tally):
        samples = compute(resampling.samples(daily), quantity)
        days = np.count_nonzero(daily["n"][0], axis=0)
        for column, values in estimates.items():
            drawn = samples[column] if column in samples else _differences(samples[column.removesuffix("_difference")])
            positive = column in ("mae", "mse", "rmse", "pinball")
            limits[column][..., groups] = resampling.interval(values[..., groups], drawn, days, positive)
        longest = max(longest, resampling.block * tally.days_per_sum)
    count = np.broadcast_to(tally.sums["n"].sum(axis=1), (len(names), tally.groups))
    arrays = {"n": count.round().astype(int)}
    for column, values in estimates.items():
        bounds = SCORES[str(score_of(column))].bounds if column in scores else (-np.inf, np.inf)
        low, high = limits[column].clip(*bounds)
        arrays |= {column: values, f"{column}_low": low, f"{column}_high": high}
    arrays["winner"] = _winners(arrays, rank_by)
    shape = [len(labels) for labels in tally.labels.values()]
    variables = {
        column: ((*("forecast", "other")[: values.ndim - 1], *tally.labels), values.reshape(*values.shape[:-1], *shape))
        for column, values in arrays.items()
    }
    return xr.Dataset(variables, {"forecast": names, "other": names, **tally.labels}, {"block_days": longest})


def _differences(values: np.ndarray) -> np.ndarray:
    """Each forecast's value less each other's. Rounding alone makes no difference."""
    gaps = values[:, None] - values
    return np.where(np.abs(gaps) <= 1e-5 * np.abs(values), 0, gaps)


def _resamplings(tally: Tally) -> Iterator[tuple[np.ndarray, Resampling, dict[str, np.ndarray]]]:
    for groups in tally.periods():
        days = np.flatnonzero(tally.sums["n"][0][:, groups].any(axis=1))
        if len(days) < MIN_DAYS:
            continue
        needed = ("weight", "error", "absolute")
        resampling = Resampling.of({name: tally.sums[name][:, days[:, None], groups] for name in needed})
        for span in spans(len(groups), max(1, _GROUPS_AT_ONCE // len(tally.sums["error"]))):
            daily = {name: sums[:, days[:, None], groups[span]] for name, sums in tally.sums.items()}
            yield groups[span], resampling, daily


def _winners(arrays: dict[str, np.ndarray], rank_by: str) -> np.ndarray:
    """A forecast wins only if the interval of its difference from every other one lies on its side of zero."""
    count = len(arrays["n"])
    if count == 1 or rank_by not in arrays:
        return np.zeros(arrays["n"].shape, bool)
    beats = (
        arrays[f"{rank_by}_difference_low"] > 0
        if SCORES[rank_by].sign > 0
        else arrays[f"{rank_by}_difference_high"] < 0
    )
    return beats.sum(axis=1) == count - 1
