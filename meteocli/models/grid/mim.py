"""Memory in Memory: an ST-LSTM, under layers that follow the changes in the layer below."""

from torch import Tensor, nn

from meteocli.models.grid.cells import MimCell, SpatioTemporalCell
from meteocli.models.grid.inputs import FrameShape
from meteocli.models.grid.options import RecurrentOptions
from meteocli.models.grid.recurrent import Recurrent

# Whether a frame has been read; the first layer's H and C; M; each higher layer's H, C, D, N and S.
State = tuple[bool, Tensor, Tensor, Tensor, list[list[Tensor]]]


class Mim(Recurrent):
    def __init__(self, shape: FrameShape, options: RecurrentOptions) -> None:
        super().__init__(shape, options)
        self.first = nn.ModuleList([SpatioTemporalCell(options.width, self.kernel)])
        self.cells = nn.ModuleList(MimCell(options.width, self.kernel) for _ in range(options.layers - 1))

    def start(self, zeros: Tensor) -> State:
        return False, zeros, zeros, zeros, [[zeros] * 5] * len(self.cells)

    def step(self, x: Tensor, change: Tensor | None, state: State) -> tuple[Tensor, State]:
        begun, before, c, m, higher = state
        h, c, m = self.first[0](x, before, c, m)
        x, change, renewed = h, h - before, []
        for cell, own in zip(self.cells, higher, strict=True):
            own, m = cell(x, change if begun else None, own, m)
            x, change = own[0], own[2]
            renewed.append(own)
        return x, (True, h, c, m, renewed)
