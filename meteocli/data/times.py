"""Times, spans and zones as people type them. Every time inside meteocli is naive UTC."""

import datetime as dt
import re
import zoneinfo

import numpy as np
import pandas as pd

from meteocli.errors import UsageError

When = str | dt.date | np.datetime64
Span = str | dt.timedelta | np.timedelta64

DAY = pd.Timedelta(days=1)
HOUR = pd.Timedelta(hours=1)

_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SECONDS |= {"m": 60, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_SPAN_PART = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"


def parse_span(span: Span) -> pd.Timedelta:
    """`90s`, `2m`, `10min`, `48h`, `14d`, `2w` or `1h30min` as a length of time."""
    if not isinstance(span, str):
        return pd.Timedelta(span)
    text = span.strip().lower()
    try:
        if not re.fullmatch(f"({_SPAN_PART})+", text):
            raise ValueError(text)
        parts = re.findall(_SPAN_PART, text)
        seconds = sum(
            float(count) * _SECONDS[unit if len(unit) < 3 else unit.removesuffix("s")] for count, unit in parts
        )
        if seconds <= 0:
            raise ValueError(text)
        return pd.Timedelta(seconds=seconds).as_unit("ns")
    except (KeyError, ValueError, OverflowError) as error:
        raise UsageError(f"'{span}' is not a length of time.", "Write it like 10min, 48h or 14d.") from error


def format_span(span: Span) -> str:
    """The inverse of `parse_span`."""
    seconds = round(parse_span(span).total_seconds())
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds % size == 0 and seconds:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def parse_time(when: When) -> pd.Timestamp:
    """A time in UTC unless it carries an offset. Text must start with the year, so that no day is taken for a month."""
    try:
        if isinstance(when, str) and not re.match(r"\s*\d{4}", when):
            raise ValueError(when)
        time = pd.Timestamp(when).as_unit("ns")
    except (ValueError, OverflowError) as error:
        raise UsageError(
            f"'{when}' is not a time.", "Write it like 2024-03-01, 2024-03-01T06:00 or 2024-03-01T14:00+08:00."
        ) from error
    return time.tz_convert(None) if time.tzinfo else time


def is_date(when: When) -> bool:
    """Whether `when` names a whole day and not an instant."""
    if isinstance(when, str):
        return re.fullmatch(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8}", when.strip()) is not None
    return isinstance(when, dt.date) and not isinstance(when, dt.datetime)


def parse_end(when: When) -> pd.Timestamp:
    """The last instant of a range: a bare date takes in its whole day."""
    return parse_time(when) + (DAY - pd.Timedelta(seconds=1) if is_date(when) else pd.Timedelta(0))


def format_time(when: When, daily: bool = False) -> str:
    return parse_time(when).strftime("%Y-%m-%d" if daily else "%Y-%m-%d %H:%M")


def parse_zone(zone: str) -> dt.tzinfo:
    """A zone by name (`Asia/Shanghai`) or by offset (`+08:00`, `UTC-3`)."""
    if zone.upper() in ("UTC", "Z", "GMT"):
        return dt.UTC
    try:
        if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?", zone.upper()):
            size = dt.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return dt.timezone(size if offset[1] == "+" else -size)
        return zoneinfo.ZoneInfo(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UsageError(f"'{zone}' is not a time zone.", "Write it like Asia/Shanghai, UTC or +08:00.") from error


def to_local(times: np.ndarray | pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    """What a clock in `zone` shows at each UTC time."""
    return pd.DatetimeIndex(times).tz_localize("UTC").tz_convert(parse_zone(zone)).tz_localize(None)


def day_starts(dates: np.ndarray | pd.DatetimeIndex, zone: str, day_ends: str = "24:00") -> pd.DatetimeIndex:
    """The UTC instant at which each date's climate day begins: the day before, at `day_ends` on the local clock."""
    clock = pd.DatetimeIndex(dates) - DAY + pd.Timedelta(f"{day_ends}:00")
    first_of_repeated = np.ones(len(clock), bool)
    return clock.tz_localize(parse_zone(zone), ambiguous=first_of_repeated, nonexistent="shift_forward").tz_convert(
        None
    )
