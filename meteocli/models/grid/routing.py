"""Which model a name means, given whether the data is a grid."""

from dataclasses import replace

from meteocli.errors import MeteoError
from meteocli.models.entry import Entry
from meteocli.models.grid.table import AUTO_ON_GRIDS, GridEntry
from meteocli.models.options import configure


def suited_entry(entry: Entry, on_grid: bool, has_guidance: bool = False) -> Entry:
    """`entry` with the defaults for this kind of data. With guidance, `auto` takes a grid's cells for stations."""
    if entry.name == "auto" and on_grid and not has_guidance:
        return AUTO_ON_GRIDS
    if on_grid or not isinstance(entry, GridEntry):
        return entry
    if entry.on_stations is None:
        raise MeteoError(
            f"{entry.name} forecasts grids, and this is station data.",
            "Make a grid of it first: meteocli grid IN --shape 81x81 -o grid.nc",
        )
    return replace(entry, options=configure(entry.options, entry.on_stations))
