"""What the checks found, and the forms that it takes: checked data, a summary, a list."""

import logging
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import Blocks, spill
from meteocli.data.axis import is_daily, step_of
from meteocli.data.blocks import block_length, spans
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
_ROW_VALUES = 20  # a row of the table takes as much room as so many values


def flags_within(flags: np.ndarray, span: slice) -> np.ndarray:
    """Of flags in order of time."""
    return flags[bisect_left(flags["time"], span.start) : bisect_left(flags["time"], span.stop)]


def in_order(parts: Sequence[np.ndarray], times: int) -> np.ndarray:
    """Lists of flags that are each in order of time, as one."""
    joined, done = spill.empty((sum(map(len, parts)),), FLAG_RECORD), 0
    for span in spans(times, block_length(len(joined) // times)):
        flags = np.concatenate([flags_within(part, span) for part in parts])
        joined[done : done + len(flags)] = flags[np.argsort(flags["time"], kind="stable")]
        done += len(flags)
    return joined


@dataclass(frozen=True)
class Findings:
    data: xr.Dataset  # the observations as they came in
    flags: Mapping[str, np.ndarray]  # of FLAG_RECORD, in order of time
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
        names = [str(name) for name, array in self.data.data_vars.items() if "time" in array.dims]
        length = block_length(max(self.data[name].size for name in names) // self.data.sizes["time"])
        fillers = {
            name: filling.Filler.prepared(
                fill, describe(name).resampling == "direction", longest, partial(self._sound, name),
                spans(self.data.sizes["time"], length), len(self.counts[name]), self.fitted,
            )
            for name in self.flags
            if fill and name not in totals
        }  # fmt: skip

        def compute(span: slice) -> dict[str, xr.Variable]:
            if fillers and (span.start % length or span.stop < min(span.start + length, self.data.sizes["time"])):
                whole = spans(self.data.sizes["time"], length)[span.start // length]  # gaps are known by block
                within = slice(span.start - whole.start, span.stop - whole.start)
                return {name: array.isel(time=within) for name, array in compute(whole).items()}
            variables: dict[str, xr.Variable] = {}
            for name in names:
                if name in self.flags:
                    variables |= self._checked(name, span, fillers.get(name), span.start // length)
                else:
                    variables[name] = self.data[name].variable.isel(time=span)
            return variables

        return Blocks(self.data.drop_vars(names), "time", length, compute)

    def _raw(self, name: str, span: slice) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The values as `time, place`, their flags, and where those are."""
        raw, flags = self.data[name].variable[span].values, flags_within(self.flags[name], span)
        raw = raw if raw.dtype.kind == "f" else raw.astype(float)
        return raw.reshape(len(raw), -1), flags, (flags["time"] - span.start, flags["place"])

    def _sound(self, name: str, span: slice) -> np.ndarray:
        raw, _, at = self._raw(name, span)
        values = raw.copy()
        values[at] = np.nan
        return values

    def _checked(self, name: str, span: slice, filler: filling.Filler | None, block: int) -> dict[str, xr.Variable]:
        whole, (raw, flags, at) = self.data[name].variable, self._raw(name, span)
        values, bits, delay = raw.copy(), np.zeros(raw.shape, np.int16), np.zeros(raw.shape, np.int16)
        values[at], bits[at], delay[at] = np.nan, flags["bits"], flags["delay"]
        if filler:
            guess = filler.estimates(values.T.copy(), block, span.start).T
            filled = np.isnan(values) & ~np.isnan(guess)
            values[filled] = guess[filled]
            bits[filled] |= int(Flag.FILLED)
        values, raw, bits, delay = (array.reshape(-1, *whole.shape[1:]) for array in (values, raw, bits, delay))
        unit = {key: value for key, value in whole.attrs.items() if key == "units"}
        return {
            name: xr.Variable(whole.dims, values, whole.attrs),
            f"{name}_raw": xr.Variable(whole.dims, raw, unit),
            f"{name}_qc": xr.Variable(whole.dims, bits),
            f"{name}_qc_delay": xr.Variable(whole.dims, delay),
        }

    def by_variable(self) -> list[dict[str, Any]]:
        """For each variable, how many values were flagged, and by which checks. A value can fail several."""
        found = {name: _by_check(_parts(flags)) for name, flags in self.flags.items()}
        checks = [check for check in CHECK_NAMES.values() if any(tallies[check] for tallies in found.values())]
        return [
            {"variable": name, **_tally(int(self.counts[name].sum()), len(flags))}
            | {check: found[name][check] for check in checks}
            for name, flags in self.flags.items()
        ]

    def by_station(self, most: int = 8) -> list[dict[str, Any]]:
        """The sensors with the most flags."""
        if is_grid(self.data):
            return []
        rows, ids, names = [], station_ids(self.data), list(self.flags)
        counts = np.zeros((len(names), len(ids)), int)
        for own, flags in zip(counts, self.flags.values(), strict=True):
            own += sum(np.bincount(part["place"], minlength=len(ids)) for part in _parts(flags))
        for sensor in np.argsort(-counts.ravel(), kind="stable")[: min(most, np.count_nonzero(counts))]:
            name, place = names[sensor // len(ids)], sensor % len(ids)
            tallies = _by_check(part[part["place"] == place] for part in _parts(self.flags[name]))
            checks = ", ".join(f"{check} {tally:,}" for check, tally in tallies.items() if tally)
            tally = _tally(int(self.counts[name][place]), int(counts.flat[sensor]))
            rows.append({"station": ids[place], "variable": name, **tally, "checks": checks})
        return rows

    def table(self, span: slice | None = None) -> pd.DataFrame:
        """A row for each flagged value, or each in a `span` of steps, in order of time and place."""
        parts = [flags_within(flags, span) if span else flags for flags in self.flags.values()]
        flags, names = np.concatenate(parts), np.repeat(list(self.flags), [len(part) for part in parts])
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
        times, daily = self.data.sizes["time"], is_daily(self.data)
        with whole_file(path) as scratch:
            for span in spans(times, block_length(_ROW_VALUES * sum(map(len, self.flags.values())) // times)):
                table = self.table(span)
                table["time"] = np.datetime_as_string(table["time"].to_numpy(), "D" if daily else "s", "UTC")
                for column in {"station_id", "variable"} & set(table):
                    table[column] = table[column].map({text: spreadsheet_safe(text) for text in table[column].unique()})
                table.to_csv(scratch, mode="a", header=not span.start, index=False, lineterminator="\n")


def _parts(flags: np.ndarray) -> Iterator[np.ndarray]:
    return (flags[span] for span in spans(len(flags), block_length(1)))


def _by_check(parts: Iterator[np.ndarray]) -> dict[str, int]:
    tallies = dict.fromkeys(CHECK_NAMES.values(), 0)
    for flags in parts:
        for flag, check in CHECK_NAMES.items():
            tallies[check] += int(np.count_nonzero(flags["bits"] & int(flag)))
    return tallies


def _tally(values: int, flagged: int) -> dict[str, Any]:
    return {"values": values, "flagged": flagged, "%": 100 * flagged / values if values else None}
