"""Conditions on scores, such as `mae>2`, that make a scheduled job fail."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from meteocli.errors import MeteoError, UsageError, listing, suggestion
from meteocli.verify.events import COMPARISON, COMPARISONS, NUMBER
from meteocli.verify.rows import GROUP_COLUMNS, Row
from meteocli.verify.scores import SCORES, score_of


@dataclass(frozen=True)
class Condition:
    text: str
    variable: str
    score: str
    absolute: bool
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Condition":
        found = re.fullmatch(rf"(?:(.+):\s*)?(?:abs\(([\w.+-]+)\)|([\w.+-]+)){COMPARISON}{NUMBER}", text.strip())
        if not found:
            raise UsageError(
                f"'{text}' is not a condition.",
                "Write it in quotes, like 'mae>2', 'abs(bias)>0.5' or 'precipitation:ets<0.3'.",
            )
        score = (found[2] or found[3]).lower()
        if score != "n" and not score_of(re.sub(r"_(low|high)$", "", score)):
            raise UsageError(f"--fail-if knows no score '{score}'.", suggestion(score, ["n", *SCORES]))
        return cls(text, found[1] or "", score, bool(found[2]), found[4], float(found[5]))

    def breaches(self, rows: Sequence[Row]) -> list[str]:
        """Where it holds. A condition that no row can answer is an error, so that a typing slip cannot pass."""
        columns = [column for column in rows[0] if matches(column, self.score)]
        values = [(row, column) for row in rows if self.variable in ("", row["variable"]) for column in columns]
        if not any(math.isfinite(row[column]) for row, column in values):
            raise MeteoError(
                f"--fail-if '{self.text}' cannot be checked: there is no such value.",
                "See which variables and scores there are with --format csv.",
            )
        return [
            f"{column} is {row[column]:.6g} for {_describe(row)}"
            for row, column in values
            if COMPARISONS[self.comparison](abs(row[column]) if self.absolute else row[column], self.limit)
        ]


def matches(column: str, asked: str) -> bool:
    """`ets` stands for the ETS of every event, and `ets_low` for the lower ends of their intervals."""
    (name, end), (wanted, wanted_end) = (re.findall(r"(?s)^(.*?)(_low|_high)?$", text)[0] for text in (column, asked))
    return end == wanted_end and wanted in (name, score_of(name))


def enforce(conditions: Sequence[Condition], rows: Sequence[Row]) -> None:
    found = {condition.text: condition.breaches(rows) for condition in conditions}
    if lines := [f"--fail-if '{text}' holds: {listing(places, 3)}." for text, places in found.items() if places]:
        raise MeteoError("\n".join(lines))


def _describe(row: Row) -> str:
    groups = [f"{column} {row[column]}" for column in GROUP_COLUMNS if column in row]
    return f"{row['forecast']} ({', '.join([row['variable'], *groups])})"
