"""From a local clock to UTC, through the hours that a change of the clocks skips and repeats."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from meteocli.data import spill
from meteocli.data.times import format_time, parse_zone
from meteocli.ingest.archive import Archive
from meteocli.ingest.job import Piece
from meteocli.ingest.summary import Summary
from meteocli.ingest.timeline import HOUR, distinct_times


class _Repeated(NamedTuple):
    piece: Piece  # with these rows at the later of their two times
    rows: np.ndarray
    early: np.ndarray


def to_utc(pieces: list[Piece], archive: Archive, summary: Summary) -> list[Piece]:
    repeated: list[_Repeated] = []
    for zone in {piece.zone for piece in pieces} - {"UTC"}:
        local = [piece for piece in pieces if piece.zone == zone]
        clock = pd.DatetimeIndex(distinct_times(local))
        readings = [clock.tz_localize(parse_zone(zone), np.full(len(clock), summer), "NaT") for summer in (True, False)]
        early, late = np.sort([reading.tz_convert(None).values.astype("M8[s]") for reading in readings], axis=0)
        skipped, twice = np.isnat(late), early < late
        for piece in local:
            which = np.searchsorted(clock.values, piece.time)
            if (rows := np.flatnonzero(skipped[which])).size:
                example = f"{format_time(piece.time[rows[0]])} in {piece.source}"
                summary.loss(f"Rows left out for a time that {zone} skips", len(rows), example)
                summary.warn("If a logger's clock never changes to summer time, give --tz as an offset, like +01:00.")
            if (rows := np.flatnonzero(twice[which])).size:
                repeated.append(_Repeated(piece, rows, early[which[rows]]))
            piece.time, piece.zone = spill.kept(late[which]), "UTC"
    if repeated:
        _place_repeated_hour(repeated, pieces, archive)
        summary.count(
            "Rows in the hour that a clock change repeats, placed by their order",
            sum(len(found.rows) for found in repeated),
            f"{format_time(repeated[0].early[0])} UTC in {repeated[0].piece.source}",
        )
    return [piece.rows(~np.isnat(piece.time)) for piece in pieces]


def _place_repeated_hour(repeated: list[_Repeated], pieces: list[Piece], archive: Archive) -> None:
    """Of two rows with one stamp, the first in the file is the earlier.

    A row with no twin stays at the later time, which cannot leak, unless its file ends within that hour and no other
    file or run has filled the earlier time.
    """
    times = defaultdict(list)
    for piece in pieces:
        times[piece.source].append(np.fmax.reduce(piece.time))
    ends = {source: np.fmax.reduce(parts) for source, parts in times.items()}
    table = pd.concat([_described(found, ends[found.piece.source], archive) for found in repeated], ignore_index=True)
    series = ["place", "names", "lead"]
    twins = table.groupby(["source", "time", *series])
    size = twins["time"].transform("size")
    is_early = twins.cumcount().where(~table["newest_first"], twins.cumcount(ascending=False)) < size // 2
    lone = table[(size == 1) & table["at_end"]]
    taken = lone["taken"] | (lone["values"] != lone.groupby(["time", *series])["values"].transform("first"))
    is_early[lone.index] = ~lone.assign(taken=taken).groupby(["source", *series])["taken"].transform("any")
    remaining = is_early.values
    for piece, rows, early in repeated:
        own, remaining = remaining[: len(rows)], remaining[len(rows) :]
        piece.time[rows[own]] = early[own]


def _described(found: _Repeated, file_ends: np.datetime64, archive: Archive) -> pd.DataFrame:
    piece, rows, early = found
    places = np.broadcast_to(piece.place, (len(piece.time), piece.place.shape[1]))[rows]
    values = np.hstack([array[rows] for array in piece.values.values()])
    archived = np.hstack([archive.values(name, early[:, None], places) for name in piece.values])
    steps = np.diff(piece.time[piece.row_places == piece.row_places[0]]).view("i8")
    return pd.DataFrame(
        {
            "source": piece.source,
            "time": early,
            "place": places[:, 0],
            "names": ",".join(piece.values),
            "lead": 0 if piece.lead is None else piece.lead[rows],
            "values": [hash(row.tobytes()) for row in values],
            "taken": (np.abs(values - archived) > 1e-3).any(axis=1),
            "at_end": file_ends < piece.time[rows].astype("M8[h]") + HOUR,
            "newest_first": (steps < 0).sum() > 2 * (steps > 0).sum(),
        }
    )
