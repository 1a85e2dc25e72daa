import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import conform, new_grid, new_stations
from meteocli.data.sampling import at_stations

TIME = pd.date_range("2021-03-01", periods=3, freq="h")


def sites(lat, lon):
    return new_stations(TIME, [f"S{i}" for i in range(len(lat))], {"temperature": np.zeros((3, len(lat)))}, lat, lon)


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("east_only", [False, True])
def test_equals_xarray_in_any_latitude_order_and_longitude_convention(flip, east_only):
    rng = np.random.default_rng(0)
    lat, lon = np.array([40, 41, 43, 44.0]), np.arange(-3, 4.0)
    grid = new_grid(TIME, lat, lon, {"temperature": rng.normal(size=(3, 4, 7))})
    stations = sites(rng.uniform(39, 45, 60), rng.uniform(-4, 4, 60))
    expected = grid.temperature.interp(lat=stations.lat, lon=stations.lon).values
    stored = grid.isel(lat=slice(None, None, flip))
    if east_only:
        stored = stored.assign_coords(lon=lon % 360).sortby("lon")
    assert np.isnan(expected).any()
    np.testing.assert_allclose(conform(at_stations(stored, stations)).temperature, expected, atol=2e-3)


def test_a_global_grid_closes_at_its_seam():
    grid = new_grid(TIME, [0, 10], [0, 90, 180, 270], {"temperature": np.tile([0, 1, 2, 8.0], (3, 2, 1))})
    np.testing.assert_allclose(at_stations(grid, sites([5, 5], [-45, 45])).temperature[0], [4, 0.5])


def test_direction_goes_the_short_way_and_empty_cells_are_passed_over():
    values = {"wind_direction": np.tile([350, 30.0], (3, 2, 1)), "temperature": np.tile([np.nan, 4], (3, 2, 1))}
    found = at_stations(new_grid(TIME, [0, 1], [0, 1], values), sites([0.5, 0, np.nan], [0.5, 0, np.nan]))
    np.testing.assert_allclose(found.wind_direction[0], [10, 350, np.nan])
    np.testing.assert_allclose(found.temperature[0], [4, np.nan, np.nan])


def test_a_rotated_grid_gives_back_a_plane():
    y, x = np.mgrid[:12, :15] * 0.05
    lat, lon = 45 + 0.8 * y + 0.6 * x, 5 - 0.6 * y + 0.8 * x
    coords = {"time": TIME, "y": y[:, 0], "x": x[0], "lat": (("y", "x"), lat), "lon": (("y", "x"), lon)}
    grid = xr.Dataset({"temperature": (("time", "y", "x"), np.tile(2 * lat - lon, (3, 1, 1)))}, coords)
    found = at_stations(grid, sites([45.41, 45.52, 44], [5.13, 5.08, 5])).temperature[0]
    np.testing.assert_allclose(found, [85.69, 85.96, np.nan], atol=1e-3)
