import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.errors import MeteoError
from meteocli.ingest import ingest
from tests.ingest.series import NAN, stamps

TIMES = pd.date_range("2024-01-01", periods=3, freq="h")
KELVIN = {"units": "K", "standard_name": "air_temperature"}
SITES = {
    "name": ("site", np.array([b"01", b"02"]), {"cf_role": "timeseries_id"}),
    "y": ("site", [10.0, 11.0], {"units": "degrees_north"}),
    "x": ("site", [350.0, 351.0], {"units": "degrees_east"}),
}
FLAT = {"air": ("obs", np.array([1, 2, 3, 4, 6]) + 273.15, KELVIN), "t": ("obs", TIMES[[0, 1, 2, 0, 2]])}
LAYOUTS = {
    "orthogonal": {"air": (("site", "t"), np.array([[1, 2, 3], [4, NAN, 6]]) + 273.15, KELVIN), "t": TIMES},
    "incomplete": {
        "air": (("site", "obs"), np.array([[1, 2, 3], [4, 6, NAN]]) + 273.15, KELVIN),
        "t": (("site", "obs"), [TIMES.values, [*TIMES.values[[0, 2]], np.datetime64("NaT", "ns")]]),
    },
    "contiguous": FLAT | {"row_size": ("site", [3, 2], {"sample_dimension": "obs"})},
    "indexed": FLAT | {"which": ("obs", [0, 0, 0, 1, 1], {"instance_dimension": "site"})},
}


@pytest.fixture
def through(tmp_path):
    def run(data, encoding=None, **options):
        data.to_netcdf(tmp_path / "in.nc", encoding=encoding)
        return ingest(tmp_path / "in.nc", **options)

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_cf_station_layout(through, layout):
    data = through(xr.Dataset(LAYOUTS[layout] | SITES))
    assert (data.station_id.values.tolist(), data.lon.values.tolist()) == (["01", "02"], [-10, -9])
    assert list(data.data_vars) == ["temperature"]
    np.testing.assert_allclose(data.temperature.T, [[1, 2, 3], [4, NAN, 6]])
    assert data.temperature.dtype == np.float64


def test_a_single_packed_series_with_bounds_is_stamped_at_each_end(through):
    bounds = np.stack([TIMES, TIMES + pd.Timedelta("1h")], axis=1)
    source = xr.Dataset({"rain": ("time", [0.1, NAN, 2.5], {"units": "kg m-2"}), "tb": (("time", "nv"), bounds)})
    source = source.assign_coords(time=("time", TIMES, {"bounds": "tb"}), lat=50.0, lon=8.0, station_id="X")
    packing = {"dtype": "int16", "scale_factor": 0.1, "_FillValue": -32768}
    data = through(source, {"rain": packing, "time": {"units": "hours since 2024-01-01"}})
    assert (stamps(data)[0], data.station_id.item(), data.precipitation.dtype) == ("2024-01-01T01:00", "X", np.float32)
    np.testing.assert_allclose(data.precipitation[:, 0], [0.1, NAN, 2.5])


def era5(times, **fields):
    shape = (len(times), 2, 4)
    arrays = {
        name: (("valid_time", "latitude", "longitude"), np.broadcast_to(values, shape).astype("f4"), {"units": unit})
        for name, (values, unit) in fields.items()
    }
    return xr.Dataset(arrays, {"valid_time": times, "latitude": [51.0, 50.0], "longitude": [0.0, 90, 180, 270]})


def test_era5(through):
    t2m = 273.15 + np.array([[10, 11, 12, 13], [0, 1, 2, 3]])
    rain = np.array([0.002, 0.001, 0.003])[:, None, None]
    data = through(
        era5(TIMES, t2m=(t2m, "K"), tp=(rain, "m"), u10=(-3, "m s**-1"), v10=(0, "m s**-1"), sp=(99999, "Pa"))
    )
    assert (data.lat.values.tolist(), data.lon.values.tolist()) == ([50, 51], [-180, -90, 0, 90])
    np.testing.assert_allclose(data.temperature[0], [[2, 3, 0, 1], [12, 13, 10, 11]], atol=1e-4)
    np.testing.assert_allclose(data.precipitation[:, 0, 0], [2, 1, 3], atol=1e-5)
    first = data.isel(time=0, lat=0, lon=0)
    assert [first.wind_speed, first.wind_direction, first.pressure] == pytest.approx([3, 90, 999.99])


def test_era5_land_rain_adds_up_through_the_day(through):
    hourly = np.random.default_rng(0).exponential(1, (2, 24))
    total = hourly.cumsum(axis=1).reshape(-1, 1, 1) / 1000
    data = through(era5(pd.date_range("2024-01-01 01:00", periods=48, freq="h"), tp=(total, "m")))
    np.testing.assert_allclose(data.precipitation[:, 0, 0], hourly.ravel(), atol=1e-4)


def test_runs_with_leads_are_forecasts(through):
    leads = np.arange(49)
    dims, hours = ("time", "step", "lat", "lon"), np.ones((2, 1, 2, 2)) * leads[:, None, None]
    source = xr.Dataset(
        {"tp": (dims, hours / 1000, {"units": "m"}), "t2m": (dims, hours + 273.15, {"units": "K"})},
        {"time": pd.date_range("2024-01-01", periods=2), "step": ("step", leads, {"units": "hours"})},
    ).assign_coords(lat=[1, 2], lon=[3, 4])
    data = through(source).isel(lat=0, lon=0)
    assert (data.sizes["issue_time"], data.time_step) == (2, "1h")
    np.testing.assert_allclose(data.precipitation[1, 1:], 1, atol=1e-6)
    np.testing.assert_allclose(data.temperature[0], leads, atol=1e-6)
    daily = through(source, step="1d").isel(lat=0, lon=0).sel(issue_time="2024-01-02", lead="1D")
    assert [daily.precipitation.item(), daily.temperature.item()] == pytest.approx([24, 35.5])


def test_grib_forecasts_and_a_cut_file(tmp_path):
    eccodes = pytest.importorskip("eccodes")
    path = tmp_path / "run.grib2"
    with path.open("wb") as file:
        for hours in (6, 12):
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            eccodes.codes_set_key_vals(message, {"dataDate": 20240101, "dataTime": 0, "shortName": "2t", "step": hours})
            eccodes.codes_set_values(message, np.full(eccodes.codes_get_size(message, "values"), 273.15 + hours))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    data = ingest(path)
    assert stamps(data, "issue_time") == ["2024-01-01T00:00"]
    np.testing.assert_allclose(data.temperature.sel(lead=["6h", "12h"])[0, :, 0, 0], [6, 12], atol=1e-3)
    assert [file.name for file in tmp_path.iterdir()] == ["run.grib2"]
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(MeteoError, match="cut short"):
        ingest(path)
