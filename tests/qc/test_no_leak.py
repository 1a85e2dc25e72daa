"""With `fit_until`, what a forecast sees at a moment depends on nothing after that moment."""

import numpy as np
import pytest
import xarray as xr

from meteocli.data import blocks
from meteocli.data.flags import Flag, observed_by
from meteocli.qc import qc
from tests import weather
from tests.qc.helpers import with_variable


def faulty(seed, step="1h", days=80, count=5):
    """Gaps, and a fault for every check."""
    rng = np.random.default_rng(seed)
    data = weather.stations(days=days, count=count, step=step, gaps=0.05, seed=seed)
    size = data.sizes["time"]
    data = with_variable(data, "wind_speed", rng.gamma(6, 0.5, (size, count)))
    data = with_variable(data, "precipitation", rng.random((size, count)) < 0.1)
    data = with_variable(data, "relative_humidity", 60 + rng.normal(0, 5, (size, count)))
    data.temperature[size // 2 :, 0] += np.linspace(0, 9, size - size // 2)
    data.wind_speed[size // 2 :, 1] *= 3.6
    changes = [lambda v: v[0], lambda v: v * 1.8 + 32, lambda v: v + 9, lambda v: v + 28, lambda v: np.nan]
    for name in ("temperature", "dewpoint"):
        values = data[name].values
        values += (rng.random(values.shape) < 0.01) * rng.normal(0, 8, values.shape)
        for change in changes * 3:
            start = rng.integers(size - 1)
            spell = np.s_[start : start + rng.integers(3, 40), rng.integers(1, count)]
            values[spell] = change(values[spell])
    return data


def assert_same_view(one, other, names, now):
    moment = one.indexes["time"][now]
    for name in names:
        seen = [observed_by(result, name, moment)[: now + 1] for result in (one, other)]
        np.testing.assert_array_equal(*seen, err_msg=f"{name} at step {now}")


@pytest.mark.parametrize(("seed", "step", "days"), [(0, "1h", 80), (1, "3h", 120), (2, "1D", 500), (3, "30min", 50)])
def test_the_future_changes_nothing_that_was_known(seed, step, days):
    data, rng = faulty(seed, step, days), np.random.default_rng(seed)
    size = data.sizes["time"]
    fitted = rng.integers(size // 3, size // 2)
    options = {"fit_until": data.time.values[fitted], "fill": "linear"}
    whole = qc(data, **options)
    delay = whole.temperature_qc_delay.values.astype(int)
    # The telling moments are those at which a flag is about to be known, and has just become so.
    known = np.unique(np.nonzero(delay)[0] + delay[delay > 0])
    known = rng.choice(known[known > fitted], 4)
    for now in (fitted, *known, *(known - 1), *rng.integers(fitted, size, 3)):
        assert_same_view(whole, qc(data.isel(time=slice(now + 1)), **options), data.data_vars, now)
        rewritten = xr.concat([data.isel(time=slice(now + 1)), data.isel(time=slice(now + 1, None)) * -2], "time")
        assert_same_view(whole, qc(rewritten, **options), data.data_vars, now)


def test_the_planted_faults_reach_every_check():
    result = qc(faulty(0))
    bits = np.bitwise_or.reduce([result.temperature_qc, result.dewpoint_qc], axis=None)
    assert bits == sum(Flag) - Flag.FILLED


@pytest.mark.parametrize("fill", [None, "linear"])
def test_the_size_of_blocks_changes_nothing(monkeypatch, fill):
    data = faulty(4, "3h", 60, count=20)
    at_once = qc(data, fill=fill)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 2000)
    xr.testing.assert_identical(qc(data, fill=fill), at_once)


@pytest.mark.parametrize("fill", [None, "mean"])
def test_a_second_run_changes_nothing(fill):
    data = faulty(5, "3h")
    untouched = data.copy(deep=True)
    once = qc(data, fill=fill)
    xr.testing.assert_identical(qc(once, fill=fill), once)
    xr.testing.assert_identical(data, untouched)
