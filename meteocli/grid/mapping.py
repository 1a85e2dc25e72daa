"""From stations to maps."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.blocks import Blocks, spans
from meteocli.data.cf import variable_attrs
from meteocli.data.files import PathLike
from meteocli.data.kinds import in_units
from meteocli.data.reading import CHOSEN_UNITS
from meteocli.data.times import When
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.grid.field import Field, Mapper
from meteocli.grid.layout import Layout, layout_in, layout_like
from meteocli.grid.network import Network
from meteocli.grid.points import Points, distances, nearest_km
from meteocli.grid.quantities import reconcile
from meteocli.grid.region import Boundary, Box
from meteocli.grid.threads import one_blas_thread
from meteocli.grid.variogram import parse_variogram

log = logging.getLogger(__name__)

USUAL_BYTES = 500e6  # a grid whose size is not given is made coarser to stay near this
MAX_BYTES = 200e9
MAX_FORECAST_BYTES = 4e9  # one forecast is held in memory


def grid(data: xr.Dataset, **options: Any) -> xr.Dataset:
    """Krige station observations or forecasts, and return the whole result. The options are `grid_blocks`'."""
    return grid_blocks(data, **options).load()


@one_blas_thread()
def grid_blocks(
    data: xr.Dataset,
    *,
    names: Sequence[str] = (),
    bbox: str | Sequence[float] | None = None,
    shape: str | tuple[int, int] | None = None,
    resolution: float | None = None,
    like: xr.Dataset | pd.DataFrame | None = None,
    crs: str | None = None,
    mask: PathLike | None = None,
    max_distance: float | None = None,
    variogram: str | None = None,
    fit_until: When | None = None,
    engine: str = "fast",
    dem: PathLike | None = None,
    variance: bool = False,
    start: When | None = None,
    end: When | None = None,
) -> Blocks:
    """Fit now, and krige block by block as the result is written or loaded. See `meteocli grid --help`.

    `like` is a grid, a data set of stations, or a table of places. `dem` is a file, "builtin" or "none".
    """
    if (shape is not None) + (resolution is not None) + (like is not None) > 1:
        raise UsageError("--shape, --resolution and --like each set the grid.", "Give one of them.")
    if like is not None and (bbox is not None or crs is not None):
        raise UsageError("--like sets the grid's extent and projection.", "Leave out --bbox and --crs.")
    if max_distance is not None and not max_distance > 0:
        raise UsageError(f"--max-distance {max_distance:g} is not a distance.", "Give km above 0, or inf for no limit.")
    wanted, box = parse_variogram(variogram), None if bbox is None else Box.parse(bbox)
    boundary = None if mask is None else Boundary(mask)
    chosen_units = data.encoding.get(CHOSEN_UNITS, ())
    network = Network(data, names, fit_until, dem, (start, end))
    data, outputs = network.data, _outputs(network, names, variance)
    cell_bytes = sum(dtype.itemsize for dtype in outputs.values()) * data.sizes.get("lead", 1)
    if like is None:
        known = network.known
        box = box or (boundary.box if boundary else Box.around(network.lat[known], network.lon[known]))
        affordable = USUAL_BYTES / cell_bytes / network.fitted_on.sizes[network.dim]
        layout = layout_in(box, bbox is not None, shape, resolution, crs, affordable)
    else:
        layout = layout_like(like)
    _announce(network, layout, cell_bytes * layout.size)

    fields = [Field(network, quantity, wanted, engine) for quantity in network.surveys]
    targets, inside = _targets(network, layout, boundary, any(field.fit.heights for field in fields))
    mappers = [_mapper(field, layout, targets, inside, max_distance, variance) for field in fields]
    attrs = {name: variable_attrs(data, name) | field.attrs() for field in fields for name in field.quantity.names}
    at_once, leading = network.frames_at_once(layout.size * len(outputs)), [d for d in data.dims if d == "lead"]

    def compute(span: slice) -> dict[str, xr.Variable]:
        part = data.isel({network.dim: span})
        dims = (network.dim, *leading)
        sizes = [part.sizes[dim] for dim in dims]
        maps = {name: np.full((np.prod(sizes), layout.size), np.nan, dtype) for name, dtype in outputs.items()}
        for field, mapper in zip(fields, mappers, strict=True):
            layers = network.layers(part, field.quantity)
            for frames in spans(layers.shape[1], at_once):
                with one_blas_thread():
                    mapped = mapper(layers[:, frames])
                for name, values in mapped.items():
                    if name in maps:
                        maps[name][frames, slice(None) if inside is None else inside] = values
        reconcile(maps)
        variables = {
            name: xr.Variable((*dims, *layout.dims), values.reshape(*sizes, *layout.shape), attrs.get(name))
            for name, values in maps.items()
        }
        return {str(name): array for name, array in in_units(xr.Dataset(variables), chosen_units).variables.items()}

    frame = data.drop_vars([*data.data_vars, "crs"], errors="ignore").drop_dims("station")
    frame = frame.assign_coords(layout.coords.coords)
    frame.attrs = {key: value for key, value in data.attrs.items() if key not in ("featureType", "title")}
    frame.attrs |= {"station_lat": network.lat[network.ever], "station_lon": network.lon[network.ever]}
    return Blocks(frame, network.dim, max(1, at_once // data.sizes.get("lead", 1)), compute, "Gridding")


def _outputs(network: Network, names: Sequence[str], variance: bool) -> dict[str, np.dtype]:
    """The result's variables: only those named, since GDAL needs a file of one. Only float64 input makes float64."""
    outputs: dict[str, np.dtype] = {}
    for quantity in network.surveys:
        dtype = np.dtype(np.float64 if network.data[quantity.name].dtype == np.float64 else np.float32)
        outputs |= {name: dtype for name in quantity.names if name in names or not names}
        if variance and quantity.name in outputs and not quantity.name.endswith("_probability"):
            outputs[f"{quantity.name}_variance"] = dtype
    return outputs


def _announce(network: Network, layout: Layout, bytes_per_time: int) -> None:
    times = network.data.sizes[network.dim]
    total, remedy = bytes_per_time * times, "Use larger cells, fewer variables (--var), or --from and --to."
    if total > MAX_BYTES:
        raise UsageError(f"The result would take {total / 1e9:,.0f} GB; the limit is {MAX_BYTES / 1e9:.0f}.", remedy)
    if bytes_per_time > MAX_FORECAST_BYTES:
        limit = f"the limit is {MAX_FORECAST_BYTES / 1e9:.0f}"
        raise UsageError(f"Each time or forecast would take {bytes_per_time / 1e9:,.1f} GB; {limit}.", remedy)
    places = " × ".join(f"{size:,}" for size in layout.shape) + (" cells" if len(layout.dims) > 1 else " places")
    frames = times * network.data.sizes.get("lead", 1)
    frames_text = f"{frames:,} frames" if frames > 1 else "1 frame"
    log.info(f"Kriging {frames_text} from {network.ever.sum():,} stations to {places} ({total / 1e6:,.1f} MB).")


def _targets(
    network: Network, layout: Layout, boundary: Boundary | None, heights: bool
) -> tuple[Points, np.ndarray | None]:
    """The places that get values and, unless they are all of the layout's, their positions in it."""
    targets = Points.at(layout.lat, layout.lon)
    if heights and network.terrain:
        network.terrain.check_covers(layout.lat, layout.lon)
        targets = network.raised(targets, layout.lat, layout.lon, layout.elevation)
    wanted = np.isfinite(targets.xyz[:, 0])
    if boundary:
        wanted &= boundary.contains(layout.lat, layout.lon).ravel()
        if not wanted.any():
            raise MeteoError(f"No cell lies within {boundary.name}.", "Check where it is, or use smaller cells.")
    return (targets, None) if wanted.all() else (targets[np.flatnonzero(wanted)], np.flatnonzero(wanted))


def _mapper(
    field: Field, layout: Layout, targets: Points, inside: np.ndarray | None, reach: float | None, variance: bool
) -> Mapper:
    network, name = field.network, field.quantity.name
    reach = reach or network.reach_km(field.quantity)
    sites = network.sites[np.flatnonzero(network.ever)]
    if distances(sites.centre(), targets).min() > distances(sites.centre(), sites).max() + reach:
        box = Box.around(*sites.degrees())
        raise MeteoError(
            f"Nothing to map is within {reach:,.0f} km of a station: they lie in "
            f"{box.west:.1f},{box.south:.1f},{box.east:.1f},{box.north:.1f} (west,south,east,north).",
            "Check that latitude and longitude are not swapped, or raise --max-distance.",
        )
    if layout.elevation is not None:
        ids = layout.coords["station_id"].values[slice(None) if inside is None else inside]
        if len(far := ids[nearest_km(targets, sites) > reach]):
            log.warning(
                f"No station is within {reach:,.0f} km (--max-distance) of {listing(far)}, so they lack {name}."
            )
    heights = field.height_use()
    if not heights and field.is_given and network.has_heights and not network.terrain_is_named:
        heights = "ordinary kriging (--dem builtin adds height)"
    notes = [str(field.fit.structure.variogram), heights, f"up to {reach:,.0f} km from a station"]
    log.info(f"{name}: {'; '.join(filter(None, notes))}")
    variance = variance and not name.endswith("_probability")
    if variance and not field.is_given and not len(field.fit.sample):
        log.warning(f"No two stations differ in {name}, so its variance has no scale. Give one with --variogram.")
    on_terrain = layout.elevation is None or bool(np.isnan(layout.elevation).any())
    return field.mapper(targets, reach, variance, on_terrain)
