"""The weather at a place against time: the meteogram, and several forecasts or stations on one pair of axes."""

import logging

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from meteocli.data.axis import between, step_of, time_attrs
from meteocli.data.kinds import is_grid
from meteocli.data.names import QUANTILES, split_name
from meteocli.data.times import DAY, When
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.plot import selection, style, traces
from meteocli.plot.request import MAX_FORECASTS, Request
from meteocli.plot.selection import Place
from meteocli.plot.stack import Track, draw_panels, extent, usual_names

log = logging.getLogger(__name__)


def meteogram(figure: Figure, request: Request) -> tuple[str, str]:
    names = request.variables() or usual_names(request)
    places = selection.asked_places(request) or [selection.default_place(request, names)]
    if len(places) > 1:
        raise UsageError("A meteogram shows one place.", "Give one --station, or compare several with --kind series.")
    place, clock = places[0], request.clock
    issues = {name: selection.issue_of(request, data) for name, data in request.forecasts.items()}
    runs = {name: selection.asked_run(request, data) for name, data in request.forecasts.items()}
    tracks = _forecast_tracks(runs, place, with_ranges=2)
    if len(set(issues.values())) > 1:
        tracks = [
            track._replace(label=f"{track.label}, {clock.short(track.series['issue_time'].values)}") for track in tracks
        ]
    tracks = with_observations(request, place, names, tracks, lead_in=min(issues.values(), default=None))
    panels = draw_panels(figure, request, place, names, tracks)
    for axes in panels:
        for issue in set(issues.values()):
            axes.axvline(issue.to_datetime64(), color=style.MUTED, linewidth=0.9, linestyle=":", label=traces.ISSUE_KEY)
    traces.draw_key(figure)
    when = f"Forecast issued {clock.full(max(issues.values()))}" if issues else clock.period(*extent(tracks))
    return place.heading, " · ".join(filter(None, (when, place.station_id and place.position)))


def series(figure: Figure, request: Request) -> tuple[str, str]:
    names = request.variables() or [request.variable(request.main)]
    places = selection.asked_places(request) or [selection.default_place(request, names)]
    if len(places) > (1 if request.forecasts else MAX_FORECASTS):
        raise UsageError(f"A series shows forecasts at one place, or observations at up to {MAX_FORECASTS}.")
    title = listing([place.title for place in places], 3) if len(places) > 1 else places[0].heading
    if request.forecasts:
        lead = request.lead or request.main.indexes["lead"][-1]
        tracks = with_observations(request, places[0], names, _at_one_lead(request, places[0], lead))
        title += f": forecasts at {request.clock.lead(lead)}"
    else:
        tracks = _at_several_places(request, places, names)
    draw_panels(figure, request, places[0], names, tracks)
    traces.draw_key(figure)
    return title, request.clock.period(*extent(tracks))


def _at_one_lead(request: Request, place: Place, lead: pd.Timedelta) -> list[Track]:
    """Each forecast over the first one's period: by default, its last two weeks or 240 steps."""
    runs = {name: selection.at_lead(data, lead) for name, data in request.forecasts.items()}
    tracks = _forecast_tracks(runs, place, with_ranges=1)
    times = selection.window(request, tracks[0].series, [], None).indexes["time"]
    first = times[0] if request.start else times[-1] - max(14 * DAY, 239 * step_of(request.main))
    tracks = [track._replace(series=between(track.series, first, times[-1])) for track in tracks]
    for track in tracks:
        if not track.series.sizes["time"]:
            period = request.clock.period(first, times[-1])
            raise MeteoError(f"{track.label} has no forecast from {period}.", "Pick a period with --from and --to.")
    return tracks


def _at_several_places(request: Request, places: list[Place], names: list[str]) -> list[Track]:
    """Every place over the period of the one that reported last."""
    recent = [_recent(request, place, names).indexes["time"] for place in places]
    times, tracks = max(recent, key=lambda times: times[-1]), []
    for position, place in enumerate(places):
        if (obs := _observed_at(request, place)) is not None:
            tracks.append(Track(_cut(obs, times[0], times[-1]), place.title, style.colour(position)))
    return tracks


def _forecast_tracks(runs: dict[str, xr.Dataset], place: Place, with_ranges: int) -> list[Track]:
    """More than `with_ranges` forecasts are drawn without their ranges, which would hide each other."""
    tracks = []
    for position, (name, run) in enumerate(runs.items()):
        if (part := selection.at_place(run, place)) is None:
            raise MeteoError(f"{name} has no forecast for {place.title}.", "Pick another --station or --point.")
        if len(runs) > with_ranges:
            part = part.drop_vars([name for name in part.data_vars if split_name(part, str(name))[1] in QUANTILES])
        tracks.append(Track(part, style.plain(name, 40), style.colour(position)))
    return tracks


def _observed_at(request: Request, place: Place) -> xr.Dataset | None:
    parts = (selection.at_place(data, place) for data in sorted(request.observations, key=is_grid))
    return next((part for part in parts if part is not None), None)


def _cut(data: xr.Dataset, first: When, last: When) -> xr.Dataset:
    return between(data, first, last).assign_attrs(time_attrs(data))


def _recent(request: Request, place: Place, names: list[str]) -> xr.Dataset:
    if (obs := _observed_at(request, place)) is None:
        raise MeteoError(f"The data does not reach {place.title}.", "Pick another --station or --point.")
    steps = max(240, 3 * DAY // step_of(obs)) if step_of(obs) < DAY else 120
    return selection.window(request, obs, [name for name in names if name in obs], steps)


def with_observations(
    request: Request, place: Place, names: list[str], forecasts: list[Track], lead_in: pd.Timestamp | None = None
) -> list[Track]:
    """The observations that go with the forecasts, from a while before `lead_in`, and then the forecasts."""
    if not forecasts:
        return [Track(_recent(request, place, names), "Observed", None)]
    first, last = extent(forecasts)
    if lead_in is not None:
        first = (lead_in - max(last - lead_in, 2 * DAY, 14 * step_of(request.main))).to_datetime64()
    if (obs := _observed_at(request, place)) is not None:
        obs = _cut(obs, request.start or first, request.end or last)
        if obs.sizes["time"]:
            return [Track(obs, "Observed", style.INK), *forecasts]
    if request.observations:
        log.warning("The observations have nothing for %s around the time of the forecast.", place.title)
    return forecasts
