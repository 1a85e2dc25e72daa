"""The check for a sensor that repeats itself."""

import numpy as np

from meteocli.qc.arrays import backdated
from meteocli.qc.series import Series

_CHANCE = 1e-7  # that a sound sensor makes a run as long as the limit
_LEAST_READINGS = 6
_CALM = 0.5  # m/s


def stuck(series: Series) -> np.ndarray:
    """Runs of one value that are too long for this sensor. The whole run is flagged once it is long enough."""
    values, calendar = series.values, series.calendar
    repeats = (values == series.before(values)) & (series.gap <= max(3, calendar.steps_in(24)))
    repeats &= ~_at_rest(series)
    starts = series.present & ~repeats
    count = np.cumsum(repeats, axis=-1, dtype=np.int32)
    length = count - np.maximum.accumulate(count * starts, axis=-1) + 1
    if series.settings.stuck is not None:
        return backdated(repeats & (length >= series.settings.stuck / calendar.step), starts)
    return backdated(repeats & (length >= _longest_run(series, repeats * length)), starts)


def _at_rest(series: Series) -> np.ndarray:
    """Values at which real weather stays: no rain, calm, fog, or the end of an instrument's scale."""
    values, name = series.values, series.variable.name
    if name in ("wind_speed", "wind_gust"):
        return values <= _CALM
    if name == "wind_direction":
        return (values == 0) | (series.others.get("wind_speed", np.inf) <= _CALM)
    if name == "relative_humidity":
        return values >= 95
    if series.nature and series.nature.drift:
        return np.zeros(values.shape, bool)
    fitted = values[:, : series.calendar.fitted]
    lowest, highest = np.fmin.reduce(fitted, axis=1, keepdims=True), np.fmax.reduce(fitted, axis=1, keepdims=True)
    return (values == 0) | (values <= lowest) | (values >= highest)


def _longest_run(series: Series, length: np.ndarray) -> np.ndarray:
    calendar = series.calendar
    pairs, triples = ((length[:, : calendar.fitted] == n).sum(axis=1, keepdims=True) for n in (2, 3))
    goes_on = (triples + 1) / (pairs + 5)
    return np.maximum(np.log(_CHANCE) / np.log(goes_on), max(_LEAST_READINGS, calendar.steps_in(6)))
