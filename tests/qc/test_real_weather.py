"""Masked extremes are lost data, so wild weather must pass."""

import numpy as np
import pytest

from meteocli.ingest import ingest
from meteocli.qc import find_faults, qc
from tests import weather
from tests.qc.helpers import is_clean, where, with_variable


@pytest.mark.parametrize("count", [1, 5])
def test_a_cold_front(count):
    data = weather.stations(count=count)
    for station in range(count):
        for name in data.data_vars:
            data[name][500 + station :, station] -= 12
    assert is_clean(data)


@pytest.mark.parametrize("count", [1, 5])
def test_a_record_heat_day(count):
    data = weather.stations(days=120, count=count)
    data.temperature[1000:1072] += 18 * np.hanning(72)[:, None]
    assert is_clean(data)


def test_a_downpour_that_cools_one_station():
    data = with_variable(weather.stations(count=5)[["temperature"]], "precipitation", 0)
    data.precipitation[495:498, 0] = [95, 40, 3]
    data.temperature[495:501, 0] -= [11, 10, 8, 5, 3, 1]
    assert is_clean(data)


def test_fog_calm_and_drizzle():
    data, rng = weather.stations(), np.random.default_rng(0)
    ranges = {"relative_humidity": (60, 90), "wind_speed": (1, 5), "wind_direction": (1, 360), "precipitation": (0, 0)}
    for name, (low, high) in ranges.items():
        data = with_variable(data, name, rng.uniform(low, high, data.temperature.shape))
    for name, resting in zip(ranges, (100, 0, 120, 0.2), strict=True):
        data[name][300:372] = resting
    assert is_clean(data.drop_vars("dewpoint"))


def test_a_sensor_of_whole_degrees_on_a_grey_day():
    data = weather.stations(count=1)[["temperature"]].round()
    data.temperature[300:318] = data.temperature.values[300]
    assert is_clean(data)
    data.temperature[600:700] = data.temperature.values[600]
    assert len(where(qc(data))) >= 100


def test_a_winter_morning_in_the_desert_is_not_fahrenheit():
    data = weather.stations(count=1, step="3h")[["temperature"]]
    data.temperature[:, 0] += np.tile([-27, -28, -30, -10, -8, -12, -20, -24], 40)
    assert is_clean(data)


def test_weeks_of_cold_nights_in_one_valley_are_no_drift():
    data = weather.stations(days=120, count=5)[["temperature"]]
    data.temperature[2000:2700, 0] -= 2.7 * (1 + np.cos(2 * np.pi * (np.arange(2000, 2700) - 3) / 24))
    assert is_clean(data)


def test_a_station_that_returns_from_an_outage_at_a_new_level():
    data = weather.stations(days=150, count=5)[["temperature"]]
    data.temperature[80 * 24 : 120 * 24, 0] = np.nan
    data.temperature[120 * 24 :, 0] += 2.6
    assert is_clean(data)


def test_seasons_that_the_fit_never_saw():
    data = weather.stations(days=365, count=4, step="3h", start="2021-01-01")
    season = -np.cos(2 * np.pi * np.arange(data.sizes["time"]) / (365 * 8))[:, None]
    for name in data.data_vars:
        data[name].values += 18 * season
    assert is_clean(data, fit_until="2021-02-10")


@pytest.mark.parametrize("steps", [1, 2, 5, 30, 100])
@pytest.mark.parametrize("step", ["10min", "1h", "7h", "1D"])
def test_short_records(steps, step):
    data = weather.stations(days=100 if step != "10min" else 1, step=step).isel(time=slice(steps))
    data = with_variable(with_variable(data, "wind_speed", np.nan), "code", 7)
    assert is_clean(data, fill=None)


def test_lying_snow_codes_and_rain_under_another_name():
    data, rng = weather.stations(count=1), np.random.default_rng(0)
    data = with_variable(data, "snow_depth", np.repeat([0, 50, 120, 80, 30, 10], 160)[:, None])
    data = with_variable(data, "sky_code", np.cumsum(rng.random((960, 1)) < 0.15, axis=0) % 9)
    data = with_variable(data, "gauge", np.maximum(rng.normal(size=(960, 1)), 0))
    data.sky_code[500:560], data.gauge[300] = 4, 40
    assert is_clean(data)


def test_a_year_in_new_york_loses_its_two_faults_and_little_else():
    data = ingest([weather.SAMPLE_DATA / "nyc_weather_2013.csv"], stations=weather.SAMPLE_DATA / "nyc_stations.csv")
    listed = find_faults(data).table()
    found = set(zip(listed["time"].astype(str), listed["station_id"], listed["variable"], strict=True))
    assert {("2013-02-12 08:00:00", "EWR", "wind_speed"), ("2013-05-09 02:00:00", "JFK", "temperature")} <= found
    assert len(found) < 10
