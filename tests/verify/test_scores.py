"""Each score against the `scores` package or a hand calculation."""

import numpy as np
import pandas as pd
import pytest
import scores
import xarray as xr
from scores.spatial import fss_2d

from meteocli.data import new_grid, new_stations
from meteocli.verify import evaluate
from tests import weather
from tests.verify.forecasts import forecast, paired


def approx(expected, **tolerance):
    return pytest.approx(expected.item() if isinstance(expected, xr.DataArray) else expected, **tolerance)


def one(*arguments, **options):
    return evaluate(*arguments, **options).isel(forecast=0, variable=0)


def series(name, values, step="1h", **attrs):
    time = pd.date_range("2021-06-01", periods=len(values), freq=step)
    return new_stations(time, ["A"], {name: np.array(values, "float32")[:, None]}, **attrs)


def next_step(obs, name, values):
    """A forecast of each observation but the first, from the step before."""
    made = forecast(obs, name, leads=1, issues=slice(0, -1))
    return made.assign({name: made[name].copy(data=np.array(values, "float32").reshape(-1, 1, 1))})


@pytest.mark.parametrize("by", [(), ("lead",), ("station",), ("lead", "station")])
def test_continuous_scores(obs, by):
    made = forecast(obs, bias=0.4)
    found, (f, o) = one(made, obs, by=by), paired(made, obs)
    options = {"preserve_dims": by} if by else {}
    others = [dim for dim in f.dims if dim not in by]
    expected = {
        "n": o.count(others),
        "mae": scores.continuous.mae(f, o, **options),
        "mse": scores.continuous.mse(f, o, **options),
        "rmse": scores.continuous.rmse(f, o, **options),
        "bias": scores.continuous.additive_bias(f, o, **options),
        "correlation": scores.continuous.correlation.pearsonr(f, o, **options),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5, err_msg=name)


def test_hours_and_months_are_those_of_the_valid_time_in_the_data_s_zone(obs):
    obs = obs.assign_attrs(time_zone="Asia/Shanghai")
    made = forecast(obs)
    f, o = paired(made, obs)
    frame = abs(f - o).rename("error").to_dataframe().reset_index()
    local = frame.issue_time + frame.lead + pd.Timedelta(hours=8)
    expected = frame.groupby([local.dt.month, local.dt.hour, frame.station]).error.mean()
    np.testing.assert_allclose(one(made, obs, by=["month", "hour", "station"]).mae.values.ravel(), expected, rtol=1e-5)


def test_correlation_keeps_its_digits_far_from_zero_and_is_undefined_for_a_constant(obs):
    obs = obs.assign(pressure=(obs.temperature * 0.1 + 1010).assign_attrs(units="hPa"))
    made = forecast(obs, "pressure", noise=0.3)
    assert one(made, obs).correlation == approx(xr.corr(*paired(made, obs, "pressure")), abs=1e-5)
    assert np.isnan(one(made.assign(pressure=xr.full_like(made.pressure, 1011)), obs).correlation)


def test_shares_within_one_and_two_degrees_include_their_ends():
    obs = series("temperature", [0, 15.1, 30.1, 7.3, 7.3])
    found = one(next_step(obs, "temperature", [16.1, 32.1, 5.2, 7.3]), obs)
    assert (found.within_1, found.within_2) == (0.5, 0.75)


def test_skill_against_persistence_is_on_shared_cases_and_does_not_shrink_n():
    obs = weather.stations(days=10)
    made = forecast(obs, issues=slice(0, None))
    f, o = paired(made, obs)
    yesterday = paired(made, obs.shift(time=24))[1]
    found = one(made, obs)
    assert found.n == o.count() > yesterday.count()
    expected = 1 - abs(f - o).where(yesterday.notnull()).mean() / abs(yesterday - o).mean()
    assert found.skill_persistence == approx(expected, abs=1e-5)


def test_climatology_comes_from_before_the_verified_period(obs):
    made = forecast(obs, issues=slice(24 * 20 - 1, 24 * 30))
    means = obs.isel(time=slice(24 * 20)).groupby("time.hour").mean()
    f, o = paired(made, obs)
    climate = paired(made, means.sel(hour=obs.time.dt.hour))[1]
    assert one(made, obs).skill_climatology == approx(1 - abs(f - o).mean() / abs(climate - o).mean(), abs=1e-5)


