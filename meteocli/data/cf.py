"""The CF attributes that files carry."""

from typing import Any

import numpy as np
import xarray as xr

from meteocli.data.axis import is_daily
from meteocli.data.flags import Flag
from meteocli.data.kinds import unit_of
from meteocli.data.names import COMPONENTS, QUANTILES, split_name
from meteocli.data.variables import describe

COORDINATE_ATTRS: dict[str, dict[str, str]] = {
    "time": {"standard_name": "time", "long_name": "time", "axis": "T"},
    "issue_time": {"standard_name": "forecast_reference_time", "long_name": "newest observation used"},
    "lead": {"standard_name": "forecast_period", "long_name": "lead time"},
    "trained_until": {"long_name": "last observation that the model was fitted or tuned on"},
    "station_id": {"cf_role": "timeseries_id", "long_name": "station identifier"},
    "station_name": {"standard_name": "platform_name", "long_name": "station name"},
    "lat": {"standard_name": "latitude", "long_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "long_name": "longitude", "units": "degrees_east"},
    "elevation": {"standard_name": "surface_altitude", "long_name": "elevation", "units": "m"},
}

WGS84: dict[str, Any] = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
    "crs_wkt": 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]',
}

_CELL_METHODS = {"total": "sum", "max": "maximum", "min": "minimum"}


def cell_method(data: xr.Dataset, name: str) -> str:
    """What a variable's value is of its period."""
    return _CELL_METHODS.get(describe(name).resampling, "mean" if is_daily(data) else "point")


def variable_attrs(data: xr.Dataset, name: str) -> dict[str, Any]:
    """The attributes of a data variable: the table's, overridden by its own."""
    base, suffix = split_name(data, name)
    variable, unit = describe(base), unit_of(data, name)
    attrs: dict[str, Any] = {"long_name": variable.label, "units": unit}
    if suffix == "":
        attrs["standard_name"] = variable.cf_name
        attrs["ancillary_variables"] = f"{name}_qc" if f"{name}_qc" in data else ""
    elif suffix == "_raw":
        attrs["long_name"] += " before quality control"
    elif suffix in QUANTILES:
        attrs["long_name"] += f", {QUANTILES[suffix] * 100:.0f}th percentile"
    elif suffix in COMPONENTS:
        attrs["long_name"] += f", component: {COMPONENTS[suffix]}"
    elif suffix == "_variance":
        attrs = {"long_name": f"kriging variance of {variable.label}", "units": unit and f"({unit})2"}
    elif suffix == "_probability":
        attrs = {"long_name": f"probability of {variable.label}", "units": "1"}
    elif suffix == "_qc_delay":
        attrs = {"long_name": f"time steps until the first flag on {variable.label} was known", "units": "1"}
    elif suffix == "_qc":
        attrs = {
            "long_name": f"quality flags of {variable.label}",
            "flag_masks": np.array(list(Flag), data[name].dtype),
            "flag_meanings": " ".join(str(flag.name).lower() for flag in Flag),
        }
    # These name other variables or dimensions, so a copy from the input may no longer hold.
    stale = ("ancillary_variables", "cell_methods", "coordinates", "grid_mapping")
    attrs |= {key: value for key, value in data[name].attrs.items() if key not in stale}
    return {key: value for key, value in attrs.items() if not (isinstance(value, str) and not value)}


def projection_attrs(crs: Any) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """For a pyproj CRS: the attributes of its grid mapping, and those of its axes, under "Y" and "X"."""
    mapping = crs.to_cf()
    if mapping.get("grid_mapping_name") == "polar_stereographic" and "standard_parallel" in mapping:
        mapping["latitude_of_projection_origin"] = np.copysign(90.0, mapping["standard_parallel"])
    return mapping, {attrs["axis"]: attrs for attrs in crs.cs_to_cf()}
