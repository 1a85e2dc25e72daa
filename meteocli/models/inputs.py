"""What every network is given. It returns `case, place, lead, target`: scaled corrections to a baseline forecast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Batch(NamedTuple):
    """Each tensor starts with `case, place`. Values are scaled and have no gaps; target channels come first."""

    past: Tensor  # step, channel: departures from the place's climate, oldest first
    known: Tensor  # step, feature: time of day and year, the sun, the targets' climate; over history and horizon
    # With a memory, `known` starts only three hours before the issue time.
    state: Tensor  # feature: which channels are missing now, their levels, and any running means
    cycle: Tensor  # lead, target: the running mean departure at each lead's time of day; empty without a memory
    guidance: Tensor  # lead from 0, channel: a weather model's forecasts, then whether there is one; may be empty
    reporting: Tensor  # 1 where the place has observed a target within the history
    place: Tensor  # each place's index
    anchor: Tensor  # 1, channel: what has been taken out of the departures; 0 unless the model knows under a year

    def weather(self) -> Tensor:
        """Each step's departures, then their changes since the step before."""
        return torch.cat([self.past, 3 * self.past.diff(dim=2, prepend=self.past[:, :, :1])], -1)

    def sequence(self) -> Tensor:
        """The history for networks that read it step by step: the weather, and what was known."""
        return torch.cat([self.weather(), self.known[:, :, : self.past.shape[2]]], -1)


@dataclass(frozen=True)
class Shape:
    history: int
    horizon: int
    per_day: int
    channels: int
    targets: int
    known: int
    state: int
    guidance: int
    positions: np.ndarray  # each place's latitude and longitude

    @property
    def places(self) -> int:
        return len(self.positions)

    @property
    def weather(self) -> int:
        """The width of `Batch.weather`."""
        return 2 * self.channels

    @property
    def sequence(self) -> int:
        """The width of `Batch.sequence`."""
        return self.weather + self.known
