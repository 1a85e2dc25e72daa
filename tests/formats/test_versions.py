"""Files that earlier versions wrote must go on meaning the same."""

import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest

from meteocli.data import read, write
from meteocli.data.flags import Flag
from meteocli.data.reading import FORMAT_VERSION
from meteocli.forecast import model_file, write_model
from tests import weather
from tests.forecast.tiny import tiny
from tests.formats.make import MODELS, TEMPERATURES, TIMES


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).with_name(str(request.param))


def test_observations(folder):
    stations, checked, grid = (read(folder / f"{name}.nc") for name in ("stations", "checked", "grid"))
    np.testing.assert_array_equal(stations.temperature, TEMPERATURES)
    assert list(stations.indexes["time"]) == list(TIMES)
    assert (stations.station_id.values.tolist(), stations.time_zone) == (["007", "东四"], "Asia/Shanghai")
    np.testing.assert_array_equal(checked.temperature, np.arange(1, 7)[:, None] + [0, 10])
    assert (checked.temperature_qc[2, 0], checked.temperature_qc[3, 1]) == (Flag.FILLED, Flag.FILLED | Flag.RANGE)
    assert grid.temperature.sel(time=TIMES[1], lat=41, lon=117) == 15


def test_forecasts(folder):
    many, one = read(folder / "forecasts.nc"), read(folder / "one_forecast.nc")
    assert many.temperature.values.tolist() == [[[5, 15]] * 2, [[6, 16]] * 2]
    assert one.temperature.values.tolist() == [[[6, 16]] * 2]
    assert list(one.indexes["issue_time"][0] + one.indexes["lead"]) == list(TIMES[-2:] + pd.Timedelta(hours=2))


def test_an_old_archive_can_be_added_to(folder, cli):
    shutil.copy(folder / "stations.nc", "archive.nc")
    Path("new.csv").write_text("time,station,temperature\n2024-03-01 14:00,007,7\n")
    cli("ingest", "new.csv", "--append", "-o", "archive.nc")
    np.testing.assert_array_equal(read("archive.nc").temperature, [*TEMPERATURES, [7, np.nan]])


@pytest.mark.parametrize("name", MODELS)
def test_an_old_model_gives_the_forecast_that_it_gave(folder, cli, name):
    cli("predict", folder / f"{name}.safetensors", folder / "recent.nc", "-o", "now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(folder / f"{name}.csv"), atol=1e-3)


def test_a_newer_format_is_refused_by_every_reader(cli, monkeypatch):
    write(weather.stations(days=3), "obs.nc")
    with netCDF4.Dataset(shutil.copy("obs.nc", "new.nc"), "a") as file:
        file.meteocli_format = FORMAT_VERSION + 1
    before = Path("new.nc").read_bytes()
    with monkeypatch.context() as later:
        later.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        write_model(tiny("climatology", weather.stations(days=3)), "new.safetensors")
    for line in (
        "qc new.nc -o a.nc",
        "ingest new.nc -o a.nc",
        "ingest obs.nc --append -o new.nc",
        "grid obs.nc --like new.nc -o a.nc",
        "predict new.safetensors obs.nc -o a.nc",
        "info new.safetensors",
    ):
        assert "written by a newer meteocli" in cli(*line.split(), status=1).err
    assert Path("new.nc").read_bytes() == before
