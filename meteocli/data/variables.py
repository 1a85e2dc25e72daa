"""The variable table: every quantity that meteocli knows by name."""

import math
from dataclasses import dataclass
from typing import Literal

Resampling = Literal["state", "total", "max", "min", "direction"]


@dataclass(frozen=True)
class Variable:
    name: str
    unit: str
    cf_name: str
    bounds: tuple[float, float] = (-math.inf, math.inf)
    resampling: Resampling = "state"
    aliases: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")


_TABLE = (
    Variable("temperature", "degC", "air_temperature", (-90, 60), aliases=("t", "temp", "t2m")),
    Variable("temperature_max", "degC", "air_temperature", (-90, 60), "max", ("tmax",)),
    Variable("temperature_min", "degC", "air_temperature", (-90, 60), "min", ("tmin",)),
    Variable("dewpoint", "degC", "dew_point_temperature", (-90, 36), aliases=("dewp", "tdew")),
    Variable("wet_bulb_temperature", "degC", "wet_bulb_temperature", (-90, 40)),
    Variable("relative_humidity", "%", "relative_humidity", (0, 100), aliases=("rh",)),
    Variable("vapour_pressure", "hPa", "water_vapor_partial_pressure_in_air", (0, 80)),
    Variable("pressure", "hPa", "surface_air_pressure", (300, 1100), aliases=("p", "pres")),
    Variable("sea_level_pressure", "hPa", "air_pressure_at_mean_sea_level", (850, 1100), aliases=("mslp",)),
    Variable("wind_speed", "m s-1", "wind_speed", (0, 75), aliases=("wv", "wspm")),
    Variable("wind_gust", "m s-1", "wind_speed_of_gust", (0, 115), "max"),
    Variable("wind_direction", "degree", "wind_from_direction", (0, 360), "direction", ("wd",)),
    Variable("precipitation", "mm", "lwe_thickness_of_precipitation_amount", (0, 1900), "total", ("rain",)),
    Variable("sunshine", "h", "duration_of_sunshine", (0, 24), "total"),
    Variable("ozone", "ug m-3", "mass_concentration_of_ozone_in_air", (0, 1000), aliases=("o3",)),
)
VARIABLES = {variable.name: variable for variable in _TABLE}


def describe(name: str) -> Variable:
    """The table's row for `name`; any other name is an unbounded state with no known unit."""
    return VARIABLES.get(name) or Variable(name, "", "")
