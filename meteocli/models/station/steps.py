"""What the sequence networks share. Their states are `step, row, feature`, so a map over time is one matrix product."""

import torch
from torch import Tensor, nn

from meteocli.errors import MeteoError
from meteocli.models.inputs import Batch, Shape

MAX_STEPS = 1_000


def check_window(shape: Shape, least_history: int = 1) -> None:
    if shape.history < least_history:
        raise MeteoError(f"This model needs a history of at least {least_history} steps.", "Lengthen --history.")
    if max(shape.history, shape.horizon) > MAX_STEPS:
        raise MeteoError(
            f"A transformer takes a history and a horizon of at most {MAX_STEPS:,} steps each.",
            "Shorten them, or ingest with a longer --step.",
        )


def steps_first(values: Tensor) -> Tensor:
    """`case, place, step, feature` as `step, row, feature`."""
    return values.flatten(0, 1).transpose(0, 1).contiguous()


def as_output(leads: Tensor, batch: Batch) -> Tensor:
    """`lead, row, target` as `case, place, lead, target`."""
    return leads.transpose(0, 1).unflatten(0, batch.place.shape)


def over_time(matrix: Tensor, states: Tensor) -> Tensor:
    return (matrix @ states.flatten(1)).unflatten(1, states.shape[1:])


def cycle_steps(shape: Shape) -> int:
    """The cycle that a decomposition looks for: a day or, in daily data, a week."""
    return shape.per_day if shape.per_day > 1 else 7


def position_code(steps: int, width: int, base: float) -> Tensor:
    """`step, 1, feature`: sin and cos, in turn, of step / base^(2i / width)."""
    angles = torch.arange(steps)[:, None] / base ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, None, :width].contiguous()


def halved(states: Tensor, span: int = 3) -> Tensor:
    """A max-pool of 2 or 3 steps at a stride of 2, which leaves half of them, rounded up."""
    channels_last = states.contiguous()[None].permute(0, 3, 1, 2)
    pooled = nn.functional.max_pool2d(channels_last, (span, 1), (2, 1), (span - 2, 0), ceil_mode=span == 2)
    return pooled.permute(0, 2, 3, 1).squeeze(0)


class CircularConvolution(nn.Linear):
    """Over 3 steps."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(3 * inputs, outputs, bias)

    def forward(self, states: Tensor) -> Tensor:
        return super().forward(torch.cat([states.roll(1, 0), states, states.roll(-1, 0)], -1))


class Embedding(nn.Module):
    """Informer's and FEDformer's: convolved values plus a linear map of the calendar."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.values = CircularConvolution(shape.weather, width, bias=False)
        self.calendar = nn.Linear(shape.known, width, bias=False)

    def forward(self, values: Tensor, known: Tensor) -> Tensor:
        return self.values(values) + self.calendar(known)


def decoder_start(values: Tensor, horizon: int) -> Tensor:
    """The newer half of the history, then zeros for the leads."""
    return nn.functional.pad(values[len(values) // 2 :], (0, 0, 0, 0, 0, horizon))


def decoder_steps(shape: Shape) -> int:
    return shape.history - shape.history // 2 + shape.horizon
