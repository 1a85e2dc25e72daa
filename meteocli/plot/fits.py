"""How well something was fitted: a variogram to its stations, and a model to its data."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from meteocli.data.kinds import select_stations
from meteocli.errors import MeteoError
from meteocli.plot import selection, style, traces
from meteocli.plot.request import Request


def variogram(figure: Figure, request: Request) -> tuple[str, str]:
    from meteocli.grid import variogram_table

    data = request.station_obs
    assert data is not None
    name = request.variable(data)
    data = selection.window(request, select_stations(data, request.stations) if request.stations else data, [], None)
    table = variogram_table(data, name)
    distance, unit = table["distance"].values, table["semivariance"].attrs.get("units", "")[1:-2]
    figure.set_size_inches(8, 5.4)
    axes, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    axes.plot(distance, table["semivariance"].values, "o", color=style.INK, markersize=5, label="Stations", zorder=3)
    axes.plot(distance, table["fitted"].values, color=style.RED, label=f"Fitted: {table.attrs['variogram']}")
    axes.set_ylabel(style.with_unit("Semivariance", style.squared(unit)))
    axes.set_ylim(request.limits or (0, 1.08 * axes.get_ylim()[1]))
    below.vlines(distance, 0, table["pairs"].values, color=style.MUTED, linewidth=5)
    below.set(xlabel="Distance (km)", ylabel="Pairs", xlim=(0, None), ylim=(0, None))
    below.yaxis.set_major_formatter("{x:,.0f}")
    figure.align_ylabels()
    traces.draw_key(figure)
    period = request.clock.period(*data["time"].values[[0, -1]])
    if table.attrs.get("elevation_drift", "none") != "none":
        period += " · after allowing for height"
    return f"Variogram of {style.quantity(name).lower()}", period


def training(figure: Figure, request: Request) -> tuple[str, str]:
    figure.set_size_inches(8, 4.8)
    axes, losses = figure.subplots(), []
    for position, (name, model) in enumerate(request.models.items()):
        if not len(model.curves.get("step", ())):
            raise MeteoError(
                f"{name} was fitted in one go, so it has no training curves.", "See it with: meteocli info FILE"
            )
        steps, train, valid = (np.array(model.curves[key], float) for key in ("step", "train", "valid"))
        label, colour = style.plain(name, 30), style.colour(position)
        axes.plot(steps, train, "--", color=colour, linewidth=1, label=f"{label}, training")
        axes.plot(steps, valid, color=colour, marker="o", markersize=2.5, label=f"{label}, validation")
        if np.isfinite(valid).any():
            best = np.nanargmin(valid)
            ring: style.Look = {"mfc": "none", "mec": style.INK, "markersize": 10, "label": "Lowest validation loss"}
            axes.plot(steps[best], valid[best], "o", **ring)
            losses.append(f"{label} {valid[best]:.4g} at step {steps[best]:,.0f}")
    axes.set(xlabel="Training step", ylabel="Loss (scaled, no unit)", xlim=(0, None), ylim=request.limits)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    traces.draw_key(figure)
    return "Training curves", f"Lowest validation loss: {'; '.join(losses)}" if losses else ""
