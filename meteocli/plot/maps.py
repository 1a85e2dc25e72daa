"""Maps of a grid or of stations: one time, several side by side, or the frames of an animation."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meteocli.data.axis import count_steps, step_of, time_attrs
from meteocli.data.kinds import is_forecast, is_grid, select_stations
from meteocli.data.times import format_span, format_time, parse_time
from meteocli.errors import MeteoError, UsageError
from meteocli.plot import fields, selection, style
from meteocli.plot.basemap import Basemap
from meteocli.plot.fields import Field
from meteocli.plot.request import Request
from meteocli.plot.scales import Scale, describe_variable, value_scale

log = logging.getLogger(__name__)

MAX_PANELS = 24
MAX_FRAMES = 240
_DEFAULT_PANELS = 8
PANEL_CELLS = 400


class Mapper:
    """Draws any time of the request's first file, with the stations that belong on it."""

    def __init__(self, request: Request, data: xr.Dataset | None = None) -> None:
        if data is None:
            if len(request.forecasts) > 1:
                raise UsageError("A map shows one forecast.", "Compare several with --obs FILE --kind errors.")
            data = next((part for part in request.datasets if is_grid(part)), request.main)
        self.request, self.name = request, request.variable(data)
        self.network = request.station_obs if is_grid(data) else None
        if request.stations:
            if self.network is not None:
                self.network = select_stations(self.network, request.stations)
            else:
                data = select_stations(data, request.stations)
        self.data, self.ground = data, Basemap.around(data, request.borders)
        self.quantity = describe_variable(data, self.name)[0]

    def scale(self, frames: xr.Dataset) -> Scale:
        shown = (part for frame in each(frames) for part in (frame, self._measured(frame)) if part is not None)
        values = (Field.read(part, self.name, self.ground, PANEL_CELLS).values for part in shown)
        return value_scale(self.data, self.name, values, self.request.limits)

    def _measured(self, frame: xr.Dataset) -> xr.Dataset | None:
        """The stations' own values at the time of a grid's frame."""
        network, time = self.network, frame["time"].values[()]
        if network is None or self.name not in network or time not in network.indexes["time"]:
            return None
        return network.sel(time=time)

    def paint(self, axes: Axes, frame: xr.Dataset, scale: Scale, small: bool = False) -> list[str]:
        """Returns a key to the marks that it made."""
        field = Field.read(frame, self.name, self.ground, PANEL_CELLS if small else fields.MAX_CELLS_ACROSS)
        size = 0.25 if small else 1
        field.paint(axes, scale, smooth=self.name != "wind_direction", size=size)
        if self.name == "wind_speed" and "wind_direction" in frame and not small and not self.ground.crs:
            fields.draw_barbs(axes, frame, self.ground)
        network, key = self.network, []
        if (measured := self._measured(frame)) is not None:
            Field.read(measured, self.name, self.ground).paint(axes, scale, size=size * 0.55)
            key.append("Circles: observed (×: no value)")
        elif network is not None:
            fields.mark_stations(axes, self.ground, network["lon"].values, network["lat"].values, size)
            key.append("Dots: stations")
        elif is_grid(frame) and "station_lat" in frame.attrs:
            lon, lat = (np.atleast_1d(frame.attrs[key]) for key in ("station_lon", "station_lat"))
            fields.mark_stations(axes, self.ground, lon, lat, size)
            key.append("Dots: stations")
        if not np.isfinite(field.values).any():
            axes.text(0.5, 0.5, "No values", ha="center", va="center", transform=axes.transAxes, zorder=6)
        if not is_grid(frame):
            known, count = np.isfinite(field.values).sum(), len(field.values)
            key.append(f"{known:,} of {count:,} stations" + " (×: no value)" * int(known < count))
        elif np.isnan(field.values).any():
            key.append("Grey: no value")
        return key

    def lay_out(self, figure: Figure, scale: Scale) -> Axes:
        """One large map, still without values."""
        width = min(5.6 / self.ground.shape, 8)
        figure.set_size_inches(max(width + 1.7, 6), width * self.ground.shape + 1.05)
        figure.set_layout_engine("compressed")
        axes = figure.subplots()
        self.ground.draw(axes)
        scale.draw(figure, [axes])
        return axes

    def name_stations(self, axes: Axes) -> None:
        if (named := self.network if is_grid(self.data) else self.data) is not None:
            fields.name_stations(axes, self.ground, named)

    def heading(self, frame: xr.Dataset, key: list[str]) -> tuple[str, str]:
        clock, parts = self.request.clock, []
        if "lead" in frame.coords:
            issued = f"{clock.lead(frame['lead'].values)} from {clock.full(frame['issue_time'].values)}"
            parts.append(f"Forecast by {style.plain(next(iter(self.request.forecasts)), 30)}, {issued}")
        return f"{self.quantity}, {clock.full(frame['time'].values)}", " · ".join(parts + key)


def single_map(figure: Figure, request: Request) -> tuple[str, str]:
    mapper = Mapper(request)
    frames = _one_time(request, mapper.data, mapper.name)
    scale, frame = mapper.scale(frames), frames.isel(time=0)
    axes = mapper.lay_out(figure, scale)
    key = mapper.paint(axes, frame, scale)
    mapper.name_stations(axes)
    return mapper.heading(frame, key)


