"""Scoring forecasts against observations."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from meteocli.data.axis import is_daily, zone_of
from meteocli.data.kinds import conform_observations, is_grid, station_ids
from meteocli.data.names import weather_names
from meteocli.data.times import When
from meteocli.errors import MeteoError, UsageError, listing, suggestion
from meteocli.progress import task
from meteocli.verify.events import parse_threshold
from meteocli.verify.ozone import MDA8, daily_maxima, has_daily_maximum
from meteocli.verify.pairing import Pairing
from meteocli.verify.request import Request
from meteocli.verify.scoring import Scoring, Sums
from meteocli.verify.sources import Forecasts, Source, gather
from meteocli.verify.table import score_table
from meteocli.workers import workers

log = logging.getLogger(__name__)

REASONS = {
    "trained": "that a model was trained on",
    "unobserved": "with no observation",
    "flagged": "with a flagged or filled observation",
    "missing": "with no forecast value",
    "unshared": "that another forecast lacks",
}


def evaluate(
    forecasts: Forecasts,
    obs: xr.Dataset,
    *,
    start: When | None = None,
    end: When | None = None,
    by: Sequence[str] = (),
    names: Sequence[str] = (),
    thresholds: Sequence[str] = (),
    include_trained: bool = False,
    rank_by: str | None = None,
    differences: bool = False,
    neighbourhood: int = 5,
) -> xr.Dataset:
    """Score forecasts on the cases that they all have.

    `forecasts` is one data set, a mapping of names to data sets, or a sequence, in which those of one model are joined.
    `start` and `end` select issue times, and `names` variables. `by` takes any of lead, station, hour, day, month and
    year. `thresholds` such as `"precipitation>=10"` replace a variable's usual events, and `neighbourhood` is the width
    in cells of the fractions skill score's window. `include_trained` keeps cases that a model was trained on.

    The result has the dimensions `forecast`, `variable` and those of `by`. It holds `n`, each score with its 95%
    interval (`mae`, `mae_low`, `mae_high`), `winner`, and `left_out` by `reason`. `mae_difference` and its interval are
    each forecast's score less that of each `other`: for the score of `rank_by` or, with `differences`, for all.
    """
    by = (by,) if isinstance(by, str) else by
    request = Request(start, end, by, names, thresholds, include_trained, rank_by, differences, neighbourhood)
    return verify(forecasts, obs, request).scores()


@dataclass(frozen=True)
class Verification:
    """The sums of one pass over the cases, from which the tables and the report are made."""

    request: Request
    sources: Sequence[Source]
    obs: xr.Dataset
    scorings: Sequence[Scoring]

    @property
    def shown(self) -> list[Scoring]:
        """Those that the grouping asked for applies to: a daily maximum has no hour."""
        return [scoring for scoring in self.scorings if self.request.grouping in scoring.tallies]

    def scores(self) -> xr.Dataset:
        """What `evaluate` returns."""
        by, scorings = self.request.grouping, self.shown
        joined = xr.concat([self.table(s, by) for s in scorings], "variable", join="outer", combine_attrs="drop")
        names = [source.name for source in self.sources if source.name in joined["forecast"]]
        joined = joined.reindex(forecast=names, other=names)
        kinds = {"n": int, "left_out": int, "winner": bool}
        joined = joined.assign({name: joined[name].fillna(0).astype(kind) for name, kind in kinds.items()})
        files = {source.name: source.files for source in self.sources}
        joined = joined.assign_coords(
            variable=[scoring.quantity.name for scoring in scorings],
            units=("variable", [scoring.quantity.unit for scoring in scorings]),
            ranked_by=("variable", [scoring.rank_by for scoring in scorings]),
            file=("forecast", [files[name] for name in names]),
        )
        if "station" in by:
            joined = joined.assign_coords(_station_details(scorings, joined["station"].values.tolist()))
        return joined.transpose("forecast", "variable", *by, ...).assign_attrs(time_zone=zone_of(self.obs))

    def table(self, scoring: Scoring, by: tuple[str, ...] = ()) -> xr.Dataset:
        """One variable's part of the scores."""
        names = [source.name for source in scoring.pairing.sources]
        table = score_table(scoring.tallies[by], scoring.quantity, names, scoring.rank_by, self.request.differences)
        left_out = [[counts[reason] for reason in REASONS] for counts in scoring.left_out]
        return table.assign(left_out=(("forecast", "reason"), left_out)).assign_coords(reason=list(REASONS))


