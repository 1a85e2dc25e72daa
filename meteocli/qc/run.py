"""From observations to checked observations."""

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import Blocks, spill
from meteocli.data.axis import step_of, time_attrs
from meteocli.data.blocks import block_length
from meteocli.data.kinds import conform_observations, is_grid
from meteocli.data.names import QC_SUFFIXES, split_name, weather_names
from meteocli.data.times import Span, When, format_time, parse_span, parse_time
from meteocli.data.variables import describe
from meteocli.errors import MeteoError
from meteocli.progress import task
from meteocli.qc.calendar import Calendar
from meteocli.qc.checks import run_checks
from meteocli.qc.excerpts import CHECKSUM, checksum, recorded_flags
from meteocli.qc.findings import Findings, in_order
from meteocli.qc.places import group_reader, groups_of
from meteocli.qc.series import Series
from meteocli.qc.settings import Config, Settings, read_settings
from meteocli.workers import workers

LEAD_IN = pd.Timedelta(days=90)  # read before the span of `last`, for the checks to learn what is usual


def qc(
    data: xr.Dataset,
    *,
    last: Span | None = None,
    fill: str | None = None,
    fit_until: When | None = None,
    config: Config = None,
    boxplot: str | None = None,
    max_gap: Span | None = None,
) -> xr.Dataset:
    """Observations with bad values masked, beside NAME_raw, NAME_qc and NAME_qc_delay.

    `last` keeps only that span at the end. `fill` is linear, nearest or mean, for gaps up to `max_gap`. Nothing after
    `fit_until` bears on an earlier limit. `config` is a TOML file, or a mapping like one. `boxplot` is seasonal, whole
    or off.
    """
    blocks = qc_blocks(data, last=last, fill=fill, fit_until=fit_until, config=config, boxplot=boxplot, max_gap=max_gap)
    return blocks.load()


def qc_blocks(
    data: xr.Dataset,
    *,
    last: Span | None = None,
    fill: str | None = None,
    fit_until: When | None = None,
    config: Config = None,
    boxplot: str | None = None,
    max_gap: Span | None = None,
) -> Blocks:
    """`qc`, with the result in blocks."""
    return find_faults(data, last=last, fit_until=fit_until, config=config, boxplot=boxplot).blocks(fill, max_gap)


def find_faults(
    data: xr.Dataset,
    *,
    last: Span | None = None,
    fit_until: When | None = None,
    config: Config = None,
    boxplot: str | None = None,
) -> Findings:
    """Run the checks. The result gives the checked data, a summary, or a list of the flags."""
    given = conform_observations(data, "qc")
    data = _unchecked(given).assign_attrs(time_attrs(given))
    names = [name for name in weather_names(data) if data[name].dtype.kind in "fiu"]
    if not names:
        raise MeteoError("The data holds no numbers to check.")
    settings = read_settings(config, names, boxplot)
    times, step = data["time"].values, step_of(data)
    fitted = len(times) if fit_until is None else int((times <= parse_time(fit_until).to_datetime64()).sum())
    shown = 0 if last is None else max(0, len(times) + parse_span(last) // -step)
    asked, recorded = (settings, fit_until and parse_time(fit_until)), data.attrs.pop(CHECKSUM, None)
    is_excerpt = recorded and all(name + suffix in given for name in names for suffix in QC_SUFFIXES)
    if is_judged := is_excerpt and recorded == checksum(data, names, asked):
        data = data.isel(time=slice(shown, None))
        flags, counts = recorded_flags(given.isel(time=slice(shown, None)), names)
    elif not fitted:
        raise MeteoError(
            f"--fit-until leaves nothing to fit on: the data starts at {format_time(times[0])}.", "Give a later time."
        )
    else:
        first = max(0, min(shown, fitted) - max(LEAD_IN // step, 30))
        data = data.isel(time=slice(first, None))
        if data.sizes["time"] <= block_length(data[names[0]].size // data.sizes["time"]):
            data = data.compute()  # it is small, so read it once for both the checks and the output
        flags, counts = _check(data, Calendar(times[first:], step, fitted - first), settings, shown - first)
        data = data.isel(time=slice(shown - first, None))
    if shown or is_judged:
        data = data.assign_attrs({CHECKSUM: checksum(data, names, asked)})
    return Findings(data, flags, counts, max(0, fitted - shown))


def _unchecked(data: xr.Dataset) -> xr.Dataset:
    """The data as it was before any earlier run."""
    checked = [name for name in weather_names(data) if f"{name}_raw" in data]
    raw = {name: data[f"{name}_raw"].variable.copy(deep=False) for name in checked}
    for name, array in raw.items():
        array.attrs = data[name].attrs
    return data.assign(raw).drop_vars(
        [name for name in data.data_vars if split_name(data, str(name))[1] in QC_SUFFIXES]
    )


def _check(
    data: xr.Dataset, calendar: Calendar, settings: dict[str, Settings], skipped: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each variable's flags and its count of values at each place, without the first `skipped` steps."""
    groups = groups_of(data)
    size = sum(group.own for group in groups)
    elevation = np.full(size, np.nan) if is_grid(data) else data["elevation"].values
    records: dict[str, list[np.ndarray]] = {name: [] for name in settings}
    counts = {name: np.zeros(size, int) for name in settings}

    def check(number: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        group, values, found = groups[number], read(number), {}
        where = group.neighbours, elevation[group.places].astype(np.float32)
        series = {name: Series(describe(name), values[name], calendar, settings[name], *where) for name in values}
        present = {name: (~np.isnan(array[: group.own, skipped:])).sum(axis=1) for name, array in values.items()}
        with np.errstate(all="ignore"):  # gaps and absurd values are the input, and comparisons with NaN flag nothing
            for name, flags in run_checks(series, is_grid(data)).items():
                flags = flags[(flags["place"] < group.own) & (flags["time"] >= skipped)]
                flags["place"], flags["time"] = group.places[flags["place"]], flags["time"] - skipped
                found[name] = flags[np.argsort(flags["time"], kind="stable")], present[name]
        return found

    arrays = {name: data[name].variable for name in settings}
    with group_reader(arrays, groups) as read, task("Checking", len(groups)) as update:
        for number, found in enumerate(workers().each(check, range(len(groups)))):
            for name, (flags, present) in found.items():
                records[name].append(spill.kept(flags))
                counts[name][groups[number].places[: len(present)]] = present
            update(number + 1)
    return {name: in_order(records.pop(name), data.sizes["time"] - skipped) for name in settings}, counts
