"""Which stations or grid the pieces are for, and where those are."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import PurePath

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.errors import MeteoError, listing
from meteocli.ingest.job import Job, Piece
from meteocli.ingest.moves import latest_positions, part_sites

_DATE_IN_NAME = re.compile(r"[-_ .]*(?<!\d)(?:19|20)\d\d(?:[-_T]?\d\d){0,5}(?!\d)")


def name_stations(pieces: list[Piece], filenames: dict[str, str], station: str | None, job: Job) -> None:
    """Give an id to the files that name no station: --station, a known station, or the file's own name."""
    groups = defaultdict(list)
    for piece in pieces:
        if not piece.ids and piece.grid is None:
            stem = PurePath(filenames[piece.source]).stem
            known = [
                name
                for name in job.listed
                if name in stem and re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stem)
            ]
            known = known or (list(job.listed) if len(job.listed) == 1 else [])
            name = station or max(known, key=len, default="") or _DATE_IN_NAME.sub("", stem).strip("-_ .") or "station"
            groups[name].append(piece)
    spans = sorted((min(p.time.min() for p in group), max(p.time.max() for p in group)) for group in groups.values())
    in_turn = all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    if len(groups) > 1 and in_turn and not job.listed & set(groups):
        job.summary.warn(
            f"{listing(groups, 3)} name no station and follow each other in time, so they are read as one."
        )
        groups = defaultdict(list, {next(iter(groups)): [piece for group in groups.values() for piece in group]})
    if groups and not station:
        job.summary.note(
            f"No column names the station, so it is called {listing(groups, 5)}; --station gives it a name."
        )
    for name, group in groups.items():
        for piece in group:
            piece.ids = [name]


def locate(
    pieces: list[Piece],
    listed: pd.DataFrame | None,
    job: Job,
    archived: set[str],
    period: tuple[pd.Timestamp | None, ...],
) -> xr.Dataset:
    """The coordinates of all places. Each piece's `place` then counts along them."""
    grids = [piece for piece in pieces if piece.grid is not None]
    if grids:
        grid = grids[0].grid
        assert grid is not None
        for piece in pieces:
            if piece.grid is None or not (piece.grid is grid or piece.grid.equals(grid)):
                raise MeteoError(f"{piece.source} is not on the grid of {grids[0].source}.", "Ingest them separately.")
        return grid
    found = list(dict.fromkeys(name for piece in pieces for name in piece.ids))
    spelling = _spellings(found, job.listed, listed)
    # Where the list has lost leading zeros the data's id stands, and an archive's stands above both.
    spelling = {
        name: name if name.lstrip("0") == known.lstrip("0") and len(name) > len(known) else known
        for name, known in spelling.items()
    }
    settled = _spellings(spelling.values(), archived, None)
    spelling = {name: settled[known] for name, known in spelling.items()}
    for piece in pieces:
        piece.ids = [spelling[name] for name in piece.ids]
    times = np.array([bound for piece in pieces for bound in (piece.time.min(), piece.time.max())])
    first, last = (
        own if asked is None else asked.to_datetime64()
        for asked, own in zip(period, (times.min(), times.max()), strict=True)
    )
    span, present = (first, min(last, times.max())), set(spelling.values())
    latest: list[pd.DataFrame] = []
    for table in (listed, pd.concat(job.positions) if job.positions else None):
        if table is not None:
            own = _spellings(table["station_id"].unique(), present, None)
            table = table.assign(station_id=[spelling.get(name, own[name]) for name in table["station_id"]])
            table = table[table["station_id"].isin(present)]
            listed_already = table["station_id"].isin(latest[0].dropna(subset="lat").index if latest else [])
            table = pd.concat([table[listed_already], part_sites(pieces, table[~listed_already], span, archived, job)])
            latest.append(latest_positions(table, span, job))
    numbers = {name: i for i, name in enumerate(dict.fromkeys(name for piece in pieces for name in piece.ids))}
    for piece in pieces:
        piece.place = spill.kept(np.array([numbers[name] for name in piece.ids], np.int32).take(piece.place))
    ids = pd.Index(list(numbers))
    where = pd.DataFrame({"lat": np.nan, "lon": np.nan, "elevation": np.nan, "station_name": None}, ids)
    for table in latest:
        where = where.fillna(table)
    where = _checked(where, listed is not None, archived, job)
    if (grid := _as_grid(pieces, where)) is not None:
        return grid
    coords = {name: ("station", where[name].to_numpy(float)) for name in ("lat", "lon", "elevation")}
    if where["station_name"].notna().any():
        coords["station_name"] = ("station", np.array(where["station_name"].fillna("").tolist()))
    return xr.Dataset(coords={"station_id": ("station", np.array(ids.tolist())), **coords})


def _spellings(found: Iterable[str], known: Iterable[str], listed: pd.DataFrame | None) -> dict[str, str]:
    """Each id as the known stations spell it, where only letter case or leading zeros differ, or it is their name."""

    def bare(name: str) -> str:
        return name.casefold().removesuffix(".0").removesuffix("-99999").lstrip("0")

    known, alike = set(known), defaultdict(set)
    for name in known:
        alike[bare(name)].add(name)
    if listed is not None:
        for name, station in zip(listed["station_name"], listed["station_id"], strict=True):
            if name and bare(name) not in alike:
                alike[f" {bare(name)}"].add(station)
    spelling = {}
    for name in found:
        matches = {name} & known or alike.get(bare(name)) or alike.get(f" {bare(name)}") or {name}
        spelling[name] = next(iter(matches)) if len(matches) == 1 else name
    return spelling


def _checked(where: pd.DataFrame, has_list: bool, archived: set[str], job: Job) -> pd.DataFrame:
    where.loc[(where["lat"].abs() >= 999) | (where["lon"].abs() >= 999), ["lat", "lon"]] = np.nan
    impossible = where[(where["lat"].abs() > 90) | (where["lon"].abs() > 360)]
    if len(impossible):
        name, (lat, lon) = impossible.index[0], impossible.iloc[0][["lat", "lon"]]
        raise MeteoError(
            f"Station {name} is at latitude {lat:g}, longitude {lon:g}, which is not on Earth.",
            "Give both in decimal degrees, and check that the columns are not swapped.",
        )
    where["lon"] = where["lon"].where(where["lon"] <= 180, where["lon"] - 360)
    unplaced = where.index[where["lat"].isna() | where["lon"].isna()].difference(list(archived), sort=False)
    if len(unplaced):
        (job.summary.warn if has_list else job.summary.note)(
            f"No coordinates for {listing(unplaced, 5)}. Maps need them: "
            + ("add them to the station list." if has_list else "give a list with --stations.")
        )
    return where


def _as_grid(pieces: list[Piece], where: pd.DataFrame) -> xr.Dataset | None:
    """Points with no ids of their own that fill a lattice are a grid."""
    if not all(re.fullmatch(r"[-\d.e]+,[-\d.e]+", name) for name in where.index) or where["lat"].isna().any():
        return None
    (lat, row), (lon, column) = (np.unique(where[name], return_inverse=True) for name in ("lat", "lon"))
    if min(len(lat), len(lon)) < 2 or len(where) <= max(len(lat), len(lon), len(lat) * len(lon) / 4):
        return None
    for piece in pieces:
        piece.place = spill.kept((row * len(lon) + column)[piece.place])
    return xr.Dataset(coords={"lat": lat, "lon": lon})
