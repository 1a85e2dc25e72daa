"""What `train` and `predict` ask of a model."""

from dataclasses import dataclass

import numpy as np

from meteocli.forecast.budget import Budget
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series

# Variable name, with any suffix such as _p10, to `issue, lead, place` values.
Forecast = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    """A training run. The series ends before the test period, and is validation from row `valid_row` on."""

    series: Series
    valid_row: int
    budget: Budget
    seed: int
    earlier: Model | None = None


class Method:
    def __init__(self, model: Model, device: str = "cpu") -> None:
        self.model = model
        self.device = device

    def look_back(self) -> int:
        """How many rows, up to and including an issue time, can change its forecast."""
        return self.model.history

    def longest_silence(self) -> float:
        """A place with no observation of a target in so many rows gets no forecast of it."""
        return self.model.history

    def fit(self, job: Job) -> Model:
        """The model with its arrays filled in."""
        return self.model

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        """Forecasts issued at the rows `issues`, each from that row and those before it alone."""
        raise NotImplementedError

    def components(self, series: Series, issues: np.ndarray) -> Forecast:
        """The parts that add up to `forecast`, for a model that `has_components`."""
        raise NotImplementedError
