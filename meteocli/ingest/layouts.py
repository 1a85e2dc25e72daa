"""Where the table lies in each kind of file, and what the lines around it say."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meteocli.errors import MeteoError, listing
from meteocli.ingest.headers import TIME_ROLES, role_of
from meteocli.ingest.stamps import DATE_LIKE, from_parts
from meteocli.ingest.table import UNREAD_ROWS, Batch, Table, Text
from meteocli.ingest.values import parse_numbers

PLACE_ROLES = ("station_id", "station_name", "lat", "lon", "elevation")
_CMA_COLUMNS = {
    "TEM": "TEM_mean TEM_max TEM_min",
    "PRE": "PRE_20_08 PRE_08_20 PRE_20_20",
    "RHU": "RHU_mean RHU_min",
    "PRS": "PRS_mean PRS_max PRS_min",
    "WIN": "WIN_mean WIN_max WIN_max_direction WIN_gust WIN_gust_direction",
    "SSD": "SSD",
    "EVP": "EVP_small EVP_large",
}
_FLAGGED = "Values that the publisher flags as wrong, left out"
_GHCN_LINE = 21 + 31 * 8


def headed(text: Text) -> Iterator[Table]:
    """A table under a header that names a time, or that stands above a date. Lines like `Latitude: 52.1` count too."""

    def is_header(cells: list[str], below: list[str]) -> bool:
        if any(DATE_LIKE.match(cell) for cell in cells):
            return False
        named = any((role_of(cell) or ("",))[0] in TIME_ROLES or cell.casefold() in text.time_names for cell in cells)
        return named or any(DATE_LIKE.match(cell) for cell in below)

    if not (table := text.table(is_header)):
        if not text.head.strip():
            raise MeteoError(f"{text.name} is empty.")
        if "\n" not in text.head.strip() and "<" not in text.head:
            raise MeteoError(f"{text.name} has no rows of data, only '{text.head.strip()[:60]}'.")
        if text.head.lstrip().startswith("<"):
            raise MeteoError(f"{text.name} is a web page, not a table.", "Download it again.")
        start = text.head.strip().partition("\n")[0][:60]
        raise MeteoError(
            f"{text.name} has no header with a time column above rows of data; it starts '{start}'.",
            "If a column holds the time, name it: --map COLUMN=time",
        )
    facts = {}
    for line in table.above:
        found = re.fullmatch(r"[#\s\"]*([^:=;,\t]+?)\"?\s*[:=;,\t][:;,\s\"]*([^;\t\"]+?)[;,\s\"]*", line)
        if found and (role := role_of(found[1])) and role[0] in PLACE_ROLES:
            facts[role[0]] = found[2]
    yield replace(table, facts=facts)


def isd_lite(text: Text) -> Iterator[Table]:
    names = "year month day hour temperature dewpoint slp direction speed sky_code rain_1h rain_6h"
    station = re.search(r"[0-9A-Z]\d{5}-\d{5}", text.filename)
    yield replace(text.headless(names.split()), facts={"station_id": station[0]} if station else {})


def asos(text: Text) -> Iterator[Table]:
    zone = re.search(r"#DEBUG: Time Zone\s*-> (\S+)", text.head)
    for table in headed(text):
        yield replace(table, facts={"zone": zone[1].replace("Etc/UTC", "UTC")} if zone else {})


def cimiss(text: Text) -> Iterator[Table]:
    """`Q_NAME` is the quality code of `NAME`."""
    table = next(headed(text))
    names = [name.upper() for name in table.headers]
    flagged = {i: names.index(f"Q_{name}") for i, name in enumerate(names) if f"Q_{name}" in names}

    def checked(batch: Batch) -> Batch:
        return [
            _unless_wrong(cells, batch[flagged[i]], names[i], text) if i in flagged else cells
            for i, cells in enumerate(batch)
        ]

    headers = ["" if i in flagged.values() else name for i, name in enumerate(table.headers)]
    yield replace(table, headers=headers, batches=map(checked, table.batches))


def _unless_wrong(cells: pa.Array, codes: pa.Array, name: str, text: Text) -> pa.Array:
    """China's quality code 2 marks a value as wrong."""
    wrong = parse_numbers(codes)[0] == 2
    text.summary.count(_FLAGGED, wrong.sum(), f"{name} in {text.name}")
    return pc.if_else(wrong, pa.scalar(None, cells.type), cells)


def toa5(text: Text) -> Iterator[Table]:
    identity, names, units, _, rows = [*text.head.lstrip().split("\n", 4), "", "", "", ""][:5]
    logger, headers, unit_row = (next(csv.reader([line[:100_000]]), []) for line in (identity, names, units))
    headers = [f"{name} ({unit})" if unit else name for name, unit in zip(headers, unit_row, strict=False)]
    batches = text.batches(chain([rows], text.rest), ",", len(headers))
    yield Table(headers, batches, facts={"station_id": "".join(logger[1:2])})


