"""Choosing the times at which forecasts are issued."""

import logging

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import count_steps, is_daily, period_bounds, step_of
from meteocli.data.blocks import block_length, spans
from meteocli.data.flags import observed_by
from meteocli.data.times import HOUR, Span, When, format_span, format_time, is_date, parse_end, parse_span, parse_time
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.forecast.model_file import Model

log = logging.getLogger(__name__)

_FIRST_LOOK = 64


def choose_issues(
    model: Model,
    data: xr.Dataset,
    at: When | None,
    start: When | None,
    end: When | None,
    every: Span | None,
    max_age: Span | None = None,
) -> np.ndarray:
    """Rows of `data` at which a target is observed: the newest by `at`, or all from `start` to `end`."""
    if start is None and (end is not None or every is not None):
        raise UsageError("--to and --every need --from.")
    if start is not None and at is not None:
        raise UsageError("Give either --at or --from.")
    if start is not None and max_age is not None:
        raise UsageError("--max-age is for one forecast, and --from issues many.", "Leave one of them out.")
    times, daily = data.indexes["time"], is_daily(data)
    extent = f"The data runs from {format_time(times[0], daily)} to {format_time(times[-1], daily)}."
    if start is None:
        issues = _newest(model, data, _rows_known(data, at))
        if max_age is not None and len(issues):
            _check_age(model, data, issues[0], at, parse_span(max_age))
        if at is not None and len(issues) and parse_time(at) - times[issues[0]] >= (1 + daily) * step_of(data):
            log.warning(
                f"The newest observation by {at} is of {format_time(times[issues[0]], daily)}; issuing from there."
            )
    else:
        first = int(times.searchsorted(parse_time(start)))
        rows = slice(first, _rows_known(data, end if end is None or (is_date(end) and daily) else parse_end(end)))
        issues = _observed_rows(model, data, rows)
        if every is not None:
            # Counted from --from, also where that is before the data.
            step = step_of(data)
            offset = -((times[0] - parse_time(start)) // step)
            issues = issues[(issues - offset) % count_steps(every, step, "--every") == 0]
    if not len(issues):
        period = "in that period" if start is not None else f"by {at}" if at is not None else "at all"
        raise MeteoError(f"There is no observation of {listing(model.targets)} {period}.", extent)
    return _with_enough_history(model, issues, step_of(data))


def _check_age(model: Model, data: xr.Dataset, row: int, at: When | None, max_age: pd.Timedelta) -> None:
    """A day's value is as old as the day's end."""
    stamp, daily = data["time"].values[[row]], is_daily(data)
    now = pd.Timestamp.now("UTC") if at is None else parse_end(at) if daily else at
    age = parse_time(now) - period_bounds(data, stamp)[1][0]
    newest = f"The newest observation of {listing(model.targets)} is of {format_time(stamp[0], daily)}"
    if age > max_age:
        raise MeteoError(
            f"{newest}, {age / HOUR:,.1f} hours ago; --max-age is {format_span(max_age)}.",
            "Check that new observations are arriving.",
        )
    if age < -max(max_age, step_of(data)):  # a wrong clock would hide a stopped feed
        raise MeteoError(f"{newest}, which is in the future.", "Check the stations' clocks, and ingest's --tz.")


def _rows_known(data: xr.Dataset, moment: When | None) -> int:
    """How many rows are complete at `moment`. For daily data, a bare date means the end of that day."""
    stamps = data["time"].values
    if moment is None:
        return len(stamps)
    if is_daily(data) and is_date(moment):
        last_days = stamps + (step_of(data) - pd.Timedelta(days=1)).to_timedelta64()
        return int(last_days.searchsorted(parse_time(moment).to_datetime64(), "right"))
    return int(period_bounds(data, stamps)[1].searchsorted(parse_time(moment).to_datetime64(), "right"))


def _observed_rows(model: Model, data: xr.Dataset, rows: slice) -> np.ndarray:
    found = [np.empty(0, int)]
    for span in spans(
        rows.stop - rows.start, block_length(data[model.targets[0]][0].size if model.targets[0] in data else 1)
    ):
        block = data.isel(time=rows).isel(time=span)
        seen = [~np.isnan(observed_by(block, name)) for name in model.targets if name in block]
        found.append(rows.start + span.start + np.flatnonzero(np.any(seen, 0).reshape(block.sizes["time"], -1).any(1)))
    return np.concatenate(found)


def _newest(model: Model, data: xr.Dataset, end: int) -> np.ndarray:
    """The last observed row before `end`, reading only as far back as it must."""
    length = _FIRST_LOOK
    while True:
        rows = _observed_rows(model, data, slice(max(0, end - length), end))
        if len(rows) or length >= end:
            return rows[-1:]
        length *= 8


def _with_enough_history(model: Model, issues: np.ndarray, step: pd.Timedelta) -> np.ndarray:
    enough = issues[issues >= model.least_history - 1]
    needed = format_span(model.least_history * step)
    if not len(enough):
        raise MeteoError(
            f"{model.name} needs {needed} of history, and the data has {format_span((issues[-1] + 1) * step)} "
            "up to the issue time.",
            "Give it a longer record, or train with a shorter --history.",
        )
    if len(enough) < len(issues):
        log.info(f"Skipping the first {len(issues) - len(enough)} issue times, which have under {needed} of history.")
    return enough
