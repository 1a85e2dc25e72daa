"""Files that appear whole or not at all, and `-` for standard input and output."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meteocli.errors import MeteoError
from meteocli.scratch import scratch_folder
from meteocli.workers import workers

PathLike = str | os.PathLike[str]
STREAM = "-"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def display_name(path: PathLike) -> str:
    return "standard input" if str(path) == STREAM else str(path)


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).is_file() for name in (".zgroup", "zarr.json"))


@contextmanager
def readable(path: PathLike) -> Iterator[Path]:
    """A regular file, or a Zarr folder, with the content of `path`. A pipe is copied, since readers need to seek."""
    source = Path(path)
    if str(path) != STREAM:
        if not source.exists():
            raise MeteoError(f"{path} does not exist.", "Check the name and the folder.")
        if source.is_file() or is_zarr(source):
            yield source
            return
        if source.is_dir():
            raise MeteoError(f"{path} is a folder.", "Name a file in it.")
    elif sys.stdin.isatty():
        raise MeteoError("'-' means standard input, but nothing is piped in.", "Name a file, or pipe one in.")
    with workers().folder() as folder, (folder / "piped").open("wb") as copy:
        if str(path) == STREAM:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with source.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        copy.flush()
        if not copy.tell():
            raise MeteoError(f"Nothing came from {display_name(path)}.", "See the error of the command before it.")
        yield Path(copy.name)


def check_writable(path: PathLike) -> None:
    """Fail now for an output that could not be written after the work."""
    target = Path(path)
    if str(path) == STREAM or _is_device(target):
        return
    if target.is_dir() and not (target.suffix.lower() == ".zarr" and is_zarr(target)):
        raise MeteoError(f"{path} is a folder.", "Give -o the name of a file.")
    if not target.resolve().parent.is_dir():
        raise MeteoError(f"The folder {target.parent} does not exist.", "Create it, or write somewhere else.")
    if not os.access(target.resolve().parent, os.W_OK):
        raise MeteoError(f"The folder {target.parent} is not writable.", "Write somewhere else.")


@contextmanager
def whole_file(path: PathLike, durable: bool = False) -> Iterator[Path]:
    """A scratch path to write to. On success it replaces `path` in one step, or is copied to a pipe.

    `durable` first waits for the disk, so that not even a power cut can lose what `path` held.
    """
    check_writable(path)
    streamed = str(path) == STREAM or _is_device(Path(path))
    target = Path("output") if streamed else Path(path).resolve()
    with _naming_full_disk(path), scratch_folder(None if streamed else target.parent) as folder:
        scratch = folder / target.name
        yield scratch
        if scratch.is_dir():
            _replace_folder(scratch, target)
            return
        with scratch.open("r+b") as written:
            if str(path) == STREAM:
                shutil.copyfileobj(written, sys.stdout.buffer)
                sys.stdout.buffer.flush()
            elif streamed:
                with Path(path).open("wb") as device:
                    shutil.copyfileobj(written, device)
            elif durable:
                os.fsync(written.fileno())
        if not streamed:
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


def _replace_folder(new: Path, target: Path) -> None:
    """In one step where Linux can exchange two names. Elsewhere a kill in between leaves the old one as NAME.old."""
    import ctypes

    if not target.exists():
        new.rename(target)
        return
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if exchange is None or exchange(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE):
        old = target.rename(target.with_name(f"{target.name}.old"))
        new.rename(target)
        old.rename(new)


@contextmanager
def _naming_full_disk(path: PathLike) -> Iterator[None]:
    name = "Standard output" if str(path) == STREAM else path
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise MeteoError(f"{name} was not written: {os.strerror(error.errno)}.", "Make room on the disk.") from error
    except (RuntimeError, AttributeError) as error:
        if not str(error).startswith("NetCDF"):
            raise
        raise MeteoError(f"{name} was not written ({error}).", "The disk may be full, or the input damaged.") from error


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Wait until no other job is changing `path`, and keep them waiting. It may be nested, and a kill releases it."""
    from filelock import FileLock

    target = Path(path).resolve()
    with FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True):
        yield


def _is_device(path: Path) -> bool:
    return path.exists() and (path.is_char_device() or stat.S_ISFIFO(path.stat().st_mode))
