"""The variable table: every quantity that meteocli knows by name."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

Resampling = Literal["state", "total", "max", "min", "direction"]


@dataclass(frozen=True)
class Variable:
    name: str
    unit: str
    cf_name: str
    bounds: tuple[float, float] = (-math.inf, math.inf)
    resampling: Resampling = "state"
    aliases: str = ""  # other names, in lower case, without accents, blanks or punctuation
    molar_mass: float | None = None  # g/mol, of a gas

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")


_TABLE = (
    Variable("temperature", "degC", "air_temperature", (-90, 60), "state",
             "t temp tem tmp t2m 2t t2 ta tas tair airt airtc airtemp tavg tmean drybulb drybulbtemperature "
             "temperatur lufttemperatur temperatura 气温 温度 平均气温 平均温度 空气温度 日平均气温"),
    Variable("temperature_max", "degC", "air_temperature", (-90, 60), "max",
             "tmax tx tasmax mx2t temmax tempmax maxtemp maxtemperature hightemp temphigh airtcmax 最高气温 最高温度 "
             "日最高气温"),
    Variable("temperature_min", "degC", "air_temperature", (-90, 60), "min",
             "tmin tn tasmin mn2t temmin tempmin mintemp mintemperature lowtemp templow airtcmin 最低气温 最低温度 "
             "日最低气温"),
    Variable("dewpoint", "degC", "dew_point_temperature", (-90, 36), "state",
             "dewp tdew td dpt d2m 2d dew dewpt dwpt dewpointtemp dewpointtemperature taupunkt 露点 露点温度"),
    Variable("wet_bulb_temperature", "degC", "wet_bulb_temperature", (-90, 40), "state", "wetbulb twet 湿球温度"),
    Variable("relative_humidity", "%", "relative_humidity", (0, 100), "state",
             "rh rhu relh rhum hum humid humidity relhum relhumid relhumidity hurs r2 luftfeuchte "
             "湿度 相对湿度 平均相对湿度"),
    Variable("vapour_pressure", "hPa", "water_vapor_partial_pressure_in_air", (0, 80), "state",
             "vaporpressure vpact vap 水汽压"),
    Variable("pressure", "hPa", "surface_air_pressure", (300, 1100), "state",
             "p pres press prs sp ps psfc bp qfe stationpressure surfacepressure barometricpressure "
             "atmosphericpressure luftdruck 气压 本站气压 平均气压 平均本站气压"),
    Variable("sea_level_pressure", "hPa", "air_pressure_at_mean_sea_level", (850, 1100), "state",
             "mslp slp msl psl prmsl pmsl qff prssea pressuremsl mslpressure pressuresealevel 海平面气压"),
    Variable("wind_speed", "m s-1", "wind_speed", (0, 75), "state",
             "wv ws wspm wspd wind windspd ff si10 sfcwind windgeschwindigkeit 风速 平均风速"),
    Variable("wind_gust", "m s-1", "wind_speed_of_gust", (0, 115), "max",
             "gust gusts windgusts gustspeed windgustspeed windgustsmax maxwv fg10 i10fg wpgt 阵风 极大风速"),
    Variable("wind_direction", "degree", "wind_from_direction", (0, 360), "direction",
             "wd wdir winddir dd winddirectiondominant windrichtung 风向 平均风向"),
    Variable("eastward_wind", "m s-1", "eastward_wind", (-115, 115), "state", "u10 10u uas"),
    Variable("northward_wind", "m s-1", "northward_wind", (-115, 115), "state", "v10 10v vas"),
    Variable("precipitation", "mm", "lwe_thickness_of_precipitation_amount", (0, 1900), "total",
             "rain rainfall precip prcp prec pre pr ppt rr tp apcp precipitationamount niederschlag "
             "降水 降水量 降雨量 雨量 日降水量 小时降水量 2020时降水量 2020时累计降水量"),
    Variable("snowfall", "mm", "thickness_of_snowfall_amount", (0, 2600), "total"),
    Variable("snow_depth", "mm", "surface_snow_thickness", (0, 12000), "state", "snwd"),
    Variable("sunshine", "h", "duration_of_sunshine", (0, 24), "total", "sunshineduration sunhours ssh 日照 日照时数"),
    Variable("ozone", "ug m-3", "mass_concentration_of_ozone_in_air", (0, 1000), "state", "o3 臭氧", 47.997),
    Variable("no2", "ug m-3", "mass_concentration_of_nitrogen_dioxide_in_air", (0, 4000), "state",
             "nitrogendioxide 二氧化氮", 46.006),
    Variable("so2", "ug m-3", "mass_concentration_of_sulfur_dioxide_in_air", (0, 9000), "state",
             "sulfurdioxide sulphurdioxide 二氧化硫", 64.066),
    Variable("co", "ug m-3", "mass_concentration_of_carbon_monoxide_in_air", (0, 150_000), "state",
             "carbonmonoxide 一氧化碳", 28.010),
    Variable("pm25", "ug m-3", "mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air", (0, 5000)),
    Variable("pm10", "ug m-3", "mass_concentration_of_pm10_ambient_aerosol_particles_in_air", (0, 20_000)),
)  # fmt: skip
VARIABLES = {variable.name: variable for variable in _TABLE}


def own_period(name: str) -> str | None:
    """`6h` for `precipitation_6h`: a total over a period of its own, whatever the data's step."""
    found = re.fullmatch(r"precipitation_([1-9]\d{0,2}(?:h|min))", name)
    return found[1] if found else None


def describe(name: str) -> Variable:
    """The table's row for `name`; any other name is an unbounded state with no known unit."""
    if own_period(name):
        return replace(VARIABLES["precipitation"], name=name, cf_name="", aliases="")
    return VARIABLES.get(name) or Variable(name, "", "")
