"""Real meteocli processes, forked from one that has done the imports, so that a test's time goes to the work."""

import contextlib
import multiprocessing
import os
import resource
import sys
from pathlib import Path

from meteocli.cli.app import main

_CONTEXT = multiprocessing.get_context("forkserver")
_LIBRARY = "cli.commands cli.console cli.tables ingest qc grid verify.report plot.kinds forecast.methods.auto"
_OTHERS = "cf_units chardet filelock pytest rasterio scipy.io scipy.spatial torch._dynamo tests.unattended.processes"
_CONTEXT.set_forkserver_preload([*(f"meteocli.{name}" for name in _LIBRARY.split()), *_OTHERS.split()])


class Process:
    """It runs in `folder`. Its standard error goes to a pipe, which no limit on files cuts short."""

    def __init__(self, line, folder, stdout=os.devnull, largest_file=None, most_memory=None):
        self._errors, theirs = _CONTEXT.Pipe(duplex=False)
        self._process = _CONTEXT.Process(
            target=_run, args=(line, folder, stdout, theirs, largest_file, most_memory), daemon=True
        )
        self._process.start()
        theirs.close()
        self._errors.recv()

    def is_running(self):
        return self._process.is_alive()

    def signal(self, number):
        if self.is_running():
            with contextlib.suppress(ProcessLookupError):  # it may have ended just now
                os.kill(self._process.pid, number)

    def finish(self, seconds=60):
        """The exit status, and what it printed on standard error."""
        self._process.join(seconds)
        self._process.kill()
        with open(self._errors.fileno(), closefd=False, errors="replace") as errors:
            text = errors.read()
        assert not any(word in text for word in ("Traceback", "unexpectedly", "Exception ignored")), text
        return self._process.exitcode, text


def run(line, folder, seconds=60, **options):
    return Process(line, folder, **options).finish(seconds)


def litter(folder):
    return sorted(Path(folder).rglob(".meteocli-*"))


def _run(line, folder, stdout, errors, largest_file, most_memory):
    import tempfile

    from meteocli.cli import app

    os.chdir(folder)
    tempfile.tempdir = str(folder)
    if stdout == "closed pipe":
        reader, writer = os.pipe()
        os.close(reader)
    os.dup2(writer if stdout == "closed pipe" else os.open(stdout, os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(errors.fileno(), 2)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if most_memory and sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (mapped + most_memory,) * 2)
    sys.argv, command = ["meteocli", *line.split()], app.run
    app.run = lambda arguments: errors.send("started") or command(arguments)
    main()
