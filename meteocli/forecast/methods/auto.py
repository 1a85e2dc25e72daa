"""`auto`: an ensemble that validates and refits in one run.

A few members, the scouts, never see the validation period. Their error there stops the run and calibrates the ranges.
The others train beside them, step for step, on everything, so they are the refit at the length that the scouts chose.
"""

import logging
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from meteocli.data.names import QUANTILES
from meteocli.data.persistence import steps_per_day
from meteocli.data.times import parse_span
from meteocli.errors import MeteoError
from meteocli.forecast import calibration, fallback
from meteocli.forecast.calibration import RAIN, by_lead
from meteocli.forecast.channels import is_direction, target_channels
from meteocli.forecast.device import choose_device
from meteocli.forecast.ensemble_loss import EnsembleLoss
from meteocli.forecast.features import memory_rows
from meteocli.forecast.loop import seeded, train_network
from meteocli.forecast.method import Forecast, Job
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import fit_scaling
from meteocli.forecast.series import Series
from meteocli.forecast.tiles import make_tiles
from meteocli.forecast.windows import Cases, Windows, listed, spread_evenly
from meteocli.models.options import AutoOptions

log = logging.getLogger(__name__)

_FEWEST_TRAINING_STEPS = 50
_FEWEST_ISSUES_IN_A_STEP = 16
_MANY_CASES = 150_000
_VALIDATION_VALUES = 300_000  # cases × places × leads
_CALIBRATION_VALUES = 1_000_000
_UNGUIDED = "calibration_without_guidance"


