"""Arrays that may outgrow memory: past an allowance, they are mapped onto nameless files in TMPDIR."""

import errno
import functools
import math
import mmap
import os
import re
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from meteocli.data.blocks import block_length, spans
from meteocli.errors import MeteoError, UsageError

_MOST_BYTES = 2**30  # passes are in order, so a disk serves them nearly as fast as more memory would
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALIGNMENT = 64


def memory() -> int:
    """The bytes that a job may count on: METEOCLI_MEMORY, or what the machine or its container has."""
    if not (text := os.environ.get("METEOCLI_MEMORY")):
        return _installed()
    if not (size := re.fullmatch(r"(\d+\.?\d*) *([KMGT])I?B?", text.strip().upper())):
        raise UsageError(f"METEOCLI_MEMORY is '{text}', which is not an amount of memory.", "Write it like 8GB.")
    return int(float(size[1]) * 1024 ** (1 + "KMGT".index(size[2])))


@functools.cache
def _installed() -> int:
    sizes = []
    with suppress(AttributeError, ValueError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _LIMIT_FILES:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes, default=8 * 2**30)


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return _account.hold(np.empty(shape, dtype)) if _account.has_room(size) else _account.on_disk(shape, dtype)


def on_disk(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    return _account.on_disk(shape, dtype)


def kept(array: np.ndarray) -> np.ndarray:
    """`array` itself while there is room, or if it is on disk already; otherwise a copy there."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if id(root) in _account.held or isinstance(root.base, mmap.mmap):
        return array
    if _account.has_room(root.nbytes):
        _account.hold(root)
        return array
    copy = _account.on_disk(array.shape, array.dtype)
    copy[...] = array
    return copy


def stacked(block: Callable[[slice], np.ndarray], rows: int, row_size: int) -> np.ndarray:
    """The array of which `block` gives any span of rows. `row_size` values are worked on for each row."""
    first, *others = spans(rows, block_length(row_size)) or [slice(0, 0)]
    start = block(first)
    if not others:
        return kept(start)
    result = empty((rows, *start.shape[1:]), start.dtype)
    result[first] = start
    for span in others:
        result[span] = block(span)
    return result


def apply(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    """`function(*arrays)`, where each row of the result depends on that row alone."""
    return stacked(lambda span: function(*(a[span] for a in arrays)), len(arrays[0]), math.prod(arrays[0].shape[1:]))


def taken(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return stacked(lambda span: array[rows[span]], len(rows), math.prod(array.shape[1:]))


class _Account:
    def __init__(self) -> None:
        self.held: set[int] = set()
        self._bytes, self._lock = 0, threading.RLock()
        self._files: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._open: Callable[[], mmap.mmap | None] = lambda: None
        self._offset, self._sweeper = 0, threading.Thread(target=self._hand_back_pages, daemon=True)

    def has_room(self, size: int) -> bool:
        return not size or self._bytes + size <= min(memory() // 4, _MOST_BYTES)

    def hold(self, array: np.ndarray) -> np.ndarray:
        self._count(id(array), array.nbytes, self.held.add)
        weakref.finalize(array, self._count, id(array), -array.nbytes, self.held.discard)
        return array

    def _count(self, key: int, size: int, note: Callable[[int], None]) -> None:
        with self._lock:
            self._bytes += size
            note(key)

    def on_disk(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """Small arrays share a file, since a process may keep only so many open."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        with self._lock:
            if (file := self._open()) is None or self._offset + size > len(file):
                file = _new_file(max(size, _ALIGNMENT, min(memory(), _MOST_BYTES) // 4))
                self._open, self._offset = weakref.ref(file), 0
                self._files.add(file)
                if self._sweeper.ident is None and hasattr(mmap, "MADV_DONTNEED"):
                    self._sweeper.start()
            array = np.ndarray(shape, dtype, file, self._offset)
            self._offset += size + -size % _ALIGNMENT
        return array

    def _hand_back_pages(self) -> None:
        """Pages that were touched stay in the system's cache, but stop counting against a job's limit."""
        while True:
            time.sleep(0.2)
            with self._lock:
                _forget_pages(list(self._files))


def _forget_pages(files: list[mmap.mmap]) -> None:
    for file in files:
        file.madvise(mmap.MADV_DONTNEED)


def _new_file(size: int) -> mmap.mmap:
    with tempfile.TemporaryFile() as file:
        try:
            if size > shutil.disk_usage(tempfile.gettempdir()).free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            # Taken now, since a disk that fills under a mapped file ends the process without a word.
            os.posix_fallocate(file.fileno(), 0, size) if hasattr(os, "posix_fallocate") else file.truncate(size)
        except OSError as error:
            raise MeteoError(
                f"The job does not fit in memory, and {tempfile.gettempdir()} cannot take {size / 1e9:,.1f} GB more "
                f"({error.strerror}).",
                "Set TMPDIR to a folder on a larger disk.",
            ) from error
        return mmap.mmap(file.fileno(), size)


_account = _Account()
