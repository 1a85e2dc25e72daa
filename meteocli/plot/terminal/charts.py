"""A figure's lines, ranges and bars, drawn by plotext."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meteocli.errors import listing
from meteocli.plot import style
from meteocli.plot.terminal.cells import Rgb, inked, rgb_of, ticks

log = logging.getLogger(__name__)

_PANEL_ROWS = range(9, 25)
_LABEL_COLUMNS = 6
_LINE, _BAR = "braille", "hd"
_SAMPLES = {_LINE: "⠒⠒", _BAR: "▄"}
_DOTS = dict(zip("v^DsXP*h", "▼▲◆■x+*#", strict=True))
_PLAIN_LINES = (_LINE, *"*+x#%@=~")  # without colour, the letters tell lines apart


class Mark(NamedTuple):
    points: np.ndarray  # rows of x, y, with NaN at gaps
    label: str
    ink: Rgb
    symbol: str
    joined: bool = False


def chart_lines(figure: Figure, width: int, height: int, colour: bool) -> list[str]:
    """As many of the panels as fit, one below the other, and a key."""
    panels = [axes for axes in figure.axes if axes.lines and axes.yaxis.get_label_position() == "left"]
    room = max(1, (height - 2) // _PANEL_ROWS[0])
    if names := [_label(axes) for axes in panels[room:]]:
        log.info("No room for: %s. Pick with --var, or write a picture with -o.", listing(names))
    panels, bottom = panels[:room], next(axes for axes in figure.axes if axes.get_xlabel())
    rows = min((height - 2) // len(panels), _PANEL_ROWS[-1]) - 1
    lines: list[str] = []
    key: dict[str, str] = {}
    inks: dict[Rgb, int] = {}
    for axes in panels:
        marks = [mark for mark in _marks(axes) if np.isfinite(mark.points).all(axis=1).any()]
        for position, mark in enumerate(marks):
            if mark.symbol == _LINE and not colour:
                marks[position] = mark = mark._replace(symbol=_PLAIN_LINES[inks.setdefault(mark.ink, len(inks)) % 9])
            if not mark.label.startswith("_"):
                key.setdefault(mark.label, inked(_SAMPLES.get(mark.symbol, mark.symbol), _ink(mark, colour)))
        lines += [_label(axes), *_draw(marks, axes, bottom, (width, rows), colour)]
    entries = (f"{sample} {label}" for label, sample in key.items())
    return [*lines, bottom.get_xlabel().center(width).rstrip(), "   ".join(entries)]


def _label(axes: Axes) -> str:
    return axes.get_ylabel().replace("\n", " ")


def _ink(mark: Mark, colour: bool) -> Rgb | None:
    """Black and grey become the terminal's own ink, which suits its paper."""
    return mark.ink if colour and mark.ink not in map(rgb_of, (style.INK, style.GREY)) else None


def _marks(axes: Axes) -> Iterator[Mark]:
    for shapes in axes.collections:
        if shapes.get_gid() in ("bars", "range") and shapes.get_paths():
            corners = [np.asarray(path.vertices) for path in shapes.get_paths()]
            label, ink = str(shapes.get_label()), rgb_of(tuple(np.ravel(shapes.get_edgecolor())[:3]))
            if shapes.get_gid() == "bars":
                yield Mark(np.array([bar[1:3].mean(axis=0) for bar in corners]), label, ink, _BAR)
            else:
                yield Mark(np.concatenate(corners), label, ink, "·")
    for line in axes.lines:
        if line.get_transform() is axes.transData and line.get_gid() != "baseline":
            joined = line.get_linestyle() != "None"
            hollow = line.get_markerfacecolor() in ("white", "none")
            dot = "o" if hollow else _DOTS.get(str(line.get_marker()), "•")
            symbol = {"None": dot, "-": _LINE}.get(str(line.get_linestyle()), "-")
            yield Mark(np.asarray(line.get_xydata()), str(line.get_label()), rgb_of(line.get_color()), symbol, joined)


def _draw(marks: list[Mark], axes: Axes, bottom: Axes, size: tuple[int, int], colour: bool) -> list[str]:
    import plotext

    plotext.terminal.limit(False, False)
    chart = plotext.figure
    chart.clear()
    chart.plot_size(*size).theme("colorless")
    for mark in marks:
        known = np.flatnonzero(np.isfinite(mark.points).all(axis=1))
        marker = plotext.marker(mark.symbol, plotext.pixel(_ink(mark, colour)))
        signal = chart.signal(*mark.points[known].T.tolist(), marker=marker).lines(mark.joined)
        for after_gap in np.flatnonzero(np.diff(known) > 1) + 1:
            signal.line(int(after_gap), False)
        chart.draw(signal.fillx() if mark.symbol == _BAR else signal)
    chart.ruler("x").lim(*map(float, bottom.get_xlim())).ticks(*ticks(bottom.xaxis, (size[0] - _LABEL_COLUMNS) // 9))
    places, labels = ticks(axes.yaxis, size[1] // 2)
    chart.ruler("y").lim(*map(float, axes.get_ylim())).ticks(places, [label.rjust(_LABEL_COLUMNS) for label in labels])
    return chart.build().string(colorless=not colour).splitlines()
