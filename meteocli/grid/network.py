"""The stations of a data set as places to krige from, and their values frame by frame."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from meteocli.data import flags
from meteocli.data.axis import between, period_bounds, time_attrs
from meteocli.data.blocks import block_length, spans
from meteocli.data.files import PathLike
from meteocli.data.kinds import conform, is_forecast, is_grid
from meteocli.data.times import When, format_time, parse_time
from meteocli.errors import MeteoError, listing
from meteocli.grid.patches import GLOBAL_SITES
from meteocli.grid.points import Points, nearest_km
from meteocli.grid.quantities import Quantity, quantities_of
from meteocli.grid.terrain import Terrain, warn_if_swapped
from meteocli.workers import Result, workers

log = logging.getLogger(__name__)

SAMPLE_VALUES = 25_000
SAMPLE_FRAMES = (16, 300)
LEAST_REACH_KM = 50.0
_BLOCKS_A_TASK = 8  # of the survey, whose blocks are small and quick


@dataclass(frozen=True)
class Survey:
    """What is known of a quantity by the end of fitting, and which sites report it at any time."""

    sample: np.ndarray  # frames with something to learn from, as `frame, site`
    reports: np.ndarray  # the share of all reporting frames in which each site did
    ever: np.ndarray


class Network:
    """Stations at one place are one site, with the mean of their values. A forecast has a frame for each lead."""

    def __init__(
        self,
        data: xr.Dataset,
        names: Sequence[str] = (),
        fit_until: When | None = None,
        dem: PathLike | None = None,
        period: tuple[When | None, When | None] = (None, None),
    ) -> None:
        data = conform(data)
        if is_grid(data):
            raise MeteoError("The data is a grid already.", "Give grid a file of stations, from ingest, qc or predict.")
        self.dim = "issue_time" if is_forecast(data) else "time"
        self.fit_until = None if fit_until is None else parse_time(fit_until)
        word, self.terrain_is_named = dem.lower() if isinstance(dem, str) else "", dem is not None
        self.terrain = None if word == "none" else Terrain(None if word == "builtin" else dem)
        self._archive = data.assign_attrs(time_attrs(data))
        self.data = between(self._archive, *period, self.dim)
        if not self.data.sizes[self.dim]:
            first, last = (format_time(stamp) for stamp in data[self.dim].values[[0, -1]])
            raise MeteoError("The data has nothing between --from and --to.", f"It runs from {first} to {last}.")
        self._find_sites()
        self._survey_all(names)

    def _find_sites(self) -> None:
        located = locate(self.data)
        lat, lon, elevation = (self.data[name].values[located].astype(float) for name in ("lat", "lon", "elevation"))
        points = Points.at(lat, lon)
        _, first, site = np.unique(points.xyz.round(7), axis=0, return_index=True, return_inverse=True)
        self._stations = located[np.argsort(site, kind="stable")]
        self._starts = np.concatenate([[0], np.bincount(site).cumsum()[:-1]])
        self.lat, self.lon, self._flat = lat[first], lon[first], points[first]
        heights = self.data["elevation"].values.astype(float)
        self.elevation = self._site_means(np.where((heights > -450) & (heights < 9000), heights, np.nan))
        if self.terrain:
            warn_if_swapped(lat, lon, elevation)

    def _site_means(self, values: np.ndarray) -> np.ndarray:
        values = values[..., self._stations]
        present = np.isfinite(values)
        if len(self._starts) == len(self._stations):
            return np.where(present, values, np.nan)
        totals = np.add.reduceat(np.where(present, values, 0), self._starts, axis=-1)
        with np.errstate(invalid="ignore"):
            return totals / np.add.reduceat(present, self._starts, axis=-1, dtype=int)

    def layers(self, part: xr.Dataset, quantity: Quantity) -> np.ndarray:
        """What is kriged of a part of the data, as `layer, frame, site`."""
        values = {}
        for name in (*quantity.names, *(["wind_speed"] if quantity.is_direction and "wind_speed" in part else [])):
            if self.fit_until is None or is_forecast(part):
                values[name] = flags.observed(part, name)
            else:
                values[name] = flags.observed_by(part, name, self.fit_until)
        layers = quantity.layers(values)
        return self._site_means(layers.reshape(len(layers), -1, layers.shape[-1]))

    def _survey_all(self, names: Sequence[str]) -> None:
        self.fitted_on = self.data
        if self.fit_until is not None:
            stamps = self._archive[self.dim].values
            known = stamps if self.dim == "issue_time" else period_bounds(self._archive, stamps)[1]
            self.fitted_on = self._archive.isel({self.dim: slice(np.count_nonzero(known <= self.fit_until))})
        surveys = {quantity: self._survey(quantity) for quantity in quantities_of(self.data, names)}
        self.surveys = {quantity: survey for quantity, survey in surveys.items() if survey.reports.any()}
        empty = [quantity.name for quantity in surveys if quantity not in self.surveys]
        until = "" if self.fit_until is None else f" by {format_time(self.fit_until)}"
        problem = f"No station with a position has a usable value of {listing(empty)}{until}."
        if not self.surveys or set(empty) & set(names):
            raise MeteoError(problem, "Use a later --fit-until." if until else "See what there is: meteocli info FILE")
        if empty:
            log.warning(problem)
        self.known = np.logical_or.reduce([survey.reports > 0 for survey in self.surveys.values()])
        self.ever = np.logical_or.reduce([survey.ever for survey in self.surveys.values()])

    def _scan(self, data: xr.Dataset, quantity: Quantity, use: Callable[[np.ndarray, int], Result]) -> Iterator[Result]:
        """`use` of each block's layers and first row."""
        blocks = spans(data.sizes[self.dim], block_length(4 * data.sizes["station"] * data.sizes.get("lead", 1)))
        for results in workers().each(
            lambda share: [use(self.layers(data.isel({self.dim: span}), quantity), span.start) for span in share],
            [blocks[span] for span in spans(len(blocks), _BLOCKS_A_TASK)],
        ):
            yield from results

    def _survey(self, quantity: Quantity) -> Survey:
        count = len(self.lat)
        size = int(np.clip(SAMPLE_VALUES // count, *SAMPLE_FRAMES))

        def draw(layers: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
            rows = layers[: 2 if quantity.is_direction else 1].reshape(-1, count)
            present = np.isfinite(rows)
            varied = np.flatnonzero(np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1))
            # A draw without replacement, in one pass, that favours frames by how many stations they have.
            keys = np.random.default_rng(seed).exponential(size=len(varied)) / present.sum(axis=1)[varied]
            drawn = np.argsort(keys)[:size]
            return rows[varied[drawn]], keys[drawn], present.sum(axis=0), present.any(axis=1).sum()

        sample, keys, reports, frames = np.empty((0, count)), np.empty(0), np.zeros(count), 0
        for own_sample, own_keys, own_reports, own_frames in self._scan(self.fitted_on, quantity, draw):
            keys, reports, frames = np.concatenate([keys, own_keys]), reports + own_reports, frames + own_frames
            drawn = np.argsort(keys)[:size]
            sample, keys = np.concatenate([sample, own_sample])[drawn], keys[drawn]
        ever = reports > 0
        if self.fit_until is not None:
            for own in self._scan(self.data, quantity, lambda layers, _: np.isfinite(layers).any(axis=(0, 1))):
                ever |= own
        return Survey(sample, reports / max(frames, 1), ever)

    @cached_property
    def has_heights(self) -> bool:
        """Whether heights can be used: the stations have their own, or a terrain was asked for."""
        own = np.isfinite(self.elevation[self.known]).mean() >= 0.5
        return self.terrain is not None and bool(own or self.terrain_is_named)

    def raised(self, points: Points, lat: np.ndarray, lon: np.ndarray, elevation: np.ndarray | None = None) -> Points:
        """`points` with their relief: at `elevation` where that is known, and elsewhere on the terrain."""
        if self.terrain is None or not self.has_heights:
            return points
        # Many terrain files go on under the sea, where the weather does not.
        lowest = np.fmin.reduce(self.elevation[self.known], initial=0)
        return Points(points.xyz, self.terrain.relief(lat, lon, elevation, lowest) / 1000)

    @cached_property
    def sites(self) -> Points:
        return self.raised(self._flat, self.lat, self.lon, self.elevation)

    @cached_property
    def sites_on_terrain(self) -> Points:
        """The sites at the heights that a map has for them."""
        return self.raised(self._flat, self.lat, self.lon)

    def frames_at_once(self, targets: int) -> int:
        """A frame costs its maps and, for its pattern of gaps, a matrix of up to a quarter of the system's size."""
        return block_length(max(targets // 3, min(len(self.lat), GLOBAL_SITES) ** 2 // 25, 4 * len(self.lat)))

    def reach_km(self, quantity: Quantity) -> float:
        """How far from a station a map is drawn: a little past where most stations have ten neighbours."""
        known = self._flat[np.flatnonzero(self.surveys[quantity].reports)]
        apart = nearest_km(known[:: 1 + len(known) // 400], known, min(10, len(known) - 1))
        return max(LEAST_REACH_KM, float(np.ceil(1.2 * np.quantile(apart, 0.9))))


def locate(data: xr.Dataset) -> np.ndarray:
    """Which stations have a position, once the positions are known to be possible."""
    lat, lon, ids = (data[name].values for name in ("lat", "lon", "station_id"))
    located = np.isfinite(lat) & np.isfinite(lon)
    if not located.any():
        raise MeteoError("No station has a latitude and longitude.", "Give ingest a list of them: --stations FILE")
    impossible = np.flatnonzero(located & ((np.abs(lat) > 90) | (np.abs(lon) > 360)))
    if len(impossible):
        at = impossible[0]
        swapped = abs(lon[at]) <= 90 and abs(lat[at]) <= 360
        raise MeteoError(
            f"Station {ids[at]} is at latitude {lat[at]:g}, longitude {lon[at]:g}, which is not on Earth.",
            "Latitude and longitude look swapped: mend the station list." if swapped else "Give positions in degrees.",
        )
    if not located.all():
        log.warning("Left out, for want of a position: %s.", listing(ids[~located]))
    return np.flatnonzero(located)
