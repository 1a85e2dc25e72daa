"""What each case adds to the sums that every score is made of. A case that is not scored adds zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meteocli.data.names import QUANTILES
from meteocli.data.variables import describe
from meteocli.verify.cases import Cases
from meteocli.verify.events import DEGREE_SLACK, RAIN, Event
from meteocli.verify.spatial import SSIM_WINDOW, Similarity, fraction_errors

PROBABILITY_BINS = 5

# A name, the forecast that it belongs to (None for all), and values by `field, place`, or by field alone.
Term = tuple[str, int | None, np.ndarray]


@dataclass(frozen=True)
class Quantity:
    """What is scored."""

    name: str
    unit: str
    events: tuple[Event, ...]
    centre: float  # a typical value: squares are taken about it, so that they keep their digits
    shape: tuple[int, ...]  # of the places
    neighbourhood: int

    @property
    def circular(self) -> bool:
        return describe(self.name).resampling == "direction"

    @property
    def is_total(self) -> bool:
        """Rain is mostly zero, so never forecasting any has a good MAE. Totals are judged on squared errors."""
        return describe(self.name).resampling == "total"

    def error(self, forecast: np.ndarray, observed: np.ndarray) -> np.ndarray:
        error = forecast - observed
        return error - 360 * np.round(error / 360) if self.circular else error


def terms(cases: Cases, usable: np.ndarray, quantity: Quantity, reliability: bool) -> Iterator[Term]:
    dtype = np.result_type(*(forecast[""] for forecast in cases.forecasts))
    observed, unusable = cases.observed.astype(dtype, copy=False), ~usable
    anomaly = _zeroed(observed - quantity.centre, unusable)
    yield "weight", None, usable
    yield "anomaly", None, anomaly
    yield "anomaly_squared", None, anomaly * anomaly
    loss = np.square if quantity.is_total else np.abs
    compared = {}
    for name, reference in cases.references.items():
        losses = loss(quantity.error(reference.astype(dtype, copy=False), observed))
        compared[name] = np.isfinite(losses) & usable
        yield f"loss_of_{name}", None, _zeroed(losses, ~compared[name])
    for position, forecast in enumerate(cases.forecasts):
        error = _zeroed(quantity.error(forecast[""], observed), unusable)
        absolute, squared = np.abs(error), error * error
        yield "error", position, error
        yield "absolute", position, absolute
        yield "squared", position, squared
        yield "error_by_anomaly", position, error * anomaly
        for name, both in compared.items():
            yield f"loss_beside_{name}", position, (squared if quantity.is_total else absolute) * both
        for degrees in (1, 2) if quantity.unit == "degC" else ():
            yield f"beyond_{degrees}", position, absolute > degrees + DEGREE_SLACK
        if QUANTILES.keys() <= forecast.keys() and not quantity.circular:
            yield from _range_terms(position, forecast, observed, usable)
        if "_probability" in forecast and quantity.name == "precipitation":
            yield from _probability_terms(position, forecast["_probability"], observed, usable, reliability)
    for event in quantity.events:
        yield from _event_terms(cases, usable, quantity, event)
    if len(quantity.shape) == 2 and min(quantity.shape) >= SSIM_WINDOW and not quantity.circular:
        similarity = Similarity(observed.reshape(-1, *quantity.shape), usable.reshape(-1, *quantity.shape))
        yield "fields", None, similarity.counted
        for position, forecast in enumerate(cases.forecasts):
            yield "similarity", position, similarity(forecast[""].reshape(-1, *quantity.shape))


def _zeroed(fresh: np.ndarray, where: np.ndarray) -> np.ndarray:
    np.copyto(fresh, 0, where=where)
    return fresh


def _range_terms(
    position: int, forecast: dict[str, np.ndarray], observed: np.ndarray, usable: np.ndarray
) -> Iterator[Term]:
    low, high = (observed - forecast[suffix] for suffix in QUANTILES)
    has_range = usable & np.isfinite(low) & np.isfinite(high)
    low, high = _zeroed(low, ~has_range), _zeroed(high, ~has_range)
    losses = [level * miss - np.minimum(miss, 0) for miss, level in zip((low, high), QUANTILES.values(), strict=True)]
    yield "ranges", position, has_range
    yield "pinball", position, (losses[0] + losses[1]) / 2
    yield "below", position, low < 0
    yield "above", position, high > 0
    yield "width", position, low - high


def _probability_terms(
    position: int, probability: np.ndarray, observed: np.ndarray, usable: np.ndarray, reliability: bool
) -> Iterator[Term]:
    given = usable & np.isfinite(probability)
    probability, rained = np.where(given, probability, 0), RAIN.occurs(observed, "mm") & given
    yield "probabilities", position, given
    yield "brier", position, np.square(probability - rained)
    for band in range(PROBABILITY_BINS) if reliability else ():
        inside = given & (np.clip(probability * PROBABILITY_BINS, 0, PROBABILITY_BINS - 1).astype(np.int8) == band)
        yield f"band_{band}", position, inside
        yield f"band_{band}_said", position, probability * inside
        yield f"band_{band}_rained", position, rained & inside


def _event_terms(cases: Cases, usable: np.ndarray, quantity: Quantity, event: Event) -> Iterator[Term]:
    happened = event.occurs(cases.observed, quantity.unit) & usable
    yield f"happened_{event.name}", None, happened
    for position, forecast in enumerate(cases.forecasts):
        warned = event.occurs(forecast[""], quantity.unit) & usable
        yield f"warned_{event.name}", position, warned
        yield f"hits_{event.name}", position, warned & happened
        if len(quantity.shape) == 2 and min(quantity.shape) >= quantity.neighbourhood:
            maps = warned.reshape(-1, *quantity.shape), happened.reshape(-1, *quantity.shape)
            differences, worst = fraction_errors(*maps, quantity.neighbourhood)
            yield f"fraction_error_{event.name}", position, differences
            yield f"fraction_worst_{event.name}", position, worst
