"""Variables as the numeric channels that networks read and write."""

from collections.abc import Sequence

import numpy as np

from meteocli.data.variables import describe
from meteocli.forecast.series import Series, place_blocks

# A channel is a variable and a form: "plain", "log" for a skewed amount, "east" and "north" for a direction,
# "depression" for how far the dew point is below the temperature, or "wet" for whether any rain fell.
Channel = tuple[str, str]

_SKEW_FOR_LOG = 1.5


def is_direction(name: str) -> bool:
    return describe(name).resampling == "direction"


def as_vector(degrees: np.ndarray) -> list[np.ndarray]:
    return [np.sin(np.radians(degrees)), np.cos(np.radians(degrees))]


def from_vector(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(east, north)) % 360


def target_channels(targets: Sequence[str]) -> list[Channel]:
    return [(name, form) for name in targets for form in (("east", "north") if is_direction(name) else ("plain",))]


def choose_channels(series: Series, targets: Sequence[str], rows: int) -> list[Channel]:
    """The targets' channels, then the other variables', judged on the first `rows` rows."""
    channels = target_channels(targets)
    for name, values in series.values.items():
        if not is_direction(name) and _is_skewed_amount(values[:rows]):
            channels.append((name, "log"))
        elif name not in targets:
            channels += target_channels([name])
    if {"temperature", "dewpoint"} <= series.values.keys():
        channels.append(("dewpoint", "depression"))
    if "precipitation" in series.values:
        channels.append(("precipitation", "wet"))
    return channels


def channel_values(series: Series, channel: Channel, is_target: bool) -> np.ndarray:
    name, form = channel
    values = series.values[name]
    if form == "plain":
        return values
    if form == "log":
        return np.log1p(np.maximum(values, 0))
    if form == "depression":  # the root spreads out the last degrees before saturation
        return np.sqrt(np.maximum(series.values["temperature"] - values, 0))
    if form == "wet":
        return np.sign(np.maximum(values, 0))
    part = as_vector(values)[form == "north"]
    if is_target or name != "wind_direction" or "wind_speed" not in series.values:
        return part
    speed = series.values["wind_speed"]
    return np.where(speed == 0, 0, part * speed)


def _is_skewed_amount(values: np.ndarray) -> bool:
    values = values[:, :: len(place_blocks(*values.shape))]
    sample = values[~np.isnan(values)]
    sample = sample[:: max(1, len(sample) // 200_000)].astype(float)
    if not len(sample) or sample.min() < 0 or not sample.std():
        return False
    return bool(np.mean(((sample - sample.mean()) / sample.std()) ** 3) > _SKEW_FOR_LOG)
