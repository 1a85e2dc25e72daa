"""Dates and times as people spell them."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meteocli.ingest.cells import in_runs
from meteocli.ingest.job import AmbiguousError

NO_TIME = np.datetime64("NaT", "s")
_FIRST_YEAR, _LAST_YEAR = 1700, 2250
_EARLIEST, _LATEST = np.array([str(_FIRST_YEAR), str(_LAST_YEAR)], "M8[s]").view("i8")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_ZONE = r"\s*(?P<zone>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?$"
_CLOCK = r"(?P<h>\d\d?)(?:[:.h时點点]?(?P<m>\d\d)?分?(?::?(?P<s>\d\d)(?P<f>[.,]\d+)?秒?)?)\s*(?:(?P<half>[ap])\.?m\.?)?"
_THEN_CLOCK = rf"(?:(?:t|[\s,_:-]+|\b){_CLOCK})?{_ZONE}"
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_GAP = r"[-/. ]\s*"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_SPELLINGS = (
    rf"^(?P<year>\d{{4}})(?:{_GAP}|年)(?P<month>\d\d?)(?:{_GAP}|月)(?P<day>\d\d?)日?{_THEN_CLOCK}",
    rf"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?){_GAP}(?P<year>\d{{4}}|\d\d){_THEN_CLOCK}",
    rf"^(?P<year>(?:1[789]|2[012])\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:[t _]?{_CLOCK})?{_ZONE}",
    rf"{_WEEKDAY}{_DAY}[-/. ]*(?P<name>[a-z]{{3}})[a-z]*[-/., ]*(?P<year>\d{{4}}|\d\d){_THEN_CLOCK}",
    rf"{_WEEKDAY}(?P<name>[a-z]{{3}})[a-z]*[-/. ]+{_DAY}[-/, ]+(?P<year>\d{{4}}){_THEN_CLOCK}",
    rf"^(?P<year>\d{{4}})[-/ ](?P<name>[a-z]{{3}})[a-z]*[-/ ](?P<day>\d\d?){_THEN_CLOCK}",
)
DATE_LIKE = re.compile(
    r"\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)


@dataclass
class Stamps:
    time: np.ndarray  # NaT where a cell is not a time
    utc: bool = False  # the cells carry their offset, which has been applied
    dated: bool = False
    date_order: str = ""


def parse_stamps(cells: pa.Array, date_order: str | None, source: str) -> Stamps:
    if runs := in_runs(cells):
        stamps = parse_stamps(runs[0], date_order, source)
        return replace(stamps, time=stamps.time.repeat(runs[1]))
    for kind in (pa.timestamp("s"), pa.timestamp("s", "UTC")):
        try:
            cells[:20].cast(kind)
            time = cells.cast(kind).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        dated = (pc.max(pc.binary_length(cells)).as_py() or 0) <= len("2024-03-01")
        return Stamps(_within_reach(time), kind.tz is not None, dated)
    coded = cells.dictionary_encode()
    stamps = _parse_spellings(_tidy(coded.dictionary), date_order, source)
    stamps.time = np.append(stamps.time, NO_TIME)[coded.indices.fill_null(len(coded.dictionary)).to_numpy()]
    return stamps


def parse_clock(cells: pa.Array) -> tuple[np.ndarray, bool]:
    """Seconds since midnight from `6`, `06:30`, `630`, `0630 UTC` or `6:30 pm`, and whether the cells say UTC."""
    coded = cells.dictionary_encode()
    texts = _tidy(coded.dictionary)
    plain = pc.match_substring_regex(texts, r"^\d{1,4}$")
    if pc.any(pc.match_substring_regex(texts, r"^\d{3,4}$")).as_py():
        texts = pc.if_else(plain, pc.utf8_lpad(texts, 4, "0"), texts)
    parts = _extract(texts, f"^{_CLOCK}{_ZONE}")
    seconds, utc = _seconds(parts)
    seconds = np.append(np.where(np.isnan(_numbers(parts, "h")), np.nan, seconds), np.nan)
    return seconds[coded.indices.fill_null(len(texts)).to_numpy()], bool(utc.any())


def from_parts(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Dates from numbers; NaT for one that no calendar has."""
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    valid = (year >= _FIRST_YEAR) & (year < _LAST_YEAR) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(int).astype("M8[M]")
    dates = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype(int).astype("m8[D]")
    return np.where(valid & (dates.astype("M8[M]") == months), dates.astype("M8[s]"), NO_TIME)


