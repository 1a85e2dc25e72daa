"""ALSTM: a branch for each target, an LSTM with attention over its steps, fed the earlier branches' forecasts."""

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import Dropout, read_out
from meteocli.models.station.options import AlstmOptions


def run_cells(lstm: nn.LSTM, steps: Tensor, activation: nn.Module) -> Tensor:
    """A one-layer LSTM's states, with `activation` in place of its two tanh, which torch's own cannot change."""
    input_weight, state_weight, input_bias, state_bias = lstm.parameters()
    driven = nn.functional.linear(steps, input_weight, input_bias + state_bias)
    state = memory = driven.new_zeros(steps.shape[1], lstm.hidden_size)
    states = []
    for step in driven:
        enter, keep, candidate, show = torch.addmm(step, state, state_weight.T).chunk(4, -1)
        memory = keep.sigmoid() * memory + enter.sigmoid() * activation(candidate)
        state = show.sigmoid() * activation(memory)
        states.append(state)
    return torch.stack(states)


class StepAttention(nn.Module):
    """Σ α_t h_t, where α = softmax(v · tanh(W h_t + U h_last))."""

    def __init__(self, units: int) -> None:
        super().__init__()
        width = max(1, units // 2)
        self.key, self.query = nn.Linear(units, width), nn.Linear(units, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        return (self.score((self.key(states) + self.query(states[-1])).tanh()).softmax(0) * states).sum(0)


class Branch(nn.Module):
    def __init__(self, inputs: int, horizon: int, options: AlstmOptions) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, options.units)
        self.activation = nn.ReLU() if options.activation == "relu" else None
        self.attention = StepAttention(options.units) if options.attention == "on" else None
        width = options.units * (2 if self.attention else 1)
        self.head = nn.Sequential(Dropout(options.dropout), read_out(width, horizon))

    def forward(self, steps: Tensor) -> Tensor:
        states = run_cells(self.lstm, steps, self.activation) if self.activation else self.lstm(steps)[0]
        return self.head(torch.cat([self.attention(states), states[-1]], -1) if self.attention else states[-1])


class Alstm(nn.Module):
    def __init__(self, shape: Shape, options: AlstmOptions) -> None:
        super().__init__()
        self.chained = options.chain == "on"
        self.branches = nn.ModuleList(
            Branch(shape.sequence + self.chained * earlier * shape.horizon, shape.horizon, options)
            for earlier in range(shape.targets)
        )

    def forward(self, batch: Batch) -> Tensor:
        steps = batch.sequence().flatten(0, 1).transpose(0, 1)
        forecasts: list[Tensor] = []
        for branch in self.branches:
            earlier = [forecast.expand(len(steps), -1, -1) for forecast in forecasts if self.chained]
            forecasts.append(branch(torch.cat([steps, *earlier], -1)))
        return torch.stack(forecasts, -1).unflatten(0, batch.place.shape)
