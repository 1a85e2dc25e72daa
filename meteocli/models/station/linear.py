"""A linear map from the recent past to every lead."""

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import lag_pooling
from meteocli.models.station.options import LinearOptions

_CLOCK_FEATURES = 4


class Linear(nn.Module):
    pooling: Tensor

    def __init__(self, shape: Shape, options: LinearOptions) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("pooling", lag_pooling(shape.history, dense=24), persistent=False)
        lags = len(self.pooling)
        inputs = lags * shape.channels + shape.state + shape.known
        inputs += _CLOCK_FEATURES * (min(lags, 4) * shape.channels + 4 * shape.targets) + 3 * shape.targets
        self.map = nn.Linear(inputs, shape.horizon * shape.targets)

    def features(self, batch: Batch) -> Tensor:
        history, targets = self.shape.history, self.shape.targets
        lags = self.pooling @ batch.past
        now = batch.known[:, :, history - 1]
        day = (batch.past[..., :targets] + batch.known[:, :, :history, -targets:])[:, :, -max(self.shape.per_day, 2) :]
        day = day - day[:, :, -1:]
        extremes = torch.cat([day.amin(2), day.mean(2), day.amax(2)], -1)
        # A departure at noon fades differently from one at midnight.
        timed = torch.cat([lags[:, :, :4].flatten(2), extremes, day[:, :, 0]], -1)
        by_clock = (timed[..., None] * now[..., None, :_CLOCK_FEATURES]).flatten(2)
        return torch.cat([lags.flatten(2), batch.state, now, extremes, by_clock], -1)

    def forward(self, batch: Batch) -> Tensor:
        return self.map(self.features(batch)).unflatten(-1, (self.shape.horizon, self.shape.targets))
