"""ConvLSTM: a stack of LSTMs whose products are convolutions."""

from torch import Tensor, nn

from meteocli.models.grid.cells import ConvLstmCell
from meteocli.models.grid.inputs import FrameShape
from meteocli.models.grid.options import RecurrentOptions
from meteocli.models.grid.recurrent import Recurrent

State = list[tuple[Tensor, Tensor]]  # each layer's H and C


class ConvLstm(Recurrent):
    def __init__(self, shape: FrameShape, options: RecurrentOptions) -> None:
        super().__init__(shape, options)
        self.cells = nn.ModuleList(ConvLstmCell(options.width, self.kernel) for _ in range(options.layers))

    def start(self, zeros: Tensor) -> State:
        return [(zeros, zeros)] * len(self.cells)

    def step(self, x: Tensor, change: Tensor | None, state: State) -> tuple[Tensor, State]:
        renewed = []
        for cell, (h, c) in zip(self.cells, state, strict=True):
            x, c = cell(x, h, c)
            renewed.append((x, c))
        return x, renewed
