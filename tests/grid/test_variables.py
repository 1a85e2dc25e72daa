import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data.flags import Flag
from meteocli.data.geo import distance_km
from meteocli.grid import cross_validate, grid
from tests.grid.networks import BOX, build, forecasts, network, places


def with_values(data, **values):
    return build(data.lat.values, data.lon.values, data.elevation.values, **values)


def test_wind_either_side_of_north_is_northerly():
    directions = np.tile([350, 10], (3, 20))
    result = grid(with_values(network(), wind_direction=directions, wind_speed=np.full((3, 40), 5)), shape=(8, 8))
    assert (abs((result.wind_direction + 180) % 360 - 180) < 15).all()
    assert (result.wind_speed == 5).all()


def test_direction_is_that_of_the_mean_vector_and_a_calm_has_no_say():
    data = build([0, 0], [-0.1, 0.1], wind_direction=[[90, 180], [90, 0]], wind_speed=[[3, 4], [3, 0]])
    middle = grid(data, like=pd.DataFrame({"lat": [0], "lon": [0]}))
    np.testing.assert_allclose(middle.wind_direction[:, 0], [180 - np.degrees(np.arctan(3 / 4)), 90])


def test_rain_is_dry_where_its_neighbours_are_and_keeps_its_total():
    data = network(150, frames=30)
    rain = np.maximum(data.temperature.values - 16.5, 0) * np.random.default_rng(0).exponential(2, (30, 150))
    rain[:, data.lon.values < 7] = 0
    data = with_values(data, precipitation=rain)
    result = grid(data, bbox=BOX, shape=(30, 41))
    assert result.precipitation.min() == 0
    km = distance_km(result.lat.values[:, None, None], result.lon.values[:, None], data.lat.values, data.lon.values)
    dry_neighbours = (rain[:, np.argsort(km)[..., :3]] == 0).all(axis=-1)
    assert (result.precipitation.values[dry_neighbours] == 0).all()
    assert abs(cross_validate(data).bias[0, 0]) < 0.05 * rain.mean()
    np.testing.assert_allclose(grid(data, like=places(data)).precipitation, rain, atol=1e-6)


def test_steady_rain_has_no_holes_between_gauges():
    lat, lon = (degrees.ravel() for degrees in np.mgrid[-2:3, -2:3] / 4)
    result = grid(build(lat, lon, precipitation=np.full((1, 25), 5)), resolution=0.125)
    np.testing.assert_allclose(result.precipitation, 5)


def test_scattered_showers_keep_their_total():
    data, rng = network(80), np.random.default_rng(0)
    lat, lon = rng.uniform(44.5, 48.5, (300, 6, 1)), rng.uniform(4.5, 9.5, (300, 6, 1))
    rain = np.maximum(30 - distance_km(lat, lon, data.lat.values, data.lon.values), 0).sum(axis=1)
    data = with_values(data, precipitation=rain)
    assert abs(cross_validate(data).bias[0, 0]) < 0.04 * rain.mean()
    assert grid(data, bbox=BOX, shape=(20, 20)).precipitation.mean() == pytest.approx(rain.mean(), rel=0.05)


def test_humidity_is_bounded_and_dew_point_is_not_above_temperature():
    data = network(60, lapse=-6.5)
    temperature = data.temperature.values
    humidity = np.clip(50 + 60 * (temperature - temperature.mean()), 0, 100)
    data = with_values(data, temperature=temperature, dewpoint=np.minimum(temperature, 9), relative_humidity=humidity)
    result = grid(data, shape=(30, 30), variogram="gaussian:4,100,0.01")
    assert (result.relative_humidity.min(), result.relative_humidity.max()) == (0, 100)
    assert (result.dewpoint <= result.temperature).all()


@pytest.mark.parametrize("count", [2, 30])
def test_station_pressure_goes_through_height(count):
    def pressure(metres):
        return 1020 * np.exp(-metres / 8300)

    data = network(count)
    data = with_values(data, pressure=pressure(data.elevation.values) + data.temperature.values / 20 - 0.75)
    heights = np.array([0, 800, 2000])
    result = grid(data, like=pd.DataFrame({"lat": 46.5, "lon": 7, "elevation": heights}), max_distance=np.inf)
    np.testing.assert_allclose(result.pressure[0], pressure(heights), atol=4)


