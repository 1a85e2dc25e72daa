import csv
import io
import json

import numpy as np
import pytest

from meteocli.data import write
from tests.verify.forecasts import forecast, paired


@pytest.fixture
def evaluate(cli, obs):
    obs = obs.assign_coords(station_id=("station", ["=1+1", "<script>", "[red]", "D"]))
    write(obs, "obs.nc")
    write(forecast(obs, model="cnn-bilstm"), "good.nc")
    write(forecast(obs, bias=2.5, seed=2), "bad.nc")
    return lambda *options, **checks: cli("evaluate", "good.nc", "bad.nc", "--obs", "obs.nc", *options, **checks)


def test_json_has_one_row_for_each_forecast_and_variable(evaluate, obs):
    good, bad = json.loads(evaluate("--format", "json").out)
    f, o = paired(forecast(obs), obs)
    assert (good["forecast"], good["variable"], good["n"], good["winner"]) == (
        "cnn-bilstm",
        "temperature",
        o.count(),
        True,
    )
    assert good["rmse"] == pytest.approx(np.sqrt(((f - o) ** 2).mean()).item())
    assert (bad["forecast"], bad["winner"], bad["left_out"]) == ("bad", False, f.size - o.count())


@pytest.mark.parametrize("options", [(), ("--by", "lead"), ("--differences",), ("--score", "rmse", "--score", "bias")])
def test_the_table_fits_80_columns(evaluate, options):
    tables = [line for line in evaluate(*options).out.splitlines() if not line.endswith(".")]
    assert "cnn-bilstm" in "".join(tables)
    assert max(map(len, tables)) <= 80


def test_the_table_marks_the_winner_and_says_what_was_left_out(evaluate):
    out = evaluate().out
    assert "cnn-bilstm *" in out and "cnn-bilstm is best" in out and "with no observation" in out


def test_groups_combine_and_names_stay_text(evaluate):
    rows = list(csv.DictReader(io.StringIO(evaluate("--by", "lead", "--by", "station", "--format", "csv").out)))
    assert len(rows) == 2 * 6 * 4
    assert [(row["lead_hours"], row["station_id"]) for row in rows[:4:2]] == [("1", "'=1+1"), ("1", "<script>")]
    assert r"| \<script\> |" in evaluate("--by", "station", "--format", "markdown").out
    assert "[red]" in evaluate("--by", "station").out


def test_fail_if_sets_the_status_after_printing(evaluate):
    evaluate("--fail-if", "mae>3", "--fail-if", "temperature:abs(bias)>=3")
    failed = evaluate("--fail-if", "MAE > 2", "--format", "json", status=1)
    assert len(json.loads(failed.out)) == 2
    assert "for bad (temperature)" in failed.err and "cnn-bilstm (" not in failed.err
    assert "ets_ge_12 is" in evaluate("--threshold", "12", "--fail-if", "ets<0.99", status=1).err
    assert "cannot be checked" in evaluate("--fail-if", "brier>1", status=1).err


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--by", "laed"), 2, "Did you mean lead?"),
        (("--fail-if", "mae"), 2, "not a condition"),
        (("--fail-if", "mea>2"), 2, "no score 'mea'"),
        (("--threshold", "wet"), 2, "not a threshold"),
        (("--threshold", "rain>1"), 1, "not both forecast and observed"),
        (("--rank-by", "bias"), 2, "cannot be ranked"),
        (("--score", "rsme"), 2, "Did you mean rmse?"),
        (("--from", "2022-01-01", "--to", "2021-01-01"), 2, "is after"),
        (("--from", "2030-01-01"), 1, "no forecast issued in that period"),
        (("--report", "obs.nc"), 2, "End the name in .html"),
        (("obs.nc",), 1, "obs.nc holds observations, not forecasts"),
    ],
)
def test_mistakes_are_explained(evaluate, options, status, message):
    assert message in evaluate(*options, status=status).err