def open_meteo(text: Text) -> Iterator[Table]:
    """A block of places, then a block for each step that was asked for. The finest is read."""
    places, *blocks = re.split(r"\n[,\s]*\n", "".join([text.head, *text.rest]).strip() + "\n")
    blocks.sort(key=lambda block: block.count("\n"), reverse=True)
    for block in blocks[1:]:
        text.summary.loss("Rows at another step", block.count("\n"), f"{text.name}: '{block[:60]}'")
    header, _, rows = "".join(blocks[:1]).partition("\n")
    for place in csv.DictReader(places.removeprefix("\ufeff").splitlines()):
        own = rows
        if "location_id" in place:
            own = "".join(re.findall(rf"^{re.escape(place['location_id'] or '')},.*\n?", rows, re.MULTILINE))
        facts = {
            "lat": place.get("latitude", ""),
            "lon": place.get("longitude", ""),
            "elevation": place.get("elevation", ""),
        }
        # The stated offset holds for every row, also across a clock change.
        minutes = round(
            np.nan_to_num(parse_numbers(pa.array([place.get("utc_offset_seconds")], pa.string()))[0][0]) / 60
        )
        zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"
        for table in headed(replace(text, head=f"{header}\n{own}", rest=iter(()))):
            headers = ["" if name == "location_id" else name for name in table.headers]
            yield replace(table, headers=headers, facts=facts | {"zone": zone})


def cma_daily(text: Text) -> Iterator[Table]:
    element = re.search(rf"\b({'|'.join(_CMA_COLUMNS)})\b", text.filename.upper().replace("_", "-"))
    if not element:
        raise MeteoError(
            f"{text.name} is a CMA daily file, whose name must say its element.",
            f"Keep the original name, with one of {listing(_CMA_COLUMNS)} in it.",
        )
    names = _CMA_COLUMNS[element[1]].split()
    headers = ["station", "lat", "lon", "elevation", "year", "month", "day", *names]

    def decoded(batch: Batch) -> Batch:
        lat, lon, height = (parse_numbers(cells)[0] for cells in batch[1:4])
        places = [angle // 100 + angle % 100 / 60 for angle in (lat, lon)]
        places.append(np.where(height > 90_000, height - 100_000, height) / 10)
        values = map(partial(_unless_wrong, text=text), batch[7:], batch[len(headers) :], names)
        return [batch[0], *map(pa.array, places), *batch[4:7], *values]

    yield Table(headers, map(decoded, text.headless(headers + names).batches), facts={"day_ends": "20:00"})


def ghcn_daily(text: Text) -> Iterator[Table]:
    """A line for each station, month and element, as a long table with a row for each day."""

    def days(block: str) -> Batch:
        lines = [line for line in block.split("\n") if line.strip()]
        whole = re.compile(r"\w{11}\d{6}\w{4}(?:[ \d-]{4}\d[ -~]{3}){30}[ \d-]{4}\d[ -~]{0,3} *", re.ASCII)
        if broken := [line for line in lines if not whole.fullmatch(line)]:
            text.summary.loss(UNREAD_ROWS, len(broken), f"{text.name}: '{broken[0][:60]}'")
        fixed = [line.ljust(_GHCN_LINE) for line in lines if whole.fullmatch(line)]
        layout = [("id", "S11"), ("year", "S4"), ("month", "S2"), ("element", "S4")]
        day = [("value", "S5"), ("measurement", "S1"), ("quality", "S1"), ("source", "S1")]
        rows = np.array(fixed, f"S{_GHCN_LINE}").view([*layout, ("days", day, 31)])
        dates = from_parts(rows["year"].astype(int)[:, None], rows["month"].astype(int)[:, None], np.arange(1, 32))
        present = (rows["days"]["value"] != b"-9999") & ~np.isnat(dates)
        failed = present & (rows["days"]["quality"] != b" ")
        if failed.any():
            example = f"{rows['element'][failed.any(axis=1)][0].decode()} on {dates[failed][0].astype('M8[D]')}"
            text.summary.count(_FLAGGED, failed.sum(), example)
        keep = present & ~failed
        line = np.nonzero(keep)[0]
        columns = (rows["id"][line], dates[keep].astype("M8[D]"), rows["element"][line], rows["days"]["value"][keep])
        return [pa.array(column).cast(pa.string()) for column in columns]

    yield Table(["station", "date", "element", "value"], map(days, chain([text.head], text.rest)))
