"""meteocli grid"""

import enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meteocli.cli.options import FitUntil, Format, Input, Output, TableFormat
from meteocli.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Engine(enum.StrEnum):
    fast = "fast"
    pykrige = "pykrige"


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def grid(
    source: Input,
    names: Annotated[
        list[str] | None, _option("NAME", "Map only this, like ozone or ozone_p90; may be repeated.", "--var")
    ] = None,
    bbox: Annotated[
        str | None, _option("W,S,E,N", "The outer cells' centres, in degrees. Default: around the stations.")
    ] = None,
    shape: Annotated[str | None, _option("ROWSxCOLUMNS", "The number of cells, like 81x81.")] = None,
    resolution: Annotated[float | None, _option("DEG", "The cell size, in degrees or in the units of --crs.")] = None,
    like: Annotated[
        str | None, _option("FILE", "Take the grid of a netCDF file or GeoTIFF, or the places in a station list.")
    ] = None,
    crs: Annotated[str | None, _option("EPSG:N", "Make the grid in this projection.", "--crs")] = None,
    mask: Annotated[str | None, _option("FILE", "Map only within the polygons of a GeoJSON file.")] = None,
    max_distance: Annotated[
        float | None,
        _option(
            "KM", "Leave cells empty this far from any reporting station; inf for none. Default: by their spacing."
        ),
    ] = None,
    variogram: Annotated[
        str | None,
        _option(
            "MODEL[:PSILL,RANGE_KM,NUGGET]",
            "spherical, exponential, gaussian, linear or power; fitted unless it has numbers. Default: the best.",
        ),
    ] = None,
    fit_until: FitUntil = None,
    engine: Annotated[Engine, typer.Option(help="pykrige has PyKrige solve each frame, as a reference.")] = Engine.fast,
    dem: Annotated[
        str | None,
        _option(
            "FILE|builtin|none",
            "Terrain, as GeoTIFF or netCDF. Default: builtin (9 km cells), or none if --variogram has numbers.",
        ),
    ] = None,
    variance: Annotated[bool, typer.Option("--variance", help="Add each map's variance, as NAME_variance.")] = False,
    start: Annotated[str | None, _option("T", "The first time, or issue time, to map.", "--from")] = None,
    end: Annotated[str | None, _option("T", "The last time, or issue time, to map.", "--to")] = None,
    validate: Annotated[
        bool, typer.Option("--cross-validate", help="Print the errors at left-out stations; map only if -o is given.")
    ] = False,
    style: Format = TableFormat.table,
    output: Output = None,
) -> None:
    """Krige station observations or forecasts onto a grid, or to other places.

    The variogram is fitted to many frames, and height is used where it lowers the error. Flagged and filled values
    are not used. OUT may end in .nc, .tif or .csv, and for places in .geojson.

    Example: meteocli grid clean.nc --var temperature --resolution 0.1 -o map.nc
    """
    from meteocli.cli.output import destination, save
    from meteocli.data import read
    from meteocli.grid import cross_validate, grid_blocks

    if validate and output == "-":
        raise UsageError("--cross-validate prints its table on standard output.", "Give -o the name of a file.")
    path = None if validate and output is None else destination(output)
    options: dict[str, Any] = {"names": names or (), "bbox": bbox, "mask": mask, "variogram": variogram, "dem": dem}
    options |= {"fit_until": fit_until, "engine": engine.value, "start": start, "end": end}
    layout: dict[str, Any] = {"shape": shape, "resolution": resolution, "crs": crs, "max_distance": max_distance}
    with read(source) as data:
        if path:
            places = None if like is None else _read_like(like)
            save(grid_blocks(data, like=places, variance=variance, **layout, **options), path)
        if validate:
            from meteocli.cli.tables import print_rows

            scores = cross_validate(data, **options).to_dataframe(["variable", "method"])
            print_rows([{str(k): v for k, v in row.items()} for row in scores.reset_index().to_dict("records")], style)


def _read_like(path: str) -> "xr.Dataset | pd.DataFrame":
    from meteocli.data.files import readable
    from meteocli.grid.rasters import open_raster

    with readable(path) as file:
        if (raster := open_raster(file)) is not None:
            return raster
        from meteocli.ingest import read_station_list

        return read_station_list(file)
