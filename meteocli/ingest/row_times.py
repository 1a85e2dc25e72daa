"""When each row of a table is for, from whichever columns say it."""

import re
from dataclasses import dataclass

import numpy as np

from meteocli.data import units
from meteocli.errors import MeteoError, listing
from meteocli.ingest.formats import Format
from meteocli.ingest.headers import split_unit
from meteocli.ingest.job import Job, Piece
from meteocli.ingest.stamps import DATE_LIKE, NO_TIME, Stamps, from_parts, later_by, parse_clock, parse_stamps
from meteocli.ingest.table import Batch, Table
from meteocli.ingest.values import parse_numbers


@dataclass
class RowTimes:
    source: str
    table: Table
    format: Format
    job: Job
    roles: dict[str, int]

    def __post_init__(self) -> None:
        roles, headers, first_row = self.roles, self.table.headers, self.table.first_row
        self.in_parts = "year" in roles and ("day_of_year" in roles or {"month", "day"} <= set(roles))
        if self.in_parts and "time" in roles and re.fullmatch(r"\d\d?:[\d:]+|\d{1,4}", self._first("time")):
            roles["clock"] = roles.pop("time")
        self.in_parts &= "time" not in roles
        if not self.in_parts and not {"time", "issue_time"} & set(roles):
            dates = [i for i, cell in enumerate(first_row) if DATE_LIKE.match(cell)]
            if not dates:
                raise MeteoError(
                    f"{self.source} has no time among its columns: {listing(headers)}.",
                    "Name it: --map COLUMN=time (or =year, =month, =day and =hour).",
                )
            for role in [role for role, i in roles.items() if i == dates[0]]:
                del roles[role]
            roles["time"] = dates[0]
        if "clock" in roles and DATE_LIKE.match(self._first("clock")) and ":" not in self._first("time"):
            roles["time"] = roles.pop("clock")  # a date, and beside it the date with its time
        named = " ".join(headers[roles[role]] for role in ("time", "clock", "issue_time") if role in roles)
        says = re.search(r"(?<![a-z])(?:utc|gmt)([-+]\d\d?(?::\d\d)?)?(?![a-z])", named, re.IGNORECASE)
        stated = self.table.facts.get("zone") or self.format.zone or (says and (says[1] or "UTC"))
        self.zone = stated or self.job.zone or self.format.usual_zone or "UTC"
        self.zone_is_assumed = not (stated or self.job.zone or self.format.usual_zone)
        if self.zone != "UTC":
            self.job.file_attrs.setdefault("time_zone", self.zone)
        if "day_ends" in self.table.facts:
            self.job.file_attrs["day_ends"] = self.table.facts["day_ends"]

    def _first(self, role: str) -> str:
        at = self.roles.get(role, len(self.table.first_row))
        return "".join(self.table.first_row[at : at + 1])

    def reading(self, role: str) -> str:
        return {"clock": "time of day", "variable": "names the variable"}.get(role, role.replace("_", " "))

    def piece(self, batch: Batch) -> Piece:
        """A piece with its times, NaT in rows that have none."""
        stamps, lead = self._times(batch, self.job.date_order)
        zone = "UTC" if stamps.utc else self.zone
        piece = Piece(self.source, stamps.time, {}, [], np.zeros((1, 1), int), zone, lead)
        piece.dated, piece.instants, piece.date_order = stamps.dated, self.format.instants, stamps.date_order
        if stamps.date_order == "?" and lead is None:
            other = self._times(batch, "mdy")[0].time
            piece.month_first = other if (np.isnat(other) == np.isnat(piece.time)).all() else None
        if not stamps.dated and not np.isnat(piece.time).all():
            self.job.zone_is_assumed |= self.zone_is_assumed and not stamps.utc
            self.job.summary.note(f"Times are read {'in the zone that they state' if stamps.utc else f'as {zone}'}.")
        return piece

    def _times(self, batch: Batch, order: str | None) -> tuple[Stamps, np.ndarray | None]:
        """The time of each observation, or the issue time and lead of each forecast."""
        roles, headers = self.roles, self.table.headers
        stamps = self._stamps(batch, "issue_time" if "issue_time" in roles else "time", order)
        if "lead" in roles:
            hours = units.convert(self._numbers(batch, "lead"), split_unit(headers[roles["lead"]])[1] or "h", "h")
            lead = later_by(stamps.time, hours * 3600) - stamps.time
            if "issue_time" not in roles and "valid" in headers[roles.get("time", 0)].lower():
                stamps.time = stamps.time - lead
        elif "issue_time" in roles and "time" in roles:
            lead = self._stamps(batch, "time", stamps.date_order.strip("?") or order).time - stamps.time
        elif "issue_time" in roles and self.job.lead is None:
            raise MeteoError(f"{self.source} has issue times, but no lead or valid time.", "Add one, like --lead 1d.")
        else:
            return stamps, None
        stamps.time = np.where(lead >= np.timedelta64(0, "s"), stamps.time, NO_TIME)
        return stamps, lead

    def _numbers(self, batch: Batch, role: str) -> np.ndarray:
        return parse_numbers(batch[self.roles[role]], self.table.decimal)[0]

    def _stamps(self, batch: Batch, role: str, order: str | None) -> Stamps:
        if role in self.roles:
            stamps = parse_stamps(batch[self.roles[role]], order, self.source)
        elif "month" in self.roles and "day" in self.roles:
            stamps = Stamps(from_parts(*(self._numbers(batch, part) for part in ("year", "month", "day"))), dated=True)
        else:
            new_year = from_parts(self._numbers(batch, "year"), np.ones(1), np.ones(1))
            stamps = Stamps(later_by(new_year, (self._numbers(batch, "day_of_year") - 1) * 86400), dated=True)
        # A spreadsheet may have added 00:00 to each date.
        if "clock" in self.roles and (
            stamps.dated or not (stamps.time[~np.isnat(stamps.time)].view("i8") % 86400).any()
        ):
            seconds, utc = parse_clock(batch[self.roles["clock"]])
            if "minute" in self.roles:
                seconds = seconds + 60 * self._numbers(batch, "minute")
            stamps = Stamps(later_by(stamps.time, seconds), utc, False, stamps.date_order)
        return stamps
