"""A row of observed maps above a row of error maps for each forecast."""

import copy
import logging
import textwrap

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from meteocli import verify
from meteocli.data.kinds import is_grid
from meteocli.data.names import require_names
from meteocli.data.sampling import at_stations
from meteocli.data.variables import describe
from meteocli.errors import MeteoError
from meteocli.plot import maps, style
from meteocli.plot.basemap import Basemap
from meteocli.plot.fields import Field
from meteocli.plot.request import Request
from meteocli.plot.scales import error_scale, value_scale
from meteocli.plot.verification import subject

log = logging.getLogger(__name__)

MAX_COLUMNS = 8
_DEFAULT_COLUMNS = 4


def error_maps(figure: Figure, request: Request) -> tuple[str, str]:
    name, obs, forecasts = subject(request)
    frames = list(maps.each(_verifiable_frames(request, name, obs)))
    paired = [[_paired(data, frame, obs, name) for frame in frames] for data in forecasts.values()]
    ground = Basemap.around(paired[0][0], request.borders)
    rows = [[Field.read(pair, "observed", ground, maps.PANEL_CELLS) for pair in paired[0]]]
    rows += [[Field.read(pair, "error", ground, maps.PANEL_CELLS) for pair in pairs] for pairs in paired]
    if not any(np.isfinite(field.values).any() for row in rows[1:] for field in row):
        raise MeteoError(
            f"No {name} was both forecast and observed at those times and places.",
            "See what each file holds with: meteocli info FILE",
        )
    grid = maps.map_grid(figure, ground, len(rows), len(frames))
    observed = value_scale(obs, name, (field.values for field in rows[0]), request.limits)
    errors = error_scale((field.values for row in rows[1:] for field in row), style.unit_shown(obs, name))
    for position, (line, row, label) in enumerate(zip(grid, rows, ["Observed", *forecasts], strict=True)):
        line[0].set_ylabel(textwrap.fill(style.plain(label, 36), 18), size=9.5)
        for axes, field, frame in zip(line, row, frames, strict=True):
            field.paint(axes, errors if position else observed, describe(name).resampling != "direction", size=0.35)
            if not position:
                maps.title_panel(axes, request, frame)
    observed.draw(figure, list(grid[0]), slender=14)
    errors.draw(figure, list(grid[1:].flat), slender=14 * len(forecasts))
    clock, issues = request.clock, [frames[end]["issue_time"].values for end in (0, -1)]
    return f"{style.quantity(name)}: observed, and each forecast's error", f"Issued {clock.period(*issues)}"


def _verifiable_frames(request: Request, name: str, obs: xr.Dataset) -> xr.Dataset:
    """Times that the observations and every forecast have; by default, of the newest issue that was fully observed."""
    request, forecast, last = copy.copy(request), request.main, obs.indexes["time"][-1]
    for other in request.forecasts.values():
        forecast = forecast.isel(
            {dim: forecast.indexes[dim].isin(other.indexes[dim]) for dim in ("issue_time", "lead")}
        )
    if not forecast[name].size:
        raise MeteoError("The forecasts have no issue time and lead in common.", "Plot them one at a time.")
    if request.time is None:
        earliest = forecast.indexes["issue_time"][0]
        request.time = last if request.lead else max(last - forecast.indexes["lead"][-1], earliest)
    frames = maps.timeline(request, forecast, name, _DEFAULT_COLUMNS)
    observed = frames.isel(time=frames.indexes["time"].isin(obs.indexes["time"]))
    if not observed.sizes["time"]:
        raise MeteoError(
            f"Nothing was observed at the times forecast, {request.clock.period(*frames['time'].values[[0, -1]])}.",
            "Give --obs the observations of that period, or pick another issue with --time.",
        )
    for label, data in request.forecasts.items():
        trained = data.sel(issue_time=observed["issue_time"].values.min()).get("trained_until")
        if trained is not None and trained.dtype.kind == "M" and trained.values >= observed["time"].values[0]:
            log.warning("%s was trained or tuned on these times, so its errors flatter it.", label)
    return maps.spaced(request, observed, MAX_COLUMNS, _DEFAULT_COLUMNS)


def _paired(forecast: xr.Dataset, frame: xr.Dataset, obs: xr.Dataset, name: str) -> xr.Dataset:
    """`observed` and `error` for the issue and lead of one frame."""
    require_names(forecast, [name])
    forecast = forecast[[name]].sel({dim: [frame[dim].values[()]] for dim in ("issue_time", "lead")})
    if is_grid(forecast) and not is_grid(obs):
        forecast = at_stations(forecast, obs)
    observed = verify.observed_for(forecast, obs, name)
    error = forecast[name] - observed
    if describe(name).resampling == "direction":
        error = (error + 180) % 360 - 180
    return forecast.assign(observed=observed, error=error).isel(issue_time=0, lead=0)
