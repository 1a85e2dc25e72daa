"""Spoiling a few training cases the way that operations do, so that a network learns to cope."""

import torch

from meteocli.forecast.features import age_feature
from meteocli.forecast.windows import Cases, Windows
from meteocli.models.inputs import Batch

_LATE_SHARE = 0.03
_NO_VARIABLE_SHARE = 0.02
_NO_GUIDANCE_SHARE = 0.08


def degraded_batch(windows: Windows, cases: Cases) -> Batch:
    """A batch in which some stations are late, some cases lack a variable, and some lack their guidance."""
    batch, shape, device = windows.from_climate(cases), windows.shape, windows.device
    channels, history = shape.channels, shape.history

    rows = torch.randint(cases.places.numel(), (max(1, round(_LATE_SHARE * cases.places.numel())),), device=device)
    case, place = rows // cases.places.shape[1], rows % cases.places.shape[1]
    age = (history ** torch.rand(len(rows), device=device)).long().minimum(cases.issues[case])
    older = windows.from_climate(Cases(cases.issues[case] - age, cases.places[case, place, None]))
    held = (torch.arange(history, device=device) + age[:, None]).clamp(max=history - 1)
    older.state[:, 0, :channels] = older.state[:, 0, :channels].maximum(age_feature(age, history)[:, None])
    batch.past[case, place] = older.past[:, 0].gather(1, held[..., None].expand(-1, -1, channels))
    batch.state[case, place] = older.state[:, 0]

    lost = torch.rand(len(cases.issues), 1, channels, device=device) < _NO_VARIABLE_SHARE
    lost[..., : shape.targets] = False
    batch.past.mul_((~lost[:, :, None]).float())
    batch.state.unflatten(-1, (-1, channels)).mul_(~lost[:, :, None])[:, :, 0].add_(lost)
    batch.guidance.mul_(torch.rand(len(cases.issues), 1, 1, 1, device=device) >= _NO_GUIDANCE_SHARE)
    return windows.anchored(batch)
