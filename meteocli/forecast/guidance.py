"""A weather model's forecasts, lined up with the observations' stations and steps."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import is_daily, period_bounds, step_of
from meteocli.data.kinds import conform, in_unit, is_forecast, is_grid, station_ids, unit_of
from meteocli.data.names import weather_names
from meteocli.data.persistence import steps_per_day
from meteocli.data.sampling import at_stations
from meteocli.data.times import format_span, format_time
from meteocli.data.variables import describe
from meteocli.errors import MeteoError, listing
from meteocli.forecast.channels import as_vector, is_direction, target_channels
from meteocli.forecast.climate import climate_at
from meteocli.forecast.model_file import Model
from meteocli.forecast.scaling import SEASON_CLIP
from meteocli.forecast.series import Series

log = logging.getLogger(__name__)

_CLIP = 6.0
_CASES_WITHOUT_BIAS = 5  # imagined, so that a few days do not set a bias


@dataclass(frozen=True)
class Guidance:
    """A cell is one run's values for one row of the observations. Cell 0 is empty."""

    values: np.ndarray  # cell, place, channel
    rows: np.ndarray  # cell: the row that it is for
    cells: np.ndarray  # issue row, lead from 0: the cell of the newest run that was out by then and covers that lead
    channels: list[str]  # each channel's variable
    issued: np.ndarray  # cell: its run's time
    units: list[str]  # of the model's guidance variables

    def scaled(self, model: Model, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """The cells' inputs, the last of which says whether there are any, and `cells`. The first call fits the scales.

        Guidance for a target loses each station's bias, and is a departure from the target's climate, on its scale.
        """
        values, targets = self.values.copy(), target_channels(model.targets)
        times = series.times_ahead(model.horizon)
        values -= self._bias(model, series)
        on_target_scale = np.zeros(len(self.channels), bool)
        for index, name in enumerate(self.channels):
            if (name, "plain") in targets:
                target = targets.index((name, "plain"))
                climate = climate_at(times, model.arrays["climate"][target], steps_per_day(series.step))
                values[..., index] -= climate[self.rows]
                values[..., index] /= model.scaling["departure_scale"][target]
                on_target_scale[index] = True
        if "guidance_mean" not in model.scaling:
            used = self._within(series, self.cells)
            sample = np.ma.masked_invalid(values[used].reshape(-1, len(self.channels)))
            spread = np.where(on_target_scale, 1, sample.std(0, dtype=float).filled(0))
            model.scaling["guidance_units"] = self.units
            model.scaling["guidance_mean"] = sample.mean(0, dtype=float).filled(0).tolist()
            model.scaling["guidance_scale"] = np.where(spread > 0, spread, 1).tolist()
        mean, scale = (np.array(model.scaling[name], np.float32) for name in ("guidance_mean", "guidance_scale"))
        values = (values - mean) / scale
        present = 1 - np.isnan(values).mean(-1, keepdims=True, dtype=np.float32)
        limit = SEASON_CLIP if any(model.scaling["anchored"]) else _CLIP
        return np.concatenate([np.nan_to_num(values).clip(-limit, limit), present], -1), self.cells

    def _bias(self, model: Model, series: Series) -> np.ndarray:
        """As `place, channel`: the mean error against the targets. It is fitted once for each place."""
        known = model.arrays.get("guidance.bias", np.zeros((0, len(self.channels)), np.float32))
        if len(known) < series.places:
            bias = np.zeros(self.values.shape[1:], np.float32)
            used = self._within(series, self.cells[:, 1:])
            for index, name in enumerate(self.channels):
                if name in model.targets and describe(name).resampling not in ("direction", "total"):
                    errors = self.values[used, :, index] - series.values[name][self.rows[used]]
                    bias[:, index] = np.nansum(errors, 0) / (np.isfinite(errors).sum(0) + _CASES_WITHOUT_BIAS)
            model.arrays["guidance.bias"] = np.concatenate([known, bias[len(known) :]])
        return model.arrays["guidance.bias"]

    def _within(self, series: Series, cells: np.ndarray) -> np.ndarray:
        """The distinct `cells` that are for rows of the series. Later ones must not enter a fit."""
        distinct = np.unique(cells)
        return distinct[self.rows[distinct] < len(series.times)]

    def lacking(self, issues: np.ndarray) -> np.ndarray:
        """As `issue, place`: whether no lead has any guidance."""
        return np.asarray(self.gaps(issues).all(1))

    def gaps(self, issues: np.ndarray) -> np.ndarray:
        """As `issue, lead, place`: where there is no guidance."""
        return np.isnan(self.values).all(-1)[self.cells[issues, 1:]]

    def report(self, series: Series, issues: np.ndarray, ids: list[str]) -> None:
        """Name the run behind the last forecast, and what it lacks."""
        lacking = self.lacking(issues)
        if without := lacking.all(1).sum():
            count = f"{without} of the last {len(issues)} forecasts" if len(issues) > 1 else "this forecast"
            log.warning(f"No guidance run covers {count}, so observations alone are used.")
        if lacking[-1].all():
            return
        cells = self.cells[issues[-1], 1:]
        log.info(
            f"The newest forecast uses the guidance run of {format_time(self.issued[cells[cells > 0]].max())} UTC."
        )
        if lacking[-1].any():
            log.warning(f"The guidance has nothing for {listing(np.array(ids)[lacking[-1]])}.")
        if (reach := np.flatnonzero(cells)[-1] + 1) < len(cells):
            log.warning(f"The guidance ends {format_span(reach * series.step)} ahead, so later leads do without it.")
        if missing := _absent(self.values[cells], self.channels):
            log.warning(f"Forecasting without the guidance's {listing(missing)}.")


def guidance_names(guidance: xr.Dataset) -> list[str]:
    return weather_names(_checked(guidance))


def align_guidance(guidance: xr.Dataset | None, data: xr.Dataset, model: Model) -> Guidance:
    """Guidance for every row of `data` as an issue time. Only runs issued by then are used."""
    step = step_of(data).to_timedelta64()
    stamps = data["time"].values[0] + np.arange(data.sizes["time"] + model.horizon) * step
    starts, ends = period_bounds(data, stamps)
    cells = np.zeros((data.sizes["time"], model.horizon + 1), np.int64)
    forms = 3 if is_daily(data) else 1
    channels = [name for name in model.guidance for _ in range(forms * (1 + is_direction(name)))]
    blocks, block_rows = [np.full((1, data.sizes["station"], len(channels)), np.nan, np.float32)], [np.zeros(1, int)]
    block_times = [np.full(1, "NaT", "M8[ns]")]
    if guidance is None:
        return Guidance(blocks[0], block_rows[0], cells, channels, block_times[0], [])
    guidance = _in_learnt_units(_checked(guidance), model)
    by_date = is_daily(guidance) and is_daily(data)
    run_times, leads = guidance["issue_time"].values, guidance["lead"].values
    usable_from = np.searchsorted(stamps if by_date else ends, run_times)
    wanted = np.flatnonzero((usable_from < len(cells)) & (run_times + leads.max() >= stamps[0]))
    runs = _at_stations(guidance.isel(issue_time=wanted), data, model.guidance)
    run_channels = channels[::forms]
    # Without the variable that it corrects, a run does more harm than none. Temperature stands for its extremes too.
    needed = [name for name in model.guidance if {name, f"{name}_max", f"{name}_min"} & set(model.targets)]
    count, left_out = 1, []
    for run, first, issued in zip(runs, usable_from[wanted], run_times[wanted], strict=True):
        has_values = ~np.isnan(run).all((1, 2))
        if not has_values.any():
            continue
        if absent := [name for name in _absent(run, run_channels) if name in needed]:
            left_out.append(absent[0])
            continue
        valid, run = issued + leads[has_values], run[has_values]
        if is_daily(data) and not by_date:
            rows, values = _over_periods(valid, run, starts, ends)
        else:
            rows, values = _at_stamps(valid, run, stamps)
            values = values.repeat(forms, -1)
        issues = rows[:, None] - np.arange(model.horizon + 1)
        cell, lead = np.nonzero((issues >= first) & (issues < len(cells)))
        cells[issues[cell, lead], lead] = count + cell  # runs come in order, so a newer one replaces an older
        blocks.append(values.astype(np.float32))
        block_rows.append(rows)
        block_times.append(np.full(len(rows), issued))
        count += len(rows)
    if left_out:
        log.warning(f"Leaving out {len(left_out)} of the guidance's runs, which lack {listing(sorted(set(left_out)))}.")
    units = [unit_of(guidance, name) if name in guidance else "" for name in model.guidance]
    return Guidance(
        np.concatenate(blocks), np.concatenate(block_rows), cells, channels, np.concatenate(block_times), units
    )


def _absent(values: np.ndarray, channels: list[str]) -> list[str]:
    """The variables of which `..., place, channel` values hold nothing."""
    return list(dict.fromkeys(np.array(channels)[np.isnan(values).all((0, 1))].tolist()))


def _in_learnt_units(guidance: xr.Dataset, model: Model) -> xr.Dataset:
    """The variable table settles the units of the variables that it knows, and training those of the others."""
    for name, unit in zip(model.guidance, model.scaling.get("guidance_units", ()), strict=False):
        if unit and name in guidance and guidance[name].attrs.get("units", unit) not in (unit, ""):
            guidance = in_unit(guidance, name, unit)
    return guidance


def _checked(guidance: xr.Dataset) -> xr.Dataset:
    guidance = conform(guidance, "The guidance")
    if not is_forecast(guidance):
        raise MeteoError("The guidance holds observations, not forecasts.", "Ingest it with --lead, such as --lead 1d.")
    return guidance


def _at_stations(guidance: xr.Dataset, data: xr.Dataset, names: list[str]) -> np.ndarray:
    """`run, lead, station, channel`, with gaps for stations and variables that the guidance lacks."""
    present = [name for name in names if name in guidance]
    if not present:
        raise MeteoError(
            f"The guidance has none of {listing(names)}.", "Give the same kind of guidance as in training."
        )
    if is_grid(guidance) and guidance.sizes["issue_time"]:
        guidance = at_stations(guidance[present], data)
    shape = (guidance.sizes["issue_time"], guidance.sizes["lead"], data.sizes["station"])
    if not shape[0]:
        return np.empty((*shape, 0))
    position = pd.Index(station_ids(guidance)).get_indexer(station_ids(data))
    if (position < 0).all():
        raise MeteoError(
            f"The guidance is for {listing(station_ids(guidance), 5)}, "
            f"and the data for {listing(station_ids(data), 5)}.",
            "Give both the same station ids.",
        )
    parts: list[np.ndarray] = []
    for name in names:
        values = np.full(shape, np.nan, np.float32)
        if name in present:
            values[..., position >= 0] = guidance[name].values[..., position[position >= 0]]
        parts += as_vector(values) if is_direction(name) else [values]
    return np.stack(parts, -1)


def _at_stamps(valid: np.ndarray, run: np.ndarray, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that a run spans, and its values interpolated in time to them."""
    rows = np.arange(np.searchsorted(stamps, valid[0]), np.searchsorted(stamps, valid[-1], "right"))
    position = np.interp(
        (stamps[rows] - valid[0]).astype(float), (valid - valid[0]).astype(float), np.arange(len(valid))
    )
    before, after = run[np.floor(position).astype(int)], run[np.ceil(position).astype(int)]
    return rows, before + (after - before) * (position % 1)[:, None, None]


def _over_periods(
    valid: np.ndarray, run: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The days that a run covers to within one of its steps, and each channel's mean, maximum and minimum on them."""
    slack = np.diff(valid).max() if len(valid) > 1 else ends[0] - starts[0]
    firsts, lasts = np.searchsorted(valid, starts, "right"), np.searchsorted(valid, ends, "right")
    rows = np.flatnonzero((starts + slack >= valid[0]) & (ends - slack < valid[-1] + slack // 2) & (lasts > firsts))
    days = [run[firsts[row] : lasts[row]] for row in rows]
    summaries = [np.stack([day.mean(0), day.max(0), day.min(0)], -1) for day in days]
    return rows, np.array(summaries).reshape(len(rows), run.shape[1], 3 * run.shape[2])
