"""An office's defaults. An option wins over a METEOCLI_* variable, and that over meteocli.toml."""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import typer

from meteocli.errors import UsageError, suggestion
from meteocli.toml import read_toml

FILE_NAME = "meteocli.toml"
QC_LIMITS = "qc limits"  # among the defaults: whatever else is under [qc], as in a file for --config

# Options that mean the same to every command that has them, and so need no command's name.
_SHARED = {"stations", "tz", "day-ends", "date-order", "encoding", "units", "max-age", "config"}
_SHARED |= {"bbox", "shape", "resolution", "like", "crs", "mask", "dem"}
_SHARED |= {"device", "scheduler", "threads", "quiet", "verbose"}
_NEVER = {"output", "settings"}
# Of options that exclude each other, the one that is set closest to the command line hides the other.
_RIVALS = [
    {"quiet", "verbose"},
    *({"like", other} for other in ("shape", "resolution", "bbox", "crs")),
    {"shape", "resolution"},
    {"steps", "time-limit"},
    {"at", "from"},
    {"max-age", "from"},
]


class Default(NamedTuple):
    value: Any
    origin: str


def defaults_for(ctx: Any, typed: Mapping[str, Any]) -> dict[str, Default]:
    """By parameter name, the defaults of the command's options that are not among those `typed`."""
    options, command = _options(ctx.command), ctx.command.name
    path = _find_file(typed.get("settings_file") or os.environ.get("METEOCLI_SETTINGS"))
    document = {} if path is None else _load(path, ctx.find_root().command.commands)
    own = document.get(command, {})
    chosen, defaults = {key for key, option in options.items() if option.name in typed}, {}
    shared = {key: option for key, option in options.items() if key in _SHARED}
    settable = {key: option for key, option in options.items() if key not in _NEVER}
    for layer in (
        _from_environment(settable, f"METEOCLI_{command}_"),
        _from_environment(shared, "METEOCLI_"),
        _from_table(settable, own, path, f"[{command}] "),
        _from_table(shared, document, path, ""),
    ):
        hidden = chosen.union(*(rivals for rivals in _RIVALS if rivals & chosen))
        for key, default in layer:
            if key not in hidden:
                defaults[options[key].name] = _checked(default, options[key], ctx)
                chosen.add(key)
    if limits := {key: value for key, value in own.items() if _dashed(key) not in settable}:
        defaults[QC_LIMITS] = Default(limits, f"[qc] in {path}")
    return defaults


def _options(command: Any) -> dict[str, Any]:
    return {name[2:]: option for option in command.params for name in option.opts if name.startswith("--")}


def _dashed(key: str) -> str:
    return key.replace("_", "-")


def _find_file(named: str | None) -> Path | None:
    if named:
        if named != "none" and not Path(named).is_file():
            raise UsageError(f"The settings file {named} does not exist.", "Check --settings and METEOCLI_SETTINGS.")
        return None if named == "none" else Path(named)
    home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
    found = [path for path in (Path(FILE_NAME), home / "meteocli" / FILE_NAME) if os.path.isfile(path)]  # noqa: PTH113
    return next(iter(found), None)


def _load(path: Path, commands: Mapping[str, Any]) -> dict[str, Any]:
    """Every command refuses a mistyped name, so that it cannot go unnoticed."""
    document = read_toml(path, str(path), 'Write lines like tz = "Asia/Shanghai", with text in quotes.')
    for name, table in document.items():
        if not isinstance(table, dict):
            if _dashed(name) not in _SHARED:
                owners = [f"[{other}]" for other, command in commands.items() if _dashed(name) in _options(command)]
                remedy = f"Put it under {' or '.join(owners)}." if owners else suggestion(name, sorted(_SHARED))
                raise UsageError(f"{path}: '{name}' is not a setting for all commands.", remedy)
        elif name not in commands:
            raise UsageError(f"{path}: [{name}] is not a command.", suggestion(name, commands))
        elif name != "qc":  # which checks its own, since they include limits
            known = sorted(set(_options(commands[name])) - _NEVER)
            if unknown := [key for key in table if _dashed(key) not in known]:
                raise UsageError(f"{path}: '{unknown[0]}' is not a setting of {name}.", suggestion(unknown[0], known))
    return document


def _from_environment(options: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Default]]:
    for key, option in options.items():
        variable = (prefix + key).upper().replace("-", "_")
        if text := os.environ.get(variable):
            try:
                yield key, Default(shlex.split(text) if option.multiple else text, variable)
            except ValueError as error:
                raise UsageError(f"{variable} has a quote that is not closed.") from error


def _from_table(
    options: Mapping[str, Any], table: Mapping[str, Any], path: Path | None, title: str
) -> Iterator[tuple[str, Default]]:
    for key, value in table.items():
        if path is None or (option := options.get(_dashed(key))) is None:
            continue
        if isinstance(value, dict):  # as in set = {width = 64}
            value = [f"{name}={part}" for name, part in value.items()]
        texts = [str(part) for part in value] if isinstance(value, list) else [str(value)]
        kinds = (option.metavar or "").split("|")
        if kinds[0].startswith("FILE"):  # it lies beside the settings, wherever the command is run
            texts = [text if text in kinds[1:] else str(path.parent / os.path.expanduser(text)) for text in texts]  # noqa: PTH111
        joined = ("x" if key == "shape" else ",").join(texts)
        yield _dashed(key), Default(texts if option.multiple else joined, f"{title}{key} in {path}")


def _checked(default: Default, option: Any, ctx: Any) -> Default:
    try:
        option.process_value(ctx, default.value)
    except typer.BadParameter as error:
        raise UsageError(f"{default.origin}: {error.message}") from error
    return default
