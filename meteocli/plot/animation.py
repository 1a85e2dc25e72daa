"""A map through time, as a GIF."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from meteocli.data.files import PathLike, whole_file
from meteocli.errors import UsageError
from meteocli.plot import maps, style
from meteocli.plot.request import Options, Request, Sources
from meteocli.progress import task

_DEFAULT_STEPS = 48
_FRAME_MS, _LAST_FRAME_MS = 250, 1500
_DPI = 100


def animate(data: Sources, path: PathLike, **options: Unpack[Options]) -> None:
    """Write a looping GIF of a forecast's leads, or of a period of observations, on one colour scale."""
    request = Request(data, options)
    if not request.datasets:
        raise UsageError("A GIF animates the maps of a data or forecast file.", "End the name in .png, .svg or .pdf.")
    with whole_file(path) as scratch, style.figure() as figure:
        first, *rest = _on_one_palette(_pictures(figure, request))
        durations = [*[_FRAME_MS] * len(rest), _LAST_FRAME_MS]
        first.save(scratch, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)


def _on_one_palette(pictures: Iterator[Image.Image]) -> Iterator[Image.Image]:
    """The first frame's commonest colours, among them its whole colour bar, serve every frame, so nothing flickers.

    Pillow's own mapping to a given palette is approximate, and turns white to grey.
    """
    palette, index_of = None, np.zeros((256, 256, 256), np.uint8)
    for picture in pictures:
        counted = sorted(picture.getcolors(picture.width * picture.height) or (), reverse=True)
        colours = np.array([colour for _, colour in counted])
        palette = colours[:255] if palette is None else palette
        index_of[*colours.T] = ((palette**2).sum(axis=1) - 2.0 * colours @ palette.T).argmin(axis=1)  # the nearest
        indexed = Image.fromarray(index_of[*np.moveaxis(np.asarray(picture), -1, 0)])
        indexed.putpalette(palette.ravel().tolist())
        yield indexed


def _pictures(figure: Figure, request: Request) -> Iterator[Image.Image]:
    mapper = maps.Mapper(request)
    times = maps.timeline(request, mapper.data, mapper.name, _DEFAULT_STEPS)
    frames = maps.spaced(request, times, maps.MAX_FRAMES, maps.MAX_FRAMES)
    scale = mapper.scale(frames)
    axes = mapper.lay_out(figure, scale)
    mapper.name_stations(axes)
    figure.set_dpi(_DPI)
    with task("Drawing", frames.sizes["time"]) as update:
        for done, frame in enumerate(maps.each(frames)):
            lasting = {*axes.get_children(), *figure.texts}
            title, subtitle = mapper.heading(frame, mapper.paint(axes, frame, scale))
            style.headline(figure, style.plain(request.title, 120) if request.title else title, subtitle)
            figure.canvas.draw()
            figure.set_layout_engine("none")
            yield Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")  # type: ignore[attr-defined]
            for artist in {*axes.get_children(), *figure.texts} - lasting:
                artist.remove()
            update(done + 1)
