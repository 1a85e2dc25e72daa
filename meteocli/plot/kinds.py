"""The table of pictures, and which one suits the files."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

from matplotlib.figure import Figure

from meteocli.data.flags import is_checked
from meteocli.data.kinds import is_grid
from meteocli.data.names import names_with_components
from meteocli.errors import MeteoError, UsageError, suggestion
from meteocli.plot import components, error_maps, fits, importances, maps, meteogram, records, style, verification
from meteocli.plot.request import Options, Request, Sources

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Need:
    words: str
    is_met: Callable[[Request], object]


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Figure, Request], tuple[str, str]]  # fills the figure, and returns its title and subtitle
    need: Need
    options: str  # those that it has a use for, besides the title
    in_terminal: bool = True


_DATA = Need("observations or forecasts", lambda request: request.datasets)
_OBSERVATIONS = Need("observations", lambda request: request.observations)
_STATIONS = Need("station observations", lambda request: request.station_obs is not None)
_PAIRS = Need("a forecast and --obs FILE", lambda request: request.forecasts and request.observations)
_CHECKED = Need("a file from meteocli qc", lambda request: any(map(is_checked, request.observations)))
_MODEL = Need("a model file from meteocli train", lambda request: request.models)
_FOREST = Need(
    "an rf-lstm or rf-cnn-lstm model file", lambda request: any(m.importances for m in request.models.values())
)
_PARTS = Need(
    "a forecast from predict --components", lambda request: any(map(names_with_components, request.forecasts.values()))
)

_PERIOD = "names stations start end"
KINDS = {
    "meteogram": Kind(meteogram.meteogram, _DATA, f"{_PERIOD} time point limits"),
    "series": Kind(meteogram.series, _DATA, f"{_PERIOD} time point limits lead"),
    "map": Kind(maps.single_map, _DATA, f"{_PERIOD} time limits lead"),
    "panels": Kind(maps.panels, _DATA, f"{_PERIOD} time limits lead every", in_terminal=False),
    "errors": Kind(error_maps.error_maps, _PAIRS, f"{_PERIOD} time limits lead every", in_terminal=False),
    "lead": Kind(verification.error_by_lead, _PAIRS, f"{_PERIOD} limits"),
    "scatter": Kind(verification.scatter, _PAIRS, f"{_PERIOD} limits lead", in_terminal=False),
    "availability": Kind(records.availability, _OBSERVATIONS, f"{_PERIOD} time", in_terminal=False),
    "qc": Kind(records.flags, _CHECKED, f"{_PERIOD} time point limits"),
    "variogram": Kind(fits.variogram, _STATIONS, f"{_PERIOD} time limits"),
    "training": Kind(fits.training, _MODEL, "limits"),
    "importances": Kind(importances.importances, _FOREST, "", in_terminal=False),
    "components": Kind(components.components, _PARTS, f"{_PERIOD} time point limits", in_terminal=False),
}
_FLAGS = {"names": "var", "stations": "station", "start": "from", "end": "to", "limits": "range"}


def plot(data: Sources, *, kind: str | None = None, **options: Unpack[Options]) -> Figure:
    """A picture of observations, forecasts or models: one, a list, or a mapping from the names to show.

    With no `kind`, it is the one that suits the data and the options. docs/plots.md describes each.
    """
    request = Request(data, options)
    return draw(request, kind or default_kind(request))


def draw(request: Request, kind: str, with_fonts: bool = True) -> Figure:
    if not kind_named(kind).need.is_met(request):
        raise MeteoError(
            f"--kind {kind} needs {KINDS[kind].need.words}.", f"For these files, try: --kind {default_kind(request)}"
        )
    for option in sorted(
        request.given - {*KINDS[kind].options.split(), "title", "units", "borders", "include_trained"}
    ):
        log.warning("--%s has no effect on --kind %s.", _FLAGS.get(option, option), kind)
    with style.figure(with_fonts=with_fonts) as figure:
        title, subtitle = KINDS[kind].draw(figure, request)
        style.headline(figure, style.plain(request.title, 120) if request.title else title, subtitle)
    return figure


def kind_named(kind: str) -> Kind:
    if kind not in KINDS:
        raise UsageError(f"There is no kind of plot called '{kind}'.", suggestion(kind, KINDS))
    return KINDS[kind]


def default_kind(request: Request, terminal: bool = False) -> str:
    if request.models:
        return "importances" if len(request.models) == 1 and _FOREST.is_met(request) and not terminal else "training"
    main, forecasts = request.main, request.forecasts
    has_place = request.stations or request.point
    is_archive = main.sizes.get("issue_time", 0) > 1
    if is_archive and request.observations and not (has_place or request.time or request.lead):
        return "lead"
    if not has_place and (is_grid(main) if forecasts else any(map(is_grid, request.observations))):
        if len(forecasts) > 1:
            return "errors"
        is_one_time = not (request.start or request.every) and (not forecasts or request.time or request.lead)
        return "map" if terminal or is_one_time or main.sizes.get("lead") == 1 else "panels"
    if (forecasts and request.lead) or len(request.stations) > 1:
        return "series"
    is_one_sum = len(forecasts) == 1 and len(request.names) < 2 and _PARTS.is_met(request)
    return "components" if is_one_sum and not terminal else "meteogram"
