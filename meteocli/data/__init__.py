"""The data layer: four kinds of data set, one reader and one writer."""

from meteocli.data.blocks import Blocks
from meteocli.data.kinds import conform, new_grid, new_stations
from meteocli.data.reading import read
from meteocli.data.writing import write

__all__ = ["Blocks", "conform", "new_grid", "new_stations", "read", "write"]
