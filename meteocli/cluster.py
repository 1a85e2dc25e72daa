"""A Dask cluster as the workers. They must see the same files under the same names, and run the same meteocli."""

import logging
import pickle
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from meteocli import __version__
from meteocli.errors import MeteoError, UsageError, import_extra
from meteocli.scratch import scratch_folder
from meteocli.workers import Item, Result, Workers, in_use

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 30  # with a scheduler that does not answer, or has no worker
_TASKS_A_THREAD = 3  # under way at once, which bounds the results that wait in memory
_LARGE_BYTES = 2**20


@contextmanager
def connect(address: str, folder: Path | str = ".") -> Iterator[None]:
    """Have the stages work on the cluster whose scheduler is at `address`, with scratch files in `folder`."""
    distributed = import_extra("distributed", "cluster")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures reach us as exceptions
    try:
        client = distributed.Client(address, timeout=PATIENCE_SECONDS / 3, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"'{address}' is not a scheduler's address.", "Write it like tcp://HOST:8786.") from error
    except OSError as error:
        raise MeteoError(f"No Dask scheduler answers at {address}.", "Start one with: dask scheduler") from error
    with scratch_folder(Path(folder)) as shared, client:
        token = in_use.set(_Cluster(client, shared))
        try:
            yield
        finally:
            in_use.reset(token)


class _Cluster(Workers):
    def __init__(self, client: Any, shared: Path) -> None:
        self._client, self._shared = client, shared
        self.threads = self._wait_for_threads()
        for worker, problem in client.run(_inspection(shared)).items():
            if problem:
                raise MeteoError(
                    f"The worker at {worker} {problem}.",
                    "Run workers as this user, with this meteocli, and keep the files on a disk that they share.",
                )
        log.debug(f"The cluster has {self.threads} threads.")

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if not items:
            return
        with self.folder() as folder:
            _pack(function, folder)
        # Unlike scattered data, a task's result is made again when its worker dies.
        packed, pending = self._client.submit(_Packed, folder, pure=False), deque[Future]()
        # Results are fetched while the caller works, and a fetch can wait for ever on a cluster without workers.
        fetcher = ThreadPoolExecutor(1)
        try:
            for item in items:
                pending.append(fetcher.submit(self._client.submit(_run, packed, pickle.dumps(item), pure=False).result))
                if len(pending) >= _TASKS_A_THREAD * self.threads:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            fetcher.shutdown(wait=False, cancel_futures=True)

    def shares(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        length = -(-len(items) // (_TASKS_A_THREAD * self.threads)) or 1
        return [items[start : start + length] for start in range(0, len(items), length)]

    def folder(self) -> AbstractContextManager[Path]:
        """It lasts as long as the connection, since workers open files later than this process does."""
        return nullcontext(Path(tempfile.mkdtemp(dir=self._shared)))

    def _result(self, future: Future) -> Any:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            while not wait([future], PATIENCE_SECONDS / 6).done:
                self.threads = self._wait_for_threads()
            result, messages = future.result()
        except KilledWorker as error:
            raise MeteoError("Several workers died on the same block.", "Give each worker more memory.") from error
        except (CancelledError, CommClosedError) as error:
            raise MeteoError("The connection to the scheduler was lost.", "See the scheduler's log.") from error
        for level, message in messages:
            log.log(level, message)
        return result

    def _wait_for_threads(self) -> int:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise MeteoError("The cluster has no worker.", "Start some with: dask worker ADDRESS --nthreads 1")
            time.sleep(0.2)
        return int(threads)


def _inspection(shared: Path) -> Callable[[], str]:
    """A local function travels as code, so it also runs on a worker that lacks meteocli."""
    folder, version = str(shared), __version__

    def problem() -> str:
        import os

        try:
            import meteocli
        except ImportError:
            return "lacks meteocli"
        if meteocli.__version__ != version:
            return f"has meteocli {meteocli.__version__}, not {version}"
        return "" if os.access(folder, os.W_OK) else f"cannot write in {folder.rsplit(os.sep, 2)[0]}"

    return problem


def _pack(function: Callable, folder: Path) -> None:
    """Large arrays get files of their own, which the workers on one machine map into the same memory."""
    import cloudpickle

    files: list[Path] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE_BYTES:
            return True
        files.append(folder / f"{len(files):08}.array")
        files[-1].write_bytes(buffer.raw())
        return False

    (folder / "function").write_bytes(cloudpickle.dumps(function, 5, is_small))


class _Packed:
    """A function that each worker unpacks once, and that passes between workers as the name of its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __reduce__(self) -> tuple:
        return _Packed, (self.folder,)

    @cached_property
    def function(self) -> Callable:
        arrays = [np.memmap(path, mode="c") for path in sorted(self.folder.glob("*.array"))]
        return pickle.loads((self.folder / "function").read_bytes(), buffers=arrays)


def _run(packed: _Packed, item: bytes) -> tuple[Any, list[tuple[int, str]]]:
    """On a worker: the result, and what was logged on the way."""
    library, heard, thread = logging.getLogger("meteocli"), BufferingHandler(10_000), threading.get_ident()
    heard.addFilter(lambda record: record.thread == thread)
    library.setLevel(logging.INFO)
    library.addHandler(heard)
    try:
        return packed.function(pickle.loads(item)), [(record.levelno, record.getMessage()) for record in heard.buffer]
    finally:
        library.removeHandler(heard)
