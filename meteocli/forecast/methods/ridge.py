"""Ridge regression, solved in closed form."""

import torch
from torch import Tensor, nn

from meteocli.forecast.method import Job
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.windows import Cases, Windows, spread_evenly
from meteocli.models.station.linear import Linear
from meteocli.models.station.options import LinearOptions

_VALIDATION_CASES = 2_000


class Ridge(TrainedNetwork):
    @torch.no_grad()
    def learn(self, network: nn.Module, windows: Windows, training: Cases, validation: Cases, job: Job) -> None:
        options = self.model.options
        assert isinstance(network, Linear)
        assert isinstance(options, LinearOptions)
        outputs, inputs = network.map.weight.shape
        normal = torch.zeros(inputs + 1, inputs + 1, dtype=torch.float64)
        moments = torch.zeros(outputs, inputs + 1, dtype=torch.float64)
        # Each output's own normal matrix is the common one less the cases where that output is missing.
        gapped, gaps = [], []
        for cases in self.parts(spread_evenly(training, options.cases)):
            x, y = _rows(network, windows, cases)
            normal += x.T @ x
            moments += y.nan_to_num().T @ x
            has_gap = y.isnan().any(1)
            gapped.append(x[has_gap].float())
            gaps.append(y[has_gap].isnan())
        penalty = options.penalty * normal[-1, -1] * torch.eye(inputs + 1)
        x, y = _rows(network, windows, spread_evenly(validation, _VALIDATION_CASES))
        # A short record needs a heavier penalty, which has to earn its place on the validation period.
        errors = [
            (x @ torch.linalg.solve(normal + 10**power * penalty, moments.T) - y).abs().nanmean() * 1.005**power
            for power in range(6)
        ]
        normal += 10 ** int(torch.stack(errors).argmin()) * penalty
        rows, solved = torch.cat(gapped), torch.empty_like(moments)
        for output, missing in enumerate(torch.cat(gaps).T):
            absent = rows[missing].double()
            solved[output] = torch.linalg.solve(normal - absent.T @ absent, moments[output])
        network.map.weight.copy_(solved[:, :-1])
        network.map.bias.copy_(solved[:, -1])


def _rows(network: Linear, windows: Windows, cases: Cases) -> tuple[Tensor, Tensor]:
    """The inputs, ending in a constant, and the outputs that would be right."""
    batch = windows.batch(cases)
    x = nn.functional.pad(network.features(batch)[:, 0], (0, 1), value=1.0)
    return x.cpu().double(), windows.wanted(cases, batch).flatten(1).cpu().double()
