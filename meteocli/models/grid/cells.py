"""Recurrent cells. All the gates that read the same sources share one convolution."""

import torch
from torch import Tensor, nn

from meteocli.models.grid.layers import Size, convolution

_LARGEST_MEMORY = 50.0


def _gates(inputs: int, width: int, kernel: Size, count: int, forget_bias: float = 1.0) -> nn.Conv2d:
    """A convolution to `count` gates, the forget gate first."""
    layer = convolution(inputs, count * width, kernel)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    nn.init.constant_(layer.bias[:width], forget_bias)
    return layer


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
        # DSTM's two forget gates add up, so together they start where a single one does.
        forget_bias = -0.5 if differences else 1.0
        self.temporal = _gates(2 * width, width, kernel, 4, forget_bias)  # f, i, g, o
        self.spatial = _gates(2 * width, width, kernel, 3)  # f', i', g'
        self.differential = _gates(2 * width, width, kernel, 3, forget_bias) if differences else None
        self.show = convolution(2 * width, width, kernel)
        self.merge = convolution(2 * width, width)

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
        self.from_hidden = _gates(width, width, kernel, 3, 0)  # i, g, o
        self.from_memory = _gates(width, width, kernel, 4, 0)  # f', i', g', o
        self.merge = convolution(2 * width, width)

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
        self.updates = nn.ModuleList(convolution(2 * width, width, kernel) for _ in range(2 + differences))  # X, H, XΔ
        for name, parameter in self.named_parameters():
            if name.endswith("weight"):
                nn.init.kaiming_normal_(parameter)  # or the input fades on its way through the rounds

    def forward(self, x: Tensor, h: Tensor, change: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        x = self.updates[0](torch.cat([x, h], 1)).relu()
        if change is not None:
            change = self.updates[2](torch.cat([change, h], 1)).relu()
        return x, self.updates[1](torch.cat([x, h], 1)).relu(), change
