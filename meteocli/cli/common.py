"""What commands have in common: --quiet, --verbose, --threads, --scheduler, and the office's defaults."""

import logging
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from meteocli.cli import settings as office
from meteocli.threads import limit as limit_threads

log = logging.getLogger(__name__)
_holder = typer.Typer(add_completion=False)


@_holder.command()
def _common(
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only results, warnings and errors.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also print the settings in use, and how long each part took.")
    ] = False,
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1024, help="Compute on so many threads. Default: one a core.")
    ] = None,
    settings_file: Annotated[
        str | None,
        typer.Option("--settings", metavar="FILE|none", help="Take defaults from here instead of meteocli.toml."),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|none", help="Do the work on a Dask cluster, such as tcp://HOST:8786."),
    ] = None,
) -> None: ...


*_COMMON, _SCHEDULER = typer.main.get_command(_holder).params
_ON_CLUSTERS = ("ingest", "qc", "grid", "predict", "evaluate")


class Program(TyperGroup):
    """The common options may also come before the command's name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        widths, at = {name: 1 if option.is_flag else 2 for option in (*_COMMON, _SCHEDULER) for name in option.opts}, 0  # type: ignore[attr-defined]
        while at < len(args) and (name := args[at].partition("=")[0]) in widths:
            at += 1 if "=" in args[at] else widths[name]
        return super().parse_args(ctx, [*args[at : at + 1], *args[:at], *args[at + 1 :]] if at < len(args) else args)


class Command(TyperCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.params = [*self.params, *([_SCHEDULER] if self.name in _ON_CLUSTERS else []), *_COMMON]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = self.make_parser(ctx).parse_args(list(args))[0]
        if "help" not in typed and not ctx.resilient_parsing:
            defaults = office.defaults_for(ctx, typed)
            ctx.default_map, ctx.obj = {name: default.value for name, default in defaults.items()}, defaults
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        started = time.monotonic()
        quiet, verbose, threads, _ = (ctx.params.pop(option.name) for option in _COMMON)
        if threads:
            limit_threads(threads)
        from meteocli.cli import console

        console.watch_library(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)
        for default in ctx.obj.values():
            log.debug(f"{default.value}: from {default.origin}")
        try:
            with _workers(ctx.params.pop("scheduler", None), ctx.params.get("output")):
                result = super().invoke(ctx)
        except BrokenPipeError as error:
            raise typer.Exit(141) from error  # as by SIGPIPE, where Typer would report a failed run
        log.debug(f"{self.name} took {time.monotonic() - started:.2f} s.")
        return result


def _workers(scheduler: str | None, output: str | None) -> AbstractContextManager[None]:
    if scheduler is None or scheduler == "none":
        return nullcontext()
    from meteocli.cli.app import show_dask
    from meteocli.cluster import connect

    show_dask()
    beside = Path(output or ".").absolute().parent
    is_file = output not in (None, "-") and beside.is_dir() and beside.parts[1:2] != ("dev",)
    return connect(scheduler, beside if is_file else ".")
