"""What a grid network is given. It returns `case, lead, target, y, x`: scaled departures from the climate."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


class FrameBatch(NamedTuple):
    """Each tensor is `case, step, channel, y, x`. Steps cover the history and then the horizon."""

    frames: Tensor  # the targets' departures, without gaps; over the horizon, a first guess for the network to correct
    context: Tensor  # the other variables so far, where the targets were observed, and what is known beforehand
    taught: Tensor | None = None  # over the horizon: true frames to read in place of its own, and NaN elsewhere


@dataclass(frozen=True)
class FrameShape:
    history: int
    horizon: int
    targets: int
    context: int
    rows: int
    columns: int
