"""What one run was asked for, and the pieces into which every reader turns its file."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import spill
from meteocli.errors import MeteoError
from meteocli.ingest.summary import Summary


class AmbiguousError(MeteoError):
    """A doubt that only the user can settle. It stops the run, where a broken file is only skipped."""


@dataclass
class Job:
    mapping: dict[str, tuple[str, str]] = field(default_factory=dict)  # column: variable, unit
    wanted: tuple[str, ...] = ()
    zone: str | None = None
    lead: np.timedelta64 | None = None
    encoding: str | None = None
    date_order: str | None = None
    listed: frozenset[str] = frozenset()  # the ids of known stations
    summary: Summary = field(default_factory=Summary)
    # What the readers learn on the way.
    zone_is_assumed: bool = False  # neither --tz nor some file said that its stamps are UTC
    positions: list[pd.DataFrame] = field(default_factory=list)
    attrs: dict[str, dict[str, Any]] = field(default_factory=dict)  # of variables outside the table
    file_attrs: dict[str, str] = field(default_factory=dict)
    trained_until: list[pd.Series] = field(default_factory=list)
    headers: dict[str, None] = field(default_factory=dict)
    matched: set[str] = field(default_factory=set)  # the --map columns and --var patterns that found something

    def blank(self) -> "Job":
        """The same request, with nothing learnt."""
        asked = self.mapping, self.wanted, self.zone, self.lead, self.encoding, self.date_order, self.listed
        return Job(*asked, Summary(self.summary.strict))

    def absorb(self, later: "Job") -> None:
        """Add what was learnt from later files."""
        self.summary.absorb(later.summary)
        self.zone_is_assumed |= later.zone_is_assumed
        self.positions += later.positions
        self.attrs |= {name: attrs | self.attrs.get(name, {}) for name, attrs in later.attrs.items()}
        self.file_attrs = later.file_attrs | self.file_attrs
        self.trained_until += later.trained_until
        self.headers |= later.headers
        self.matched |= later.matched


@dataclass
class Piece:
    """Some rows of one file. Values are `row, 1` with a place for each row, or `row, place`."""

    source: str
    time: np.ndarray  # datetime64[s] on the clock of `zone`; for forecasts, the issue time
    values: dict[str, np.ndarray]
    ids: list[str]  # empty for a grid, or where the file names no station
    place: np.ndarray  # positions in `ids` or in the grid: `row, 1` or `1, place`
    zone: str = "UTC"
    lead: np.ndarray | None = None
    grid: xr.Dataset | None = None
    dated: bool = False  # the stamps have no time of day
    instants: bool = False  # a stamp at midnight is a moment, never the label of a day
    date_order: str = ""  # "dmy" or "mdy" where the dates show it; "?" where they were read day first on trial
    month_first: np.ndarray | None = None  # `time`, should that trial fail
    step: np.timedelta64 | None = None  # where the format fixes it

    def rows(self, keep: np.ndarray) -> "Piece":
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        return replace(
            self,
            time=self.time[keep],
            values={name: spill.taken(array, kept) for name, array in self.values.items()},
            place=self.place[keep] if len(self.place) == len(keep) else self.place,
            lead=None if self.lead is None else self.lead[keep],
            month_first=None if self.month_first is None else self.month_first[keep],
        ).stowed()

    def stowed(self) -> "Piece":
        """With its arrays moved to disk, if memory is short. Whatever replaces one calls this."""
        self.time, self.place = spill.kept(self.time), spill.kept(self.place)
        self.lead, self.month_first = (
            None if own is None else spill.kept(own) for own in (self.lead, self.month_first)
        )
        self.values = {name: spill.kept(array) for name, array in self.values.items()}
        return self

    @property
    def row_places(self) -> np.ndarray:
        """A place for each row; the first, where a row holds many."""
        return np.broadcast_to(self.place[:, 0], self.time.shape)
