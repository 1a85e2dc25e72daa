import dataclasses
from typing import Annotated

import typer

from meteocli.cli.options import complete_model


def models(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Show this model's options and source.", autocompletion=complete_model),
    ] = None,
) -> None:
    """List the models, or show one model's options."""
    from meteocli.cli import console
    from meteocli.cli.tables import print_rows
    from meteocli.models.zoo import ZOO, find_entry

    if name is None:
        print_rows([{"model": entry.name, "what it is": entry.summary} for entry in ZOO.values()])
        return
    entry = find_entry(name)
    console.show_heading(f"{entry.name}: {entry.summary}")
    if entry.source:
        print(f"Source: {entry.source}")
    if not entry.needs_training:
        print(f"It needs no training: meteocli predict {entry.name} IN")
    rows = []
    for field in dataclasses.fields(entry.options):
        presets = {
            f"--preset {preset}": str(getattr(entry.configured(preset, {}), field.name)) for preset in entry.presets
        }
        default = str(getattr(entry.options, field.name))
        rows.append({"--set": field.name, "default": default, **presets, "meaning": field.metadata["about"]})
    if rows:
        print_rows(rows)
