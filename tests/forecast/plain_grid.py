"""The recurrent grid networks as their papers write them: a convolution for every W, in float32, step by step.

The weights are copied out of a fused network. `benchmarks/grid_step.py` times these too.
"""

import torch
from torch import cat, sigmoid, tanh
from torch.nn.functional import conv2d, pad, pixel_shuffle, pixel_unshuffle, relu

from meteocli.models.grid.recurrent import READ_OUT_GAIN


class Plain:
    def __init__(self, name, network):
        self.name, self.network, self.width, self.weights = name, network, network.embed_frame.out_channels, {}

    def own(self, key, weight):
        if key not in self.weights:
            self.weights[key] = weight().detach().clone(memory_format=torch.contiguous_format).requires_grad_()
        return self.weights[key]

    def gate(self, layer, index, *sources, size=None):
        """W * first source + W * second source + … + b, for the layer's gate number `index`."""
        size = size or self.width
        rows, start = slice(index * size, (index + 1) * size), 0
        total = self.own((layer, index), lambda: layer.bias[rows, None, None])
        for source in sources:
            columns = slice(start, start := start + source.shape[1])
            weight = self.own((layer, index, start), lambda columns=columns: layer.weight[rows, columns])
            total = total + conv2d(source, weight, padding=layer.padding)
        return total

    def conv_lstm(self, cell, x, h, c):
        w_f, w_i, w_o = self.own(cell, lambda: cell.peepholes)
        f = sigmoid(self.gate(cell.gates, 0, x, h) + w_f * c)
        i = sigmoid(self.gate(cell.gates, 1, x, h) + w_i * c)
        c = f * c + i * tanh(self.gate(cell.gates, 2, x, h))
        o = sigmoid(self.gate(cell.gates, 3, x, h) + w_o * c)
        return o * tanh(c), c

    def renewed(self, layer, x, h, memory):
        f, i, g = (
            sigmoid(self.gate(layer, 0, x, h)),
            sigmoid(self.gate(layer, 1, x, h)),
            tanh(self.gate(layer, 2, x, h)),
        )
        return f * memory + i * g

    def st_lstm(self, cell, x, h, c, m, x_delta=None):
        new_c = self.renewed(cell.temporal, x, h, c)
        if x_delta is not None:
            new_c = new_c + self.renewed(cell.differential, x_delta, h, c)
        m = self.renewed(cell.spatial, x, m, m)
        o = sigmoid(self.gate(cell.temporal, 3, x, h) + self.gate(cell.show, 0, new_c, m))
        return o * tanh(self.gate(cell.merge, 0, cat([new_c, m], 1))), new_c, m

    def convlstm_step(self, x, x_delta, s, first):
        for k, cell in enumerate(self.network.cells):
            s["H", k], s["C", k] = self.conv_lstm(cell, x, s["H", k], s["C", k])
            x = s["H", k]
        return x

    def predrnn_step(self, x, x_delta, s, first):
        for k, cell in enumerate(self.network.cells):
            s["H", k], s["C", k], s["M"] = self.st_lstm(cell, x, s["H", k], s["C", k], s["M"])
            x = s["H", k]
        return x

    def st_idn_step(self, x, x_delta, s, first):
        network, top = self.network, len(self.network.cells) - 1
        h = s["H", top]
        for interaction in network.interactions:
            before = h
            x = relu(self.gate(interaction.updates[0], 0, x, before))
            s["H", 0] = h = relu(self.gate(interaction.updates[1], 0, x, before))
            if x_delta is not None:
                x_delta = relu(self.gate(interaction.updates[2], 0, x_delta, before))
        m = s["M", top]
        if network.fusion is not None:
            m = self.gate(network.fusion, 0, cat([s["M", k] for k in range(top + 1)], 1))
        for k, cell in enumerate(network.cells):
            s["H", k], s["C", k], s["M", k] = self.st_lstm(cell, x, s["H", k], s["C", k], m, x_delta)
            x, m = s["H", k], s["M", k]
        return x

    def mim_step(self, x, x_delta, s, first):
        before = s["H"]
        s["H"], s["C"], m = self.st_lstm(self.network.first[0], x, before, s["C"], s["M"])
        x, delta = s["H"], s["H"] - before
        for k, cell in enumerate(self.network.cells):
            if not first:
                s["D", k], s["N", k] = self.conv_lstm(cell.changing, delta, s["D", k], s["N", k])
            t, s["S", k] = self.conv_lstm(cell.staying, s["D", k], s["C", k], s["S", k])
            x_f, x_i, x_g, x_o = (self.gate(cell.from_input, index, x) for index in range(4))
            h_i, h_g, h_o = (self.gate(cell.from_hidden, index, s["H", k]) for index in range(3))
            m_f, m_i, m_g, m_o = (self.gate(cell.from_memory, index, m) for index in range(4))
            s["C", k] = t + sigmoid(x_i + h_i) * tanh(x_g + h_g)
            m = sigmoid(x_f + m_f) * m + sigmoid(x_i + m_i) * tanh(x_g + m_g)
            s["H", k] = sigmoid(x_o + h_o + m_o) * tanh(self.gate(cell.merge, 0, cat([s["C", k], m], 1)))
            x, delta = s["H", k], s["D", k]
        s["M"] = m
        return x

    def __call__(self, batch):
        network, (rows, columns) = self.network, batch.frames.shape[3:]
        history, patch, step = (
            network.shape.history,
            network.patch[0],
            getattr(self, f"{self.name}_step".replace("-", "_")),
        )

        def folded(frame):
            return pixel_unshuffle(pad(frame, (0, -columns % patch, 0, -rows % patch)), patch)

        frame = before = folded(batch.frames[:, 0])
        states, forecasts = Zeros(frame.new_zeros(len(frame), self.width, *frame.shape[2:])), []
        for t in range(1, batch.frames.shape[1]):
            following = folded(batch.frames[:, t])
            context = folded(batch.context[:, t - 1])
            x = self.gate(network.embed_frame, 0, frame) + self.gate(network.embed_context, 0, context)
            if t >= history:
                x = x + self.gate(network.embed_guess, 0, following)
            x_delta = network.embed_change and self.gate(network.embed_change, 0, (frame - before).abs())
            top = step(x, x_delta, states, t == 1)
            before, frame = frame, following
            if t >= history:
                frame = following + READ_OUT_GAIN * self.gate(network.read_out, 0, top, size=frame.shape[1])
                forecasts.append(pixel_shuffle(frame, patch)[..., :rows, :columns])
        return torch.stack(forecasts, 1)


class Zeros(dict):
    """States, which start at zero."""

    def __init__(self, zeros):
        self.zeros = zeros

    def __missing__(self, key):
        return self.zeros
