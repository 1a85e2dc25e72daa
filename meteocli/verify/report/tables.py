"""The report's tables, as text ready for the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from meteocli.data.kinds import is_grid
from meteocli.verify.evaluation import REASONS
from meteocli.verify.ozone import MDA8
from meteocli.verify.report.section import Section, number, percent
from meteocli.verify.scores import ENDS, SCORES, score_of

_IN_UNITS = ("mae", "rmse", "bias", "pinball", "range_width")
_SHARES = ("within", "normalised", "skill", "coverage", "below", "above", "base_rate", "pod", "far")
_HARDEST = 5
_MISSES_SHOWN = 3  # forecasts


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    mark: str = ""


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def ranking(section: Section) -> Iterator[Table]:
    rank_by, overall = section.scoring.rank_by, section.overall
    main = _scores(section, "", [rank_by, "mae", "rmse", "bias", "skill_persistence"])
    marked = [
        [Cell(f"{place}.\xa0{name}", mark="best" if overall["winner"].sel(forecast=name) else ""), *row[1:]]
        for place, (name, row) in enumerate(zip(section.order, main.rows, strict=True), 1)
    ]
    headings = list(main.headings)
    if len(section.order) > 1 and rank_by in overall:
        headings.insert(2, "Gap to the first")
        marked[0].insert(2, Cell("–"))
        for name, row in zip(section.order[1:], marked[1:], strict=True):
            pair = overall.sel(forecast=name, other=section.best)
            gap, low, high = (float(pair[f"{rank_by}_difference{end}"]) for end in ENDS)
            digits = _digits(overall, rank_by) + (abs(gap) < 0.02)
            limits = _interval(number(low, digits), number(high, digits))
            row.insert(2, Cell(number(gap, digits, signed=True), limits, "real" if low * high > 0 else ""))
    caption = f"Ranked by {SCORES[rank_by].label} on {'the same ' * (len(marked) > 1)}{int(overall['n'][0]):,} cases."
    yield Table(caption + " Small figures are 95% intervals." * bool(overall.attrs["block_days"]), headings, marked)
    more = ["within_1", "within_2", "normalised_bias", "normalised_error", "correlation", "skill_climatology", "ssim"]
    yield _scores(section, "More scores", more)
    for event in section.scoring.quantity.events:
        if overall[f"ts_{event.name}"].notnull().any():
            rate = percent(overall[f"base_rate_{event.name}"][0])
            caption = f"Event: {event.describe(section.scoring.quantity.unit)}, observed in {rate} of the cases"
            names = [f"{name}_{event.name}" for name in ("pod", "far", "ts", "ets", "frequency_bias", "fss")]
            yield _scores(section, caption, names)


def ranges(section: Section) -> Iterator[Table]:
    table = _scores(section, "", ["coverage", "below_p10", "above_p90", "range_width", "pinball", "brier"])
    if table.rows:
        yield table


def hardest_stations(section: Section) -> Iterator[Table]:
    scores = section.by["place"]
    if is_grid(section.scoring.pairing.places) or scores.sizes["station"] < 2:
        return
    own, errors = scores.sel(forecast=section.best), section.errors_by("place").values
    positions = [at for at in np.argsort(-errors)[:_HARDEST] if np.isfinite(errors[at])]
    rivals = section.order[1:3]
    rows = [
        [
            Cell(section.place_text(at)),
            Cell(f"{own['n'].values[at]:,}"),
            *(_cell(own.isel(station=at), name) for name in (section.error, "bias")),
            *(_cell(scores.sel(forecast=rival).isel(station=at), section.error) for rival in rivals),
        ]
        for at in positions
    ]
    headings = ["Station", "Cases", *(_heading(section, name) for name in (section.error, "bias"))]
    headings += [f"{section.error_label} of {rival}" for rival in rivals]
    yield Table(f"The stations where {section.best} did worst, of those that reported regularly", headings, rows)


def worst_misses(section: Section) -> Iterator[Table]:
    pairing, quantity = section.scoring.pairing, section.scoring.quantity
    names = [source.name for source in pairing.sources]
    for position, name in enumerate(section.order[:_MISSES_SHOWN]):
        rows = []
        for miss in section.scoring.worst_misses(names.index(name))[: 3 if position else None]:
            when = section.time_text(pairing.truth.stamps[miss.row])
            error = quantity.error(np.array(miss.forecast), np.array(miss.observed))
            values = number(miss.forecast, 1), number(miss.observed, 1), number(float(error), 1, signed=True)
            texts = when[:10] if quantity.name == MDA8 else when, section.place_text(miss.place)
            rows.append([*map(Cell, (*texts, section.lead_text(pairing.leads[miss.lead]), *values))])
        if rows:
            headings = ["Valid", "Place", "Lead", *(_with_unit(section, h) for h in ("Forecast", "Observed", "Error"))]
            yield Table(name, headings, rows)


def left_out(section: Section) -> Table:
    counts = section.overall["left_out"]
    reasons = [reason for reason in REASONS if counts.sel(reason=reason).any()]
    rows = [
        [
            Cell(name),
            *(Cell(f"{int(n):,}") for n in (section.overall["n"][0], *counts.sel(forecast=name, reason=reasons))),
        ]
        for name in section.order
    ]
    return Table(section.title, ["Forecast", "Scored", *(f"Left out: cases {REASONS[r]}" for r in reasons)], rows)


def _scores(section: Section, caption: str, wanted: Sequence[str]) -> Table:
    overall = section.overall
    names = [name for name in dict.fromkeys(wanted) if name in overall and overall[name].notnull().any()]
    rows = [
        [Cell(forecast), *(_cell(overall.sel(forecast=forecast), name) for name in names)]
        for forecast in section.order
        if any(overall[name].sel(forecast=forecast).notnull() for name in names)
    ]
    return Table(caption, ["Forecast", *(_heading(section, name) for name in names)], rows)


def _cell(scores: xr.Dataset, name: str) -> Cell:
    value, low, high = (float(scores[name + end]) for end in ENDS)
    if name.startswith(_SHARES):
        return Cell(percent(value), _interval(percent(low), percent(high)))
    digits = _digits(scores, name)
    return Cell(number(value, digits, signed=name == "bias"), _interval(number(low, digits), number(high, digits)))


def _digits(scores: xr.Dataset, name: str) -> int:
    if name in _IN_UNITS:
        return 1 if scores["mae"].min() >= 10 else 3 if scores["mae"].min() < 0.3 else 2
    return 3 if name in ("brier", "correlation", "ssim") else 2


def _interval(low: str, high: str) -> str:
    return "" if low == high else f"{low} to {high}"


def _heading(section: Section, name: str) -> str:
    label = SCORES[str(score_of(name))].label
    label = label[0].upper() + label[1:]
    return _with_unit(section, label) if name in _IN_UNITS else label


def _with_unit(section: Section, label: str) -> str:
    return f"{label} ({section.unit})" if section.unit else label
