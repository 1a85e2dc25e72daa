"""The table of checks, and how they are run together.

A check takes a `Series` and returns each value's delay (see `arrays`), or None where it does not apply. A flag with
delay d must follow from the fit and from values at most d steps later, so that no later value can withdraw it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from meteocli.data.flags import Flag
from meteocli.qc.arrays import NEVER
from meteocli.qc.consistency import consistency
from meteocli.qc.drift import drift
from meteocli.qc.limits import boxplot, physical_range
from meteocli.qc.neighbours import neighbour
from meteocli.qc.series import Series
from meteocli.qc.settings import CHECK_NAMES
from meteocli.qc.spikes import spike
from meteocli.qc.steps import step
from meteocli.qc.stuck import stuck
from meteocli.qc.unit_change import unit_change, wind_unit_change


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


def run_checks(group: Mapping[str, Series], is_grid: bool) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The flag bits and the first flag's delay for each variable at one group of places."""
    found = {name: (np.zeros(s.values.shape, np.int16), np.full(s.values.shape, NEVER)) for name, s in group.items()}
    for checks in ROUNDS:
        usable = {name: np.where(found[name][1] == 0, np.nan, series.values) for name, series in group.items()}
        for name, (bits, first) in found.items():
            series = replace(group[name], values=usable[name], others=usable)
            for check in checks:
                if CHECK_NAMES[check.flag] in series.settings.skip or (is_grid and not check.on_grids):
                    continue
                if (delays := check.find(series)) is not None:
                    at = np.flatnonzero((delays != NEVER) & series.present)
                    bits.flat[at] |= int(check.flag)
                    first.flat[at] = np.minimum(first.flat[at], delays.flat[at])
    return found
