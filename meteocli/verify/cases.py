"""A block of forecasts beside what happened."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Cases:
    """Values are `field, place`, a field being one lead of one issue."""

    issue: np.ndarray  # each field's issue time
    lead: np.ndarray  # its position among the leads
    row: np.ndarray  # its valid time, as a row of the observations
    observed: np.ndarray
    flagged: np.ndarray | None
    forecasts: list[dict[str, np.ndarray]]  # by suffix: "" for the value itself, "_p10" and so on
    references: dict[str, np.ndarray]

    def __getitem__(self, fields: slice | np.ndarray) -> "Cases":
        return Cases(
            self.issue[fields],
            self.lead[fields],
            self.row[fields],
            self.observed[fields],
            None if self.flagged is None else self.flagged[fields],
            [{suffix: values[fields] for suffix, values in forecast.items()} for forecast in self.forecasts],
            {name: values[fields] for name, values in self.references.items()},
        )
