"""`train`: from observations to a model."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import count_steps, is_daily, step_of
from meteocli.data.files import PathLike
from meteocli.data.kinds import conform_observations, is_grid, place_dims, unit_of
from meteocli.data.names import default_name, require_names, weather_names
from meteocli.data.persistence import steps_per_day
from meteocli.data.times import DAY, Span, When, format_span, format_time, parse_span, parse_time
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.forecast.budget import Budget
from meteocli.forecast.checkpoint import Checkpoint
from meteocli.forecast.guidance import align_guidance, guidance_names
from meteocli.forecast.method import Job
from meteocli.forecast.model_file import Model
from meteocli.forecast.places import describe_places
from meteocli.forecast.series import Series, load_series
from meteocli.forecast.split import before_test, validation_row
from meteocli.forecast.updating import continue_from, with_earlier_places
from meteocli.models.grid.routing import suited_entry
from meteocli.models.zoo import find_entry

log = logging.getLogger(__name__)

DEFAULT_TIME_LIMIT = "2m"
MAX_WINDOW_STEPS = 2_000
MAX_VALUES = 400_000_000  # times × places × variables, where the record cannot be streamed


def train(
    name: str,
    data: xr.Dataset,
    *,
    targets: Sequence[str] = (),
    history: Span | None = None,
    horizon: Span | None = None,
    valid_from: When | None = None,
    test_from: When | None = None,
    guidance: xr.Dataset | None = None,
    time_limit: Span | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    from_model: Model | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    started: float | None = None,
) -> Model:
    """Fit the zoo's model `name`. The time limit counts from `started`, a `time.monotonic()` reading, or from now.

    A network keeps its state in the file `checkpoint`, from which `resume` goes on. Ctrl-C then returns the best model
    so far, with `training["interrupted"]` set.
    """
    budget = Budget(steps, allowed_seconds(time_limit, steps), started or time.monotonic())
    entry = find_entry(name)
    if guidance is not None and not entry.takes_guidance:
        raise UsageError(f"{entry.name} does not use --guidance.", "Train auto, which does.")
    data = before_test(conform_observations(data, "Training"), valid_from, test_from)
    if checkpoint is not None:
        budget.checkpoint = Checkpoint(checkpoint, resume)
        # An archive may have grown since, and the split must not move.
        data = before_test(data, None, budget.checkpoint.earlier.get("data_ends"))
        budget.checkpoint.record(data_ends=(data.indexes["time"][-1] + step_of(data)).isoformat())
    entry = suited_entry(entry, is_grid(data), guidance is not None)
    if from_model is None:
        model = new_model(entry.name, data, targets, history, horizon, guidance)
        model.options = entry.configured(preset, settings or {})
    else:
        if targets or history or horizon or preset:
            raise UsageError("--from-model keeps that model's targets, history, horizon and preset.", "Leave them out.")
        data = with_earlier_places(from_model, data)
        model = continue_from(from_model, entry, data, settings or {}, guidance)
    series = _load(model, data, choose_variables=from_model is None and entry.network != "")
    valid_row = validation_row(series, model.targets, valid_from)
    if guidance is not None:
        series = replace(series, guidance=align_guidance(guidance, data, model))
        if series.guidance is None or series.guidance.lacking(np.arange(len(series.times))).all():
            raise MeteoError(
                "The guidance covers none of the training period.", "Give past runs for the same dates and places."
            )
    model.units |= {variable: unit_of(data, variable) for variable in model.variables if variable in data}
    model.floors = {target: 0.0 for target in model.targets if _is_amount(series.values[target], model.units[target])}
    model.split = _describe_split(model, series, valid_row, test_from, from_model)
    model.training = {"seed": seed} | ({} if entry.name == name.lower() else {"asked_for": name.lower()})
    if budget.checkpoint:
        budget.checkpoint.require_same(
            model=model.name, options=model.options, seed=seed, targets=model.targets, variables=model.variables,
            history=model.history, horizon=model.horizon, places=model.places, guidance=model.guidance,
            split=model.split, start=from_model and from_model.made_by,
        )  # fmt: skip
    if entry.network:
        daily = is_daily(data)
        log.info(
            f"Learning {listing(model.targets)} from {format_time(series.times[0], daily)}; validating from "
            f"{format_time(series.times[valid_row], daily)} to {format_time(series.times[-1], daily)}."
        )
    model = entry.load_method()(model, device).fit(Job(series, valid_row, budget, seed, from_model))
    model.made_by = str(data.attrs.get("history", ""))
    return model


def allowed_seconds(time_limit: Span | None, steps: int | None) -> float:
    if steps is not None and (time_limit is not None or steps < 1):
        raise UsageError("Give either --time-limit or a --steps of at least 1.")
    return np.inf if steps else parse_span(time_limit or DEFAULT_TIME_LIMIT).total_seconds()


def new_model(
    name: str,
    data: xr.Dataset,
    targets: Sequence[str] = (),
    history: Span | None = None,
    horizon: Span | None = None,
    guidance: xr.Dataset | None = None,
) -> Model:
    """An unfitted model for this data, with defaults for whatever is not given."""
    entry, step = find_entry(name), step_of(data)
    chosen = require_names(data, targets or [default_name(data, "--target")])
    default_history, default_horizon = (30 * DAY, 7 * DAY) if step >= DAY else (2 * DAY, DAY)
    guidance_variables = [] if guidance is None else guidance_names(guidance)
    if guidance is not None:
        default_horizon = min(default_horizon, pd.Timedelta(guidance["lead"].values.max()))
    windows = {}
    for option, span, default in (("history", history, default_history), ("horizon", horizon, default_horizon)):
        count = max(1, default // step) if span is None else count_steps(span, step, f"--{option}")
        if count > MAX_WINDOW_STEPS:
            raise MeteoError(
                f"A {option} of {count:,} steps is over the limit of {MAX_WINDOW_STEPS:,}.",
                f"Shorten --{option}, or ingest with a longer --step.",
            )
        windows[option] = count
    read = least = windows["history"] if entry.network else 1
    if entry.own_history:
        read = int(np.clip((14 if step >= DAY else 3) * DAY // step, 8, MAX_WINDOW_STEPS))
        least = min(least, steps_per_day(step))
    return Model(
        name=entry.name,
        options=entry.options,
        targets=chosen,
        variables=chosen,
        units={target: unit_of(data, target) for target in chosen},
        step=format_span(step),
        history=read,
        least_history=least,
        horizon=windows["horizon"],
        places=describe_places(data),
        guidance=guidance_variables,
    )


def _load(model: Model, data: xr.Dataset, choose_variables: bool) -> Series:
    names = list(dict.fromkeys([*model.variables, *(weather_names(data) if choose_variables else ())]))
    size = len(names) * np.prod([data.sizes[dim] for dim in ("time", *place_dims(data))], dtype=float)
    if size > MAX_VALUES and (is_grid(data) or model.guidance):
        raise MeteoError(
            f"Training on {size:,.0f} values is over the limit of {MAX_VALUES:,} for a grid or with guidance.",
            "Ingest a shorter period (--from), a longer --step or fewer variables (--var).",
        )
    series = load_series(data, names, settled=True)
    empty = [name for name, values in series.values.items() if np.isnan(np.fmax.reduce(values, None))]
    if unobserved := [name for name in model.targets if name in empty]:
        raise MeteoError(
            f"There is no observation of {listing(unobserved)} to learn from.", "Check --test-from and --target."
        )
    if choose_variables:
        model.variables = [name for name in names if name not in empty]
    return replace(series, values={name: series.values[name] for name in model.variables})


def _is_amount(values: np.ndarray, unit: str) -> bool:
    """Whether a variable that the table may not know can be taken never to go below zero."""
    return not unit.startswith("deg") and bool(np.nanmin(values) >= 0)


def _describe_split(
    model: Model, series: Series, valid_row: int, test_from: When | None, earlier: Model | None
) -> dict[str, str | None]:
    entry = find_entry(model.name)
    seen = [pd.Timestamp(series.times[-1])] if entry.needs_training else []
    if earlier is not None and (until := earlier.split["trained_until"]):
        seen.append(pd.Timestamp(until))
    moments = {
        "train_from": series.times[0] if entry.needs_training else None,
        "valid_from": series.times[valid_row] if entry.network else None,
        "test_from": test_from,
        "trained_until": max(seen, default=None),
    }
    return {name: None if moment is None else parse_time(moment).isoformat() for name, moment in moments.items()}
