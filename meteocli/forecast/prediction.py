"""`predict`: from a model and observations to forecasts."""

import functools
import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ParamSpec

import numpy as np
import xarray as xr

from meteocli.data import units as unit_table
from meteocli.data.axis import step_of, time_attrs
from meteocli.data.blocks import Blocks, block_length
from meteocli.data.kinds import conform_observations, in_unit, is_grid, place_dims, select_stations, station_ids
from meteocli.data.names import COMPONENTS, DATA_AGE, require_names, split_name, weather_names, with_companions
from meteocli.data.times import HOUR, Span, When, format_span
from meteocli.errors import UsageError, listing
from meteocli.forecast.channels import is_direction
from meteocli.forecast.guidance import align_guidance
from meteocli.forecast.issues import choose_issues
from meteocli.forecast.method import Forecast, Method
from meteocli.forecast.model_file import Model
from meteocli.forecast.physical import make_physical
from meteocli.forecast.places import at_places, match_places
from meteocli.forecast.series import Series, load_series
from meteocli.forecast.training import new_model
from meteocli.forecast.updating import check_step, check_units
from meteocli.models.zoo import ZOO, find_entry

log = logging.getLogger(__name__)
_Options = ParamSpec("_Options")


def predict_blocks(
    model: Model | str,
    data: xr.Dataset,
    *,
    at: When | None = None,
    start: When | None = None,
    end: When | None = None,
    every: Span | None = None,
    max_age: Span | None = None,
    guidance: xr.Dataset | None = None,
    stations: Sequence[str] = (),
    units: Sequence[str] = (),
    targets: Sequence[str] = (),
    horizon: Span | None = None,
    settings: dict[str, str] | None = None,
    components: bool = False,
    device: str = "auto",
) -> Blocks:
    """Forecast from the newest observations, from those known `at` a time, or at every step from `start` to `end`.

    `model` is a trained model, or the name of one that needs no training, with `targets`, `horizon` and `settings`.
    `max_age` refuses observations that are older than that, now or `at` that time.
    `components` adds the parts that add up to the forecast, such as `temperature_part_mean`.
    """
    data = conform_observations(data, "A forecast")
    model = _resolve(model, data, targets, horizon, settings or {})
    if components:
        _check_components(model)
    if guidance is not None and not model.guidance:
        log.warning(f"This {model.name} model does not use guidance, so it is ignored.")
    if find_entry(model.name).needs_training:
        data, places = match_places(data, model.places), model.places
    else:
        data, places = select_stations(data, stations) if stations else data, None
    check_step(model, data)
    _check_variables(model, data)
    data = with_companions(data, model.variables).assign_attrs(time_attrs(data))
    issues = choose_issues(model, data, at, start, end, every, max_age)
    method: Method = find_entry(model.name).load_method()(model, device)

    def located(rows: slice) -> xr.Dataset:
        return at_places(data.isel(time=rows), places) if places else data.isel(time=rows)

    sites = located(slice(1))
    frame = _frame(model, sites, data["time"].values[issues])
    shown = (
        select_stations(frame.assign_coords(position=("station", range(sites.sizes["station"]))), stations)
        if stations
        else None
    )
    sizes = [sites.sizes[dim] for dim in place_dims(sites)]
    conversions = unit_table.conversions({name: model.units[name] for name in model.targets}, units)

    def compute(span: slice) -> dict[str, xr.Variable]:
        first = max(0, issues[span][0] + 1 - method.look_back())
        block, rows = located(slice(first, issues[span][-1] + 1)), issues[span] - first
        series = load_series(block, model.variables)
        if model.guidance:
            series = replace(series, guidance=align_guidance(guidance, block, model))
        ages = {name: _ages(series, name, rows) for name in model.targets}
        if span.stop == len(issues):
            _report_inputs(method, series, rows, ages, [] if is_grid(sites) else station_ids(sites))
        never = len(series.times) + method.look_back()
        silent = {name: np.nan_to_num(age, nan=never) >= method.longest_silence() for name, age in ages.items()}
        values = make_physical(method.forecast(series, rows), model.targets, model.floors, silent)
        if components:
            values |= _adding_up(method.components(series, rows), values)
        dims, shape = ("issue_time", "lead", *place_dims(sites)), (len(rows), model.horizon, *sizes)
        result = xr.Dataset({name: (dims, array.astype(np.float32).reshape(shape)) for name, array in values.items()})
        for name, array in result.data_vars.items():
            base, suffix = split_name(result, str(name))
            np.copyto(array.values, np.nan, where=silent[base].reshape(len(rows), 1, *sizes))
            if not suffix and model.units[base]:
                array.attrs["units"] = model.units[base]
        for name, unit in conversions.items():
            result = in_unit(result, name, unit)
        if not is_grid(sites):
            age = np.fmax.reduce(list(ages.values()))
            hours = np.where(age < method.look_back(), age, np.nan) * (series.step / HOUR)
            about = {"long_name": "age of the station's newest observation at the issue time", "units": "h"}
            result[DATA_AGE] = (("issue_time", "station"), hours.astype(np.float32), about)
        if shown is not None:
            result = result.isel(station=shown["position"].values)
        return {str(name): array.variable for name, array in result.data_vars.items()}

    # Sized by the rows that a block reads as well as by what it writes.
    stride = max(1, int(np.diff(issues).mean())) if len(issues) > 1 else 1
    written = model.horizon * len(model.targets) * (1 + components * len(COMPONENTS))
    length = block_length(int(np.prod(sizes)) * max(written, stride * len(model.variables)))
    return Blocks(frame if shown is None else shown.drop_vars("position"), "issue_time", length, compute, "Forecasting")


