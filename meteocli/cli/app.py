"""The `meteocli` process: its signals, its errors and its exit status. It imports little, so that they apply early."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from meteocli.errors import MeteoError

_SIGPIPE = 13
_DASK = ("dask", "distributed")


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status. Set METEOCLI_DEBUG=1 to get tracebacks."""
    from meteocli.cli import output
    from meteocli.cli.commands import app

    output.command_line[:] = arguments
    try:
        try:
            app(arguments, prog_name="meteocli")
        except SystemExit as stop:
            sys.stdout.flush()  # a full disk or a closed pipe may show only now
            return int(stop.code or 0)
    except BrokenPipeError:
        return 128 + _SIGPIPE
    except Exception as error:
        if os.environ.get("METEOCLI_DEBUG"):
            raise
        from meteocli.cli import console

        explained = _explain(error)
        with suppress(OSError):
            console.show_error(explained)
        return explained.exit_status
    return 0


def _explain(error: Exception) -> MeteoError:
    if isinstance(error, MeteoError):
        return error
    if isinstance(error, OSError):
        return MeteoError(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    if isinstance(error, MemoryError):
        return MeteoError("The job does not fit in memory.", "Give it a shorter period, or fewer stations or cells.")
    return MeteoError(
        f"meteocli failed unexpectedly ({type(error).__name__}: {error}).",
        "Please report this, with what the command prints when METEOCLI_DEBUG=1 is set.",
    )


def _die(number: int, frame: object = None) -> None:
    """Tidy up and end by the signal, so that a calling script stops too. An exception could land anywhere."""
    if remove_scratch := getattr(sys.modules.get("meteocli.scratch"), "remove_own", None):
        remove_scratch()
    if "rich.progress" in sys.modules and os.isatty(2):
        with suppress(OSError):
            os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process ignores its own signals


def show_dask() -> None:
    for name in _DASK:
        if sys.modules.get(name, ...) is None:
            del sys.modules[name]


def main() -> NoReturn:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), _die)
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    if "xarray" not in sys.modules:  # which imports Dask for nothing, where it finds it when it is first imported
        sys.modules.update({name: None for name in _DASK if name not in sys.modules})  # type: ignore[misc]
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # a daemon may have closed it
            setattr(sys, name, open(os.devnull, "r" if name == "stdin" else "w"))  # noqa: PTH123, SIM115
    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again at exit, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if status > 128 and os.name == "posix":
        _die(status - 128)
    gc.freeze()  # searching them all at exit costs a fifth of a short run
    sys.exit(status)
