"""Who does the blocks of a stage: this process or, within `cluster.connect`, a cluster's workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from meteocli.scratch import scratch_folder

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """This process alone."""

    threads = 1

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """`map`. On a cluster `function` may run twice for an item, and what it changes in memory is lost."""
        return map(function, items)

    def shares(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """`items` in as few runs as keep every worker busy, for work whose results are added up."""
        return [items]

    def folder(self) -> AbstractContextManager[Path]:
        """A scratch folder that every worker sees."""
        return scratch_folder()


in_use: ContextVar[Workers] = ContextVar("workers", default=Workers())  # noqa: B039


def workers() -> Workers:
    return in_use.get()
