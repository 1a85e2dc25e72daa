"""The errors that users are meant to read: what is wrong, where, and how to mend it."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class MeteoError(Exception):
    """Bad data or a failed run."""

    exit_status = 1

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}".strip()


class UsageError(MeteoError):
    """A request that no data could satisfy."""

    exit_status = 2


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Names joined for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A remedy for a name that is not among `choices`."""
    names = list(choices)
    close = difflib.get_close_matches(wrong, names, n=1)
    guess = f"Did you mean {close[0]}? " if close else ""
    return f"{guess}Choose from: {listing(names, 30)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MeteoError(
            f"This needs {module}, which is not installed.",
            f'In meteocli\'s source folder, run: pip install ".[{extra}]"',
        ) from error
