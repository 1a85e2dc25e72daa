"""Pieces that the grid networks share."""

import torch
from torch import Tensor, nn

from meteocli.models.grid.inputs import FrameShape

Size = tuple[int, int]


def convolution(inputs: int, outputs: int, kernel: Size = (1, 1), gain: float = 3**-0.5) -> nn.Conv2d:
    """At first, its outputs spread `gain` times as widely as its inputs."""
    layer = nn.Conv2d(inputs, outputs, kernel, padding=(kernel[0] // 2, kernel[1] // 2))
    # Channels last, like all frames here, or each call would reorder them.
    layer.weight.data = (3**0.5 * gain * layer.weight.data).contiguous(memory_format=torch.channels_last)
    return layer


def silent(layer: nn.Conv2d) -> nn.Conv2d:
    """A last layer that starts at zero, so that an untrained network gives its first guess."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def within(patch: int, shape: FrameShape) -> Size:
    return min(patch, shape.rows), min(patch, shape.columns)


def fold(frames: Tensor, patch: Size) -> Tensor:
    """`a, b, channel, y, x` as `a × b, channel, y, x`, with each patch moved into the channels.

    Zeros fill up the patches at the far edges.
    """
    high, wide = patch
    if any(padding := (0, -frames.shape[4] % wide, 0, -frames.shape[3] % high)):
        frames = nn.functional.pad(frames, padding)
    blocks = frames.unflatten(4, (-1, wide)).unflatten(3, (-1, high)).permute(0, 1, 3, 5, 2, 4, 6)
    return blocks.contiguous().flatten(4).flatten(0, 1).permute(0, 3, 1, 2)


def unfold(folded: Tensor, patch: Size, size: torch.Size) -> Tensor:
    blocks = folded.unflatten(1, (-1, *patch)).permute(0, 1, 4, 2, 5, 3)
    return blocks.flatten(4).flatten(2, 3)[..., : size[0], : size[1]]
