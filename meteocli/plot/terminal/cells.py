"""Colours and tick labels in a terminal."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.typing import ColorType

Rgb = Sequence[int]


def rgb_of(colour: ColorType) -> Rgb:
    return tuple(round(255 * part) for part in to_rgb(colour))


def inked(text: str, ink: Rgb | None, paper: Rgb | None = None) -> str:
    codes = [f"\x1b[{layer};2;{';'.join(map(str, rgb))}m" for layer, rgb in ((38, ink), (48, paper)) if rgb]
    return "".join([*codes, text, "\x1b[0m" if codes else ""])


def ticks(axis: Axis, room: int) -> tuple[list[float], list[str]]:
    """The places and labels of at most `room` of an axis's ticks. Of dates and clock times, the dates stay."""
    low, high = sorted(axis.get_view_interval())
    places = axis.get_majorticklocs()
    labels = axis.get_major_formatter().format_ticks(list(places))
    shown = np.flatnonzero((places >= low) & (places <= high))
    stride = max(1, -(-len(shown) // max(room, 2)))
    first = next((count for count, tick in enumerate(shown) if ":" not in labels[tick]), 0)
    shown = shown[first % stride :: stride]
    return places[shown].tolist(), [labels[tick] for tick in shown]
