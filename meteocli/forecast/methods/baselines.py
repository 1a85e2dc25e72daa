"""Forecasts that need no network."""

import numpy as np

from meteocli.data.persistence import LOOK_BACK_DAYS, carry_forward, persistence, steps_per_day
from meteocli.data.times import parse_span
from meteocli.forecast.channels import as_vector, from_vector, is_direction
from meteocli.forecast.climate import YEAR_HARMONICS, climate_at, fit_climate, years_seen
from meteocli.forecast.method import Forecast, Job, Method
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series


class _Baseline(Method):
    @property
    def per_day(self) -> int:
        return steps_per_day(parse_span(self.model.step))

    @property
    def leads(self) -> np.ndarray:
        return np.arange(1, self.model.horizon + 1)

    def central(self, series: Series, name: str, issues: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        result = {name: self.central(series, name, issues) for name in self.model.targets}
        # A baseline that stands in for `auto` carries the range of its past errors, and the chance of rain.
        for name, by_lead in self.model.arrays.items():
            kind, _, variable = name.partition(".")
            if kind == "offset":
                result[variable] = result[variable.rpartition("_")[0]] + by_lead[:, None]
            elif kind == "constant":
                result[variable] = np.broadcast_to(by_lead[:, None], (len(issues), len(by_lead), series.places)).copy()
        return result


class LastValue(_Baseline):
    def longest_silence(self) -> int:
        return self.look_back()

    def look_back(self) -> int:
        return self.per_day * LOOK_BACK_DAYS

    def central(self, series: Series, name: str, issues: np.ndarray) -> np.ndarray:
        return self._repeat(series, name, issues, cycle=1)

    def _repeat(self, series: Series, name: str, issues: np.ndarray, cycle: int) -> np.ndarray:
        def from_values(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            latest = carry_forward(values, self.look_back() - 1)[rows][:, None]
            if cycle == 1:
                return latest.repeat(len(self.leads), 1)
            repeated = persistence(values, rows, self.leads, cycle)
            return np.where(np.isnan(repeated), latest, repeated)

        if name not in series.delays:
            return from_values(series.values[name], issues)
        windows = (series.as_known(name, issue, self.look_back()) for issue in issues)
        return np.concatenate([from_values(window, np.array([len(window) - 1])) for window in windows])


class Persistence(LastValue):
    def central(self, series: Series, name: str, issues: np.ndarray) -> np.ndarray:
        return self._repeat(series, name, issues, cycle=self.per_day)


class Climatology(_Baseline):
    def longest_silence(self) -> float:
        return np.inf

    def fit(self, job: Job) -> Model:
        for name in self.model.targets:
            values = job.series.values[name]
            parts = as_vector(values) if is_direction(name) else [values]
            harmonics = np.clip(2 * years_seen(job.series.times, values), 0, YEAR_HARMONICS)
            fitted = [fit_climate(job.series.times, part, self.per_day, harmonics) for part in parts]
            self.model.arrays[f"climate.{name}"] = np.stack(fitted)
        return self.model

    def central(self, series: Series, name: str, issues: np.ndarray) -> np.ndarray:
        times = series.times_ahead(self.model.horizon)
        parts = [climate_at(times, part, self.per_day) for part in self.model.arrays[f"climate.{name}"]]
        return (from_vector(*parts) if is_direction(name) else parts[0])[issues[:, None] + self.leads]
