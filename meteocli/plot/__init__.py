"""Pictures of observations, forecasts, grids and models."""

from meteocli.plot.animation import animate
from meteocli.plot.kinds import KINDS, plot
from meteocli.plot.saving import save
from meteocli.plot.terminal import as_text

__all__ = ["KINDS", "animate", "as_text", "plot", "save"]
