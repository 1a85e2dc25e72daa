import numpy as np
import pandas as pd
import pytest
from scipy.linalg import lstsq

from meteocli.data import new_stations, write
from meteocli.data.persistence import carry_forward
from meteocli.forecast import predict, train
from meteocli.forecast.climate import climate_at, fit_climate
from tests import weather
from tests.forecast.tiny import mae


def series(values, step="1h", name="temperature", **attrs):
    time = pd.date_range("2021-01-01", periods=len(values), freq=step)
    return new_stations(time, ["A"], {name: np.float32(values)[:, None]}, **attrs)


def test_persistence_repeats_the_last_day_and_reaches_back_over_a_gap():
    values = np.arange(12.0)
    values[9] = np.nan
    forecast = predict("persistence", series(values, "6h"), horizon="36h")
    assert forecast.temperature.values.ravel().tolist() == [8, 5, 10, 11, 8, 5]
    assert forecast.issue_time.values[0] == np.datetime64("2021-01-03T18")
    assert forecast.lead.values[0] == np.timedelta64(6, "h")


def test_the_issue_time_is_the_newest_observation_not_the_last_stamp():
    forecast = predict("last-value", series([1, 2, 3, np.nan, np.nan]), horizon="2h")
    assert forecast.issue_time.values[0] == np.datetime64("2021-01-01T02")
    assert forecast.temperature.values.ravel().tolist() == [3, 3]


def test_from_issues_at_every_observed_step_and_every_counts_from_it():
    data = series([1, 2, np.nan, 4, 5, 6, 7, 8])
    assert predict("last-value", data, start="2021-01-01T01:00").temperature[:, 0, 0].values.tolist() == [
        2,
        4,
        5,
        6,
        7,
        8,
    ]
    every = predict("last-value", data, start="2020-12-31T23:00", end="2021-01-01T05:00", every="2h")
    assert every.temperature[:, 0, 0].values.tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("at", "used"), [("2021-01-03", 3), ("2021-01-03T12:00", 2), ("2021-01-03T15:59", 2), ("2021-01-03T16:00", 3)]
)
def test_a_daily_mean_is_not_used_before_its_day_ends(at, used):
    data = series([1, 2, 3, 4], "1D", time_zone="Asia/Shanghai")
    assert predict("last-value", data, at=at).temperature.values.flat[0] == used


def test_climatology_recovers_planted_cycles():
    time = pd.date_range("2021-01-01", periods=3 * 2922, freq="3h")
    cycles = 10 - 8 * np.cos(2 * np.pi * time.day_of_year / 365.25) + 4 * np.sin(2 * np.pi * time.hour / 24)
    data = series(cycles + np.random.default_rng(0).normal(size=len(time)), "3h")
    forecast = predict(train("climatology", data, test_from="2023-01-01"), data, at="2023-07-01T00:00")
    np.testing.assert_allclose(forecast.temperature.values.ravel(), cycles[time > "2023-07-01"][:8], atol=0.25)


def test_a_short_record_borrows_its_seasons_from_the_other_stations():
    time = pd.date_range("2020-01-01", periods=1100).values.astype("M8[ns]")
    seasons = -10 * np.cos(2 * np.pi * np.arange(1100) / 365.25)
    values = np.float32(np.stack([seasons, seasons + 3], axis=1))
    values[40:, 1] = np.nan
    climate = climate_at(time, fit_climate(time, values, 1, np.array([1, 0])), 1)
    np.testing.assert_allclose(climate[:, 1], seasons + 3, atol=0.1)


def test_the_climatology_of_a_direction_crosses_north():
    data = series([350, 10] * 200, name="wind_direction")
    direction = predict(train("climatology", data), data).wind_direction.values
    assert np.minimum(direction, 360 - direction).max() < 1


def test_linear_is_as_good_as_least_squares_on_an_autoregression():
    rng, values = np.random.default_rng(0), np.zeros(12_000)  # over a year, so that its mean counts as known
    for t in range(2, len(values)):
        values[t] = 1.5 * values[t - 1] - 0.8 * values[t - 2] + rng.normal()
    data = series(values)
    model = train("linear", data, history="4h", horizon="1h")
    lags = np.stack([values[1:-1], values[:-2]], axis=1)
    best = lags[-500:] @ lstsq(lags, values[2:])[0]
    ours = predict(model, data, start=data.time.values[-501]).temperature.values.ravel()[:-1]
    assert np.abs(ours - best).mean() < 0.12


@pytest.mark.parametrize("seed", range(5))
def test_carrying_forward_equals_pandas(seed):
    rng = np.random.default_rng(seed)
    values, limit = np.where(rng.random((80, 3)) < 0.7, np.nan, rng.normal(size=(80, 3))), int(rng.integers(1, 12))
    np.testing.assert_array_equal(carry_forward(values, limit), pd.DataFrame(values).ffill(limit=limit))


def test_gaps_do_not_mislead_the_ridges_choice_of_penalty():
    data = weather.stations(days=30, count=2)
    gapped = data.copy(deep=True)
    gapped.temperature.values[np.random.default_rng(0).random(data.temperature.shape) < 0.5] = np.nan
    errors = [
        mae(predict(train("linear", part, test_from="2021-03-22"), data, start="2021-03-22"), data)
        for part in (data, gapped)
    ]
    assert errors[1] < 1.2 * errors[0]


def test_the_table_heads_a_total_with_its_hours_and_draws_no_course_too_small_to_read(cli):
    time = pd.date_range("2021-03-01", periods=47, freq="h")
    values = {"precipitation": np.ones((47, 1)), "temperature": 5 + np.arange(47)[:, None] / 1e4}
    write(new_stations(time, "A", values), "obs.nc")
    arguments = ("predict", "persistence", "obs.nc", "--horizon", "4h", "--table")
    assert "Tue 02 22–24h  Wed 03 00–02h" in cli(*arguments, "--target", "precipitation").out
    assert "▁▁▁▁" in cli(*arguments).out
