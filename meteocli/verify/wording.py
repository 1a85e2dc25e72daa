"""Results as people read them: narrow tables, and sentences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from meteocli.data.units import symbol
from meteocli.verify.bootstrap import MIN_DAYS
from meteocli.verify.conditions import matches
from meteocli.verify.evaluation import why_left_out
from meteocli.verify.rows import GROUP_COLUMNS, Row
from meteocli.verify.scores import ENDS, SCORES, score_of
from meteocli.verify.scoring import Scoring
from meteocli.verify.terms import Quantity

_HEADINGS = {
    "lead_hours": "lead (h)",
    "station_id": "station",
    "station_name": "name",
    "correlation": "corr.",
    "within_1": "≤1 °C",
    "within_2": "≤2 °C",
    "normalised_bias": "norm. bias",
    "normalised_error": "norm. error",
    "skill_persistence": "skill",
    "skill_climatology": "skill (clim.)",
    "frequency_bias": "freq. bias",
}
_MORE = (
    "mse",
    "correlation",
    "within_1",
    "within_2",
    "normalised_bias",
    "normalised_error",
    "skill_climatology",
    "ssim",
)
_RANGES = ("coverage", "below_p10", "above_p90", "range_width", "pinball", "brier")


def title(quantity: Quantity) -> str:
    return f"{quantity.name} ({symbol(quantity.unit)})" if quantity.unit not in ("", "1") else quantity.name


def interval(low: float, high: float) -> str:
    return f"{low:.3f} to {high:.3f}" if math.isfinite(low) else ""


def narrow_tables(rows: Sequence[Row], scoring: Scoring, asked: Sequence[str]) -> dict[str, list[Row]]:
    """One variable's rows as tables that fit a terminal, by title. Grouped rows get only the main one, and events."""
    quantity, rank_by, held = scoring.quantity, scoring.rank_by, _held(rows)
    if asked:
        chosen = [name for wanted in asked for name in held if matches(name, wanted)]
        return {title(quantity): _table(rows, ["n", *chosen], chosen, by_column=True)}
    main = list(dict.fromkeys(["n", rank_by, "mae", "rmse", "bias", "skill_persistence"]))
    tables = {title(quantity): _table(rows, [name for name in main if name in ("n", *held)], [rank_by])}
    grouped = any(column in rows[0] for column in GROUP_COLUMNS)
    if not grouped:
        tables["more scores"] = _table(rows, [name for name in _MORE if name in held and name not in main])
        ranged = [row for row in rows if any(math.isfinite(row.get(name, math.nan)) for name in _RANGES)]
        tables["ranges and probabilities"] = _table(ranged, [name for name in _RANGES if name in held])
    for event in quantity.events:
        if f"ts_{event.name}" in held and (not grouped or quantity.is_total or not event.is_usual):
            own = [name for name in held if name == f"{score_of(name)}_{event.name}"]
            tables[event.describe(quantity.unit)] = _table(rows, own)
    return {heading: table for heading, table in tables.items() if table}


def _table(
    rows: Sequence[Row], names: Sequence[str], intervals: Sequence[str] = (), by_column: bool = False
) -> list[Row]:
    bounded = [name for name in intervals if name in names and any(math.isfinite(row[f"{name}_low"]) for row in rows)]

    def shown(row: Row) -> Row:
        cells = {"forecast": row["forecast"] + (" *" if row["winner"] and "n" in names else "")}
        cells |= {_HEADINGS.get(column, column): _label(row, column) for column in GROUP_COLUMNS if column in row}
        for name in names:
            score = score_of(name)
            heading = name if by_column or not score else _HEADINGS.get(score, SCORES[score].label)
            cells[heading] = row[name] if name == "n" else round(row[name], 3) + 0.0
            if name in bounded:
                cells[f"{heading} 95%"] = interval(row[f"{name}_low"], row[f"{name}_high"])
        return cells

    return [shown(row) for row in rows] if names else []


def _held(rows: Sequence[Row]) -> list[str]:
    """The scores that some row has a value for."""
    return [name for name in rows[0] if f"{name}_low" in rows[0] and any(math.isfinite(row[name]) for row in rows)]


def _label(row: Row, column: str) -> object:
    return str(row[column]) if column == "year" else row[column]


class Rival(NamedTuple):
    """By how much the leading forecast beats another, with the interval of that."""

    name: str
    lead: float
    low: float
    high: float


