"""`compare`: several models trained on one split with one budget, and scored on the same cases."""

import logging
import math
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import read, write
from meteocli.data.axis import count_steps, is_daily, step_of
from meteocli.data.files import PathLike, check_writable
from meteocli.data.kinds import conform_observations
from meteocli.data.persistence import steps_per_day
from meteocli.data.times import Span, When, format_time, parse_span, parse_time
from meteocli.errors import MeteoError, UsageError, listing
from meteocli.forecast.model_file import write_model
from meteocli.forecast.prediction import predict, predict_blocks
from meteocli.forecast.series import load_series
from meteocli.forecast.split import before_test, validation_row
from meteocli.forecast.training import allowed_seconds, new_model, train
from meteocli.models.entry import Entry
from meteocli.models.zoo import find_entry

log = logging.getLogger(__name__)

_TRAINING_CASES = 4_000  # issue times × places, at which the training error is measured
_FEWEST_TRAINING_ISSUES = 50


@dataclass(frozen=True)
class Contender:
    """A model as it is typed: `lstm`, `mlp:dfn`, `atfsas:trends=off,distil=off` or `alstm:paper,history=5h`."""

    label: str
    entry: Entry
    preset: str | None
    settings: Mapping[str, str]
    history: str | None

    @classmethod
    def parse(cls, text: str, preset: str | None = None) -> "Contender":
        """`preset` applies if the model has it and names none of its own."""
        name, _, rest = text.partition(":")
        entry, items = find_entry(name.strip()), [item.strip() for item in rest.split(",") if item.strip()]
        settings = {key.strip(): value for key, equals, value in (item.partition("=") for item in items) if equals}
        presets = [item for item in items if "=" not in item]
        if len(presets) > 1:
            raise UsageError(f"'{text}' names more than one preset.", "Write it like mlp:dfn,width=64.")
        if (history := settings.pop("history", None)) is not None:
            parse_span(history)
        chosen = next(iter(presets), preset if preset in entry.presets else None)
        entry.configured(chosen, settings)
        return cls(":".join(filter(None, (entry.name, ",".join(items)))), entry, chosen, settings, history)

    @property
    def stem(self) -> str:
        """Of its files' names."""
        return re.sub(r"[^\w.-]+", "_", self.label)[:200]


def compare(
    data: xr.Dataset,
    models: Sequence[str],
    *,
    targets: Sequence[str] = (),
    history: Span | None = None,
    horizon: Span | None = None,
    valid_from: When | None = None,
    test_from: When | None = None,
    every: Span | None = None,
    guidance: xr.Dataset | None = None,
    time_limit: Span | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    preset: str | None = None,
    folder: PathLike | None = None,
) -> xr.Dataset:
    """Train each of `models` (see `Contender`) with `train`'s options, forecast the test period, and score them.

    With no `test_from`, the last fifth is the test period. `folder` gets each model and its forecasts as soon as they
    are made. The result is `evaluate`'s, with `train_mae` and `train_rmse` (on a sample of the training period),
    `train_seconds` and `steps`. The models that failed are left out, and named in the attribute `failures`.
    """
    contenders = _contenders(models, preset, guidance is not None)
    allowed_seconds(time_limit, steps)
    if any(contender.entry.network for contender in contenders):
        _load_torch(device)
    data = conform_observations(data, "A comparison")
    plan = new_model("linear", data, targets, history, horizon, guidance)
    if every is not None:
        count_steps(every, step_of(data), "--every")
    valid, test, sample = _split(data, plan.targets, plan.horizon, valid_from, test_from)
    training: dict[str, Any] = {"targets": targets, "history": history, "horizon": plan.horizon * step_of(data)}
    training |= {"valid_from": valid, "test_from": test, "time_limit": time_limit, "steps": steps, "seed": seed}
    with _prepared(folder) as place, ExitStack() as files:
        trial = _Trial(data, guidance, device, training, {"start": test, "every": every}, sample, place)
        results, failures = {}, {}
        for position, contender in enumerate(contenders, start=1):
            log.info(f"{contender.label} ({position} of {len(contenders)})")
            try:
                results[contender.label] = trial.run(contender, files)
            except Exception as error:  # whatever it is, the other models still get their turn
                reason = str(error) if isinstance(error, MeteoError) else f"{type(error).__name__}: {error}"
                failures[contender.label] = " ".join(reason.split())
                log.warning(f"{contender.label} failed: {reason}")
        if not results:
            raise MeteoError("No model could be trained and scored.", "See each one's reason above.")
        scores = _scores(results, data)
    return scores.assign_attrs(valid_from=valid.isoformat(), test_from=test.isoformat(), failures=failures)


class _Result(NamedTuple):
    forecast: xr.Dataset
    fitted: xr.Dataset  # forecasts of a sample of the training period
    seconds: float
    steps: float


