"""Attention in which only the most selective queries attend. States are `step, row, feature`."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from meteocli.models.station.options import SparseOptions

# Queries and keys, as `row, head, step, feature`, to how selective each query is.
Activity = Callable[[Tensor, Tensor], Tensor]

_TIE = 0.01


def active_queries(steps: int, options: SparseOptions) -> int:
    return steps if options.attention == "full" else max(1, min(steps, options.factor * math.ceil(math.log(steps))))


def renyi_divergence(scores: Tensor, order: float) -> Tensor:
    """Of p = softmax(scores) from uniform over the last axis: ln n + ln(Σ p^order) / (order - 1)."""
    shares = scores.softmax(-1, dtype=torch.float32)
    spread = shares.xlogy(shares).sum(-1) if order == 1 else shares.pow(order).sum(-1).log() / (order - 1)
    return math.log(scores.shape[-1]) + spread


def attend(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None, scale: float | None) -> Tensor:
    if queries.device.type != "cpu":
        return scaled_dot_product_attention(queries, keys, values, visible, scale=scale)
    # On a CPU, the fused kernel's gradient takes up to ten times as long in bfloat16 as these products in float32.
    with torch.autocast("cpu", enabled=False):
        queries, keys, values_ = (
            part.to(torch.float32, memory_format=torch.contiguous_format) for part in (queries, keys, values)
        )
        scores = queries * (scale or queries.shape[-1] ** -0.5) @ keys.mT
        scores = scores if visible is None else scores + torch.where(visible, 0.0, -torch.inf)
        return (scores.softmax(-1) @ values_).to(values.dtype)


def sparse_attention(
    queries: Tensor, keys: Tensor, values: Tensor, activity: Tensor, active: int, causal: bool, scale: float | None
) -> Tensor:
    """The `active` queries with the most `activity` attend. The others get the mean of the values that they may see."""
    ranked, order = activity.topk(active + 1)
    chosen = order[..., :active, None].expand(-1, -1, -1, values.shape[-1])
    steps = torch.arange(keys.shape[2], device=keys.device)
    visible = steps <= chosen[..., :1] if causal else None
    attended = attend(queries.gather(2, chosen), keys, values, visible, scale)
    lazy = values.cumsum(2) / (steps[:, None] + 1) if causal else values.mean(2, keepdim=True).expand_as(queries)
    lazy = lazy.to(attended.dtype)
    # A query that only just made the cut fades in, or a rounding error could change the forecast by a jump.
    cut = ranked[..., active:]
    share = ((ranked[..., :active] - cut) / (_TIE * cut.abs() + 1e-6)).clamp(max=1)[..., None]
    return lazy.scatter(2, chosen, lazy.gather(2, chosen).lerp(attended, share.to(attended.dtype)))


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
        self.heads, self.activity, self.active, self.causal, self.scale = heads, activity, active, causal, scale
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, states: Tensor, memory: Tensor | None = None) -> Tensor:
        memory = states if memory is None else memory
        queries, keys, values = (
            part.unflatten(-1, (self.heads, -1)).permute(1, 2, 0, 3)
            for part in (self.query(states), self.key(memory), self.value(memory))
        )
        if self.activity is None or self.active >= len(states):
            visible = states.new_ones(len(states), len(states), dtype=torch.bool).tril() if self.causal else None
            found = attend(queries, keys, values, visible, self.scale)
        else:
            activity = self.activity(queries.detach(), keys.detach())
            found = sparse_attention(queries, keys, values, activity, self.active, self.causal, self.scale)
        return self.output(found.permute(2, 0, 1, 3).flatten(2))
