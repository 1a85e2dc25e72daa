"""A grid's record as whole frames on the device, from which windows are cut."""

import copy
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate, pad

from meteocli.data.blocks import block_length, spans
from meteocli.data.persistence import steps_per_day
from meteocli.data.sun import day_angle, sun_height
from meteocli.forecast.channels import channel_values, target_channels
from meteocli.forecast.climate import climate_at
from meteocli.forecast.features import CLIP, CYCLE_HALF_LIFE_DAYS, bridge, running_mean
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series
from meteocli.models.grid.inputs import FrameBatch, FrameShape
from meteocli.models.grid.layers import Size

_HALF_LIVES = (2, CYCLE_HALF_LIFE_DAYS)  # in days
_DAYS_OF_THE_YEAR = np.arange("2001-01", "2002-01", dtype="M8[M]").astype("M8[ns]")
_LARGEST_DAILY_RANGE = 3


def grid_size(model: Model, coarsen: int = 1) -> Size:
    rows, columns = (math.ceil(len(axis) / coarsen) for axis in model.places.values())
    return rows, columns


def coarsened(frames: Tensor, size: Size) -> Tensor:
    """`frame, y, x` as the mean of those cells of each block that have a value."""
    if frames.shape[1:] == size:
        return frames
    sums, counts = (adaptive_avg_pool2d(part, size) for part in (frames.nan_to_num(), (~frames.isnan()).float()))
    return sums / counts


def refined(frames: Tensor, present: Tensor, size: Size) -> Tensor:
    """`..., y, x` interpolated from the cells that are `present`, so that the sea does not colour the coast."""
    if frames.shape[-2:] == size:
        return frames

    def spread(values: Tensor) -> Tensor:
        return interpolate(values.flatten(0, -3)[None], size, mode="bilinear").view(*values.shape[:-2], *size)

    return spread(torch.where(present, frames, 0)) / spread(present.float()).clamp(min=1e-6)


def departures_of(model: Model, series: Series, channel: int, rows: np.ndarray | slice) -> Tensor:
    """A channel's scaled departures from the climate, as `row, y, x`."""
    name, form = model.scaling["channels"][channel]
    values = channel_values(series.at_rows(rows), (name, form), channel < len(target_channels(model.targets)))
    values = values - climate_at(series.times[rows], model.arrays["climate"][channel], steps_per_day(series.step))
    return torch.from_numpy(values / np.float32(model.scaling["departure_scale"][channel])).unflatten(
        1, grid_size(model)
    )


