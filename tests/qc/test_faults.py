"""Each check finds the fault that is planted for it, and nothing else."""

import numpy as np
import pytest

from meteocli.data.flags import Flag
from meteocli.qc import qc
from tests import weather
from tests.qc.helpers import run, where, with_variable


def temperatures(**options):
    data = weather.stations(**options)[["temperature"]]
    return data, data.temperature.values


def test_impossible_values_are_masked_and_kept_as_raw():
    data, values = temperatures()
    values[[10, 200, 300], [0, 1, 2]] = -999, 75, np.inf
    result = qc(data)
    assert where(result) == where(result, flag=Flag.RANGE) == {(10, 0), (200, 1), (300, 2)}
    np.testing.assert_array_equal(result.temperature_raw, values)
    np.testing.assert_array_equal(result.temperature, np.where(result.temperature_qc, np.nan, values))
    assert result.temperature_qc.dtype == result.temperature_qc_delay.dtype == np.int16


@pytest.mark.parametrize(("step", "flags"), [("1h", 1), ("1D", 0)])
def test_the_rain_limit_follows_the_step(step, flags):
    data = with_variable(weather.stations(step=step), "precipitation", 0)
    data.precipitation[20, 0] = 600
    assert len(where(qc(data), "precipitation")) == flags


@pytest.mark.parametrize(("step", "days"), [("10min", 12), ("1h", 40), ("3h", 60), ("1D", 400)])
@pytest.mark.parametrize("count", [1, 5])
def test_a_spike_and_a_stuck_run_at_every_step(step, days, count):
    data, values = temperatures(step=step, days=days, count=count)
    values[150, 0] += 16 if step == "1D" else 7
    values[250:290, 0] = values[250, 0]
    result = qc(data)
    assert where(result, flag=Flag.SPIKE) == {(150, 0)}
    assert where(result, flag=Flag.STUCK) == run(range(250, 290), 0)
    assert where(result) <= run([150, *range(250, 291)], 0)


def test_delays_say_when_each_flag_was_known():
    data, values = temperatures(count=1)
    values[100] += 5
    values[200] += 5
    values[201:203] = np.nan
    values[300:310] = values[300]
    delay = qc(data, config={"stuck": "8h"}).temperature_qc_delay.values[:, 0]
    assert (delay[100], delay[200]) == (1, 3)
    assert delay[300:310].tolist() == [7, 6, 5, 4, 3, 2, 1, 0, 0, 0]


@pytest.mark.parametrize(("count", "error", "flag"), [(1, 12, Flag.STEP), (1, -17, Flag.STEP), (5, 8, Flag.NEIGHBOUR)])
def test_the_newest_observation_is_checked(count, error, flag):
    data, values = temperatures(count=count)
    values[-1, 0] += error
    result = qc(data)
    assert where(result) == where(result, flag=flag) == {(len(values) - 1, 0)}


def test_a_plateau_is_flagged_when_it_ends_and_the_way_back_is_kept():
    data, values = temperatures(count=1)
    values[100:103] += 12
    result = qc(data)
    assert where(result) == run([100, 101, 102], 0)
    assert result.temperature_qc_delay.values[100:103, 0].tolist() == [0, 2, 1]


@pytest.mark.parametrize("hours", [6, 20])
def test_the_way_back_from_a_long_fault_is_kept(hours):
    data, values = temperatures(count=1)
    values[100 : 100 + hours] -= 17
    assert where(qc(data)) == run(range(100, 100 + hours), 0)


def test_a_station_that_reports_every_third_hour():
    data, values = temperatures(count=1)
    values[np.arange(len(values)) % 3 > 0] = np.nan
    values[300] += 8
    values[600:648:3] = values[600]
    assert where(qc(data)) == run([300, *range(600, 648, 3)], 0)


def test_the_seasonal_box_finds_a_winter_day_in_summer():
    data, values = temperatures(days=730, count=1, step="3h", start="2021-01-01")
    values -= 15 * np.cos(2 * np.pi * np.arange(len(values)) / (365 * 8))[:, None]
    values[1600:1608] -= 24
    assert where(qc(data), flag=Flag.BOXPLOT) == run(range(1600, 1608), 0)
    assert not where(qc(data, boxplot="off"), flag=Flag.BOXPLOT)


def test_the_whole_record_box_is_tukeys_and_spares_rain():
    data, _ = temperatures()
    data["tracer"] = data.temperature.copy(data=np.random.default_rng(0).standard_t(5, data.temperature.shape))
    data["precipitation"] = np.abs(data.tracer).assign_attrs(units="mm")
    q1, q3 = np.percentile(data.tracer, [25, 75], axis=0)
    outside = (data.tracer.values < q1 - 1.5 * (q3 - q1)) | (data.tracer.values > q3 + 1.5 * (q3 - q1))
    result = qc(data, boxplot="whole")
    assert outside.sum() > 50
    np.testing.assert_array_equal(result.tracer_qc & int(Flag.BOXPLOT) > 0, outside)
    assert not where(result, "precipitation")


@pytest.mark.parametrize("error", [8, -8])
def test_a_day_that_no_neighbour_shares(error):
    data, values = temperatures(count=5)
    values[400:424, 2] += error
    assert where(qc(data)) == run(range(400, 424), 2)


def test_neighbours_allow_for_elevation_without_any_history():
    data, values = temperatures(days=1, count=6)
    values[:, 0] -= 0.0065 * (3500 - data.elevation.values[0])
    assert where(qc(data), flag=Flag.NEIGHBOUR) == run(range(24), 0)
    data.elevation.values[0] = 3500
    assert not where(qc(data))


