"""The order of day and month in files' stamps, the strays among them, and the step that they keep."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from meteocli.data import spill
from meteocli.data.blocks import block_length
from meteocli.data.resampling import Clock
from meteocli.data.times import format_time, parse_zone
from meteocli.errors import MeteoError
from meteocli.ingest.job import AmbiguousError, Piece
from meteocli.ingest.summary import Summary

HOUR, DAY = np.timedelta64(3600, "s"), np.timedelta64(86400, "s")
_YEAR = 365 * DAY
_USUAL_STEPS = np.array(
    [1, 2, 5, 10, 15, 20, 30, *(60 * m for m in (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 360, 720, 1440))]
)


def settle_date_order(pieces: list[Piece]) -> None:
    """Dates like 01/02/2024 follow the others in their file or, failing that, in all files."""
    shown = defaultdict(set)
    for piece in pieces:
        if piece.date_order not in ("", "?"):
            shown[piece.source].add(piece.date_order)
    for piece in pieces:
        orders = shown.get(piece.source) or set().union(*shown.values())
        if piece.date_order and len(shown.get(piece.source, ())) > 1:
            raise AmbiguousError(f"{piece.source} has the day first in some dates and the month in others.", "Mend it.")
        if piece.date_order == "?" and (len(orders) != 1 or (orders == {"mdy"} and piece.month_first is None)):
            example = f"{pd.Timestamp(piece.time[0]):%d/%m/%Y}"
            raise AmbiguousError(
                f"{piece.source} has dates like {example}, where the day or the month may be first.",
                "Say which: --date-order dmy or --date-order mdy (ymd for a two-digit year first).",
            )
        if piece.month_first is not None and orders == {"mdy"}:
            piece.time = piece.month_first


def distinct_times(pieces: list[Piece]) -> np.ndarray:
    times = np.empty(0, "i8")
    for some in _in_runs(pieces):
        times = np.unique(np.concatenate([times, *(pd.unique(piece.time.view("i8")) for piece in some)]))
    return times.view("M8[s]")


def _in_runs(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Pieces that follow each other, and whose rows fit in memory together."""
    runs = np.cumsum([len(piece.time) for piece in pieces]) // (2 * block_length(1))
    return ([pieces[i] for i in np.flatnonzero(runs == run)] for run in np.unique(runs))


def without_strays(
    pieces: list[Piece], times: np.ndarray, archived: np.ndarray | None, summary: Summary
) -> list[Piece]:
    """Leave out the stamps that a mistyped year has put far before or after all the others."""
    runs = np.split(times, np.flatnonzero(np.diff(times) > 300 * DAY) + 1)
    main = max(runs, key=len) if archived is None else archived
    next_year = np.datetime64("now", "s") + _YEAR

    def is_sound(run: np.ndarray) -> bool:
        apart = max(run[0] - main[-1], main[0] - run[-1])
        if apart > 90 * _YEAR or (apart > _YEAR and run[0] > next_year):
            return False
        return len(run) > 2 or (len(main) <= 2 if archived is None else bool(apart < 5 * _YEAR))

    sound = [main, *filter(is_sound, runs)]
    first, last = min(run[0] for run in sound), max(run[-1] for run in sound)
    if first <= times[0] and times[-1] <= last:
        return pieces
    kept = []
    for piece in pieces:
        stray = (piece.time < first) | (piece.time > last)
        if stray.any():
            example = f"{format_time(piece.time[stray][0])} in {piece.source}"
            summary.loss("Rows left out for a date far from all the others", stray.sum(), example)
        kept.append(piece.rows(~stray))
    return kept


