from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import conform, read, write
from meteocli.ingest import ingest
from tests import weather


def test_the_sample_data(cli):
    folder = weather.SAMPLE_DATA
    result = cli("ingest", folder / "nyc_weather_2013.csv", "--stations", folder / "nyc_stations.csv", "-o", "nyc.nc")
    assert "°F → °C" in result.err and not result.out
    with read("nyc.nc") as data:
        first = data.isel(time=0, station=0)
        assert [first.temperature, first.wind_speed, first.elevation] == pytest.approx([3.9, 4.631, 5.49], abs=1e-2)


def forecasts(step, runs=3):
    data = weather.stations(days=40, step=step).isel(time=slice(runs)).rename(time="issue_time")
    data = data.expand_dims(lead=pd.Timedelta(step) * np.arange(1, 4))
    data = data.assign(temperature_p10=data.temperature - 1, data_age=data.temperature.isel(lead=0, drop=True) * 0 + 2)
    return conform(data.assign_attrs(time_step=step))


def checked():
    data = weather.stations(days=2)
    flags = (data.temperature > 14).astype("int16")
    return data.assign(
        temperature=data.temperature.where(flags == 0), temperature_raw=data.temperature, temperature_qc=flags
    )


OURS = {
    "stations": weather.stations(days=2, gaps=0.1).assign_coords(
        station_id=("station", ["=1+1", "007", "a,b", "北京"])
    ),
    "daily": weather.stations(days=9, step="24h"),
    "checked": checked(),
    "grid": weather.grid(days=1),
    "forecasts": forecasts("1h"),
    "one forecast": forecasts("3h", runs=1),
    "daily forecasts": forecasts("24h"),
}


@pytest.mark.parametrize("ending", ["csv", "nc"])
@pytest.mark.parametrize("kind", OURS)
def test_our_own_output_comes_back_the_same(tmp_path, kind, ending):
    write(OURS[kind], tmp_path / f"out.{ending}")
    back = ingest(tmp_path / f"out.{ending}", strict=True)
    if "station" in back.dims:
        back = back.isel(station=pd.Index(back.station_id.values).get_indexer(OURS[kind].station_id.values))
    xr.testing.assert_allclose(
        *(data.drop_vars("elevation", errors="ignore") for data in (back, OURS[kind])), rtol=1e-7
    )


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--map", "temp"], 2, "COLUMN=NAME"),
        (["--map", "temp=temperature:knot"], 2, "not a unit"),
        (["--map", "tmep=temperature"], 1, "Did you mean temp"),
        (["--var", "ozone"], 1, "matches no column"),
        (["--tz", "Mars"], 2, "not a time zone"),
        (["--step", "7h"], 2, "does not fit a day"),
        (["--day-ends", "25:00"], 2, "not a time of day"),
        (["--encoding", "klingon"], 2, "not a text encoding"),
        (["--stations", "table.csv"], 1, "not a station list"),
        (["absent.csv"], 1, "does not exist"),
    ],
)
def test_mistakes_are_explained_and_leave_the_output_alone(cli, save, options, status, words):
    save("earlier", "out.nc")
    assert words in cli("ingest", save("time,temp\n2024-01-01 00:00,1\n"), *options, "-o", "out.nc", status=status).err
    assert Path("out.nc").read_text() == "earlier"
