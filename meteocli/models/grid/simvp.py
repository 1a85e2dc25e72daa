"""SimVP v2: encode each frame, translate with time stacked into the channels, and decode each frame."""

import torch
from torch import Tensor, nn

from meteocli.models.grid.inputs import FrameBatch, FrameShape
from meteocli.models.grid.layers import convolution, fold, silent, unfold, within
from meteocli.models.grid.options import SimVpOptions

_LAYER_SCALE = 0.01


class SimVp(nn.Module):
    def __init__(self, shape: FrameShape, options: SimVpOptions) -> None:
        super().__init__()
        self.shape, self.patch, width = shape, within(options.patch, shape), options.frame_width
        area = self.patch[0] * self.patch[1]
        self.encode = _normalised(convolution(area * (shape.targets + shape.context), width, (3, 3)), width)
        self.shrink = _normalised(nn.Conv2d(width, width, 3, stride=2, padding=1), width)
        self.translate = nn.Sequential(
            convolution((shape.history + shape.horizon) * width, options.width),
            *(GatedBlock(options.width, options.expansion) for _ in range(options.layers)),
            convolution(options.width, shape.horizon * width),
        )
        self.grow = _normalised(nn.Sequential(convolution(width, 4 * width, (3, 3)), nn.PixelShuffle(2)), width)
        self.decode = _normalised(convolution(width, width, (3, 3)), width)
        self.read_out = silent(convolution(width, area * shape.targets))

    def forward(self, batch: FrameBatch) -> Tensor:
        history, cases = self.shape.history, len(batch.frames)
        frames = fold(torch.cat([batch.frames, batch.context], 2), self.patch)
        rows, columns = frames.shape[2:]
        # To an even size, and large enough that the norms have several values even in a batch of one.
        frames = nn.functional.pad(frames, (0, max(columns % 2, 4 - columns), 0, rows % 2))
        fine = self.encode(frames.contiguous(memory_format=torch.channels_last))
        stacked = self.shrink(fine).unflatten(0, (cases, -1)).flatten(1, 2)
        ahead = self.translate(stacked).unflatten(1, (self.shape.horizon, -1)).flatten(0, 1)
        skip = fine.unflatten(0, (cases, -1))[:, history:].flatten(0, 1)
        corrections = self.read_out(self.decode(self.grow(ahead.contiguous(memory_format=torch.channels_last)) + skip))
        return batch.frames[:, history:] + unfold(corrections, self.patch, batch.frames.shape[3:]).unflatten(
            0, (cases, -1)
        )


class GatedBlock(nn.Module):
    """gSTA: a wide depthwise convolution gates its own output, and a small network then mixes the channels."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.BatchNorm2d(width),
            convolution(width, width),
            nn.GELU(),
            nn.Conv2d(width, width, 5, padding=2, groups=width),
            nn.Conv2d(width, width, 7, padding=9, dilation=3, groups=width),
            convolution(width, 2 * width),
            nn.GLU(1),
            convolution(width, width),
        )
        self.mixing = nn.Sequential(
            nn.BatchNorm2d(width),
            convolution(width, expansion * width),
            nn.GELU(),
            convolution(expansion * width, width),
        )
        self.scales = nn.Parameter(torch.full((2, width, 1, 1), _LAYER_SCALE))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.scales[0] * self.attention(x)
        return x + self.scales[1] * self.mixing(x)


def _normalised(layer: nn.Module, width: int) -> nn.Module:
    return nn.Sequential(layer, nn.GroupNorm(2, width), nn.SiLU())
