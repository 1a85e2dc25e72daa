"""ST-IDN, and PredRNN, which is ST-IDN with IC, LF and DSTM switched off."""

import torch
from torch import Tensor, nn

from meteocli.models.grid.cells import InteractionRound, SpatioTemporalCell
from meteocli.models.grid.inputs import FrameShape
from meteocli.models.grid.layers import convolution
from meteocli.models.grid.options import RecurrentOptions, StIdnOptions
from meteocli.models.grid.recurrent import Recurrent

State = list[tuple[Tensor, Tensor, Tensor]]  # each layer's H, C and M


class StIdn(Recurrent):
    def __init__(self, shape: FrameShape, options: StIdnOptions) -> None:
        differences, width = options.dstm == "on", options.width
        super().__init__(shape, options, differences)
        rounds = options.ic_rounds if options.ic == "on" else 0
        self.interactions = nn.ModuleList(InteractionRound(width, self.kernel, differences) for _ in range(rounds))
        self.fusion = convolution(options.layers * width, width) if options.lf == "on" else None
        self.cells = nn.ModuleList(SpatioTemporalCell(width, self.kernel, differences) for _ in range(options.layers))

    def start(self, zeros: Tensor) -> State:
        return [(zeros, zeros, zeros)] * len(self.cells)

    def step(self, x: Tensor, change: Tensor | None, state: State) -> tuple[Tensor, State]:
        hidden, temporal, spatial = map(list, zip(*state, strict=True))
        h = hidden[-1]
        for interaction in self.interactions:
            x, h, change = interaction(x, h, change)
            hidden[0] = h
        m = spatial[-1] if self.fusion is None else self.fusion(torch.cat(spatial, 1))
        renewed = []
        for cell, h, c in zip(self.cells, hidden, temporal, strict=True):
            x, c, m = cell(x, h, c, m, change)
            renewed.append((x, c, m))
        return x, renewed


class PredRnn(StIdn):
    def __init__(self, shape: FrameShape, options: RecurrentOptions) -> None:
        super().__init__(shape, StIdnOptions(**vars(options), ic="off", lf="off", dstm="off"))
