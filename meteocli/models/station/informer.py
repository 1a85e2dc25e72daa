"""Informer: ProbSparse self-attention, distilling between encoder layers, and a decoder of all leads at once."""

import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import Dropout, feed_forward, read_out
from meteocli.models.station import steps
from meteocli.models.station.attention import Attention, active_queries
from meteocli.models.station.options import InformerOptions


class SampledSparsity(nn.Module):
    """max(q·k) - Σ(q·k) / keys, over a sample of keys for each query. Forecasts use one saved sample."""

    sample: Tensor

    def __init__(self, keys: int, count: int) -> None:
        super().__init__()
        self.register_buffer("sample", torch.randint(keys, (keys, count)))

    def forward(self, scores: Tensor) -> Tensor:
        keys = scores.shape[-1]
        sample = torch.randint_like(self.sample, keys) if self.training else self.sample
        pairs = sample.T + keys * torch.arange(keys, device=sample.device)
        # With the rows and heads last, a sampled pair is one run of memory.
        sampled = scores.flatten(2).flatten(0, 1).T.contiguous().index_select(0, pairs.flatten()).float()
        sampled = sampled.view(*pairs.shape, *scores.shape[:2])
        return (sampled.amax(0) - sampled.sum(0) / keys).permute(1, 2, 0).contiguous()


class Layer(nn.Module):
    """Self-attention, cross-attention in a decoder, and feed-forward; each is added on and then normalised."""

    def __init__(self, length: int, options: InformerOptions, decodes: bool) -> None:
        super().__init__()
        width, active = options.width, active_queries(length, options)
        self.attention = Attention(width, options.heads, SampledSparsity(length, active), active, causal=decodes)
        self.cross = Attention(width, options.heads) if decodes else None
        self.feed_forward = feed_forward(width, options.hidden, options.dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + decodes))
        self.drop = Dropout(options.dropout)

    def forward(self, states: Tensor, memory: Tensor | None = None, first: int = 0) -> Tensor:
        """The steps before `first` are attended to, and then dropped."""
        attended = self.attention(states)
        if first:
            states, attended = states[first:], attended[first:]
        states = self.norms[0](states + self.drop(attended))
        if self.cross:
            states = self.norms[2](states + self.drop(self.cross(states, memory)))
        return self.norms[1](states + self.drop(self.feed_forward(states)))


class Distil(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution, self.norm = steps.CircularConvolution(width, width), nn.BatchNorm1d(width)

    def forward(self, states: Tensor) -> Tensor:
        return steps.halved(nn.functional.elu(self.norm(self.convolution(states).flatten(0, 1))).view(states.shape))


class Informer(nn.Module):
    positions: Tensor

    def __init__(self, shape: Shape, options: InformerOptions) -> None:
        super().__init__()
        steps.check_window(shape)
        self.shape, width = shape, options.width
        length, decoded = shape.history, steps.decoder_steps(shape)
        self.register_buffer("positions", steps.position_code(max(length, decoded), width, 10_000), persistent=False)
        self.embed_past, self.embed_ahead = steps.Embedding(shape, width), steps.Embedding(shape, width)
        self.drop = Dropout(options.dropout)
        self.encoder = nn.Sequential()
        for layer in range(options.encoder_layers):
            if layer and options.distil == "on":
                self.encoder.append(Distil(width))
                length = -(-length // 2)
            self.encoder.append(Layer(length, options, decodes=False))
        self.encoder.append(nn.LayerNorm(width))
        self.decoder = nn.ModuleList(Layer(decoded, options, decodes=True) for _ in range(options.decoder_layers))
        self.head = nn.Sequential(nn.LayerNorm(width), read_out(width, shape.targets))

    def forward(self, batch: Batch) -> Tensor:
        weather, known = steps.steps_first(batch.weather()), steps.steps_first(batch.known)
        memory = self.encoder(self._placed(self.embed_past(weather, known[: len(weather)])))
        start = steps.decoder_start(weather, self.shape.horizon)
        states = self._placed(self.embed_ahead(start, known[-len(start) :]))
        for layer in self.decoder:
            states = layer(states, memory, len(states) - self.shape.horizon if layer is self.decoder[-1] else 0)
        return steps.as_output(self.head(states), batch)

    def _placed(self, states: Tensor) -> Tensor:
        return self.drop(states + self.positions[: len(states)].to(states.dtype))
