"""What every model in the zoo must do."""

import functools

import numpy as np
import pytest
import xarray as xr

from meteocli.forecast import predict, read_model, write_model
from meteocli.grid import grid
from meteocli.qc import qc
from tests import weather
from tests.forecast.tiny import NETWORKS, OFFLINE, ON_STATIONS, mae, tiny

EVERY_MODEL = [pytest.param(name, marks=() if name in OFFLINE else pytest.mark.external) for name in ON_STATIONS]
TEST_FROM, ISSUE = "2021-04-04", "2021-04-06T11:00"
DATA = weather.stations(gaps=0.1)


@functools.cache
def trained(name):
    return tiny(name, DATA, test_from=TEST_FROM)


@functools.cache
def checked(fill=None, gaps=True):
    return qc(DATA if gaps else weather.stations(), fill=fill)


def changed_after(data, moment, seed=1):
    """Everything later replaced by noise, gaps and stuck runs."""
    rng, changed = np.random.default_rng(seed), data.copy(deep=True)
    later = data.time.values > np.datetime64(moment)
    for array in changed.data_vars.values():
        values = rng.normal(15, 12, array[later].shape)
        values[rng.random(values.shape) < 0.2] = np.nan
        values[:30, 0] = array.values[~later][-1, 0]
        array.values[later] = values
    return changed


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_it_finds_the_planted_signal_despite_gaps(name):
    forecast = predict(trained(name), DATA, start=TEST_FROM, every="5h")
    assert np.isfinite(forecast.temperature).all()
    # The slow weather alone leaves an error of 0.5. Without the daily cycle it is 2.7, and without the weather 1.2.
    limit = {"last-value": 3.0, "persistence": 1.6, "climatology": 1.6}.get(name, 0.75)
    assert mae(forecast, DATA) < limit


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "arima"])
def test_a_network_learns_what_only_another_variable_tells(name):
    data = weather.stations(days=60)
    omen = np.random.default_rng(2).normal(size=data.temperature.shape).astype("float32")
    data["omen"] = ("time", "station"), omen
    data.temperature.values[1:] += 2 * omen[:-1]
    model = tiny(name, data, horizon="1h", test_from="2021-04-20", steps=250)
    assert mae(predict(model, data, start="2021-04-20"), data) < 0.8  # unforeseen, the omen alone costs 1.6


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_saving_and_loading_changes_no_forecast(name, tmp_path):
    write_model(trained(name), tmp_path / "m.safetensors")
    loaded = read_model(tmp_path / "m.safetensors")
    xr.testing.assert_identical(predict(loaded, DATA, at=ISSUE), predict(trained(name), DATA, at=ISSUE))


@pytest.mark.parametrize("name", OFFLINE)
def test_a_back_test_equals_the_forecast_made_at_the_time(name, monkeypatch):
    monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", 1000)
    back_test = predict(trained(name), DATA, start=TEST_FROM).sel(issue_time=[ISSUE])
    xr.testing.assert_allclose(back_test, predict(trained(name), DATA.sel(time=slice(None, ISSUE))), atol=1e-4)


@functools.cache
def with_two_futures(fill):
    spiked = DATA.copy(deep=True)
    spiked.temperature.loc[ISSUE][1] += 4  # only its successor can show it to be a spike
    spiked.temperature.loc[ISSUE][2] = np.nan
    versions = spiked, changed_after(spiked, ISSUE)
    return [qc(data, fill=fill, fit_until=TEST_FROM) if fill else data for data in versions]


@pytest.mark.parametrize("name", EVERY_MODEL)
@pytest.mark.parametrize("fill", [None, "linear"])
def test_nothing_after_the_issue_time_changes_a_forecast(name, fill):
    forecasts = (predict(trained(name), data, start=ISSUE, end="2021-04-06T14:00") for data in with_two_futures(fill))
    xr.testing.assert_equal(*(forecast.isel(issue_time=0) for forecast in forecasts))


@pytest.mark.parametrize("name", ["persistence", "linear"])
def test_nothing_leaks_through_qc_and_grid(name):
    data, forecasts = weather.stations(count=12, gaps=0.05), []
    for version in (data, changed_after(data, ISSUE)):
        frames = grid(qc(version, fill="linear", fit_until=TEST_FROM), shape=(4, 4), fit_until=TEST_FROM)
        forecasts.append(predict(tiny(name, frames, test_from=TEST_FROM), frames, at=ISSUE))
    assert forecasts[0].temperature.notnull().any()
    xr.testing.assert_allclose(*forecasts, atol=1e-5)


@pytest.mark.parametrize("name", OFFLINE)
def test_the_test_period_changes_no_weight(name):
    versions = DATA, changed_after(DATA, "2021-04-03T23:00")
    one, other = (tiny(name, data, test_from=TEST_FROM, steps=10) for data in versions)
    assert one.scaling == other.scaling
    np.testing.assert_equal(one.arrays, other.arrays)


@pytest.mark.parametrize("name", OFFLINE)
def test_filled_values_are_ignored(name):
    plain, filled = (predict(trained(name), checked(fill), start=ISSUE, every="3h") for fill in (None, "mean"))
    xr.testing.assert_equal(plain, filled)


@pytest.mark.parametrize("name", ["last-value", *NETWORKS])
def test_a_late_flag_hides_its_value_only_once_it_is_known(name):
    data = checked(gaps=False)
    row = data.indexes["time"].get_loc(ISSUE)
    flagged, without = data.copy(deep=True), data.copy(deep=True)
    for version, delay in ((flagged, 1), (without, 0)):
        version.temperature[row, 0], version.temperature_qc[row, 0] = np.nan, 16
        version.temperature_qc_delay[row, 0] = delay
        version.temperature_raw[row, 0] += 6
    raised = data.copy(deep=True)
    raised.temperature[row, 0] += 6
    runs = [
        predict(trained(name), version, start=ISSUE, end="2021-04-06T12:00").temperature[:, :, 0]
        for version in (flagged, without, raised)
    ]
    np.testing.assert_allclose(runs[0][0], runs[2][0], atol=1e-4)
    np.testing.assert_allclose(runs[0][1], runs[1][1], atol=0.15)
