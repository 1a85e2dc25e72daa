"""Stations that have had more than one position."""

from dataclasses import replace

import numpy as np
import pandas as pd

from meteocli.data.geo import distance_km
from meteocli.errors import listing
from meteocli.ingest.job import AmbiguousError, Job, Piece

_POSITION = ["lat", "lon", "elevation"]
_MOVED_KM, _MOVED_M = 0.1, 5
_ELSEWHERE_KM, _ELSEWHERE_M = 10, 100  # the weather there is another site's
_MOST_MOVES = 5  # more make a ship or a balloon


def _shifts(old: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """From each row to its partner: km away, and metres up."""
    km = distance_km(old["lat"].values, old["lon"].values, new["lat"].values, new["lon"].values)
    return km, np.nan_to_num(new["elevation"].values - old["elevation"].values)


def _is_elsewhere(old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    km, rise = _shifts(old, new)
    return (km > _ELSEWHERE_KM) | (np.abs(rise) > _ELSEWHERE_M)


def part_sites(
    pieces: list[Piece], table: pd.DataFrame, period: tuple[np.datetime64, np.datetime64], archived: set[str], job: Job
) -> pd.DataFrame:
    """Make each site that a station left for somewhere else a station of its own, in `pieces` and in the result."""
    table = table.sort_values("since", kind="stable", na_position="first", ignore_index=True)
    placed = table[table["lat"].abs() <= 90]
    moves = placed[_is_elsewhere(placed.groupby("station_id")[_POSITION].shift(), placed) & placed["since"].notna()]
    moves = moves[moves.groupby("station_id")["since"].transform("size") <= _MOST_MOVES]
    # A station that comes back to where it was has a mistyped position, more likely than two moves.
    sites = pd.concat([placed.drop_duplicates("station_id"), moves]).reset_index()
    pairs = sites.merge(sites, on="station_id", suffixes=("", "_later")).query("index < index_later")
    later = pairs[[f"{name}_later" for name in _POSITION]].set_axis(_POSITION, axis=1)
    moves = moves[~moves["station_id"].isin(pairs["station_id"][~_is_elsewhere(pairs, later)])]
    parted = []
    for row, station, since in moves[["station_id", "since"]].itertuples():
        name = f"{station} before {since:%Y-%m-%d}"
        # An archive goes on as it began, so that a file sent again lands where it did before.
        if name in archived or (station not in archived and period[0] < since <= period[1]):
            if _rename_before(pieces, station, since.to_datetime64(), name):
                parted.append(f"'{name}'")
            table.loc[(table["station_id"] == station) & (table.index < row), "station_id"] = name
    if parted:
        job.summary.warn(f"Sites that a station left are kept as stations of their own: {listing(parted)}.")
    return table


def _rename_before(pieces: list[Piece], station: str, since: np.datetime64, name: str) -> bool:
    """Whether any row was renamed. Every piece keeps only ids that it has rows for."""
    renamed = False
    for number, piece in reversed(list(enumerate(pieces))):
        if station in piece.ids and (early := piece.time < since).any():
            before = _without_unused_ids(piece.rows(early))
            if station in before.ids:
                before = replace(before, ids=[name if known == station else known for known in before.ids])
                after = [] if early.all() else [_without_unused_ids(piece.rows(~early))]
                pieces[number : number + 1], renamed = [before, *after], True
    return renamed


def _without_unused_ids(piece: Piece) -> Piece:
    used, place = np.unique(piece.place, return_inverse=True)
    return replace(piece, ids=[piece.ids[i] for i in used], place=place.reshape(piece.place.shape))


def latest_positions(table: pd.DataFrame, period: tuple[np.datetime64, np.datetime64], job: Job) -> pd.DataFrame:
    """Each station's last position within the data's period, with a warning if it had another in that period."""
    first, last = period
    table = table.sort_values("since", kind="stable", na_position="first").replace({"station_name": {"": None}})
    table = table[~(table["since"] > last) | ~table["station_id"].duplicated()]
    table = table[~(table.groupby("station_id")["since"].shift(-1) <= first) | (table["since"] >= first)]
    current = table.groupby("station_id")[[*_POSITION, "station_name"]].last()
    km, rise = _shifts(table, current.loc[table["station_id"]])
    is_undated = table.groupby("station_id")["since"].transform("count").values == 0
    if (rival := (km > _ELSEWHERE_KM) & is_undated).any():
        i = rival.argmax()
        raise AmbiguousError(
            f"Station {table['station_id'].iloc[i]} is listed at two places, {km[i]:,.0f} km apart.",
            "Keep the right row in the station list or, if it moved, date each row in a column called 'since'.",
        )
    if (moved := (km > _MOVED_KM) | (np.abs(rise) > _MOVED_M)).any():
        names, i = table["station_id"][moved].unique(), moved.argmax()
        job.summary.warn(
            f"Stations that moved: {listing(names)} ({names[0]} by {km[i]:.1f} km and {rise[i]:+.0f} m in height). "
            "Each is put at its latest position; --from and --to take one site's years alone."
        )
    return current
