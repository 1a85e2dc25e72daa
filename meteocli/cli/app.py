"""The `meteocli` command. Heavy libraries are imported inside commands, so that help is instant."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from meteocli import __version__
from meteocli.cli import compare, demo, evaluate, grid, info, ingest, models, plot, predict, qc, train
from meteocli.errors import MeteoError

app = typer.Typer(
    name="meteocli",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    ingest.ingest,
    qc.qc,
    grid.grid,
    train.train,
    predict.predict,
    evaluate.evaluate,
    compare.compare,
    plot.plot,
    info.info,
    models.models,
    demo.demo,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"meteocli {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """From station files to checked data, maps, forecasts and verification reports.

    The chain is ingest, qc, grid, train, predict, evaluate, plot. To watch it run: meteocli demo
    """
    from meteocli.cli import console

    console.watch_library()


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status. Set METEOCLI_DEBUG=1 to get tracebacks."""
    from meteocli.cli import output

    output.command_line[:] = arguments
    try:
        app(arguments, prog_name="meteocli")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        if os.environ.get("METEOCLI_DEBUG"):
            raise
        from meteocli.cli import console

        explained = _explain(error)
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


def main() -> NoReturn:
    # Imports make many objects and no garbage; searching them, also at exit, costs a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Unwinding, unlike dying at once, removes half-written scratch files.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))
