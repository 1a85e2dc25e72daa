"""Yes-or-no events, such as rain or frost, and the comparisons that define them."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meteocli.data.units import symbol
from meteocli.errors import UsageError

COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
COMPARISON = r"\s*(>=|<=|>|<)\s*"
NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
DEGREE_SLACK = 5e-5  # the rounding of a float32 temperature that was once in kelvin


@dataclass(frozen=True)
class Event:
    name: str
    comparison: str
    threshold: float

    @property
    def is_usual(self) -> bool:
        """Whether it has a name of its own, like frost, and not one made from its rule, like `ge_10`."""
        return self.name.isalpha()

    def occurs(self, values: np.ndarray, unit: str) -> np.ndarray:
        """A value that only rounding keeps from the threshold counts as equal to it."""
        slack = DEGREE_SLACK if unit == "degC" else 1e-6 * abs(self.threshold)
        edge = self.threshold + (-slack if self.comparison in (">=", "<") else slack)
        return COMPARISONS[self.comparison](values, edge)

    def describe(self, unit: str) -> str:
        rule = f"{self.comparison.replace('>=', '≥').replace('<=', '≤')} {self.threshold:g} {symbol(unit)}".strip()
        return f"{self.name} {rule}" if self.is_usual else rule


RAIN, FROST, HEAT = Event("rain", ">=", 0.1), Event("frost", "<", 0), Event("heat", ">=", 35)
_DEFAULTS = {
    "precipitation": (RAIN,),
    "temperature": (FROST, HEAT),
    "temperature_min": (FROST,),
    "temperature_max": (HEAT,),
    "ozone": (Event("exceedance", ">", 200),),
    "ozone_mda8": (Event("exceedance", ">", 160),),
}


def parse_threshold(text: str) -> tuple[str, Event]:
    """`precipitation>=10`, `<0` or `10` as a variable, which is empty for every one, and an event."""
    found = re.fullmatch(rf"(?:([^<>=]*?)(?:{COMPARISON}|\s*=\s*))?{NUMBER}", text.strip())
    if not found:
        raise UsageError(f"'{text}' is not a threshold.", "Write it like 'precipitation>=10', 'temperature<0' or 10.")
    comparison, threshold = found[2] or ">=", float(found[3])
    return found[1] or "", Event(f"{COMPARISONS[comparison].__name__}_{threshold:g}", comparison, threshold)


def events_for(name: str, thresholds: Sequence[str]) -> tuple[Event, ...]:
    """The events asked for on a variable or, if there are none, its usual ones."""
    asked = [event for variable, event in map(parse_threshold, thresholds) if variable in ("", name)]
    return tuple({event.name: event for event in asked}.values()) or _DEFAULTS.get(name, ())
