"""The whole of `ingest`: read every file into pieces, then put those together."""

import logging
import re
from collections.abc import Mapping, Sequence
from os import PathLike as OsPath
from pathlib import PurePath

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.data.axis import is_daily, step_of, zone_of
from meteocli.data.files import PathLike
from meteocli.data.kinds import conform, is_forecast, is_grid, kind_name, place_dims, station_ids
from meteocli.data.names import DATA_AGE
from meteocli.data.times import DAY, Span, When, format_span, format_time, parse_end, parse_span, parse_time, parse_zone
from meteocli.errors import MeteoError, UsageError
from meteocli.ingest import physics
from meteocli.ingest.archive import Archive
from meteocli.ingest.assembly import Assembly
from meteocli.ingest.columns import parse_mapping
from meteocli.ingest.job import Job
from meteocli.ingest.places import locate, name_stations
from meteocli.ingest.reading import Reading
from meteocli.ingest.station_list import read_positions
from meteocli.ingest.summary import Summary
from meteocli.ingest.timeline import settle_date_order

log = logging.getLogger(__name__)
_DIGITS = re.compile(r"[-_.]*\d{4,}.*")  # a run's date in a file name


def ingest(
    files: PathLike | Sequence[PathLike],
    *,
    stations: PathLike | pd.DataFrame | None = None,
    mapping: Sequence[str] | Mapping[str, str] = (),
    variables: Sequence[str] = (),
    zone: str | None = None,
    step: Span | None = None,
    day_ends: str | None = None,
    start: When | None = None,
    end: When | None = None,
    lead: Span | None = None,
    station: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    strict: bool = False,
    archive: xr.Dataset | None = None,
) -> xr.Dataset:
    """Read tables, workbooks, netCDF and GRIB into observations or forecasts, and log how they were read.

    The options are those of `meteocli ingest`; `mapping` is `--map`, `variables` `--var`, and `zone` `--tz`.
    With `archive`, the result takes that data set's step, zone and station ids, so that it can be appended to it.
    """
    _check_options(zone, step, date_order, encoding)
    day_ends = day_ends and _clock_time(day_ends)
    period = (None if start is None else parse_time(start), None if end is None else parse_end(end))
    if archive is not None and zone is None and zone_of(archive) != "UTC":
        zone = zone_of(archive)
    wanted = (variables,) if isinstance(variables, str) else tuple(variables)
    job = Job(parse_mapping(mapping), wanted, zone, _seconds(lead), encoding, date_order, summary=Summary(strict))
    listed = _station_list(stations, job)
    known = [] if archive is None or is_grid(archive) else station_ids(archive)
    job.listed = frozenset([*known, *([] if listed is None else listed["station_id"])])

    reading = Reading(job, stations if isinstance(stations, str | OsPath) else None)
    pieces = reading.read([files] if isinstance(files, str | OsPath) else files)
    if reading.lists:
        listed = pd.concat([*reading.lists, listed], ignore_index=True)
        job.listed |= set(listed["station_id"])
    settle_date_order(pieces)
    name_stations(pieces, reading.filenames, station, job)
    places = locate(pieces, listed, job, set(known), period)

    inherited = job.file_attrs | ({} if archive is None else archive.attrs)
    ids = pd.Index([] if is_grid(places) else station_ids(places))
    earlier = None if archive is None or is_forecast(archive) or is_grid(archive) or is_grid(places) else archive
    assembly = Assembly(
        places, Archive(earlier, ids), job.summary,
        zone or inherited.get("time_zone", "UTC"), day_ends or inherited.get("day_ends", "24:00"),
        step=_seconds(step or (None if archive is None else step_of(archive))),
        source_step=_seconds(inherited.get("source_step", inherited.get("time_step"))),
        archived=None if archive is None or is_forecast(archive) else archive["time"].values[[0, -1]].astype("M8[s]"),
        start=period[0], end=period[1],
    )  # fmt: skip
    data = assembly.observations(pieces) if pieces[0].lead is None else assembly.forecasts(pieces)
    if not data.data_vars or not all(data.sizes.values()):
        raise MeteoError(
            "No value is left to keep.", "Check that the columns hold numbers, and --from, --to and --step."
        )
    data = _finished(physics.sort_pressures(physics.with_wind(data, job), job), job)
    if is_forecast(data):
        default = _DIGITS.sub("", PurePath(reading.filenames[pieces[0].source]).stem) or "guidance"
        data.attrs["model"] = inherited.get("model", default)
    physics.check_clock(data, job, may_stop=job.zone_is_assumed and archive is None)
    job.summary.check_strict()
    job.summary.show()
    log.info(_extent(data))
    return data


