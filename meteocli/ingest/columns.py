"""Deciding how each column is read, from --map, --var, the format and the column's own name."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from meteocli.data import units
from meteocli.data.names import SUFFIXES
from meteocli.data.variables import VARIABLES, describe
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.ingest.headers import ROLES, key, role_of, split_unit, variable_named, words
from meteocli.ingest.job import AmbiguousError, Job
from meteocli.ingest.summary import UNWANTED

ROLE_NAMES = frozenset(role for role, _ in ROLES.values())
_RESERVED = ROLE_NAMES - {"value", "variable", "unit"} | {"station", "crs", "bounds", "time_bnds"}
EACH_STATION = "each station's column"
_RAIN_RATES = {"mm/h": "1h", "mm/hr": "1h", "mm h-1": "1h", "mm/day": "24h", "mm/d": "24h", "mm day-1": "24h"}


@dataclass(frozen=True)
class Field:
    """How a column is read."""

    name: str
    unit: str = ""
    decode: Callable[[np.ndarray], np.ndarray] | None = None  # the format's own codes, before any scaling
    header: str = ""

    @property
    def assumed(self) -> bool:
        return not self.unit and bool(describe(self.name).unit)

    @property
    def conversion(self) -> tuple[float, float]:
        if not describe(self.name).unit:
            return units.split_factor(self.unit)[0], 0.0
        return units.to_table_unit(self.name, self.unit) if self.unit else (1.0, 0.0)

    def __str__(self) -> str:
        unit = units.symbol(describe(self.name).unit)
        if not unit:
            return f"kept as {self.name}"
        if self.assumed:
            return f"{self.name}, {unit} (assumed: no unit is given)"
        scale, offset = self.conversion
        if (scale, offset) == (1.0, 0.0):
            return f"{self.name}, {unit}"
        given = units.symbol(units.standard(self.unit))
        state = f" (× {scale:.4g}, at 25 °C and 1013.25 hPa)" if given in ("ppb", "ppm") else ""
        return f"{self.name}, {given} → {unit}{state}"


def parse_mapping(entries: Sequence[str] | Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """`COLUMN=NAME[:UNIT]` entries as a name and a unit for each column."""
    if isinstance(entries, Mapping):
        entries = [f"{column}={target}" for column, target in entries.items()]
    mapping = {}
    for entry in entries:
        column, _, target = entry.rpartition("=")
        name, _, unit = (part.strip() for part in target.partition(":"))
        if not column.strip() or not key(name):
            raise UsageError(f"--map {entry} is not COLUMN=NAME or COLUMN=NAME:UNIT.", "Try: --map TT=temperature:degF")
        mapping[column.strip()] = (checked_name(name, unit, f"--map {entry}"), unit)
    return mapping


def checked_name(name: str, unit: str, option: str) -> str:
    """The table's spelling of a name that the user typed."""
    if name in ROLE_NAMES or key(name) in ("station", "date", "hour", "latitude", "longitude"):
        return name if name in ROLE_NAMES else ROLES[key(name)][0]
    name = variable_named(name) or own_name(name)
    if not _convertible(Field(name, unit)):
        raise UsageError(f"{option}: '{unit}' is not a unit of {name}.", f"Use one like {describe(name).unit}.")
    return name


def own_name(name: str) -> str:
    """A name that netCDF accepts, and that no coordinate has."""
    name = re.sub(r"[/\x00-\x1f\x7f]", "_", re.sub(r"^\W+", "", name)).strip()[:60] or "column"
    return f"{name}_value" if name in _RESERVED else name


def mapped(header: str, job: Job) -> tuple[str, str] | None:
    """What --map says of a column, which it may name with or without its unit."""
    name = split_unit(header)[0]
    close = [column for column in job.mapping if column.casefold() in (header.casefold(), name.casefold())]
    if not close:
        return None
    column = header if header in close else close[0]
    job.matched.add(column)
    return job.mapping[column]


def assign_roles(headers: Sequence[str], known: Mapping[str, Field], job: Job) -> tuple[dict[str, int], list[int]]:
    """The column that plays each role, and the columns that may hold values."""
    claims: dict[str, list[tuple[int, int]]] = defaultdict(list)
    others = []
    for i, header in enumerate(headers):
        told = (mapped(header, job) or (getattr(_known(header, known), "name", ""),))[0]
        role = (told, -1) if told in ROLE_NAMES else None if told else role_of(header)
        if i and header == "NO":  # nitric oxide; as a row's number it comes first
            role = None
        if role:
            claims[role[0]].append((role[1], i))
        elif header:
            others.append(i)
    roles = {role: min(found)[1] for role, found in claims.items() if role != "ignored"}
    spare_times = [i for _, i in sorted(claims["time"])[1:] if key(headers[i]).startswith(("time", "zeit", "时"))]
    if spare_times and "clock" not in roles:
        roles["clock"] = spare_times[0]
    if "variable" not in roles or ("value" not in roles and "station_id" in roles):
        others += [roles.pop(role) for role in ("variable", "value") if role in roles]
    if "station_id" not in roles and "station_name" in roles:
        roles["station_id"] = roles.pop("station_name")
    return roles, sorted(others)


