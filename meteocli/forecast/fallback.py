"""The baseline that `auto` becomes when a network cannot beat it."""

from dataclasses import replace

import numpy as np

from meteocli.data.names import QUANTILES
from meteocli.forecast.calibration import COVERAGE, RAIN, angle_between, by_lead, is_wet, quantile_by_lead
from meteocli.forecast.channels import is_direction
from meteocli.forecast.method import Forecast, Job
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series, place_blocks
from meteocli.models.options import Options
from meteocli.models.zoo import find_entry

_BASELINES = ("persistence", "last-value", "climatology")


def observed_ahead(series: Series, name: str, issues: np.ndarray, horizon: int) -> np.ndarray:
    """What came, as `issue, lead, place`, where `name` was observed at the issue time."""
    values = series.values[name]
    rows = issues[:, None] + np.arange(1, horizon + 1)
    known = (rows < len(values))[..., None] & ~np.isnan(values[issues, None])
    return np.where(known, values[rows.clip(max=len(values) - 1)], np.nan)


def errors_of(forecast: Forecast, model: Model, series: Series, issues: np.ndarray) -> Forecast:
    """Observed less forecast, for each target."""
    truths = {name: observed_ahead(series, name, issues, model.horizon) for name in model.targets}
    return {
        name: (angle_between if is_direction(name) else np.subtract)(truths[name], forecast[name]) for name in truths
    }


def error_ratio(errors: Forecast, reference: Forecast) -> float:
    """Over targets, the geometric mean of the error as a share of the reference's. Rain's is squared."""
    ratios = []
    for name in errors:
        ours, theirs = (np.nansum(np.abs(e[name]) ** (2 if name == RAIN else 1)) for e in (errors, reference))
        ratios.append((ours + 1e-6) / (theirs + 1e-6))
    return float(np.exp(np.log(ratios).mean()))


def best_baseline(model: Model, job: Job, issues: np.ndarray) -> tuple[str, Forecast]:
    """The name of the baseline that does best on `issues`, having learnt from before them, and its errors."""

    def errors_at(name: str, series: Series) -> Forecast:
        method = find_entry(name).load_method()(_as_baseline(model, name))
        method.fit(replace(job, series=series.first_rows(job.valid_row)))
        return errors_of(method.forecast(series, issues), model, series, issues)

    blocks, errors = place_blocks(len(job.series.times), job.series.places), {}
    for name in _BASELINES:
        parts = [errors_at(name, job.series.at_places(span)) for span in blocks]
        errors[name] = {target: np.concatenate([part[target] for part in parts], -1) for target in model.targets}
    best = min(_BASELINES, key=lambda name: error_ratio(errors[name], errors[_BASELINES[0]]))
    return best, errors[best]


def become_baseline(model: Model, job: Job, name: str, errors: Forecast) -> Model:
    """The baseline `name`, fitted to everything, with a range from its errors on the validation period."""
    baseline: Model = find_entry(name).load_method()(_as_baseline(model, name)).fit(job)
    baseline.training = model.training | {"asked_for": model.name}
    for target, error in errors.items():
        reach = quantile_by_lead(by_lead(np.abs(error)), COVERAGE, default=float(np.nanstd(job.series.values[target])))
        for suffix, level in QUANTILES.items():
            baseline.arrays[f"offset.{target}{suffix}"] = reach if level > 0.5 else -reach
    if RAIN in errors:
        rain = job.series.values[RAIN]
        chance = is_wet(rain[~np.isnan(rain)]).mean()
        baseline.arrays[f"constant.{RAIN}_probability"] = np.full(model.horizon, chance, np.float32)
    return baseline


def _as_baseline(model: Model, name: str) -> Model:
    units = {target: model.units[target] for target in model.targets}
    same = {
        "variables": model.targets,
        "units": units,
        "history": 1,
        "least_history": 1,
        "guidance": [],
        "scaling": {},
        "arrays": {},
    }
    return replace(model, name=name, options=Options(), **same)  # type: ignore[arg-type]
