"""The check that one place's variables agree with each other."""

import numpy as np

from meteocli.qc.arrays import backdated, flagged, latched, latest, pick, shifted
from meteocli.qc.series import Series

# The first is never above the second, but for rounding and separate sensors; the last is trusted in a doubt.
_ORDERS = (
    ("dewpoint", "temperature", 1.05, "temperature"),
    ("wet_bulb_temperature", "temperature", 1.05, "temperature"),
    ("dewpoint", "wet_bulb_temperature", 1.05, "dewpoint"),
    ("temperature", "temperature_max", 1.05, "temperature"),
    ("temperature_min", "temperature", 1.05, "temperature"),
    ("temperature_min", "temperature_max", 0.05, None),
    ("wind_speed", "wind_gust", 0.6, "wind_speed"),
)
_HUMIDITY_MARGIN = 20  # %


def consistency(series: Series) -> np.ndarray | None:
    name, others = series.variable.name, series.others
    if name == "relative_humidity" and {"temperature", "dewpoint"} <= others.keys():
        return _humidity(series)
    verdicts = []
    for lower, upper, margin, trusted in _ORDERS:
        if name in (lower, upper) and {lower, upper} <= others.keys():
            excess = others[lower] - others[upper]
            broken = excess > margin
            if trusted and broken.any():
                push = others[trusted] if trusted == lower else -others[trusted]
                broken &= _caused_by(push, excess, broken) == (name == trusted)
            verdicts.append(broken)
    return flagged(np.logical_or.reduce(verdicts)) if verdicts else None


def _caused_by(push: np.ndarray, excess: np.ndarray, broken: np.ndarray) -> np.ndarray:
    """Whether each spell began with a jump that was nearly all the trusted variable's, so that the other is kept."""
    paired = ~np.isnan(excess)
    before = shifted(latest(paired), 1, -1)
    begins = broken & (pick(broken.astype(np.float32), before) == 0)
    jumped = push - pick(push, before) > np.maximum(0.75 * (excess - pick(excess, before)), 3)
    return latched(begins & jumped, paired & ~broken)


def _humidity(series: Series) -> np.ndarray:
    """Three readings in a row far from what temperature and dew point give. One alone may be their spike."""
    implied = 100 * np.exp(_magnus(series.others["dewpoint"]) - _magnus(series.others["temperature"]))
    apart = np.abs(series.values - implied) > _HUMIDITY_MARGIN
    goes_on = apart & (series.before(apart.astype(np.float32)) == 1)
    return backdated(goes_on & (series.before(goes_on.astype(np.float32)) == 1), series.present & ~goes_on)


def _magnus(celsius: np.ndarray) -> np.ndarray:
    """The logarithm of saturation vapour pressure over water, less a constant."""
    return 17.62 * celsius / (243.12 + celsius)
