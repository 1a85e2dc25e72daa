"""Networks that forecast each place from its own past."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.errors import MeteoError
from meteocli.forecast.device import choose_device
from meteocli.forecast.loop import seeded, train_network
from meteocli.forecast.method import Forecast, Job, Method
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import fit_scaling
from meteocli.forecast.series import Series
from meteocli.forecast.windows import Cases, Windows, spread_evenly
from meteocli.models.options import NetworkOptions
from meteocli.models.zoo import find_entry

_VALIDATION_CASES = 12_000
_WINDOW_STEPS_AT_ONCE = 150_000
_PREFIX = "network."


class TrainedNetwork(Method):
    def look_back(self) -> int:
        return 2 * self.model.history  # a gap at the start of a window is bridged from before it

    def fit(self, job: Job) -> Model:
        device = choose_device(self.device)
        fit_scaling(self.model, job.series, job.valid_row)
        windows = Windows(self.model, job.series, device)
        training = self._cases(job.series, self.model.history - 1, job.valid_row, device, "training")
        validation = self._cases(job.series, job.valid_row - 1, len(job.series.times), device, "validation")
        with seeded(job.seed, device):
            if job.earlier is None:
                windows.fit_baseline(training)
            network = self.build(windows)
            self.learn(network, windows, training, spread_evenly(validation, _VALIDATION_CASES), job)
        self.keep(network)
        return self.model

    def learn(self, network: nn.Module, windows: Windows, training: Cases, validation: Cases, job: Job) -> None:
        options = self.model.options
        assert isinstance(options, NetworkOptions)
        power = 2 if options.loss == "mse" or (options.loss == "auto" and self.model.horizon == 1) else 1

        def losses(network: nn.Module, cases: Cases) -> Tensor:
            batch = windows.batch(cases)
            wanted = windows.wanted(cases, batch)
            present = ~wanted.isnan()
            errors = (network(batch).float() - wanted.nan_to_num()).abs() ** power
            return torch.stack([(errors * present).sum(), present.sum()])

        def next_loss(parts: int) -> Tensor:
            drawn = torch.randint(len(training.issues), (-(-options.batch // parts),), device=windows.device)
            total, count = losses(network, training.take(drawn))
            return total / count.clamp(min=1)

        def validate(network: nn.Module) -> float:
            total, count = torch.stack([losses(network, part) for part in self.parts(validation)]).sum(0)
            return float(total / count)

        train_network(self.model, network, job.budget, next_loss, validate)

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        windows = Windows(self.model, series, choose_device(self.device))
        network = self.build(windows).eval()
        every = torch.cartesian_prod(torch.tensor(issues), torch.arange(series.places)).to(windows.device)
        results = []
        with torch.inference_mode():
            for cases in self.parts(Cases(every[:, 0], every[:, 1:])):
                batch = windows.batch(cases)
                results.append(windows.restore(network(batch), cases, batch).cpu())
        values = torch.cat(results).view(len(issues), series.places, self.model.horizon, -1)
        return windows.as_variables(values.transpose(1, 2).numpy())

    def build(self, windows: Windows) -> nn.Module:
        """The network, with the model's weights if it has any."""
        network: nn.Module = find_entry(self.model.name).load_network()(windows.shape, self.model.options)
        arrays = self.model.arrays.items()
        weights = {name.removeprefix(_PREFIX): torch.tensor(a) for name, a in arrays if name.startswith(_PREFIX)}
        for name, own in network.state_dict().items() if weights else ():
            # Weights that belong to places lead with that axis, and stations that are new come last.
            (own[: len(weights[name])] if name.startswith("place_") else own).copy_(weights[name])
        return network.to(windows.device)

    def keep(self, network: nn.Module) -> None:
        self.model.arrays |= {_PREFIX + name: array.cpu().numpy() for name, array in network.state_dict().items()}

    def parts(self, cases: Cases, copies: int = 1) -> Iterator[Cases]:
        """`cases` in batches small enough to stay in the cache."""
        size = max(
            1, _WINDOW_STEPS_AT_ONCE // (self.model.history + self.model.horizon) // cases.places.shape[1] // copies
        )
        return (cases.take(slice(start, start + size)) for start in range(0, len(cases.issues), size))

    def usable(self, series: Series, first: int, end: int) -> np.ndarray:
        """As `row, place`: whether a target is observed there and ahead of it, with all leads before row `end`."""
        observed, horizon = series.any_observed(self.model.targets), self.model.horizon
        counts = observed.cumsum(0, dtype=np.int32)
        usable = np.zeros_like(observed)
        rows = slice(max(0, first), max(0, end - horizon))
        usable[rows] = observed[rows] & (counts[horizon:][rows] > counts[rows])
        return usable

    def _cases(self, series: Series, first: int, end: int, device: torch.device, period: str) -> Cases:
        issues, places = np.nonzero(self.usable(series, first, end))
        if len(issues) < 2:
            raise MeteoError(
                f"The {period} period is too short for a history of {self.model.history} steps and a horizon of "
                f"{self.model.horizon}.",
                "Give it more data, shorten --history or --horizon, or move --valid-from.",
            )
        return Cases(torch.tensor(issues, device=device), torch.tensor(places, device=device)[:, None])
