"""What is fitted before a network sees anything: channels, climates and scales."""

from collections.abc import Callable
from functools import partial

import numpy as np

from meteocli.data.persistence import steps_per_day
from meteocli.data.times import DAY
from meteocli.data.variables import describe
from meteocli.forecast.channels import Channel, channel_values, choose_channels, target_channels
from meteocli.forecast.climate import YEAR_HARMONICS, climate_at, fit_climate, years_seen
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series, by_places, place_blocks

SEASON_CLIP = 32.0  # in spreads: another season lies far outside a short record


def fit_scaling(model: Model, series: Series, rows: int) -> None:
    """Set the model's scaling from the first `rows` rows. Channels and scales that it already has are kept."""
    kept = model.scaling
    channels = [tuple(c) for c in kept["channels"]] if kept else choose_channels(series, model.targets, rows)
    times, per_day = series.times[:rows], steps_per_day(series.step)
    targets = len(target_channels(model.targets))
    climates, statistics = [], []
    for index, (name, form) in enumerate(channels):
        values = series.by_places(partial(channel_values, channel=(name, form), is_target=index < targets))[:rows]
        # From one year, an annual cycle would be that year's weather. Daily forecasts reach too far to do without.
        harmonics = np.clip(years_seen(times, values) - (per_day > 1), 0, YEAR_HARMONICS)
        if kept:
            old = model.arrays["climate"][index]
            new = fit_climate(times, values[:, len(old) :], per_day, harmonics[len(old) :], prior=old.mean(0))
            climate = np.concatenate([old, new])
        else:
            climate = fit_climate(times, values, per_day, harmonics)
        if describe(name).resampling == "total":
            climate[:] = 0  # a dry hour is no departure from anything
        climates.append(climate)
        departures = _departures(times, values, climate, per_day)
        statistics.append((_spread(departures), _mean(values), _spread(values)))
    model.arrays["climate"] = np.stack(climates)
    if not kept:
        is_short = not any(_knows_the_year(model, times, series.values[name][:rows]) for name in model.targets)
        departure_scale, level_mean, level_scale = map(list, zip(*statistics, strict=True))
        model.scaling = {
            "channels": [list(channel) for channel in channels],
            "departure_scale": departure_scale,
            "level_mean": level_mean,
            "level_scale": level_scale,
            "anchored": [is_short and _moves_with_the_season(channel) for channel in channels],
        }


def _knows_the_year(model: Model, times: np.ndarray, values: np.ndarray) -> bool:
    """Whether a target's record spans a year, and shows its seasons or has a weather model to tell them."""
    seen = times[~np.isnan(np.fmax.reduce(values, 1))]
    if len(seen) < 2 or np.ptp(seen) + (times[1] - times[0]) < 365 * DAY:
        return False
    return bool(model.guidance or years_seen(times, values).any())


def _departures(times: np.ndarray, values: np.ndarray, climate: np.ndarray, per_day: int) -> np.ndarray:
    return by_places(lambda span: values[:, span] - climate_at(times, climate[span], per_day), *values.shape)


def _moves_with_the_season(channel: Channel) -> bool:
    return channel[1] == "plain" and describe(channel[0]).resampling != "total"


def _mean(values: np.ndarray, of: Callable[[np.ndarray], np.ndarray] = lambda part: part) -> float:
    parts = (of(values[:, span]) for span in place_blocks(*values.shape))
    total, count = np.sum([(np.nansum(part, dtype=float), np.count_nonzero(part == part)) for part in parts], axis=0)
    return float(total / max(1, count))


def _spread(values: np.ndarray) -> float:
    mean = _mean(values)
    spread = _mean(values, lambda part: (part - mean) ** 2) ** 0.5
    return spread if spread > 1e-12 else 1.0
