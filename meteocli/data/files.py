"""Files that appear whole or not at all, and `-` for standard input and output."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meteocli.errors import MeteoError

PathLike = str | os.PathLike[str]
STREAM = "-"


def display_name(path: PathLike) -> str:
    return "standard input" if str(path) == STREAM else str(path)


@contextmanager
def readable(path: PathLike) -> Iterator[Path]:
    """A regular file with the content of `path`. A pipe is copied to a temporary one, since readers need to seek."""
    source = Path(path)
    if str(path) != STREAM:
        if not source.exists():
            raise MeteoError(f"{path} does not exist.", "Check the name and the folder.")
        if source.is_dir():
            raise MeteoError(f"{path} is a folder.", "Name a file in it.")
        if source.is_file():
            yield source
            return
    elif sys.stdin.isatty():
        raise MeteoError("'-' means standard input, but nothing is piped in.", "Name a file, or pipe one in.")
    with tempfile.NamedTemporaryFile(prefix="meteocli-") as copy:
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
    if target.is_dir():
        raise MeteoError(f"{path} is a folder.", "Give -o the name of a file.")
    if not target.resolve().parent.is_dir():
        raise MeteoError(f"The folder {target.parent} does not exist.", "Create it, or write somewhere else.")
    if not os.access(target.resolve().parent, os.W_OK):
        raise MeteoError(f"The folder {target.parent} is not writable.", "Write somewhere else.")


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to. On success it replaces `path` in one step, or is copied to a pipe."""
    check_writable(path)
    streamed = str(path) == STREAM or _is_device(Path(path))
    target = Path("output") if streamed else Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".meteocli-", dir=None if streamed else target.parent) as folder:
        scratch = Path(folder) / target.name
        yield scratch
        with scratch.open("rb") as written:
            if str(path) == STREAM:
                shutil.copyfileobj(written, sys.stdout.buffer)
                sys.stdout.buffer.flush()
            elif streamed:
                with Path(path).open("wb") as device:
                    shutil.copyfileobj(written, device)
        if not streamed:
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


def _is_device(path: Path) -> bool:
    return path.exists() and (path.is_char_device() or stat.S_ISFIFO(path.stat().st_mode))
