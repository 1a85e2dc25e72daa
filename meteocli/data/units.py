"""Unit conversion, on UDUNITS."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np

from meteocli.data.variables import describe
from meteocli.errors import MeteoError, UsageError

# Spellings that UDUNITS lacks or takes for something else (to it, C is a coulomb and mb a millibarn).
_SPELLINGS = {
    "degC": ("c", "°c", "ºc", "℃", "degc", "deg c", "deg_c", "celsius", "degrees c", "degrees celsius", "摄氏度"),
    "degF": ("f", "°f", "ºf", "℉", "degf", "deg f", "deg_f", "fahrenheit", "degrees f", "degrees fahrenheit"),
    "K": ("k", "kelvin"),
    "hPa": ("mb", "mbar", "hpa", "millibars", "百帕"),
    "Pa": ("pa",),
    "kPa": ("kpa",),
    "inHg": ("inhg", "in hg"),
    "mmHg": ("mmhg",),
    "m s-1": ("m/s", "m s**-1", "m s-1", "mps", "ms", "ms-1", "m/sec", "meters/second", "米/秒"),
    "km h-1": ("km/h", "kmh", "kph", "kmph", "km/hr"),
    "mile h-1": ("mph", "mp/h"),
    "knot": ("kt", "kts", "kn", "knot", "knots"),
    "degree": ("deg", "°", "º", "degree", "degrees", "degree true", "degrees_true", "度"),
    "%": ("%", "percent", "pct", "%rh"),
    "inch": ("in", "inch", "inches"),
    "mm": ("mm", "毫米"),
    "cm": ("cm",),
    "m": ("m", "米"),
    "ft": ("ft", "feet"),
    "h": ("h", "hours", "小时"),
    "ug m-3": ("ug/m3", "µg/m³", "μg/m³", "µg/m3", "μg/m3", "ug/m³", "ugm3", "微克/立方米"),
    "mg m-3": ("mg/m3", "mg/m³", "毫克/立方米"),
    "ppb": ("ppb", "ppbv", "parts per billion"),
    "ppm": ("ppm", "ppmv", "parts per million"),
}
_STANDARD = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}
_SYMBOLS = {
    "degC": "°C",
    "degF": "°F",
    "m s-1": "m/s",
    "km h-1": "km/h",
    "mile h-1": "mph",
    "knot": "kt",
    "degree": "°",
    "ug m-3": "µg/m³",
    "mg m-3": "mg/m³",
    "W m-2": "W/m²",
}

MOLAR_VOLUME = 24.465  # litres, at 25 °C and 1013.25 hPa: the reference state for ppb of a gas
_PARTS_PER_BILLION = {"ppb": 1.0, "ppm": 1e3}
_MM_OF_WATER = ("kg m-2", "kg m**-2", "kg/m2", "kg/m^2", "kg/m²", "l/m2", "l/m²")


def is_spelling(text: str) -> bool:
    """Whether `text` is one of the units that weather files commonly name."""
    return text.strip().lower() in _STANDARD


def standard(unit: str) -> str:
    """The CF spelling of a unit as people write it."""
    text = unit.strip().lower()
    return _STANDARD.get(text) or _STANDARD.get(text.replace(" ", ""), unit.strip())


def symbol(unit: str) -> str:
    """A unit as tables and figures show it."""
    return _SYMBOLS.get(unit, unit)


@cache
def linear_map(source: str, target: str) -> tuple[float, float]:
    """The scale and offset with which a value in `source` becomes `scale * value + offset` in `target`."""
    source, target = standard(source), standard(target)
    if source == target:
        return 1.0, 0.0
    from cf_units import Unit  # slow to load, and most files need no conversion

    try:
        zero, one = Unit(source).convert(np.array([0.0, 1.0]), Unit(target))
    except ValueError as error:
        raise MeteoError(f"Values in '{source}' cannot be converted to '{target}'.") from error
    return float(one - zero), float(zero)


def split_factor(unit: str) -> tuple[float, str]:
    """`0.1℃` as `(0.1, "degC")`."""
    scaled = re.fullmatch(r"(0[.,]0*1)\s*(\D.*)", unit.strip())
    return (float(scaled[1].replace(",", ".")), standard(scaled[2])) if scaled else (1.0, standard(unit))


def to_table_unit(name: str, unit: str) -> tuple[float, float]:
    """`linear_map` to a variable's own unit, also from tenths (`0.1 degC`), a mass of rain and parts of a gas."""
    variable, (factor, unit) = describe(name), split_factor(unit)
    if variable.molar_mass and unit in _PARTS_PER_BILLION:
        return factor * _PARTS_PER_BILLION[unit] * variable.molar_mass / MOLAR_VOLUME, 0.0
    if (variable.unit == "mm" and unit.lower() in _MM_OF_WATER) or (variable.unit == "degC" and unit == "degree"):
        unit = variable.unit
    scale, offset = linear_map(unit, variable.unit)
    return factor * scale, offset


def convert(values: np.ndarray, source: str, target: str) -> np.ndarray:
    scale, offset = linear_map(source, target)
    return values if (scale, offset) == (1.0, 0.0) else values * scale + offset


def conversions(present: Mapping[str, str], wanted: Sequence[str]) -> dict[str, str]:
    """Each variable, given with its unit, that one of the `wanted` units suits, with that unit."""
    chosen = {}
    for unit, name in product(wanted, present):
        with suppress(MeteoError):
            linear_map(present[name], unit)
            chosen[name] = unit
    if unknown := [
        unit for unit in wanted if unit not in chosen.values() and not is_spelling(unit) and unit not in _SPELLINGS
    ]:
        raise UsageError(f"'{unknown[0]}' is not a unit.", "Write it like degF, knot, km/h, inch or inHg.")
    return chosen
