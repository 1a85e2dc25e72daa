"""Writing long CSV: a row for each time and place that has a value."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import xarray as xr

from meteocli.data.axis import is_daily
from meteocli.data.blocks import Blocks
from meteocli.data.kinds import is_forecast, is_grid, place_dims, station_ids, valid_times
from meteocli.data.names import DATA_AGE
from meteocli.data.times import HOUR
from meteocli.text import spreadsheet_safe


def write_csv(blocks: Blocks, path: Path) -> None:
    daily = is_daily(blocks.frame)
    ids = [] if is_grid(blocks.frame) else station_ids(blocks.frame)
    quoted = any(mark in station for station in ids for mark in ',"\r\n')
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    with path.open("w", newline="", encoding="utf-8") as file:
        for span, block in blocks:
            table = long_table(block, daily)
            if span.start == 0:
                csv.writer(file, lineterminator="\n").writerow(map(spreadsheet_safe, table.column_names))
                file.flush()
            pyarrow.csv.write_csv(table, file.buffer, options)


def long_table(
    block: xr.Dataset, daily: bool, labels: Sequence[str] = (), spell: Callable[[str], str] = spreadsheet_safe
) -> pa.Table:
    """`labels` are further coordinates to show, and `spell` writes a station's id."""
    dims = (*(("issue_time", "lead") if is_forecast(block) else ("time",)), *place_dims(block))
    sizes = {dim: block.sizes[dim] for dim in dims}
    names = [str(name) for name in block.data_vars if not str(name).endswith("_qc_delay")]
    names.sort(key=lambda name: name == DATA_AGE)
    measured = [block[name].notnull().values for name in names if block[name].dtype.kind == "f" and name != DATA_AGE]
    rows = dict(zip(dims, np.nonzero(np.logical_or.reduce(measured)), strict=True))

    def column(array: xr.Variable) -> pa.Array:
        positions = np.ravel_multi_index([rows[str(dim)] for dim in array.dims], [sizes[str(d)] for d in array.dims])
        return pa.array(array.values.ravel(), from_pandas=True).take(positions)

    def stamps(along: tuple[str, ...], times: np.ndarray) -> pa.Array:
        return column(xr.Variable(along, np.datetime_as_string(times, "D" if daily else "s", "UTC")))

    if is_forecast(block):
        columns = {
            "issue_time": stamps(("issue_time",), block["issue_time"].values),
            "valid_time": stamps(("issue_time", "lead"), valid_times(block)),
            "lead_hours": column(xr.Variable("lead", block["lead"].values / HOUR.to_timedelta64())),
        }
    else:
        columns = {"time": stamps(("time",), block["time"].values)}
    if not is_grid(block):
        columns["station_id"] = column(xr.Variable("station", [spell(s) for s in station_ids(block)]))
    places = [name for name in ("y", "x", "lat", "lon", *labels) if name in block.coords]
    return pa.table(columns | {name: column(block[name].variable) for name in (*places, *names)})