@dataclass(frozen=True)
class _Trial:
    """What is the same for every model: `train`'s options, and `predict`'s for the test and the training period."""

    data: xr.Dataset
    guidance: xr.Dataset | None
    device: str
    training: Mapping[str, Any]
    test: Mapping[str, Any]
    sample: Mapping[str, Any]
    folder: Path

    def run(self, contender: Contender, files: ExitStack) -> _Result:
        from meteocli.verify import evaluate  # here, so that `predict` starts without it

        entry, path = contender.entry, self.folder / f"{contender.stem}.nc"
        inputs: dict[str, Any] = {"guidance": self.guidance if entry.takes_guidance else None, "device": self.device}
        options = {**self.training, "preset": contender.preset, "settings": contender.settings}
        options["history"] = contender.history or options["history"]
        entry.load_method()
        started = time.monotonic()
        with _logging_from(logging.WARNING):
            model = train(entry.name, self.data, **options, **inputs)
        seconds = time.monotonic() - started
        write_model(model, path.with_suffix(".safetensors"))
        with _logging_from(logging.ERROR):  # their warnings are about the newest forecast alone
            write(predict_blocks(model, self.data, **self.test, **inputs).with_attrs(model=contender.label), path)
            forecast, fitted = files.enter_context(read(path)), predict(model, self.data, **self.sample, **inputs)
            # A forecast with nothing to score must fail here, or it would leave the others no case in common.
            evaluate(forecast.isel(issue_time=slice(None, None, 1 + forecast.sizes["issue_time"] // 200)), self.data)
        return _Result(forecast, fitted, seconds, model.training.get("steps_run", np.nan))


def _scores(results: Mapping[str, _Result], data: xr.Dataset) -> xr.Dataset:
    from meteocli.verify import evaluate

    scores = evaluate({label: result.forecast for label, result in results.items()}, data)
    with _logging_from(logging.ERROR):
        fitted = evaluate({label: result.fitted for label, result in results.items()}, data, include_trained=True)
    errors = fitted[["mae", "rmse"]].reset_coords(drop=True).reindex_like(scores)
    ordered = [results[label] for label in scores["forecast"].values]
    return scores.assign(
        train_mae=errors["mae"],
        train_rmse=errors["rmse"],
        train_seconds=("forecast", [result.seconds for result in ordered]),
        steps=("forecast", [float(result.steps) for result in ordered]),
    )


@contextmanager
def _prepared(folder: PathLike | None) -> Iterator[Path]:
    """Forecasts are scored from files, so that they need not fit in memory together."""
    if folder is None:
        with tempfile.TemporaryDirectory(prefix="meteocli-") as scratch:
            yield Path(scratch)
        return
    if Path(folder).is_file():
        raise MeteoError(f"{folder} is a file.", "Give -o a folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    check_writable(Path(folder, "scores.csv"))
    yield Path(folder)


def _contenders(models: Sequence[str], preset: str | None, has_guidance: bool) -> list[Contender]:
    from meteocli.verify.sources import MAX_FORECASTS

    parsed = [Contender.parse(text, preset) for text in ([models] if isinstance(models, str) else models)]
    contenders = list({contender.stem.lower(): contender for contender in parsed}.values())
    if not 0 < len(contenders) <= MAX_FORECASTS:
        raise UsageError(f"{len(contenders)} models cannot be compared: it takes from 1 to {MAX_FORECASTS}.")
    if preset is not None:
        without = [contender.label for contender in contenders if preset not in contender.entry.presets]
        if len(without) == len(contenders):
            raise UsageError(f"None of these models has a preset '{preset}'.", "See: meteocli models NAME")
        if without:
            log.info(f"Without a preset '{preset}', so at their defaults: {listing(without)}.")
    if has_guidance and (without := [each.label for each in contenders if not each.entry.takes_guidance]):
        log.warning(f"These do not use the guidance: {listing(without)}.")
    return contenders


def _split(
    data: xr.Dataset, targets: list[str], horizon: int, valid_from: When | None, test_from: When | None
) -> tuple[pd.Timestamp, pd.Timestamp, dict[str, Any]]:
    """The starts of the validation and test periods, and `predict`'s options for a sample of the training period."""
    series, daily = load_series(data, targets, settled=True), is_daily(data)
    observed = series.times[series.any_observed(targets).any(1)]
    if not len(observed):
        raise MeteoError(f"There is no observation of {listing(targets)}.", "Check --target.")
    test = parse_time(series.times[validation_row(series, targets, None)] if test_from is None else test_from)
    if test >= observed[-1]:
        raise MeteoError(
            f"The test period is empty: the observations end at {format_time(observed[-1], daily)}.",
            "Give a longer record, or an earlier --test-from.",
        )
    earlier = series.first_rows(before_test(data, valid_from, test).sizes["time"])
    if test <= observed[0]:
        raise MeteoError("There is no observation before the test period.", "Move --test-from later.")
    row = validation_row(earlier, targets, valid_from)
    valid = pd.Timestamp(series.times[row])
    log.info(
        f"Training from {format_time(observed[0], daily)}, validating from {format_time(valid, daily)}, testing from "
        f"{format_time(test, daily)} to {format_time(observed[-1], daily)}."
    )
    stride = max(1, int((observed < valid).sum()) // max(_FEWEST_TRAINING_ISSUES, _TRAINING_CASES // series.places))
    while math.gcd(stride, steps_per_day(series.step)) > 1:  # or every issue would be at the same few hours
        stride -= 1
    return (
        valid,
        test,
        {"start": observed[0], "end": series.times[max(0, row - 1 - horizon)], "every": stride * series.step},
    )


def _load_torch(device: str) -> None:
    """Before any clock starts, or the first model would pay for it."""
    import torch

    from meteocli.forecast.device import choose_device

    torch.optim.AdamW([torch.zeros(1, device=choose_device(device))])


@contextmanager
def _logging_from(level: int) -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(max(before, level - 1))
    try:
        yield
    finally:
        logging.disable(before)
