"""What to verify, and how."""

from collections.abc import Sequence
from dataclasses import dataclass

from meteocli.data.times import When, parse_end, parse_time
from meteocli.errors import UsageError, suggestion
from meteocli.verify.events import parse_threshold
from meteocli.verify.scores import SCORES

GROUPINGS = ("lead", "station", "hour", "day", "month", "year")


@dataclass(frozen=True)
class Request:
    """The options of `evaluate`, which describes them. They are checked before any file is read."""

    start: When | None = None
    end: When | None = None
    by: Sequence[str] = ()
    names: Sequence[str] = ()
    thresholds: Sequence[str] = ()
    include_trained: bool = False
    rank_by: str | None = None
    differences: bool = False
    neighbourhood: int = 5

    @property
    def grouping(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.by))

    def __post_init__(self) -> None:
        first = None if self.start is None else parse_time(self.start)
        last = None if self.end is None else parse_end(self.end)
        if first is not None and last is not None and first > last:
            raise UsageError(f"--from {self.start} is after --to {self.end}.", "Swap them.")
        for grouping in self.by:
            if grouping not in GROUPINGS:
                raise UsageError(f"Scores cannot be grouped by '{grouping}'.", suggestion(grouping, GROUPINGS))
        for threshold in self.thresholds:
            parse_threshold(threshold)
        rankable = [name for name, score in SCORES.items() if score.sign and not score.of_event]
        if self.rank_by is not None and self.rank_by not in rankable:
            raise UsageError(f"Forecasts cannot be ranked by '{self.rank_by}'.", suggestion(self.rank_by, rankable))
        if self.neighbourhood < 1:
            raise UsageError(f"--neighbourhood {self.neighbourhood} holds no cell.", "Give 1 or more.")
