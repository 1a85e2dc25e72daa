"""A figure redrawn in characters, so that each kind of picture is described only once."""

from typing import Unpack

from meteocli.errors import UsageError
from meteocli.plot import kinds, style
from meteocli.plot.request import Options, Request, Sources
from meteocli.plot.terminal.charts import chart_lines
from meteocli.plot.terminal.mosaic import map_lines

_SMALLEST = (40, 16)


def as_text(
    data: Sources,
    *,
    kind: str | None = None,
    size: tuple[int, int] = (100, 30),
    colour: bool = True,
    **options: Unpack[Options],
) -> str:
    """The picture that `plot` would make, in that many columns and rows, with or without ANSI colours."""
    request = Request(data, options)
    kind = kind or kinds.default_kind(request, terminal=True)
    if not kinds.kind_named(kind).in_terminal:
        raise UsageError(f"--kind {kind} does not fit in a terminal.", "Add: -o picture.png")
    figure = kinds.draw(request, kind, with_fonts=False)
    width, height = map(max, size, _SMALLEST)
    title, subtitle = (text.get_text() for text in figure.texts)
    with style.settings():
        if kind == "map":
            # A mosaic shows no station dots, so their key is left out.
            subtitle = subtitle.partition(" · ")[0] if request.forecasts else ""
            lines = map_lines(figure, width, height - 2, colour)
        else:
            lines = chart_lines(figure, width, height - 2, colour)
    return "\n".join(filter(None, [title, subtitle, *lines]))
