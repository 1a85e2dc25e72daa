"""How long training runs, and the learning rate along the way.

The rate warms up, holds, and cools down over the last part. Until the cool-down, nothing depends on the run's length.
So a run against the clock can fix its number of steps at that point, and the same number reproduces it exactly.
"""

import math
import time
from dataclasses import dataclass, field
from typing import Any

from meteocli.forecast.checkpoint import Checkpoint

_WARM_UP_STEPS = 40
_HOLD_SHARE = 0.8
_OVERRUN = 1.04


@dataclass
class Budget:
    """A number of steps, or of seconds from now."""

    steps: int | None = None
    seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)
    reserve: float = 0.0  # seconds that the work after the last step will take
    settles_at: float = _HOLD_SHARE  # the share of a timed run after which its number of steps is fixed
    checkpoint: Checkpoint | None = None  # where the run keeps its state, in case it is stopped early
    _loop_started: float = 0.0

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def rate(self, done: int) -> float:
        """The share of the full learning rate for the step after `done` steps."""
        if not done:
            self._loop_started = self.elapsed()
        elif self.steps is None and self._clock_share() >= self.settles_at:
            self.close_after(done)
        warm = min(1.0, (done + 1) / _WARM_UP_STEPS)
        if self.steps is None:
            return warm
        hold = math.floor(self.steps * _HOLD_SHARE)
        return warm * min(1.0, (self.steps - done) / (self.steps - hold + 1)) if done >= hold else warm

    def spent(self) -> dict[str, Any]:
        """What `resume` needs."""
        limit = self.seconds if math.isfinite(self.seconds) else None
        return {"seconds": self.elapsed() - self._loop_started, "limit": limit, "steps": self.steps}

    def resume(self, seconds: float, limit: float | None, steps: int | None) -> None:
        """The limit is for both runs together. With the same one, a cool-down that had begun goes on."""
        self._loop_started = self.elapsed()
        self.started -= seconds
        if limit == self.seconds:
            self.steps = steps

    def close_after(self, done: int) -> None:
        """Settle on the fewest steps whose first `done` do not depend on the run's length."""
        if self.steps is None:
            self.steps = math.ceil(done / self.settles_at)
            self.steps += math.floor(self.steps * self.settles_at) < done

    def fading(self, done: int, until: float) -> float:
        """1 as long as a timed run would not know its length, then falling to 0 at the share `until` of the run."""
        if self.steps is None:
            return 1.0
        start = math.floor(self.steps * self.settles_at)
        return min(1.0, max(0.0, 1 - (done - start) / max(1, until * self.steps - start)))

    def is_spent(self, done: int) -> bool:
        return self.steps is not None and done >= self.steps

    def is_overdue(self) -> bool:
        """Whether the machine slowed so much in the cool-down that finishing it would break the limit."""
        return self.elapsed() + self.reserve > self.seconds * _OVERRUN

    def share(self, done: int) -> float:
        return min(1.0, self._clock_share() if self.steps is None else done / self.steps)

    def _clock_share(self) -> float:
        available = self.seconds - self.reserve - self._loop_started
        return (self.elapsed() - self._loop_started) / available if available > 0 else 1.0