def verify(forecasts: Forecasts, obs: xr.Dataset, request: Request, for_report: bool = False) -> Verification:
    """`for_report` also gathers, in the same pass, what the report shows."""
    sources, observations = gather(forecasts), conform_observations(obs, "--obs")
    if request.differences and len(sources) < 2:
        raise UsageError("--differences needs two forecasts.", "Name another file, or leave the option out.")
    if "time_zone" not in obs.attrs and "time_zone" in sources[0].parts[0].attrs:
        observations = observations.assign_attrs(time_zone=zone_of(sources[0].parts[0]))
    observations.encoding = obs.encoding
    scorings, failures = [], []
    for name in _names(sources, observations, request):
        try:
            scorings += _score([s for s in sources if name in s.names], observations, name, request, for_report)
        except MeteoError as error:
            if request.names:
                raise
            failures.append((name, error))
    if not scorings:
        raise failures[0][1]
    for name, failure in failures:
        log.warning("%s is not scored. %s", name, failure.problem)
    return Verification(request, sources, observations, scorings)


def _names(sources: Sequence[Source], obs: xr.Dataset, request: Request) -> list[str]:
    forecast, observed = list(dict.fromkeys(name for source in sources for name in source.names)), weather_names(obs)
    both = [name for name in forecast if name in observed]
    if not both:
        raise MeteoError(
            f"No variable is both forecast ({listing(forecast)}) and observed ({listing(observed)}).",
            "Give --obs the right file, or rename a column with: meteocli ingest FILE --map COLUMN=NAME",
        )
    asked = list(dict.fromkeys("ozone" if name == MDA8 else name for name in request.names))
    for name in (*asked, *(parse_threshold(threshold)[0] for threshold in request.thresholds)):
        if name and name not in both and not (name == MDA8 and "ozone" in both):
            raise MeteoError(f"'{name}' is not both forecast and observed.", suggestion(name, both))
    if not asked and both != forecast:
        log.warning("The observations have no %s.", listing(name for name in forecast if name not in both))
    for source in sources:
        if not set(source.names) & set(asked or both):
            log.warning("%s is not scored: it forecasts only %s.", source.name, listing(source.names))
    return asked or both


def _score(sources: Sequence[Source], obs: xr.Dataset, name: str, request: Request, for_report: bool) -> list[Scoring]:
    pairing = Pairing(sources, obs, name, request)
    groupings = [request.grouping]
    if for_report:
        groupings += [(), ("lead",), ("day",), ("month",), ("cell" if is_grid(pairing.places) else "station",)]
        groupings += [] if is_daily(obs) else [("hour",)]

    def new_scorings() -> list[Scoring]:
        scorings = [Scoring(name, pairing, request, groupings, for_report)]
        if has_daily_maximum(pairing.truth):
            scorings.append(Scoring(MDA8, pairing, request, [by for by in groupings if "hour" not in by], for_report))
        return scorings

    def score(blocks: Sequence[slice]) -> list[Sums]:
        own, *daily = scorings = new_scorings()
        with task(f"Scoring {name}", len(pairing.issues)) as update:
            for span in blocks:
                own.add(cases := pairing.cases(span))
                for scoring in daily:
                    scoring.add(daily_maxima(cases, pairing.truth))
                update(span.stop)
        return [scoring.sums() for scoring in scorings]

    scorings = new_scorings()
    for share in workers().each(score, workers().shares(list(pairing.blocks()))):
        for scoring, sums in zip(scorings, share, strict=True):
            scoring.absorb(sums)
    scoring = scorings[0]
    for counts, unpaired in zip(scoring.left_out, pairing.left_out, strict=True):
        counts.update(unpaired)
    if not scoring.scored:
        raise MeteoError(
            f"No {name} case can be scored. For {sources[0].name}: {why_left_out(scoring.left_out[0])}.",
            "See what each file holds with: meteocli info FILE",
        )
    return [scoring for scoring in scorings if scoring.scored]


def why_left_out(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[reason]:,} {words}" for reason, words in REASONS.items() if counts[reason])


def _station_details(scorings: Sequence[Scoring], ids: list[str]) -> dict[str, tuple[str, np.ndarray]]:
    details: dict[str, dict[str, object]] = {}
    for places in (scoring.pairing.places for scoring in scorings):
        for name in ("station_name", "lat", "lon"):
            if name in places.coords:
                details.setdefault(name, {}).update(zip(station_ids(places), places[name].values, strict=True))
    return {name: ("station", np.array([known.get(i) for i in ids])) for name, known in details.items()}
