"""What a random forest made of each input."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from meteocli.plot import style, traces
from meteocli.plot.request import Request

_MOST_BARS = 40


def importances(figure: Figure, request: Request) -> tuple[str, str]:
    models = {name: model for name, model in request.models.items() if model.importances}
    bars = min(_MOST_BARS, max(len(model.importances) for model in models.values()))
    figure.set_size_inches(3 + 4.5 * len(models), 1.9 + 0.27 * bars)
    for axes, (name, model) in zip(figure.subplots(1, len(models), squeeze=False)[0], models.items(), strict=True):
        shares = list(model.importances.items())[:bars]
        for label, colour, used in (("Used by the network", style.BLUE, True), ("Left out", style.GREY, False)):
            rows = [row for row, (variable, _) in enumerate(shares) if (variable in model.variables) == used]
            if rows:
                drawn = axes.barh(rows, [shares[row][1] for row in rows], color=colour, label=label)
                axes.bar_label(drawn, fmt="{:.1%}", padding=3, color=style.MUTED)
        axes.set_yticks(range(len(shares)), [style.quantity(variable) for variable, _ in shares])
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.margins(x=0.12)
        axes.set(xlabel="Share of what the forest explains", ylim=(bars - 0.4, -0.6))
        axes.set_title(style.plain(name, 40))
        axes.grid(False, axis="y")
    traces.draw_key(figure)
    return "Importance of each input", "From a random forest, fitted on the training period"
