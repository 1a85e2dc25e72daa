"""The one pass over a quantity's cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from meteocli.data.blocks import spans
from meteocli.data.kinds import place_dims
from meteocli.verify.cases import Cases
from meteocli.verify.events import events_for
from meteocli.verify.pairing import Pairing
from meteocli.verify.places import area_weights
from meteocli.verify.request import Request
from meteocli.verify.tally import Tally
from meteocli.verify.terms import Quantity, terms

MISSES = 10
_CHUNK_VALUES = 150_000  # so that a term is still in the processor's cache when it is summed


@dataclass(frozen=True, order=True)
class Miss:
    size: float
    issue: np.datetime64
    row: int
    lead: int
    place: int
    forecast: float
    observed: float


class Sums(NamedTuple):
    """What a `Scoring` has gathered from its share of the cases."""

    tallies: list[dict[str, np.ndarray]]
    left_out: list[Counter[str]]
    scored: int
    misses: list[dict[np.datetime64, Miss]]


class Scoring:
    """Feed it cases; it keeps a tally for each grouping, why cases were left out, and the worst misses."""

    def __init__(
        self, name: str, pairing: Pairing, request: Request, groupings: Sequence[Sequence[str]], detailed: bool
    ) -> None:
        self.pairing, self._detailed = pairing, detailed
        means = pairing.climatology.means[np.isfinite(pairing.climatology.means)]
        centre = round(float(means.mean())) if means.size else 0
        shape = tuple(pairing.places.sizes[dim] for dim in place_dims(pairing.places))
        events = events_for(name, request.thresholds)
        self.quantity = Quantity(name, pairing.unit, events, centre, shape, request.neighbourhood)
        self.rank_by = request.rank_by or ("rmse" if self.quantity.is_total else "mae")
        self.tallies = {tuple(by): Tally(by, pairing) for by in groupings}
        self.left_out = [Counter[str]() for _ in pairing.sources]
        self.scored = 0
        self._weights = area_weights(pairing.places).astype(np.float32)
        self._misses: list[dict[np.datetime64, Miss]] = [{} for _ in pairing.sources]

    def add(self, cases: Cases) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            for span in spans(len(cases.row), max(1, _CHUNK_VALUES // len(self._weights))):
                self._add_chunk(cases[span])

    def sums(self) -> Sums:
        return Sums([tally.sums for tally in self.tallies.values()], self.left_out, self.scored, self._misses)

    def absorb(self, share: Sums) -> None:
        for tally, sums in zip(self.tallies.values(), share.tallies, strict=True):
            for name, values in sums.items():
                tally.sums[name] = tally.sums[name] + values if name in tally.sums else values
        for counts, more in zip(self.left_out, share.left_out, strict=True):
            counts.update(more)
        for kept, misses in zip(self._misses, share.misses, strict=True):
            kept.update({day: max(miss, kept.get(day, miss)) for day, miss in misses.items()})
        self.scored += share.scored

    def worst_misses(self, forecast: int) -> list[Miss]:
        """The largest errors, one a day: a single event would otherwise fill the list at every lead."""
        return sorted(self._misses[forecast].values(), reverse=True)[:MISSES]

    def _add_chunk(self, cases: Cases) -> None:
        usable = self._usable(cases)
        adders = [tally.adder(cases, self._weights) for tally in self.tallies.values()]
        for name, forecast, values in chain([("n", None, usable)], terms(cases, usable, self.quantity, self._detailed)):
            if values.ndim == 1:
                totals = values
            elif values.dtype == bool and not values.any():  # most events are rare
                totals = np.zeros(len(values))
            else:
                totals = values @ (np.ones_like(self._weights) if name == "n" else self._weights)
            for add in adders:
                add(name, forecast, values, totals)
            if self._detailed and name == "absolute" and forecast is not None:
                self._note_misses(cases, forecast, values)

    def _usable(self, cases: Cases) -> np.ndarray:
        """The cases that have an observation and every forecast. The rest are counted."""
        observed = np.isfinite(cases.observed)
        own = [np.isfinite(forecast[""]) & observed for forecast in cases.forecasts]
        usable = np.logical_and.reduce(own) if len(own) > 1 else own[0]
        known, scored = _count(observed), _count(usable)
        flagged = 0 if cases.flagged is None else _count(cases.flagged & ~observed)
        for counts, present in zip(self.left_out, map(_count, own), strict=True):
            counts.update(flagged=flagged, unobserved=observed.size - known - flagged)
            counts.update(missing=known - present, unshared=present - scored)
        self.scored += scored
        return usable

    def _note_misses(self, cases: Cases, forecast: int, absolute: np.ndarray) -> None:
        places, sizes, kept = absolute.argmax(axis=1), absolute.max(axis=1), self._misses[forecast]
        days = self.pairing.truth.local.values[cases.row].astype("M8[D]")
        order = np.argsort(-sizes, kind="stable")
        for field in order[np.sort(np.unique(days[order], return_index=True)[1])[:MISSES]]:
            at = (field, places[field])
            values = float(cases.forecasts[forecast][""][at]), float(cases.observed[at])
            miss = Miss(sizes[field], cases.issue[field], cases.row[field], cases.lead[field], at[1], *values)
            if miss.size > 0:
                kept[days[field]] = max(miss, kept.get(days[field], miss))


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))
