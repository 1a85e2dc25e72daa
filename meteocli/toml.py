"""Reading files of settings."""

import tomllib
from pathlib import Path
from typing import Any

from meteocli.errors import UsageError

_MAX_BYTES = 1_000_000


def read_toml(path: Path, name: str, example: str) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{name} is over the limit of {_MAX_BYTES:,} bytes for settings.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not TOML in UTF-8 ({error}).", example) from error