class Auto(TrainedNetwork):
    @property
    def options(self) -> AutoOptions:
        return cast(AutoOptions, self.model.options)

    @property
    def scouts(self) -> int:
        return max(1, self.options.members // 4)

    def look_back(self) -> int:
        per_day = steps_per_day(parse_span(self.model.step))
        return super().look_back() + per_day + memory_rows(per_day)

    def fit(self, job: Job) -> Model:
        model, series, device = self.model, job.series, choose_device(self.device)
        end = len(series.times)
        everything = self.usable(series, 0, end)
        validation_rows = np.flatnonzero(everything[job.valid_row - 1 :].any(1)) + job.valid_row - 1
        training = self.usable(series, 0, job.valid_row)
        checks = self._thin(validation_rows, _CALIBRATION_VALUES // series.places)
        if training.any(1).sum() < _FEWEST_TRAINING_STEPS or not len(checks):
            if job.earlier is not None:  # a baseline must not take a good network's place
                raise MeteoError(
                    "There is too little data to update the model.",
                    f"Add older observations: it needs {_FEWEST_TRAINING_STEPS + model.horizon} steps before the "
                    "validation period, and more than a horizon within it.",
                )
            if not job.valid_row:
                raise MeteoError("One observation is too little to learn from.", "Give it a longer record.")
            checks = checks if len(checks) else np.arange(job.valid_row, end)
            return self._give_way(
                job, *fallback.best_baseline(model, job, checks), "There is too little data for a network"
            )
        baseline, baseline_errors = fallback.best_baseline(model, job, checks)
        model.options = _suited(self.options, int(everything.sum()))

        fit_scaling(model, series, end)
        windows = Windows(model, series, device, memory=True)
        with seeded(job.seed, device):
            if job.earlier is None:
                windows.fit_baseline(self._cases(series, 0, end, device, "training"))
            network = self.build(windows)
            tiles, _ = make_tiles(series.lat, series.lon)
            self._train(network, windows, tiles, training, everything, job)
        self.keep(network.eval())

        scouted = self._ensemble(network, windows, series, checks, self.scouts)
        self._calibrate(scouted, series, checks, "calibration")
        if series.guidance is not None:
            windows.forget_guidance()
            self._calibrate(self._ensemble(network, windows, series, checks, self.scouts), series, checks, _UNGUIDED)
        if RAIN in scouted:  # its centre is what falls if any does, and a squared error asks for the mean
            scouted[RAIN] = np.maximum(scouted[RAIN], 0) * scouted[f"{RAIN}_probability"]
        errors = fallback.errors_of(scouted, model, series, checks)
        ratio = fallback.error_ratio(errors, baseline_errors)
        if ratio >= 1:
            return self._give_way(job, baseline, baseline_errors, "The network did no better on the validation period")
        log.info(f"On the validation period, its error is {1 - ratio:.0%} below that of {baseline}, the best baseline.")
        return model

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        windows = Windows(self.model, series, choose_device(self.device), memory=True)
        result = self._ensemble(self.build(windows).eval(), windows, series, issues, self.options.members)
        for name in self.model.targets:
            centre, fitted = result[name], self.model.arrays[f"calibration.{name}"][:, None]
            if series.guidance is not None and (unguided := self.model.arrays.get(f"{_UNGUIDED}.{name}")) is not None:
                fitted = np.where(series.guidance.gaps(issues), unguided[:, None], fitted)
            if name == RAIN:
                chance = result[f"{RAIN}_probability"]
                result[name] = np.where(chance >= fitted, np.maximum(centre, calibration.WET_MM), 0)
                for suffix, level in QUANTILES.items():
                    result[name + suffix] = np.where(chance > 1 - level, result[name + suffix], 0)
                continue
            for suffix, level in QUANTILES.items():
                if is_direction(name):
                    result[name + suffix] = (centre + np.sign(level - 0.5) * fitted) % 360
                else:
                    result[name + suffix] = centre + (result[name + suffix] - centre) * fitted
        return result

    def _train(
        self,
        network: nn.Module,
        windows: Windows,
        tiles: np.ndarray,
        training: np.ndarray,
        everything: np.ndarray,
        job: Job,
    ) -> None:
        options, device = self.options, windows.device
        # A case is a tile at an issue time. Each tile's usable rows are listed in order, so the scouts' come first.
        usable = np.stack([everything[:, tile].any(1) for tile in tiles])
        scouts_end = job.valid_row - self.model.horizon
        pools = torch.tensor(np.stack([usable[:, :scouts_end].sum(1), usable.sum(1)]), device=device).float()
        pools = pools[(torch.arange(options.members) >= self.scouts).long()]
        rows = torch.tensor(np.argsort(~usable, axis=1, kind="stable"), device=device)
        places = torch.tensor(tiles, device=device)
        per_member = max(options.batch // tiles.shape[1], _FEWEST_ISSUES_IN_A_STEP)
        sample = spread_evenly(Cases(*torch.tensor(np.stack(listed(training)), device=device)), 20_000)
        loss = EnsembleLoss(windows, self._rain_channel(), Cases(sample.issues, sample.places[:, None]))

        def next_loss(splits: int) -> Tensor:
            each = -(-per_member // splits)
            tile = torch.multinomial(pools, 1)
            drawn = (torch.rand(options.members, each, device=device) * pools.gather(1, tile)).long()
            cases = Cases(rows[tile, drawn].flatten(), places[tile[:, 0]].repeat_interleave(each, 0))
            return loss.in_training(network, cases)

        chosen = np.unique(np.linspace(0, len(tiles) - 1, min(len(tiles), 8)).astype(int))
        validation: list[Cases] = []
        for tile in chosen:
            issues = np.flatnonzero(usable[tile, job.valid_row - 1 :]) + job.valid_row - 1
            issues = self._thin(issues, _VALIDATION_VALUES // tiles.shape[1] // len(chosen))
            validation += self.parts(Cases(torch.tensor(issues, device=device), places[tile].expand(len(issues), -1)))

        def validate(network: nn.Module) -> float:
            sums = torch.zeros(2, device=device)
            for cases in validation:
                batch = windows.batch(cases)
                sums += loss.summed(network(batch, self.scouts).forecast.mean(0), cases, batch)
            return float(sums[0] / sums[1].clamp(min=1))

        train_network(self.model, network, job.budget, next_loss, validate)

    @torch.inference_mode()
    def _ensemble(
        self, network: nn.Module, windows: Windows, series: Series, issues: np.ndarray, members: int
    ) -> Forecast:
        """The mean of the first `members`, before calibration."""
        shape, rows = windows.shape, torch.tensor(issues, device=windows.device)
        values = np.empty((4, len(issues), shape.horizon, shape.places, shape.targets), np.float32)
        for tile, core in zip(*make_tiles(series.lat, series.lon), strict=True):
            parts = []
            for cases in self.parts(Cases(rows, torch.tensor(tile, device=rows.device).expand(len(rows), -1)), members):
                batch = windows.batch(cases)
                centre, down, up, log_odds = network(batch, members).forecast.mean(0).unbind(-2)
                amounts = windows.restore(
                    torch.stack([centre, centre - softplus(down), centre + softplus(up)]), cases, batch
                )
                parts.append(torch.cat([amounts, log_odds.sigmoid()[None]])[:, :, :core].cpu())
            values[:, :, :, tile[:core]] = torch.cat(parts, 1).transpose(2, 3).numpy()
        result: Forecast = {}
        for suffix, channels in zip(("", *QUANTILES), values, strict=False):
            result |= {name + suffix: array for name, array in windows.as_variables(channels).items()}
        if (rain := self._rain_channel()) is not None:
            result[f"{RAIN}_probability"] = values[3, ..., rain]
        return result

    def _calibrate(self, scouted: Forecast, series: Series, issues: np.ndarray, kind: str) -> None:
        for name in self.model.targets:
            truth = fallback.observed_ahead(series, name, issues, self.model.horizon)
            if name == RAIN:
                fitted = np.array([calibration.rain_threshold(truth, scouted[f"{RAIN}_probability"])], np.float32)
            elif is_direction(name):
                angles = np.abs(calibration.angle_between(truth, scouted[name]))
                fitted = calibration.quantile_by_lead(by_lead(angles), calibration.COVERAGE, default=90)
            else:
                forecasts = (by_lead(scouted[name + suffix]) for suffix in ("", *QUANTILES))
                fitted = calibration.range_factors(by_lead(truth), *forecasts)
            self.model.arrays[f"{kind}.{name}"] = fitted

    def _give_way(self, job: Job, baseline: str, errors: Forecast, reason: str) -> Model:
        log.warning(f"{reason}, so this model is {baseline}.")
        return fallback.become_baseline(self.model, job, baseline, errors)

    def _rain_channel(self) -> int | None:
        return target_channels(self.model.targets).index((RAIN, "plain")) if RAIN in self.model.targets else None

    def _thin(self, rows: np.ndarray, values: int) -> np.ndarray:
        """Evenly spread rows whose leads make about so many values. Encoding a case costs as much as ten leads."""
        everywhere = Cases(torch.tensor(rows), torch.tensor(rows))
        return spread_evenly(everywhere, max(16, min(8_000, values // max(self.model.horizon, 10)))).issues.numpy()


def _suited(options: AutoOptions, cases: int) -> AutoOptions:
    """A large record runs out of time first, and wants fast learning. A small one overfits first, and wants members."""
    members, optimiser = (4, "muon") if cases > _MANY_CASES else (8, "adamw")
    return replace(
        options,
        members=options.members or members,
        optimiser=optimiser if options.optimiser == "auto" else options.optimiser,
    )
