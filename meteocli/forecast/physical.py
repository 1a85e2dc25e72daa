"""Making forecasts physically possible."""

import numpy as np

from meteocli.data.names import QUANTILES
from meteocli.data.variables import describe
from meteocli.forecast.method import Forecast

# The first of each pair cannot exceed the second. In this order, no change undoes an earlier one.
_AT_MOST = (
    ("temperature", "temperature_max"),
    ("temperature_min", "temperature_max"),
    ("temperature_min", "temperature"),
    ("wet_bulb_temperature", "temperature"),
    ("dewpoint", "temperature"),
    ("dewpoint", "wet_bulb_temperature"),
    ("wind_speed", "wind_gust"),
)


def make_physical(
    forecast: Forecast, targets: list[str], floors: dict[str, float], silent: dict[str, np.ndarray]
) -> Forecast:
    """Values within their bounds, quantiles around the central forecast, and related variables in order.

    Where a target is `silent`, as `issue, place`, its forecast is a guess that limits no other.
    """
    result = dict(forecast)
    for name in targets:
        variable = describe(name)
        if variable.resampling == "direction":
            # Its range runs clockwise from p10 to p90, through north if need be.
            result |= {name + suffix: result[name + suffix] % 360 for suffix in QUANTILES if name + suffix in result}
            continue
        low, high = max(variable.bounds[0], floors.get(name, -np.inf)), variable.bounds[1]
        result[name] = result[name].clip(low, high)
        for suffix, level in QUANTILES.items():
            if name + suffix in result:
                outward = np.minimum if level < 0.5 else np.maximum
                result[name + suffix] = outward(result[name + suffix], result[name]).clip(low, high)
    for lower, upper in _AT_MOST:
        for suffix in ("", *QUANTILES):
            if lower + suffix in result and upper + suffix in result:
                below, above = result[lower + suffix], result[upper + suffix]
                result[lower + suffix] = np.where((below > above) & ~silent[upper][:, None], above, below)
    return result