def test_flagged_and_filled_values_are_not_used():
    clean = network()
    clean.temperature[2, :2] = np.nan
    checked = clean.copy(deep=True).assign(temperature_qc=xr.zeros_like(clean.temperature, "int16"))
    checked.temperature[2, :2], checked.temperature_qc[2, :2] = 55, [Flag.FILLED, Flag.STEP]
    xr.testing.assert_equal(grid(checked, shape=(5, 5)), grid(clean, shape=(5, 5)))


def test_forecasts_grid_as_observations_do():
    data = network(lapse=-6)
    forecast = forecasts(data).assign_attrs(model="linear", model_id="abc")
    rng, dims = np.random.default_rng(0), forecast.temperature.dims
    widths = rng.exponential(1, (2, 2, 3, 40)) ** 3
    forecast["temperature_p10"], forecast["temperature_p90"] = (
        forecast.temperature - widths[0],
        forecast.temperature + widths[1],
    )
    forecast["precipitation"] = dims, widths[0]
    forecast["precipitation_probability"] = dims, (widths[0] > 1).astype(float)
    forecast["data_age"] = ("issue_time", "station"), np.zeros((2, 40))
    result = grid(forecast, shape=(12, 12))
    assert result.temperature.dims == ("issue_time", "lead", "lat", "lon")
    np.testing.assert_allclose(result.temperature.values.reshape(6, 12, 12), grid(data, shape=(12, 12)).temperature)
    assert ((result.temperature_p10 <= result.temperature) & (result.temperature <= result.temperature_p90)).all()
    assert 0 <= result.precipitation_probability.min() < result.precipitation_probability.max() <= 1
    assert "data_age" not in result
    assert (result.model, result.model_id) == ("linear", "abc")
    np.testing.assert_array_equal(result.trained_until, forecast.trained_until)
    for name, unit in (("temperature", "degC"), ("temperature_p90", "degC"), ("precipitation_probability", "1")):
        alone = grid(forecast, names=[name], shape=(12, 12))
        assert (list(alone), alone[name].units) == ([name], unit)
        xr.testing.assert_equal(alone[name], result[name])


@pytest.mark.parametrize("largest_whole_system", [2000, 30])
@pytest.mark.parametrize("last", [19, 24])
def test_with_fit_until_no_frame_depends_on_anything_later(last, largest_whole_system, monkeypatch):
    monkeypatch.setattr("meteocli.grid.patches.GLOBAL_SITES", largest_whole_system)
    data = network(90, frames=40, gaps=0.1, lapse=-6)
    data.lat[0], data.lon[0] = 52, 14
    data.temperature[:, :6] = np.nan
    zeros = xr.zeros_like(data.temperature, "int16").drop_attrs()
    data = data.assign(temperature_raw=data.temperature.copy(), temperature_qc=zeros, temperature_qc_delay=zeros.copy())
    # Later on the weather is different, stations open, and a value turns out to have been a spike.
    changed = data.copy(deep=True)
    changed.temperature[last + 1 :] = np.random.default_rng(1).normal(0, 30, (39 - last, 90))
    changed.temperature[last, 10], changed.temperature_qc[last, 10] = np.nan, Flag.SPIKE
    changed.temperature_qc_delay[last, 10] = 1
    options = {"fit_until": data.time.values[19], "variance": True}
    monkeypatch.setattr("meteocli.grid.layout.USUAL_SIDE", 20)
    expected = grid(data, **options).isel(time=slice(last + 1))
    xr.testing.assert_allclose(grid(changed, **options).isel(time=slice(last + 1)), expected, rtol=0, atol=1e-9)
    cut = data.isel(time=slice(last + 1), station=slice(6, None))
    xr.testing.assert_allclose(grid(cut, **options), expected, atol=1e-7)
