"""The findings, in sentences that need no knowledge of verification."""

import calendar
from collections.abc import Iterator

import numpy as np

from meteocli.data.kinds import is_grid
from meteocli.errors import listing
from meteocli.verify.bootstrap import MIN_DAYS
from meteocli.verify.report.section import Section, number, percent
from meteocli.verify.scores import ENDS, SCORES
from meteocli.verify.wording import closest_rival

_CLEAR_SPREAD = 1.15  # the largest error over the smallest, before a pattern is worth a sentence


def headline(section: Section) -> str:
    best, rank_by = section.best, section.scoring.rank_by
    rival = closest_rival(section.overall, rank_by)
    if rival is None:
        kind = "root-mean-square error" if section.error == "rmse" else "mean absolute error"
        return f"{best} has a {kind} of {section.amount(section.overall[section.error].sel(forecast=best))}."
    if np.isnan(rival.low):
        return f"{best} did best, but it takes {MIN_DAYS} days of cases to tell that from chance."
    if rival.low <= 0:
        return f"There is no clear winner: the gap between {best} and {rival.name} could be chance."
    theirs = abs(float(section.overall[rank_by].sel(forecast=rival.name)))
    if rank_by in ("mae", "rmse"):
        margin = f"its errors are {percent(rival.lead / theirs)} smaller than those of {rival.name}"
    else:
        margin = f"its {SCORES[rank_by].label} beats that of {rival.name} by {number(rival.lead)}"
    return f"{best} is the best forecast: {margin}, which is more than chance."


def findings(section: Section) -> list[str]:
    """About the leading forecast."""
    parts = (_accuracy, _skill, _exceptions, _bias, _when, _where, _events, _ranges)
    return [sentence for part in parts if (sentence := " ".join(part(section)))]


def _accuracy(section: Section) -> Iterator[str]:
    scores = section.overall.sel(forecast=section.best)
    close = f", and within 2\xa0°C {percent(scores['within_2'])} of the time" if "within_2" in scores else ""
    if section.scoring.quantity.is_total:
        yield f"{section.best} had a root-mean-square error of {section.amount(scores['rmse'])}."
    else:
        yield f"{section.best} was off by {section.amount(scores['mae'])} on average{close}."
    by_lead = section.by["lead"][section.error].sel(forecast=section.best)
    if by_lead.size > 1:
        first, last = (
            f"{section.amount(by_lead[i])} at {section.lead_text(by_lead['lead'].values[i])}" for i in (0, -1)
        )
        if by_lead[-1] > 1.05 * by_lead[0]:
            yield f"The error grows from {first} to {last} ahead."
        else:
            yield f"The error is {first} and {last} ahead."


def _skill(section: Section) -> Iterator[str]:
    scores, clauses = section.overall.sel(forecast=section.best), []
    for name, reference in (("persistence", "repeating the last day"), ("climatology", "the climate average")):
        skill, low, high = (float(scores[f"skill_{name}{end}"]) for end in ENDS)
        if abs(skill) < 0.005 or low <= 0 <= high:
            clauses.append(f"not clearly different from those of {reference}")
        elif np.isfinite(skill):
            clauses.append(f"{percent(abs(skill))} {'smaller' if skill > 0 else 'larger'} than those of {reference}")
    if clauses:
        yield f"Its errors are {', and '.join(clauses)}."


def _exceptions(section: Section) -> Iterator[str]:
    """The leads at which another forecast is clearly the best."""
    winners = section.by["lead"]["winner"]
    for name in section.order[1:]:
        won = np.flatnonzero(winners.sel(forecast=name).values)
        runs = np.split(winners["lead"].values[won], np.flatnonzero(np.diff(won) > 1) + 1) if len(won) else []
        spans = [" to ".join(dict.fromkeys(map(section.lead_text, (run[0], run[-1])))) for run in runs]
        if spans:
            yield f"At {listing(spans, 3)} ahead, however, {name} is the best."


def _bias(section: Section) -> Iterator[str]:
    scores = section.overall.sel(forecast=section.best)
    if scores["bias_low"] * scores["bias_high"] > 0 and abs(scores["bias"]) > 0.1 * scores["mae"]:
        quantity = section.scoring.quantity
        words = ("too warm", "too cold") if quantity.name.startswith("temperature") else ("too high", "too low")
        words = ("clockwise of the truth", "anticlockwise of the truth") if quantity.circular else words
        yield f"On average {section.best} is {section.amount(abs(scores['bias']))} {words[int(scores['bias'] < 0)]}."


def _when(section: Section) -> Iterator[str]:
    worst = []
    for dim in ("hour", "month"):
        if dim in section.by:
            errors = section.errors_by(dim)
            if errors.max() > _CLEAR_SPREAD * errors.min():
                label = int(errors.idxmax())
                when = f"around {label:02}:00" if dim == "hour" else f"in {calendar.month_name[label]}"
                worst.append(f"{when} ({section.amount(errors.max())})")
    if worst:
        yield f"Errors are largest {' and '.join(worst)}."


def _where(section: Section) -> Iterator[str]:
    errors = section.errors_by("place").values
    if np.nanmax(errors) > _CLEAR_SPREAD * np.nanmin(errors):
        hard, easy = (
            f"{section.place_text(int(at))}, at {section.amount(errors[at])}"
            for at in (np.nanargmax(errors), np.nanargmin(errors))
        )
        kind = "place" if is_grid(section.scoring.pairing.places) else "station"
        yield f"The hardest {kind} is {hard}; the easiest is {easy}."


def _events(section: Section) -> Iterator[str]:
    scores = section.overall.sel(forecast=section.best)
    for event in section.scoring.quantity.events:
        pod, far = scores[f"pod_{event.name}"], scores[f"far_{event.name}"]
        if np.isfinite(pod):
            name = event.describe(section.scoring.quantity.unit)
            alarms = f"{percent(far)} of its warnings were false" if np.isfinite(far) else "it gave no warning"
            cases = f"cases of {name}" if event.is_usual else f"values {name}"
            yield f"{section.best} caught {percent(pod)} of the {cases}, and {alarms}."


def _ranges(section: Section) -> Iterator[str]:
    for name in section.order if "coverage" in section.overall else ():
        scores = section.overall.sel(forecast=name)
        if np.isfinite(scores["coverage"]):
            sure = not scores["coverage_low"] <= 0.8 <= scores["coverage_high"] and abs(scores["coverage"] - 0.8) > 0.03
            judgement = ", so it is too narrow" if scores["coverage"] < 0.8 else ", so it is wider than it need be"
            if section.scoring.quantity.is_total and scores["coverage"] > 0.8:
                judgement = "; dry spells, when both are zero, raise that share"
            held = f"The 80% range of {name} held {percent(scores['coverage'])} of the observations"
            yield f"{held}{judgement if sure else ', about as it should'}."
            return