def _loaded(in_blocks: Callable[_Options, Blocks]) -> Callable[_Options, xr.Dataset]:
    @functools.wraps(in_blocks)
    def whole(*arguments: _Options.args, **options: _Options.kwargs) -> xr.Dataset:
        return in_blocks(*arguments, **options).load()

    return whole


predict = _loaded(predict_blocks)


def _resolve(
    model: Model | str, data: xr.Dataset, targets: Sequence[str], horizon: Span | None, settings: dict[str, str]
) -> Model:
    if not isinstance(model, str):
        if targets or horizon or settings:
            raise UsageError("A model file has its own target, horizon and options.", "Leave them out, or train again.")
        return model
    entry = find_entry(model)
    if entry.needs_training:
        raise UsageError(
            f"{entry.name} must be trained first.", f"Run: meteocli train {entry.name} IN -o model.safetensors"
        )
    return replace(new_model(entry.name, data, targets, None, horizon), options=entry.configured(None, settings))


def _check_components(model: Model) -> None:
    if not find_entry(model.name).has_components:
        having = listing(name for name, entry in ZOO.items() if entry.has_components)
        raise UsageError(f"{model.name}'s forecast has no components.", f"Leave out --components, or train {having}.")
    if all(map(is_direction, model.targets)):
        raise UsageError("A direction is no sum, so it has no components.", "Leave out --components.")


def _adding_up(parts: Forecast, forecast: Forecast) -> Forecast:
    """Where a forecast was held within its physical bounds, the last component takes the difference."""
    *others, last = COMPONENTS
    totals = {name: values for name, values in forecast.items() if name + last in parts}
    return parts | {name + last: total - sum(parts[name + part] for part in others) for name, total in totals.items()}


def _check_variables(model: Model, data: xr.Dataset) -> None:
    present = weather_names(data)
    if not any(name in present for name in model.targets):
        require_names(data, model.targets)
    check_units(model, data)


def _frame(model: Model, sites: xr.Dataset, issue_times: np.ndarray) -> xr.Dataset:
    step = step_of(sites).to_timedelta64().astype("m8[ns]")
    frame = sites.drop_dims("time").assign_coords(issue_time=issue_times, lead=np.arange(1, model.horizon + 1) * step)
    if until := model.split.get("trained_until"):
        frame = frame.assign_coords(trained_until=("issue_time", np.full(len(issue_times), np.datetime64(until, "ns"))))
    identity = hashlib.sha256(repr((model.name, model.options, model.targets, model.horizon)).encode())
    for name in sorted(model.arrays):
        identity.update(model.arrays[name].tobytes())
    attrs = {name: value for name, value in sites.attrs.items() if name not in ("title", "featureType")}
    attrs |= {name: moment for name, moment in model.split.items() if moment and name != "trained_until"}
    frame.attrs = attrs | {"model": model.training.get("asked_for", model.name), "model_id": identity.hexdigest()[:16]}
    return frame


def _ages(series: Series, name: str, rows: np.ndarray) -> np.ndarray:
    """As `issue, place`: steps since `name` was last observed, or NaN if it was not within the series."""
    numbers = np.arange(len(series.times), dtype=np.float32)[:, None]
    return rows[:, None] - np.fmax.accumulate(np.where(np.isnan(series.values[name]), np.nan, numbers))[rows]


def _report_inputs(
    method: Method, series: Series, rows: np.ndarray, ages: dict[str, np.ndarray], ids: list[str]
) -> None:
    """Name what the last forecast has to do without."""
    model = method.model
    if method.longest_silence() == np.inf:
        return
    recent = slice(max(0, rows[-1] + 1 - int(method.longest_silence())), rows[-1] + 1)
    if missing := [name for name in model.variables if np.isnan(series.values[name][recent]).all()]:
        log.warning(f"Forecasting without {listing(missing)}: the data has no recent value.")
    age = np.fmax.reduce([age[-1] for age in ages.values()])
    stations = list(zip(ids, age, strict=False))
    if late := [f"{name} ({format_span(n * series.step)})" for name, n in stations if 0 < n < method.longest_silence()]:
        log.warning(f"The newest forecast starts from old observations at {listing(late)}.")
    if silent := [name for name, n in stations if not n < method.longest_silence()]:
        span = format_span(method.longest_silence() * series.step)
        log.warning(f"No newest forecast for stations that have been silent for {span}: {listing(silent)}.")
    if series.guidance is not None:
        series.guidance.report(series, rows, ids)
