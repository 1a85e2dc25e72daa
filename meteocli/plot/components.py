"""A forecast's components, added up one by one."""

import numpy as np
from matplotlib.figure import Figure

from meteocli.data.names import COMPONENTS, names_with_components
from meteocli.errors import MeteoError, UsageError, suggestion
from meteocli.plot import meteogram, selection, style, traces
from meteocli.plot.request import Request
from meteocli.plot.stack import Track


def components(figure: Figure, request: Request) -> tuple[str, str]:
    if len(request.forecasts) > 1:
        raise UsageError("This picture shows the components of one forecast.", "Give one forecast file.")
    ((source, forecast),) = request.forecasts.items()
    known = names_with_components(forecast)
    name = request.variable(forecast) if request.names else known[0]
    if name not in known:
        raise MeteoError(f"The forecast has no components of '{name}'.", suggestion(name, known))
    place, *others = selection.asked_places(request) or [selection.default_place(request, [name])]
    if others:
        raise UsageError("This picture shows one place.", "Give one --station.")
    run = selection.at_place(selection.asked_run(request, forecast), place)
    if run is None or run[name].isnull().all():
        raise MeteoError(f"{source} has no forecast for {place.title}.", "Pick another --station, --point or --time.")
    *observed, _ = meteogram.with_observations(request, place, [name], [Track(run, source, None)])
    times, step = run["time"].values, selection.step_at(run).to_timedelta64()
    sums = np.cumsum([run[name + suffix].values for suffix in COMPONENTS], axis=0)

    figure.set_size_inches(11, 9)
    panels = figure.subplots(len(COMPONENTS) // 2, 2, sharex=True, sharey=True)
    for position, (axes, label) in enumerate(zip(panels.flat, COMPONENTS.values(), strict=True)):
        if position:
            traces.draw_line(axes, times, sums[position - 1], color=style.GREY, linewidth=1, label="Sum before")
            traces.draw_band(axes, times, sums[position - 1], sums[position], color=style.RED, label="This component")
        traces.draw_line(axes, times, sums[position], color=style.BLUE, label="Sum so far")
        for track in observed:
            if name in track.series:
                traces.draw_series(axes, track.series, name, color=style.INK, linestyle=":", label=track.label)
        axes.set_title(f"{'+ ' * bool(position)}{label}{' = the forecast' * (position == len(sums) - 1)}")
    for axes in panels[-1]:
        margin = step * (2 if len(times) < 4 else 0.5)
        request.clock.mark(axes, times[0] - margin, times[-1] + margin)
    for axes in panels[:, 0]:
        axes.set_ylabel(style.with_unit(style.quantity(name), style.unit_shown(run, name), 22))
    if request.limits:
        panels[0, 0].set_ylim(request.limits)
    traces.draw_key(figure)
    issued = request.clock.full(selection.issue_of(request, forecast))
    return f"{place.heading}: the components of {style.plain(source, 40)}'s forecast", f"Issued {issued}"