class Frames:
    """Scaled departures from the climate as `row, channel, y, x`, averaged over blocks of `coarsen` cells a side.

    Each row depends on that row and earlier ones alone. Issues are rows of the series.
    """

    def __init__(
        self, model: Model, series: Series, device: torch.device, coarsen: int = 1, targets_only: bool = False
    ) -> None:
        self.model, self.device, self.size = model, device, grid_size(model, coarsen)
        self.per_day, self.targets = steps_per_day(series.step), len(target_channels(model.targets))
        self._lead_in = max(model.history, self.per_day + 1)
        times = series.times[0] + np.arange(-self._lead_in, len(series.times) + model.horizon) * series.step.to_numpy()
        count = self.targets if targets_only else len(model.scaling["channels"])
        self.past = torch.empty(len(times), count, *self.size, device=device)  # with its gaps bridged
        self.truth = torch.empty(len(times), self.targets, *self.size, device=device)  # with its gaps
        self.cycles = [torch.empty_like(self.truth) for _ in _HALF_LIVES]  # running means at each row's time of day
        self.reporting = torch.empty_like(self.truth, dtype=torch.bool)  # observed within the history
        for channel in range(count):
            self._fill(series, channel)
        self.daily_range = self._daily_range().to(device)
        angle = day_angle(times)
        clock = np.stack([np.sin(angle), np.cos(angle)], 1) * (self.per_day > 1)
        self.clock = torch.tensor(clock, dtype=torch.float32, device=device)
        self._known = torch.empty(0) if targets_only else self._sun_and_climate(times, series).to(device)
        self._steps = torch.arange(1 - model.history, model.horizon + 1, device=device)

    @property
    def shape(self) -> FrameShape:
        context = self.past.shape[1] + self.clock.shape[1] + self._known.shape[1]
        return FrameShape(self.model.history, self.model.horizon, self.targets, context, *self.size)

    def rows(self, issues: Tensor) -> Tensor:
        return issues + self._lead_in

    def batch(self, issues: Tensor, first_guess: Tensor) -> FrameBatch:
        rows = self.rows(issues)[:, None] + self._steps
        seen = rows[:, : self.model.history]
        past = self.past[seen]
        so_far = pad(
            torch.cat([past[:, :, self.targets :], ~self.truth[seen].isnan()], 2), (*[0] * 7, self.model.horizon)
        )
        clock = self.clock[rows][..., None, None].expand(-1, -1, -1, *self.size)
        frames = torch.cat([past[:, :, : self.targets], first_guess], 1)
        return FrameBatch(frames, torch.cat([so_far, clock, self._known[rows]], 2))

    def ahead(self, issues: Tensor) -> Tensor:
        """What came, as `case, lead, target, y, x`, with NaN where nothing was observed."""
        return self.truth[self.rows(issues)[:, None] + self._steps[self.model.history :]]

    def with_weather(self, departures: Tensor) -> "Frames":
        """These frames with made-up departures of the targets, for all rows."""
        other = copy.copy(self)
        other.past, other.truth = departures * self.reporting, departures.masked_fill(self.truth.isnan(), math.nan)
        by_cell = other.truth.movedim(0, -1)
        other.cycles = [running_mean(by_cell, days, stride=self.per_day).movedim(-1, 0) for days in _HALF_LIVES]
        return other

    def swing(self) -> Tensor:
        """How far each target's climate stands above its mean, scaled like a departure."""
        ratios = np.divide(self.model.scaling["level_scale"], self.model.scaling["departure_scale"], dtype=np.float32)
        return self._known[:, 1:] * torch.tensor(ratios[: self.targets, None, None], device=self.device)

    def _fill(self, series: Series, channel: int) -> None:
        departures = torch.full((len(self.past), *self.size), math.nan)
        observed = np.flatnonzero(series.any_observed([self.model.scaling["channels"][channel][0]]).any(1))
        for span in spans(len(observed), block_length(series.places)):
            rows = observed[span]
            departures[self._lead_in + rows] = coarsened(departures_of(self.model, series, channel, rows), self.size)
        by_cell = departures.clamp(-CLIP, CLIP).movedim(0, -1).contiguous()
        past, age = bridge(by_cell, self.model.history)
        self.past[:, channel] = past.movedim(-1, 0)
        if channel < self.targets:
            self.truth[:, channel] = departures
            for cycle, half_life in zip(self.cycles, _HALF_LIVES, strict=True):
                cycle[:, channel] = running_mean(by_cell, half_life, stride=self.per_day).movedim(-1, 0)
            self.reporting[:, channel] = (age < self.model.history).movedim(-1, 0)

    def _daily_range(self) -> Tensor:
        """As `target, y, x`: the size of the climate's daily cycle beside the grid's, which tells land from sea."""
        times = (_DAYS_OF_THE_YEAR[:, None] + np.arange(0, 24, 3).astype("m8[h]")).ravel()
        courses = [climate_at(times, terms, self.per_day) for terms in self.model.arrays["climate"][: self.targets]]
        sizes = torch.tensor(np.stack(courses).reshape(self.targets, 12, 8, -1).std(2).mean(1)) + 1e-12
        usual = sizes.square().sum(1, keepdim=True) / sizes.sum(1, keepdim=True)  # in which empty cells do not count
        shares = (sizes / usual).clamp(max=_LARGEST_DAILY_RANGE) * (self.per_day > 1)
        return coarsened(shares.unflatten(1, grid_size(self.model)), self.size)

    def _sun_and_climate(self, times: np.ndarray, series: Series) -> Tensor:
        """The sun's height, and how far each target's climate stands above its mean."""

        def by_block(values: np.ndarray) -> np.ndarray:
            frames = torch.tensor(values, dtype=torch.float32).unflatten(1, grid_size(self.model))
            return coarsened(frames, self.size).flatten(1).numpy()

        # As directions, since the mean of longitudes on both sides of the date line is far from either.
        angle = np.radians(series.lon)
        lat, east, north = by_block(np.stack([series.lat, np.sin(angle), np.cos(angle)]))
        parts = [2 * np.nan_to_num(sun_height(times, lat, np.degrees(np.arctan2(east, north)))) * (self.per_day > 1)]
        for channel in range(self.targets):
            terms = by_block(self.model.arrays["climate"][channel].T).T
            swing = climate_at(times, terms, self.per_day) - terms[:, 0]
            parts.append(swing / self.model.scaling["level_scale"][channel])
        return torch.tensor(np.stack(parts, 1), dtype=torch.float32).unflatten(2, self.size)
