import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from meteocli.data import read, write
from tests import weather


@pytest.fixture(autouse=True)
def usual_places(monkeypatch, tmp_path):
    monkeypatch.delenv("METEOCLI_SETTINGS")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def obs(cli):
    write(weather.stations(days=3, count=6), "obs.nc")


def grid_shape(cli, *options):
    cli("grid", "obs.nc", "--var", "temperature", "--variogram", "linear:1,100,0", "-o", "map.nc", *options)
    with read("map.nc") as result:
        return result.temperature.shape[1:]


def test_an_option_wins_over_a_variable_and_that_over_the_file(cli, obs, monkeypatch):
    Path("meteocli.toml").write_text('shape = "3x3"')
    assert grid_shape(cli) == (3, 3)
    Path("meteocli.toml").write_text('shape = "3x3"\n[grid]\nshape = [4, 3]\nbbox = [5, 45, 8, 47]')
    assert grid_shape(cli) == (4, 3)
    assert grid_shape(cli, "--resolution", 1) == (3, 4)
    monkeypatch.setenv("METEOCLI_RESOLUTION", "0.5")
    assert grid_shape(cli) == (5, 7)
    monkeypatch.setenv("METEOCLI_GRID_SHAPE", "6x2")
    assert grid_shape(cli) == (6, 2)
    assert grid_shape(cli, "--shape", "2x5") == (2, 5)
    assert grid_shape(cli, "--like", "map.nc") == (2, 5)


def test_files_lie_beside_the_settings_and_the_zone_applies(cli):
    office = Path("config/meteocli")
    office.mkdir(parents=True)
    (office / "sites.csv").write_text("id,lat,lon\nA,31,121\n")
    (office / "meteocli.toml").write_text('stations = "sites.csv"\r\ntz = "Asia/Shanghai"\r\n', "utf-8-sig")
    Path("in.csv").write_text("time,station,temperature\n2024-01-01 08:00,A,1\n2024-01-01 09:00,A,2\n")
    assert "Asia/Shanghai: from tz in" in cli("ingest", "in.csv", "-o", "a.nc", "-v").err
    cli("--settings", "none", "ingest", "in.csv", "-o", "b.nc")
    assert (read("a.nc").lat[0], read("a.nc").indexes["time"][0].hour) == (31, 0)
    assert read("b.nc").indexes["time"][0].hour == 8


def test_qc_limits_come_from_the_settings_unless_config_is_given(cli, obs):
    Path("meteocli.toml").write_text('[qc]\nlast = "1d"\n[qc.temperature]\nmax = 10')
    Path("other.toml").write_text("[temperature]\nmax = 50")
    cli("qc", "obs.nc", "-o", "a.nc")
    cli("qc", "obs.nc", "--config", "other.toml", "-o", "b.nc")
    assert read("a.nc").sizes["time"] == 24
    assert read("a.nc").temperature.max() <= 10 < read("b.nc").temperature.max()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('station = "a.csv"', "Put it under [ingest]"),
        ('tzz = "UTC"', "Did you mean tz?"),
        ("[gird]", "Did you mean grid?"),
        ("[grid]\nresolutoin = 1", "Did you mean resolution?"),
        ("[qc]\nlsat = 1", "'lsat' is not a setting"),
        ('[qc]\nfill = "cubic"', "[qc] fill in meteocli.toml"),
        ('[qc]\noutput = "obs.nc"', "'output' is not a setting"),
        ("threads = 0", "threads in meteocli.toml"),
        ("tz = Asia/Shanghai", "not TOML"),
        ("a = " + "[" * 5000, "not TOML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_the_settings_is_named(cli, obs, text, words):
    Path("meteocli.toml").write_text(text)
    assert words in cli("qc", "obs.nc", "-o", "a.nc", status=2).err
    assert "--last" in cli("qc", "--help").out


def test_quiet_prints_only_what_needs_attention(cli, obs, monkeypatch):
    assert cli("qc", "obs.nc", "-o", "a.nc", "-q").err == cli("--quiet", "qc", "obs.nc", "-o", "a.nc").err == ""
    monkeypatch.setenv("METEOCLI_QUIET", "1")
    late = cli("predict", "persistence", "obs.nc", "--at", "2022-01-01", "--table")
    assert late.err.startswith("Warning:")
    assert "S00" in late.out
    assert "Checking took" in cli("qc", "obs.nc", "-o", "a.nc", "--verbose").err


@pytest.mark.parametrize(("hours", "status", "words"), [(1, 0, ""), (4, 1, "--max-age is 3h"), (-8, 1, "future")])
def test_max_age_refuses_stale_observations(cli, hours, status, words):
    newest = pd.Timestamp.now("UTC").tz_localize(None).floor("h") - pd.Timedelta(hours=hours)
    data = weather.stations(days=3, start=newest - pd.Timedelta(hours=67))
    data.temperature[68:] = np.nan  # rows with nothing in them are not fresh
    write(data, "obs.nc")
    assert words in cli("predict", "persistence", "obs.nc", "--max-age", "3h", "-o", "f.nc", status=status).err
    assert Path("f.nc").exists() == (not status)


def test_a_days_age_counts_from_its_end(cli):
    write(weather.stations(days=20, step="1D", start="2021-03-01"), "obs.nc")
    for at, status in (("2021-03-21T02:00", 0), ("2021-03-21T04:00", 1)):
        cli("predict", "persistence", "obs.nc", "--max-age", "3h", "--at", at, "-o", "f.nc", status=status)


@pytest.mark.parametrize(("no_color", "has_colour"), [("", True), ("1", False)])
def test_no_color_leaves_a_terminal_without_colour(no_color, has_colour):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm-256color"}
    subprocess.run([sys.executable, "-m", "meteocli", "models", "none"], stderr=theirs, env=environment, timeout=60)
    shown = os.read(ours, 10_000).decode()
    assert "Error" in shown
    assert bool(re.search(r"\x1b\[[\d;]*3\dm", shown)) == has_colour


def test_threads_reach_every_library():
    code = (
        "from meteocli.cli.app import run; run(['models', '--threads', '1'])\n"
        "import pyarrow, threadpoolctl, torch, meteocli.grid.threads as grid\n"
        "pools = [pool['num_threads'] for pool in threadpoolctl.threadpool_info()]\n"
        "assert {*pools, pyarrow.cpu_count(), torch.get_num_threads(), grid._WORKERS} == {1}"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)
