"""Gridding: kriging station observations or forecasts onto a grid, or to other places."""

from meteocli.grid.mapping import grid, grid_blocks
from meteocli.grid.validation import cross_validate, variogram_table

__all__ = ["cross_validate", "grid", "grid_blocks", "variogram_table"]
