import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from meteocli.data import new_stations
from meteocli.verify import evaluate
from meteocli.verify.rows import difference_rows
from tests.verify.forecasts import forecast


def with_errors(obs, phi, seed):
    """A forecast whose hourly errors are AR(1) with unit variance, each station a separate trial."""
    made = forecast(obs, noise=0, leads=1, issues=slice(0, -1))
    shocks = np.random.default_rng(seed).normal(size=(made.sizes["issue_time"] + 1000, 1, obs.sizes["station"]))
    return made + lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks, axis=0)[1000:]


def calm(days, stations):
    time = pd.date_range("2020-12-31T23", periods=24 * days + 1, freq="h")
    return new_stations(time, [f"S{i}" for i in range(stations)], {"temperature": np.zeros((len(time), stations))})


@pytest.mark.parametrize("phi", [0, 0.97])
def test_intervals_cover_the_truth_and_equals_seldom_have_a_winner(phi):
    obs = calm(days=90, stations=400)
    result = evaluate({"a": with_errors(obs, phi, 1), "b": with_errors(obs, phi, 2)}, obs, by=["station"])
    for score, truth in (("mae", np.sqrt(2 / np.pi)), ("rmse", 1), ("bias", 0)):
        covered = (result[f"{score}_low"] <= truth) & (truth <= result[f"{score}_high"])
        assert 0.9 <= covered.mean() <= 0.98, score
    assert 0.02 <= result.winner.any("forecast").mean() <= 0.1


def test_a_small_steady_gain_wins_although_the_intervals_overlap():
    obs = calm(days=60, stations=1)
    made = with_errors(obs, 0.97, 1)
    result = evaluate({"a": made, "b": made * 0.98, "c": made * 2}, obs, differences=True).squeeze("variable")
    assert result.winner.values.tolist() == [False, True, False]
    assert result.mae_high[1] > result.mae_low[0]
    rows = {
        (r["forecast"], r["other"]): r for r in difference_rows(result.expand_dims("variable")) if r["score"] == "rmse"
    }
    assert [row["better"] for row in rows.values()] == ["b", "a", "b"]
    assert rows["a", "c"]["difference"] == pytest.approx(-result.rmse[0].item())


def test_ties_and_short_periods_have_no_winner(obs):
    made = forecast(obs)
    assert not evaluate({"a": made, "b": made, "worse": made + 3}, obs).winner.any()
    short = evaluate({"a": made, "worse": made + 3}, obs, end="2021-03-19")
    assert short.mae_low.isnull().all() and not short.winner.any()


def test_each_month_is_resampled_within_itself(obs):
    made = forecast(obs)
    april = evaluate(made, obs.where(obs.time.dt.month == 4))
    assert evaluate(made, obs, by=["month"]).mae_high.sel(month=4).item() == pytest.approx(april.mae_high.item())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_forecast_that_blew_up_spoils_only_its_own_scores(obs):
    good, wild = forecast(obs), forecast(obs)
    wild.temperature[5] = 1e30
    result = evaluate({"good": good, "wild": wild}, obs).squeeze("variable")
    assert result.mae[0] == evaluate(good, obs).mae.item() and result.mae[1] > 1e20
    assert result.mae_low[0] < result.mae[0] < result.mae_high[0]
