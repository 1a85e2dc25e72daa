"""The series that windows are cut from. Each row depends on that row and earlier ones alone."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from meteocli.data import spill
from meteocli.data.blocks import block_length, spans
from meteocli.data.persistence import steps_per_day
from meteocli.data.sun import day_angle, sun_height, year_angle
from meteocli.forecast.channels import channel_values, target_channels
from meteocli.forecast.climate import climate_at, has_seasons
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import SEASON_CLIP
from meteocli.forecast.series import Series

log = logging.getLogger(__name__)

CLIP = 8.0
CYCLE_HALF_LIFE_DAYS = 7
_HALF_LIVES_KEPT = 3
_PULL = 0.3  # with this weight, the climate draws a running mean of few values towards itself


@dataclass
class Features:
    """Tensors of `place, row, ...`. Rows run from `history` before the series to `horizon` after it."""

    past: Tensor
    known: Tensor
    state: Tensor  # for each channel: its age, its level, then any running means
    cycle: Tensor
    truth: Tensor  # the targets' scaled departures, with their gaps
    climate: Tensor  # the targets' climate, in their own units
    delay: Tensor | None


def memory_rows(per_day: int) -> int:
    """How far the running means reach back from the oldest row of a window."""
    return max(_terms(CYCLE_HALF_LIFE_DAYS) * per_day, _terms(_half_lives(per_day)[1]))


def build_features(model: Model, series: Series, memory: bool) -> dict[str, Tensor]:
    """The fields of `Features`, on disk if they would take over half of the memory.

    `memory` adds running means, which look further back than the history.
    """
    blocks = spans(series.places, 2 * block_length(len(series.times) * len(model.scaling["channels"])))
    whole: dict[str, Tensor] = {}
    for span in blocks:
        part = vars(_features(model, series.at_places(span), model.arrays["climate"][:, span], memory))
        part = {name: array for name, array in part.items() if array is not None}
        if len(blocks) == 1:
            return part
        if not whole:
            size = series.places * sum(array[0].nbytes for array in part.values())
            if streams := size > spill.memory() / 2:
                log.info(f"The inputs take {size / 1e9:,.1f} GB, so windows are read from the disk as they are needed.")
            for name, array in part.items():
                shape, dtype = (series.places, *array.shape[1:]), array.numpy().dtype
                whole[name] = torch.from_numpy(spill.on_disk(shape, dtype) if streams else np.empty(shape, dtype))
        for name, array in part.items():
            whole[name][span] = array
    return whole


def _features(model: Model, series: Series, terms: np.ndarray, memory: bool) -> Features:
    """`terms` are the climate of the series' places."""
    per_day, channels = steps_per_day(series.step), model.scaling["channels"]
    count, targets = len(channels), len(target_channels(model.targets))
    times = series.times[0] + np.arange(-model.history, len(series.times) + model.horizon) * series.step.to_numpy()
    rows = slice(model.history, model.history + len(series.times))

    def empty(width: int) -> Tensor:
        return torch.zeros(series.places, len(times), width)

    past, state, truth, climates = empty(count), empty((4 if memory else 2) * count), empty(targets), empty(targets)
    cycle = empty(targets if memory else 0)
    for index, (name, form) in enumerate(channels):
        scale = model.scaling["departure_scale"][index]
        climate = torch.from_numpy(climate_at(times, terms[index], per_day)).T.contiguous()
        departure = torch.full_like(climate, math.nan)
        departure[:, rows] = torch.tensor(channel_values(series, (name, form), index < targets)).T
        departure = (departure - climate) / scale
        if index < targets:
            truth[..., index], climates[..., index] = departure, climate
        # An anchored channel has no climate to be pulled towards, and is clipped about its anchor later.
        limit, pull = (SEASON_CLIP, 1e-6) if model.scaling["anchored"][index] else (CLIP, _PULL)
        departure = departure.clamp(-limit, limit)
        past[..., index], age = bridge(departure, model.history)
        level = past[..., index] * scale + climate - model.scaling["level_mean"][index]
        state[..., index] = age_feature(age, model.history)
        state[..., count + index] = level / model.scaling["level_scale"][index] * (age < model.history)
        if memory:
            for block, half_life in enumerate(_half_lives(per_day), start=2):
                state[..., block * count + index] = running_mean(departure, half_life, pull=pull)
            if index < targets:
                cycle[..., index] = running_mean(departure, CYCLE_HALF_LIFE_DAYS, stride=per_day, pull=pull)
    delay = None
    if series.delays:
        delay = empty(count).short()
        for index, (name, form) in enumerate(channels):
            for source in series.delays.keys() & {name, "temperature" if form == "depression" else name}:
                own, other = torch.tensor(series.delays[source]).T.short(), delay[:, rows, index]
                delay[:, rows, index] = torch.where((own > 0) & (other > 0), own.minimum(other), own + other)
    typical = torch.from_numpy(terms[:targets, :, 0].T[:, None].copy())
    scaled_climate = (climates - typical) / torch.tensor(model.scaling["departure_scale"][:targets])
    known = torch.cat([_sky(times, series, model), scaled_climate], -1)
    return Features(past, known, state, cycle, truth, climates, delay)


def bridge(values: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Gaps along the last axis held at the value before them, and each value's age. From `limit` on they are 0."""
    rows = torch.arange(values.shape[-1], device=values.device)
    source = torch.where(values.isnan(), -limit, rows).cummax(-1).values
    age = (rows - source).clamp(max=limit)
    return torch.where(age < limit, values.gather(-1, source.clamp(min=0)), 0), age


def age_feature(age: Tensor, limit: int) -> Tensor:
    """0 for a fresh value, 1 for none within `limit` steps."""
    return (age / limit).sqrt()


def _sky(times: np.ndarray, series: Series, model: Model) -> Tensor:
    day, year = day_angle(times), year_angle(times)
    clock = np.stack([wave(angle) for angle in (day, 2 * day, year) for wave in (np.sin, np.cos)], axis=1)
    sun = 2 * np.nan_to_num(sun_height(times, series.lat, series.lon))
    if steps_per_day(series.step) == 1:
        clock[:, :4], sun[:] = 0, 0
    if not has_seasons(model.arrays["climate"]):
        clock[:, 4:] = 0  # with too few years for a seasonal climate, the date would only name training cases
    return torch.cat(
        [torch.tensor(clock).float().expand(series.places, -1, -1), torch.tensor(sun).float().T[..., None]], -1
    )


def _half_lives(per_day: int) -> tuple[float, float]:
    """In steps: of the present weather, and of the present spell."""
    return (per_day / 2, 5 * per_day) if per_day > 1 else (2, 40)


def _terms(half_life: float) -> int:
    return int(2 ** math.ceil(math.log2(_HALF_LIVES_KEPT * half_life)))


def running_mean(values: Tensor, half_life: float, stride: int = 1, pull: float = _PULL) -> Tensor:
    """An exponentially weighted mean of every `stride`th earlier row, cut off so that it needs a bounded past."""
    sums = torch.stack([values.nan_to_num(), (~values.isnan()).float()])
    terms = 1
    while terms < _terms(half_life) and terms * stride < values.shape[-1]:
        sums[..., terms * stride :] += 0.5 ** (terms / half_life) * sums[..., : -terms * stride]
        terms *= 2
    return sums[0] / (sums[1] + pull)
