"""Forecasts beside their observations, on the issue times, leads and places that all of them have."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import units
from meteocli.data.axis import is_daily, step_of, zone_of
from meteocli.data.blocks import block_length, spans
from meteocli.data.kinds import conform, conform_observations, is_grid, unit_of, valid_times
from meteocli.data.names import QUANTILES, require_names
from meteocli.data.times import format_span, format_time, parse_end, parse_span, parse_time
from meteocli.data.variables import describe
from meteocli.errors import MeteoError
from meteocli.verify.cases import Cases
from meteocli.verify.places import Placed, common_places, places_of, size_of
from meteocli.verify.request import Request
from meteocli.verify.sources import Source
from meteocli.verify.truth import Climatology, Truth

log = logging.getLogger(__name__)

_FIELD_VALUES = 16  # the times and positions that go with a field take as much room as this many values


def observed_for(forecast: xr.Dataset, obs: xr.Dataset, name: str) -> xr.DataArray:
    """What was observed for each value of `forecast[name]`, in its shape and unit.

    It is NaN where unknown, flagged or filled. Stations are matched by identifier, and grids are interpolated.
    """
    given, forecast, obs = forecast, conform(forecast), conform_observations(obs, "Verification")
    for data in (forecast, obs):
        require_names(data, [name])
    if is_grid(forecast) and not is_grid(obs):
        raise MeteoError("Stations give no value for each cell.", "Take the forecast to them first, with at_stations.")
    _check_steps(Source("the forecast", [forecast]), obs, name)
    truth = Truth(obs, name, places_of(forecast))
    rows = truth.rows_of(valid_times(forecast))
    values, known = np.full((*rows.shape, size_of(forecast)), np.nan), rows[rows >= 0]
    if len(known):
        values[rows >= 0] = truth.window(known.min(), known.max() + 1).observed(known)
    values = _converted(values, unit_of(obs, name), unit_of(given, name))
    return forecast[name].copy(data=values.reshape(forecast[name].shape)).assign_attrs(given[name].attrs)


class Pairing:
    """One variable. Its `cases` come in `blocks`; `left_out` counts those that never get that far."""

    def __init__(self, sources: Sequence[Source], obs: xr.Dataset, name: str, request: Request) -> None:
        self.name, self.unit, self.sources = name, unit_of(obs, name), [source.only(name) for source in sources]
        for source in self.sources:
            _check_steps(source, obs, name)
        self.places = common_places(self.sources, obs)
        self.truth = Truth(obs, name, self.places)
        self._parts = [[Placed.at(part, self.places) for part in source.parts] for source in self.sources]
        issues = [_issues_asked_for(source, request) for source in self.sources]
        leads = [axis[axis >= pd.Timedelta(0)] for axis in (source.axis("lead") for source in self.sources)]
        self.issues, self.leads = self._shared(issues, "issue time"), self._shared(leads, "lead")
        self._trained_until = np.full(len(self.issues), np.datetime64("NaT", "ns"))
        for source in () if request.include_trained else self.sources:
            self._trained_until = np.fmax(self._trained_until, self._training_ends(source))
        self.left_out = [self._unpaired(*own, obs) for own in zip(self.sources, issues, leads, strict=True)]
        self._select_fields()
        self.climatology = Climatology.before(self.truth, self.rows)

    def blocks(self) -> Iterator[slice]:
        widest = max(_FIELD_VALUES, size_of(self.places), *(part.size for parts in self._parts for part in parts))
        length = block_length(widest * len(self.leads) * len(self.sources))
        longest = block_length(max(size_of(self.places), self.truth.placed.size))
        steps, stop = (self.issues - self.issues[0]) // self.truth.step.to_timedelta64(), 0
        while (start := stop) < len(self.issues):
            # Sparse issue times must not pull in a long stretch of observations.
            stop = min(start + length, int(np.searchsorted(steps, steps[start] + longest)))
            yield slice(start, stop)

    def cases(self, span: slice) -> Cases:
        issues = self.issues[span]
        rows, trained = (array.ravel() for array in self._fields(span))
        issue_rows = self.truth.known_rows(issues)
        window = self.truth.history(issue_rows, rows.max() + 1)
        known = np.where(rows < 0, rows.max(), rows)
        repeated = window.persistence(issue_rows, -(-self.leads // self.truth.step.to_timedelta64()))
        cases = Cases(
            np.repeat(issues, len(self.leads)),
            np.tile(np.arange(len(self.leads)), len(issues)),
            rows,
            window.observed(known),
            window.flagged(known),
            [self._forecast(parts, issues) for parts in self._parts],
            {"persistence": repeated.reshape(len(rows), -1), "climatology": self.climatology.at(known)},
        )
        wanted = (rows >= 0) & ~trained
        return cases if wanted.all() else cases[wanted]

    def _forecast(self, parts: Sequence[Placed], issues: np.ndarray) -> dict[str, np.ndarray]:
        joined: dict[str, np.ndarray] = {}
        for part in parts:
            here, there = _matches(issues, part.data)
            for suffix in ("", *QUANTILES, "_probability") if len(here) else ():
                if self.name + suffix not in part.data:
                    continue
                values = self._read(part, suffix, there)
                if len(parts) == 1:
                    joined[suffix] = values
                    continue
                if suffix not in joined:
                    joined[suffix] = np.full((len(issues), *values.shape[1:]), np.nan, values.dtype)
                joined[suffix][here] = np.where(np.isnan(values), joined[suffix][here], values)
        return {suffix: values.reshape(-1, values.shape[-1]) for suffix, values in joined.items()}

    def _read(self, part: Placed, suffix: str, issues: np.ndarray) -> np.ndarray:
        leads = part.data.indexes["lead"].get_indexer(self.leads)
        is_run = issues[-1] - issues[0] == len(issues) - 1
        values = part.data.variables[self.name + suffix][slice(issues[0], issues[-1] + 1) if is_run else issues].values
        values = part.pick(values, self.truth.circular)
        if not np.array_equal(leads, np.arange(values.shape[1])):
            values = values[:, leads]
            values[:, leads < 0] = np.nan
        return values if suffix == "_probability" else _converted(values, unit_of(part.data, self.name), self.unit)

    def _fields(self, span: slice) -> tuple[np.ndarray, np.ndarray]:
        """For each issue time and lead: the row of its observation or -1, and whether a model was trained on it."""
        valid = self.issues[span, None] + self.leads
        return self.truth.rows_of(valid), valid <= self._trained_until[span, None]

    def _select_fields(self) -> None:
        """Keep the issue times that have anything to score, and note the rows that they are for."""
        kept, ends, overlaps = [], [], False
        for span in spans(len(self.issues), block_length(_FIELD_VALUES * len(self.leads))):
            rows, trained = self._fields(span)
            wanted = (rows >= 0) & ~trained
            for counts in self.left_out:
                counts["trained"] += int(trained.sum()) * size_of(self.places)
                counts["unobserved"] += int((~wanted & ~trained).sum()) * size_of(self.places)
            kept.append(wanted.any(axis=1))
            ends += [int(rows[wanted].min()), int(rows[wanted].max())] if wanted.any() else []
            overlaps |= bool((rows >= 0).any())
        if not ends:
            raise self._nothing_to_score(overlaps)
        self.issues, self._trained_until = (array[np.concatenate(kept)] for array in (self.issues, self._trained_until))
        self.rows = range(min(ends), max(ends) + 1)

    def _nothing_to_score(self, overlaps: bool) -> MeteoError:
        if overlaps:
            return MeteoError(
                f"Every {self.name} case was trained or tuned on: a model saw the observations up to "
                f"{format_time(np.nanmax(self._trained_until))}.",
                "Hold a period back (meteocli train --test-from T, then predict --from T), "
                "or score these cases anyway with --include-trained.",
            )
        valid, stamps = (self.issues[0] + self.leads[0], self.issues[-1] + self.leads[-1]), self.truth.stamps
        between = valid[0] <= stamps[-1] and valid[1] >= stamps[0]
        return MeteoError(
            f"The forecasts and the observations do not overlap: the forecasts are for {_period(valid)}, and the "
            f"observations, every {format_span(self.truth.step)}, run from {_period(stamps)}.",
            "No stamps coincide: ingest both with the same --tz and --step."
            if between
            else "Give --obs the observations of the forecasts' period.",
        )

    def _shared(self, axes: Sequence[pd.Index], what: str) -> np.ndarray:
        shared = reduce(np.intersect1d, [axis.values for axis in axes])
        if not len(shared):
            spell = format_time if what == "issue time" else lambda lead: f"{lead / pd.Timedelta(hours=1):g}h"
            owned = [
                f"{s.name} has {spell(a.min())} to {spell(a.max())}" for s, a in zip(self.sources, axes, strict=True)
            ]
            raise MeteoError(
                f"The forecasts have no {what} in common: {'; '.join(owned)}.",
                "Evaluate them one at a time or, if they are one forecaster's, put them in one file with --append.",
            )
        return shared

    def _training_ends(self, source: Source) -> np.ndarray:
        ends = np.full(len(self.issues), np.datetime64("NaT", "ns"))
        for part in source.parts:
            if "trained_until" in part.coords and part["trained_until"].dtype.kind == "M":
                here, there = _matches(self.issues, part)
                own = np.broadcast_to(part["trained_until"].values, part.sizes["issue_time"])
                ends[here] = np.fmax(ends[here], own[there])
        return ends

    def _unpaired(self, source: Source, issues: pd.Index, leads: pd.Index, obs: xr.Dataset) -> Counter[str]:
        """The source's cases outside the shared axes. A grid's are counted at the places verified."""
        own = observable = size_of(self.places)
        if not is_grid(source.parts[0]):
            own = len(source.axis("station"))
            observable = own if is_grid(obs) else int(source.axis("station").isin(obs["station_id"].values).sum())
        fields, shared = len(issues) * len(leads), len(self.issues) * len(self.leads) * size_of(self.places)
        reason = "unshared" if len(self.sources) > 1 else "unobserved"
        return Counter(unobserved=fields * (own - observable)) + Counter({reason: fields * observable - shared})


def _matches(issues: np.ndarray, part: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Where the issue times that both have are, in `issues` and in the part. Both are sorted."""
    own = part.variables["issue_time"].values
    there = np.arange(np.searchsorted(own, issues[0]), np.searchsorted(own, issues[-1], "right"))
    here = np.searchsorted(issues, own[there])
    same = issues[here] == own[there]
    return here[same], there[same]


