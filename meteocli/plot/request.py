"""What the user gave, sorted by kind, and what they asked to see of it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Protocol, TypedDict

import xarray as xr

from meteocli.data.axis import is_daily, zone_of
from meteocli.data.kinds import conform, conform_observations, in_units, is_grid, kind_name
from meteocli.data.merging import merge
from meteocli.data.names import default_name, weather_names
from meteocli.data.reading import CHOSEN_UNITS
from meteocli.data.times import Span, When, parse_end, parse_span, parse_time
from meteocli.errors import MeteoError, UsageError, suggestion
from meteocli.plot.clock import Clock
from meteocli.verify.sources import gather

MAX_FORECASTS = 8  # one colour each


class TrainedModel(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def curves(self) -> Mapping[str, Sequence[float]]: ...

    @property
    def variables(self) -> Sequence[str]: ...

    @property
    def importances(self) -> Mapping[str, float]: ...


Source = xr.Dataset | TrainedModel
Sources = Source | Sequence[Source] | Mapping[str, Source]


class Options(TypedDict, total=False):
    """The options of `meteocli plot`; None leaves one at its default."""

    obs: xr.Dataset | None
    names: Sequence[str] | None
    stations: Sequence[str] | None
    point: tuple[float, float] | None  # latitude, longitude
    time: When | None
    start: When | None
    end: When | None
    lead: Span | None
    every: Span | None
    limits: tuple[float, float] | None
    units: Sequence[str] | None
    borders: bool
    title: str | None
    include_trained: bool


class Request:
    def __init__(self, sources: Sources, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option '{min(unknown)}'")
        self.names, self.stations = _unique(options.get("names")), _unique(options.get("stations"))
        self.time, self.start, self.end = options.get("time"), options.get("start"), options.get("end")
        self.lead = None if (lead := options.get("lead")) is None else parse_span(lead)
        self.every = None if (every := options.get("every")) is None else parse_span(every)
        self.point, self.limits = options.get("point"), options.get("limits")
        self.borders, self.title = options.get("borders", True), options.get("title")
        self.include_trained = options.get("include_trained", False)
        self.given = {option for option, value in options.items() if option != "obs" and value}
        if self.start is not None and self.end is not None and parse_time(self.start) > parse_end(self.end):
            raise UsageError("--from is after --to.", "Swap them.")
        if self.limits and not -float("inf") < self.limits[0] < self.limits[1] < float("inf"):
            raise UsageError("--range needs a low number and then a higher one.", "Write it like --range 0,30.")
        if self.point and not (abs(self.point[0]) <= 90 and abs(self.point[1]) <= 360):
            raise UsageError("--point is not on the globe.", "Give the latitude first, like --point 51.5,-0.1")
        named = _named(sources)
        self.models = _models([(name, item) for name, item in named if not isinstance(item, xr.Dataset)])
        datasets = [(name, item) for name, item in named if isinstance(item, xr.Dataset)]
        self.forecasts = _forecasts([(name, data) for name, data in datasets if _holds_forecasts(data)])
        self.observations = [conform(data) for _, data in datasets if not _holds_forecasts(data)]
        if (obs := options.get("obs")) is not None:
            self.observations.append(conform_observations(obs, "--obs"))
        self._check()
        chosen = [unit for _, data in datasets for unit in data.encoding.get(CHOSEN_UNITS, ())]
        if units := [*reversed(chosen), *_unique(options.get("units"))]:  # of two that suit, the later counts
            self.forecasts = {name: in_units(data, units) for name, data in self.forecasts.items()}
            self.observations = [in_units(data, units) for data in self.observations]

    @property
    def datasets(self) -> list[xr.Dataset]:
        return [*self.forecasts.values(), *self.observations]

    @property
    def main(self) -> xr.Dataset:
        """The first forecast or, without one, the first observations."""
        return self.datasets[0]

    @property
    def obs(self) -> xr.Dataset | None:
        return next(iter(self.observations), None)

    @property
    def station_obs(self) -> xr.Dataset | None:
        return next((data for data in self.observations if not is_grid(data)), None)

    @property
    def clock(self) -> Clock:
        zone = next((zone_of(data) for data in self.datasets if zone_of(data) != "UTC"), "UTC")
        return Clock(zone, is_daily(self.main))

    def variables(self) -> list[str]:
        """The variables named, each known to be in some file."""
        present = _unique([name for data in self.datasets for name in weather_names(data)])
        for name in self.names:
            if name not in present:
                raise MeteoError(f"The data has no variable '{name}'.", suggestion(name, present))
        return self.names

    def variable(self, data: xr.Dataset) -> str:
        """The one variable of `data` to draw. It may be a companion, such as a quantile or a variance."""
        if len(self.names) > 1:
            raise UsageError("This picture shows one variable.", "Give --var once.")
        name = self.names[0] if self.names else default_name(data, "--var")
        present = [str(name) for name, array in data.data_vars.items() if array.ndim == len(data.dims)]
        if name not in present:
            raise MeteoError(f"The data has no variable '{name}'.", suggestion(name, present))
        return name

    def _check(self) -> None:
        if not self.datasets and not self.models:
            raise UsageError("There is nothing to plot.", "Give a data, forecast or model file.")
        if self.lead and not self.forecasts:
            raise UsageError("--lead picks among forecasts, and none was given.", "Leave it out.")
        if max(len(self.forecasts), len(self.models)) > MAX_FORECASTS:
            raise UsageError(f"A picture compares at most {MAX_FORECASTS} forecasts or models.", "Give fewer files.")
        kinds = [kind_name(data) for data in self.observations]
        if len(set(kinds)) < len(kinds):
            raise MeteoError(
                f"A picture takes one file of {max(kinds, key=kinds.count)}, but several were given.",
                "Join them first: meteocli ingest FILE... -o all.nc",
            )
        if len({is_daily(data) for data in self.datasets}) > 1:
            raise MeteoError(
                "Some of the files are daily and some are not, so their values cannot be compared.",
                "Bring them to one step with: meteocli ingest FILE --step 1d",
            )


def _named(sources: Sources) -> list[tuple[str, Source]]:
    if isinstance(sources, Mapping) and not isinstance(sources, xr.Dataset):
        return list(sources.items())
    return [("", source) for source in (sources if isinstance(sources, Sequence) else [sources])]


def _unique(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def _holds_forecasts(data: xr.Dataset) -> bool:
    return "issue_time" in data.variables


def _forecasts(named: list[tuple[str, xr.Dataset]]) -> dict[str, xr.Dataset]:
    """Named as `evaluate` names them, with the files of one model joined."""
    if not named:
        return {}
    sources = gather(dict(named) if named[0][0] else [data for _, data in named])
    return {source.name: functools.reduce(merge, source.parts) for source in sources}


def _models(named: list[tuple[str, TrainedModel]]) -> dict[str, TrainedModel]:
    names = [name or model.name for name, model in named]
    return {
        name if names.count(name) == 1 else f"{name} #{position + 1}": model
        for position, (name, (_, model)) in enumerate(zip(names, named, strict=True))
    }
