"""Forecasts against observations: error by lead."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from meteocli.data.kinds import select_stations, unit_of
from meteocli.data.names import with_companions
from meteocli.data.times import DAY, HOUR
from meteocli.plot import style, traces
from meteocli.plot.request import Request

_SCORES = {"mae": "Mean absolute error", "rmse": "Root mean square error", "bias": "Bias, forecast − observed"}


def error_by_lead(figure: Figure, request: Request) -> tuple[str, str]:
    from meteocli.verify import evaluate

    name, obs = request.variable(request.main), request.observations[0]
    if request.stations:
        obs = select_stations(obs, request.stations)
    forecasts = {label: with_companions(data, [name]) for label, data in request.forecasts.items()}
    scores = evaluate(forecasts, obs, start=request.start, end=request.end, by=["lead"]).sel(variable=name)
    span, symbol = (DAY, "days") if request.clock.daily else (HOUR, "h")
    leads = scores["lead"].values / span.to_timedelta64()
    figure.set_size_inches(10, 4.2)
    panels = figure.subplots(1, len(_SCORES), sharex=True)
    for axes, (score, words) in zip(panels, _SCORES.items(), strict=True):
        for position, label in enumerate(scores["forecast"].values):
            look = {"color": style.colour(position), "marker": style.MARKERS[position], "markersize": 3}
            axes.plot(leads, scores[score].sel(forecast=label).values, label=style.plain(label, 40).lstrip("_"), **look)
        axes.set(xlabel=f"Lead ({symbol})", ylabel=style.with_unit(words, unit_of(obs, name)))
        axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 3, 6, 10], integer=True))
    top = 1.05 * max(axes.get_ylim()[1] for axes in panels[:2])
    for axes in panels[:2]:
        axes.set_ylim(request.limits or (0, top))
    panels[2].axhline(0, color=style.MUTED, linewidth=0.8)
    traces.draw_key(figure)
    return f"{style.quantity(name)}: error by lead", f"{int(scores['n'].isel(forecast=0).sum()):,} cases"
