"""How good the maps are: each station is left out in turn, and estimated from the others."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from meteocli.data.blocks import spans
from meteocli.data.files import PathLike
from meteocli.data.kinds import unit_of
from meteocli.data.times import When
from meteocli.errors import MeteoError
from meteocli.grid.field import Z_95, Field, Mapper
from meteocli.grid.neighbours import inverse_distance, nearest_other
from meteocli.grid.network import Network
from meteocli.grid.patches import blend
from meteocli.grid.points import Points
from meteocli.grid.quantities import Quantity, reconcile
from meteocli.grid.region import Boundary, Box
from meteocli.grid.threads import one_blas_thread
from meteocli.grid.variogram import Variogram, parse_variogram
from meteocli.progress import task
from meteocli.workers import workers

METHODS = ("kriging as mapped", "kriging at station heights", "ordinary kriging", "inverse distance", "nearest station")


@one_blas_thread()
def cross_validate(
    data: xr.Dataset,
    *,
    names: Sequence[str] = (),
    bbox: str | Sequence[float] | None = None,
    mask: PathLike | None = None,
    variogram: str | None = None,
    fit_until: When | None = None,
    engine: str = "fast",
    dem: PathLike | None = None,
    start: When | None = None,
    end: When | None = None,
) -> xr.Dataset:
    """`n`, `mae`, `rmse`, `bias` and `coverage` (of the 95% interval) by `variable` and `method`.

    The first method is what `grid` maps with the same options. Only stations within `bbox` and `mask` are scored.
    """
    wanted = parse_variogram(variogram)
    regions = None if bbox is None else Box.parse(bbox), None if mask is None else Boundary(mask)
    network = Network(data, names, fit_until, dem, (start, end))
    scored = np.all([network.ever, *(part.contains(network.lat, network.lon) for part in regions if part)], axis=0)
    if network.terrain:
        network.terrain.check_covers(network.lat, network.lon)
    methods = {quantity: _methods(network, quantity, wanted, engine) for quantity in network.surveys}
    sums = np.zeros((5, len(methods), len(METHODS)))
    times, leads = network.data.sizes[network.dim], network.data.sizes.get("lead", 1)
    blocks = spans(times, max(1, network.frames_at_once(40 * len(methods) * len(scored)) // leads))

    def block_sums(span: slice) -> np.ndarray:
        with one_blas_thread():
            return _sums(network, network.data.isel({network.dim: span}), methods, scored)

    with task("Cross-validating", times) as update:
        for span, own in zip(blocks, workers().each(block_sums, blocks), strict=True):
            sums += own
            update(span.stop)
    if not sums[0].any():
        raise MeteoError("No station can be left out and estimated.", "It takes two that report together, in the map.")
    with np.errstate(invalid="ignore"):
        mae, mse, bias, coverage = sums[1:] / sums[0]
    scores = {"n": sums[0].astype(int), "mae": mae, "rmse": np.sqrt(mse), "bias": bias, "coverage": coverage}
    coords = {"variable": [quantity.name for quantity in methods], "method": list(METHODS)}
    return xr.Dataset({name: (("variable", "method"), score) for name, score in scores.items()}, coords)


@one_blas_thread()
def variogram_table(
    data: xr.Dataset,
    name: str,
    *,
    variogram: str | None = None,
    fit_until: When | None = None,
    dem: PathLike | None = None,
) -> xr.Dataset:
    """The `semivariance`, its `pairs` and the `fitted` variogram by `distance` in km, as `grid` would fit them.

    Where height is used, they are of what height leaves unexplained.
    """
    network = Network(data, [name], fit_until, dem)
    field = Field(network, next(iter(network.surveys)), parse_variogram(variogram), "fast")
    if not len(field.fit.sample):
        raise MeteoError(f"There is no variogram of {name}.", "It takes two stations that report and differ.")
    empirical = field.fit.empirical()
    unit = unit_of(network.data, "wind_speed" if field.quantity.is_direction and "wind_speed" in data else name)
    squared = {"units": f"({unit})2"} if unit else {}
    columns = {
        "semivariance": ("distance", empirical.semivariance, squared),
        "pairs": ("distance", empirical.pairs),
        "fitted": ("distance", field.fit.structure.variogram(empirical.km), squared),
    }
    return xr.Dataset(columns, {"distance": ("distance", empirical.km, {"units": "km"})}, field.attrs())


def _methods(network: Network, quantity: Quantity, wanted: Variogram | list[str], engine: str) -> list[Mapper]:
    field, sites = Field(network, quantity, wanted, engine), network.sites
    plain = Field(network, quantity, wanted, engine, plain=True)
    parts = field.site_patches()

    def simple(estimate: Callable[[np.ndarray, Points], np.ndarray]) -> Mapper:
        def mapper(layers: np.ndarray) -> dict[str, np.ndarray]:
            rows = layers.reshape(-1, len(sites))

            def solve(at: int) -> list[np.ndarray]:
                return [parts[at].at_targets(estimate(rows[:, parts[at].sites], sites[parts[at].sites]))]

            return quantity.finish(blend(parts, len(sites), solve)[0].reshape(layers.shape))

        return mapper

    kriged = [field.leaver(on_terrain=True), field.leaver(on_terrain=False), plain.leaver(on_terrain=False)]
    return [*kriged, simple(inverse_distance), simple(nearest_other)]


def _sums(network: Network, part: xr.Dataset, methods: dict[Quantity, list[Mapper]], scored: np.ndarray) -> np.ndarray:
    """The count and the sums behind each score, as `sum, variable, method`."""
    layers = {quantity: network.layers(part, quantity) for quantity in methods}
    estimates: list[dict[str, np.ndarray]] = [{} for _ in METHODS]
    for quantity, mappers in methods.items():
        for maps, mapper in zip(estimates, mappers, strict=True):
            maps |= mapper(layers[quantity])
    for maps in estimates[:2]:
        reconcile(maps)
    sums = np.zeros((5, len(methods), len(METHODS)))
    for row, quantity in enumerate(methods):
        # A calm has no direction to be scored.
        truth = layers[quantity][0]
        if quantity.is_direction:
            truth = np.where(layers[quantity].any(axis=0), quantity.finish(layers[quantity])[quantity.name], np.nan)
        errors = np.stack([quantity.error(maps[quantity.name], truth) for maps in estimates])
        cases = np.isfinite(errors).all(axis=0) & scored
        for column, (maps, error) in enumerate(zip(estimates, errors[:, cases], strict=True)):
            variances = maps.get(f"{quantity.name}_variance")
            held = np.nan if variances is None else np.sum(error**2 <= Z_95**2 * variances[cases])
            sums[:, row, column] = len(error), np.abs(error).sum(), np.sum(error**2), error.sum(), held
    return sums
