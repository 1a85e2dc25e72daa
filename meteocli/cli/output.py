"""Where a command's data goes, and the record of how it was made."""

import datetime as dt
import shlex
import sys
from typing import TYPE_CHECKING

from meteocli.errors import UsageError

if TYPE_CHECKING:
    import xarray as xr

    from meteocli.data import Blocks

command_line: list[str] = []


def destination(output: str | None, append: bool = False) -> str:
    """The checked destination: OUT, or a redirected standard output. Call it before the work."""
    from meteocli.data.writing import check_destination

    path = output or "-"
    if path == "-" and sys.stdout.isatty():
        raise UsageError("Data is not printed on a terminal.", "Add -o FILE.nc, or pipe it to another command.")
    check_destination(path, append)
    return path


def model_destination(path: str) -> str:
    from meteocli.data.files import check_writable

    if path == "-" and sys.stdout.isatty():
        raise UsageError("A model is not printed on a terminal.", "Use -o model.safetensors.")
    if path.lower().endswith((".nc", ".csv")):
        raise UsageError(f"{path} is named like a data file.", "Name the model like model.safetensors.")
    check_writable(path)
    return path


def history_after(earlier: str) -> str:
    """A `history` attribute with the running command added."""
    line = f"{dt.datetime.now(dt.UTC):%Y-%m-%dT%H:%M:%SZ} {shlex.join(['meteocli', *_shortened(command_line)])}"
    return f"{earlier}\n{line}".strip().encode(errors="backslashreplace").decode()


def save(data: "xr.Dataset | Blocks", path: str, append: bool = False) -> None:
    from meteocli.cli.console import note
    from meteocli.data import Blocks, write

    frame, with_attrs = (data.frame, data.with_attrs) if isinstance(data, Blocks) else (data, data.assign_attrs)
    write(with_attrs(history=history_after(frame.attrs.get("history", ""))), path, append)
    if path != "-":
        note(f"{'Added to' if append else 'Wrote'} {path}")


def _shortened(arguments: list[str]) -> list[str]:
    """A shell pattern can expand to thousands of files, which would swamp the history."""
    return arguments if len(arguments) <= 60 else [*arguments[:20], f"({len(arguments) - 50} more)", *arguments[-30:]]
