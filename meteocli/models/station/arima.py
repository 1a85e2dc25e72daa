"""A fitted ARIMA model's forecast from a window of fixed length, which is a fixed linear map."""

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.station.options import ArimaOptions

MOST_FITS = 100


class ArimaFilter(nn.Module):
    """It returns the departures themselves, not corrections to a baseline."""

    weights: Tensor
    means: Tensor
    fit_of_place: Tensor

    def __init__(self, shape: Shape, options: ArimaOptions) -> None:
        super().__init__()
        fits = min(shape.places, MOST_FITS) + 1  # the last is the mean of the others
        self.register_buffer("weights", torch.zeros(fits, shape.targets, shape.horizon, shape.history))
        self.register_buffer("means", torch.zeros(fits, shape.targets, 1))
        self.register_buffer("fit_of_place", torch.full((shape.places,), fits - 1))

    def forward(self, batch: Batch) -> Tensor:
        fit = self.fit_of_place[batch.place]
        past, means = batch.past[..., : self.means.shape[1]].mT, self.means[fit]
        return ((self.weights[fit] * (past - means)[..., None, :]).sum(-1) + means).mT
