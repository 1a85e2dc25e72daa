"""Which values meet, and which cases are left out."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from meteocli.data import blocks, new_grid, new_stations
from meteocli.data.flags import Flag
from meteocli.errors import MeteoError
from meteocli.verify import evaluate, observed_for
from tests import weather
from tests.verify.forecasts import forecast, paired


def left_out(result, **where):
    return {reason: n for reason, n in result.left_out.sel(where).squeeze().to_series().items() if n}


def same_scores(a, b):
    for name in ("n", "mae", "rmse", "bias", "skill_persistence", "skill_climatology", "mae_low"):
        np.testing.assert_allclose(a[name], b[name], atol=2e-5, err_msg=name)


def test_stations_are_matched_by_identifier(obs):
    made = forecast(obs)
    same_scores(evaluate(made.isel(station=[3, 0, 2]), obs), evaluate(made, obs.isel(station=[2, 3, 0])))
    shuffled = made.isel(station=[3, 0, 2])
    np.testing.assert_array_equal(observed_for(shuffled, obs, "temperature"), paired(made, obs)[1][..., [3, 0, 2]])


def test_forecasts_are_compared_on_shared_cases_and_every_other_case_is_counted(obs):
    full = forecast(obs)
    part = forecast(obs, seed=2).isel(issue_time=slice(10, None), lead=slice(4), station=[0, 1, 2])
    part.temperature[5:9] = np.nan
    result = evaluate({"full": full, "part": part}, obs)
    f, o = (array.isel(issue_time=slice(10, None), lead=slice(4), station=[0, 1, 2]) for array in paired(full, obs))
    errors = abs(f - o).where(part.temperature.notnull())
    assert result.n.values.ravel().tolist() == [errors.count()] * 2
    assert result.mae.values[0, 0] == approx(errors.mean().item())
    assert (result.n + result.left_out.sum("reason")).values.ravel().tolist() == [full.temperature.size, errors.size]
    assert left_out(result, forecast="part")["missing"] == o[5:9].count()
    assert set(left_out(result, forecast="full")) == {"unobserved", "unshared"}


def test_flagged_and_filled_values_are_never_truth():
    obs = weather.stations()
    made = forecast(obs, noise=0, leads=1, issues=slice(400, 500))
    flags = xr.zeros_like(obs.temperature, "int16")
    flags[410, 0], flags[420, 1] = Flag.FILLED, Flag.RANGE
    checked = obs.assign(temperature=obs.temperature.where(flags == 0, 99), temperature_qc=flags)
    result = evaluate(made, checked)
    assert (result.n.item(), result.mae.item(), left_out(result)) == (398, 0, {"flagged": 2})


def test_persistence_does_not_know_a_flag_that_came_after_the_issue_time():
    values = np.zeros((72, 1), "float32")
    values[47] = 8
    obs = new_stations(pd.date_range("2021", periods=72, freq="h"), ["A"], {"temperature": values})
    spike = (obs.temperature > 0).astype("int16")
    checked = obs.assign(temperature=obs.temperature.where(spike == 0), temperature_raw=obs.temperature)
    checked = checked.assign(temperature_qc=spike * int(Flag.SPIKE), temperature_qc_delay=spike)
    skills = [
        evaluate(forecast(obs, noise=0, bias=2, leads=71 - row, issues=[row]).isel(lead=[-1]), checked)
        for row in (47, 48)
    ]
    assert skills[0].skill_persistence.item() == 1 - 2 / 8
    assert np.isnan(skills[1].skill_persistence.item())  # by then it repeats a perfect zero


def test_cases_that_any_model_was_trained_on_are_left_out(obs):
    plain, until = forecast(obs), np.datetime64("2021-03-25T04", "ns")
    trained = plain.assign_coords(trained_until=("issue_time", np.full(plain.sizes["issue_time"], until)))
    observed = paired(plain, obs)[1]
    later = observed.issue_time + observed.lead > until
    result = evaluate({"plain": plain, "trained": trained}, obs)
    assert (result.n == observed.where(later).count()).all()
    assert left_out(result, forecast="plain")["trained"] == (~later).sum() * 4
    assert evaluate(trained, obs, include_trained=True).n == observed.count()
    with pytest.raises(MeteoError, match=r"(?s)trained or tuned on.*--test-from"):
        evaluate(trained, obs, end="2021-03-20")


def test_the_period_selects_issue_times_and_a_date_takes_its_whole_day(obs):
    made = forecast(obs)
    expected = paired(made.sel(issue_time=slice("2021-03-20", "2021-03-22")), obs)[1].count()
    assert evaluate(made, obs, start="2021-03-20", end="2021-03-22").n == expected


@pytest.mark.parametrize("seed", range(4))
def test_results_do_not_depend_on_blocks_or_on_how_files_split_a_model(obs, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    made = forecast(obs, model="linear", model_id="x")
    made = made.isel(issue_time=np.flatnonzero(rng.random(made.sizes["issue_time"]) < 0.7))
    expected = evaluate(made, obs, by=["lead", "station"])
    monkeypatch.setattr(blocks, "BLOCK_VALUES", int(rng.integers(200, 900)))
    cut = int(rng.integers(20, 100))
    late = made.isel(issue_time=slice(cut - 3, None))
    pieces = [late.isel(station=[3, 1]), made.isel(issue_time=slice(cut))]
    pieces += [late.isel(station=[0, 2], lead=leads) for leads in (slice(2), slice(2, None))]
    result = evaluate(pieces, obs, by=["lead", "station"])
    assert result.forecast.values.tolist() == ["linear"]
    same_scores(result, expected)


def test_two_trainings_and_edited_copies_stay_apart(obs):
    def saved(path, part=slice(None), **options):
        made = forecast(obs, model="linear", **options).isel(issue_time=part)
        made.encoding["source"] = path
        return made

    def names(*forecasts):
        return evaluate(forecasts, obs).forecast.values.tolist()

    assert names(saved("b.nc", model_id="1"), saved("a.nc", model_id="2")) == ["linear (b)", "linear (a)"]
    assert names(saved("old/fc.nc"), saved("new/fc.nc", slice(50), bias=1)) == ["linear (old/fc)", "linear (new/fc)"]
    assert names(saved("archive.nc"), saved("latest.nc", slice(-1, None))) == ["linear"]
    assert names(forecast(obs), forecast(obs)) == ["forecast #1", "forecast #2"]


def test_each_variable_is_scored_for_the_forecasts_that_have_it(obs):
    both = forecast(obs).assign(forecast(obs, "dewpoint"))
    result = evaluate({"one": forecast(obs), "both": both}, obs, by=["station"])
    assert result.forecast.values.tolist() == ["one", "both"]
    assert (result.n.sum("station") > 0).values.tolist() == [[True, False], [True, True]]


def test_units_are_converted(obs):
    made = forecast(obs, bias=1)
    in_fahrenheit = made.assign(temperature=(made.temperature * 1.8 + 32).assign_attrs(units="degF"))
    same_scores(evaluate(in_fahrenheit, obs), evaluate(made, obs))
    depth = obs.assign(depth=obs.temperature.assign_attrs(units="cm"))
    in_metres = made.rename(temperature="depth").assign(depth=(made.temperature / 100).assign_attrs(units="m"))
    same_scores(evaluate(in_metres, depth), evaluate(made, obs))


def test_grids_and_stations_pair_either_way():
    time, lat, lon = pd.date_range("2021", periods=60, freq="h"), np.linspace(47, 45, 5), np.linspace(5, 8, 4)

    def field(lat, lon):
        return np.add.outer(np.sin(np.arange(60)), 2 * lat - lon)

    def grid(lat, lon):
        return new_grid(time, lat, lon, {"temperature": field(lat[:, None], lon)})

    sites = np.array([45.3, 46.9, 50]), np.array([7.7, 5.1, 6])
    stations = new_stations(time, ["A", "B", "outside"], {"temperature": field(*sites)}, *sites)
    finer = grid(np.linspace(44, 48, 9), np.linspace(5, 8, 7))
    for source, truth, places in (
        (grid(lat, lon), stations, 2),
        (stations, grid(lat, lon), 2),
        (grid(lat, lon), finer, 35),
    ):
        result = evaluate(forecast(source, noise=0, bias=0.5, issues=slice(50)), truth)
        assert (result.n.item(), result.rmse.item(), result.bias.item()) == approx((50 * 6 * places, 0.5, 0.5))


def test_instants_pair_across_steps_but_totals_and_means_do_not(obs, caplog):
    made = forecast(obs.isel(time=slice(None, None, 3)), noise=0, issues=slice(100, 200))
    assert evaluate(made, obs).mae == 0
    assert "steps differ: 3h for forecast, and 1h" in caplog.text
    rain = [data.rename(temperature="precipitation").drop_attrs().assign_attrs(data.attrs) for data in (made, obs)]
    with pytest.raises(MeteoError, match=r"(?s)steps differ.*--step 3h"):
        evaluate(*rain)
    with pytest.raises(MeteoError, match=r"(?s)steps differ.*--step 1d"):
        evaluate(made, obs.resample(time="1D").mean())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda obs: obs.isel(time=slice(100)), "do not overlap"),
        (lambda obs: obs.assign_coords(time=obs.time + pd.Timedelta("30min")), "No stamps coincide"),
        (lambda obs: obs.assign_coords(station_id=("station", list("abcd"))), "No station is in every file"),
        (lambda obs: obs[["dewpoint"]], "No variable is both"),
        (lambda obs: obs.where(False), "No temperature case can be scored"),
        (lambda obs: weather.grid(40).assign_coords(lon=np.arange(6.0) + 100), "different areas"),
        (forecast, "needs observations"),
    ],
)
def test_observations_that_do_not_fit_are_explained(obs, change, message):
    with pytest.raises(MeteoError, match=message):
        evaluate(forecast(obs), change(obs))
