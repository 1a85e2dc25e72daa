"""Networks that forecast a whole grid from its recent frames.

A first guess is made for every cell. The network corrects it on a coarser grid, and the correction is interpolated.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.data.names import QUANTILES
from meteocli.data.persistence import steps_per_day
from meteocli.data.times import parse_span
from meteocli.forecast.budget import Budget
from meteocli.forecast.channels import from_vector, is_direction, target_channels
from meteocli.forecast.climate import climate_at
from meteocli.forecast.cost import Plan, plan_run
from meteocli.forecast.device import choose_device
from meteocli.forecast.features import memory_rows
from meteocli.forecast.first_guess import FirstGuess
from meteocli.forecast.frames import Frames, grid_size, refined
from meteocli.forecast.grid_scaling import choose_coarsening, fit_grid_scaling
from meteocli.forecast.loop import seeded, train_network
from meteocli.forecast.method import Forecast, Job, Method
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series
from meteocli.forecast.windows import Cases, Windows, spread_evenly
from meteocli.models.grid.inputs import FrameBatch
from meteocli.models.grid.options import GridOptions
from meteocli.models.grid.recurrent import Recurrent

_VALUES_AT_ONCE = 1_000_000  # windows × steps × cells, outside training
_HEDGED_DAYS = (30, 120)  # of training record: the first guess is hedged fully up to the one, and not from the other
_HEDGE_COST = 1.1  # the most by which it may raise the validation error
_TAUGHT_SHARE = 0.2  # of scheduled sampling's length, in which every frame is true


def for_places(model: Model, device: str = "cpu") -> Method:
    return (TrainedNetwork if "station_id" in model.places else GridNetwork)(model, device)


class GridNetwork(TrainedNetwork):
    @property
    def options(self) -> GridOptions:
        return cast(GridOptions, self.model.options)

    def look_back(self) -> int:
        per_day = steps_per_day(parse_span(self.model.step))
        return super().look_back() + per_day + memory_rows(per_day)

    def fit(self, job: Job) -> Model:
        model, series, device, end = self.model, job.series, choose_device(self.device), len(job.series.times)
        began = job.budget.elapsed()
        training = self._issues(series, model.history - 1, job.valid_row, device, "training")
        validation = self._issues(series, job.valid_row - 1, end, device, "validation")
        if job.earlier is None:
            fit_grid_scaling(model, series, job.valid_row)
        if not self.options.coarsen:
            model.options = replace(self.options, coarsen=choose_coarsening(model, series, job.valid_row))
        with seeded(job.seed, device):  # from one window, since all the frames of a large grid take a while
            probe, first = Frames(model, series.at_rows(slice(1)), device, self.options.coarsen), training[:1] * 0
            network = self.build(cast(Windows, probe))
            plan = plan_run(model, network, probe.batch(first, probe.ahead(first).nan_to_num()), job.budget)
        validation_sample = spread_evenly(Cases(validation, validation), plan.validation_windows).issues
        guess = FirstGuess(Frames(model, series, device, self.options.coarsen))
        shrinkage = guess.fit(training, validation) if self.options.first_guess == "regression" else None
        hedge = float(np.interp(len(training) / guess.frames.per_day, _HEDGED_DAYS, (1, 0)))
        later_fits = (hedge > 0) + (self.options.refit == "on")
        job.budget.reserve += 1.5 * later_fits * (job.budget.elapsed() - began)
        with seeded(job.seed, device):
            self._train(network, plan, guess, training, validation_sample, job.budget)
        self.keep(network.eval())
        if shrinkage is not None and hedge:  # only now, or the network would learn to undo it
            limit = _HEDGE_COST * self._errors(network, guess, validation_sample).abs().nanmean()
            guess.refit(training, shrinkage, hedge)
            if self._errors(network, guess, validation_sample).abs().nanmean() > limit:
                guess.refit(training, shrinkage, hedge := 0)
        if self.options.ranges == "on":
            self._fit_ranges(self._errors(network, guess, validation_sample))
        if self.options.refit == "on":
            del guess
            if job.earlier is None:
                self._refit_climate(series)
            if shrinkage is not None:
                everything = self._issues(series, model.history - 1, end, device, "training")
                FirstGuess(Frames(model, series, device, self.options.coarsen)).refit(everything, shrinkage, hedge)
        return model

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        forecast = self._forecast(series.flagged_by(len(series.times) - 1), issues)
        delay = np.max([np.zeros(len(series.times)), *(late.max(1) for late in series.delays.values())], 0)
        last_flag = np.maximum.accumulate(np.arange(len(delay)) + delay)
        for index, issue in enumerate(issues):
            if last_flag[issue] > issue:  # it still saw a value that was flagged later, so it gets its own record
                known = series.flagged_by(issue).at_rows(slice(max(0, issue + 1 - self.look_back()), issue + 1))
                for name, values in self._forecast(known, np.array([len(known.times) - 1])).items():
                    forecast[name][index] = values[0]
        return forecast

    def _train(
        self, network: nn.Module, plan: Plan, guess: FirstGuess, training: Tensor, validation: Tensor, budget: Budget
    ) -> None:
        options, frames, sampling = self.options, guess.frames, getattr(self.options, "sampling", 0)
        checks = [(part, guess(part)) for part in validation.split(self._at_once(frames))]
        if plan.compiles and isinstance(network, Recurrent):
            network.compile_cells()
        if sampling:
            budget.settles_at = _TAUGHT_SHARE * sampling
        chance_of_truth, penalty = torch.zeros((), device=frames.device), self.penalty(options.loss, frames.device)

        def losses(network: nn.Module, batch: FrameBatch, truth: Tensor) -> Tensor:
            present = ~truth.isnan()
            errors = (network(batch).float() - truth.nan_to_num()) * present
            return torch.stack([penalty(errors.movedim(2, -1)).sum(), present.sum()])

        def next_loss(parts: int) -> Tensor:
            issues = training[torch.randint(len(training), (math.ceil(options.batch / parts),), device=frames.device)]
            batch, truth = frames.batch(issues, guess(issues)), frames.ahead(issues)
            if sampling:
                withheld = torch.rand(*truth.shape[:2], 1, 1, 1, device=frames.device) >= chance_of_truth
                batch = batch._replace(taught=truth.masked_fill(withheld, math.nan))
            total, count = losses(network, batch, truth)
            return total / count.clamp(min=1)

        def validate(network: nn.Module) -> float:
            sums = [losses(network, frames.batch(part, first), frames.ahead(part)) for part, first in checks]
            total, count = torch.stack(sums).sum(0)
            return float(total / count)

        def before_step(done: int) -> None:
            chance_of_truth.fill_(budget.fading(done, sampling))

        train_network(self.model, network, budget, next_loss, validate, plan.parts, before_step)
        self.model.training |= {"parameters": plan.parameters, "step_gb": round(plan.memory / 1e9, 3)}

    @torch.inference_mode()
    def _errors(self, network: nn.Module, guess: FirstGuess, issues: Tensor) -> Tensor:
        frames, parts = guess.frames, issues.split(self._at_once(guess.frames))
        return torch.cat([(frames.ahead(part) - network(frames.batch(part, guess(part)))).cpu() for part in parts])

    def _fit_ranges(self, errors: Tensor) -> None:
        """A range is each cell's usual error, stretched for each lead to the quantiles of the validation errors."""
        usual = errors.abs().nanmean((0, 1))
        usual = torch.where(usual.isnan(), usual.nanmean((1, 2), keepdim=True), usual).nan_to_num(1).clamp(min=1e-3)
        stretched = (errors / usual).movedim(0, 2).flatten(2)
        low, high = stretched.nanquantile(torch.tensor(list(QUANTILES.values())), -1).nan_to_num()
        self.model.arrays["range.cells"] = usual.numpy()
        self.model.arrays["range.leads"] = torch.stack([low.clamp(max=0), high.clamp(min=0)]).numpy()

    def _refit_climate(self, series: Series) -> None:
        """From all the data, but with the channels and scales that the network knows."""
        fresh = replace(self.model, arrays={})
        fit_grid_scaling(fresh, series, len(series.times))
        if fresh.scaling["channels"] == self.model.scaling["channels"]:
            self.model.arrays["climate"] = fresh.arrays["climate"]

    @torch.inference_mode()
    def _forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        model, device, size = self.model, choose_device(self.device), grid_size(self.model)
        frames = Frames(model, series, device, self.options.coarsen)
        guess, network = FirstGuess(frames), self.build(cast(Windows, frames)).eval()
        fine = frames if frames.size == size else Frames(model, series, device, targets_only=True)
        parts = []
        for part in torch.tensor(issues, device=device).split(self._at_once(frames)):
            departures = network(frames.batch(part, guess(part)))
            if fine is not frames:
                present = frames.reporting[frames.rows(part)[:, None]]
                departures = refined(departures - guess.own_part(frames, part), present, size)
                departures += guess.own_part(fine, part)
            parts.append(departures.cpu())
        return self._in_units(torch.cat(parts).flatten(3).numpy(), series, issues)

    def _in_units(self, departures: np.ndarray, series: Series, issues: np.ndarray) -> Forecast:
        """From `issue, lead, target, cell`."""
        model, result = self.model, Forecast()
        rows, positions = np.unique(issues[:, None] + np.arange(1, model.horizon + 1), return_inverse=True)
        for channel, (name, form) in enumerate(target_channels(model.targets)):
            scale, terms = model.scaling["departure_scale"][channel], model.arrays["climate"][channel]
            climate = climate_at(series.times_ahead(model.horizon)[rows], terms, steps_per_day(series.step))
            values = climate[positions.reshape(len(issues), -1)] + scale * departures[:, :, channel]
            result[name] = from_vector(result[name], values) if form == "north" else values
            if "range.cells" in model.arrays and not is_direction(name):
                cells = torch.tensor(model.arrays["range.cells"][channel, None])
                usual = scale * refined(cells, cells > 0, grid_size(model)).flatten().numpy()
                for suffix, stretch in zip(QUANTILES, model.arrays["range.leads"][..., channel], strict=True):
                    result[name + suffix] = values + stretch[:, None] * usual
        return result

    def _issues(self, series: Series, first: int, end: int, device: torch.device, period: str) -> Tensor:
        """Rows at which any cell is observed, with more observed within the horizon."""
        anywhere = np.where(series.any_observed(self.model.targets).any(1, keepdims=True), 0, np.nan)
        as_one_place = replace(series.at_places(slice(1)), values=dict.fromkeys(self.model.targets, anywhere))
        return self._cases(as_one_place, first, end, device, period).issues

    def _at_once(self, frames: Frames) -> int:
        return max(1, _VALUES_AT_ONCE // (self.model.history + self.model.horizon) // math.prod(frames.size))
