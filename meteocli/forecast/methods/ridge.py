"""Ridge regression, solved in closed form."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from meteocli.forecast.method import Job
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.windows import Cases, Windows, spread_evenly
from meteocli.models.station.linear import Linear
from meteocli.models.station.options import LinearOptions

_VALIDATION_CASES = 2_000
_OUTPUTS_TRIED = 24
_FACTORS = [10**power for power in range(6)]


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
        rows, missing = torch.cat(gapped), torch.cat(gaps).T

        def solve(output: int, factors: Sequence[int]) -> Tensor:
            absent = rows[missing[output]].double()
            own = normal - absent.T @ absent
            return torch.stack([torch.linalg.solve(own + factor * penalty, moments[output]) for factor in factors])

        # A short record needs a heavier penalty, which has to earn its place on the validation period.
        x, y = _rows(network, windows, spread_evenly(validation, _VALIDATION_CASES))
        tried = torch.linspace(0, outputs - 1, min(outputs, _OUTPUTS_TRIED)).long().tolist()
        misses = torch.cat([solve(output, _FACTORS) @ x.T - y[:, output] for output in tried], 1)
        factor = _FACTORS[int((misses.abs().nansum(1) * 1.005 ** torch.arange(len(_FACTORS))).argmin())]
        solved = torch.cat([solve(output, [factor]) for output in range(outputs)])
        network.map.weight.copy_(solved[:, :-1])
        network.map.bias.copy_(solved[:, -1])


def _rows(network: Linear, windows: Windows, cases: Cases) -> tuple[Tensor, Tensor]:
    """The inputs, ending in a constant, and the outputs that would be right."""
    batch = windows.batch(cases)
    x = nn.functional.pad(network.features(batch)[:, 0], (0, 1), value=1.0)
    return x.cpu().double(), windows.wanted(cases, batch).flatten(1).cpu().double()
