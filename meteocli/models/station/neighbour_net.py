"""The network behind `auto`: an ensemble of small networks in which neighbouring stations exchange what they see.

Each member encodes a station's past, mixes the encodings of nearby stations, and decodes each lead from the result
and from what is known of that lead. The members are stacked along a first axis and run as batched matrix products.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from meteocli.data.geo import KM_PER_DEGREE, distance_km
from meteocli.models.inputs import Batch, Shape
from meteocli.models.layers import StackedLinear, fast_dropout, lag_pooling
from meteocli.models.options import AutoOptions

OUTPUTS = 4  # for each target: the centre, the reach down to p10, the reach up to p90, the log-odds of rain
_HEADS = 4  # one listens close by, and the others each to one side
_LINK_RANK = 4
_PREVIEW_SHARES = (0, 0.1, 0.22, 0.35, 0.47, 0.72)  # of the horizon: the leads that the encoder is told about


class Output(NamedTuple):
    forecast: Tensor  # case, place, lead, output, target
    side: Tensor | None  # in training, `case, place, side lead, channel`


class NeighbourNet(nn.Module):
    """In training, member m takes the m-th part of the cases. Otherwise each takes all, and `member` leads the output.

    All of one member's cases are at the same places.
    """

    lags: Tensor
    lag_weights: Tensor
    yesterday: Tensor
    previews: Tensor
    positions: Tensor
    spacing: Tensor

    def __init__(self, shape: Shape, options: AutoOptions) -> None:
        super().__init__()
        self.shape, self.options = shape, options
        members, width, lead_width = options.members, options.width, options.lead_width
        back = torch.arange(shape.horizon) % shape.per_day - shape.per_day
        previews = torch.tensor(sorted({int(share * shape.horizon) for share in _PREVIEW_SHARES}))
        self.register_buffer("lags", _changes_since(shape.history), persistent=False)
        # The distant past mostly helps to memorise cases, so it comes in weakly.
        fading = 0.6 - 0.5 * torch.arange(self.lags.shape[1]) / self.lags.shape[1]
        self.register_buffer("lag_weights", fading.repeat(shape.channels), persistent=False)
        self.register_buffer("yesterday", (shape.history + back).clamp(min=0), persistent=False)
        self.register_buffer("previews", previews, persistent=False)
        self.register_buffer("positions", torch.tensor(shape.positions).float(), persistent=False)
        self.register_buffer("spacing", torch.tensor(_typical_spacing(shape.positions)))
        self.glimpses = sorted({round(k * shape.horizon / 4) for k in range(5)})

        inputs = shape.channels * self.lags.shape[1] + shape.state + shape.known + shape.targets
        inputs += len(self.glimpses) * shape.guidance + len(previews) * (1 + 3 * shape.targets)
        lead_inputs = shape.known + 1 + 2 * shape.targets + shape.guidance
        self.mixes = shape.places > 1
        self.encode = StackedLinear(members, inputs, width)
        self.expand = nn.ModuleList(
            StackedLinear(members, width * (1 + self.mixes), width) for _ in range(options.layers)
        )
        self.contract = nn.ModuleList(StackedLinear(members, width, width, gain=0.5) for _ in range(options.layers))
        self.place_vectors = nn.Parameter(torch.zeros(shape.places, members, width))
        self.place_links = nn.Parameter(0.1 * torch.randn(shape.places, members, options.layers, 2, _HEADS, _LINK_RANK))
        self.condition = StackedLinear(members, width, 2 * lead_width)
        self.encode_lead = StackedLinear(members, lead_inputs, 2 * lead_width, gain=2, hidden=False)
        self.lead_vectors = nn.Parameter(0.3 * torch.randn(members, 1, shape.horizon, lead_width))
        self.decode = StackedLinear(members, lead_width, lead_width // 2, hidden=False)
        self.output = StackedLinear(members, lead_width // 2, shape.targets * OUTPUTS, gain=0.1, hidden=False)
        self.shortcut = StackedLinear(members, width, shape.horizon * shape.targets, gain=0.03, hidden=False)
        self.side = StackedLinear(members, width, len(side_leads(shape.horizon)) * shape.channels, 0.1, hidden=False)

    def forward(self, batch: Batch, members: int | None = None, leads: Tensor | None = None) -> Output:
        """`members` runs only the first so many, and `leads` decodes only those, counted from 0."""
        count = members or self.options.members
        leads = torch.arange(self.shape.horizon, device=batch.past.device) if leads is None else leads

        def by_member(tensor: Tensor) -> Tensor:
            return tensor.unflatten(0, (count, -1)) if self.training else tensor.expand(count, *tensor.shape)

        hidden = self._encode(*map(by_member, (self._inputs(batch), batch.place, batch.reporting)))
        forecast = self._decode(hidden, by_member(self._lead_inputs(batch, leads)), leads)
        if not self.training:
            return Output(forecast, None)
        return Output(forecast.flatten(0, 1), self.side(hidden).view(*batch.place.shape, -1, self.shape.channels))

    def _encode(self, inputs: Tensor, place: Tensor, reporting: Tensor) -> Tensor:
        """`member, case and place, feature`."""
        own = place[:, 0], torch.arange(len(place), device=place.device)[:, None]
        hidden = self.encode(inputs.flatten(1, 2))
        hidden = hidden.view(*place.shape, -1) + 3 * self.place_vectors[own][:, None].to(hidden.dtype)
        hidden = hidden.flatten(1, 2)
        links = self._links(own[0], self.place_links[own]) if self.mixes else None
        for layer, (expand, contract) in enumerate(zip(self.expand, self.contract, strict=True)):
            seen = hidden if layer else gelu(hidden)
            if links is not None:
                seen = torch.cat([seen, _mix(seen, links[:, layer], reporting)], -1)
            hidden = hidden + contract(self._drop(gelu(expand(seen))))
        return hidden

    def _decode(self, hidden: Tensor, lead_inputs: Tensor, leads: Tensor) -> Tensor:
        """`member, case, place, lead, output, target`."""
        shift, gain = self.condition(hidden)[:, :, None].chunk(2, -1)
        known, gate = self.encode_lead(lead_inputs.flatten(1, 3)).unflatten(1, (-1, len(leads))).chunk(2, -1)
        known = known + self.lead_vectors[: len(hidden)].index_select(2, leads).to(known.dtype)
        mixed = gelu(torch.addcmul(known + shift, shift, gate, value=0.5)) * (1 + gain)
        output = self.output(gelu(self.decode(mixed.flatten(1, 2)))).float()
        output = output.view(*lead_inputs.shape[:4], OUTPUTS, self.shape.targets)
        shortcut = self.shortcut(hidden).view(*output.shape[:3], -1, 1, self.shape.targets).index_select(3, leads)
        return torch.cat([output[..., :1, :] + shortcut, output[..., 1:, :]], -2)

    def _drop(self, values: Tensor) -> Tensor:
        return fast_dropout(values, self.options.dropout) if self.training and self.options.dropout else values

    def _inputs(self, batch: Batch) -> Tensor:
        """What is known of each `case, place`."""
        with torch.autocast(batch.past.device.type, enabled=False):  # small changes drown in bfloat16
            past = batch.past.flatten(0, 1).mT
            lags = past.bmm(self.lags.expand(len(past), -1, -1)).view(*batch.place.shape, -1)
        inputs = [
            lags * (1 + lags.abs()).rsqrt() * self.lag_weights,  # the root keeps a front from drowning small changes
            batch.state,
            2 * batch.known[:, :, self._now(batch)],
            batch.cycle[:, :, 0],
            *(batch.guidance[:, :, lead] for lead in self.glimpses),
            batch.known[..., self._sun].index_select(2, self._now(batch) + 1 + self.previews).relu(),
            *(course.flatten(2) for course in self._courses(batch, self.previews)),
        ]
        return torch.cat(inputs, -1)

    def _lead_inputs(self, batch: Batch, leads: Tensor) -> Tensor:
        """What is known of each `case, place, lead`."""
        rows = self._now(batch) + 1 + leads
        inputs = [
            batch.known.index_select(2, rows)[..., : -self.shape.targets],
            batch.known[..., self._sun, None].index_select(2, leads + 1),  # three hours before
            *self._courses(batch, leads),
            batch.guidance.index_select(2, 1 + leads),
        ]
        return torch.cat(inputs, -1)

    def _courses(self, batch: Batch, leads: Tensor) -> list[Tensor]:
        """How the targets change by those leads in the climate, in the recent daily cycle, and yesterday."""
        climate, past = batch.known[..., -self.shape.targets :], batch.past[..., : self.shape.targets]
        return [
            climate.index_select(2, self._now(batch) + 1 + leads) - climate[:, :, self._now(batch), None],
            batch.cycle.index_select(2, 1 + leads) - past[:, :, -1:],
            past.index_select(2, self.yesterday[leads]) - past[:, :, -1:],
        ]

    def _now(self, batch: Batch) -> int:
        """The issue time's row of `known`."""
        return batch.known.shape[2] - self.shape.horizon - 1

    @property
    def _sun(self) -> int:
        return self.shape.known - self.shape.targets - 1

    def _links(self, tiles: Tensor, learnt: Tensor) -> Tensor:
        """How much each place listens to each other, `member, layer, head, place, place`."""
        lat, lon = self.positions[tiles].unbind(-1)
        north = (lat[:, None] - lat[:, :, None]).nan_to_num() / self.spacing
        east = ((lon[:, None] - lon[:, :, None] + 180) % 360 - 180) * lat[:, :, None].deg2rad().cos()
        east = east.nan_to_num() / self.spacing
        priors = [-1.5 * east.hypot(north)]
        for side in range(1, _HEADS):
            angle = 2 * math.pi * side / (_HEADS - 1)
            priors.append(-0.7 * (east - 2 * math.cos(angle)).hypot(north - 2 * math.sin(angle)))
        listener, speaker = learnt.permute(3, 0, 2, 4, 1, 5)
        return (torch.stack(priors, 1)[:, None] + 9 * (listener @ speaker.mT)).softmax(-1)


