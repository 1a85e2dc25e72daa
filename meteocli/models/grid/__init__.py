"""Networks for grids."""
