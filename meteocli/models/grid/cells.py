"""Recurrent cells. All the gates that read the same sources share one convolution.

Each cell starts by passing its input on. From random weights alone, the input fades through the layers, and a
short run ends before it finds its way.
"""

import torch
from torch import Tensor, nn

from meteocli.models.grid.layers import Size, convolution

_LARGEST_MEMORY = 50.0
_RANDOM_GAIN = 0.3


def _passing(layer: nn.Conv2d, width: int, output: int = 0, source: int = 0) -> nn.Conv2d:
    """The layer, starting out as a copy of one source to one output."""
    block = layer.weight.data.unflatten(1, (-1, width)).unflatten(0, (-1, width))[output, :, source]
    block[..., block.shape[2] // 2, block.shape[3] // 2] += torch.eye(width)
    return layer


def _gates(inputs: int, width: int, kernel: Size, count: int) -> nn.Conv2d:
    """A convolution to f, i, g and perhaps o. At first, the channels are running means of the first source."""
    layer = _passing(convolution(inputs, count * width, kernel, _RANDOM_GAIN), width, output=2)
    assert layer.bias is not None
    layer.bias.data[:width], layer.bias.data[width:] = torch.linspace(0.5, 0.95, width).logit(), 0
    return layer


def _shut(layer: nn.Conv2d, width: int) -> nn.Conv2d:
    assert layer.bias is not None
    layer.bias.data[:width], layer.bias.data[width : 2 * width] = -5, -1  # f and i
    return layer


def _merge(width: int) -> nn.Conv2d:
    return _passing(convolution(2 * width, width, gain=_RANDOM_GAIN), width)


def _dense(gates: Tensor) -> Tensor:
    """A slice of channels, copied: a CPU's sigmoid and tanh are much slower on a strided view."""
    return gates.contiguous(memory_format=torch.channels_last) if gates.is_cpu else gates


def _renew(memory: Tensor, forget_and_admit: Tensor, candidate: Tensor) -> Tensor:
    """f ⊙ memory + i ⊙ g, from the gates before their activations."""
    forget, admit = _dense(forget_and_admit).sigmoid().chunk(2, 1)
    return forget * memory + admit * _dense(candidate).tanh()


class ConvLstmCell(nn.Module):
    """With peepholes: one weight a channel, where the paper's one a pixel would tie them to places."""

    def __init__(self, width: int, kernel: Size) -> None:
        super().__init__()
        self.gates = _gates(2 * width, width, kernel, 4)  # f, i, g, o
        self.peepholes = nn.Parameter(torch.zeros(3, width, 1, 1))  # f, i, o

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        forget, admit, candidate, show = self.gates(torch.cat([x, h], 1)).chunk(4, 1)
        to_forget, to_admit, to_show = self.peepholes.to(c.dtype)
        c = (forget + to_forget * c).sigmoid() * c + (admit + to_admit * c).sigmoid() * _dense(candidate).tanh()
        return (show + to_show * c).sigmoid() * c.tanh(), c


class SpatioTemporalCell(nn.Module):
    """PredRNN's ST-LSTM. With `differences` it is ST-IDN's DSTM: C also gets a path from the change in the input."""

    def __init__(self, width: int, kernel: Size, differences: bool = False) -> None:
        super().__init__()
        self.width = width
        self.temporal = _gates(2 * width, width, kernel, 4)  # f, i, g, o
        self.spatial = _gates(2 * width, width, kernel, 3)  # f', i', g'
        # DSTM's two forget gates add up, and over 1 the memory grows until it saturates, so its path starts shut.
        self.differential = (
            _shut(convolution(2 * width, 3 * width, kernel, _RANDOM_GAIN), width) if differences else None
        )
        self.show = convolution(2 * width, width, kernel)
        self.merge = _merge(width)

    def forward(
        self, x: Tensor, h: Tensor, c: Tensor, m: Tensor, change: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        sizes = [2 * self.width, self.width]
        gates, candidate, show = self.temporal(torch.cat([x, h], 1)).split([*sizes, self.width], 1)
        new_c = _renew(c, gates, candidate)
        if self.differential is not None and change is not None:
            new_c = new_c + _renew(c, *self.differential(torch.cat([change, h], 1)).split(sizes, 1))
            new_c = nn.functional.hardtanh(new_c, -_LARGEST_MEMORY, _LARGEST_MEMORY)  # it could double at every step
        m = _renew(m, *self.spatial(torch.cat([x, m], 1)).split(sizes, 1))
        memories = torch.cat([new_c, m], 1)
        return (self.show(memories) + show).sigmoid() * self.merge(memories).tanh(), new_c, m


class MimCell(nn.Module):
    """An ST-LSTM whose forget gate is replaced by two cells, for what changes (N) and for what stays (S)."""

    def __init__(self, width: int, kernel: Size) -> None:
        super().__init__()
        self.width = width
        self.changing = ConvLstmCell(width, kernel)
        self.staying = ConvLstmCell(width, kernel)
        self.from_input = _gates(width, width, kernel, 4)  # f', i, g, o; C and M share i and g
        self.from_hidden = convolution(width, 3 * width, kernel, _RANDOM_GAIN)  # i, g, o
        self.from_memory = convolution(width, 4 * width, kernel, _RANDOM_GAIN)  # f', i', g', o
        self.merge = _merge(width)

    def forward(self, x: Tensor, change: Tensor | None, state: list[Tensor], m: Tensor) -> tuple[list[Tensor], Tensor]:
        """`state` is H, C, D, N and S. There is no `change` at the first step."""
        h, c, d, n, s = state
        if change is not None:
            d, n = self.changing(change, d, n)
        kept, s = self.staying(d, c, s)
        inputs = self.from_input(x)
        admit, candidate, show = (inputs[:, self.width :] + self.from_hidden(h)).chunk(3, 1)
        c = kept + _dense(admit).sigmoid() * _dense(candidate).tanh()
        shared, _ = inputs.split([3 * self.width, self.width], 1)
        from_memory, show_memory = self.from_memory(m).split([3 * self.width, self.width], 1)
        m = _renew(m, *(shared + from_memory).split([2 * self.width, self.width], 1))
        h = (show + show_memory).sigmoid() * self.merge(torch.cat([c, m], 1)).tanh()
        return [h, c, d, n, s], m


class InteractionRound(nn.Module):
    """A round of ST-IDN's IC, in which the input, the hidden state and the input's change inform each other."""

    def __init__(self, width: int, kernel: Size, differences: bool) -> None:
        super().__init__()
        self.updates = nn.ModuleList(  # of X, H and XΔ
            _passing(convolution(2 * width, width, kernel, _RANDOM_GAIN / 2), width, source=itself)
            for itself in (0, 1, 0)[: 2 + differences]
        )

    def forward(self, x: Tensor, h: Tensor, change: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        x = self.updates[0](torch.cat([x, h], 1)).relu()
        if change is not None:
            change = self.updates[2](torch.cat([change, h], 1)).relu()
        return x, self.updates[1](torch.cat([x, h], 1)).relu(), change
