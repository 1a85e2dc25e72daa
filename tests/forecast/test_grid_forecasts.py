"""Training and forecasting on grids, against planted answers."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from meteocli.data import new_grid, read, write
from meteocli.errors import MeteoError
from meteocli.forecast import predict, train
from meteocli.forecast.budget import Budget
from meteocli.forecast.frames import refined
from meteocli.forecast.methods import grid_network
from tests import weather
from tests.forecast.tiny import ON_GRIDS, mae, tiny, truth_for


def as_grid(step="1h", start="2021-03-01", **values):
    count, rows, columns = next(iter(values.values())).shape
    values = {name: array.astype("float32") for name, array in values.items()}
    times = pd.date_range(start, periods=count, freq=step)
    return new_grid(times, np.linspace(45, 47, rows), np.linspace(5, 8, columns), values)


def drifting(steps=400, size=(12, 16), smoothness=1.5):
    """A pattern that moves east by one cell a step."""
    strip = gaussian_filter(np.random.default_rng(0).normal(size=(size[0], size[1] + steps)), smoothness)
    return np.stack([strip[:, steps - t :][:, : size[1]] for t in range(steps)]) / strip.std()


def test_the_first_guess_follows_a_steady_wind():
    data = as_grid(temperature=drifting())
    model = tiny("simvp", data, history="2h", horizon="2h", steps=1, test_from="2021-03-15")
    errors = [
        mae(predict(m, data, start="2021-03-15", **o), data)
        for m, o in ((model, {}), ("last-value", {"horizon": "2h"}))
    ]
    assert errors[0] < 0.45 * errors[1]


@pytest.mark.parametrize("name", ON_GRIDS)
def test_a_network_learns_what_another_variable_tells_of_the_next_cell(name):
    omen = np.random.default_rng(0).normal(size=(500, 4, 4))
    data = as_grid(ozone=50 + np.roll(omen, (1, 1), (0, 2)), temperature=omen)
    options = {"targets": ["ozone"], "history": "1h", "horizon": "1h", "test_from": "2021-03-19", "steps": 90}
    model = tiny(name, data, settings={"patch": 1, "width": 16}, **options)
    inside = {"lon": slice(1, None)}
    assert mae(predict(model, data, start="2021-03-19").isel(inside), data.isel(inside), "ozone") < 0.4  # else 0.8


def test_the_sea_stays_empty_and_does_not_colour_the_coast(monkeypatch):
    monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", 15_000)  # as a large grid is cut up
    values = 10 + drifting(300, (30, 33), smoothness=12)
    values[:, :14, :11] = values[100:104] = np.nan
    data = as_grid(temperature=values)
    model = tiny("convlstm", data, history="3h", horizon="2h", steps=3)
    forecast = predict(model, data, start="2021-03-12", every="5h")
    assert model.options.coarsen == 2
    assert (forecast.temperature.isnull() == np.isnan(values[0])).all()
    assert abs(forecast.temperature - truth_for(forecast, data)).mean(("issue_time", "lead")).max() < 0.12
    present = torch.tensor([[[True, False], [True, True]]])
    torch.testing.assert_close(
        refined(torch.where(present, 3.0, 99.0), present, (4, 4))[0, 1:], torch.full((3, 4), 3.0)
    )


def test_a_coarse_network_keeps_each_cells_own_weather():
    own = np.random.default_rng(0).normal(0, 0.1, (600, 8, 8)).cumsum(0)
    data = as_grid(temperature=own)
    model = tiny("simvp", data, history="2h", horizon="1h", steps=1, settings={"coarsen": 2})
    assert mae(predict(model, data, start="2021-03-21"), data) < 0.13  # the steps alone cost 0.08, and blocks 0.8


def test_summers_give_a_season_and_no_window_joins_them():
    times = pd.date_range("2019-05-01", "2021-09-30", freq="1D")
    season = 40 * np.cos(2 * np.pi * (times.day_of_year.values - 170) / 365)
    values = (60 + season)[:, None, None] + np.random.default_rng(0).normal(size=(len(times), 2, 3))
    values[~times.month.isin(range(5, 10))] = np.nan
    data = as_grid("1D", times[0], ozone=values)
    model = tiny(
        "convlstm", data, history="5d", horizon="20d", valid_from="2020-09-01", test_from="2021-01-01", steps=1
    )
    assert mae(predict(model, data, start="2021-05-01"), data, "ozone") < 1.5  # a season unseen would cost 5

    wild = data.copy(deep=True)
    wild.ozone.loc["2020-09"] += 100
    first, second = (predict(model, version, at="2021-05-01").ozone for version in (data, wild))
    np.testing.assert_array_equal(first, second)

    in_winter = data.copy(deep=True)
    in_winter.ozone.loc["2021-01"] = 55
    assert 45 < predict(model, in_winter, at="2021-01-31").ozone.mean() < 65  # the wave alone would fall to 20


def test_a_short_record_is_ready_for_a_spell_with_a_larger_daily_cycle(monkeypatch):
    hours = np.arange(30 * 24)[:, None, None]
    slow = lfilter([0.4], [1, -0.9], np.random.default_rng(0).normal(size=(len(hours), 4, 4)), axis=0)
    data = as_grid(temperature=slow + np.where(hours < 24 * 24, 2, 5) * np.sin(2 * np.pi * hours / 24))

    def error_in_the_spell():
        model = tiny("simvp", data, test_from="2021-03-25", steps=1)
        return mae(predict(model, data, start="2021-03-27"), data)

    hedged = error_in_the_spell()
    monkeypatch.setattr(grid_network, "_HEDGED_DAYS", (1, 2))
    assert hedged < 0.7 * error_in_the_spell()


def test_a_direction_is_forecast_round_north_beside_another_target():
    noise = np.random.default_rng(0).normal(size=(300, 3, 3))
    data = as_grid(wind_direction=8 * noise % 360, temperature=5 + noise)
    forecast = predict(train("auto", data, targets=["wind_direction", "temperature"], horizon="2h", steps=2), data)
    assert abs((forecast.wind_direction + 180) % 360 - 180).max() < 15
    assert abs(forecast.temperature - 5).max() < 2


def test_auto_gives_a_range_that_holds_and_can_go_on():
    data = weather.grid(days=60)
    options = {"history": "6h", "horizon": "3h", "test_from": "2021-04-15", "steps": 3}
    model = train("auto", data, **options)
    forecast = predict(model, data, start="2021-04-15", end="2021-04-28")
    truth = truth_for(forecast, data)
    assert forecast.attrs["model"] == "auto"
    assert ((forecast.temperature_p10 < truth) & (truth < forecast.temperature_p90)).mean() == pytest.approx(
        0.8, abs=0.06
    )
    later = train("auto", data, from_model=model, steps=2)
    assert mae(predict(later, data, start="2021-04-15"), data) < 0.6


def test_scheduled_sampling_ends_within_the_run_and_its_steps_repeat_it(monkeypatch):
    ticks, shares, loop = iter(range(10**6)), [], grid_network.train_network
    monkeypatch.setattr(Budget, "elapsed", lambda self: next(ticks) / 100)

    def watched(model, network, *rest):
        def note(module, inputs):
            if module.training:
                shares.append(float(inputs[0].taught.isfinite().float().mean()))

        network.register_forward_pre_hook(note)
        loop(model, network, *rest)

    monkeypatch.setattr(grid_network, "train_network", watched)
    data, options = weather.grid(), {"history": "2h", "horizon": "2h", "settings": {"sampling": 0.5, "width": 4}}
    timed = train("convlstm", data, time_limit="1s", **options)
    assert shares[0] == 1
    assert 0 < np.mean(shares[len(shares) // 5 : len(shares) // 2]) < 1
    assert not any(shares[len(shares) // 2 + 1 :])
    np.testing.assert_equal(train("convlstm", data, steps=timed.training["steps"], **options).arrays, timed.arrays)


def test_the_paper_preset_says_its_cost_and_refuses_a_hopeless_time_limit(caplog):
    data = weather.grid(days=10, shape=(81, 81))
    with caplog.at_level(logging.INFO), pytest.raises(MeteoError, match="time limit is too short"):
        train("st-idn", data, history="6h", horizon="6h", preset="paper", time_limit="1s", device="cpu")
    assert "81 × 81 cells. A step will take about" in caplog.text
    assert "GB" in caplog.text


def test_the_papers_pipeline_runs_as_commands(cli):
    stations = weather.stations(days=25, count=12, step="3h", gaps=0.05)
    write(stations.assign(ozone=(8 * stations.temperature).assign_attrs(units="ug m-3")), "obs.nc")
    assert "meteocli grid" in cli("train", "st-idn", "obs.nc", "-o", "m.safetensors", status=1).err
    for line in (
        "qc obs.nc -o clean.nc",
        "grid clean.nc --shape 9x11 -o grid.nc",
        "train st-idn grid.nc --target ozone --history 9h --horizon 6h --test-from 2021-03-22 --steps 2 -o m",
        "predict ./m grid.nc --from 2021-03-22 -o f.nc",
    ):
        cli(*line.split())
    assert read("f.nc").ozone.dims == ("issue_time", "lead", "lat", "lon")
    assert json.loads(cli("evaluate", "f.nc", "--obs", "grid.nc", "--format", "json").out)[0]["mae"] < 8
