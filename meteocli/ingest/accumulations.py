"""Rain that is given as a running total, turned into the amount in each step."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from meteocli.data import spill, units
from meteocli.ingest.columns import Field
from meteocli.ingest.job import Piece
from meteocli.ingest.summary import Summary

_WAVER_MM = 0.05  # packing makes a level total waver


def keep_routine_rain(pieces: list[Piece], summary: Summary) -> None:
    """Each airport report repeats the rain since the last routine one, so only routine reports hold an hour's total."""
    pieces = [piece for piece in pieces if "precipitation_1h" in piece.values]
    if not pieces:
        return
    reports = pd.concat([pd.DataFrame({"station": np.array(p.ids)[p.row_places], "time": p.time}) for p in pieces])
    reports = reports.assign(month=reports["time"].values.astype("M8[M]"), minute=reports["time"].dt.minute)
    count = reports.groupby(["station", "month", "minute"])["time"].transform("size")
    by_month = [reports["station"].values, reports["month"].values]
    regular = count > count.groupby(by_month).transform("max") / 2
    # Of the minutes that come every hour, the routine one is off the five-minute marks, or else the hour's last.
    rank = regular * (100 * (reports["minute"] % 5 > 0) + (reports["minute"] - 1) % 60 + 1)
    routine = (rank == rank.groupby(by_month).transform("max")).values
    for piece in pieces:
        own, routine = routine[: len(piece.time)], routine[len(piece.time) :]
        rain = piece.values["precipitation_1h"][:, 0]
        if (repeats := ~own & (rain > 0)).any():
            summary.count(
                "Running rain totals between routine reports, not added", repeats.sum(), str(piece.time[repeats][0])
            )
        rain[~own] = np.nan


def rain_per_step(
    totals: np.ndarray, field: Field, piece: Piece, is_reanalysis: bool, summary: Summary
) -> tuple[np.ndarray, Field]:
    """A model's rain (`row, place`), which may add up from the start of each run or, in ERA5-Land, of each day."""
    if piece.lead is None and not (is_reanalysis or units.standard(field.unit) == "m"):
        return totals, field
    start = (piece.time - np.timedelta64(1, "s")).astype("M8[D]") if piece.lead is None else piece.time
    elapsed = piece.time - start if piece.lead is None else piece.lead
    order = np.lexsort((elapsed, start))
    start, elapsed = start[order], elapsed[order]
    follows, waver = np.append(False, start[1:] == start[:-1]), _WAVER_MM / field.conversion[0]

    def running(ranks: np.ndarray) -> np.ndarray:
        return np.where(elapsed[ranks].astype(bool)[:, None], totals[order[ranks]], 0)

    def gain(ranks: np.ndarray) -> np.ndarray:
        return running(ranks) - running(np.maximum(ranks - 1, 0))

    def by_rank(rows: Callable[[np.ndarray], np.ndarray], ranks: np.ndarray) -> np.ndarray:
        return spill.stacked(lambda span: rows(ranks[span]), len(ranks), totals.shape[1])

    falls = by_rank(lambda ranks: np.any(gain(ranks) < -waver, axis=1), np.arange(len(order)))
    adds_up = not falls[follows].any()
    if piece.lead is None:
        # ERA5 gives each hour's own rain. Only a fall at the turn of the day, or a long climb, shows ERA5-Land's.
        adds_up = adds_up and follows.sum() >= (3 if falls.any() else 20)
        if not adds_up and (follows.any() or len(start) == 1):
            field = replace(field, name="precipitation_1h")
    if not adds_up:
        return totals, field
    covered = np.where(follows, np.diff(elapsed, prepend=elapsed[:1]), elapsed)
    step = covered[covered.astype(bool)].min()

    def amounts(ranks: np.ndarray) -> np.ndarray:
        amount = np.where(follows[ranks, None], np.maximum(gain(ranks), 0), running(ranks))
        return np.where(covered[ranks, None] == step, amount, np.nan)

    summary.count("Model rain left empty, as it covers more than one step", (covered > step).sum(), field.header)
    summary.note(f"{field.header} is a running total; the amount in each step is kept.")
    return by_rank(amounts, np.argsort(order)), field
