"""A table's rows as pieces: a time, a station and values."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from meteocli.data.times import parse_span
from meteocli.data.variables import describe
from meteocli.errors import MeteoError, listing
from meteocli.ingest.cells import labels
from meteocli.ingest.columns import EACH_STATION, Field, assign_roles, checked_name, choose_fields, mapped
from meteocli.ingest.formats import Format
from meteocli.ingest.headers import key, split_unit, variable_named
from meteocli.ingest.job import AmbiguousError, Job, Piece
from meteocli.ingest.layouts import PLACE_ROLES
from meteocli.ingest.row_times import RowTimes
from meteocli.ingest.station_list import parse_degrees, position_table
from meteocli.ingest.summary import EMPTY, TEXT, UNUSED
from meteocli.ingest.table import UNREAD_ROWS, Batch, Table
from meteocli.ingest.values import check_usual_unit, in_table_unit, parse_numbers

_UNNAMED = (["value"], ["y"])  # a lone column that does not say what it holds
_LATEST_SITES = 50  # a ship has a position for each row


@dataclass
class Records:
    """Reads a table in any of three shapes: a column a variable, a column a station, or one column of values."""

    source: str
    table: Table
    format: Format
    job: Job
    used: dict[str, Field] = field(default_factory=dict)
    rows_read: int = 0
    unread_example: str = ""

    def __post_init__(self) -> None:
        headers = self.table.headers
        self.roles, self.columns = assign_roles(headers, self.format.columns, self.job)
        self.times = RowTimes(self.source, self.table, self.format, self.job, self.roles)
        self.columns = [i for i in self.columns if i not in self.roles.values()]
        self.wide = self._columns_are_stations()
        if "variable" in self.roles and not self.wide and "value" not in self.roles:
            self.columns.append(self.roles.pop("variable"))
        for role, i in self.roles.items():
            self.job.summary.column(headers[i] or f"column {i + 1}", self.times.reading(role))
        if "value" in self.roles:
            self.columns = [self.roles["value"]]
        for i in sorted(set(range(len(headers))) - {*self.roles.values(), *self.columns}):
            if headers[i]:
                self.job.summary.column(headers[i], UNUSED)
        if "variable" in self.roles:
            self.fields: list[Field | None] = []
        elif self.wide or (self._one_variable_is_named() and [key(headers[i]) for i in self.columns] in _UNNAMED):
            self.fields = [self._field_named_by_user()]
        else:
            self.fields = self._choose([headers[i] for i in self.columns])
        if self.table.decimal == ".":
            first_row = dict(enumerate(self.table.first_row))
            numeric = [i for i in self.columns if re.fullmatch(r"[-+\d.]*", first_row.get(i, ""))]
            if not self.wide or numeric == self.columns:  # stations' columns are joined, so they take one type
                self.table.numeric.update(numeric)

    def pieces(self) -> list[Piece]:
        pieces = [piece.stowed() for batch in self.table.batches for piece in self._read(batch)]
        parts = defaultdict(list)
        for piece in pieces:
            for name, values in piece.values.items():
                parts[name].append(values)
        for name, used in self.used.items():
            if used.assumed and parts[name]:
                check_usual_unit(used, parts[name], self.source, self.job.summary)
        return pieces

    def _choose(self, headers: list[str]) -> list[Field | None]:
        return choose_fields(headers, self.format.columns, self.job, self.source)

    def _columns_are_stations(self) -> bool:
        if {"station_id", "value", "lat"} & set(self.roles) or not self.columns:
            return False
        names = [self.table.headers[i] for i in self.columns]
        listed = {name.lstrip("0").casefold() for name in self.job.listed}
        if sum(name.lstrip("0").casefold() in listed for name in names) * 2 > len(names):
            return True
        if any(variable_named(split_unit(name)[0]) or mapped(name, self.job) for name in names):
            return False
        if "variable" in self.roles or self.format.columns:
            return "variable" in self.roles
        if self._one_variable_is_named():
            hinted = any(variable_named(split_unit(name)[0], loosely=True) for name in names)
            return not hinted and [key(name) for name in names] not in _UNNAMED
        return len(names) > 1 and all(re.match(r"[A-Z]?\d{3}", name) for name in names)

    def _one_variable_is_named(self) -> bool:
        return len(self.job.wanted) == 1 and bool(
            variable_named(self.job.wanted[0].replace("*", "x").partition(":")[0])
        )

    def _field_named_by_user(self) -> Field:
        if len(self.job.wanted) != 1:
            examples = listing((self.table.headers[i] for i in self.columns), 3)
            raise AmbiguousError(
                f"The columns of {self.source} are stations ({examples}), and it does not say what was measured.",
                "Name the variable, like --var ozone or --var temperature:degF",
            )
        wanted = self.job.wanted[0]
        name, _, unit = wanted.partition(":")
        self.job.matched.add(wanted)
        header = EACH_STATION if self.wide else self.table.headers[self.columns[0]]
        return Field(checked_name(name, unit, f"--var {wanted}"), unit, header=header)

    def _read(self, batch: Batch) -> Iterator[Piece]:
        piece = self.times.piece(batch)
        if not self.rows_read and self._id_counts_rows(batch, piece):
            header = self.table.headers[self.roles.pop("station_id")]
            self.job.summary.columns.pop((header, "station id"), None)
            self.job.summary.column(header, UNUSED)
        readable = ~np.isnat(piece.time)
        if self.wide:
            piece.ids = [self.table.headers[i] for i in self.columns]
            piece.place = np.arange(len(piece.ids))[None]
        else:
            piece.ids, place = self._stations(batch)
            piece.place = place[:, None]
            readable &= place >= 0
        if not readable.all():
            self._report_unread([cells.filter(~readable) for cells in batch])
            batch = [cells.filter(readable) for cells in batch]
            yield from self._read(batch) if readable.any() else ()
            return
        if not len(piece.time):
            return
        self.rows_read += len(piece.time)
        if self.format.step:
            piece.step = parse_span(self.format.step).to_timedelta64().astype("m8[s]")
        self._note_positions(piece, batch)
        if "variable" not in self.roles:
            groups = [self.columns] if self.wide else [[i] for i in self.columns]
            for chosen, columns in zip(self.fields, groups, strict=True):
                piece.values |= self._values(chosen, _stacked(batch, columns), len(columns))
            yield piece
            return
        names, which = self._variables(batch)
        stacked = _stacked(batch, self.columns)
        for number, chosen in enumerate(self._choose(names) if "unit" not in self.roles else self._each(names)):
            if chosen:
                rows = which == number
                cells = stacked.filter(np.tile(rows, len(self.columns)))
                yield replace(piece.rows(rows), values=self._values(chosen, cells, len(self.columns)))

    def _id_counts_rows(self, batch: Batch, piece: Piece) -> bool:
        """A column called `id` that differs in every row, as the time does, is no station."""
        if "station_id" not in self.roles or key(self.table.headers[self.roles["station_id"]]) != "id":
            return False
        return 2 < len(piece.time) == len(batch[self.roles["station_id"]].unique()) == len(np.unique(piece.time))

    def _each(self, names: list[str]) -> list[Field | None]:
        """With a unit in each row, one variable may come in several."""
        return [self._choose([name])[0] for name in names]

    def _variables(self, batch: Batch) -> tuple[list[str], np.ndarray]:
        names = batch[self.roles["variable"]]
        if "unit" in self.roles:
            names = pc.coalesce(pc.binary_join_element_wise(names, " (", batch[self.roles["unit"]], ")", ""), names)
        found, which = labels(names)
        if len(found) > 500:
            header = self.table.headers[self.roles["variable"]]
            raise MeteoError(f"'{header}' in {self.source} names over 500 variables.", f"Try --map {header}=ignored")
        return found, which

    def _values(self, chosen: Field | None, cells: pa.Array, columns: int) -> dict[str, np.ndarray]:
        """`cells` holds that many columns, one after another."""
        if not chosen:
            return {}
        raw, unread = parse_numbers(cells, self.table.decimal, chosen.name)
        summary = self.job.summary
        if len(unread):
            is_text = not describe(chosen.name).unit and len(unread) > np.count_nonzero(~np.isnan(raw))
            if is_text and chosen.name not in self.used:
                summary.column(chosen.header, TEXT)
                self.fields = [None if other is chosen else other for other in self.fields]
                return {}
            summary.loss("Unread values", len(unread), f"'{unread[0]}' under {chosen.header} in {self.source}")
        values = in_table_unit(raw, chosen, summary)
        if np.isnan(values).all():
            summary.column(chosen.header, EMPTY)
        else:
            self.used[chosen.name] = chosen
            summary.column(chosen.header, str(chosen))
        return {chosen.name: values.reshape(columns, -1).T}

    def _stations(self, batch: Batch) -> tuple[list[str], np.ndarray]:
        facts = self.table.facts
        if "station_id" in self.roles:
            ids, place = labels(batch[self.roles["station_id"]])
            digits = self.format.id_digits
            return [name.zfill(digits) for name in ids] if digits else ids, place
        if "lat" in self.roles and "lon" in self.roles:
            lat, lon = (parse_degrees(batch[self.roles[role]]) for role in ("lat", "lon"))
            place, points = pd.factorize(lat + 1j * lon)
            return [f"{point.real:.10g},{point.imag:.10g}" for point in points], place
        name = facts.get("station_id") or facts.get("station_name")
        name = name or ",".join(facts[role] for role in ("lat", "lon") if role in facts)
        return [name] if name else [], np.zeros(len(batch[0]), np.int32)

    def _note_positions(self, piece: Piece, batch: Batch) -> None:
        """Each position that a station has in these rows, at the times of its first and last rows there."""
        roles = [role for role in PLACE_ROLES[1:] if role in self.roles or role in self.table.facts]
        if self.wide or not roles or not piece.ids:
            return
        keys = {"place": piece.row_places} | {role: batch[self.roles[role]] for role in roles if role in self.roles}
        groups = pa.table(keys | {"time": piece.time}).group_by(list(keys), use_threads=False)
        sites = groups.aggregate([("time", "min"), ("time", "max")])
        place, first, last = (sites[name].to_numpy() for name in ("place", "time_min", "time_max"))
        kept = np.flatnonzero(pd.Series(last).groupby(place).rank(method="first", ascending=False) <= _LATEST_SITES)
        rows = np.tile(kept, 2)
        cells = {role: pa.array([self.table.facts.get(role, "")] * len(rows)) for role in roles}
        cells |= {role: sites[role].combine_chunks().take(rows) for role in roles if role in self.roles}
        table = position_table([piece.ids[i] for i in place[rows]], cells, self.table)
        self.job.positions.append(table.assign(since=np.concatenate([first[kept], last[kept]])))

    def _report_unread(self, batch: Batch) -> None:
        """Empty rows and repeats of the header are no loss."""
        names = [key(split_unit(header)[0]) for header in self.table.headers]
        filled = np.sum([cells.is_valid().to_numpy(zero_copy_only=False) for cells in batch], axis=0) > 0
        count, example = int(filled.sum()), ""
        for row in zip(*(cells.filter(filled)[:2000].cast(pa.string()).to_pylist() for cells in batch), strict=True):
            found = [key(split_unit((cell or "").strip())[0]) for cell in row]
            if found == names or not any(found):
                count -= 1
            elif sum(name in names for name in found if name) > max(1, len(names) // 2):
                raise MeteoError(f"{self.source} has a second header with other columns.", "Split the file there.")
            else:
                example = example or ",".join(cell or "" for cell in row)[:80]
        if example:
            self.unread_example = example
            self.job.summary.loss(UNREAD_ROWS, count, f"{self.source}: '{example}', with no valid time or station")


def _stacked(batch: Batch, columns: list[int]) -> pa.Array:
    return pa.concat_arrays([batch[i] for i in columns]) if len(columns) > 1 else batch[columns[0]]
