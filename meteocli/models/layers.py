"""Pieces that several networks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn


def lag_pooling(history: int, dense: int, growth: float = 1.25) -> Tensor:
    """A `bin, step` matrix of means over a history, newest bin first: `dense` single steps, then ever wider bins."""
    edges = list(range(min(dense, history) + 1))
    while edges[-1] < history:
        edges.append(min(history, max(edges[-1] + 1, round(edges[-1] * growth))))
    pooling = torch.zeros(len(edges) - 1, history)
    for row, (near, far) in enumerate(pairwise(edges)):
        pooling[row, history - far : history - near] = 1 / (far - near)
    return pooling


class StackedLinear(nn.Module):
    """A linear layer for each member of an ensemble, on `member, row, feature`. Fewer members use the first layers."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0, hidden: bool = True) -> None:
        super().__init__()
        # The name tells the optimisers a hidden layer from one at the network's edge.
        self.name = "matrix" if hidden else "weight"
        start = torch.empty(members, inputs, outputs).uniform_(-1, 1) * gain / inputs**0.5
        self.register_parameter(self.name, nn.Parameter(start))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, rows: Tensor) -> Tensor:
        weight, bias = self.get_parameter(self.name), self.bias
        if len(rows) < len(weight):
            return torch.baddbmm(bias[: len(rows)], rows, weight[: len(rows)])
        return torch.baddbmm(bias, rows, weight)


def fast_dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout that spends one random byte on each value, which on a CPU is ten times as fast as torch's."""
    words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device).random_(-(2**63), None)
    threshold = round(rate * 256)
    kept = words.view(torch.uint8)[: values.numel()].view(values.shape) >= threshold
    return values * kept.view(torch.uint8).to(values.dtype).mul_(256 / (256 - threshold))


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        return fast_dropout(values, self.rate) if self.training and self.rate else values


def read_out(inputs: int, outputs: int) -> nn.Linear:
    """A last layer that starts small, so that an untrained network forecasts about its baseline."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight.mul_(0.1)
        layer.bias.zero_()
    return layer


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), Dropout(dropout), nn.Linear(hidden, width))
