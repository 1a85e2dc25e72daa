"""Filling gaps from the same place's other values. A gap can be any length, so a first pass notes what ends it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meteocli.data import spill
from meteocli.qc.arrays import latest, pick, positions, soonest
from meteocli.workers import workers

METHODS = ("linear", "nearest", "mean")
_READING = np.dtype([("row", "i4"), ("value", "f8")])


@dataclass(frozen=True)
class Filler:
    """For one variable in blocks of time. `before` and `after` are `block, place`: the nearest reading outside it."""

    method: str
    is_bearing: bool
    longest: float  # in steps
    before: np.ndarray
    after: np.ndarray
    mean: np.ndarray

    @classmethod
    def prepared(
        cls,
        method: str,
        is_bearing: bool,
        longest: float,
        values_in: Callable[[slice], np.ndarray],
        blocks: list[slice],
        places: int,
        fitted: int,
    ) -> "Filler":
        """`values_in` gives a block as `time, place`. The mean is of the first `fitted` rows."""

        def survey(span: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            values = values_in(span)
            present, ends = ~np.isnan(values), np.empty((2, places), _READING)
            rows = np.stack([present.argmax(axis=0), len(values) - 1 - present[::-1].argmax(axis=0)])
            ends["row"], ends["value"] = rows + span.start, np.take_along_axis(values, rows, axis=0)
            early = values[: max(0, fitted - span.start) if method == "mean" else 0]
            total = np.nansum(np.exp(1j * np.radians(early)) if is_bearing else early.astype(float), axis=0)
            return ends, total, present[: len(early)].sum(axis=0)

        before, after = (spill.empty((len(blocks) + 1, places), _READING) for _ in range(2))
        before[0], after[-1], total, count = (-1, np.nan), (blocks[-1].stop, np.nan), np.zeros(1), np.zeros(1)
        for block, ((first, last), own_total, own_count) in enumerate(workers().each(survey, blocks)):
            after[block], before[block + 1] = first, np.where(np.isnan(last["value"]), before[block], last)
            total, count = total + own_total, count + own_count
        for block in reversed(range(len(blocks))):
            after[block] = np.where(np.isnan(after[block]["value"]), after[block + 1], after[block])
        mean = np.where(count, np.angle(total, deg=True) if is_bearing else total / np.maximum(count, 1), np.nan)
        return cls(method, is_bearing, longest, before, after[1:], mean)

    def estimates(self, values: np.ndarray, block: int, first_row: int) -> np.ndarray:
        """A value for each gap in a block's `place, time` that is short enough. `linear` needs one on both sides."""
        present, now = ~np.isnan(values), positions(values)
        left, start = _nearest(values, latest(present), self.before[block], first_row)
        right, end = _nearest(values, soonest(present), self.after[block], first_row)
        if self.method == "mean":
            guess = self.mean[:, None]
        elif self.method == "nearest":
            guess = np.where(np.isnan(end) | ((now - left <= right - now) & ~np.isnan(start)), start, end)
        else:
            change = (end - start + 180) % 360 - 180 if self.is_bearing else end - start
            guess = start + change * (now - left) / np.maximum(right - left, 1)
        if self.is_bearing and self.method != "nearest":
            guess = 360 - (360 - guess) % 360  # north is 360, since 0 often means calm
        return np.where(right - left - 1 <= self.longest, guess, np.nan)


def _nearest(values: np.ndarray, at: np.ndarray, outside: np.ndarray, first_row: int) -> tuple[np.ndarray, np.ndarray]:
    """The position and value of the readings `at`, which off either end of the block are those `outside` it."""
    is_off, outside = (at < 0) | (at >= values.shape[1]), outside[:, None]
    return (
        np.where(is_off, outside["row"] - first_row, at),
        np.where(is_off, outside["value"].astype(values.dtype), pick(values, at)),
    )
