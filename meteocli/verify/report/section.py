"""What the report knows about one variable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import is_daily, local_stamps
from meteocli.data.kinds import is_grid, station_ids
from meteocli.data.times import DAY, HOUR, format_time
from meteocli.data.units import symbol
from meteocli.plot import style
from meteocli.verify.evaluation import Verification
from meteocli.verify.ozone import MDA8
from meteocli.verify.places import coordinates
from meteocli.verify.scores import SCORES
from meteocli.verify.scoring import Scoring
from meteocli.verify.wording import ranking


@dataclass(frozen=True)
class Section:
    scoring: Scoring
    overall: xr.Dataset
    by: dict[str, xr.Dataset]  # lead, hour, day, month and place, each with only the groups that have cases
    order: list[str]  # the forecasts, best first
    styles: dict[str, int]  # a forecast has one colour and marker throughout the report

    @classmethod
    def of(cls, verification: Verification, scoring: Scoring) -> "Section":
        overall = verification.table(scoring)
        wanted = {"lead": "lead", "hour": "hour", "day": "day", "month": "month", "station": "place", "cell": "place"}
        by = {key: verification.table(scoring, (dim,)) for dim, key in wanted.items() if (dim,) in scoring.tallies}
        for dim in by.keys() - {"place"}:
            by[dim] = by[dim].isel({dim: by[dim]["n"].values[0] > 0})
        first = scoring.pairing.truth.local[scoring.pairing.rows.start].month
        by["month"] = by["month"].sortby((by["month"]["month"] - first) % 12)
        styles = {source.name: position for position, source in enumerate(verification.sources)}
        return cls(scoring, overall, by, ranking(overall, scoring.rank_by), styles)

    @property
    def title(self) -> str:
        name = self.scoring.quantity.name
        return "Ozone, daily 8-hour maximum" if name == MDA8 else style.quantity(name)

    @property
    def unit(self) -> str:
        return symbol(self.scoring.quantity.unit)

    @property
    def error(self) -> str:
        """The score that charts and sentences use for the size of errors."""
        return "rmse" if self.scoring.rank_by in ("rmse", "mse") else "mae"

    @property
    def error_label(self) -> str:
        return SCORES[self.error].label

    @property
    def best(self) -> str:
        return self.order[0]

    @property
    def daily(self) -> bool:
        return is_daily(self.scoring.pairing.truth.placed.data)

    def errors_by(self, dim: str) -> xr.DataArray:
        """The leader's errors, without groups that have too few cases to be called hard or easy."""
        scores = self.by[dim].sel(forecast=self.best)
        return scores[self.error].where(scores["n"] >= scores["n"].max() / 4)

    def leads(self, leads: np.ndarray) -> tuple[np.ndarray, str]:
        """Leads as numbers, and their unit."""
        return leads / (DAY if self.daily else HOUR).to_timedelta64(), "days" if self.daily else "h"

    def lead_text(self, lead: np.ndarray) -> str:
        length, unit = self.leads(lead)
        if unit == "h" and length % 1:
            return f"{60 * length:.4g}\xa0min"
        return "1\xa0day" if (length, unit) == (1, "days") else f"{length:.4g}\xa0{unit}"

    def time_text(self, stamp: np.datetime64) -> str:
        local: pd.Timestamp = local_stamps(self.scoring.pairing.truth.placed.data, np.array([stamp]))[0]
        return format_time(local, self.daily)

    def place_text(self, position: int) -> str:
        places = self.scoring.pairing.places
        if not is_grid(places):
            station = station_ids(places)[position]
            name = str(places["station_name"].values[position]) if "station_name" in places.coords else ""
            return f"{name} ({station})" if name and name != station else station
        if "lat" not in places.coords:
            return f"cell {position}"
        lat, lon = (axis[position] for axis in coordinates(places))
        lon = (lon + 180) % 360 - 180
        return f"{abs(lat):.2f}°{'SN'[int(lat >= 0)]} {abs(lon):.2f}°{'WE'[int(lon >= 0)]}"

    def amount(self, value: float | xr.DataArray) -> str:
        return f"{number(value)}{'' if self.unit in ('', '°') else chr(0xA0)}{self.unit}"


def number(value: float | xr.DataArray, digits: int | None = None, signed: bool = False) -> str:
    """Two decimals, or three for small numbers and one for large; a dash for what is undefined."""
    value = float(value)
    if not np.isfinite(value):
        return "–"
    if digits is None:
        digits = 1 if abs(value) >= 20 else 3 if 0 < abs(value) < 0.1 else 2
    rounded = round(value, digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{digits}f}".replace("-", "−")


def percent(share: float | xr.DataArray, signed: bool = False) -> str:
    value = 100 * float(share)
    digits = 0 if abs(value) >= 10 or value == 0 else 1 if abs(value) >= 0.1 else 2
    return f"{number(value, digits, signed)}%" if np.isfinite(value) else "–"
