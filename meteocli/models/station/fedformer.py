"""FEDformer: Autoformer's frame of decompositions, with blocks that work on a few frequencies in place of attention.

Transforms to and from the kept frequencies are real matrix products, and a spectrum is `mode, row, head, 2 × feature`:
the real parts, then the imaginary ones.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import Dropout, feed_forward, read_out
from meteocli.models.station import steps
from meteocli.models.station.decomposition import moving_average
from meteocli.models.station.options import FedformerOptions


class Fourier(nn.Module):
    """The orthonormal transform at modes that are drawn once, and saved."""

    waves: Tensor
    inverse: Tensor

    def __init__(self, length: int, modes: int, heads: int) -> None:
        super().__init__()
        kept = torch.randperm(max(1, length // 2))[:modes].sort().values
        angles = 2 * math.pi * (kept[:, None] * torch.arange(length) % length) / length
        waves = torch.cat([angles.cos(), -angles.sin()]) / length**0.5
        self.modes, self.heads = len(kept), heads
        self.register_buffer("waves", waves)
        # Each mode but the mean also stands for its mirror image.
        self.register_buffer("inverse", (waves * (1 + (kept > 0)).repeat(2)[:, None]).T.contiguous())

    def forward(self, states: Tensor) -> Tensor:
        return torch.cat(steps.over_time(self.waves, states).unflatten(-1, (self.heads, -1)).chunk(2), -1)

    def back(self, spectrum: Tensor) -> Tensor:
        return steps.over_time(self.inverse, torch.cat(spectrum.chunk(2, -1))).flatten(2)


class ModeWeights(nn.Module):
    """A complex matrix for each mode and head."""

    def __init__(self, modes: int, width: int, heads: int) -> None:
        super().__init__()
        size = width // heads
        self.weight = nn.Parameter(torch.randn(2, modes, heads, size, size) * 0.5 / size**0.5)

    def forward(self, spectrum: Tensor) -> Tensor:
        real, imaginary = self.weight.to(spectrum.dtype)
        matrix = torch.cat([torch.cat([real, imaginary], -1), torch.cat([-imaginary, real], -1)], -2)
        return (spectrum.transpose(1, 2) @ matrix).transpose(1, 2)


class FrequencyBlock(nn.Module):
    def __init__(self, length: int, options: FedformerOptions) -> None:
        super().__init__()
        width = options.width
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.fourier = Fourier(length, options.modes, options.heads)
        self.weights = ModeWeights(self.fourier.modes, width, options.heads)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.fourier.back(self.weights(self.fourier(self.query(states)))))


class FrequencyAttention(nn.Module):
    """tanh(Q Kᵀ) V between the modes of the decoder and those of the encoder."""

    def __init__(self, length: int, memory_length: int, options: FedformerOptions) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(options.width, options.width) for _ in range(4))
        self.fourier = Fourier(length, options.modes, options.heads)
        self.memory_fourier = Fourier(memory_length, options.modes, options.heads)
        self.weights = ModeWeights(self.fourier.modes, options.width, options.heads)

    def forward(self, states: Tensor, memory: Tensor) -> Tensor:
        queries = self.fourier(self.query(states)).permute(1, 2, 0, 3)
        keys, values = (self.memory_fourier(part(memory)).permute(1, 2, 0, 3) for part in (self.key, self.value))
        real, imaginary = keys.chunk(2, -1)
        keys = torch.cat([torch.cat([real, -imaginary], -1), torch.cat([imaginary, real], -1)], -2)
        links = (queries @ keys.mT * real.shape[-1] ** -0.5).tanh()  # the real parts, then the imaginary ones
        real, imaginary = values.chunk(2, -1)
        found = links @ torch.cat([values, torch.cat([-imaginary, real], -1)], -2) / links.shape[-1] ** 0.5
        return self.output(self.fourier.back(self.weights(found.permute(2, 0, 1, 3))))


class Decomposition(nn.Module):
    """The seasonal part and the trend, which mixes moving averages by softmax(a x + b) at each value."""

    averages: Tensor

    def __init__(self, length: int, cycle: int, experts: int) -> None:
        super().__init__()
        averages = np.stack([moving_average(length, max(2, cycle >> expert)) for expert in range(experts)])
        self.register_buffer("averages", torch.tensor(averages).float(), persistent=False)
        self.gate = nn.Parameter(torch.zeros(experts - 1, 2), requires_grad=experts > 1)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        trend, *others = (steps.over_time(average, states).to(states.dtype) for average in self.averages)
        # The softmax takes in one average at a time, which is several times as fast. The first one's logit is 0.
        logits: list[Tensor] = []
        for other, (slope, offset) in zip(others, self.gate.to(states.dtype), strict=True):
            logit = slope * states + offset
            before = nn.functional.softplus(torch.stack(logits).logsumexp(0)).to(states.dtype) if logits else None
            trend = trend.lerp(other, (logit if before is None else logit - before).sigmoid())
            logits.append(logit)
        return states - trend, trend


class Layer(nn.Module):
    """Each block is added on, and the result decomposed. It returns the seasonal part and each trend."""

    def __init__(self, shape: Shape, options: FedformerOptions, decodes: bool) -> None:
        super().__init__()
        length = steps.decoder_steps(shape) if decodes else shape.history
        cross = [FrequencyAttention(length, shape.history, options)] if decodes else []
        self.blocks = nn.ModuleList(
            [FrequencyBlock(length, options), *cross, feed_forward(options.width, options.hidden, options.dropout)]
        )
        self.splits = nn.ModuleList(
            Decomposition(length, steps.cycle_steps(shape), options.experts) for _ in self.blocks
        )
        self.drop = Dropout(options.dropout)

    def forward(self, states: Tensor, memory: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        trends = []
        for block, split in zip(self.blocks, self.splits, strict=True):
            found = block(states, memory) if isinstance(block, FrequencyAttention) else block(states)
            states, trend = split(states + self.drop(found))
            trends.append(trend)
        return states, trends


class SeasonalNorm(nn.LayerNorm):
    def forward(self, states: Tensor) -> Tensor:
        normal = super().forward(states)
        return normal - normal.mean(0)


class Fedformer(nn.Module):
    def __init__(self, shape: Shape, options: FedformerOptions) -> None:
        super().__init__()
        steps.check_window(shape)
        self.shape, width = shape, options.width
        self.split = Decomposition(shape.history, steps.cycle_steps(shape), options.experts)
        self.embed_past, self.embed_ahead = steps.Embedding(shape, width), steps.Embedding(shape, width)
        self.drop = Dropout(options.dropout)
        self.encoder = nn.ModuleList(Layer(shape, options, decodes=False) for _ in range(options.encoder_layers))
        self.decoder = nn.ModuleList(Layer(shape, options, decodes=True) for _ in range(options.decoder_layers))
        self.encoder_norm, self.decoder_norm = SeasonalNorm(width), SeasonalNorm(width)
        self.first_trend = read_out(shape.weather, shape.targets)
        self.trend_heads = nn.ModuleList(
            steps.CircularConvolution(width, shape.targets, bias=False) for _ in self.decoder
        )
        self.seasonal_head = read_out(width, shape.targets)
        for weights in self.trend_heads.parameters():
            weights.data *= 0.1  # like a read-out's

    def forward(self, batch: Batch) -> Tensor:
        weather, known = steps.steps_first(batch.weather()), steps.steps_first(batch.known)
        memory = self.drop(self.embed_past(weather, known[: len(weather)]))
        for layer in self.encoder:
            memory, _ = layer(memory)
        memory = self.encoder_norm(memory)
        start = steps.decoder_start(self.split(weather)[0], self.shape.horizon)
        states = self.drop(self.embed_ahead(start, known[-len(start) :]))
        forecast = self.first_trend(weather.mean(0))
        for layer, head in zip(self.decoder, self.trend_heads, strict=True):
            states, trends = layer(states, memory)
            forecast = forecast + head(sum(trends[1:], trends[0]))
        forecast = forecast + self.seasonal_head(self.decoder_norm(states))
        return steps.as_output(forecast[-self.shape.horizon :], batch)
