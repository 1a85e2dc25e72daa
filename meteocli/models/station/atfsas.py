"""ATFSAS: an encoder and a decoder of Rényi sparse attention, with an adaptive STL decomposition after each block.

The forecast is a sum: of the decoder's last seasonal part and its six trends, each through an MLP of its own.
"""

import functools

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import Dropout, StackedLinear, feed_forward, lag_pooling
from meteocli.models.station import steps
from meteocli.models.station.attention import Attention, active_queries, renyi_divergence
from meteocli.models.station.decomposition import moving_average, stl
from meteocli.models.station.options import AtfsasOptions

_DECODER_LAYERS = 2
_TRENDS = 3 * _DECODER_LAYERS
_POSITION_BASE = 10


def unit_matrices(shape: Shape, options: AtfsasOptions) -> tuple[Tensor, Tensor]:
    """Each unit's seasonal and trend matrix, `unit, step, step`. A window holds two cycles of each at least."""
    length = shape.history
    longest = min(steps.cycle_steps(shape), length // 2)
    periods = [max(2, longest >> unit) for unit in range(options.stl_units)]
    if options.decomposition == "stl":
        seasonal, trend = np.stack([stl(length, period) for period in periods], axis=1)
    else:
        trend = np.stack([moving_average(length, period) for period in periods]) * (options.decomposition != "none")
    if options.decomposition != "stl" or options.remainder == "keep":
        seasonal = np.eye(length) - trend
    return torch.tensor(seasonal).float(), torch.tensor(trend).float()


class AdaStl(nn.Module):
    """S_i, T_i = STL_i(x W_i); β = softmax of a score of each S_i; S = MLP(Σ β_i S_i), T = MLP(Σ β_i T_i)."""

    to_seasonal: Tensor
    to_trend: Tensor

    def __init__(self, shape: Shape, options: AtfsasOptions, with_trend: bool) -> None:
        super().__init__()
        units, width = options.stl_units, options.width
        seasonal, trend = unit_matrices(shape, options)
        self.register_buffer("to_seasonal", seasonal, persistent=False)
        # A trend is read only as means over spans of steps, so only those are computed.
        self.register_buffer("to_trend", head_pooling(shape) @ trend, persistent=False)
        # W_i is the identity plus this, so that weight decay does not wear the signal away through eight such layers.
        self.projections = nn.Parameter(0.1 * torch.randn(units, width, width) / width**0.5)
        self.scores = nn.Parameter(torch.zeros(units, width, 1)) if options.adaptive == "on" else None
        self.seasonal_mlp = feed_forward(width, width, 0)
        self.trend_mlp = feed_forward(width, width, 0) if with_trend else None

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor | None]:
        units, width, _ = self.projections.shape
        projections = self.projections + torch.eye(width, device=states.device)
        projected = torch.bmm(states.flatten(0, 1).expand(units, -1, -1), projections).view(units, len(states), -1)
        parts = (self.to_seasonal @ projected).view(units, *states.shape)
        if self.scores is None:
            shares = parts.new_full((units, 1, 1, 1), 1 / units)
        else:
            shares = ((parts.square().mean(1) + 1e-6).sqrt() @ self.scores).softmax(0)[:, None].to(parts.dtype)
        seasonal = (shares * parts).sum(0)
        seasonal = seasonal + self.seasonal_mlp(seasonal)
        if self.trend_mlp is None:
            return seasonal, None
        trend = (shares * (self.to_trend @ projected).unflatten(2, states.shape[1:])).sum(0)
        return seasonal, trend + self.trend_mlp(trend)


def head_pooling(shape: Shape) -> Tensor:
    return lag_pooling(shape.history, dense=4, growth=1.4)