def choose_fields(
    headers: Sequence[str], known: Mapping[str, Field], job: Job, source: str, hints: Sequence[str] = ()
) -> list[Field | None]:
    """A field for each header, or None where --var leaves it out. `hints` are variables that the file itself names."""
    job.headers.update(dict.fromkeys(headers))
    claims = [_claim(h, known, job, hint) for h, hint in zip(headers, hints or [""] * len(headers), strict=True)]
    wanted = [_is_wanted(field, job) for _, field in claims]
    rivals: dict[str, list[int]] = defaultdict(list)
    for i in np.flatnonzero(wanted).tolist():
        rivals[claims[i][1].name].append(i)
    fields: list[Field | None] = [None] * len(headers)
    for name, found in rivals.items():
        best = [i for i in found if claims[i][0] == min(claims[i][0] for i in found)]
        if len(best) > 1 and (claims[best[0]][0] == 0 or len({headers[i] for i in best}) < len(best)):
            raise AmbiguousError(
                f"{source} has {len(best)} columns for {name}: {listing(headers[i] for i in best)}.",
                "Rename one in the file, or give each its own name with --map COLUMN=NAME.",
            )
        for i in found:
            fields[i] = claims[i][1] if best == [i] else _as_it_is(headers[i], taken=name)
        if len(found) > 1:
            outcome = f"'{headers[best[0]]}' is taken" if len(best) == 1 else "each keeps its own name"
            (job.summary.note if len(best) == 1 else job.summary.warn)(
                f"{listing(headers[i] for i in found)} could each be {name}; {outcome}. "
                f"To choose, use --map 'COLUMN={name}'."
            )
    for header, field in zip(headers, fields, strict=True):
        if not field:
            job.summary.column(header, UNWANTED)
        elif field.unit and not describe(field.name).unit:
            job.attrs.setdefault(field.name, {"units": units.split_factor(field.unit)[1]})
    return fields


def _known(header: str, known: Mapping[str, Field]) -> Field | None:
    return known.get(key(header)) or known.get(key(split_unit(header)[0]))


def _claim(header: str, known: Mapping[str, Field], job: Job, hint: str) -> tuple[float, Field]:
    """A column's field, and how firm its claim to that name is: 0 is the firmest."""
    name, unit = split_unit(header)
    described = _known(header, known)
    if told := mapped(header, job):
        base = described or Field(name, unit)
        field = replace(base, name=told[0], unit=told[1] or base.unit, header=header)
        if not _convertible(field):
            raise AmbiguousError(
                f"'{header}' is in {field.unit}, which is not a unit of {field.name}.",
                f"Give its unit: --map '{name}={field.name}:UNIT'",
            )
        return 0, field
    if described:
        # Where a format offers a variable twice, its description lists the better column first.
        return 1 + list(known).index(key(header) if key(header) in known else key(name)) / len(known), replace(
            described, unit=described.unit or unit, header=header
        )
    if name.endswith(SUFFIXES) and name.startswith(tuple(VARIABLES)):
        return 2, _as_it_is(header)
    # A logger's names repeat the unit and number the sensor: AirT_C(2) in Deg C.
    bare = " ".join(w for i, w in enumerate(words(re.sub(r"\(\d+\)", "", name))) if not (i and units.is_spelling(w)))
    spelled = variable_named(name) or (unit and variable_named(bare))
    picked = any("*" in pattern and _matches(name, pattern) for pattern in job.wanted)
    for rank, variable in ((4, spelled), (5, hint), (6, picked and variable_named(name, loosely=True))):
        if variable:
            field = Field(variable, unit, header=header)
            if variable == "precipitation" and unit.lower() in _RAIN_RATES:
                field = replace(field, name=f"precipitation_{_RAIN_RATES[unit.lower()]}", unit="mm")
            if _convertible(field):
                return 3 if key(name).startswith(key(variable)) else rank, field
            if units.standard(unit) != "h":  # hours of rain are rightly no rain
                job.summary.warn(
                    f"'{unit}' is not a unit of {variable}. If '{header}' is that: --map '{name}={variable}:UNIT'"
                )
            return 7, _as_it_is(header, taken=variable)
    return 7, _as_it_is(header)


def _as_it_is(header: str, taken: str = "") -> Field:
    name, unit = split_unit(header)
    if own_name(name) == taken or not (units.is_spelling(unit) or re.search(r"[^\d\s]", unit)):
        name = header if header != taken else f"{header}_2"
    return Field(own_name(name), unit if re.search(r"[^\d\s]", unit) else "", header=header)


def _convertible(field: Field) -> bool:
    try:
        return bool(field.conversion)
    except MeteoError:
        return False


def _matches(name: str, pattern: str) -> bool:
    return name.casefold() == pattern.casefold() or fnmatchcase(name.casefold(), pattern.casefold())


def _is_wanted(field: Field, job: Job) -> bool:
    names = [field.header, split_unit(field.header)[0], field.name, re.sub(r"_\d+h$", "", field.name)]
    if not field.name.startswith("precipitation"):
        names.pop()
    names += [field.name.removesuffix(suffix) for suffix in SUFFIXES]
    if field.name in ("eastward_wind", "northward_wind"):
        names += ["wind_speed", "wind_direction"]
    found = {
        p
        for p in job.wanted
        if any(_matches(name, p) for name in names) or variable_named(p.replace("*", "x")) == field.name
    }
    job.matched |= found
    return bool(found) or not job.wanted
