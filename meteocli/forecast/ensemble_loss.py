"""What `auto`'s members learn: the centre, the range, the chance of rain, and as a side task every input's change."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss, softplus

from meteocli.forecast.calibration import WET_MM
from meteocli.forecast.degrading import degraded_batch
from meteocli.forecast.windows import Cases, Windows
from meteocli.models.inputs import Batch
from meteocli.models.station.neighbour_net import side_leads

_LEADS_IN_A_STEP = 8
_TAIL = 0.1  # the share of the truth below p10, and above p90
# Each part's weight, beside the central forecast's 1.
_RANGE_WEIGHT, _SIDE_WEIGHT, _RAIN_AMOUNT_WEIGHT, _RAIN_CHANCE_WEIGHT = 0.5, 1.5, 0.5, 3


class EnsembleLoss:
    def __init__(self, windows: Windows, rain: int | None, sample: Cases) -> None:
        """`rain` is that target's channel, if it is one. The `sample` of training cases sets the side task's scale."""
        self.windows, self.rain = windows, rain
        self._side_leads = torch.tensor(side_leads(windows.shape.horizon), device=windows.device)
        changes, observed = windows.changes_ahead(sample, self._side_leads)
        variance = (changes.square() * observed).sum(0) / observed.sum(0).clamp(min=1)
        self._usual_change = variance.sqrt().clamp(min=0.05)

    def in_training(self, network: nn.Module, cases: Cases) -> Tensor:
        batch, leads = degraded_batch(self.windows, cases), self._some_leads()
        output, side = network(batch, leads=leads)
        total, count = self.summed(output, cases, batch, leads)
        changes, observed = self.windows.changes_ahead(cases, self._side_leads)
        side_loss = smooth_l1_loss(side.float(), changes / self._usual_change, reduction="none", beta=0.5)
        return total / count.clamp(min=1) + _SIDE_WEIGHT * (side_loss * observed).mean()

    def summed(self, output: Tensor, cases: Cases, batch: Batch, leads: Tensor | slice = slice(None)) -> Tensor:
        """The forecast's summed loss, and the number of values in it."""
        wanted = self.windows.wanted(cases, batch)[:, :, leads]
        present = ~wanted.isnan() * batch.reporting[..., None, None]
        wanted = wanted.nan_to_num()
        centre, down, up, log_odds = output.unbind(-2)
        loss = smooth_l1_loss(centre, wanted, reduction="none", beta=0.25)
        miss = wanted - centre.detach()
        below, above = miss + softplus(down), miss - softplus(up)
        pinball = _TAIL * (below - above) + (-below).relu() + above.relu()
        if (rain := self.rain) is not None:
            wet = self.windows.truth(cases)[..., rain][:, :, leads] * self.windows.scale[rain] >= WET_MM * 0.999
            chance = binary_cross_entropy_with_logits(log_odds[..., rain], wet.float(), reduction="none")
            # The centre learns how much falls when any does.
            both = _RAIN_AMOUNT_WEIGHT * loss[..., rain] * wet + _RAIN_CHANCE_WEIGHT * chance
            loss = loss.select_scatter(both, -1, rain)
        return torch.stack([((loss + _RANGE_WEIGHT * pinball) * present).sum(), present.sum()])

    def _some_leads(self) -> Tensor:
        """One lead from each part of the horizon, since neighbouring leads teach much the same."""
        horizon, device = self.windows.shape.horizon, self.windows.device
        parts = min(horizon, _LEADS_IN_A_STEP)
        drawn = torch.arange(parts, device=device) + torch.rand(parts, device=device)
        return (drawn * (horizon / parts)).long().clamp(max=horizon - 1)