@pytest.mark.parametrize(("scale", "offset"), [(1.8, 32), (1, 273.15), (10, 0)])
@pytest.mark.parametrize("end", [500, 960])
def test_a_change_of_unit_at_a_lone_station(scale, offset, end):
    data, values = temperatures(count=1, gaps=0.05)
    values -= 5 * (scale == 1.8)  # cold enough for °F to stay within the range of °C
    values[300:end] = values[300:end] * scale + offset
    result = qc(data)
    assert where(result) == where(result, flag=Flag.UNIT) == run(np.flatnonzero(values[300:end] > -99) + 300, 0)


def test_wind_in_knots():
    data = weather.stations(days=90, count=5)
    data = with_variable(data, "wind_speed", np.random.default_rng(0).gamma(6, 0.5, data.temperature.shape))
    data.wind_speed[1200:1680, 1] *= 1.944
    assert run(range(1200, 1680), 1) <= where(qc(data), "wind_speed", Flag.UNIT) <= run(range(1152, 1752), 1)


def test_wind_in_knots_stays_flagged_as_the_season_calms():
    data = weather.stations(days=300, count=5)
    wind = np.random.default_rng(0).gamma(6, 0.5, data.temperature.shape)
    wind[24 * 254 :] *= 0.55
    wind[24 * 240 :, 1] *= 1.944
    flagged = where(qc(with_variable(data, "wind_speed", wind)), "wind_speed", Flag.UNIT)
    assert run(range(24 * 240, 24 * 300), 1) <= flagged <= run(range(24 * 238, 24 * 300), 1)


def test_wind_in_km_h_at_a_lone_station():
    data = weather.stations(days=90, count=1)
    data = with_variable(data, "wind_speed", np.random.default_rng(0).gamma(6, 0.5, data.temperature.shape))
    data.wind_speed[1200:1680] *= 3.6
    assert run(range(1200, 1680), 0) <= where(qc(data), "wind_speed", Flag.UNIT) <= run(range(1152, 1752), 0)


def test_a_windy_fortnight_and_a_mended_anemometer_are_no_change_of_unit():
    data = weather.stations(days=120, count=5)
    data = with_variable(data, "wind_speed", np.random.default_rng(0).gamma(6, 0.5, data.temperature.shape))
    data.wind_speed[2000:2336] *= 2
    data.wind_speed[600:1400, 1] *= 0.3
    assert not where(qc(data), "wind_speed", Flag.UNIT)


def test_a_drift_is_flagged_from_where_it_began():
    data, values = temperatures(days=200, count=5)
    values[-60 * 24 :, 3] += np.linspace(0, 4, 60 * 24)
    result = qc(data)
    assert run(range(160 * 24, 200 * 24), 3) <= where(result, flag=Flag.DRIFT)
    assert where(result) <= run(range(140 * 24, 200 * 24), 3)
    assert result.temperature_qc_delay[-1, 3] == 0 < result.temperature_qc_delay[160 * 24, 3]


def test_the_variable_that_jumped_is_blamed_for_a_dew_point_above_the_temperature():
    data = weather.stations(count=1)
    data.dewpoint[100:110] = data.temperature[100:110] + 2
    data.temperature[300:303] = data.dewpoint[300:303] - 2
    result = qc(data)
    assert where(result, "dewpoint") == run(range(100, 110), 0)
    assert where(result) == run(range(300, 303), 0)


def test_extremes_gusts_and_humidity_agree_with_their_kin():
    data = weather.stations(count=1)
    temperature, dewpoint = data.temperature.values, data.dewpoint.values
    wind = np.random.default_rng(0).uniform(3, 6, temperature.shape)
    humidity = 100 * np.exp(17.27 * dewpoint / (237.3 + dewpoint) - 17.27 * temperature / (237.3 + temperature))
    kin = {"temperature_max": temperature + 1, "wind_speed": wind, "wind_gust": wind + 2, "relative_humidity": humidity}
    for name, values in kin.items():
        data = with_variable(data, name, values)
    data.temperature_max[50] -= 3
    data.wind_gust[60] = wind[60] - 2
    data.relative_humidity[70:80] -= 25
    result = qc(data)
    found = {name: where(result, name, Flag.CONSISTENCY) for name in data.data_vars}
    expected = {"temperature_max": {(50, 0)}, "wind_gust": {(60, 0)}, "relative_humidity": run(range(70, 80), 0)}
    assert {name: flags for name, flags in found.items() if flags} == expected


def test_an_unknown_variable_without_coordinates():
    data, values = temperatures()
    data = data.rename(temperature="tracer").drop_vars(["lat", "lon", "elevation"])
    values[100, 0] += 60
    values[400:450, 1] = np.median(values[:, 1])
    assert where(qc(data), "tracer") == {(100, 0)} | run(range(400, 450), 1)


def test_a_grid():
    data = weather.grid()
    data.temperature[100, 2, 3] = 99
    data.temperature[200, 4, 1] += 20
    assert where(qc(data, fill="linear")) == {(100, 2, 3), (200, 4, 1)}


def test_shifts_of_a_few_degrees_are_found():
    data, values = temperatures(days=60, count=8, gaps=0.03)
    rng = np.random.default_rng(1)
    planted = (rng.random(values.shape) < 0.01) & ~np.isnan(values)
    values += planted * rng.choice([-1, 1], values.shape) * rng.uniform(3, 10, values.shape)
    flagged = qc(data).temperature_qc.values > 0
    assert flagged[planted].mean() > 0.95
    assert flagged[~planted].mean() < 0.0005
