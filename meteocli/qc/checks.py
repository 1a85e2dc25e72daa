"""The table of checks, and how they are run together.

A check takes a `Series` and returns each value's delay (see `arrays`), or None where it does not apply. A flag with
delay d must follow from the fit and from values at most d steps later, so that no later value can withdraw it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from meteocli.data.flags import Flag
from meteocli.qc.arrays import NEVER, true_at
from meteocli.qc.consistency import consistency
from meteocli.qc.drift import drift
from meteocli.qc.findings import FLAG_RECORD
from meteocli.qc.limits import boxplot, physical_range
from meteocli.qc.neighbours import neighbour
from meteocli.qc.series import Series
from meteocli.qc.settings import CHECK_NAMES
from meteocli.qc.spikes import spike
from meteocli.qc.steps import step
from meteocli.qc.stuck import stuck
from meteocli.qc.unit_change import unit_change
from meteocli.qc.wind_unit import wind_unit_change


@dataclass(frozen=True)
class Check:
    flag: Flag
    find: Callable[[Series], np.ndarray | None]
    on_grids: bool = True


# Each round sees the values that the rounds before it did not flag at once. Only one round may consult the
# neighbours, since a group of places includes its neighbours but not theirs.
ROUNDS = (
    (Check(Flag.RANGE, physical_range), Check(Flag.UNIT, unit_change)),
    (Check(Flag.STUCK, stuck, on_grids=False),),
    (
        Check(Flag.BOXPLOT, boxplot),
        Check(Flag.STEP, step),
        Check(Flag.SPIKE, spike, on_grids=False),
        Check(Flag.NEIGHBOUR, neighbour, on_grids=False),
        Check(Flag.DRIFT, drift, on_grids=False),
        Check(Flag.UNIT, wind_unit_change, on_grids=False),
    ),
    (Check(Flag.CONSISTENCY, consistency),),
)


def run_checks(group: Mapping[str, Series], is_grid: bool) -> dict[str, np.ndarray]:
    """Each variable's flags at one group of places, as FLAG_RECORD. The group's values are masked in place."""
    others = {name: series.values for name, series in group.items()}
    found = {name: [np.empty(0, FLAG_RECORD)] for name in group}
    for checks in ROUNDS:
        chosen = [check for check in checks if check.on_grids or not is_grid]
        fresh = {name: _run_round(chosen, replace(series, others=others)) for name, series in group.items()}
        for name, flags in fresh.items():
            at_once = flags[flags["delay"] == 0]
            others[name][at_once["place"], at_once["time"]] = np.nan
            found[name].append(flags)
    return {name: _merged(np.concatenate(parts)) for name, parts in found.items()}


def _run_round(checks: list[Check], series: Series) -> np.ndarray:
    records = [np.empty(0, FLAG_RECORD)]
    for check in checks:
        if CHECK_NAMES[check.flag] not in series.settings.skip and (delays := check.find(series)) is not None:
            place, time = at = true_at((delays != NEVER) & series.present)
            columns = time, place, series.values[at], np.full(len(time), check.flag), delays[at]
            records.append(np.rec.fromarrays(columns, dtype=FLAG_RECORD))
    return np.concatenate(records)


def _merged(flags: np.ndarray) -> np.ndarray:
    """One record for each value, with all its bits and the delay of its first flag."""
    flags = flags[np.lexsort((flags["delay"], flags["time"], flags["place"]))]
    firsts = np.flatnonzero(np.diff(flags["time"], prepend=-1) | np.diff(flags["place"], prepend=-1))
    merged = flags[firsts]
    merged["bits"] = np.bitwise_or.reduceat(flags["bits"], firsts)
    return merged
