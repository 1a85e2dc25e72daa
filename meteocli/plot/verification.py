"""Forecasts against observations: error by lead, and scatter. `verify` pairs and scores them."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from meteocli import verify
from meteocli.data.kinds import is_grid, select_stations, unit_of
from meteocli.data.names import require_names
from meteocli.data.times import DAY, HOUR
from meteocli.data.units import convert, linear_map
from meteocli.plot import selection, style, traces
from meteocli.plot.request import Request
from meteocli.verify.scores import ENDS

_SCORES = {"mae": "Mean absolute error", "rmse": "Root mean square error", "bias": "Bias, forecast − observed"}
_DOTS, _SAMPLE = 3000, 500_000


def error_by_lead(figure: Figure, request: Request) -> tuple[str, str]:
    name, obs, forecasts = subject(request)
    verified = verify.verify(forecasts, obs, _asked(request, name, by=("lead",)))
    scores = _scores(verified, obs, name)
    span, symbol = (DAY, "days") if request.clock.daily else (HOUR, "h")
    leads = scores["lead"].values / span.to_timedelta64()
    apart = next((gap for gap in (1, 2, 3, 6, 12) if leads[-1] <= 7 * gap), 24 * np.ceil(leads[-1] / 24 / 7))
    figure.set_size_inches(10, 4.2)
    panels = figure.subplots(1, len(_SCORES), sharex=True)
    for axes, (score, words) in zip(panels, _SCORES.items(), strict=True):
        for position, label in enumerate(scores["forecast"].values):
            own, colour = scores.sel(forecast=label), style.colour(position)
            look: style.Look = {"marker": style.MARKERS[position], "markersize": 4 if len(leads) < 15 else 2.5}
            axes.plot(leads, own[score].values, color=colour, label=style.plain(label, 40), **look)
            low, high = own[f"{score}_low"].values, own[f"{score}_high"].values
            traces.draw_band(axes, leads, low, high, color=colour, label=traces.INTERVAL_KEY, gid=None)
        axes.set(xlabel=f"Lead ({symbol})", ylabel=style.with_unit(words, style.unit_shown(obs, name), 40))
        axes.xaxis.set_major_locator(MultipleLocator(apart))
        if len(leads) <= 6:
            axes.set_xticks(leads, [f"{lead:.3g}" for lead in leads])
    top = 1.05 * max(axes.get_ylim()[1] for axes in panels[:2])
    for axes in panels[:2]:
        axes.set_ylim(request.limits or (0, top))
    panels[2].axhline(0, color=style.MUTED, linewidth=0.8)
    traces.draw_key(figure)
    return f"{style.quantity(name)}: error by lead", _cases(request, verified, scores)


def scatter(figure: Figure, request: Request) -> tuple[str, str]:
    name, obs, forecasts = subject(request)
    if request.lead:
        forecasts = {label: selection.with_lead(data, request.lead) for label, data in forecasts.items()}
    verified = verify.verify(forecasts, obs, _asked(request, name))
    scores = _scores(verified, obs, name)
    count = int(scores["n"][0])
    pairs = _sample_of_pairs(verified, min(1, _SAMPLE / count))
    observed, *values = convert(pairs, verified.scorings[0].quantity.unit, unit_of(obs, name))
    ends = np.array([np.min([observed, *values]), np.max([observed, *values])])
    low, high = request.limits or ends + np.array([-0.03, 0.03]) * (np.ptp(ends) or 1)
    rows = -(-len(values) // 4)
    columns = -(-len(values) // rows)
    side = 4.4 if columns == 1 else 3.2
    figure.set_size_inches(columns * side + 1.7, rows * (side + 0.5) + 1.05)
    figure.set_layout_engine("compressed")
    panels = [figure.add_subplot(rows, columns, position + 1) for position in range(len(values))]
    unit, density = style.unit_shown(obs, name), LogNorm(vmin=1)
    blues = ListedColormap(colormaps["YlGnBu"](np.linspace(0.2, 1, 64)))
    shapes = []
    for axes, label, forecast in zip(panels, scores["forecast"].values, values, strict=True):
        if count <= _DOTS:
            axes.scatter(observed, forecast, 12, style.BLUE, alpha=0.55, linewidths=0)
        else:
            look: style.Look = {"gridsize": 50, "mincnt": 1, "linewidths": 0.2, "cmap": blues}
            shapes.append(axes.hexbin(observed, forecast, extent=(low, high, low, high), **look))
        axes.axline((low, low), slope=1, color=style.RED, linewidth=0.9)
        axes.set(xlim=(low, high), ylim=(low, high), aspect=1, title=style.plain(label, 36))
        axes.set(xlabel=style.with_unit("Observed", unit), ylabel=style.with_unit("Forecast", unit))
        own = scores.sel(forecast=label)
        summary = f"MAE {float(own['mae']):.2f}\nRMSE {float(own['rmse']):.2f}\nBias {float(own['bias']):+.2f}"
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8}
        axes.text(0.04, 0.96, summary.replace("-", "−"), va="top", size=8.5, bbox=backing, transform=axes.transAxes)
    if shapes:
        density.vmax = max(10, *(np.max(np.asarray(shape.get_array()), initial=1) for shape in shapes))
        for shape in shapes:
            shape.set_norm(density)
        key = "Cases" if count <= _SAMPLE else f"Cases, in a sample of {len(observed):,}"
        figure.colorbar(shapes[0], ax=panels, label=key, format="{x:,.0f}", aspect=25, pad=0.02)
    at_lead = f" at {request.clock.lead(request.lead)}" if request.lead else ""
    return f"{style.quantity(name)}: forecast against observed{at_lead}", _cases(request, verified, scores)


def subject(request: Request) -> tuple[str, xr.Dataset, dict[str, xr.Dataset]]:
    """The variable, the observations, and the forecasts. Stations are the truth where there are both kinds."""
    name, obs, forecasts = request.variable(request.main), min(request.observations, key=is_grid), request.forecasts
    if request.stations and is_grid(obs):
        forecasts = {label: select_stations(data, request.stations) for label, data in forecasts.items()}
    elif request.stations:
        obs = select_stations(obs, request.stations)
    require_names(obs, [name])
    return name, obs, forecasts


def _scores(verified: verify.Verification, obs: xr.Dataset, name: str) -> xr.Dataset:
    """In the unit that is drawn."""
    scores = verified.scores().sel(variable=name)
    scale = linear_map(scores["units"].item(), unit_of(obs, name))[0]
    return scores.assign({score + end: scores[score + end] * scale for score in _SCORES for end in ENDS})


def _asked(request: Request, name: str, by: tuple[str, ...] = ()) -> verify.Request:
    return verify.Request(request.start, request.end, by, [name], include_trained=request.include_trained)


def _cases(request: Request, verified: verify.Verification, scores: xr.Dataset) -> str:
    pairing = verified.scorings[0].pairing
    stations = pairing.places.sizes.get("station")
    where = "on the grid" if stations is None else f"at {stations:,} station{'s' * (stations > 1)}"
    if stations == 1:
        where = f"at {selection.Place.of_station(pairing.places, pairing.places['station_id'].item()).title}"
    issued = request.clock.period(pairing.issues[0], pairing.issues[-1])
    return f"{int(scores['n'][0].sum()):,} cases {where}, issued {issued}"


def _sample_of_pairs(verified: verify.Verification, share: float) -> np.ndarray:
    """The observations and then each forecast, for that share of the cases that were scored."""
    rng, parts = np.random.default_rng(0), []
    pairing = verified.scorings[0].pairing
    for cases in map(pairing.cases, pairing.blocks()):
        picked = rng.random(cases.observed.shape, np.float32) < share
        pairs = np.stack([cases.observed[picked], *(forecast[""][picked] for forecast in cases.forecasts)])
        parts.append(pairs[:, np.isfinite(pairs).all(axis=0)])
    return np.concatenate(parts, axis=1)
