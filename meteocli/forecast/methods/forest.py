"""Networks whose inputs a random forest picks, from the training period alone."""

import copy
import logging

import numpy as np
import torch

from meteocli.errors import import_extra, listing
from meteocli.forecast.method import Job
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import fit_scaling
from meteocli.forecast.windows import Windows, spread_evenly
from meteocli.models.station.options import ForestOptions

log = logging.getLogger(__name__)

_CASES = 6_000
_LEADS = 4


class ForestSelected(TrainedNetwork):
    def fit(self, job: Job) -> Model:
        model, options = self.model, self.model.options
        assert isinstance(options, ForestOptions)
        if job.earlier is None:
            model.importances = self._importances(job, options.trees)
            others = [name for name in model.importances if name not in model.targets]
            job = self.using_only([*model.targets, *others[: options.inputs]], job)
            if len(others) > options.inputs:
                log.info(f"The forest picked {listing(others[: options.inputs]) or 'no other variable'}.")
        return super().fit(job)

    def _importances(self, job: Job, trees: int) -> dict[str, float]:
        """Each variable's share in what the forest explains of the baseline's errors, the largest first."""
        ensemble = import_extra("sklearn.ensemble", "classic")
        probe, device = copy.deepcopy(self.model), torch.device("cpu")
        fit_scaling(probe, job.series, job.valid_row)
        windows = Windows(probe, job.series, device)
        cases = spread_evenly(self._cases(job.series, probe.history - 1, job.valid_row, device, "training"), _CASES)
        windows.fit_baseline(cases)
        batch = windows.batch(cases)
        past = batch.past[:, 0]
        changes = [past[:, -1] - past[:, max(0, probe.history - 1 - back)] for back in (1, 3, 12)]
        features = torch.stack([past[:, -1], *changes], -1)
        leads = np.unique(np.geomspace(1, probe.horizon, _LEADS).round().astype(int)) - 1
        wanted = windows.wanted(cases, batch)[:, 0, leads].flatten(1).nan_to_num()
        forest = ensemble.RandomForestRegressor(
            trees, min_samples_leaf=20, max_features=0.3, max_samples=0.5, random_state=job.seed % 2**32
        ).fit(features.flatten(1).numpy(), wanted.squeeze(1).numpy())
        shares = dict.fromkeys(probe.variables, 0.0)
        by_channel = forest.feature_importances_.reshape(features.shape[1:]).sum(1)
        for (name, _), share in zip(probe.scaling["channels"], by_channel, strict=True):
            shares[name] += float(share)
        return dict(sorted(shares.items(), key=lambda item: -item[1]))
