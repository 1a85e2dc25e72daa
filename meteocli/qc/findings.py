"""What the checks found, and the forms that it takes: checked data, a summary, a list."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import Blocks
from meteocli.data.axis import is_daily, step_of
from meteocli.data.blocks import block_length
from meteocli.data.files import PathLike, whole_file
from meteocli.data.flags import Flag
from meteocli.data.kinds import is_grid, place_dims, station_ids
from meteocli.data.times import Span, parse_span
from meteocli.data.variables import describe
from meteocli.errors import UsageError, suggestion
from meteocli.qc import filling
from meteocli.qc.settings import CHECK_NAMES
from meteocli.text import spreadsheet_safe

log = logging.getLogger(__name__)

# Flags are rare, so they are kept as a list. `place` counts stations, or a grid's cells row by row.
FLAG_RECORD = np.dtype([("time", "i4"), ("place", "i4"), ("value", "f4"), ("bits", "i2"), ("delay", "i2")])


@dataclass(frozen=True)
class Findings:
    data: xr.Dataset  # the observations as they came in
    flags: Mapping[str, np.ndarray]  # of FLAG_RECORD
    counts: Mapping[str, np.ndarray]  # values checked at each place
    fitted: int

    def blocks(self, fill: str | None = None, max_gap: Span | None = None) -> Blocks:
        """NAME with bad values masked and perhaps filled, NAME_raw, NAME_qc and NAME_qc_delay."""
        if fill is not None and fill not in filling.METHODS:
            raise UsageError(f"'{fill}' is not a way of filling.", suggestion(fill, filling.METHODS))
        longest = math.inf if max_gap is None else parse_span(max_gap) / step_of(self.data)
        totals = [name for name in self.flags if describe(name).resampling == "total"]
        if fill and totals:
            log.info("Not filled: %s. One step's total says too little about the next.", ", ".join(totals))
        # A gap can be any length, so filling takes whole series.
        dim = place_dims(self.data)[0] if fill else "time"
        names = [str(name) for name, array in self.data.data_vars.items() if dim in array.dims and "time" in array.dims]

        def compute(span: slice) -> dict[str, xr.Variable]:
            variables: dict[str, xr.Variable] = {}
            for name in names:
                if name in self.flags:
                    variables |= self._checked(name, dim, span, None if name in totals else fill, longest)
                else:
                    variables[name] = self.data[name].variable.isel({dim: span})
            return variables

        length = block_length(max(self.data[name].size for name in names) // self.data.sizes[dim])
        return Blocks(self.data.drop_vars(names), dim, length, compute)

    def _checked(self, name: str, dim: str, span: slice, fill: str | None, longest: float) -> dict[str, xr.Variable]:
        whole, flags = self.data[name].variable, self.flags[name]
        raw = whole.isel({dim: span}).values
        raw = raw if raw.dtype.kind == "f" else raw.astype(float)
        index, axis = [flags["time"], *np.unravel_index(flags["place"], whole.shape[1:])], whole.dims.index(dim)
        inside = (index[axis] >= span.start) & (index[axis] < span.stop)
        index[axis] = index[axis] - span.start
        at = tuple(along[inside] for along in index)
        values, bits, delay = raw.copy(), np.zeros(raw.shape, np.int16), np.zeros(raw.shape, np.int16)
        values[at], bits[at], delay[at] = np.nan, flags["bits"][inside], flags["delay"][inside]
        if fill:
            by_place, is_bearing = values.reshape(len(values), -1).T.copy(), describe(name).resampling == "direction"
            guess = filling.estimates(by_place, fill, is_bearing, self.fitted, longest).T.reshape(values.shape)
            filled = np.isnan(values) & ~np.isnan(guess)
            values[filled] = guess[filled]
            bits[filled] |= int(Flag.FILLED)
        unit = {key: value for key, value in whole.attrs.items() if key == "units"}
        return {
            name: xr.Variable(whole.dims, values, whole.attrs),
            f"{name}_raw": xr.Variable(whole.dims, raw, unit),
            f"{name}_qc": xr.Variable(whole.dims, bits),
            f"{name}_qc_delay": xr.Variable(whole.dims, delay),
        }

    def by_variable(self) -> list[dict[str, Any]]:
        """For each variable, how many values were flagged, and by which checks. A value can fail several."""
        used = np.bitwise_or.reduce(np.concatenate([flags["bits"] for flags in self.flags.values()]))
        checks = {flag: check for flag, check in CHECK_NAMES.items() if used & flag}
        return [
            {"variable": name, **_tally(int(self.counts[name].sum()), len(flags))}
            | {check: int(np.count_nonzero(flags["bits"] & int(flag))) for flag, check in checks.items()}
            for name, flags in self.flags.items()
        ]

    def by_station(self, most: int = 8) -> list[dict[str, Any]]:
        """The sensors with the most flags."""
        if is_grid(self.data):
            return []
        sensors = [
            (int(count), name, place)
            for name, flags in self.flags.items()
            for place, count in zip(*np.unique(flags["place"], return_counts=True), strict=True)
        ]
        rows, ids = [], station_ids(self.data)
        for count, name, place in sorted(sensors, key=lambda sensor: -sensor[0])[:most]:
            bits = self.flags[name]["bits"][self.flags[name]["place"] == place]
            tallies = {check: np.count_nonzero(bits & int(flag)) for flag, check in CHECK_NAMES.items()}
            checks = ", ".join(f"{check} {tally:,}" for check, tally in tallies.items() if tally)
            tally = _tally(int(self.counts[name][place]), count)
            rows.append({"station": ids[place], "variable": name, **tally, "checks": checks})
        return rows

    def table(self) -> pd.DataFrame:
        """A row for each flagged value, in order of time and place."""
        flags = np.concatenate(list(self.flags.values()))
        names = np.repeat(list(self.flags), [len(part) for part in self.flags.values()])
        order = np.lexsort((flags["place"], flags["time"]))
        flags, dims = flags[order], place_dims(self.data)
        index = dict(zip(dims, np.unravel_index(flags["place"], [self.data.sizes[dim] for dim in dims]), strict=True))
        labels = dims if is_grid(self.data) else ("station_id", "lat", "lon")
        columns = {"time": self.data["time"].values[flags["time"]]}
        columns |= {label: self.data[label].values[index[str(self.data[label].dims[0])]] for label in labels}
        spelled = {bits: "+".join(CHECK_NAMES[flag] for flag in Flag(int(bits))) for bits in np.unique(flags["bits"])}
        checks = pd.Series(flags["bits"]).map(spelled)
        return pd.DataFrame(columns).assign(variable=names[order], value=flags["value"], checks=checks)

    def write_table(self, path: PathLike) -> None:
        table = self.table()
        table["time"] = np.datetime_as_string(table["time"].to_numpy(), "D" if is_daily(self.data) else "s", "UTC")
        for column in {"station_id", "variable"} & set(table):
            table[column] = table[column].map({text: spreadsheet_safe(text) for text in table[column].unique()})
        with whole_file(path) as scratch:
            table.to_csv(scratch, index=False, lineterminator="\n")


def _tally(values: int, flagged: int) -> dict[str, Any]:
    return {"values": values, "flagged": flagged, "%": 100 * flagged / values if values else None}
