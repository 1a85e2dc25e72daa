"""What trips up kriging tools."""

import numpy as np
import pytest
import xarray as xr

from meteocli.data.geo import distance_km
from meteocli.errors import MeteoError
from meteocli.grid import grid
from tests.grid.networks import BOX, GIVEN, build, network, places, pykrige

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ANY_VARIOGRAM = pytest.mark.parametrize("variogram", [None, "spherical:4,300,0"])


@ANY_VARIOGRAM
def test_two_stations_at_one_place_count_as_their_mean(variogram):
    data = network(20, frames=3)
    data.lat[1], data.lon[1] = data.lat[0], data.lon[0] - 360
    data.temperature[2, 0] = np.nan
    result = grid(data, like=places(data)[:1], variogram=variogram, dem="none")
    np.testing.assert_allclose(result.temperature[:, 0], data.temperature[:, :2].mean("station"))


@ANY_VARIOGRAM
@pytest.mark.parametrize("name, value", [("precipitation", 0), ("relative_humidity", 100), ("temperature", 3.3)])
@pytest.mark.parametrize("frames", [slice(None), slice(1)])
def test_a_constant_field_stays_constant(variogram, name, value, frames):
    data = network(lapse=-6, name=name)
    data[name][frames] = value
    result = grid(data, shape=(6, 6), variogram=variogram, variance=True).isel(time=0)
    assert (result[name] == value).all()
    assert (result[f"{name}_variance"] >= 0).all()


@ANY_VARIOGRAM
def test_frames_with_two_stations_or_one_or_none(variogram):
    data = network()
    data.temperature[0, 2:], data.temperature[1, 1:], data.temperature[2] = np.nan, np.nan, np.nan
    result = grid(data, shape=(9, 9), variogram=variogram, variance=True, max_distance=np.inf)
    two = data.temperature[0]
    assert two.min() - 1 < result.temperature[0].min() < result.temperature[0].max() < two.max() + 1
    np.testing.assert_allclose(result.temperature[1], data.temperature[1, 0])
    assert result.temperature[2].isnull().all()
    assert (result.temperature_variance.notnull() == result.temperature.notnull()).all()


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("frames", [1, 60])
def test_a_tiny_network_is_mapped(count, frames):
    data = network(count, frames)
    result = grid(data, variance=True, dem="none")
    np.testing.assert_allclose(result.temperature.mean(["lat", "lon"]), data.temperature.mean("station"), atol=2)


def test_a_few_stations_on_a_plain_do_not_set_the_lapse_rate():
    data = build([46, 46.1, 46.2], [7, 7.2, 7], [400, 402, 405], temperature=[[10, 11, 12.5], [11, 12, 13.6]])
    summit = places(build([46.1], [7.1], [1400], temperature=[[0]]))
    assert 3 < grid(data, like=summit).temperature[0, 0] < 13


def test_no_values_or_no_positions_are_refused():
    with pytest.raises(MeteoError, match="No station with a position has a usable value of temperature"):
        grid(network(gaps=1))
    with pytest.raises(MeteoError, match="--stations"):
        grid(build([np.nan], [np.nan], temperature=[[1]]))


def test_the_180th_meridian_is_no_edge():
    data = network(box=(-2, -20, 2, -17))
    moved = data.assign_coords(lon=(data.lon + 360) % 360 - 180)
    here, there = (grid(part, resolution=0.5, dem="none") for part in (data, moved))
    np.testing.assert_allclose(there.lon, here.lon + 180)
    np.testing.assert_allclose(there.temperature, here.temperature, atol=1e-6)
    assert list(grid(moved, bbox="179,-19,-179,-18", resolution=1).lon) == [179, 180, 181]


def test_around_the_pole():
    data = network(box=(-180, 84, 180, 90))
    result = grid(data, resolution=2, variogram=GIVEN, dem="none", max_distance=np.inf)
    expected = pykrige(data, 0).execute("grid", result.lon.values, result.lat.values)[0]
    np.testing.assert_allclose(result.temperature[0], expected, atol=1e-8)
    assert result.lat[-1] == 90
    assert result.temperature[0, -1].std() < 1e-9


def test_swapped_latitude_and_longitude_are_named(caplog):
    with pytest.raises(MeteoError, match="swapped"):
        grid(build([116, 117], [39, 40], temperature=[[1, 2]]))
    with pytest.raises(MeteoError, match="swapped"):
        grid(network(), bbox="45,5,48,9")
    # Belo Horizonte, Brasília, São Paulo, Rio de Janeiro and Curitiba
    lat, lon = [-19.9, -15.8, -23.5, -22.9, -25.4], [-43.9, -47.9, -46.6, -43.2, -49.3]
    for position, warned in (((lat, lon), False), ((lon, lat), True)):
        grid(build(*position, [850, 1160, 780, 10, 930], temperature=[[1, 2, 3, 4, 5]]), shape=(3, 3))
        assert ("swapped" in caplog.text) == warned


@pytest.mark.parametrize("range_km", [80, 400])
def test_a_gaussian_variogram_with_no_nugget_does_not_blow_up(caplog, range_km):
    data = network(120, gaps=0.1)
    options = {"shape": (15, 15), "variogram": f"gaussian:4,{range_km},0", "variance": True}
    result = grid(data, **options)
    assert "unstable" in caplog.text
    assert data.temperature.min() - 2 < result.temperature.min() < result.temperature.max() < data.temperature.max() + 2
    xr.testing.assert_allclose(result, grid(data, engine="pykrige", **options), rtol=0, atol=1e-6)


def test_where_half_the_network_is_missing_the_map_is_too():
    data = network(200, frames=3)
    data.temperature[1, data.lon.values > 7] = np.nan
    result = grid(data, bbox=BOX, shape=(10, 17), variogram=GIVEN)
    assert result.temperature[0].notnull().all()
    assert result.temperature[1].sel(lon=slice(8.25, None)).isnull().all()
    west = result.temperature[1].sel(lon=slice(7))
    np.testing.assert_allclose(west, pykrige(data, 1).execute("grid", west.lon.values, west.lat.values)[0], atol=1e-8)


def test_cells_beyond_max_distance_are_empty():
    data = network(10, frames=1)
    result = grid(data, bbox="3,43,11,50", shape=(20, 20), max_distance=80)
    km = xr.apply_ufunc(distance_km, result.lat, result.lon, data.lat.variable, data.lon.variable).min("station")
    assert (result.temperature[0].notnull() == (km <= 80)).all()


@pytest.mark.parametrize("seed", range(12))
def test_variances_are_never_negative_and_maps_never_wild(seed):
    rng = np.random.default_rng(seed)
    side = 10 ** rng.uniform(-2, 1.9)
    data = network(rng.integers(2, 40), 4, rng.uniform(0, 0.6), -6, (0, 0, 2 * side, side), seed)
    variogram = [None, "gaussian", "power", "linear:1,100,0", "gaussian:1,5000,0", "spherical:1,50,0"][seed % 6]
    result = grid(data, like=places(data).assign(lat=data.lat + 1e-7 * (seed % 2)), variogram=variogram, variance=True)
    assert result.temperature_variance.min() >= 0
    assert abs(result.temperature - 10).max() < 30
