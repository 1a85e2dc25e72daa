"""What is fitted to a grid before its network sees anything: the climate, and how coarse the network's grid can be."""

import math

import numpy as np
import pandas as pd
import torch

from meteocli.data.persistence import steps_per_day
from meteocli.forecast.channels import target_channels
from meteocli.forecast.climate import YEAR_HARMONICS, climate_at, fit_climate, has_seasons
from meteocli.forecast.frames import coarsened, departures_of, grid_size, refined
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import fit_scaling
from meteocli.forecast.series import Series

_FEWEST_REPEATED_MONTHS = 3
_CELLS = (144, 2500)  # the fewest and the most that a network's grid is coarsened to
_LOST_VARIANCE = 0.005
_SAMPLED_FRAMES = 24


def fit_grid_scaling(model: Model, series: Series, rows: int) -> None:
    """Set the model's climate and scaling from the first `rows` rows."""
    observed = series.at_rows(np.flatnonzero(series.any_observed(model.variables)[:rows].any(1)))
    model.scaling = {}
    fit_scaling(model, observed, len(observed.times))
    for channel, climate in enumerate(model.arrays["climate"]):
        if climate.any() and not has_seasons(climate) and _repeats_a_season(observed.times):
            # A sample of the rows, in steps that pass through every time of day.
            sample = np.arange(0, len(observed.times), 7 if observed.places > 100 else 1)
            regional = departures_of(model, observed, channel, sample).nanmean((1, 2)).numpy()
            regional = regional * model.scaling["departure_scale"][channel]
            climate += _season(observed.times[sample], regional, steps_per_day(series.step))


def choose_coarsening(model: Model, series: Series, rows: int) -> int:
    """The largest blocks whose means keep nearly all of the targets' weather. Kriged maps are very smooth."""
    observed = np.flatnonzero(series.any_observed(model.targets)[:rows].any(1))
    sample = observed[np.linspace(0, len(observed) - 1, _SAMPLED_FRAMES).astype(int)]
    channels = range(len(target_channels(model.targets)))
    targets = [departures_of(model, series, channel, sample) for channel in channels]

    def lost(frames: torch.Tensor, coarsen: int) -> float:
        means = coarsened(frames, grid_size(model, coarsen))
        return float((frames - refined(means, ~means.isnan(), grid_size(model))).square().nanmean())

    coarsen = 1
    while math.prod(grid_size(model, coarsen)) > _CELLS[1] or (
        math.prod(grid_size(model, coarsen + 1)) >= _CELLS[0]
        and not any(lost(frames, coarsen + 1) > _LOST_VARIANCE for frames in targets)
    ):
        coarsen += 1
    return coarsen


def _repeats_a_season(times: np.ndarray) -> bool:
    months = np.unique(times.astype("M8[M]").astype(int))
    return bool(np.count_nonzero(np.bincount(months % 12) > 1) >= _FEWEST_REPEATED_MONTHS)


def _season(times: np.ndarray, departures: np.ndarray, per_day: int) -> np.ndarray:
    """Climate coefficients for a record of the same part of several years, such as summers.

    One annual wave is fitted. In the rest of the year it is held within the values that it took in the season.
    """
    wave = fit_climate(times, departures[:, None], per_day, np.array([1]))
    year = pd.date_range("2001-01-01", periods=365 * 24, freq="h")
    course = climate_at(year.values, wave, per_day).reshape(365, 24)
    in_season = course[np.isin(year.day_of_year[::24], pd.DatetimeIndex(times).day_of_year)]
    held = course.clip(in_season.min(0), in_season.max(0)).reshape(-1, 1)
    return fit_climate(year.values, held, per_day, np.array([YEAR_HARMONICS]))
