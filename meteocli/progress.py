"""How stages report progress without knowing who watches. Notes and warnings go through `logging`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol

log = logging.getLogger(__name__)


class Update(Protocol):
    def __call__(self, done: float, note: str = "") -> None: ...


@contextmanager
def unwatched(title: str, total: float) -> Iterator[Update]:
    yield lambda done, note="": None


watcher: ContextVar[Callable[[str, float], AbstractContextManager[Update]]] = ContextVar("watcher", default=unwatched)


@contextmanager
def task(title: str, total: float) -> Iterator[Update]:
    """`with task("Reading", len(files)) as update:` and then `update(files_done)`."""
    started = time.monotonic()
    with watcher.get()(title, total) as update:
        yield update
    log.debug(f"{title} took {time.monotonic() - started:.2f} s.")
