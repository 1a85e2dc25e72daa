"""The table of commands. Heavy libraries are imported inside them, so that help is instant."""

from typing import Annotated

import typer

from meteocli import __version__
from meteocli.cli import compare, demo, evaluate, grid, info, ingest, models, plot, predict, qc, train
from meteocli.cli.common import Command, Program

app = typer.Typer(
    name="meteocli",
    cls=Program,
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
    app.command(cls=Command)(command)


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

    Options take their defaults from METEOCLI_* variables, such as METEOCLI_TZ and METEOCLI_GRID_RESOLUTION, and then
    from meteocli.toml in the current folder or in ~/.config/meteocli.
    """
