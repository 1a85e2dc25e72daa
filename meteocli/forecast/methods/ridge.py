"""Ridge regression, solved in closed form."""

import torch
from torch import nn

from meteocli.forecast.method import Job
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.windows import Cases, Windows, spread_evenly
from meteocli.models.station.linear import Linear
from meteocli.models.station.options import LinearOptions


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
            batch = windows.batch(cases)
            x = nn.functional.pad(network.features(batch)[:, 0], (0, 1), value=1.0).cpu().double()
            y = windows.wanted(cases, batch).flatten(1).cpu().double()
            normal += x.T @ x
            moments += y.nan_to_num().T @ x
            has_gap = y.isnan().any(1)
            gapped.append(x[has_gap].float())
            gaps.append(y[has_gap].isnan())
        normal += options.penalty * normal[-1, -1] * torch.eye(inputs + 1)
        rows, solved = torch.cat(gapped), torch.empty_like(moments)
        for output, missing in enumerate(torch.cat(gaps).T):
            absent = rows[missing].double()
            solved[output] = torch.linalg.solve(normal - absent.T @ absent, moments[output])
        network.map.weight.copy_(solved[:, :-1])
        network.map.bias.copy_(solved[:, -1])
