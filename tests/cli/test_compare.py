import csv
import json
from pathlib import Path

import pytest

from meteocli.data import read, write
from meteocli.forecast import compare, predict, read_model
from tests import weather
from tests.forecast.tiny import mae

DATA = weather.stations(days=30, count=2, gaps=0.05)
WINDOW = ("--history", "6h", "--horizon", "3h")


@pytest.fixture
def obs(cli):
    write(DATA, "obs.nc")
    return "obs.nc"


def test_models_share_the_split_the_budget_and_the_cases(cli, obs):
    models = ("persistence", "linear", "lstm:units=4,history=3h", "mlp:dfn,width=4")
    rows = json.loads(cli("compare", obs, *models, *WINDOW, "--steps", 5, "--format", "json", "-o", "a/b").out)
    by_name = {row["forecast"]: row for row in rows}
    assert [row["mae"] for row in rows] == sorted(row["mae"] for row in rows)
    assert [by_name[name]["steps"] for name in models] == [None, None, 5, 5]
    assert len({row["n"] for row in rows}) == 1
    linear, lstm, mlp = (
        read_model(next(Path("a/b").glob(f"{name}*.safetensors"))) for name in ("linear", "lstm", "mlp")
    )
    assert linear.split == lstm.split == mlp.split
    assert linear.split["test_from"] == "2021-03-25T00:00:00"
    assert (lstm.history, mlp.history, mlp.options.layers, mlp.options.width) == (3, 6, 5, 4)
    assert by_name["linear"]["mae"] == pytest.approx(mae(predict(linear, DATA, start="2021-03-25"), DATA), rel=1e-5)
    fitted = predict(linear, DATA, start="2021-03-01", end=linear.split["valid_from"])
    assert by_name["linear"]["train_mae"] == pytest.approx(mae(fitted, DATA), rel=0.01)
    again = json.loads(cli("evaluate", *Path("a/b").glob("*.nc"), "--obs", obs, "--format", "json").out)
    assert {row["forecast"]: row["mae"] for row in again} == pytest.approx(
        {name: by_name[name]["mae"] for name in models}
    )
    with Path("a/b/scores.csv").open() as file:
        assert [row["forecast"] for row in csv.DictReader(file)] == list(by_name)


def test_one_failure_loses_no_other_result(cli, obs, monkeypatch):
    monkeypatch.setattr("meteocli.models.station.mlp.Mlp.forward", lambda self, batch: 1 / 0)
    result = cli("compare", obs, "atfsas:history=2h", "linear", "mlp", "last-value", *WINDOW, "-o", "out", status=1)
    assert [line.split()[:2] for line in result.out.splitlines()[2:]] == [
        ["1", "linear"],
        ["2", "last-value"],
        ["atfsas:history=2h", "(failed)"],
        ["mlp", "(failed)"],
    ]
    assert "at least 4 steps" in result.err
    assert "ZeroDivisionError" in Path("out/scores.csv").read_text()
    assert read("out/linear.nc").temperature.notnull().any()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["lsmt"], 2, "Did you mean lstm"),
        (["lstm:unit=3"], 2, "Did you mean units"),
        (["lstm:papr"], 2, "Did you mean paper"),
        (["--preset", "dfn"], 2, "None of these"),
        (["--steps", "3", "--time-limit", "1s"], 2, "either"),
        (["--time-limit", "soon"], 2, "soon"),
        (["--device", "gpu"], 2, "no device"),
        (["--test-from", "2030-01-01"], 1, "test period is empty"),
        (["--test-from", "2001-01-01"], 1, "nothing to train on"),
        (["--target", "ozone"], 1, "no variable"),
    ],
)
def test_a_bad_request_is_refused_before_any_training(cli, obs, arguments, status, words):
    assert words in cli("compare", obs, "linear", *arguments, "-o", "out", status=status).err
    assert not Path("out").exists()


def test_the_function_scores_each_target_and_needs_no_folder():
    scores = compare(DATA, ["last-value", "linear"], targets=["temperature", "dewpoint"], history="6h", horizon="3h")
    assert scores.train_mae.sizes == {"forecast": 2, "variable": 2}
    assert scores.attrs["failures"] == {}
    last_value, linear = scores.mae.sel(variable="temperature")
    assert linear < 0.5 * last_value
