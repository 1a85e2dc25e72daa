"""What a run needs of the archive that it adds to.

A resampled archive keeps the rows of each series' unfinished period, so that the next run can complete its total.
"""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.data.blocks import block_length, spans
from meteocli.data.kinds import station_ids
from meteocli.data.reading import OPEN_ROWS
from meteocli.data.resampling import Clock, is_sampled

_COLUMNS = {"time": "M8[s]", "station_id": object, "variable": object, "value": float}
_PATIENCE = np.timedelta64(7, "D")  # after which a silent station's period stays unfinished


@dataclass(frozen=True)
class Archive:
    data: xr.Dataset | None  # station observations, if there are any yet
    ids: pd.Index  # this run's stations, along which places count

    @cached_property
    def open_rows(self) -> pd.DataFrame:
        text = (self.data is not None and self.data.encoding.get(OPEN_ROWS)) or ",".join(_COLUMNS)
        rows = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False).astype(_COLUMNS)
        return rows.assign(place=self.ids.get_indexer(rows["station_id"]))

    def values(self, name: str, times: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The archived value at each time and place; NaN if none."""
        times, places = np.broadcast_arrays(times, places)
        found = np.full(times.shape, np.nan)
        if self.data is not None and name in self.data:
            rows = self.data.indexes["time"].get_indexer(times.ravel()).reshape(times.shape)
            columns = pd.Index(station_ids(self.data)).get_indexer(self.ids)[places]
            held = (rows >= 0) & (columns >= 0)
            needed, row = np.unique(rows[held], return_inverse=True)
            found[held] = self.data[name][needed].values[row, columns[held]] if held.any() else []
        return found

    def resumed(
        self, arrays: dict[str, np.ndarray], stamps: np.ndarray, source: Clock
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The new values and their stamps, together with the rows that earlier runs left open."""
        rows = self.open_rows[(self.open_rows["place"] >= 0) & self.open_rows["variable"].isin(list(arrays))]
        if rows.empty:
            return arrays, stamps
        old, new = source.slots(rows["time"].values), source.slots(stamps)
        slots = np.arange(min(old.min(), new[0]), max(old.max(), new[-1]) + 1)
        joined = {}
        for name, array in arrays.items():
            own = (rows["variable"] == name).values
            whole = joined[name] = spill.empty((len(slots), array.shape[1]), array.dtype)
            whole[:] = np.nan
            whole[old[own] - slots[0], rows["place"].values[own]] = rows["value"].values[own]
            for span in spans(len(array), block_length(array.shape[1])):
                np.copyto(whole[new[0] - slots[0] :][span], array[span], where=~np.isnan(array[span]))
        return joined, source.stamps(slots)

    def cut_periods(
        self, name: str, array: np.ndarray, stamps: np.ndarray, source: Clock, target: Clock
    ) -> tuple[np.ndarray, np.ndarray]:
        """The stamps and places of archived results of whose periods the new values hold only one end."""
        ends = np.concatenate([stamps[_first_rows(array)], stamps[::-1][_first_rows(array[::-1])]])
        places = np.tile(np.arange(array.shape[1]), 2)
        periods = _periods(ends, source, target)
        cut = periods == _periods(ends + np.repeat([-1, 1], array.shape[1]) * source.step, source, target)
        cut &= ~self._is_open(name, periods, places, source, target) & ~np.isnan(self.values(name, periods, places))
        return periods[cut], places[cut]

    def _is_open(self, name: str, periods: np.ndarray, places: np.ndarray, source: Clock, target: Clock) -> np.ndarray:
        rows = self.open_rows[self.open_rows["variable"] == name]
        held = pd.MultiIndex.from_arrays([_periods(rows["time"].values, source, target), rows["place"]])
        return pd.MultiIndex.from_arrays([periods, places]).isin(held)

    def _is_closed(self, name: str, periods: np.ndarray, source: Clock, target: Clock) -> np.ndarray:
        """For a period at each place: whether the archive has gone past it, as when an old file is sent again."""
        places = np.arange(len(periods))
        if self.data is None:
            return np.zeros(len(places), bool)
        later = self.data["time"].sel(time=slice(periods.min(), None)).values[:, None]
        reached = np.zeros(len(places), bool)
        for span in spans(len(later), block_length(self.data.sizes["station"] + len(places))):
            reached |= (~np.isnan(self.values(name, later[span], places)) & (later[span] >= periods)).any(axis=0)
        return reached & ~self._is_open(name, periods, places, source, target)

    def left_open(self, arrays: dict[str, np.ndarray], stamps: np.ndarray, source: Clock, target: Clock) -> str:
        """As CSV, the rows of each series' last period, unless that is over."""
        rows = self.open_rows
        parts = [rows[(rows["place"] < 0) | ~rows["variable"].isin(list(arrays))]]
        oldest = stamps[-1] - target.step - _PATIENCE
        recent = np.searchsorted(stamps, oldest)
        stamps = stamps[recent:]
        periods = _periods(np.append(stamps, stamps[-1] + source.step), source, target)
        for name, array in arrays.items():
            if is_sampled(name, target):
                continue
            present = ~np.isnan(array[recent:])
            last = len(stamps) - 1 - present[::-1].argmax(axis=0)
            goes_on = (periods[last] == periods[last + 1]) | _from_midnight(source, target)
            goes_on &= ~self._is_closed(name, periods[last], source, target)
            row, place = np.nonzero(present & (periods[:-1, None] == periods[last]) & goes_on)
            values = stamps[row], self.ids[place], name, array[recent + row, place].astype(float)
            parts.append(pd.DataFrame(dict(zip(_COLUMNS, values, strict=True))))
        rows = pd.concat(parts)[list(_COLUMNS)].sort_values(list(_COLUMNS))
        rows = rows[rows["time"] >= oldest]
        return rows.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S", float_format="%.9g") if len(rows) else ""


def _first_rows(array: np.ndarray) -> np.ndarray:
    """The row of each column's first value; 0 if it has none."""
    rows = np.zeros(array.shape[1], int)
    for span in reversed(spans(len(array), block_length(array.shape[1]))):
        present = ~np.isnan(array[span])
        rows = np.where(present.any(axis=0), span.start + present.argmax(axis=0), rows)
    return rows


def _from_midnight(source: Clock, target: Clock) -> bool:
    """Whether the row at 00:00 both opens a day's mean and closes the total of the day before."""
    return target.daily and not source.daily and target.day_ends == "24:00"


def _periods(times: np.ndarray, source: Clock, target: Clock) -> np.ndarray:
    if target.daily and not source.daily:
        times = target.dates(times + np.timedelta64(int(_from_midnight(source, target)), "s"))
    return target.stamps(target.slots(times))
