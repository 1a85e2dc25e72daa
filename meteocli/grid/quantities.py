"""What each variable is, as far as gridding goes: what is kriged in its place, and what a map of it may hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from meteocli.data.names import QUANTILES, split_name, weather_names
from meteocli.data.variables import describe
from meteocli.errors import MeteoError, suggestion

STANDARD_LAPSE = -6.5  # K per km
_LAPSING = ("temperature", "temperature_max", "temperature_min")
_NOT_ABOVE = (("dewpoint", "temperature"), ("temperature_min", "temperature_max"))
_UNIFORM_ANGLE_VARIANCE = 360**2 / 12


@dataclass(frozen=True)
class Quantity:
    """A variable and its quantiles, which are kriged alike. Arrays are `layer, frame, place`."""

    name: str
    quantiles: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.quantiles)

    @property
    def is_direction(self) -> bool:
        return describe(self.name).resampling == "direction"

    @property
    def is_rain(self) -> bool:
        return self.name.startswith(("precipitation", "snowfall")) and not self.name.endswith("_probability")

    @property
    def follows_height(self) -> bool:
        """Whether physics says how it changes with height."""
        return self.name in (*_LAPSING, "pressure")

    def layers(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The fields that are kriged. A direction becomes the wind's two components; a calm has none."""
        if not self.is_direction:
            return np.stack([values[name] for name in self.names], dtype=float)
        angle = np.radians(values[self.name], dtype=float)
        speed = np.nan_to_num(values.get("wind_speed", np.ones(1)), nan=1)
        return np.where(speed == 0, 0, speed * np.stack([np.sin(angle), np.cos(angle)]))

    def to_sea_level(self, layers: np.ndarray, km: np.ndarray) -> np.ndarray:
        if self.name == "pressure":
            return layers / _pressure_ratio(km)
        return layers - STANDARD_LAPSE * km if self.name in _LAPSING else layers

    def from_sea_level(self, layers: np.ndarray, variances: np.ndarray | None, km: np.ndarray) -> None:
        """The inverse, in place."""
        if self.name == "pressure":
            layers *= _pressure_ratio(km)
            if variances is not None:
                variances *= _pressure_ratio(km) ** 2
        elif self.name in _LAPSING:
            layers += STANDARD_LAPSE * km

    def finish(self, layers: np.ndarray, variances: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Kriged layers as the variables of a file."""
        if self.is_direction:
            maps = {self.name: np.degrees(np.arctan2(layers[0], layers[1])) % 360}
            if variances is not None:
                across = np.degrees(1) ** 2 * variances.mean(axis=0) / np.maximum(np.sum(layers**2, axis=0), 1e-12)
                maps[f"{self.name}_variance"] = np.minimum(across, _UNIFORM_ANGLE_VARIANCE)
            return maps
        if np.isfinite(self.bounds).any():
            np.clip(layers, *self.bounds, out=layers)
        maps = dict(zip(self.names, layers, strict=True))
        for name in self.quantiles:
            keep_side = np.minimum if QUANTILES[name.removeprefix(self.name)] < 0.5 else np.maximum
            keep_side(maps[name], maps[self.name], out=maps[name])
        return maps if variances is None else maps | {f"{self.name}_variance": variances[0]}

    def error(self, estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return (estimate - truth + 180) % 360 - 180 if self.is_direction else estimate - truth


def quantities_of(data: xr.Dataset, names: Sequence[str]) -> list[Quantity]:
    """Those that hold `names` or, with no names, all of them."""
    found = [quantity for name in weather_names(data) for quantity in _quantities(data, name)]
    holders = {name: quantity for quantity in found for name in quantity.names}
    for name in names:
        if name not in holders:
            raise MeteoError(f"The data has no variable '{name}' to map.", suggestion(name, holders))
    return list(dict.fromkeys(holders[name] for name in names)) or found


def _quantities(data: xr.Dataset, name: str) -> list[Quantity]:
    """The variable with its quantiles and, in its own right, its probability."""
    variable = describe(name)
    # Only what no value can pass is a bound here: the table's other limits are for quality control.
    bounds = (0 if variable.bounds[0] == 0 else -np.inf, variable.bounds[1] if variable.unit == "%" else np.inf)
    quantiles = [name + suffix for suffix in QUANTILES if name + suffix in data and variable.resampling != "direction"]
    chances = [str(other) for other in data.data_vars if split_name(data, str(other)) == (name, "_probability")]
    return [Quantity(name, tuple(quantiles), bounds), *(Quantity(chance, bounds=(0, 1)) for chance in chances)]


def reconcile(maps: Mapping[str, np.ndarray]) -> None:
    """Settle contradictions between maps, such as a dew point above the temperature, in place."""
    for lower, upper in _NOT_ABOVE:
        if lower in maps and upper in maps:
            for name in (lower, *(lower + suffix for suffix, level in QUANTILES.items() if level < 0.5)):
                if name in maps:
                    np.copyto(maps[name], maps[upper], where=maps[name] > maps[upper])


def _pressure_ratio(km: np.ndarray) -> np.ndarray:
    """Pressure at a height over that at sea level, in the standard atmosphere."""
    return (1 + STANDARD_LAPSE * km / 288.15) ** 5.25588
