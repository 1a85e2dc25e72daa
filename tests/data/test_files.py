import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import Blocks, conform, new_stations, read, write
from meteocli.data.netcdf import write_netcdf
from meteocli.errors import MeteoError, UsageError
from tests import weather


def forecasts(issues, source=None, start=0):
    source = weather.stations(3) if source is None else source
    rows = start + np.arange(issues)[:, None] + np.arange(1, 4)
    dims = ("issue_time", "lead", *source.temperature.dims[1:])
    times = source.time.values[start : start + issues]
    coords = {"issue_time": times, "lead": pd.to_timedelta([1, 2, 3], "h"), "trained_until": ("issue_time", times)}
    frame = source.drop_dims("time").assign_coords(coords)
    return conform(frame.assign(temperature=(dims, source.temperature.values[rows])))


KINDS = {
    "stations": lambda: weather.stations(3, gaps=0.1),
    "grid": lambda: weather.grid(2),
    "forecasts": lambda: forecasts(5),
    "one forecast": lambda: forecasts(1),
    "grid forecasts": lambda: forecasts(5, weather.grid(2)),
    "one grid forecast": lambda: forecasts(1, weather.grid(2)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_comes_back_the_same_however_it_is_blocked(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", 30)
    data = KINDS[kind]()
    write(data, tmp_path / "a.nc")
    xr.testing.assert_equal(read(tmp_path / "a.nc").drop_vars("crs", errors="ignore"), data)
    xr.testing.assert_equal(Blocks.of(data).load(), data)


def test_plain_xarray_sees_the_documented_layouts(tmp_path):
    write(forecasts(1, weather.grid(2)), tmp_path / "one.nc")
    write(forecasts(2), tmp_path / "two.nc")
    one, two = xr.load_dataset(tmp_path / "one.nc"), xr.load_dataset(tmp_path / "two.nc")
    assert one.temperature.dims == ("time", "lat", "lon")
    assert one.time.values[0] == one.issue_time.values + np.timedelta64(1, "h")
    assert one.temperature.attrs["grid_mapping"] == "crs"
    assert two.temperature.dims == ("issue_time", "lead", "station")
    assert two.lead.values[0] == np.timedelta64(1, "h")


def test_a_day_is_labelled_by_its_date_and_bounded_in_utc(tmp_path):
    days = pd.date_range("2021-03-13", periods=3)
    write(new_stations(days, ["A"], {"temperature": np.ones((3, 1))}, time_zone="America/New_York"), tmp_path / "d.nc")
    stored = xr.load_dataset(tmp_path / "d.nc")
    assert stored.time.values[1] == np.datetime64("2021-03-14")
    assert list(stored.time_bnds.values[1]) == [np.datetime64("2021-03-14T05"), np.datetime64("2021-03-15T04")]
    assert stored.temperature.cell_methods == "time: mean"


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize("kept", [0.001, 0.1, 0.5, 0.999])
def test_a_truncated_file_is_refused(classic, kept, tmp_path):
    path = tmp_path / "cut.nc"
    write_netcdf(Blocks.of(weather.grid(5)), path, classic)
    assert read(path).sizes["time"] == 120
    path.with_name("short.nc").write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(MeteoError, match="cut short"):
        read(path.with_name("short.nc"))


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    data, path = weather.stations(2), tmp_path / "a.nc"
    write(data, path)
    before, good = path.read_bytes(), Blocks.of(data)

    def fail_late(span):
        if span.start:
            raise KeyboardInterrupt
        return good.compute(span)

    with pytest.raises(KeyboardInterrupt):
        write(Blocks(good.frame, "time", 10, fail_late), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_writing_to_the_null_device_leaves_it_a_device():
    write(weather.stations(1), os.devnull)
    assert os.stat(os.devnull).st_size == 0  # noqa: PTH116


def test_other_units_are_converted_on_reading(tmp_path):
    data = new_stations(pd.date_range("2021", periods=2, freq="h"), ["A"], {"temperature": [[32.0], [212.0]]})
    data.temperature.attrs["units"] = "degF"
    data.to_netcdf(tmp_path / "f.nc")
    np.testing.assert_allclose(read(tmp_path / "f.nc").temperature[:, 0], [0, 100], atol=1e-9)


def test_csv_is_long_and_formulas_stay_text(tmp_path):
    time = pd.date_range("2021", periods=2, freq="h")
    data = new_stations(time, ["=1+1", "007"], {"temperature": np.float32([[1.1, np.nan], [2, 3]])}, [1, 2], [3, 4])
    write(data, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "time,station_id,lat,lon,temperature",
        "2021-01-01T00:00:00Z,'=1+1,1,3,1.1",
        "2021-01-01T01:00:00Z,'=1+1,1,3,2",
        "2021-01-01T01:00:00Z,007,2,4,3",
    ]
    write(forecasts(2), tmp_path / "f.csv")
    table = pd.read_csv(tmp_path / "f.csv")
    assert list(table) == ["issue_time", "valid_time", "lead_hours", "station_id", "lat", "lon", "temperature"]
    np.testing.assert_allclose(table.temperature, forecasts(2).temperature.values.ravel(), rtol=1e-6)


def test_appending_joins_times_and_stations_and_is_idempotent(tmp_path):
    data, path = weather.stations(3), tmp_path / "archive.nc"
    write(data.isel(time=slice(24), station=[0, 1, 2]), path, append=True)
    write(data.isel(time=slice(48, None), station=[3, 1]), path, append=True)
    before = path.read_bytes()
    write(data.isel(time=slice(48, None), station=[3, 1]), path, append=True)
    assert path.read_bytes() == before
    expected = data.copy(deep=True)
    for array in expected.data_vars.values():
        array[24:48] = array[:24, 3] = array[48:, [0, 2]] = np.nan
    xr.testing.assert_equal(read(path), expected)


def test_forecasts_append_along_issue_time(tmp_path):
    for start in (1, 0, 2):
        write(forecasts(1, start=start), tmp_path / "f.nc", append=True)
    xr.testing.assert_equal(read(tmp_path / "f.nc"), forecasts(3))


def test_appending_something_else_is_refused(tmp_path):
    write(weather.stations(2), tmp_path / "a.nc")
    with pytest.raises(MeteoError, match="step of 1h"):
        write(weather.stations(2, step="3h"), tmp_path / "a.nc", append=True)
    with pytest.raises(MeteoError, match="not station forecasts"):
        write(forecasts(1), tmp_path / "a.nc", append=True)
    with pytest.raises(UsageError, match="netCDF archive"):
        write(weather.stations(2), tmp_path / "a.csv", append=True)


def test_any_station_name_survives_and_a_file_can_be_opened_again_and_again(tmp_path):
    data = new_stations(pd.date_range("2021", periods=2, freq="h"), ["东四", "007"], {"temperature": np.ones((2, 2))})
    write(data.assign_coords(station_name=("station", ["", "São João"])), tmp_path / "a.nc")
    kept_open = read(tmp_path / "a.nc")
    for _ in range(3):
        with read(tmp_path / "a.nc") as again:
            assert again.station_id.values.tolist() == ["东四", "007"]
            assert again.station_name.values.tolist() == ["", "São João"]
    assert kept_open.temperature.sum() == 4