def side_leads(horizon: int) -> list[int]:
    """The steps ahead at which every channel is forecast in training, which makes the encoding fit less noise."""
    return sorted({-(-horizon // part) for part in (8, 4, 2, 1)})


def _mix(hidden: Tensor, links: Tensor, reporting: Tensor) -> Tensor:
    """Each head's weighted mean of its share of the features, over the places that report."""
    members, cases, places = reporting.shape
    shares = hidden.view(members, cases, places, _HEADS, -1) * reporting[..., None, None].to(hidden.dtype)
    sums = links @ shares.permute(0, 3, 2, 1, 4).flatten(3)
    weights = (links @ reporting.mT[:, None] + 0.02).reciprocal()
    means = sums.unflatten(3, (cases, -1)) * weights[..., None].to(sums.dtype)
    return means.permute(0, 3, 2, 1, 4).reshape(hidden.shape)


def _changes_since(history: int) -> Tensor:
    """A `step, feature` matrix: the latest value, then each earlier bin's difference from it, at a like size."""
    pooling = lag_pooling(history, dense=5)
    age = pooling @ torch.arange(history - 1, -1, -1.0)
    changes = (pooling[1:] - pooling[0]) * (history / age[1:, None]).pow(0.4).clamp(max=4)
    return torch.cat([pooling[:1], changes]).T.contiguous()


def _typical_spacing(positions: np.ndarray) -> float:
    """The median distance to a third neighbour, in degrees of latitude."""
    located = np.unique(positions[~np.isnan(positions).any(1)], axis=0)
    if len(located) < 2:
        return 1.0
    sample = located[:: len(located) // 200 + 1]
    distances = distance_km(sample[:, :1], sample[:, 1:], located[:, 0], located[:, 1])
    return float(np.median(np.sort(distances)[:, min(3, len(located) - 1)])) / KM_PER_DEGREE