def later_by(time: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    known = np.abs(seconds) < 1e12
    return _within_reach(np.where(known, time + np.where(known, seconds, 0).round().astype("m8[s]"), NO_TIME))


def _within_reach(time: np.ndarray) -> np.ndarray:
    seconds = time.view("i8")
    if len(time) and seconds.min() >= _EARLIEST and seconds.max() < _LATEST:
        return time
    return np.where((seconds < _EARLIEST) | (seconds >= _LATEST), NO_TIME, time)


def _tidy(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_trim(texts, " \t\xa0'\"")), r"[\s\xa0\x{202f}]+", " ")
    return pc.replace_substring_regex(texts, r"^(\d+)\.0+$", r"\1")


def _extract(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(texts, pattern)
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def _numbers(parts: dict[str, pa.Array], name: str) -> np.ndarray:
    digits = pc.if_else(pc.equal(parts[name], ""), pa.scalar(None, pa.string()), parts[name])
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _equals(texts: pa.Array, text: str) -> np.ndarray:
    return pc.equal(texts, text).fill_null(False).to_numpy(zero_copy_only=False)


def _seconds(parts: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Seconds after midnight, less any offset, and which cells name their zone. 24:00 is the end of the day."""
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(_numbers(parts, n)) for n in ("h", "m", "s", "zh", "zm")
    )
    afternoon = _equals(parts["half"], "p")
    hour = np.where(afternoon | _equals(parts["half"], "a"), hour % 12 + 12 * afternoon, hour)
    seconds = hour * 3600 + minute * 60 + second + _equals(pc.utf8_slice_codeunits(parts["f"], 1, 2), "9")
    seconds[(seconds > 86400) | (minute > 59) | (second > 60)] = np.nan
    sign = _equals(parts["sign"], "+").astype(int) - _equals(parts["sign"], "-")
    named = pc.binary_length(parts["zone"]).fill_null(0).to_numpy() > 0
    return seconds - sign * (zone_hour * 3600 + zone_minute * 60), named | (sign != 0)


def _parse_spellings(texts: pa.Array, date_order: str | None, source: str) -> Stamps:
    stamps = Stamps(np.full(len(texts), NO_TIME), dated=True)
    zoned = np.zeros(len(texts), bool)
    for pattern in _SPELLINGS:
        todo = np.flatnonzero(np.isnat(stamps.time))
        if not len(todo):
            break
        parts = _extract(texts.take(todo), pattern)
        year = _numbers(parts, "year")
        if np.isnan(year).all():
            continue
        if "first" in parts:
            first, second = _numbers(parts, "first"), _numbers(parts, "second")
            order = date_order or _date_order(first, second, year, bool(_equals(parts["mark"], ".").any()))
            orders = {"mdy": (year, first, second), "ymd": (first, second, year)}
            year, month, day = orders.get(order, (year, second, first))
            stamps.date_order = order
        elif "name" in parts:
            month = pc.index_in(parts["name"], pa.array(_MONTHS)).to_numpy(zero_copy_only=False) + 1
            day = _numbers(parts, "day")
        else:
            month, day = _numbers(parts, "month"), _numbers(parts, "day")
        seconds, zoned[todo] = _seconds(parts)
        stamps.time[todo] = later_by(from_parts(year, month, day), seconds)
        stamps.dated &= bool(np.isnan(_numbers(parts, "h")).all())
    read = ~np.isnat(stamps.time)
    if read.sum() * 2 < len(read) and (counted := _counted(texts)):
        return counted
    stamps.utc = bool(zoned[read].any())
    if stamps.utc and not zoned[read].all():
        raise AmbiguousError(
            f"{source} has times with a zone and times without, such as '{texts[np.argmax(read & ~zoned)]}'.",
            "Write them all one way.",
        )
    return stamps


def _date_order(first: np.ndarray, second: np.ndarray, year: np.ndarray, dotted: bool) -> str:
    day_first, month_first = ((a > 12) & (a <= 31) & (b <= 12) for a, b in ((first, second), (second, first)))
    if month_first.sum() > day_first.sum():
        return "mdy"
    if np.nanmax(year) < 100 and not dotted and len(np.unique(year)) >= len(np.unique(first)):
        return "?"  # 24/03/01 may start with the year
    return "dmy" if day_first.any() or dotted else "?"


def _counted(texts: pa.Array) -> Stamps | None:
    """Seconds or milliseconds since 1970, or a spreadsheet's days since 1899."""
    count = _numbers(_extract(pc.replace_substring(texts, ",", "."), r"^(?P<count>\d+(?:\.\d+)?)$"), "count")
    if np.isnan(count).mean() > 0.5:
        return None
    usual = np.nanmedian(count)
    if 10_000 < usual < 80_000:
        return Stamps(later_by(np.array(["1899-12-30"], "M8[s]"), count * 86400), dated=not np.nansum(count % 1))
    if usual > 1e8:
        return Stamps(later_by(np.zeros(1, "M8[s]"), count / (1000 if usual > 1e11 else 1)), utc=True)
    return None
