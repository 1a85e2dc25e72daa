"""The look that every figure shares, in `plot` and in the verification report.

with style.figure(8, 4) as figure:
    figure.subplots().plot(hours, errors, color=style.colour(0), label=style.plain(name))
style.render(figure, stream, "svg")
"""

import logging
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import pandas as pd
import xarray as xr
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from meteocli.data.axis import step_of
from meteocli.data.kinds import unit_of
from meteocli.data.times import format_span, parse_span
from meteocli.data.units import symbol
from meteocli.data.variables import describe, own_period

log = logging.getLogger(__name__)

INK, MUTED, GREY, FAINT = "#1f2933", "#5f6b76", "#8795a1", "#e1e5e9"
# Okabe and Ito's colours, which stay apart in each kind of colour blindness; wine replaces their pale yellow.
BLUE, RED, GREEN, PINK, ORANGE, SKY, WINE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, WINE, "#999999")
MARKERS = "osD^vPX*"
Look = dict[str, Any]  # keyword arguments for matplotlib
DPI = 150
HEADLINE_INCHES = 0.58

_NO_WIDTH = "\N{ZERO WIDTH SPACE}"
_FONT = "DejaVu Sans"
_SETTINGS: dict[Any, Any] = {
    "font.family": _FONT,
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # a station may be named $x^2$
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.08,
    "svg.hashsalt": "meteocli",  # the same data gives the same file
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def settings() -> Iterator[None]:
    """matplotlib's defaults and ours, whatever the user's matplotlibrc says."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `add_fonts` says so once, with the remedy
        yield


@contextmanager
def figure(width: float = 9, height: float = 4.5, with_fonts: bool = True) -> Iterator[Figure]:
    """A figure of that many inches, to be filled inside the block. It needs no display and no pyplot."""
    with settings():
        made = Figure((width, height), dpi=DPI, layout="constrained")
        FigureCanvasAgg(made)
        yield made
        if with_fonts:
            add_fonts(made.findobj(Text))


def render(made: Figure, target: Path | IO[Any], ending: str) -> None:
    """Write a figure as `png`, `svg` or `pdf`."""
    with settings():
        made.savefig(target, format=ending, metadata=_UNDATED.get(ending))


def headline(made: Figure, title: str, subtitle: str) -> None:
    """Two lines above everything else, made smaller where they would not fit."""
    width, height = made.get_size_inches()
    if isinstance(layout := made.get_layout_engine(), ConstrainedLayoutEngine):
        layout.set(rect=(0, 0, 1, 1 - HEADLINE_INCHES / height))
    for words, down, size, look in ((title, 0.28, 12.5, {"weight": "bold"}), (subtitle, 0.48, 9, {"color": MUTED})):
        text = made.text(0.12 / width, 1 - down / height, words, look, size=size)
        add_fonts([text], warn=False)
        text.set_fontsize(size * min(1, (width - 0.3) * made.dpi / max(text.get_window_extent().width, 1)))


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def plain(text: object, limit: int = 60) -> str:
    """Users' text on one line of bounded length, with control characters spelled out."""
    spelled = "".join(
        letter.encode("unicode_escape").decode() if unicodedata.category(letter)[0] == "C" else letter
        for letter in str(text).removeprefix(_NO_WIDTH)
    )
    if spelled.startswith("_"):
        spelled = _NO_WIDTH + spelled  # or a legend would leave it out
    return spelled if len(spelled) <= limit else f"{spelled[: limit - 1]}…"


def breadth(text: str) -> float:
    """About how many Latin letters wide `text` is."""
    return sum(1.7 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def quantity(name: str) -> str:
    """`sea_level_pressure` as `Sea level pressure`."""
    words = plain(name.replace("_", " ").strip(), 40)
    return words[:1].upper() + words[1:]


def period_of(data: xr.Dataset, name: str) -> pd.Timedelta:
    """How long a total took to gather: the data's step, unless its name says otherwise, as `precipitation_6h` does."""
    return parse_span(own_period(name) or data.attrs.get("time_step") or step_of(data))


def unit_shown(data: xr.Dataset, name: str) -> str:
    """A variable's unit; that of a total also says over how long, as in `mm/3h`."""
    unit = unit_of(data, name)
    if describe(name).resampling != "total":
        return unit
    step = format_span(period_of(data, name))
    return f"{symbol(unit)}/{ {'1h': 'h', '1d': 'day'}.get(step, step) }"


def squared(unit: str) -> str:
    shown = symbol(unit)
    return shown and (f"({shown})²" if "/" in shown or " " in shown else f"{shown}²")


def with_unit(words: str, unit: str, width: int = 80) -> str:
    """An axis label such as `Temperature (°C)`, in lines of at most `width` letters."""
    shown = "" if unit in ("", "1") else f" ({plain(symbol(unit), 20)})"
    return textwrap.fill(words + shown, width)


def add_fonts(texts: list[Text], warn: bool = True) -> None:
    """Give text that the main font cannot spell, such as Chinese names, installed fonts that can."""
    texts = [text for text in texts if not text.get_text().isascii()]
    missing = {ord(letter) for text in texts for letter in text.get_text() if letter != "\n"}
    missing -= FT2Font(font_manager.findfont(_FONT)).get_charmap().keys()
    if not missing:
        return
    families = [_FONT]
    # The system is asked afresh: matplotlib's own list misses fonts installed after its first run.
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: ("regular" not in path.lower(), path)):
        try:
            font = FT2Font(path)
            found = {code for code in missing if font.get_char_index(code)}
            if found:
                font_manager.fontManager.addfont(path)
        except (OSError, RuntimeError):  # a damaged or bitmap-only font
            continue
        if found:
            families.append(font.family_name)
            missing -= found
        if not missing:
            break
    for text in texts:
        text.set_fontfamily(families)
        text.set_fontweight("normal")  # few such fonts have a bold face
    if missing and warn:
        letters = "".join(map(chr, sorted(missing)[:8]))
        log.warning("No installed font has %s. For Chinese, install Noto Sans CJK or WenQuanYi Micro Hei.", letters)
