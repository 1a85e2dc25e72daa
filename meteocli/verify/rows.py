"""The result of `evaluate` as rows, for tables and scripts."""

from typing import Any

import numpy as np
import xarray as xr

from meteocli.data.times import HOUR
from meteocli.verify.request import GROUPINGS
from meteocli.verify.scores import SCORES, score_of

Row = dict[str, Any]
GROUP_COLUMNS = ("lead_hours", "station_id", "station_name", "hour", "day", "month", "year")


def score_columns(scores: xr.Dataset) -> list[str]:
    """The scores that a result holds, without their intervals and differences."""
    return [str(name) for name in scores.data_vars if f"{name}_low" in scores and "other" not in scores[name].dims]


def score_rows(scores: xr.Dataset) -> list[Row]:
    """A row for each variable, group and forecast that has cases. Counts of those left out go with ungrouped rows."""
    dims = ["variable", *_groups(scores), "forecast"]
    where = dict(zip(dims, np.nonzero(scores["n"].transpose(*dims).values), strict=True))
    names = score_columns(scores)
    plain = ["n", *names, "winner", *(f"{name}_{end}" for name in names for end in ("low", "high")), "units", "file"]
    columns = _keys(scores, where) | {name: _at(scores[name], where) for name in plain}
    if not _groups(scores):
        columns["left_out"] = _at(scores["left_out"].sum("reason"), where)
        columns |= {
            f"left_out_{why}": _at(scores["left_out"].sel(reason=why), where) for why in scores["reason"].values
        }
    return _transposed(columns)


def difference_rows(scores: xr.Dataset) -> list[Row]:
    """A row for each pair of forecasts and each score compared. `better` names one only if the difference is real."""
    dims = ["variable", *_groups(scores), "forecast", "other"]
    count = scores.sizes["forecast"]
    rows: list[Row] = []
    for name in (name for name in score_columns(scores) if f"{name}_difference" in scores):
        known = scores[f"{name}_difference"].transpose(*dims).notnull().values & ~np.tri(count, dtype=bool)
        where = dict(zip(dims, np.nonzero(known), strict=True))
        columns = _keys(scores, where) | {"score": [name] * int(known.sum())}
        for column, suffix in (("difference", ""), ("low", "_low"), ("high", "_high")):
            columns[column] = _at(scores[f"{name}_difference{suffix}"], where)
        for row in _transposed(columns):
            side = (row["low"] > 0) - (row["high"] < 0)
            better = {1: row["forecast"], -1: row["other"]}.get(side * SCORES[str(score_of(name))].sign)
            rows.append(row | {"real": bool(side), "better": better})
    variables = scores["variable"].values.tolist()
    return sorted(rows, key=lambda row: variables.index(row["variable"]))


def _groups(scores: xr.Dataset) -> list[str]:
    return [str(dim) for dim in scores["n"].dims if dim in GROUPINGS]


def _keys(scores: xr.Dataset, where: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    keys: dict[str, list[Any]] = {}
    for dim in ("forecast", "other", "variable"):
        if dim in where:
            keys[dim] = _at(scores[dim], where)
    for dim in _groups(scores):
        if dim == "lead":
            hours = _at(scores["lead"] / HOUR.to_timedelta64(), where)
            keys["lead_hours"] = [int(lead) if lead.is_integer() else lead for lead in hours]
        elif dim == "station":
            keys["station_id"] = _at(scores["station"], where)
            if "station_name" in scores.coords:
                keys["station_name"] = _at(scores["station_name"], where)
        else:
            keys[dim] = _at(scores[dim].dt.strftime("%Y-%m-%d") if dim == "day" else scores[dim], where)
    return keys


def _at(array: xr.DataArray, where: dict[str, np.ndarray]) -> list[Any]:
    return array.values[tuple(where[str(dim)] for dim in array.dims)].tolist()


def _transposed(columns: dict[str, list[Any]]) -> list[Row]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