def infer_step(pieces: list[Piece], times: np.ndarray) -> np.timedelta64 | None:
    """The shortest step that any station keeps as a rule; None for a single stamp."""
    if len(times) < 2:
        return None
    seconds = times.view("i8")
    gaps = np.diff(seconds)
    common = int(np.gcd.reduce(gaps))
    if gaps.min() >= 28 * 86400 and gaps.max() <= 366 * 86400 and len(times) > 3 and common == 86400:
        raise MeteoError(
            "The data is monthly or yearly, and those steps are not all of one length.", "Ingest daily data."
        )
    places = 1 + max(int(piece.place.max()) for piece in pieces)
    reports = sum(len(piece.time) * piece.place.shape[1] for piece in pieces)
    by_variable = len({name for piece in pieces for name in piece.values}) / max(len(p.values) for p in pieces)
    step = common
    if reports <= 0.6 * places * by_variable * ((seconds[-1] - seconds[0]) // common + 1) or common not in _USUAL_STEPS:
        rhythm = _rhythm(pieces, seconds[0]) or common
        on_beat = np.unique(seconds % rhythm, return_counts=True)[1].max() / len(seconds)
        if not (common >= 3600 or (common in _USUAL_STEPS and common * 6 >= rhythm and on_beat < 0.6)):
            step = rhythm
    if len(times) < 8 or step < 5 * 86400 or step % 86400:  # a few sparse rows may be 7 or 30 hours apart
        step = int(np.gcd(step, 86400))
    return np.timedelta64(step, "s")


def _rhythm(pieces: list[Piece], start: int) -> int:
    """The shortest of the stations' most common gaps, allowing for loggers that stamp a little late."""
    found = []
    for some in _in_runs(pieces):
        keys = np.concatenate([piece.row_places.astype("i8") << 36 | (piece.time.view("i8") - start) for piece in some])
        keys.sort()
        gaps, station = np.diff(keys), keys[1:] >> 36
        own = (gaps > 0) & (station == keys[:-1] >> 36)
        found.append(np.unique(station[own] << 36 | gaps[own], return_counts=True))
    codes, counts = map(np.concatenate, zip(*found, strict=True))
    if not len(codes):
        return 0
    gaps = codes & (2**36 - 1)
    usual = _USUAL_STEPS[np.abs(np.log(gaps[:, None] / _USUAL_STEPS)).argmin(axis=1)]
    table = pd.DataFrame(
        {"station": codes >> 36, "gap": np.where(np.abs(gaps / usual - 1) <= 0.1, usual, gaps), "n": counts}
    )
    table = table.groupby(["station", "gap"], as_index=False).sum()
    modes = table.loc[table.groupby("station")["n"].idxmax()]
    return int(modes["gap"][modes["n"] >= min(5, modes["n"].max())].min())


def clock_for(step: np.timedelta64, times: np.ndarray, zone: str, own_phase: bool) -> Clock:
    """The sub-daily axis for UTC `times`: their own where they all keep one, or else the zone's."""
    clock = Clock.local(step, times, zone)
    for origin in (clock.origin, np.datetime64(0, "s")):
        if not own_phase or np.mean((times - origin) % step == np.timedelta64(0, "s")) >= 0.5:
            return Clock(step, origin, zone)
    # Stamps that wander a little get the latest of their places in the step, so that none moves far, or back.
    around = (times - times[len(times) // 2] + step // 2) % step - step // 2
    close = around[np.abs(around) <= step // 20]
    return Clock(step, times[len(times) // 2] + close.max(), zone) if len(close) >= 0.9 * len(times) else clock


def to_dates(pieces: list[Piece], clock: Clock) -> None:
    """Label daily rows by date. A stamp at midnight is that label, unless its format says that it ends a day."""
    for piece in pieces:
        moments = (piece.time.view("i8") % 86400 != 0) | piece.instants
        if moments.any():
            utc = pd.DatetimeIndex(piece.time).tz_localize(
                parse_zone(piece.zone), np.zeros(len(piece.time), bool), "shift_forward"
            )
            piece.time = spill.kept(np.where(moments, clock.dates(utc.tz_convert(None).values), piece.time))
        piece.zone = "UTC"
