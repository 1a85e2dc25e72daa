"""The models that forecast grids."""

from meteocli.models.entry import Entry

GRID_MODELS: tuple[Entry, ...] = ()
