"""How stages report progress without knowing who watches. Notes and warnings go through `logging`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol


class Update(Protocol):
    def __call__(self, done: float, note: str = "") -> None: ...


@contextmanager
def _unwatched(title: str, total: float) -> Iterator[Update]:
    yield lambda done, note="": None


watcher: ContextVar[Callable[[str, float], AbstractContextManager[Update]]] = ContextVar("watcher", default=_unwatched)


def task(title: str, total: float) -> AbstractContextManager[Update]:
    """`with task("Reading", len(files)) as update:` and then `update(files_done)`."""
    return watcher.get()(title, total)
