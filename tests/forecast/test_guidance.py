import functools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import conform
from meteocli.errors import MeteoError, UsageError
from meteocli.forecast import predict, train
from meteocli.forecast.guidance import align_guidance
from meteocli.forecast.training import new_model
from tests import weather
from tests.forecast.tiny import SETTINGS, mae, tiny, truth_for

TEST_FROM = "2021-04-20"
DATA = weather.stations(days=60)


def runs(values, issue_times, lead_hours, places=DATA):
    coords = {"issue_time": pd.DatetimeIndex(issue_times), "lead": pd.to_timedelta(lead_hours, "h")}
    frame = places.drop_dims("time").assign_coords(coords)
    return conform(frame.assign(temperature=(("issue_time", "lead", *places.temperature.dims[1:]), values)))


@functools.cache
def biased_runs():
    """Every six hours, the truth to come, three degrees too warm."""
    rows = np.arange(0, DATA.sizes["time"] - 13, 6)
    return runs(DATA.temperature.values[rows[:, None] + np.arange(1, 13)] + 3, DATA.time.values[rows], range(1, 13))


@functools.cache
def corrected():
    return tiny("auto", DATA, guidance=biased_runs(), test_from=TEST_FROM, steps=250)


def aligned(guidance, data, horizon):
    result = align_guidance(guidance, data, new_model("auto", data, horizon=horizon, guidance=guidance))
    return result.values[result.cells]


def test_it_corrects_a_biased_model():
    forecast = predict(corrected(), DATA, guidance=biased_runs(), start=TEST_FROM, end="2021-04-28")
    assert mae(forecast, DATA) < 0.25  # observations alone leave 0.5


def test_without_its_run_it_still_forecasts_and_says_so(caplog):
    early_runs = biased_runs().sel(issue_time=slice(None, "2021-04-10"))
    for guidance in (early_runs, None):
        caplog.clear()
        assert mae(predict(corrected(), DATA, guidance=guidance, start=TEST_FROM), DATA) < 0.8
        assert "No guidance run covers" in caplog.text


def test_without_its_run_the_range_widens_and_the_old_season_has_no_pull():
    colder = DATA.assign(temperature=DATA.temperature - 10, dewpoint=DATA.dewpoint - 10)
    forecast = predict(corrected(), colder, start=TEST_FROM, end="2021-04-28")
    truth = truth_for(forecast, colder)
    assert mae(forecast, colder) < 0.6
    assert float(((truth >= forecast.temperature_p10) & (truth <= forecast.temperature_p90)).mean()) > 0.73


def test_with_its_run_it_follows_a_new_season():
    colder = DATA.assign(temperature=DATA.temperature - 15, dewpoint=DATA.dewpoint - 15)
    guidance = biased_runs().assign(temperature=biased_runs().temperature - 15)
    assert mae(predict(corrected(), colder, guidance=guidance, start=TEST_FROM, end="2021-04-28"), colder) < 1.5


def with_t850(offset, unit):
    return biased_runs().assign(t850=(biased_runs().temperature + offset).assign_attrs(units=unit))


@functools.cache
def with_two_variables():
    return tiny("auto", DATA, guidance=with_t850(263.15, "K"), test_from=TEST_FROM, steps=20)


def test_guidance_is_converted_to_the_units_that_were_learnt():
    kelvin, celsius = (
        predict(with_two_variables(), DATA, guidance=guidance, at=TEST_FROM).temperature
        for guidance in (with_t850(263.15, "K"), with_t850(-10, "degC"))
    )
    np.testing.assert_allclose(celsius, kelvin, atol=1e-3)


def test_what_the_guidance_lacks_is_named(caplog):
    model, guidance = with_two_variables(), with_t850(263.15, "K")
    predict(model, DATA, guidance=biased_runs().sel(issue_time=slice(None, "2021-04-20T00")), at="2021-04-20T08:00")
    assert "without the guidance's t850" in caplog.text
    assert "ends 4h ahead" in caplog.text
    no_target = predict(model, DATA, guidance=guidance.drop_vars("temperature"), at=TEST_FROM)
    assert "runs, which lack temperature" in caplog.text
    xr.testing.assert_equal(no_target, predict(model, DATA, at=TEST_FROM))


def test_the_test_periods_runs_change_no_scale():
    daily, times = weather.stations(days=120, step="1D"), pd.date_range("2021-03-01", periods=120)
    values = np.random.default_rng(0).normal(size=(120, 4, 4))
    changed = values + 9 * (times >= "2021-06-10")[:, None, None]
    first, second = (
        train(
            "auto",
            daily,
            guidance=runs(v, times, [6, 12, 18, 24]),
            test_from="2021-06-10",
            steps=1,
            settings=SETTINGS["auto"],
        )
        for v in (values, changed)
    )
    assert first.scaling["guidance_mean"] == second.scaling["guidance_mean"]


def test_runs_issued_later_change_nothing():
    later_changed = biased_runs().copy(deep=True)
    later_changed.temperature.loc["2021-04-22T06:00":] = 50
    both = [predict(corrected(), DATA, guidance=g, at="2021-04-22T05:00") for g in (biased_runs(), later_changed)]
    xr.testing.assert_equal(*both)


def test_each_lead_takes_the_newest_run_that_is_out_interpolated_in_time():
    values = np.float32([[0, 30, 60], [100, 130, 160]])[..., None].repeat(4, -1)
    table = aligned(runs(values, ["2021-03-01T00", "2021-03-01T03"], [0, 3, 6]), DATA, "3h")[:, :, 0, 0]
    assert table[2].tolist() == [20, 30, 40, 50]
    assert table[3].tolist() == [100, 110, 120, 130]
    np.testing.assert_array_equal(table[8], [150, 160, np.nan, np.nan])


def test_hourly_guidance_for_daily_data_becomes_the_local_days_mean_and_extremes():
    daily = weather.stations(step="1D").assign_attrs(time_zone="Asia/Shanghai")
    hours = np.arange(0, 49, 3)
    table = aligned(runs(np.float32(hours)[None, :, None].repeat(4, -1), ["2021-03-02T00"], hours), daily, "2d")
    # 3 March in Shanghai is hours 16 to 40 of the run, which is out before 2 March ends but after 1 March does.
    assert table[1, 1, 0].tolist() == [28.5, 39, 18]
    assert np.isnan(table[0]).all()
    assert np.isnan(table[1, 2]).all()


def test_a_grid_is_interpolated_to_the_stations():
    cells = weather.grid(1)
    plane = (cells.lat + 2 * cells.lon).values[None, None].repeat(2, 1)
    table = aligned(runs(plane, ["2021-03-01"], [1, 2], cells), DATA, "2h")
    np.testing.assert_allclose(table[0, 1, :, 0], DATA.lat + 2 * DATA.lon, rtol=1e-5)


def test_unusable_guidance_is_refused():
    with pytest.raises(MeteoError, match="--lead"):
        tiny("auto", DATA, guidance=DATA)
    with pytest.raises(UsageError, match="does not use --guidance"):
        tiny("linear", DATA, guidance=biased_runs())
    with pytest.raises(MeteoError, match="same station ids"):
        tiny("auto", DATA, guidance=biased_runs().assign_coords(station_id=("station", list("abcd"))))
    with pytest.raises(MeteoError, match="covers none"):
        tiny("auto", weather.stations(start="2022-01-01"), guidance=biased_runs())