def _check_options(zone: str | None, step: Span | None, date_order: str | None, encoding: str | None) -> None:
    if zone is not None:
        parse_zone(zone)
    if step is not None:
        length = parse_span(step)
        if length % pd.Timedelta(seconds=1) or (length % DAY if length > DAY else DAY % length):
            raise UsageError(f"--step {step} does not fit a day.", "Use one like 10min, 3h, 1d or 7d.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise UsageError(f"--date-order {date_order} is not dmy, mdy or ymd.")
    try:
        b"a".decode(encoding or "utf-8", "ignore")
    except LookupError as error:
        raise UsageError(f"'{encoding}' is not a text encoding.", "Try utf-8, gbk, cp1252 or utf-16.") from error


def _clock_time(text: str) -> str:
    found = re.fullmatch(r"([01]?\d|2[0-3]|24(?!:?(?!00)\d\d))(?::?([0-5]\d))?", text.strip())
    if not found:
        raise UsageError(f"--day-ends {text} is not a time of day.", "Write it like 20:00.")
    return f"{int(found[1]):02}:{found[2] or '00'}".replace("00:00", "24:00")


def _seconds(span: Span | None) -> np.timedelta64 | None:
    return None if span is None else parse_span(span).to_timedelta64().astype("m8[s]")


def _station_list(stations: PathLike | pd.DataFrame | None, job: Job) -> pd.DataFrame | None:
    if not isinstance(stations, pd.DataFrame):
        return None if stations is None else read_positions(stations, Job(summary=job.summary))
    absent = {"elevation": np.nan, "station_name": "", "since": np.datetime64("NaT", "s")}
    return stations.assign(**{name: gap for name, gap in absent.items() if name not in stations}).astype(
        {"station_id": str}
    )


def _finished(data: xr.Dataset, job: Job) -> xr.Dataset:
    """With the attributes that the files gave, and with meteocli's own companions as they were written."""
    for name in map(str, list(data.data_vars)):
        data[name].attrs.update(job.attrs.get(name, {}))
        base = name.removesuffix("_delay").removesuffix("_qc")
        if base != name and f"{base}_raw" in data:
            flags = spill.apply(lambda values: np.nan_to_num(values).astype("int16"), data[name].values)
            data[name] = data[name].copy(deep=False, data=flags)
        elif base != name and base in data:  # someone else's flags, whose bits mean other things
            data = data.rename({name: f"{base}_flag"})
        elif name == DATA_AGE and is_forecast(data):
            ages = np.fmax.reduce(data[name].values, axis=1)
            data[name] = (data[name].isel(lead=0).dims, ages, data[name].attrs)
    if job.trained_until and is_forecast(data):
        until = pd.concat(job.trained_until).groupby(level=0).max().reindex(data["issue_time"].values, method="ffill")
        data = data.assign_coords(trained_until=("issue_time", until.values))
    carried = {
        name: text for name, text in job.file_attrs.items() if name in ("source", "institution", "history", "model_id")
    }
    return conform(data.assign_attrs(carried))


def _extent(data: xr.Dataset) -> str:
    times = data["issue_time" if is_forecast(data) else "time"].values
    first, last = (format_time(time, is_daily(data)) for time in times[[0, -1]])
    places = " × ".join(f"{data.sizes[dim]:,}" for dim in place_dims(data))
    leads = f", {data.sizes['lead']} lead{'s' * (data.sizes['lead'] > 1)}" if is_forecast(data) else ""
    return (
        f"{kind_name(data).capitalize()}: {places} {'cells' if is_grid(data) else 'station' + 's' * (places != '1')}, "
        f"{first} to {last}{'' if is_daily(data) else ' UTC'}, step {format_span(step_of(data))}{leads}"
    )