def _issues_asked_for(source: Source, request: Request) -> pd.Index:
    issues = source.axis("issue_time")
    first = None if request.start is None else parse_time(request.start)
    last = None if request.end is None else parse_end(request.end)
    asked = issues[issues.slice_indexer(first, last)]
    if asked.empty:
        raise MeteoError(
            f"{source.name} has no forecast issued in that period: its issue times run from {_period(issues)}.",
            "Change --from and --to.",
        )
    return asked


def _check_steps(source: Source, obs: xr.Dataset, name: str) -> None:
    """Values at an instant pair up whatever the steps; means, totals and extremes only over the same period."""
    forecast = source.parts[0]
    own, observed = format_span(step_of(forecast)), format_span(step_of(obs))
    if own != observed:
        steps = f"The steps differ: {own} for {source.name}, and {observed} for the observations"
        if is_daily(forecast) or is_daily(obs) or describe(name).resampling not in ("state", "direction"):
            raise MeteoError(
                f"{steps}, so their {name} values cover different periods.",
                f"Bring both to one step, as in: meteocli ingest FILE --step {max(own, observed, key=parse_span)}",
            )
        log.warning("%s. Only %s at the stamps that both have is scored.", steps, name)
    days = [f"{data.attrs.get('day_ends', '24:00')} {zone_of(data)}" for data in (forecast, obs)]
    if is_daily(obs) and days[0] != days[1] and all("time_zone" in data.attrs for data in (forecast, obs)):
        raise MeteoError(
            f"Days end at {days[0]} for {source.name}, and at {days[1]} for the observations.",
            "Ingest both with the same --tz and --day-ends.",
        )


def _converted(values: np.ndarray, source: str, target: str) -> np.ndarray:
    return units.convert(values, source, target) if source and target else values


def _period(times: Sequence[np.datetime64] | np.ndarray | pd.Index) -> str:
    return f"{format_time(times[0])} to {format_time(times[-1])}"