def closest_rival(table: xr.Dataset, rank_by: str) -> Rival | None:
    """In one variable's ungrouped table: the best forecast that the leader does not clearly beat, or the second."""
    if table.sizes["forecast"] < 2 or rank_by not in table or table[rank_by].isnull().any():
        return None
    leader, *others = ranking(table, rank_by)
    rivals = []
    for other in others:
        pair = table.sel(forecast=leader, other=other)
        lead, *ends = (SCORES[rank_by].sign * float(pair[f"{rank_by}_difference{end}"]) for end in ENDS)
        rivals.append(Rival(other, lead + 0.0, min(ends) + 0.0, max(ends) + 0.0))
    return next((rival for rival in rivals if not rival.low > 0), rivals[0])


def verdict(table: xr.Dataset, rank_by: str) -> str:
    rival, leader, label = closest_rival(table, rank_by), ranking(table, rank_by)[0], SCORES[rank_by].label
    if rival is None:
        return ""
    if math.isnan(rival.low):
        return f"{leader} has the best {label}, but it takes {MIN_DAYS} days of cases to tell that from chance."
    lead = f"{rival.lead:.3f} (95% interval {interval(rival.low, rival.high)})"
    if rival.low > 0:
        return f"* {leader} is best: its {label} beats that of {rival.name} by {lead}."
    return f"No clear winner: {leader} leads {rival.name} in {label} by {lead}, which could be chance."


def ranking(table: xr.Dataset, rank_by: str) -> list[str]:
    """The forecasts, best first."""
    values = table[rank_by].values * -SCORES[rank_by].sign if rank_by in table else table["mae"].values
    return table["forecast"].values[np.argsort(values, kind="stable")].tolist()


def left_out(scoring: Scoring) -> list[str]:
    """How many cases each forecast lost, and why; those that lost the same share a sentence."""
    alike: dict[str, list[str]] = {}
    for source, counts in zip(scoring.pairing.sources, scoring.left_out, strict=True):
        alike.setdefault(why_left_out(counts) or "none", []).append(source.name)
    return [f"Cases left out{'' if len(alike) == 1 else ' of ' + ', '.join(who)}: {why}." for why, who in alike.items()]


def legend(table: xr.Dataset, scoring: Scoring) -> list[str]:
    """What a reader of one variable's narrow tables needs to know."""
    rank_by, error = scoring.rank_by, "RMSE" if scoring.quantity.is_total else "MAE"
    lines = [f"Skill is the share of persistence's {error} that a forecast removes."]
    if table["n"].ndim == 1 and not scoring.pairing.climatology.is_earlier:
        lines.append("Climatology is this period's own mean, for want of earlier observations.")
    if table["n"].ndim == 1:
        lines.append(verdict(table, rank_by))
    elif table.sizes["forecast"] > 1:
        lines.append(f"* marks a forecast whose {SCORES[rank_by].label} beats every other by more than chance.")
    return [line for line in lines if line]


def brief(rows: Sequence[Row], asked: Sequence[str]) -> list[Row]:
    """Rows for a document: the scores asked for with their intervals, or else every score without."""
    keys = ["forecast", "variable", *(column for column in GROUP_COLUMNS if column in rows[0]), "n"]
    held = _held(rows)
    chosen = [name + end for wanted in asked for name in held if matches(name, wanted) for end in ENDS]
    marked = any(row["winner"] for row in rows)
    return [
        {column: _label(row, column) for column in (*keys, *(chosen or held))}
        | ({"winner": "yes" if row["winner"] else ""} if marked else {})
        for row in rows
    ]


def differences(rows: Sequence[Row], asked: Sequence[str], narrow: bool) -> list[Row]:
    chosen = [row for row in rows if not asked or any(matches(row["score"], wanted) for wanted in asked)]
    if not narrow:
        return chosen
    several = len({row["variable"] for row in rows}) > 1
    return [
        {key: _label(row, key) for key in ("forecast", "other", *["variable"] * several, *GROUP_COLUMNS) if key in row}
        | {"score": row["score"], "difference": row["difference"], "95%": interval(row["low"], row["high"])}
        | {"verdict": {row["forecast"]: "better", row["other"]: "worse"}.get(row["better"], "real" * row["real"])}
        for row in chosen
    ]
