"""Station lists: where each station is, or was."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from meteocli.data import units
from meteocli.data.files import PathLike, display_name
from meteocli.errors import MeteoError
from meteocli.ingest.cells import plain
from meteocli.ingest.columns import assign_roles
from meteocli.ingest.headers import key, role_of, split_unit, words
from meteocli.ingest.job import Job
from meteocli.ingest.sources import Source, unpacked
from meteocli.ingest.stamps import NO_TIME, parse_stamps
from meteocli.ingest.summary import Summary
from meteocli.ingest.table import Table, Text
from meteocli.ingest.values import parse_numbers

COLUMNS = ["station_id", "lat", "lon", "elevation", "station_name"]
_SINCE = ("vondatum", "begin", "from", "start", "startdate", "since", "validfrom", "begindate", "date")
# Lists with no header to cut at: a pattern for each line.
_POSITION = r" +(?P<lat>[-+]?\d+\.\d+) +(?P<lon>[-+]?\d+\.\d+)"
_FIXED_WIDTH = (
    rf"^(?P<station_id>[A-Z]{{2}}\w{{9}}){_POSITION} +(?P<elevation>-?\d+\.\d) ...(?P<name>.{{1,30}})",  # GHCN
    rf"^ *(?P<stations_id>\d+) (?P<since>\d{{8}}) \d{{8}} +(?P<elevation>-?\d+){_POSITION} (?P<name>.{{1,40}})",  # DWD
    rf"^(?P<usaf>\w\d{{5}}) (?P<wban>\d{{5}}) (?P<name>.{{29}}).{{13}}.?{_POSITION} +(?P<elevation>[-+][\d.]+)?",  # ISD
)


def read_station_list(path: PathLike, encoding: str | None = None) -> pd.DataFrame:
    """`station_id, lat, lon, elevation, station_name`, with the latest position of a station that moved.

    Undated places that share a name are all kept: the second Springfield is `Springfield (2)`.
    """
    rows = read_positions(path, Job(encoding=encoding)).sort_values("since", kind="stable", na_position="first")
    has_history = rows["since"].notna().groupby(rows["station_id"]).transform("any")
    rows = rows[~(has_history & rows.duplicated("station_id", keep="last"))].sort_index()
    rows = rows.drop_duplicates(["station_id", "lat", "lon"])[COLUMNS].reset_index(drop=True)
    count = rows.groupby("station_id").cumcount() + 1
    return rows.assign(station_id=rows["station_id"].where(count == 1, rows["station_id"] + count.map(" ({})".format)))


def read_positions(path: PathLike, job: Job) -> pd.DataFrame:
    """A row for each position that a station has had, and `since` when."""
    with unpacked(path) as sources:
        found = [table for source in sources if (table := positions_in(source, job)) is not None]
    if not found:
        raise MeteoError(
            f"{display_name(path)} is not a station list.",
            "It needs a header with the station, lat and lon (and perhaps elevation and name), and a row a station.",
        )
    return pd.concat(found, ignore_index=True)


def positions_in(source: Source, job: Job) -> pd.DataFrame | None:
    text = Text(source.name, source.filename, "".join(source.blocks(job.encoding)), iter(()), job.summary)
    table = _fixed_width(text.head) or text.table(_names_a_position)
    if not table:
        return None
    roles = assign_roles(table.headers, {}, Job(summary=Summary()))[0]
    batch = [pa.concat_arrays(parts) for parts in zip(*table.batches, strict=True)]
    named = dict(zip(map(key, table.headers), batch, strict=True))
    ids = batch[roles.get("station_id", 0)]
    if ("station_id" not in roles and 0 in roles.values()) or ids.null_count == len(ids):
        ids = pa.array([str(number + 1) if lat else "" for number, lat in enumerate(batch[roles["lat"]].to_pylist())])
    if "usaf" in named and "wban" in named:
        parts = (pc.utf8_lpad(named["usaf"], 6, "0"), pc.utf8_lpad(named["wban"], 5, "0"))
        ids = pc.binary_join_element_wise(*parts, "-")
    elif "stationsid" in named:
        ids = pc.utf8_lpad(pc.utf8_trim_whitespace(ids), 5, "0")
    cells = {role: batch[roles[role]] for role in COLUMNS[1:] if role in roles}
    positions = position_table([plain(name or "") for name in ids.to_pylist()], cells, table)
    since = next((parse_stamps(named[name], None, source.name).time for name in _SINCE if name in named), NO_TIME)
    positions = positions.assign(since=since)
    is_row = (positions["station_id"] != "") & (np.array(cells["lat"].to_pylist()) != table.headers[roles["lat"]])
    for role in ("lat", "lon"):
        texts = cells[role].filter((is_row & positions[role].isna()).values)
        if len(unread := parse_numbers(texts)[1]):
            job.summary.loss("Unread positions", len(unread), f"'{unread[0]}' under {role} in {source.name}")
    return positions[is_row]


def position_table(ids: Sequence[str], cells: Mapping[str, pa.Array], table: Table) -> pd.DataFrame:
    columns: dict[str, object] = {"station_id": list(ids), "lat": np.nan, "lon": np.nan, "elevation": np.nan}
    for role in ("lat", "lon"):
        if role in cells:
            columns[role] = parse_degrees(cells[role])
    if "elevation" in cells:
        texts = cells["elevation"].cast(pa.string())
        height = parse_numbers(pc.replace_substring_regex(texts, r"\s*m$", ""), table.decimal)[0]
        header = next((header for header in table.headers if (role_of(header) or "?")[0] == "elevation"), "")
        unit = split_unit(header)[1] or "".join(words(header)[1:])
        height = np.where((height <= -999) | (height == 9999), np.nan, height)
        columns["elevation"] = units.convert(height, "ft", "m").round(2) if units.standard(unit) == "ft" else height
    names = cells["station_name"].to_pylist() if "station_name" in cells else [""] * len(ids)
    return pd.DataFrame(columns | {"station_name": [plain(name or "") for name in names]})


def parse_degrees(cells: pa.Array) -> np.ndarray:
    """From `-19,88`, `19.88 S` or `19°52'48"S`."""
    texts = pc.replace_substring(pc.replace_substring(cells.cast(pa.string()), ",", "."), "−", "-")
    degrees, unread = parse_numbers(texts)
    if not len(unread):
        return degrees
    parts = (
        pd.Series(texts.to_pylist(), dtype=object)
        .str.upper()
        .str.extract(
            r"^\s*([-+NSEW]?)\s*(\d+\.?\d*)(?:[°º:\s]+(\d+\.?\d*))?(?:['′:\s]+(\d+\.?\d*))?[°º'′\"″\s]*([NSEW]?)\s*$"
        )
    )
    size = parts[1].astype(float) + parts[2].astype(float).fillna(0) / 60 + parts[3].astype(float).fillna(0) / 3600
    return np.where(parts[0].isin(["-", "S", "W"]) | parts[4].isin(["S", "W"]), -size, size)


def _names_a_position(cells: list[str], below: list[str]) -> bool:
    roles = {role[0] for cell in cells if (role := role_of(cell))}
    return {"lat", "lon"} <= roles


def _fixed_width(text: str) -> Table | None:
    lines = pa.array(text.split("\n"))
    for pattern in _FIXED_WIDTH:
        if len(found := pc.extract_regex(lines, pattern).drop_null()):
            return Table([field.name for field in found.type], [found.flatten()])
    return None
