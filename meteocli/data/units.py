"""Unit conversion, on UDUNITS."""

import numpy as np

from meteocli.errors import MeteoError

# Spellings that UDUNITS lacks or takes for something else (to it, C is a coulomb and mb a millibarn).
_SPELLINGS = {
    "degC": ("c", "°c", "ºc", "℃", "degc", "deg c", "deg_c", "celsius"),
    "degF": ("f", "°f", "ºf", "℉", "degf", "deg f", "deg_f", "fahrenheit"),
    "K": ("k", "kelvin"),
    "hPa": ("mb", "mbar", "hpa"),
    "inHg": ("inhg",),
    "m s-1": ("m/s", "m s**-1", "mps"),
    "km h-1": ("km/h", "kmh", "kph"),
    "mile h-1": ("mph",),
    "knot": ("kt", "kts", "kn", "knots"),
    "degree": ("deg", "°", "degrees"),
    "%": ("percent",),
    "inch": ("in", "inches"),
    "ug m-3": ("ug/m3", "µg/m³", "μg/m³", "µg/m3", "μg/m3"),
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


def standard(unit: str) -> str:
    """The CF spelling of a unit as people write it."""
    return _STANDARD.get(unit.strip().lower(), unit.strip())


def symbol(unit: str) -> str:
    """A unit as tables and figures show it."""
    return _SYMBOLS.get(unit, unit)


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


def convert(values: np.ndarray, source: str, target: str) -> np.ndarray:
    scale, offset = linear_map(source, target)
    return values if (scale, offset) == (1.0, 0.0) else values * scale + offset
