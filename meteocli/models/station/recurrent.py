"""The recurrent networks: an optional convolution, recurrent layers, dropout, an optional hidden layer, a read-out."""

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import Dropout, read_out
from meteocli.models.station.options import RecurrentOptions
from meteocli.models.station.steps import halved

_CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class Convolution(nn.Module):
    """A same-padded convolution, batch norm, ReLU and a max-pool of 2, on `step, row, feature`."""

    def __init__(self, inputs: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.filters = nn.Linear(kernel * inputs, filters, bias=False)
        self.norm = nn.BatchNorm1d(filters)

    def forward(self, steps: Tensor) -> Tensor:
        padded = nn.functional.pad(steps, (0, 0, 0, 0, self.kernel // 2, (self.kernel - 1) // 2))
        spans = torch.cat([padded[shift : shift + len(steps)] for shift in range(self.kernel)], -1)
        return halved(self.norm(self.filters(spans).flatten(0, 1)).unflatten(0, steps.shape[:2]), 2).relu()


class Recurrent(nn.Module):
    def __init__(self, shape: Shape, options: RecurrentOptions, inputs: int | None = None) -> None:
        super().__init__()
        self.shape, self.directions = shape, options.directions
        inputs = inputs or shape.sequence
        self.convolution = Convolution(inputs, options.filters, options.kernel) if options.filters else nn.Identity()
        self.cells = _CELLS[options.cell](
            options.filters or inputs, options.units, options.layers, bidirectional=options.directions == 2
        )
        width = options.directions * options.units
        hidden = [nn.Linear(width, options.head), nn.ReLU()] if options.head else []
        self.head = nn.Sequential(
            Dropout(options.dropout), *hidden, read_out(options.head or width, shape.horizon * shape.targets)
        )

    def forward(self, batch: Batch) -> Tensor:
        return self.read(batch.sequence())

    def read(self, sequence: Tensor) -> Tensor:
        """From `case, place, step, feature` to corrections."""
        _, last = self.cells(self.convolution(sequence.flatten(0, 1).transpose(0, 1)))
        states = last[0] if isinstance(last, tuple) else last
        output = self.head(torch.cat(states[-self.directions :].unbind(), -1))
        return output.view(*sequence.shape[:2], self.shape.horizon, self.shape.targets)
