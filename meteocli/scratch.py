"""Scratch folders that do not build up: each is locked while in use, and the next run removes those of killed ones."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".meteocli-scratch-"
_GRACE_SECONDS = 60  # for a run that has made its folder and not yet locked it
_in_use: set[Path] = set()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder in `parent`, or in TMPDIR."""
    from filelock import FileLock

    parent = (parent or Path(tempfile.gettempdir())).absolute()
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    _in_use.add(folder)
    try:
        with FileLock(folder / "lock"):
            (folder / "work").mkdir()
            yield folder / "work"
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder)


def remove_own() -> None:
    """For a process that is about to end without unwinding."""
    for folder in list(_in_use):
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    from filelock import FileLock

    for folder in set(parent.glob(f"{_PREFIX}*")) - _in_use:
        with suppress(OSError):  # it is in use, gone already, or another user's
            was_locked = (folder / "work").exists() or time.time() - folder.stat().st_mtime > _GRACE_SECONDS
            if was_locked and not folder.is_symlink():
                with FileLock(folder / "lock", timeout=0):
                    shutil.rmtree(folder)
