"""Networks that forecast each place from its own past."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.data.variables import describe
from meteocli.errors import MeteoError
from meteocli.forecast.channels import target_channels
from meteocli.forecast.device import choose_device
from meteocli.forecast.loop import seeded, train_network
from meteocli.forecast.method import Forecast, Job, Method
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import fit_scaling
from meteocli.forecast.series import Series
from meteocli.forecast.windows import Cases, Windows, listed, spread_evenly
from meteocli.models.inputs import Batch
from meteocli.models.options import NetworkOptions
from meteocli.models.station.options import FEW_CASES
from meteocli.models.zoo import find_entry

_VALIDATION_CASES = range(64, 12_000)
_VALIDATION_VALUES = 48_000  # cases × leads
_VALIDATION_WORK = 1e10  # cases × steps × weights
_WINDOW_STEPS_AT_ONCE = 150_000
_NETWORK_COPIES = 8  # a network's states are several times as wide as its window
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
            self.learn(network, windows, training, spread_evenly(validation, self._validation_size(network)), job)
        self.keep(network)
        return self.model

    def learn(self, network: nn.Module, windows: Windows, training: Cases, validation: Cases, job: Job) -> None:
        options = self.model.options
        assert isinstance(options, NetworkOptions)
        penalty = self.penalty(options.loss, windows.device)

        def losses(network: nn.Module, cases: Cases) -> Tensor:
            output, batch = self.run(network, windows, cases)
            wanted = windows.wanted(cases, batch)
            present = ~wanted.isnan()
            return torch.stack([(penalty(output.float() - wanted.nan_to_num()) * present).sum(), present.sum()])

        def next_loss(parts: int) -> Tensor:
            drawn = torch.randint(len(training.issues), (-(-options.batch // parts),), device=windows.device)
            total, count = losses(network, training.take(drawn))
            return total / count.clamp(min=1)

        def validate(network: nn.Module) -> float:
            parts = self.parts(validation, _NETWORK_COPIES)
            total, count = torch.stack([losses(network, part) for part in parts]).sum(0)
            return float(total / count)

        # Weights should fade over a share of a pass through the data, so a longer record needs less decay a step.
        decay = options.weight_decay * float(np.clip(FEW_CASES / len(training.issues), 0.1, 1))
        run = replace(self.model, options=replace(options, weight_decay=decay))
        train_network(run, network, job.budget, next_loss, validate)
        self.model.curves, self.model.training = run.curves, run.training

    def penalty(self, loss: str, device: torch.device) -> Callable[[Tensor], Tensor]:
        """The loss `loss` of each error, where the target channels are the last axis."""
        # The least absolute error in rain comes from never forecasting any.
        totals = [describe(name).resampling == "total" for name, _ in target_channels(self.model.targets)]
        losses = [loss if loss != "auto" else "mse" if total or self.model.horizon == 1 else "mae" for total in totals]
        plain, squared = (torch.tensor([part in own for own in losses], device=device) for part in ("mae", "mse"))
        return lambda errors: errors.abs() * plain + errors.square() * squared

    def run(self, network: nn.Module, windows: Windows, cases: Cases) -> tuple[Tensor, Batch]:
        """The network's output for `cases`, and their batch."""
        batch = windows.batch(cases)
        return network(batch), batch

    def restored(self, network: nn.Module, windows: Windows, cases: Cases) -> Tensor:
        """The forecast, `case, place, lead, target channel`, in the channels' own units."""
        output, batch = self.run(network, windows, cases)
        return windows.restore(output, cases, batch)

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        windows = Windows(self.model, series, choose_device(self.device))
        return windows.as_variables(self.everywhere(self.restored, windows, issues))

    @torch.inference_mode()
    def everywhere(
        self, compute: Callable[[nn.Module, Windows, Cases], Tensor], windows: Windows, issues: np.ndarray
    ) -> np.ndarray:
        """What `compute` gives for every place, as `issue, lead, place, ...`."""
        network, places = self.build(windows).eval(), windows.shape.places
        every = torch.cartesian_prod(torch.tensor(issues), torch.arange(places)).to(windows.device)
        parts = self.parts(Cases(every[:, 0], every[:, 1:]), _NETWORK_COPIES)
        values = torch.cat([compute(network, windows, cases)[:, 0].cpu() for cases in parts])
        return values.unflatten(0, (len(issues), places)).transpose(1, 2).numpy()

    def using_only(self, names: Sequence[str], job: Job) -> Job:
        """The job without the other variables, which the model will then not ask for."""
        self.model.variables = [name for name in self.model.variables if name in names]
        self.model.units = {name: unit for name, unit in self.model.units.items() if name in names}
        values = {name: job.series.values[name] for name in self.model.variables}
        return replace(job, series=replace(job.series, values=values))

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
        horizon = self.model.horizon
        rows = slice(max(0, first), max(0, end - horizon))

        def usable_at(part: Series) -> np.ndarray:
            observed = part.any_observed(self.model.targets)
            counts, usable = observed.cumsum(0, dtype=np.int32), np.zeros_like(observed)
            usable[rows] = observed[rows] & (counts[horizon:][rows] > counts[rows])
            return usable

        return series.by_places(usable_at)

    def _validation_size(self, network: nn.Module) -> int:
        """Long horizons and large networks are validated on fewer cases, or validating would take most of the time."""
        work = self.model.history * max(1, sum(weights.numel() for weights in network.parameters()))
        size = min(_VALIDATION_VALUES / self.model.horizon, _VALIDATION_WORK / work)
        return int(np.clip(size, _VALIDATION_CASES.start, _VALIDATION_CASES.stop))

    def _cases(self, series: Series, first: int, end: int, device: torch.device, period: str) -> Cases:
        issues, places = listed(self.usable(series, first, end))
        if len(issues) < 2:
            raise MeteoError(
                f"The {period} period is too short for a history of {self.model.history} steps and a horizon of "
                f"{self.model.horizon}.",
                "Give it more data, shorten --history or --horizon, or move --valid-from.",
            )
        return Cases(torch.tensor(issues, device=device), torch.tensor(places, device=device)[:, None])
