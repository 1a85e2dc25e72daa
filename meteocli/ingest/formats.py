"""Named formats. Each says how it is recognised, where its table is, and what its columns mean."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from meteocli.ingest import layouts
from meteocli.ingest.columns import Field
from meteocli.ingest.headers import key
from meteocli.ingest.table import Table, Text


@dataclass(frozen=True)
class Format:
    name: str
    signature: str  # a pattern that the start of the text matches
    columns: Mapping[str, Field] = field(default_factory=dict)
    tables: Callable[[Text], Iterator[Table]] = layouts.headed
    zone: str = ""  # the format's stamps are always in it
    usual_zone: str = ""  # they are in it unless --tz says otherwise
    id_digits: int = 0
    step: str = ""
    instants: bool = False  # midnight ends a day
    running_rain: bool = False  # reports repeat the total since the last routine one


def _columns(**described: str | tuple[str, Callable[[np.ndarray], np.ndarray]]) -> dict[str, Field]:
    """Each column as `NAME[:UNIT]`, alone or with the function that decodes its codes."""
    fields = {}
    for header, entry in described.items():
        target, decode = (entry, None) if isinstance(entry, str) else entry
        name, _, unit = target.partition(":")
        fields[key(header)] = Field(name, unit, decode)
    return fields


def _replacing(codes: Mapping[float, float], raw: np.ndarray) -> np.ndarray:
    return np.select([raw == code for code in codes], list(codes.values()), raw)


def _less_offset(offset: int, raw: np.ndarray) -> np.ndarray:
    """CMA marks an estimate or a reading beyond range by adding an offset."""
    return np.where(raw >= 32700, np.nan, raw % offset)


def _cma_direction(raw: np.ndarray) -> np.ndarray:
    return np.where((raw < 200) & (raw % 100 >= 1) & (raw % 100 <= 16), (raw % 100 - 1) * 22.5, np.nan)


_TRACE = partial(_replacing, {-1: 0})
_CALM_OR_VARIABLE = partial(_replacing, {0: np.nan, 990: np.nan})
_ASOS_TRACE = partial(_replacing, {0.0001: 0})
_CMA_PRESSURE, _CMA_WIND = partial(_less_offset, 20000), partial(_less_offset, 1000)

_ISD_LITE = _columns(
    temperature="temperature:0.1 degC", dewpoint="dewpoint:0.1 degC", slp="sea_level_pressure:0.1 hPa",
    direction=("wind_direction:degree", _CALM_OR_VARIABLE), speed="wind_speed:0.1 m/s",
    rain_1h=("precipitation_1h:0.1 mm", _TRACE), rain_6h=("precipitation_6h:0.1 mm", _TRACE),
)  # fmt: skip
_GHCN = _columns(
    TAVG="temperature:0.1 degC", TMAX="temperature_max:0.1 degC", TMIN="temperature_min:0.1 degC",
    PRCP="precipitation:0.1 mm", SNOW="snowfall:mm", SNWD="snow_depth:mm", AWND="wind_speed:0.1 m/s",
    WSFG="wind_gust:0.1 m/s", ADPT="dewpoint:0.1 degC", ASLP="sea_level_pressure:0.1 hPa", ASTP="pressure:0.1 hPa",
    RHAV="relative_humidity:%", AWDR="wind_direction:degree", TSUN="sunshine:minute",
)  # fmt: skip
_ASOS = _columns(
    tmpf="temperature:degF", dwpf="dewpoint:degF", tmpc="temperature:degC", dwpc="dewpoint:degC",
    relh="relative_humidity:%", drct=("wind_direction:degree", _CALM_OR_VARIABLE), sknt="wind_speed:knot",
    sped="wind_speed:mph", gust="wind_gust:knot", gust_mph="wind_gust:mph", mslp="sea_level_pressure:hPa",
    p01i=("precipitation_1h:inch", _ASOS_TRACE), p01m=("precipitation_1h:mm", _ASOS_TRACE),
    alti="altimeter:inHg", vsby="visibility:mile", snowdepth="snow_depth:inch",
)  # fmt: skip
_DWD = _columns(
    TT_TU="temperature:degC", RF_TU="relative_humidity:%", F="wind_speed:m/s", FF="wind_speed:m/s",
    D=("wind_direction:degree", _CALM_OR_VARIABLE), DD=("wind_direction:degree", _CALM_OR_VARIABLE),
    R1="precipitation:mm", P="sea_level_pressure:hPa", P0="pressure:hPa", TT="temperature:degC", TD="dewpoint:degC",
    FX_911="wind_gust:m/s", SD_SO="sunshine:minute",
    TT_10="temperature:degC", RF_10="relative_humidity:%", TD_10="dewpoint:degC", PP_10="pressure:hPa",
    FF_10="wind_speed:m/s", DD_10=("wind_direction:degree", _CALM_OR_VARIABLE), RWS_10="precipitation:mm",
    TMK="temperature:degC", TXK="temperature_max:degC", TNK="temperature_min:degC", RSK="precipitation:mm",
    UPM="relative_humidity:%", PM="pressure:hPa", FM="wind_speed:m/s", FX="wind_gust:m/s", SDK="sunshine:h",
    VPM="vapour_pressure:hPa", SHK_TAG="snow_depth:cm",
    **{f"QN{level}": "ignored" for level in ("", *range(1, 10))},
)  # fmt: skip
_KNMI = _columns(
    T="temperature:0.1 degC", TD="dewpoint:0.1 degC", U="relative_humidity:%", P="sea_level_pressure:0.1 hPa",
    DD=("wind_direction:degree", _CALM_OR_VARIABLE), FF="wind_speed:0.1 m/s", FX="wind_gust:0.1 m/s",
    RH=("precipitation:0.1 mm", _TRACE), SQ=("sunshine:0.1 h", _TRACE), H="clock",
    FH="FH:0.1 m/s", T10N="T10N:0.1 degC", DR="DR:0.1 h", Q="Q:J/cm2", Y="Y",
    TG="temperature:0.1 degC", TX="temperature_max:0.1 degC", TN="temperature_min:0.1 degC", UG="relative_humidity:%",
    PG="sea_level_pressure:0.1 hPa", FG="wind_speed:0.1 m/s", FXX="wind_gust:0.1 m/s",
    DDVEC=("wind_direction:degree", _CALM_OR_VARIABLE),
)  # fmt: skip
_CMA = _columns(
    TEM_mean="temperature:0.1 degC", TEM_max="temperature_max:0.1 degC", TEM_min="temperature_min:0.1 degC",
    PRE_20_20="precipitation:0.1 mm", PRE_20_08="ignored", PRE_08_20="ignored", SSD="sunshine:0.1 h",
    RHU_mean="relative_humidity:%", RHU_min=("relative_humidity_min:%", partial(_less_offset, 300)),
    PRS_mean=("pressure:0.1 hPa", _CMA_PRESSURE), PRS_max=("pressure_max:0.1 hPa", _CMA_PRESSURE),
    PRS_min=("pressure_min:0.1 hPa", _CMA_PRESSURE),
    WIN_mean=("wind_speed:0.1 m/s", _CMA_WIND), WIN_max=("wind_speed_max:0.1 m/s", _CMA_WIND),
    WIN_gust=("wind_gust:0.1 m/s", _CMA_WIND), WIN_max_direction=("wind_max_direction:degree", _cma_direction),
    WIN_gust_direction=("wind_gust_direction:degree", _cma_direction),
    EVP_small=("evaporation_small_pan:0.1 mm", _CMA_WIND), EVP_large=("evaporation_large_pan:0.1 mm", _CMA_WIND),
)  # fmt: skip
_CIMISS = _columns(
    TEM="temperature:degC", TEM_Avg="temperature:degC", TEM_Max="temperature_max:degC", TEM_Min="temperature_min:degC",
    DPT="dewpoint:degC", RHU="relative_humidity:%", PRS="pressure:hPa", PRS_Sea="sea_level_pressure:hPa",
    PRE_1h="precipitation_1h:mm", PRE_Time_2020="precipitation:mm", Min="minute",
    WIN_S_Avg_10mi="wind_speed:m/s", WIN_D_Avg_10mi="wind_direction:degree", WIN_S_Inst_Max="wind_gust:m/s",
    WIN_S_Avg_2mi="wind_speed:m/s", WIN_D_Avg_2mi="wind_direction:degree",
    WIN_S_INST="wind_speed:m/s", WIN_D_INST="wind_direction:degree",
)  # fmt: skip
_CNEMC = _columns(
    O3="ozone:ug/m3", NO2="no2:ug/m3", SO2="so2:ug/m3", CO="co:mg/m3", PM25="pm25:ug/m3", PM10="pm10:ug/m3",
    CO_24h="CO_24h:mg/m3",
)  # fmt: skip
_INMET = _columns(
    precipitacao_total_horario="precipitation:mm", pressao_atmosferica_ao_nivel_da_estacao_horaria="pressure:hPa",
    temperatura_do_ar_bulbo_seco_horaria="temperature:degC", temperatura_do_ponto_de_orvalho="dewpoint:degC",
    temperatura_maxima_na_hora_ant_aut="temperature_max:degC", umidade_relativa_do_ar_horaria="relative_humidity:%",
    temperatura_minima_na_hora_ant_aut="temperature_min:degC", vento_direcao_horaria_gr="wind_direction:degree",
    vento_rajada_maxima="wind_gust:m/s", vento_velocidade_horaria="wind_speed:m/s",
)  # fmt: skip

FORMATS = (
    Format("ISD-Lite", r"\A\s*\d{4}( +\d\d){3}( +-?\d+){8} *$", _ISD_LITE, layouts.isd_lite, zone="UTC"),
    Format("GHCN-Daily", r"\A\s*[A-Z]{2}\w{9}\d{6}[A-Z]\w{3}[ \d-]{5}", _GHCN, layouts.ghcn_daily),
    Format("CMA daily", r"\A\s*\d{5} +\d{3,4} +\d{4,5} +-?\d+ +\d{4}( +-?\d+){4,} *$", _CMA, layouts.cma_daily,
           zone="Asia/Shanghai"),
    Format("Iowa ASOS", r"^\W*station\W+valid\b.*\b(tmp[fc]|dwp[fc]|relh|drct|sknt|sped|p01[im]|alti|mslp)\b", _ASOS,
           layouts.asos, step="1h", running_rain=True),
    Format("DWD", r"^\W*stations_id\W+mess_datum", _DWD, zone="UTC", id_digits=5),
    Format("KNMI", r"^\W*stn\W+yyyymmdd", _KNMI, zone="UTC"),
    Format("CIMISS", r"\bstation_id_[cd]\b", _CIMISS, layouts.cimiss),
    Format("CNEMC", r"^\W*date\W+hour\W+type\W", _CNEMC, usual_zone="Asia/Shanghai"),
    Format("INMET", r"^\W*codigo \(wmo\)", _INMET, zone="UTC"),
    Format("Campbell TOA5", r"\A\W*TOA5\b", tables=layouts.toa5, instants=True),
    Format("Open-Meteo", r"latitude\Wlongitude\Welevation\Wutc_offset_seconds", tables=layouts.open_meteo),
)  # fmt: skip
PLAIN = Format("table", "")


def recognise(head: str) -> Format:
    first, *others = head[:40_000].lstrip("\ufeff \n").split("\n", 150)[:150]
    start = "\n".join(line[:400] for line in (first, *others) if line is first or not line[:1].isdigit())
    return next((known for known in FORMATS if re.search(known.signature, start, re.IGNORECASE | re.MULTILINE)), PLAIN)
