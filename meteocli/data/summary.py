"""What a data set holds, in words and numbers."""

from typing import Any

import numpy as np
import xarray as xr

from meteocli.data.axis import is_daily, step_of, zone_of
from meteocli.data.blocks import Blocks
from meteocli.data.flags import Flag
from meteocli.data.kinds import is_forecast, is_grid, kind_name, place_dims, station_ids, unit_of
from meteocli.data.names import QC_SUFFIXES, split_name, weather_names
from meteocli.data.times import format_span, format_time
from meteocli.data.units import symbol
from meteocli.errors import listing


def summarise(data: xr.Dataset) -> dict[str, str]:
    daily, along = is_daily(data), "issue_time" if is_forecast(data) else "time"
    first, last = (format_time(time, daily) for time in data[along].values[[0, -1]])
    facts = {"kind": kind_name(data)}
    facts["issued" if is_forecast(data) else "times"] = (
        f"{first} to {last}{'' if daily else ' UTC'} ({data.sizes[along]:,})"
    )
    facts |= {"step": format_span(step_of(data)), "zone": zone_of(data)}
    if is_forecast(data):
        leads = data["lead"].values
        facts["leads"] = f"{format_span(leads[0])} to {format_span(leads[-1])} ({len(leads)})"
        facts |= {
            name.replace("_", " "): str(data.attrs[name]) for name in ("model", "test_from") if name in data.attrs
        }
        if "trained_until" in data.coords and data["trained_until"].notnull().any():
            facts["trained until"] = format_time(np.nanmax(data["trained_until"].values), daily)
    if is_grid(data):
        facts["cells"] = " × ".join(f"{data.sizes[dim]:,} {dim}" for dim in place_dims(data))
    else:
        facts["stations"] = f"{data.sizes['station']:,}: {listing(station_ids(data), 8)}"
    for name in ("lat", "lon", "elevation"):
        if name in data.coords and data[name].notnull().any():
            facts[name] = f"{float(data[name].min()):g} to {float(data[name].max()):g}"
    return facts


def variable_rows(data: xr.Dataset) -> list[dict[str, Any]]:
    """Each variable's coverage and range, read a block at a time."""
    weather = weather_names(data)
    parts = {str(name): split_name(data, str(name)) for name in data.data_vars}
    names = [name for name, (base, suffix) in parts.items() if base in weather and suffix not in QC_SUFFIXES]
    sums = {name: np.zeros(4) for name in names}  # present, total, flagged, filled
    extremes = dict.fromkeys(names, (np.nan, np.nan))
    for _, block in Blocks.of(data):
        for name in names:
            values = block[name].values
            flags = block[f"{name}_qc"].values if f"{name}_qc" in block else np.zeros(1, int)
            flagged, filled = (np.count_nonzero(flags & bits) for bits in (~int(Flag.FILLED), int(Flag.FILLED)))
            sums[name] += np.count_nonzero(~np.isnan(values)), np.nansum(values, dtype=float), flagged, filled
            low, high = extremes[name]
            extremes[name] = np.fmin(low, np.fmin.reduce(values, None)), np.fmax(high, np.fmax.reduce(values, None))
    rows = []
    for name in names:
        present, total, *counts = sums[name].tolist()
        unit = "" if name.endswith("_probability") else symbol(data[name].attrs.get("units", unit_of(data, name)))
        row: dict[str, Any] = {"variable": name, "unit": unit, "present": f"{present / data[name].size:.1%}"}
        row |= {
            "min": float(extremes[name][0]),
            "mean": total / present if present else None,
            "max": float(extremes[name][1]),
        }
        rows.append(row | ({"flagged": int(counts[0]), "filled": int(counts[1])} if f"{name}_qc" in data else {}))
    return rows