def panels(figure: Figure, request: Request) -> tuple[str, str]:
    mapper, clock = Mapper(request), request.clock
    times = timeline(request, mapper.data, mapper.name, _DEFAULT_PANELS if request.every else 24)
    frames = spaced(request, times, MAX_PANELS, _DEFAULT_PANELS)
    count, scale = frames.sizes["time"], mapper.scale(frames)
    columns = min(range(1, 7), key=lambda columns: _awkwardness(count, columns, mapper.ground.shape))
    grid = map_grid(figure, mapper.ground, -(-count // columns), columns, count)
    for axes, frame in zip(grid.flat, each(frames), strict=False):
        mapper.paint(axes, frame, scale, small=True)
        title_panel(axes, request, frame)
    scale.draw(figure, list(grid.flat[:count]), slender=min(40, 16 * len(grid)))
    subtitle = clock.period(*frames["time"].values[[0, -1]])
    if is_forecast(mapper.data):
        subtitle += f" · Forecast by {style.plain(next(iter(request.forecasts)), 30)}"
    return mapper.quantity, subtitle


def _awkwardness(count: int, columns: int, shape: float) -> float:
    """How far that many columns are from a landscape page with no empty place."""
    rows = -(-count // columns)
    return abs(np.log(rows * shape / columns / 0.6)) + (rows * columns - count) / 3


def map_grid(figure: Figure, ground: Basemap, rows: int, columns: int, count: int | None = None) -> np.ndarray:
    """Small maps in rows, the first `count` of them in use, with coordinates along the outer edges."""
    width = float(np.clip(min(9 / columns, 3.2 / ground.shape), 1.8, 4))
    figure.set_size_inches(max(columns * (width + 0.16) + 1.9, 6), rows * (width * ground.shape + 0.3) + 0.95)
    figure.set_layout_engine("compressed")
    grid = figure.subplots(rows, columns, squeeze=False)
    count = count or grid.size
    for position, axes in enumerate(grid.flat):
        if position >= count:
            axes.remove()
            continue
        ground.draw(axes, small=True)
        axes.tick_params(labelsize=7.5, length=2, labelleft=position % columns == 0)
        axes.tick_params(labelbottom=position >= grid.size - columns)
    return grid


def title_panel(axes: Axes, request: Request, frame: xr.Dataset) -> None:
    lead = f"  {request.clock.lead(frame['lead'].values)}" if "lead" in frame.coords else ""
    axes.set_title(request.clock.short(frame["time"].values) + lead, size=8.5, pad=4)


def each(frames: xr.Dataset) -> Iterator[xr.Dataset]:
    return (frames.isel(time=row) for row in range(frames.sizes["time"]))


def timeline(request: Request, data: xr.Dataset, name: str, steps: int) -> xr.Dataset:
    """The times to show one after another: a forecast's leads, or else observations or the issues at --lead.

    Without --from, those two are the last `steps`, each as long as --every if that is given.
    """
    if is_forecast(data) and not request.lead:
        return selection.asked_run(request, data)
    step = step_of(data)
    series = selection.at_lead(data, request.lead) if request.lead else data
    frames = selection.window(request, series, [name], steps * count_steps(request.every or step, step, "--every"))
    if request.every and request.start is None:
        return frames.isel(time=frames.indexes["time"] > frames.indexes["time"][-1] - steps * request.every)
    return frames


def spaced(request: Request, frames: xr.Dataset, limit: int, usual: int) -> xr.Dataset:
    """Frames --every apart, ending with the last; by default, at a round spacing that leaves at most `usual`."""
    times = frames.indexes["time"]
    if request.every:
        count_steps(request.every, selection.step_at(frames), "--every")
        rows = np.flatnonzero((times[-1] - times) % request.every == pd.Timedelta(0))
        if len(rows) > limit:
            raise UsageError(
                f"--every {format_span(request.every)} gives {len(rows):,} maps, and the limit is {limit}.",
                "Give a longer --every, or a shorter period with --from and --to.",
            )
        return frames.isel(time=rows)
    least = -(-len(times) // usual)
    stride = next((stride for stride in (1, 2, 3, 6, 12) if stride >= least), -(-least // 24) * 24)
    return frames.isel(time=slice((len(times) - 1) % stride, None, stride))


def _one_time(request: Request, data: xr.Dataset, name: str) -> xr.Dataset:
    """The map for --time: by default the newest observations, or the last lead of the newest forecast."""
    if is_forecast(data):
        if request.lead:
            data = selection.at_lead(data, request.lead)
        else:
            issues = data.indexes["issue_time"]
            if request.time is not None:
                latest = parse_time(request.time) - data.indexes["lead"][0]
                issues = issues[: max(1, issues.searchsorted(latest, "right"))]
            data = selection.run_of(data, issues[-1])
    if request.time is None:
        recent = selection.window(request, data, [name], 6).isel(time=slice(-6, None))
        if is_grid(data):
            return recent.isel(time=[-1])
        # Few stations report between the main hours, and the newest reports may still be coming in.
        counts = recent[name].count("station").values
        return recent.isel(time=np.flatnonzero(2 * counts >= counts.max())[-1:])
    data = data if "lead" in data.coords else data.assign_attrs(time_attrs(data))
    away = abs(data.indexes["time"] - parse_time(request.time))
    if away.min() >= selection.step_at(data):
        first, last = (format_time(stamp) for stamp in data["time"].values[[0, -1]])
        source = "The nearest forecast" if "lead" in data.coords else "The data"
        raise MeteoError(
            f"There is no map for {format_time(request.time)}.", f"{source} runs from {first} to {last} UTC."
        )
    return data.isel(time=[away.argmin()])
