"""Figures as files."""

from pathlib import Path

from matplotlib.figure import Figure

from meteocli.data.files import STREAM, PathLike, whole_file
from meteocli.errors import UsageError
from meteocli.plot import style


def picture_format(path: PathLike) -> str:
    """The format that the ending of `path` names; a stream gets PNG."""
    is_stream = str(path) == STREAM or Path(path).is_char_device()
    ending = "png" if is_stream else Path(path).suffix.lower().removeprefix(".")
    if ending not in ("png", "svg", "pdf", "gif"):
        raise UsageError(
            f"A picture cannot be written as '{Path(path).name}'.", "End the name in .png, .svg, .pdf or .gif."
        )
    return ending


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure, whole or not at all. `-` is PNG on standard output."""
    ending = picture_format(path)
    with whole_file(path) as scratch:
        style.render(figure, scratch, ending)
