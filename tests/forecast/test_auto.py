import functools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from meteocli.data import conform, new_stations
from meteocli.errors import MeteoError
from meteocli.forecast import predict, train
from meteocli.forecast.tiles import make_tiles
from tests import weather
from tests.forecast.tiny import SETTINGS, mae, tiny, truth_for

TEST_FROM = "2021-04-20"


@functools.cache
def usual():
    data = weather.stations(days=70, count=5)
    return data, tiny("auto", data, test_from=TEST_FROM)


def test_it_uses_the_neighbour_upwind():
    rng = np.random.default_rng(0)
    front = lfilter([1], [1, -0.7], rng.normal(size=1700))
    values = np.stack([front[3:], front[:-3]], axis=1)  # the second station gets the first's weather 3 h later
    data = new_stations(pd.date_range("2021-03-01", periods=1697, freq="h"), "WE", {"temperature": values}, 50, [0, 1])
    forecast = predict(tiny("auto", data, horizon="3h", test_from=TEST_FROM, steps=300), data, start=TEST_FROM)
    west, east = (mae(forecast.isel(station=[index]), data.isel(station=[index])) for index in range(2))
    assert east < 0.5 * west


def test_the_range_holds_about_four_fifths():
    data, model = usual()
    forecast = predict(model, data, start=TEST_FROM, end="2021-05-08")
    truth = truth_for(forecast, data)
    assert float(((truth >= forecast.temperature_p10) & (truth <= forecast.temperature_p90)).mean()) == pytest.approx(
        0.8, abs=0.07
    )
    width = (forecast.temperature_p90 - forecast.temperature_p10).mean(["issue_time", "station"])
    assert width[-1] > 1.3 * width[0]


def test_the_ensemble_is_refitted_on_the_validation_period():
    data, model = usual()
    assert model.split["trained_until"] == "2021-04-19T23:00:00"
    other = data.copy(deep=True)
    other.temperature.loc["2021-04-15":] += np.float32([2, -2, 0, 0, 0])
    changed = tiny("auto", other, test_from=TEST_FROM)
    assert abs(changed.arrays["network.encode.matrix"] - model.arrays["network.encode.matrix"])[-1].max() > 0.01


def test_several_targets_are_physical():
    data, rng = weather.stations(days=60), np.random.default_rng(0)
    wave = lfilter([0.3], [1, -0.95], rng.normal(size=data.temperature.shape), axis=0)
    extra = {
        "dewpoint": data.temperature.values - np.maximum(wave, 0),
        "relative_humidity": np.clip(97 - 30 * wave, 0, 100),
        "precipitation": np.round(np.maximum(-wave - 0.8, 0) * 3, 1),
        "wind_speed": np.maximum(wave, 0),
        "wind_direction": 20 * wave % 360,
    }
    data = conform(data.assign({name: (("time", "station"), values) for name, values in extra.items()}))
    f = predict(tiny("auto", data, targets=["temperature", *extra], test_from=TEST_FROM), data, start=TEST_FROM)
    for name in ("temperature", "dewpoint", "relative_humidity", "precipitation", "wind_speed"):
        assert ((f[f"{name}_p10"] <= f[name]) & (f[name] <= f[f"{name}_p90"])).all()
    assert min(f.precipitation_p10.min(), f.wind_speed_p10.min()) == 0
    assert f.relative_humidity_p90.max() == 100
    assert (f.dewpoint <= f.temperature).all()
    assert ((f.wind_direction >= 0) & (f.wind_direction <= 360)).all()
    assert float(abs((f.wind_direction - truth_for(f, data, "wind_direction") + 180) % 360 - 180).mean()) < 12
    wet, chance = truth_for(f, data, "precipitation") >= 0.1, f.precipitation_probability
    assert ((chance >= 0) & (chance <= 1)).all()
    assert float(((chance - wet) ** 2).mean()) < 0.8 * float(wet.var())


def test_rare_rain_that_can_be_foreseen_keeps_its_network():
    data, rng = weather.stations(days=60), np.random.default_rng(1)
    cloud = rng.normal(size=data.temperature.shape)
    rain = 4.0 * (np.roll(cloud, 1, axis=0) > 1.5)
    data = conform(data.assign(cloud=(("time", "station"), cloud), precipitation=(("time", "station"), rain)))
    f = predict(
        tiny("auto", data, targets=["precipitation"], horizon="1h", test_from=TEST_FROM, steps=300),
        data,
        start=TEST_FROM,
    )
    assert mae(f, data, "precipitation") < 0.5 * rain.mean()


@pytest.mark.parametrize("name", ["auto", "linear"])
def test_a_short_record_does_not_pull_a_new_season_back_to_the_old(name):
    data, _ = usual()
    model = tiny(name, data, test_from=TEST_FROM, steps=40)
    for recent in (data, data.isel(time=slice(-24, None))):
        later = recent.assign(temperature=recent.temperature - 20, dewpoint=recent.dewpoint - 20)
        np.testing.assert_allclose(
            predict(model, later).temperature, predict(model, recent).temperature - 20, atol=0.05
        )


def test_a_stray_old_report_does_not_make_a_short_record_long():
    data = weather.stations(days=400, step="3h", count=2)
    data.temperature[1:-400] = np.nan
    model = tiny("linear", data, valid_from=data.time.values[-80])
    colder = data.assign(temperature=data.temperature - 8)
    np.testing.assert_allclose(predict(model, colder).temperature, predict(model, data).temperature - 8, atol=0.05)


