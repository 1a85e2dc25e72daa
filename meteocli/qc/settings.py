"""What weather can do to each variable, and the user's overrides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from meteocli.data.files import PathLike, display_name, readable
from meteocli.data.flags import Flag
from meteocli.data.times import parse_span
from meteocli.data.variables import VARIABLES
from meteocli.errors import UsageError, suggestion
from meteocli.toml import read_toml

CHECK_NAMES: dict[Flag, str] = {flag: str(flag.name).lower() for flag in Flag if flag is not Flag.FILLED}
BOXPLOTS = ("seasonal", "whole", "off")
Config = PathLike | Mapping[str, Any] | None


@dataclass(frozen=True)
class Nature:
    """Floors under the fitted limits, in the variable's unit, so that a quiet station may still have a wild day."""

    rise: float  # in an hour, beyond the daily cycle
    fall: float
    spread: float  # the narrowest box of the box plot
    spike: float | None = None  # None: real weather is spiky
    neighbour: float | None = None  # None: real weather is local
    drift: float | None = None
    growth: float = 0.25  # over h hours, `rise` and `fall` grow by h to this power


_TEMPERATURE = Nature(rise=9, fall=15, spread=4, spike=2.3, neighbour=6, drift=2)
_PRESSURE = Nature(rise=10, fall=10, spread=8, spike=2.5, neighbour=5, drift=3, growth=0.6)
NATURES = {
    "temperature": _TEMPERATURE,
    "temperature_max": _TEMPERATURE,
    "temperature_min": _TEMPERATURE,
    "wet_bulb_temperature": _TEMPERATURE,
    "dewpoint": Nature(rise=18, fall=25, spread=7, spike=7, neighbour=14, drift=5),
    "relative_humidity": Nature(rise=75, fall=65, spread=30, spike=35, neighbour=55, drift=20),
    "pressure": _PRESSURE,
    "sea_level_pressure": Nature(rise=10, fall=10, spread=8, spike=3, neighbour=8, drift=5, growth=0.6),
    "wind_speed": Nature(rise=25, fall=math.inf, spread=7),
    "wind_gust": Nature(rise=45, fall=math.inf, spread=12),
    "ozone": Nature(rise=250, fall=300, spread=80, spike=120),
}


@dataclass(frozen=True)
class Settings:
    """One variable's overrides. A limit that is None fits itself."""

    skip: Sequence[str] = ()
    min: float | None = None
    max: float | None = None
    step: float | None = None
    spike: float | None = None
    neighbour: float | None = None
    drift: float | None = None
    stuck: pd.Timedelta | None = None
    boxplot: str = "seasonal"
    boxplot_factor: float | None = None


_KEYS = [field.name for field in fields(Settings)]


def read_settings(config: Config, names: Sequence[str], boxplot: str | None = None) -> dict[str, Settings]:
    """Settings for each of `names`: the top-level keys, then `boxplot`, then the variable's own table."""
    source, document = ("The settings", config or {}) if isinstance(config, Mapping | None) else _load(config)
    tables = {name: table for name, table in document.items() if isinstance(table, Mapping)}
    for name in tables:
        if name not in names and name not in VARIABLES:
            raise UsageError(f"{source}: [{name}] is not a variable.", suggestion(name, names))
    shared = {key: value for key, value in document.items() if key not in tables}
    shared = _parsed(shared, source) | (_parsed({"boxplot": boxplot}, "--boxplot") if boxplot else {})
    own = {name: _parsed(table, f"{source}, [{name}]") for name, table in tables.items()}
    settings = {name: Settings(**shared | own.get(name, {})) for name in names}
    for name, chosen in settings.items():
        if chosen.min is not None and chosen.max is not None and chosen.min > chosen.max:
            raise UsageError(f"{source}: the min of {name} is above its max.", "Swap them.")
    return settings


def _load(path: PathLike) -> tuple[str, Mapping[str, Any]]:
    with readable(path) as file:
        example = "Write a line like [temperature], and under it lines like max = 45."
        return display_name(path), read_toml(file, display_name(path), example)


def _parsed(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    parsed = dict(table)
    for key, value in table.items():
        problem = f"{where}: {key} cannot be {value!r}."
        if key not in _KEYS:
            raise UsageError(f"{where}: '{key}' is not a setting.", suggestion(key, _KEYS))
        if key == "skip":
            parsed[key] = [str(name) for name in (value if isinstance(value, list | tuple) else [value])]
            for name in parsed[key]:
                if name not in CHECK_NAMES.values():
                    raise UsageError(f"{where}: '{name}' is not a check.", suggestion(name, CHECK_NAMES.values()))
        elif key == "boxplot":
            if value not in BOXPLOTS:
                raise UsageError(problem, suggestion(str(value), BOXPLOTS))
        elif key == "stuck":
            try:
                parsed[key] = parse_span(str(value))
            except UsageError as error:
                raise UsageError(problem, 'Give a length of time in quotes, like "12h".') from error
        elif isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
            raise UsageError(problem, "Give a number, without quotes.")
        elif key not in ("min", "max") and value <= 0:
            raise UsageError(problem, "Give a number above 0.")
    return parsed
