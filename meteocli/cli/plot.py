"""`meteocli plot`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from meteocli.errors import UsageError

if TYPE_CHECKING:
    from meteocli.plot.request import Options, Source


def plot(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Observations, grids, forecasts or model files; - is standard input."),
    ],
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help="The picture; see the list above.")] = None,
    var: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The variable; repeat it for more panels.")
    ] = None,
    station: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="The station; repeat it to compare several.")
    ] = None,
    point: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="The place on a grid to draw a series for.")
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="T", help="The time of a map. Other pictures show the newest forecast or observations by then."
        ),
    ] = None,
    obs: Annotated[
        str | None, typer.Option(metavar="FILE", help="Observations to draw with, or score against.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="T", help="The first time to show or score.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="T", help="The last time to show or score.")] = None,
    lead: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Show the forecasts for this far ahead, like 24h.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="SPAN", help="The time between panels or frames, like 6h.")
    ] = None,
    limits: Annotated[
        str | None,
        typer.Option("--range", metavar="LOW,HIGH", help="The ends of the colour scale, or of the first value axis."),
    ] = None,
    units: Annotated[
        str, typer.Option(metavar="LIST", help="Units to draw in, such as degF,knot. Default: the file's.")
    ] = "",
    borders: Annotated[bool, typer.Option(help="Draw the borders of countries and provinces.")] = True,
    include_trained: Annotated[
        bool, typer.Option("--include-trained", help="Also score the cases that a model was trained on.")
    ] = False,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Replace the title.")] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="A .png, .svg or .pdf file, or a .gif for an animated map."),
    ] = None,
) -> None:
    """Draw meteograms, maps, animations and errors.

    The files decide the picture, unless --kind names one. Without -o, series and maps are drawn in the terminal, and a
    redirected standard output gets a PNG. Times are typed in UTC unless they carry an offset, and shown in the data's
    zone.

    \b
    meteogram     the weather at one place: observations, then the forecast
    series        several forecasts at one --lead over the observations, or several stations
    map           a grid with its stations, or stations alone, at one time
    panels        maps of several times on one colour scale
    errors        observed maps above a row of error maps for each forecast
    lead          each forecast's error by lead
    scatter       forecast against observed values
    availability  where an archive has values
    qc            a series with the values that qc flagged
    variogram     the variogram that grid fits
    training      a model's losses during training
    importances   each input's importance to the random forest of an rf- model
    components    a forecast from predict --components, added up part by part

    \b
    meteocli plot forecast.nc --obs clean.nc --station JFK -o meteogram.png
    meteocli plot map.nc --from 2024-03-01 --every 3h -o march.gif
    meteocli plot auto.nc linear.nc --obs clean.nc --kind lead
    """
    from meteocli import plot as plots
    from meteocli.cli import console
    from meteocli.data import read
    from meteocli.data.files import check_writable
    from meteocli.plot.kinds import kind_named
    from meteocli.plot.saving import picture_format

    path, on_terminal = output or "-", output in (None, "-") and sys.stdout.isatty()
    is_animated = picture_format(path) == "gif"
    check_writable(path)
    if kind is not None:
        kind_named(kind)
    if is_animated and kind not in (None, "map"):
        raise UsageError(f"A GIF animates a map, not --kind {kind}.", "End the name in .png, .svg or .pdf.")
    options: Options = {"names": var, "stations": station, "time": time, "start": start, "end": end, "lead": lead}
    options |= {"every": every, "borders": borders, "title": title, "include_trained": include_trained}
    options |= {"point": _pair(point, "--point", "51.5,-0.1"), "limits": _pair(limits, "--range", "0,30")}
    options["units"] = [unit.strip() for unit in units.split(",") if unit.strip()]
    sources = [_open(file) for file in dict.fromkeys(files)]
    options["obs"] = None if obs is None or obs in files else read(obs)
    if on_terminal:
        from rich.text import Text

        width, height = console.stdout.size
        has_colour = console.stdout.color_system is not None and not console.stdout.no_color
        text = plots.as_text(sources, kind=kind, size=(width, height - 2), colour=has_colour, **options)
        console.stdout.print(Text.from_ansi(text))
        return
    if is_animated:
        plots.animate(sources, path, **options)
    else:
        plots.save(plots.plot(sources, kind=kind, **options), path)
    if path != "-":
        console.note(f"Wrote {path}")


def _open(path: str) -> "Source":
    from meteocli.data import read
    from meteocli.data.files import display_name
    from meteocli.forecast.model_file import is_model_file, read_model

    if is_model_file(path):
        return read_model(path)
    data = read(path)
    data.encoding["source"] = display_name(path)  # names a forecast that its model does not
    return data


def _pair(text: str | None, option: str, example: str) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        first, second = map(float, text.split(","))
    except ValueError as error:
        raise UsageError(f"{option} needs two numbers, not '{text}'.", f"Write it like {option} {example}") from error
    return first, second
