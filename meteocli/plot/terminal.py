"""A figure redrawn in characters, so that each kind of picture is described once."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, to_hex, to_rgb
from matplotlib.figure import Figure

from meteocli.errors import UsageError
from meteocli.plot import kinds, style
from meteocli.plot.request import Options, Request, Sources

_MIN_PANEL_ROWS = 8
_TICK_WIDTH = 7
_SHADES = ".:-=+*#%@"
_RESET = "\x1b[0m"


def as_text(
    data: Sources,
    *,
    kind: str | None = None,
    size: tuple[int, int] = (100, 30),
    colour: bool = True,
    **options: Unpack[Options],
) -> str:
    """The picture that `plot` would make, in that many columns and rows of a terminal."""
    request = Request(data, options)
    kind = kind or kinds.default_kind(request, terminal=True)
    if not kinds.kind_named(kind).in_terminal:
        raise UsageError(f"--kind {kind} does not fit in a terminal.", "Add: -o picture.png")
    figure, (width, height) = kinds.draw(request, kind), size
    heading = [text.get_text() for text in figure.texts if text.get_text()]
    width, height = max(width, 40), max(height, 16) - len(heading)
    draw = _map if figure.axes[0].get_aspect() != "auto" else _charts
    with style.settings():
        return "\n".join([*heading, *draw(figure, width, height, colour)])


def _charts(figure: Figure, width: int, height: int, colour: bool) -> list[str]:
    # The right-hand axes of a panel, and the counts under a variogram, have no grid or no lines.
    panels = [axes for axes in figure.axes if axes.lines and axes.yaxis.get_label_position() == "left"]
    panels = panels[: max(1, (height - 2) // _MIN_PANEL_ROWS)]
    bottom = next(axes for axes in figure.axes if axes.get_xlabel())
    key: dict[str, str] = {}
    lines = []
    for axes in panels:
        chart = _chart(axes, bottom, (width, min((height - 2) // len(panels), 24) - 1), key)
        lines += [axes.get_ylabel().replace("\n", " "), *chart.string(colorless=not colour).splitlines()]
    entries = [f"{sample} {label}" for label, sample in key.items()]
    return [*lines, bottom.get_xlabel().center(width).rstrip(), "   ".join(entries)]


def _chart(axes: Axes, bottom: Axes, size: tuple[int, int], key: dict[str, str]) -> Any:
    import plotext

    plotext.terminal.limit(False, False)
    chart = plotext.figure
    chart.clear()
    chart.plot_size(*size).theme("colorless")

    def add(points: np.ndarray, label: str, shade: str, symbol: str, joined: bool = False, bars: bool = False) -> None:
        rgb = None if shade in (style.INK, "#8795a1") else _bytes(shade)  # the terminal's own ink suits its paper
        known = np.isfinite(points).all(axis=1)
        if known.any():
            marker = plotext.marker(symbol, plotext.pixel(rgb))
            signal = chart.signal(*points[known].T.tolist(), marker=marker).lines(joined)
            for after_gap in np.flatnonzero(np.diff(np.flatnonzero(known)) > 1) + 1:
                signal.line(int(after_gap), False)
            chart.draw(signal.fillx() if bars else signal)
            if not label.startswith("_"):
                key.setdefault(label, _inked({"braille": "⠒⠒", "hd": "▄▄"}.get(symbol, symbol), rgb))

    for shapes in axes.collections:
        if isinstance(shapes, PolyCollection) and shapes.get_gid() in ("bars", "range") and shapes.get_paths():
            corners = [np.asarray(path.vertices) for path in shapes.get_paths()]
            label, shade = str(shapes.get_label()), to_hex(shapes.get_facecolor()[0])  # type: ignore[arg-type]
            if shapes.get_gid() == "bars":
                add(np.array([bar[1:3].mean(axis=0) for bar in corners]), label, shade, "hd", bars=True)
            else:
                add(np.concatenate(corners), label, shade, "·")
    for line in axes.lines:
        if line.get_transform() is axes.transData:
            joined = line.get_linestyle() != "None"
            symbol = "braille" if joined else "o" if line.get_markerfacecolor() in ("white", "none") else "•"
            add(np.asarray(line.get_xydata()), str(line.get_label()), to_hex(line.get_color()), symbol, joined)
    x, labels = _ticks(bottom.xaxis, (size[0] - _TICK_WIDTH) // 9)
    chart.ruler("x").lim(*map(float, bottom.get_xlim())).ticks(x, labels)
    y, labels = _ticks(axes.yaxis, (size[1] - 2) // 2 + 1)
    chart.ruler("y").lim(*map(float, axes.get_ylim())).ticks(y, [label.rjust(_TICK_WIDTH - 1) for label in labels])
    return chart.build()


def _ticks(axis: Axis, room: int) -> tuple[list[float], list[str]]:
    low, high = sorted(axis.get_view_interval())
    places = axis.get_majorticklocs()
    labels = axis.get_major_formatter().format_ticks(list(places))
    shown = np.flatnonzero((places >= low) & (places <= high))
    shown = shown[:: max(1, -(-len(shown) // max(room, 2)))]
    return places[shown].tolist(), [labels[position] for position in shown]


def _map(figure: Figure, width: int, height: int, colour: bool) -> list[str]:
    """Each character is two square pixels, one above the other."""
    axes, bar = figure.axes[:2]
    (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
    shape = (north - south) * float(axes.get_aspect()) / (east - west)
    columns = max(2, min(width - 10, round(2 * (height - 4) / shape)))
    rows = 2 * max(1, round(columns * shape / 2))

    def pixels(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        row, column = (north - points[:, 1]) / (north - south) * rows, (points[:, 0] - west) / (east - west) * columns
        inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        return row[inside].astype(int), column[inside].astype(int), inside

    values, on_line = np.full((rows, columns), np.nan), np.zeros((rows, columns), bool)
    painted = axes.images[0] if axes.images else axes.collections[1]
    if axes.images:
        grid = np.ma.filled(np.ma.asarray(axes.images[0].get_array(), float), np.nan)[::-1]
        values = grid[
            np.ix_(
                *[
                    ((np.arange(n) + 0.5) * size / n).astype(int)
                    for n, size in zip(values.shape, grid.shape, strict=True)
                ]
            )
        ]
    for line in axes.lines:
        if line.get_gid() in ("coasts", "borders", "large_provinces", "lakes") and len(
            points := np.asarray(line.get_xydata())
        ):
            between = points[:-1] + np.linspace(0, 1, 20)[:, None, None] * np.diff(points, axis=0)
            on_line[pixels(between.reshape(-1, 2))[:2]] = True
    for dots in axes.collections:
        if isinstance(dots, PathCollection) and dots.get_array() is not None:
            row, column, inside = pixels(np.asarray(dots.get_offsets()))
            values[row, column], on_line[row, column] = np.asarray(dots.get_array())[inside], False
    assert isinstance(painted.norm, BoundaryNorm)
    levels = np.asarray(painted.norm.boundaries)
    steps = levels[:-1] + np.diff(levels) / 2
    if colour:
        rgb = painted.to_rgba(np.ma.masked_invalid(values), bytes=True)[..., :3].astype(float)
        rgb[np.isnan(values)] = _bytes(axes.get_facecolor())
        rgb[on_line] *= 0.55
        cells = [
            [_inked("▀", upper, lower) for upper, lower in zip(*pair, strict=True)]
            for pair in rgb.astype(int).reshape(-1, 2, columns, 3).tolist()
        ]
        swatches = [_inked("███", painted.to_rgba(step, bytes=True)[:3]) for step in steps]
    else:
        letters = np.array([*(_SHADES[n * len(_SHADES) // len(steps)] for n in range(len(steps))), " "])
        merged = np.fmax(values[::2], values[1::2])
        cells = letters[np.where(np.isnan(merged), -1, np.digitize(merged, levels[1:-1]))].tolist()
        swatches = [3 * letter for letter in letters[:-1]]
    sides = dict.fromkeys(range(len(cells)), "") | {
        int((north - y) / (north - south) * (len(cells) - 1e-6)): label
        for y, label in zip(*_ticks(axes.yaxis, 8), strict=True)
    }
    x, labels = _ticks(axes.xaxis, columns // 10)
    return [
        *(f"{sides[row]:>9} {''.join(line)}" for row, line in enumerate(cells)),
        _ruler([10 + (place - west) / (east - west) * columns for place in x], labels),
        " " * 10 + "".join(swatches),
        _ruler((10 + 3 * np.arange(len(levels)))[::2].tolist(), [f"{level + 0:g}" for level in levels[::2]])
        + "  "
        + bar.get_ylabel().replace("\n", " "),
    ]


def _ruler(centres: list[float], labels: list[str]) -> str:
    line = ""
    for centre, label in zip(centres, labels, strict=True):
        line = line.ljust(int(centre - len(label) / 2)) + label + " "
    return line.rstrip()


def _bytes(colour: "str | tuple[float, ...]") -> tuple[int, ...]:
    return tuple(round(255 * part) for part in to_rgb(colour))


def _inked(text: str, ink: "Sequence[int] | None", paper: "Sequence[int] | None" = None) -> str:
    codes = [f"\x1b[{layer};2;{';'.join(map(str, rgb))}m" for layer, rgb in ((38, ink), (48, paper)) if rgb is not None]
    return "".join(codes) + text + _RESET * bool(codes)
