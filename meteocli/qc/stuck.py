"""The check for a sensor that repeats itself."""

import numpy as np

from meteocli.qc.arrays import backdated, quantiles
from meteocli.qc.series import Series

_CHANCE = 1e-7  # that a sound sensor makes a run as long as the limit, were each repeat as likely as the last
_LEAST_READINGS = 6
_RECENT_RUNS = 48
_CALM = 0.5  # m/s
_FLICKER = {"wind_speed": 0.015, "wind_gust": 0.015, "wind_direction": 0.15}  # of a dead sensor's last digit
_DRIZZLE = 1.0  # mm: a gauge that tips once or twice a step can do so all day


def stuck(series: Series) -> np.ndarray | None:
    """Runs of one value that are too long for this sensor. The whole run is flagged once it is long enough."""
    values, calendar, name = series.values, series.calendar, series.variable.name
    if name in ("sunshine", "snow_depth") and series.settings.stuck is None:
        return None
    repeats = np.abs(values - series.before(values)) <= _FLICKER.get(name, 0)
    repeats &= series.gap <= max(3, calendar.steps_in(24))
    starts = series.present & ~repeats
    repeats &= ~_at_rest(series)
    count = np.cumsum(repeats, axis=-1, dtype=np.int32)
    length = (count - np.maximum.accumulate(count * starts, axis=-1) + 1) * repeats
    if series.settings.stuck is not None:
        return backdated(length >= np.maximum(series.settings.stuck / calendar.step / series.usual_gap, 2), starts)
    hours = length * (series.usual_gap * calendar.hours)
    proven = (length >= _LEAST_READINGS) & (hours >= (6 if _never_rests(series) else 12 if series.nature else 24))
    for row in np.flatnonzero(proven.any(axis=1)):
        now, runs = np.flatnonzero(proven[row]), np.flatnonzero(starts[row])
        this = np.searchsorted(runs, now, "right") - 1
        chance = _repeat_chance(length[row], runs, this, calendar.fitted)
        is_code = (chance > 0.4) & (not series.variable.cf_name)
        is_rare = ~is_code & (chance ** length[row, now] < _CHANCE)
        # A sensor of whole units can rightly show one value from dusk to dusk.
        is_coarse = (values[row, runs[np.maximum(this[:, None] - np.arange(4), 0)]] % 1 == 0).all(axis=1)
        proven[row, now] = is_rare & ~(is_coarse & _never_rests(series) & (hours[row, now] < 24))
    return backdated(proven, starts)


def _never_rests(series: Series) -> bool:
    return series.variable.unit in ("degC", "hPa") and series.nature is not None


def _at_rest(series: Series) -> np.ndarray | np.bool_:
    """Where real weather stays put: calm, fog, no rain, clean air, or the top of an instrument's scale."""
    values, name = series.values, series.variable.name
    if _never_rests(series):
        return np.False_
    if name in ("wind_speed", "wind_gust"):
        return values <= _CALM
    if name == "wind_direction":
        return (values == 0) | (series.others.get("wind_speed", np.inf) <= _CALM)
    if name == "relative_humidity":
        return values >= 95
    if series.variable.resampling == "total":
        return values <= _DRIZZLE
    low, high = (q[:, None] for q in quantiles(values[:, : series.calendar.fitted], (0.25, 0.99)))
    return (values == 0) | ~((values > low) & (values < high))


def _repeat_chance(length: np.ndarray, runs: np.ndarray, this: np.ndarray, fitted: int) -> np.ndarray:
    """How readily one sensor repeats itself. Only short runs are counted, so that faults do not raise it.

    The runs just before `this` one have a say too, since archives change from tenths to whole units and back.
    """
    reached = [np.count_nonzero(length[:fitted] == n) for n in (2, 3, 4)]
    pairs, triples = -np.diff(reached)
    overall = (triples + 5 * reached[0] / (np.searchsorted(runs, fitted) + 1)) / (pairs + 5)
    doubled, first = np.flatnonzero(length == 2), np.maximum(this - _RECENT_RUNS, 0)
    recent = (np.searchsorted(doubled, runs[this]) - np.searchsorted(doubled, runs[first])) / (this - first + 2)
    chance = np.maximum(overall, recent)
    # Under cloud, a coarse sensor repeats far more readily than it does on average.
    return np.minimum(chance * (1 + 0.8 * chance), 0.85)
