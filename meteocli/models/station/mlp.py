"""A feed-forward network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import Dropout, lag_pooling, read_out
from meteocli.models.station.options import MlpOptions


class Mlp(nn.Module):
    pooling: Tensor

    def __init__(self, shape: Shape, options: MlpOptions) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("pooling", lag_pooling(shape.history, dense=6), persistent=False)
        inputs = len(self.pooling) * shape.weather + shape.state + shape.known
        self.layers = nn.Sequential()
        for before, after in pairwise([inputs, *[options.width] * options.layers]):
            self.layers.extend([nn.Linear(before, after), nn.ReLU(), Dropout(options.dropout)])
        self.layers.append(read_out(options.width, shape.horizon * shape.targets))

    def forward(self, batch: Batch) -> Tensor:
        lags = (batch.weather().mT @ self.pooling.T).flatten(2)
        inputs = torch.cat([lags, batch.state, batch.known[:, :, self.shape.history - 1]], -1)
        return self.layers(inputs).unflatten(-1, (self.shape.horizon, self.shape.targets))
