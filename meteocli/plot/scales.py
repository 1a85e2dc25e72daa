"""Colour scales: stepped, so that a value can be read off, and legible with any kind of colour blindness."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from meteocli.data.cf import variable_attrs
from meteocli.data.kinds import unit_of
from meteocli.data.names import split_name
from meteocli.data.variables import VARIABLES, describe
from meteocli.plot import style

Extend = Literal["neither", "min", "max", "both"]
_RAIN_LEVELS = np.array([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
_LEAST_DEGREES = 4
_SAMPLE = 20_000
# By unit: a ColorBrewer or viridis map, and the part of it in use. Its darkest end would hide the coastlines.
_COLOURS = {
    "degC": ("RdYlBu_r", 0.03, 0.97),
    "mm": ("YlGnBu", 0.12, 0.92),
    "%": ("YlGnBu", 0.0, 0.85),
    "m s-1": ("BuPu", 0.02, 0.85),
    "ug m-3": ("YlOrBr", 0.0, 0.92),
    "degree": ("twilight", 0.06, 0.94),
}
_OTHER = ("viridis", 0.28, 1.0)
_ERRORS = ("RdBu_r", 0.04, 0.96)


@dataclass(frozen=True)
class Scale:
    cmap: Colormap
    norm: BoundaryNorm
    extend: Extend
    label: str

    def draw(self, figure: Figure, beside: Sequence[Axes], slender: float = 28) -> None:
        levels = np.asarray(self.norm.boundaries)
        stride = -(-len(levels) // int(min(13, slender / 2)))
        turns = levels[:stride] / (stride * np.diff(levels).max())
        ticks = levels[np.abs(turns - turns.round()).argmin() :: stride]  # 0, 4, 8 and not 2, 6, 10
        colours = ScalarMappable(self.norm, self.cmap)
        bar = figure.colorbar(colours, ax=beside, extend=self.extend, ticks=ticks, aspect=slender, pad=0.02)
        bar.ax.set_yticklabels([f"{tick + 0:.10g}".replace("-", "−") for tick in ticks])
        bar.ax.minorticks_off()
        bar.set_label(self.label)


def describe_variable(data: xr.Dataset, name: str) -> tuple[str, str]:
    """What a variable or a companion of one is called, and its unit."""
    suffix = split_name(data, name)[1]
    if not suffix:
        words = name if name in VARIABLES else str(data[name].attrs.get("long_name") or name)
        return style.quantity(words), style.unit_shown(data, name)
    attrs = variable_attrs(data, name)
    unit = style.squared(unit_of(data, name)) if suffix == "_variance" else attrs.get("units", "")
    return style.quantity(attrs["long_name"]), unit


def value_scale(
    data: xr.Dataset, name: str, frames: Iterable[np.ndarray], limits: tuple[float, float] | None = None
) -> Scale:
    """One scale for all the frames. A few stray values go past its ends, instead of flattening the rest."""
    sample, (words, unit) = _sample(frames), describe_variable(data, name)
    label, base = style.with_unit(words, unit, 40), describe(split_name(data, name)[0])
    usual = "" if name.endswith("_variance") else base.unit or unit
    colours = _COLOURS["%"] if name.endswith("_probability") else _COLOURS.get(usual, _OTHER)
    if limits is None and name.endswith("_probability"):
        levels = np.linspace(0, 1, 11)
    elif limits is None and base.resampling == "direction" and unit == "degree":
        levels = np.linspace(0, 360, 13)
    elif limits is None and base.name.startswith("precipitation") and usual == "mm":
        levels = _RAIN_LEVELS if unit.startswith("mm") else _RAIN_LEVELS / 10  # inches or cm
        scale = _stepped(levels[: max(6, np.searchsorted(levels, sample.max()) + 1)], sample, colours, label)
        return Scale(scale.cmap.with_extremes(under="white"), scale.norm, scale.extend, label)
    else:
        ends = np.quantile(sample, [0.002, 0.998])
        if usual == "degC":  # or half a degree would run from deep blue to deep red
            ends += np.array([-0.5, 0.5]) * max(_LEAST_DEGREES - np.ptp(ends), 0)
        levels = _levels(limits or ends, exact=limits is not None)
    return _stepped(levels, sample, colours, label)


def error_scale(frames: Iterable[np.ndarray], unit: str) -> Scale:
    sample = _sample(frames)
    reach = np.quantile(np.abs(sample), 0.99) or 1
    levels = np.asarray(MaxNLocator(15, steps=[1, 2, 5, 10]).tick_values(-reach, reach))
    return _stepped(levels, sample, _ERRORS, style.with_unit("Forecast − observed", unit, 20))


def _sample(frames: Iterable[np.ndarray]) -> np.ndarray:
    """Some values of each frame, with its extremes."""
    finite = (frame[np.isfinite(frame)] for frame in frames)
    parts = [np.r_[part[:: len(part) // _SAMPLE + 1], part.min(), part.max()] for part in finite if len(part)]
    return np.concatenate(parts or [[0.0]]).astype(float)


def _levels(ends: Sequence[float] | np.ndarray, exact: bool) -> np.ndarray:
    low, high = ends
    if np.isclose(low, high, rtol=1e-6, atol=0):
        low, high = low - 1, high + 1
    levels = np.asarray(MaxNLocator(24, steps=[1, 2, 5, 10]).tick_values(low, high)).round(12)
    if exact:
        margin = (levels[1] - levels[0]) / 2
        return np.r_[low, levels[(levels > low + margin) & (levels < high - margin)], high]
    return levels


def _stepped(levels: np.ndarray, sample: np.ndarray, colours: tuple[str, float, float], label: str) -> Scale:
    below, above = bool(sample.min() < levels[0]), bool(sample.max() > levels[-1])
    extend: Extend = "both" if below and above else "min" if below else "max" if above else "neither"
    name, start, stop = colours
    under, *steps, over = colormaps[name](np.linspace(start, stop, len(levels) + 1))
    cmap = ListedColormap(steps).with_extremes(under=under, over=over if above else steps[-1])
    return Scale(cmap, BoundaryNorm(levels, len(steps)), extend, label)
