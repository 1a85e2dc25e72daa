from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import read, write
from meteocli.data.flags import Flag
from meteocli.qc import qc
from tests import weather
from tests.qc.helpers import where


@pytest.fixture
def obs(cli):
    data = weather.stations().assign_coords(station_id=("station", ["007", "=A1", "C", "D"]))
    data.temperature[100, 0] = -99
    data.temperature[-10, 1] += 5
    write(data.assign_attrs(history="made up", time_zone="Asia/Shanghai"), "obs.nc")
    return data


def test_the_command_writes_what_the_function_gives(cli, obs):
    run = cli("qc", "obs.nc", "--fill", "linear", "-o", "clean.nc")
    with read("clean.nc") as clean:
        xr.testing.assert_equal(clean, qc(obs, fill="linear"))
        assert clean.attrs["history"].startswith("made up\n")
        assert clean.attrs["time_zone"] == "Asia/Shanghai"
    lines = [line.split() for line in run.err.splitlines()]
    assert ["007", "temperature", "960", "1", "0.104", "range", "1"] in lines
    assert not run.out


def test_checking_a_file_in_place_twice(cli, obs):
    for _ in range(2):
        cli("qc", "obs.nc", "-o", "obs.nc")
    with read("obs.nc") as twice:
        xr.testing.assert_equal(twice, qc(obs))


def test_the_list_of_flags(cli, obs):
    cli("qc", "obs.nc", "-o", "flags.csv")
    listed = pd.read_csv("flags.csv", dtype={"station_id": str})
    assert listed[["time", "station_id", "variable", "checks"]].values.tolist() == [
        ["2021-03-05T04:00:00Z", "007", "temperature", "range"],
        ["2021-04-09T14:00:00Z", "'=A1", "temperature", "spike"],
    ]
    assert listed["value"][0] == -99


def test_a_list_of_no_flags_has_a_header(cli):
    write(weather.grid(), "grid.nc")
    cli("qc", "grid.nc", "-o", "flags.csv")
    assert Path("flags.csv").read_text() == "time,lat,lon,variable,value,checks\n"


def test_another_csv_holds_the_checked_data(cli, obs):
    cli("qc", "obs.nc", "-o", "clean.csv")
    table = pd.read_csv("clean.csv")
    assert (len(table), table["temperature"].isna().sum()) == (obs.temperature.size, 2)


@pytest.mark.parametrize(("last", "steps"), [("1d", 24), ("90min", 2), ("1h", 1), ("1000d", 960)])
def test_last_keeps_the_end_and_learns_from_before_it(obs, last, steps):
    xr.testing.assert_equal(qc(obs, last=last), qc(obs).isel(time=slice(-steps, None)))


def test_checking_the_last_days_again_keeps_what_only_their_past_showed(cli):
    data = weather.stations(days=40, count=1)[["temperature"]]
    data.temperature[800:] = data.temperature[800:] * 1.8 + 32
    write(data, "obs.nc")
    cli("qc", "obs.nc", "--last", "2d", "-o", "once.nc")
    cli("qc", "once.nc", "-o", "twice.nc")
    cli("qc", "twice.nc", "--last", "1d", "-o", "thrice.nc")
    with read("once.nc") as once, read("twice.nc") as twice, read("thrice.nc") as thrice:
        assert len(where(once, flag=Flag.UNIT)) == 48
        xr.testing.assert_equal(twice, once)
        xr.testing.assert_equal(thrice, once.isel(time=slice(24, None)))
        # Other settings, or mended values, are judged afresh.
        assert not where(qc(once, config={"skip": ["unit"]}), flag=Flag.UNIT)
        assert not where(qc(once.assign(temperature_raw=(once.temperature_raw - 32) / 1.8)))


def test_last_reads_no_distant_past():
    class Archive(xr.backends.BackendArray):
        def __getitem__(self, key):
            assert key.tuple[0].start >= 300 * 8
            return values[key.tuple]

    data, archive = weather.stations(days=400, step="3h")[["temperature"]], Archive()
    values = data.temperature.values
    archive.shape, archive.dtype = values.shape, values.dtype
    data["temperature"] = xr.Variable(data.temperature.dims, xr.core.indexing.LazilyIndexedArray(archive))
    np.testing.assert_array_equal(qc(data, last="10d").temperature, values[-80:])


def test_a_config_overrides_limits(cli, obs):
    Path("qc.toml").write_text('skip = ["spike"]\n[temperature]\nmin = -100\nskip = ["step", "boxplot", "neighbour"]\n')
    cli("qc", "obs.nc", "--config", "qc.toml", "-o", "clean.nc")
    with read("clean.nc") as clean:
        assert where(clean) == where(clean, flag=Flag.SPIKE) == {(100, 0), (950, 1)}


@pytest.mark.parametrize(("key", "flag"), [("step", Flag.STEP), ("spike", Flag.SPIKE), ("neighbour", Flag.NEIGHBOUR)])
def test_a_given_limit_is_used_as_it_stands(obs, key, flag):
    assert where(qc(obs, config={"temperature": {key: 3.5}}), flag=flag) == {(950, 1)}
    assert not where(qc(obs, config={"temperature": {key: 7}}), flag=flag)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[temperature]\nmaxx = 4", "Did you mean max?"),
        ("[temprature]\nmax = 4", "Did you mean temperature?"),
        ('skip = ["spikes"]', "Did you mean spike?"),
        ('[temperature]\nmax = "hot"', "Give a number"),
        ("[temperature]\nmin = 5\nmax = 4", "above its max"),
        ("step = -1", "above 0"),
        ("stuck = 12", '"12h"'),
        ("boxplot = true", "seasonal"),
        ("max: 4", "is not TOML"),
    ],
)
def test_a_bad_config_is_explained(cli, obs, text, message):
    Path("qc.toml").write_text(text)
    assert message in cli("qc", "obs.nc", "--config", "qc.toml", "-o", "clean.nc", status=2).err
    assert not Path("clean.nc").exists()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--fit-until", "2020-01-01"], 1, "starts at 2021-03-01"),
        (["--last", "soon"], 2, "not a length of time"),
        (["--max-gap", "6h"], 2, "--fill"),
        (["--config", "absent.toml"], 1, "does not exist"),
    ],
)
def test_bad_options_are_explained(cli, obs, options, status, message):
    assert message in cli("qc", "obs.nc", *options, "-o", "clean.nc", status=status).err
