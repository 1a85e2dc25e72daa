"""Which of a data set's variables are weather, and which only accompany one."""

from collections.abc import Sequence

import xarray as xr

from meteocli.errors import MeteoError, suggestion

QUANTILES = {"_p10": 0.1, "_p90": 0.9}
QC_SUFFIXES = ("_raw", "_qc", "_qc_delay")
# They add up to a forecast, in this order.
COMPONENTS = {"_part_mean": "recent mean", "_part_seasonal": "seasonal part"}
COMPONENTS |= {f"_part_trend{number}": f"trend {number}" for number in range(1, 7)}
SUFFIXES = (*QC_SUFFIXES, *QUANTILES, *COMPONENTS, "_variance", "_probability")
DATA_AGE = "data_age"


def split_name(data: xr.Dataset, name: str) -> tuple[str, str]:
    """`temperature_p10` as `("temperature", "_p10")`; a variable in its own right has no suffix."""
    for suffix in SUFFIXES:
        if name.endswith(suffix) and name.removesuffix(suffix) in data.data_vars:
            return name.removesuffix(suffix), suffix
    return name, ""


def weather_names(data: xr.Dataset) -> list[str]:
    """The observed or forecast quantities, without their flags, raw values, quantiles and the like."""
    series_dim = "lead" if "lead" in data.dims else "time"
    names = [str(name) for name, array in data.data_vars.items() if series_dim in array.dims and array.ndim > 1]
    return [name for name in names if not split_name(data, name)[1] and name != DATA_AGE]


def names_with_components(data: xr.Dataset) -> list[str]:
    return [name for name in weather_names(data) if all(name + suffix in data for suffix in COMPONENTS)]


def with_companions(data: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """Only these variables, each with whatever accompanies it."""
    return data.drop_vars([name for name in data.data_vars if split_name(data, str(name))[0] not in names])


def require_names(data: xr.Dataset, names: Sequence[str]) -> list[str]:
    """`names` without repeats, once each is known to be in the data."""
    present = weather_names(data)
    for name in names:
        if name not in present:
            raise MeteoError(f"The data has no variable '{name}'.", suggestion(name, present))
    return list(dict.fromkeys(names))


def default_name(data: xr.Dataset, option: str) -> str:
    """The variable meant when none is named: temperature, or the only one."""
    present = weather_names(data)
    if "temperature" in present:
        return "temperature"
    if len(present) == 1:
        return present[0]
    raise MeteoError(f"The data has no temperature, so name a variable with {option}.", suggestion("", present))
