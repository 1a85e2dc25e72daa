"""What people read: results on standard output; notes, warnings, errors and progress on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from meteocli import progress
from meteocli.errors import MeteoError
from meteocli.text import terminal_safe

_library = logging.getLogger("meteocli")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


# With markup off, brackets in users' text stay text.
stdout = _Console(markup=False, highlight=False, emoji=False)
stderr = _Console(stderr=True, markup=False, highlight=False, emoji=False)


def show_heading(text: str, style: str = "bold") -> None:
    stdout.print(terminal_safe(text), style=style, soft_wrap=True)


def show_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts)) + 2
    for name, fact in facts.items():
        stdout.print(Text.assemble((name.ljust(width), "bold"), terminal_safe(fact)), soft_wrap=True)


def is_quiet() -> bool:
    return _library.level > logging.INFO


def note(message: str) -> None:
    if not is_quiet():
        stderr.print(terminal_safe(message), soft_wrap=True)


def warn(message: str) -> None:
    stderr.print(Text.assemble(("Warning: ", "bold yellow"), terminal_safe(message)), soft_wrap=True)


def show_error(error: MeteoError) -> None:
    stderr.print(Text.assemble(("Error: ", "bold red"), terminal_safe(str(error))), soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else note)(record.getMessage())


_handler = _ConsoleHandler()


@contextmanager
def _progress_bar(title: str, total: float) -> Iterator[progress.Update]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[note]}", markup=False)
    columns = text[0], BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), text[1]
    with Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(terminal_safe(title), total=total, note="")
        yield lambda done, note="": bar.update(task, completed=done, note=terminal_safe(note))


def watch_library(level: int) -> None:
    """Show the library's log records from `level` up and, on a terminal, its progress."""
    _library.setLevel(level)
    _library.addHandler(_handler)
    progress.watcher.set(_progress_bar if stderr.is_terminal and not is_quiet() else progress.unwatched)
