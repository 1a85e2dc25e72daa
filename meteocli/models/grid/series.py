"""ConvLSTM and PredRNN on a station's series, whose variables lie side by side as a frame of one row."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from meteocli.models.grid.convlstm import ConvLstm
from meteocli.models.grid.inputs import FrameBatch, FrameShape
from meteocli.models.grid.options import RecurrentOptions
from meteocli.models.grid.st_idn import PredRnn
from meteocli.models.inputs import Batch, Shape

Builder = Callable[[FrameShape, RecurrentOptions], nn.Module]


class AlongVariables(nn.Module):
    def __init__(self, build: Builder, shape: Shape, options: RecurrentOptions) -> None:
        super().__init__()
        self.shape = shape
        self.frames = build(FrameShape(shape.history, shape.horizon, 1, shape.known + 3, 1, shape.channels), options)
        # A convolution treats all variables alike, unless each is marked.
        self.marks = nn.Parameter(torch.randn(2, 1, shape.channels))
        self.head = nn.Parameter(torch.eye(shape.channels, shape.targets) + 0.1)  # a target hears every variable

    def forward(self, batch: Batch) -> Tensor:
        history, horizon = self.shape.history, self.shape.horizon
        past, changes = batch.weather().flatten(0, 1)[:, :, None, None].chunk(2, -1)
        frames = torch.cat([past, past[:, -1:].expand(-1, horizon, -1, -1, -1)], 1)
        changes = nn.functional.pad(changes, (*[0] * 7, horizon))
        known = batch.known.flatten(0, 1)[..., None, None].expand(-1, -1, -1, 1, self.shape.channels)
        context = torch.cat([changes, known, self.marks.expand(*frames.shape[:2], -1, -1, -1)], 2)
        corrections = (self.frames(FrameBatch(frames, context)) - frames[:, history:])[:, :, 0, 0]
        return (corrections @ self.head).unflatten(0, batch.place.shape)


def _for_either(build: Builder, shape: Shape | FrameShape, options: RecurrentOptions) -> nn.Module:
    return build(shape, options) if isinstance(shape, FrameShape) else AlongVariables(build, shape, options)


convlstm = partial(_for_either, ConvLstm)
predrnn = partial(_for_either, PredRnn)
