from pathlib import Path
from typing import Annotated

import typer


def info(file: Annotated[str, typer.Argument(metavar="FILE", help="A data, forecast or model file, or -.")]) -> None:
    """Show what a data, forecast or model file holds, and how it was made."""
    from meteocli.cli import console
    from meteocli.cli.tables import print_rows
    from meteocli.data import read
    from meteocli.data.files import readable
    from meteocli.data.summary import summarise, variable_rows
    from meteocli.forecast.model_file import is_model_file, read_model
    from meteocli.forecast.summary import importance_rows, summarise_model

    with readable(file) as path:
        source = file if path == Path(file) else path  # so that a message names what the user typed
        if is_model_file(path):
            model = read_model(source)
            facts, rows, history = summarise_model(model), importance_rows(model), model.made_by
        else:
            data = read(source)
            facts, rows, history = summarise(data), variable_rows(data), data.attrs.get("history", "")
    console.show_facts(facts)
    if rows:
        print_rows(rows, title=" ")
    if history:
        console.show_heading("\nMade by")
        console.show_heading(str(history), style="")
