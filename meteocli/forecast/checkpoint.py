"""The state of an unfinished training run, in safetensors and JSON like a model."""

import hashlib
import logging
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from meteocli.data.files import PathLike
from meteocli.errors import MeteoError
from meteocli.forecast.model_file import read_arrays, write_arrays

log = logging.getLogger(__name__)

SECONDS_APART = 5
_SAVING_SHARE = 0.02  # of the run's time, at most
_INSISTING_SECONDS = 2  # a signal that comes sooner is an echo, as from `timeout` or `torchrun`
_AFRESH = "Give the command as it was, or leave out --resume to start afresh."


class Checkpoint:
    """With `resume`, `earlier` and `arrays` hold what the file does, if there is one."""

    def __init__(self, path: PathLike, resume: bool) -> None:
        self.path, self.signal = Path(path), 0
        self.earlier: dict[str, Any] = {}
        self.arrays: dict[str, np.ndarray] = {}
        self._facts: dict[str, Any] = {}
        self._due = 0.0
        if resume and self.path.exists():
            self.earlier, self.arrays = read_arrays(self.path, MeteoError(f"{path} is damaged.", "Leave out --resume."))
        elif resume:
            log.info(f"There is no {path} to resume from, so training starts from the beginning.")

    def require_same(self, **facts: object) -> None:
        """Record what the run depends on, and refuse to resume one that differed."""
        for name, fact in facts.items():
            self._facts[name] = hashlib.sha256(repr(fact).encode()).hexdigest()[:16]
            if self.earlier and self.earlier.get(name) != self._facts[name]:
                raise self.mismatch(name)

    def mismatch(self, what: str) -> MeteoError:
        return MeteoError(f"{self.path} is from a run that differed in its {what}.", _AFRESH)

    def record(self, **facts: object) -> None:
        self._facts |= facts

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        began = time.monotonic()
        write_arrays(self._facts | {"state": state}, arrays, self.path)
        self._due = time.monotonic() + max(SECONDS_APART, (time.monotonic() - began) / _SAVING_SHARE)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Note Ctrl-C or a kill in `signal`, for the loop to stop after its step. A second one is not put off."""
        self._due, first = time.monotonic() + SECONDS_APART, 0.0

        def note(number: int, frame: object) -> None:
            nonlocal first
            if not self.signal:
                self.signal, first = number, time.monotonic()
            elif time.monotonic() - first > _INSISTING_SECONDS:
                signal.signal(number, usual[number])
                signal.raise_signal(number)

        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        heeded = [n for n in numbers if signal.getsignal(n) not in (None, signal.SIG_IGN)]
        usual = {n: signal.signal(n, note) for n in heeded if threading.current_thread() is threading.main_thread()}
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
