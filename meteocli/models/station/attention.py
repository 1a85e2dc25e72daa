"""Attention in which only the most selective queries attend. States are `step, row, feature`."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from meteocli.models.station.options import SparseOptions

# From scores, `row, head, query, key`, to how selective each query is.
Activity = Callable[[Tensor], Tensor]

_TIE = 0.01
_WORTH_GATHERING = 4  # queries for each active one


def active_queries(steps: int, options: SparseOptions) -> int:
    return steps if options.attention == "full" else max(1, min(steps, options.factor * math.ceil(math.log(steps))))


def renyi_divergence(scores: Tensor, order: float) -> Tensor:
    """Of p = softmax(scores) from uniform over the last axis: ln n + ln(Σ p^order) / (order - 1)."""
    shares = scores.softmax(-1, dtype=torch.float32)
    spread = shares.xlogy(shares).sum(-1) if order == 1 else shares.pow(order).sum(-1).log() / (order - 1)
    return math.log(scores.shape[-1]) + spread


def sparse_attention(
    queries: Tensor, keys: Tensor, values: Tensor, activity: Activity | None, active: int, causal: bool
) -> Tensor:
    """The `active` most selective queries attend. The others get the mean of the values that they may see.

    All three are `row, head, step, feature`, and the queries are already scaled.
    """
    count, steps = queries.shape[2], torch.arange(keys.shape[2], device=keys.device)

    def attend(scores: Tensor, at: Tensor) -> Tensor:
        return (scores + torch.where(steps > at, -torch.inf, 0).to(scores.dtype) if causal else scores).softmax(
            -1
        ) @ values

    if activity is None or active >= count:
        return attend(queries @ keys.mT, steps[:, None])
    gathers = count >= _WORTH_GATHERING * active
    scores = queries.detach() @ keys.detach().mT if gathers else queries @ keys.mT
    selectivity = activity(scores.detach())
    cut = selectivity.kthvalue(count - active, keepdim=True).values
    # A query that only just made the cut fades in, or a rounding error could change the forecast by a jump.
    share = ((selectivity - cut) / (_TIE * cut.abs() + 1e-6)).clamp(0, 1)[..., None].to(scores.dtype)
    if not gathers:
        return attend(scores * share, steps[:, None])  # equal scores give the mean
    chosen = selectivity.topk(active).indices[..., None]
    found = attend((queries * share).take_along_dim(chosen, 2) @ keys.mT, chosen)
    lazy = values.cumsum(2) / (steps[:, None] + 1) if causal else values.mean(2, keepdim=True).expand_as(queries)
    return lazy.to(found.dtype).scatter(2, chosen.expand_as(found), found)


class Attention(nn.Module):
    """Multi-head attention. With an `activity`, only `active` of the queries attend."""

    def __init__(
        self,
        width: int,
        heads: int,
        activity: Activity | None = None,
        active: int = 0,
        causal: bool = False,
        scale: float | None = None,
    ) -> None:
        super().__init__()
        self.heads, self.activity, self.active, self.causal = heads, activity, active, causal
        self.scale = scale or (width // heads) ** -0.5
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, states: Tensor, memory: Tensor | None = None) -> Tensor:
        memory = states if memory is None else memory
        queries = nn.functional.linear(states, self.scale * self.query.weight, self.scale * self.query.bias)
        # A CPU multiplies many small matrices faster in float32.
        in_float32 = states.device.type == "cpu" and states.shape[-1] < 64 * self.heads
        heads = [
            part.unflatten(-1, (self.heads, -1))
            .permute(1, 2, 0, 3)
            .to(torch.float32 if in_float32 else part.dtype, memory_format=torch.contiguous_format)
            for part in (queries, self.key(memory), self.value(memory))
        ]
        with torch.autocast("cpu", enabled=False) if in_float32 else nullcontext():
            found = sparse_attention(heads[0], heads[1], heads[2], self.activity, self.active, self.causal)
        return self.output(
            found.permute(2, 0, 1, 3).to(queries.dtype, memory_format=torch.contiguous_format).flatten(2)
        )
