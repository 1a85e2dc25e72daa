"""Pieces become observations on a regular time axis, or forecasts by issue time and lead."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.data.kinds import place_dims
from meteocli.data.reading import OPEN_ROWS
from meteocli.data.resampling import Clock, covering, is_sampled, resample
from meteocli.data.times import format_span, format_time, parse_span
from meteocli.data.variables import own_period
from meteocli.errors import MeteoError, UsageError
from meteocli.ingest import timeline
from meteocli.ingest.archive import Archive
from meteocli.ingest.clock_changes import to_utc
from meteocli.ingest.job import Piece
from meteocli.ingest.placing import check_extent, place_values
from meteocli.ingest.summary import Summary
from meteocli.ingest.timeline import DAY, HOUR

_NO_TIME = np.timedelta64(0, "s")


@dataclass(frozen=True)
class Assembly:
    places: xr.Dataset
    archive: Archive
    summary: Summary
    zone: str
    day_ends: str
    step: np.timedelta64 | None  # asked for, or the archive's
    source_step: np.timedelta64 | None  # of the files that the archive was made from, or that the file states
    archived: np.ndarray | None  # the archive's first and last stamp
    start: pd.Timestamp | None
    end: pd.Timestamp | None

    def observations(self, pieces: list[Piece]) -> xr.Dataset:
        pieces, times, source = self._on_one_clock(pieces)
        target = self._target(source, times)
        # A period that is asked for may begin before --from, or end after --to.
        margin = _NO_TIME if target is source else target.step + DAY
        pieces, times = self._within(pieces, times, margin)
        slots = source.slots(times)
        exact = bool((source.stamps(slots) == times).all())
        if not exact:
            moved = times[source.stamps(slots) != times]
            self.summary.count("Stamps between steps, moved forward to the next", len(moved), format_time(moved[0]))
        shape = (int(slots[-1] - slots[0]) + 1, self._place_count)
        check_extent(pieces, *shape, times[0], times[-1])
        stamps = source.stamps(np.arange(slots[0], slots[-1] + 1))
        rows = [spill.kept((source.slots(piece.time) - slots[0]).astype(np.int32)) for piece in pieces]
        arrays = _named_for_step(place_values(pieces, rows, shape, self._label, self.summary, exact), source.step)
        attrs, open_rows = {}, self.archive.data is not None and self.archive.data.encoding.get(OPEN_ROWS)
        if target is not source:
            attrs["source_step"] = format_span(source.step)
            arrays, stamps, open_rows = self._observations_at_step(arrays, stamps, source, target)
        if open_rows:
            attrs[OPEN_ROWS] = open_rows
        data = self._dataset(arrays, {"time": stamps.astype("M8[ns]")}, target.step)
        return data.sel(time=slice(self.start, self.end)).assign_attrs(attrs)

    def _observations_at_step(
        self, new: dict[str, np.ndarray], times: np.ndarray, source: Clock, target: Clock
    ) -> tuple[dict[str, np.ndarray], np.ndarray, str]:
        """The resampled values, their stamps, and the rows to keep for the next run."""
        joined, joined_times = self.archive.resumed(new, times, source)
        arrays, stamps = self._resampled(joined, joined_times, source, target), covering(joined_times, source, target)
        for name in arrays if self.archive.data is not None else ():
            if not is_sampled(name, target):
                periods, places = self.archive.cut_periods(name, new[name], times, source, target)
                arrays[name][stamps.searchsorted(periods), places] = np.nan
        is_appendable = len(self.archive.ids) and len(arrays) == len(new)  # neither a grid nor checked
        open_rows = self.archive.left_open(joined, joined_times, source, target) if is_appendable else ""
        arrays = _named_for_step(arrays, target.step)
        filled = np.flatnonzero(np.any([spill.apply(_has_values, array) for array in arrays.values()], axis=0))
        if not len(filled) and self.archived is not None:
            return {name: array[:1] for name, array in arrays.items()}, self.archived[1:], open_rows
        keep = slice(filled[0], filled[-1] + 1) if len(filled) else slice(0)
        return {name: array[keep] for name, array in arrays.items()}, stamps[keep], open_rows

    def forecasts(self, pieces: list[Piece]) -> xr.Dataset:
        leads = np.unique(np.concatenate([pd.unique(piece.lead) for piece in pieces]))
        times = timeline.distinct_times(pieces)
        step = _common_step(np.append(np.diff(leads), self.source_step or _NO_TIME))
        if not step:
            step = _common_step(np.append(leads, timeline.infer_step(pieces, times) or DAY))
        if step >= DAY and (any(piece.instants for piece in pieces) or (times.view("i8") % 86400).any() or step % DAY):
            # Whole days apart, but moments and not dates: totals then say their period in their name.
            _name_rain_by_period(pieces, step)
            step = HOUR
        if step < DAY:
            pieces = _nonempty(to_utc(pieces, self.archive, self.summary))
        pieces, times = self._within(pieces, timeline.distinct_times(pieces), _NO_TIME)
        check_extent(pieces, len(times) * len(leads), self._place_count, times[0], times[-1])
        rows = [
            spill.kept(times.searchsorted(p.time) * len(leads) + leads.searchsorted(np.asarray(p.lead))) for p in pieces
        ]
        shape = (len(times) * len(leads), self._place_count)
        arrays = _named_for_step(place_values(pieces, rows, shape, self._label, self.summary), step)
        if self.step and self.step != step:
            return self._forecasts_at_step(arrays, times, leads, step)
        return self._dataset(arrays, {"issue_time": times.astype("M8[ns]"), "lead": leads.astype("m8[ns]")}, step)

    def _forecasts_at_step(
        self, arrays: dict[str, np.ndarray], times: np.ndarray, leads: np.ndarray, step: np.timedelta64
    ) -> xr.Dataset:
        """Each run is resampled by itself, and counts as issued at the next stamp; the last such run is kept."""
        target = self._target(Clock(step, times[0], self.zone, self.day_ends), times)
        issues = target.dates(times + np.timedelta64(1, "s")) if target.daily and step < DAY else times
        issues = target.stamps(target.slots(issues))
        slots, pieces = (leads - leads[0]) // step, []
        for issue, run in {issue: run for run, issue in enumerate(issues)}.items():
            valid = times[run] + leads[0] + np.arange(slots[-1] + 1) * step
            source, series = Clock(step, valid[0]), {}
            for name, array in arrays.items():
                series[name] = np.full((len(valid), array.shape[1]), np.nan, array.dtype)
                series[name][slots] = array[run * len(leads) : (run + 1) * len(leads)]
            ahead = covering(valid, source, target) - issue
            values = self._resampled(series, valid, source, target)
            piece = Piece("", np.full(len(ahead), issue), values, [], np.arange(self._place_count)[None], lead=ahead)
            pieces.append(piece.rows((ahead > _NO_TIME) & np.any([_has_values(v) for v in values.values()], axis=0)))
        return replace(self, step=None, source_step=target.step, start=None, end=None).forecasts(_nonempty(pieces))

    def _on_one_clock(self, pieces: list[Piece]) -> tuple[list[Piece], np.ndarray, Clock]:
        """The pieces with their stamps in UTC or as dates, those stamps, and the axis that fits them."""
        times = timeline.distinct_times(pieces)
        kept = timeline.without_strays(pieces, times, self.archived, self.summary)
        if kept is not pieces:
            pieces = _nonempty(kept)
            times = timeline.distinct_times(pieces)
        step, fixed = self._source_step(pieces, times)
        if step >= DAY:
            clock = Clock(step, times[0], self.zone, self.day_ends)
            timeline.to_dates(pieces, clock)
            times = timeline.distinct_times(pieces)
            return pieces, times, replace(clock, origin=times[0])
        if dated := [piece.source for piece in pieces if piece.dated and not all(p.dated for p in pieces)]:
            timed = next(piece.source for piece in pieces if not piece.dated)
            if timed not in dated:
                raise MeteoError(f"{dated[0]} is daily, and {timed} is not.", "Ingest them into separate files.")
        if any(piece.zone != "UTC" for piece in pieces):
            pieces = _nonempty(to_utc(pieces, self.archive, self.summary))
            times = timeline.distinct_times(pieces)
        if self.archived is not None and self.step == step:
            return pieces, times, Clock(step, self.archived[0], self.zone)
        return pieces, times, timeline.clock_for(step, times, self.zone, own_phase=not fixed)

    def _source_step(self, pieces: list[Piece], times: np.ndarray) -> tuple[np.timedelta64, bool]:
        """The step of the input, and whether it is imposed on stamps that do not keep it."""
        if fixed := [piece.step for piece in pieces if piece.step]:
            return min(*fixed, self.step or fixed[0]), True
        step = timeline.infer_step(pieces, times)
        if all(piece.dated for piece in pieces):
            return (self.source_step if self.source_step and self.source_step >= DAY else step or DAY), False
        if self.source_step:
            # A few new rows say little about the step, but a run of them does.
            if step and len(times) > 2 and (step == self.step or not self.source_step % step):
                return step, False
            return self.source_step, False
        if self.step and (not step or (step < DAY and self.step < DAY and self.step % step and step % self.step)):
            return self.step, True
        if self.step and step and self.step < step:
            self.summary.warn(f"The data's step is {format_span(step)}, so the stamps between stay empty.")
            _name_rain_by_period(pieces, step)
            return self.step, True
        if not step:
            self.summary.note("One time shows no step, so it is taken to be 1h; --step sets another.")
        return step or HOUR, False

    def _target(self, source: Clock, times: np.ndarray) -> Clock:
        if not self.step:
            return source
        if self.step < source.step or (source.daily and self.step % source.step):
            raise (UsageError if self.archived is None else MeteoError)(
                f"Data with a step of {format_span(source.step)} cannot be brought to {format_span(self.step)}.",
                f"Use --step with a multiple of {format_span(source.step)}, in a file of its own.",
            )
        target = Clock.local(self.step, times, self.zone, self.day_ends)
        if self.archived is not None:
            target = replace(target, origin=self.archived[0])
        elif target.daily:
            target = replace(
                target, origin=times[0] if source.daily else target.dates(times[:1] + np.timedelta64(1, "s"))[0]
            )
        return source if target.step == source.step and not (target.origin - source.origin) % source.step else target

    def _within(self, pieces: list[Piece], times: np.ndarray, margin: np.timedelta64) -> tuple[list[Piece], np.ndarray]:
        first = times[0] if self.start is None else self.start.to_datetime64() - margin
        last = times[-1] if self.end is None else self.end.to_datetime64() + margin
        inside = times[(times >= first) & (times <= last)]
        if not len(inside):
            raise MeteoError(
                "Nothing lies between --from and --to.",
                f"The data runs from {format_time(times[0])} to {format_time(times[-1])}.",
            )
        if len(inside) < len(times):
            pieces = _nonempty([piece.rows((piece.time >= first) & (piece.time <= last)) for piece in pieces])
        return pieces, inside

    def _resampled(
        self, arrays: dict[str, np.ndarray], times: np.ndarray, source: Clock, target: Clock
    ) -> dict[str, np.ndarray]:
        result = {}
        for name, array in arrays.items():
            if f"{name}_qc" in arrays:
                # A filled value is no observation.
                array = spill.apply(lambda own, flags: np.where(flags > 0, np.nan, own), array, arrays[f"{name}_qc"])
            elif (
                name.endswith(("_qc", "_raw", "_qc_delay"))
                and f"{name.rsplit('_qc')[0].removesuffix('_raw')}_qc" in arrays
            ):
                continue
            result[name], incomplete = resample(name, array, times, source, target)
            self.summary.count("Totals, extremes and means left empty for an incomplete period", incomplete, name)
        return result

    @property
    def _place_count(self) -> int:
        return math.prod(self.places.sizes[dim] for dim in place_dims(self.places))

    def _label(self, place: int) -> str:
        return str(self.places["station_id"].values[place]) if "station" in self.places.dims else f"cell {place}"

    def _dataset(self, arrays: dict[str, np.ndarray], axes: dict[str, np.ndarray], step: np.timedelta64) -> xr.Dataset:
        sizes = {dim: len(axis) for dim, axis in axes.items()} | {
            dim: self.places.sizes[dim] for dim in place_dims(self.places)
        }
        attrs = {"time_step": format_span(step), "time_zone": self.zone}
        if step >= DAY:
            attrs["day_ends"] = self.day_ends
        variables = {name: (tuple(sizes), array.reshape(tuple(sizes.values()))) for name, array in arrays.items()}
        return self.places.assign_coords(axes).assign(variables).assign_attrs(attrs)


def _has_values(rows: np.ndarray) -> np.ndarray:
    return ~np.isnan(rows).all(axis=1)


def _nonempty(pieces: list[Piece]) -> list[Piece]:
    if not (pieces := [piece for piece in pieces if len(piece.time)]):
        raise MeteoError("No row is left to read.", "Check the dates, --tz and --step.")
    return pieces


def _common_step(spans: np.ndarray) -> np.timedelta64:
    return np.timedelta64(int(np.gcd.reduce(spans.astype("m8[s]").view("i8"))), "s")


def _name_rain_by_period(pieces: list[Piece], period: np.timedelta64) -> None:
    for piece in pieces:
        if "precipitation" in piece.values:
            span = format_span(period) if period % HOUR else f"{period // HOUR}h"
            piece.values[f"precipitation_{span}"] = piece.values.pop("precipitation")


def _named_for_step(arrays: dict[str, np.ndarray], step: np.timedelta64) -> dict[str, np.ndarray]:
    """`precipitation_1h` is `precipitation` where the step is an hour."""
    named: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        if (period := own_period(name)) and parse_span(period) == step:
            name = "precipitation"
        if name in named:
            array = spill.apply(lambda first, other: np.where(np.isnan(first), other, first), named[name], array)
        named[name] = array
    return named