def test_event_scores(obs):
    made = forecast(obs, bias=0.5)
    found = one(made, obs, thresholds=["temperature>=12"])
    table = scores.categorical.ThresholdEventOperator().make_contingency_manager(*paired(made, obs), event_threshold=12)
    expected = {
        "pod": table.probability_of_detection(),
        "far": table.false_alarm_ratio(),
        "ts": table.threat_score(),
        "ets": table.equitable_threat_score(),
        "frequency_bias": table.frequency_bias(),
        "base_rate": table.base_rate(),
    }
    assert {name: found[f"{name}_ge_12"].item() for name in expected} == approx(
        {k: v.item() for k, v in expected.items()}
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_tenth_of_a_millimetre_is_rain(dtype):
    obs = series("precipitation", [0, 0.1, 0.1, 0, 0.7, 0]).astype(dtype)
    made = next_step(obs, "precipitation", [0.1, 0.09, 0.1, 0.7, 0])
    found = one(made, obs)
    assert [found.pod_rain, found.far_rain, found.ts_rain] == approx([2 / 3, 1 / 3, 0.5])
    assert found.ranked_by == "rmse"
    assert one(made, obs, thresholds=["0.7"])["ts_ge_0.7"] == 1


def test_quantiles(obs):
    made = forecast(obs)
    made = made.assign(temperature_p10=made.temperature - 1, temperature_p90=made.temperature + 1.5)
    found, (f, o) = one(made, obs), paired(made, obs)
    losses = [scores.continuous.quantile_score(f + shift, o, level) for shift, level in ((-1, 0.1), (1.5, 0.9))]
    assert found.pinball == approx(np.mean(losses), rel=1e-5)
    assert found.coverage == approx(((o >= f - 1) & (o <= f + 1.5)).sum() / o.count())
    assert found.below_p10 == approx((o < f - 1).sum() / o.count())
    assert found.range_width == approx(2.5)


def test_brier_score():
    obs = series("precipitation", [0, 0.1, 0, 3, np.nan])
    made = next_step(obs, "precipitation", [1, 1, 1, 1])
    made["precipitation_probability"] = next_step(obs, "precipitation", [0.5, 0.2, 0.9, 0.3]).precipitation
    assert one(made, obs).brier == approx((0.25 + 0.04 + 0.01) / 3)


def test_wind_direction_is_scored_on_the_circle():
    obs = series("wind_direction", [0, 350, 10, 180])
    found = one(next_step(obs, "wind_direction", [10, 340, 190]), obs)
    assert [found.mae, found.bias] == approx([20, 0])
    assert "correlation" not in found


def test_ozone_s_daily_maximum_follows_local_days_and_needs_enough_hours():
    hourly = np.random.default_rng(0).uniform(20, 300, 24 * 8)
    hourly[24 * 3 : 24 * 3 + 9] = np.nan
    obs = series("ozone", hourly, time_zone="+08:00")
    made = forecast(obs, "ozone", noise=30, leads=40, issues=slice(0, 24 * 6, 24))

    def highest(day):
        means = pd.Series(day).rolling(8, min_periods=6).mean()[7:]
        return means.max() if means.count() >= 14 else np.nan

    f = np.array([highest(issue[16:40, 0]) for issue in made.ozone.values])
    o = np.array([highest(hourly[start + 17 : start + 41]) for start in range(0, 24 * 6, 24)])
    found = evaluate(made, obs).sel(variable="ozone_mda8").isel(forecast=0)
    assert found.n == 5
    assert found.mae == approx(np.nanmean(abs(f - o)), rel=1e-5)
    assert found.normalised_bias == approx(np.nansum(f - o) / np.nansum(o), rel=1e-4)


def test_cells_are_weighted_by_area():
    obs = new_grid(pd.date_range("2021", periods=3, freq="h"), [0, 60], [0, 1], {"temperature": np.zeros((3, 2, 2))})
    made = forecast(obs, noise=0, leads=1, issues=slice(2))
    made.temperature[:, :, 1] = 3
    found = one(made, obs)
    assert (found.n, found.mae) == (8, approx(1))


def test_fractions_skill_score():
    obs = weather.grid(days=3, shape=(9, 12))
    made = forecast(obs, issues=slice(0, 60, 5))
    expected = fss_2d(
        *paired(made, obs), event_threshold=10, window_size=(3, 3), spatial_dims=("lat", "lon"), zero_padding=False
    )
    assert one(made, obs, thresholds=[">10"], neighbourhood=3).fss_gt_10 == approx(expected, rel=1e-5)


def test_structural_similarity_passes_over_windows_with_gaps():
    obs = weather.grid(days=1, shape=(9, 10))
    obs.temperature[:, 0, 0] = np.nan
    made = forecast(obs, bias=1, leads=2, issues=slice(0, 3))
    found = []
    for f, o in zip(*(array.values.reshape(-1, 9, 10) for array in paired(made, obs)), strict=True):
        c1, c2 = (np.array([0.01, 0.03]) * (np.nanmax(o) - np.nanmin(o))) ** 2
        for row, column in np.ndindex(3, 4):
            a, b = (field[row : row + 7, column : column + 7].ravel() for field in (f, o))
            level = (2 * a.mean() * b.mean() + c1) / (a.mean() ** 2 + b.mean() ** 2 + c1)
            found.append(level * (2 * np.cov(a, b)[0, 1] + c2) / (a.var(ddof=1) + b.var(ddof=1) + c2))
    assert one(made, obs).ssim == approx(np.nanmean(found), rel=1e-4)
