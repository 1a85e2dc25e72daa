"""CNN-BiLSTM: convolution, batch norm, ReLU, max-pool, a bidirectional LSTM, dropout and a linear layer."""

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.station.options import CnnBilstmOptions


class CnnBilstm(nn.Module):
    def __init__(self, shape: Shape, options: CnnBilstmOptions) -> None:
        super().__init__()
        self.shape = shape
        # Padded by hand, since an even kernel needs one more step on one side.
        padding = (options.kernel // 2, (options.kernel - 1) // 2)
        self.convolution = nn.Sequential(
            nn.ConstantPad1d(padding, 0.0),
            nn.Conv1d(2 * shape.channels + shape.known, options.filters, options.kernel),
            nn.BatchNorm1d(options.filters),
            nn.ReLU(),
            nn.MaxPool1d(2, ceil_mode=True),
        )
        self.lstm = nn.LSTM(options.filters, options.units, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Dropout(options.dropout), nn.Linear(2 * options.units, shape.horizon * shape.targets)
        )

    def forward(self, batch: Batch) -> Tensor:
        steps = batch.sequence().flatten(0, 1)
        _, (last_states, _) = self.lstm(self.convolution(steps.mT).mT)
        output = self.head(torch.cat(tuple(last_states), -1))
        return output.view(*batch.place.shape, self.shape.horizon, self.shape.targets)