class Layer(nn.Module):
    """Sparse self-attention, cross-attention in a decoder, and feed-forward; each is added on and then decomposed."""

    def __init__(self, shape: Shape, options: AtfsasOptions, decodes: bool) -> None:
        super().__init__()
        width, activity = options.width, functools.partial(renyi_divergence, order=options.renyi_order)
        active = active_queries(shape.history, options)
        self.attention = Attention(width, options.heads, activity, active, scale=width**-0.5)
        self.cross = Attention(width, options.heads, scale=width**-0.5) if decodes else None
        self.feed_forward = feed_forward(width, options.hidden, options.dropout)
        with_trends = decodes and options.trends == "on"
        self.splits = nn.ModuleList(AdaStl(shape, options, with_trends) for _ in range(2 + decodes))

    def forward(self, states: Tensor, memory: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        trends = []
        for block, split in zip(
            filter(None, (self.attention, self.cross, self.feed_forward)), self.splits, strict=True
        ):
            states, trend = split(states + (block(states, memory) if block is self.cross else block(states)))
            trends += [] if trend is None else [trend]
        return states, trends


class Atfsas(nn.Module):
    positions: Tensor
    pooling: Tensor
    input_seasonal: Tensor
    input_trend: Tensor

    def __init__(self, shape: Shape, options: AtfsasOptions) -> None:
        super().__init__()
        steps.check_window(shape, least_history=4)
        self.shape, width = shape, options.width
        seasonal, trend = unit_matrices(shape, options)
        positions = steps.position_code(shape.history, width, _POSITION_BASE) * (options.position_code == "on")
        self.register_buffer("positions", positions, persistent=False)
        self.register_buffer("pooling", head_pooling(shape), persistent=False)
        self.register_buffer("input_seasonal", seasonal[0], persistent=False)
        self.register_buffer("input_trend", self.pooling @ trend[0], persistent=False)
        self.embed_values, self.embed_seasonal = nn.Linear(shape.weather, width), nn.Linear(shape.weather, width)
        self.embed_time = nn.Linear(shape.known, width) if options.time_code == "on" else None
        self.encoder = nn.ModuleList(Layer(shape, options, decodes=False) for _ in range(options.encoder_layers))
        self.distil = steps.CircularConvolution(width, width) if options.distil == "on" else None
        self.decoder = nn.ModuleList(Layer(shape, options, decodes=True) for _ in range(_DECODER_LAYERS))
        parts = 1 + _TRENDS * (options.trends == "on")
        has_input_trend = options.input_trend == "on" and parts > 1
        self.embed_trend = nn.Linear(shape.weather + shape.state, width) if has_input_trend else None
        self.heads = nn.Sequential(
            StackedLinear(parts, len(self.pooling) * width, options.head, hidden=False),
            nn.GELU(),
            Dropout(options.head_dropout),
            StackedLinear(parts, options.head, shape.horizon * shape.targets, gain=0.1, hidden=False),
        )

    def forward(self, batch: Batch) -> Tensor:
        return self.components(batch).sum(0)

    def components(self, batch: Batch) -> Tensor:
        """The seasonal part's and then each trend's share of the output, along a first axis."""
        weather, code = steps.steps_first(batch.weather()), self.positions
        memory = self.embed_values(weather)
        code = code.to(memory.dtype)
        if self.embed_time:
            code = code + self.embed_time(steps.steps_first(batch.known[:, :, : len(weather)]))
        memory = memory + code
        for layer in self.encoder:
            memory, _ = layer(memory)
        if self.distil:
            memory = steps.halved(self.distil(memory).relu())

        states, trends = self.embed_seasonal(steps.over_time(self.input_seasonal, weather)) + code, []
        for layer in self.decoder:
            states, found = layer(states, memory)
            trends += found
        if self.embed_trend:
            levels = batch.state.flatten(0, 1).expand(len(self.pooling), -1, -1)
            trends[0] = trends[0] + self.embed_trend(
                torch.cat([steps.over_time(self.input_trend, weather), levels], -1)
            )
        parts = torch.stack([steps.over_time(self.pooling, states), *trends]).transpose(1, 2).flatten(2)
        shares = nn.functional.pad(self.heads(parts).float(), (0, 0, 0, 0, 0, _TRENDS - len(trends)))
        return shares.view(-1, *batch.place.shape, self.shape.horizon, self.shape.targets)