def test_a_baseline_keeps_a_directions_range_on_the_circle():
    degrees = np.random.default_rng(0).normal(0, 20, (48, 4)) % 360
    data = new_stations(pd.date_range("2021-03-01", periods=48, freq="h"), "ABCD", {"wind_direction": degrees})
    f = predict(train("auto", data, horizon="3h", steps=1), data)
    assert all(((f[name] >= 0) & (f[name] <= 360)).all() for name in ("wind_direction_p10", "wind_direction_p90"))
    assert (f.wind_direction_p10 > f.wind_direction_p90).any()


def test_a_variable_that_a_station_lacks_does_not_limit_another():
    rng, time = np.random.default_rng(0), pd.date_range("2021-03-01", periods=500, freq="h")
    speed = rng.normal([3, 12], 0.3, (500, 2))
    data = new_stations(time, "AB", {"wind_speed": speed, "wind_gust": speed + np.array([1, np.nan])})
    f = predict(tiny("linear", data, targets=["wind_speed", "wind_gust"]), data)
    np.testing.assert_allclose(f.wind_speed[..., 1], 12, atol=0.5)


def test_one_observation_is_refused():
    with pytest.raises(MeteoError, match="too little"):
        train("auto", weather.stations(days=1).isel(time=[0]), steps=1)


def test_an_update_that_would_spoil_the_model_is_refused():
    data, model = usual()
    with pytest.raises(MeteoError, match="too little data to update"):
        train("auto", data.isel(time=slice(-48, None)), from_model=model, steps=1)
    metres, feet = (data.assign(level=data.dewpoint.assign_attrs(units=unit)) for unit in ("m", "ft"))
    with pytest.raises(MeteoError, match="learnt level in m"):
        train("auto", feet, from_model=tiny("auto", metres, steps=30), steps=1)


def test_with_too_little_data_it_becomes_a_baseline_and_says_so(caplog):
    data = weather.stations(days=3)
    model = train("auto", data, steps=10)
    assert model.name in ("persistence", "climatology")
    assert f"this model is {model.name}" in caplog.text
    forecast = predict(model, data)
    assert (forecast.temperature_p10 < forecast.temperature).all()
    assert forecast.attrs["model"] == "auto"


def test_it_becomes_the_baseline_that_it_cannot_beat():
    data = weather.stations(days=30)
    data.temperature[:] = np.tile(np.random.default_rng(0).normal(size=(24, 4)), (30, 1))
    assert tiny("auto", data, steps=30).name == "persistence"


def test_a_late_station_and_a_missing_variable_are_named_and_stop_nobody(caplog):
    data, model = usual()
    whole = predict(model, data)
    spoilt = data.drop_vars("dewpoint").isel(station=[4, 2, 1, 0]).copy(deep=True)
    spoilt.temperature[-5:, 2] = np.nan
    forecast = predict(model, spoilt)
    assert all(words in caplog.text for words in ("without dewpoint", "S01 (5h)", "silent for 3d: S03"))
    np.testing.assert_array_equal(forecast.data_age[0], [0, 5, 0, np.nan, 0])
    assert forecast.temperature[..., 3].isnull().all()
    assert float(abs(forecast.temperature - whole.temperature).max()) < 1.5


def test_it_goes_on_from_an_earlier_model_with_a_new_station():
    data, _ = usual()
    earlier = tiny("auto", data.isel(station=[0, 1, 2, 3], time=slice(30 * 24)))
    recent = data.isel(station=[4, 3, 2, 1]).sel(time=slice("2021-03-25", None))
    updated = train("auto", recent, from_model=earlier, steps=30, test_from=TEST_FROM)
    forecast = predict(updated, data, start=TEST_FROM)
    assert forecast.station_id.values.tolist() == ["S00", "S01", "S02", "S03", "S04"]
    assert mae(forecast.isel(station=[4]), data.isel(station=[4])) < 0.7
    assert mae(forecast, data) < 0.7
    assert len(earlier.places["station_id"]) == 4


@pytest.mark.parametrize(("step", "days", "horizon"), [("10min", 20, "1h"), ("3h", 120, "12h"), ("1D", 900, "3d")])
def test_it_works_at_any_step(step, days, horizon):
    data = weather.stations(days=days, step=step)
    cut = data.time.values[-data.sizes["time"] // 6]
    model = train("auto", data, horizon=horizon, steps=80, test_from=cut, settings=SETTINGS["auto"])
    assert model.name == "auto"
    assert mae(predict(model, data, start=cut), data) < 0.65


def test_a_large_network_is_forecast_tile_by_tile():
    data = weather.stations(days=20, count=230)
    model = tiny("auto", data, steps=30, test_from="2021-03-19")
    forecast = predict(model, data, start="2021-03-19", every="6h")
    assert model.name == "auto"
    assert np.isfinite(forecast.temperature).all()
    assert mae(forecast, data) < 0.75


@pytest.mark.parametrize("count", [1, 96, 97, 1000])
def test_each_station_is_in_the_core_of_one_tile(count):
    rng = np.random.default_rng(count)
    tiles, cores = make_tiles(rng.uniform(-60, 60, count), rng.uniform(-180, 180, count))
    assert sorted(np.concatenate([tile[:core] for tile, core in zip(tiles, cores, strict=True)])) == list(range(count))
    assert all(len(set(tile)) == len(tile) for tile in tiles)
