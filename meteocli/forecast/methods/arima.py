"""ARIMA, fitted by statsmodels to each place's departures from its climate."""

import logging
import warnings

import numpy as np
import torch
from scipy.linalg import toeplitz
from torch import Tensor, nn

from meteocli.errors import MeteoError, import_extra
from meteocli.forecast.features import bridge
from meteocli.forecast.method import Job
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.model_file import Model
from meteocli.forecast.windows import Cases, Windows
from meteocli.models.inputs import Shape
from meteocli.models.station.arima import ArimaFilter
from meteocli.models.station.options import ArimaOptions
from meteocli.progress import task

log = logging.getLogger(__name__)

_FEWEST_VALUES = 30
_LONGEST_SEASON = 24  # a fit's cost grows with the square of it


class Arima(TrainedNetwork):
    def fit(self, job: Job) -> Model:
        import_extra("statsmodels", "classic")
        return super().fit(self.using_only(self.model.targets, job))

    def learn(self, network: nn.Module, windows: Windows, training: Cases, validation: Cases, job: Job) -> None:
        options, shape = self.model.options, windows.shape
        assert isinstance(network, ArimaFilter)
        assert isinstance(options, ArimaOptions)
        if shape.history <= options.d:
            raise MeteoError(f"d={options.d} needs a history of over {options.d} steps.", "Lengthen --history.")
        places = training.places.unique().tolist()
        places = places[:: -(-len(places) // (len(network.weights) - 1))]
        done, began = 0, job.budget.elapsed()
        with task("Fitting arima", len(places)) as update:
            for tried, place in enumerate(places, start=1):
                fits = [_fit(series, shape, options) for series in self._departures(windows, place, job.valid_row)]
                if None not in fits:
                    for target, (mean, weights) in enumerate(filter(None, fits)):
                        network.means[done, target], network.weights[done, target] = mean, torch.tensor(weights)
                    network.fit_of_place[place] = done
                    done += 1
                update(tried)
                now = job.budget.elapsed()
                if done and tried < len(places) and now + (now - began) / tried > job.budget.seconds:
                    log.warning(f"The time limit let {done} places be fitted. The others use the mean of their fits.")
                    break
        if not done:
            raise MeteoError(
                "ARIMA could not be fitted at any place.", "Give it a longer record, or --set lower orders."
            )
        network.weights[-1], network.means[-1] = network.weights[:done].mean(0), network.means[:done].mean(0)

    def restored(self, network: nn.Module, windows: Windows, cases: Cases) -> Tensor:
        return windows.in_units(network(windows.from_climate(cases)), cases)

    def _departures(self, windows: Windows, place: int, end: int) -> list[np.ndarray]:
        """Each target channel's training series. Short gaps are bridged, as in a forecast, and long ones cut out."""
        rows = torch.arange(-1, end - 1, device=windows.device)
        parts = self.parts(Cases(rows, torch.full_like(rows, place)[:, None]))
        values, age = bridge(torch.cat([windows.truth(part)[:, 0, 0].cpu() for part in parts]).T, self.model.history)
        longest = min(self.model.history, 6)
        return [own[fresh].double().numpy() for own, fresh in zip(values, age < longest, strict=True)]


def _fit(series: np.ndarray, shape: Shape, options: ArimaOptions) -> tuple[float, np.ndarray] | None:
    """The mean, and the weights of the departures from it; None if the series cannot be fitted."""
    from statsmodels.tsa.arima.estimators.innovations import innovations_mle

    mean, changes = float(series.sum() / max(1, len(series))), np.diff(series[-options.cases :], options.d)
    has_days = options.daily_p and max(1, options.p) < shape.per_day <= min(_LONGEST_SEASON, shape.history)
    if len(changes) < _FEWEST_VALUES:
        return None
    ar = ma = np.ones(1)
    if np.ptp(changes) > 1e-6 and (options.p or options.q or has_days):
        daily = (options.daily_p, 0, 0, shape.per_day) if has_days else (0, 0, 0, 0)
        try:
            with warnings.catch_warnings(action="ignore"):  # they are about starting values and the last digits
                fitted, _ = innovations_mle(changes, (options.p, 0, options.q), daily)
        except ValueError:
            return None
        ar, ma = fitted.reduced_ar_poly.coef, fitted.reduced_ma_poly.coef
    weights = forecast_weights(ar, ma, options.d, shape.history, shape.horizon)
    return (mean, weights) if np.isfinite(weights).all() else None


def forecast_weights(ar: np.ndarray, ma: np.ndarray, differences: int, history: int, horizon: int) -> np.ndarray:
    """The `lead, step` matrix that gives the expected future of an ARIMA process, given a window of it.

    `ar` and `ma` are its lag polynomials. For the differenced series it is Cov(future, past) Cov(past, past)⁻¹.
    """
    from statsmodels.tsa.arima_process import arma_acovf

    seen = history - differences
    covariance = toeplitz(arma_acovf(ar, ma, seen + horizon))
    weights = np.linalg.solve(covariance[:seen, :seen], covariance[:seen, seen:]).T
    weights = weights @ np.diff(np.eye(history), differences, axis=0)
    for order in reversed(range(differences)):
        weights = np.diff(np.eye(history), order, axis=0)[-1] + weights.cumsum(0)
    return weights
