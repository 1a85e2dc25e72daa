"""A map in half blocks: each character is two square pixels, one above the other."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from meteocli.plot.terminal.cells import inked, rgb_of, ticks

_MARGIN = 10
_SHADES = ".:-=+*#%@"
_OUTLINES = ("coasts", "borders", "lakes", "large_provinces")
_MOST_OUTLINE = 0.22  # of the pixels; a layer that would pass it is left out


def map_lines(figure: Figure, width: int, height: int, colour: bool) -> list[str]:
    """The map with its coordinates and its colour scale. Without colour, denser letters stand for higher values."""
    axes, bar = figure.axes
    shape = float(np.diff(axes.get_ylim())[0] * float(axes.get_aspect()) / np.diff(axes.get_xlim())[0])
    rows = 2 * max(1, int(min(height - 4, (width - _MARGIN) * shape / 2)))
    columns = int(np.clip(round(rows / shape), 2, width - _MARGIN))
    painted = next(artist for artist in (*axes.images, *axes.collections) if artist.get_array() is not None)
    values, on_line = _rasterised(axes, (rows, columns))
    levels = np.asarray(painted.norm.boundaries)  # type: ignore[attr-defined]
    if colour:
        cells = _coloured(values, on_line, painted, axes)
        swatches = [inked("██", rgb_of(tuple(rgba))) for rgba in painted.to_rgba((levels[:-1] + levels[1:]) / 2)]
    else:
        letters = [_SHADES[step * len(_SHADES) // (len(levels) - 1)] for step in range(len(levels) - 1)]
        merged = np.fmax(values[::2], values[1::2])
        cells = np.where(np.isnan(merged), " ", np.array(letters)[np.digitize(merged, levels[1:-1])]).tolist()
        swatches = [2 * letter for letter in letters]
    y, latitudes = ticks(axes.yaxis, rows // 4)
    x, longitudes = ticks(axes.xaxis, columns // 9)
    sides = dict(zip((np.interp(y, axes.get_ylim(), (rows - 1, 0)) // 2).tolist(), latitudes, strict=True))
    return [
        *(f"{sides.get(row, ''):>{_MARGIN - 1}} {''.join(line)}" for row, line in enumerate(cells)),
        _ruler(np.interp(x, axes.get_xlim(), (0, columns)), longitudes),
        " " * _MARGIN + bar.get_ylabel().replace("\n", " "),
        " " * _MARGIN + "".join(swatches),
        _ruler(2 * np.arange(len(levels))[::3], [f"{level + 0:g}" for level in levels[::3]]),
    ]


def _rasterised(axes: Axes, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The value at each pixel from the top left, and whether a coast or border runs through it."""

    def pixels(points: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        right, up = axes.transLimits.transform(points).T
        inside = (right >= 0) & (right < 1) & (up > 0) & (up <= 1)
        return inside, (((1 - up[inside]) * shape[0]).astype(int), (right[inside] * shape[1]).astype(int))

    values, on_line = np.full(shape, np.nan), np.zeros(shape, bool)
    if axes.images:
        grid: np.ndarray = np.ma.asarray(axes.images[0].get_array(), float).filled(np.nan)[::-1]
        left, right, bottom, top = axes.images[0].get_extent()
        (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
        y, x = ((np.arange(size) + 0.5) / size for size in shape)
        row, column = (
            (top - north + y * (north - south)) / (top - bottom),
            (west - left + x * (east - west)) / (right - left),
        )
        # Pixels beyond the grid land on a rim of NaN.
        picks = [
            np.clip(np.floor(share * size), -1, size).astype(int)
            for share, size in zip((row, column), grid.shape, strict=True)
        ]
        values = np.pad(grid, (0, 1), constant_values=np.nan)[np.ix_(*picks)]
    outlines = {line.get_gid(): np.asarray(line.get_xydata()) for line in axes.lines}
    for points in (outlines[layer] for layer in _OUTLINES if layer in outlines):
        along = points[:-1] + np.linspace(0, 1, 20)[:, None, None] * np.diff(points, axis=0)
        with_layer = on_line.copy()
        with_layer[pixels(along.reshape(-1, 2))[1]] = True
        if not on_line.any() or with_layer.mean() < _MOST_OUTLINE:
            on_line = with_layer
    for dots in axes.collections:
        if dots.get_array() is not None and not axes.images:
            inside, where = pixels(np.asarray(dots.get_offsets()))
            values[where], on_line[where] = np.asarray(dots.get_array())[inside], False
    return values, on_line


def _coloured(values: np.ndarray, on_line: np.ndarray, painted: ScalarMappable, axes: Axes) -> list[list[str]]:
    rgb = painted.to_rgba(np.ma.masked_invalid(values), bytes=True)[..., :3].astype(float)
    rgb[np.isnan(values)] = rgb_of(axes.get_facecolor())
    rgb[on_line] *= 0.75
    rows = rgb.astype(int).tolist()
    return [
        [inked("▀", *pair) for pair in zip(upper, lower, strict=True)]
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    ]


def _ruler(centres: Iterable[float], labels: list[str]) -> str:
    line = ""
    for centre, label in zip(centres, labels, strict=True):
        line = line.ljust(int(_MARGIN + centre - len(label) / 2)) + label + " "
    return line.rstrip()
