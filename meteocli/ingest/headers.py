"""What a column's name says: the part that it plays in a row, or the variable and unit that it holds."""

import re
import unicodedata
from functools import lru_cache

from meteocli.data import units
from meteocli.data.names import SUFFIXES
from meteocli.data.variables import VARIABLES, own_period

# Earlier names are preferred where a table has several.
_ROLE_NAMES = {
    "issue_time": "issuetime forecastreferencetime reftime referencetime inittime runtime basetime issued "
    "cutoff 起报时间",
    "lead": "leadhours lead leadtime forecastperiod forecasthour fhour 预报时效",
    "time": "validtime datetime timestamp date time valid timehour obstime observationtime observationdate dateandtime "
    "validdate ds dt datum messdatum zeit zeitstempel yyyymmdd fecha data 日期时间 日期 时间 观测时间 资料时间 时次",
    "year": "year yr yyyy jahr 年 年份",
    "month": "month mon mo monat 月 月份",
    "day": "day dy tag 日",
    "day_of_year": "doy dayofyear",
    "clock": "clock hour hr hh hhmm timeofday hora uhrzeit stunde 时 小时 时刻",
    "minute": "minute 分 分钟",
    "station_id": "stationid stationidc stationidd stationsid station stationcode stationnumber stationno siteid site "
    "sitecode stn stnid stid usaf wmo wmoid icao uniqueid locationid location id code codigo "
    "区站号 站号 站点编号 站点编码 监测点编码 台站号 站点 台站",
    "station_name": "stationname sitename stationsname name estacao 站名 站点名称 监测点名称 台站名称 名称 city 城市",
    "lat": "lat latitude geogrbreite geobreite breite 纬度",
    "lon": "lon longitude long lng geogrlange geogrlaenge geolaenge 经度",
    "elevation": "elevation elev altitude alt alti dem height stationheight stationshoehe elevationm elevm altitudem "
    "海拔 海拔高度 测站高度 观测场海拔高度",
    "variable": "variable parameter element pollutant type datatype var 要素",
    "value": "value values datavalue 值 数值",
    "unit": "unit units 单位",
    "ignored": "no index record row rownames unnamed0 eor 序号",
}
ROLES = {name: (role, rank) for role, names in _ROLE_NAMES.items() for rank, name in enumerate(names.split())}
TIME_ROLES = ("time", "year", "issue_time")

# Words that leave a quantity what it is, and words that make it another one.
_NEUTRAL = {
    "air", "mean", "avg", "average", "ave", "smp", "inst", "obs", "observed", "hourly", "daily", "total", "tot", "sum",
    "outdoor", "outside", "out", "ambient", "2m", "10m", "m", "at", "of", "the", "value", "conc", "concentration",
}  # fmt: skip
_OTHER = {
    "soil", "ground", "grass", "water", "sea", "skin", "road", "indoor", "inside", "panel", "battery", "apparent",
    "feels", "potential", "virtual", "max", "min", "flag", "qc", "q", "quality", "std", "sd", "stddev", "error", "bias",
    "anomaly", "change", "diff", "tendency", "rate", "hours", "probability", "count", "time", "code",
}  # fmt: skip
_SYNONYMS = {"maximum": "max", "minimum": "min"}
_BRACKETS = re.compile(r"(.*?)\s*[(\[（]([^()\[\]（）]*(?:\([^()]*\))?)[)\]）]\s*")


def words(text: str) -> list[str]:
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    letters = re.sub(r"\b(2|10) m\b", r"\1m", letters.casefold())
    return [_SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", letters)]


@lru_cache(maxsize=2**14)
def key(text: str) -> str:
    """A name without its letter case, accents, blanks and punctuation."""
    return "".join(words(text))


_ALIASES = {alias: name for name, variable in VARIABLES.items() for alias in (key(name), *variable.aliases.split())}


@lru_cache(maxsize=2**14)
def split_unit(header: str) -> tuple[str, str]:
    """`Temp (°F)`, `temp_f` and `Temp °F` as a name and a unit."""
    if (found := _BRACKETS.fullmatch(header)) and found[1]:
        inside = words(found[2])
        if inside and not units.is_spelling(found[2]) and all(w in _NEUTRAL or w in ("max", "min") for w in inside):
            return f"{found[1]} {found[2]}", ""
        return found[1], found[2].strip()
    if key(header) not in _ALIASES:
        for gap in re.finditer(r"[\s_,/]+|(?=[°℃℉%])", header):
            name, unit = header[: gap.start()], header[gap.end() :].replace("_s", "/s").replace("_h", "/h")
            if units.is_spelling(unit) and unit.lower() not in ("m", "h") and variable_named(name):
                return name, unit
    return header, ""


@lru_cache(maxsize=2**14)
def role_of(header: str) -> tuple[str, int] | None:
    """The role that a column can play, and its rank among the names for it."""
    name, unit = split_unit(header)
    parts = words(name)
    if parts == ["lead"] and "g" in unit:  # the metal
        return None
    if found := ROLES.get("".join(parts)):
        return found
    bare = "".join(part for part in parts if part not in ("utc", "gmt", "local", "lst", "deg", "dd", "ft"))
    role, rank = ROLES.get(bare, ("", 0))
    return (role, rank + 50) if role in ("time", "clock", "issue_time", "lat", "lon", "elevation") else None


def variable_named(name: str, loosely: bool = False) -> str | None:
    """The variable that `name` spells. `loosely` lets unknown words stand around it, as in `ECMWF_Tmax_raw`."""
    parts = words(name)
    core = [part for part in parts if part not in _NEUTRAL]
    if found := _ALIASES.get("".join(parts)) or _ALIASES.get("".join(core)):
        return found
    if period := re.fullmatch(r"(\D+?)(\d+h)r?|(\d+)(?:h|小时)(\D+)", "".join(core)):
        total = f"precipitation_{period[2] or period[3] + 'h'}"
        return total if _ALIASES.get(period[1] or period[4]) == "precipitation" and own_period(total) else None
    if not loosely or name.endswith(SUFFIXES[1:]):
        return None
    for length in range(min(len(core) - 1, 3), 0, -1):
        for start in range(len(core) - length + 1):
            alias, others = "".join(core[start : start + length]), core[:start] + core[start + length :]
            if len(alias) > 1 and alias in _ALIASES:
                return None if any(word in _OTHER or word[0].isdigit() for word in others) else _ALIASES[alias]
    return None
