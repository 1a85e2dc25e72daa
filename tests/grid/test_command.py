import json

import numpy as np
import pytest
import rasterio
import xarray as xr
from pyproj import Transformer
from rasterio.transform import from_origin

from meteocli.data import read, write
from meteocli.grid import grid
from tests.grid.networks import BOX, build, forecasts, hill, hill_terrain, network

SQUARE = [[6, 46], [8, 46], [8, 47], [6, 47], [6, 46]]
HOLE = [[6.9, 46.4], [7.1, 46.4], [7.1, 46.6], [6.9, 46.6], [6.9, 46.4]]


@pytest.fixture(autouse=True)
def stations(cli):
    """A temperature that is a plane less 5 K per km of a known hill."""
    places = network(60)
    lat, lon = places.lat.values, places.lon.values
    values = [planted(lat, lon, hour) for hour in range(3)]
    write(build(lat, lon, hill(lat, lon), temperature=values), "obs.nc")


def planted(lat, lon, hour=0):
    return 20 + hour - (lat - 46) + 0.3 * (lon - 7) - 0.005 * hill(lat, lon)


def test_the_default_map_is_modest_and_records_its_making(cli):
    said = cli("grid", "obs.nc", "-o", "map.nc")
    result, data = read("map.nc"), read("obs.nc")
    assert (said.out, result.temperature.shape) == ("", (3, 61, 80))
    assert "meteocli grid obs.nc" in result.history
    np.testing.assert_allclose(np.sort(result.station_lat), np.sort(data.lat))
    assert result.temperature.variogram in said.err


def test_a_long_archive_gets_a_coarser_default(monkeypatch):
    monkeypatch.setattr("meteocli.grid.mapping.USUAL_BYTES", 40_000)
    assert 10_000 < grid(read("obs.nc")).temperature.nbytes < 40_000


def test_float32_stays_float32():
    assert grid(read("obs.nc").astype("float32"), shape=(3, 3)).temperature.dtype == np.float32


def write_projected_dem(path):
    x, y = np.meshgrid(3.9e6 + 1000 * (np.arange(420) + 0.5), 2.8e6 - 1000 * (np.arange(400) + 0.5))
    lon, lat = Transformer.from_crs(3035, 4326, always_xy=True).transform(x, y)
    with rasterio.open(
        path, "w", "GTiff", 420, 400, 1, "EPSG:3035", from_origin(3.9e6, 2.8e6, 1000, 1000), "int16"
    ) as file:
        file.write(hill(lat, lon).round(), 1)


@pytest.mark.parametrize("dem", ["dem.nc", "dem.tif", "projected.nc"])
def test_a_finer_terrain_in_any_projection_shapes_the_map(cli, dem, monkeypatch):
    monkeypatch.setattr("meteocli.grid.terrain.TILE", 100)
    hill_terrain().to_netcdf("dem.nc")
    write_projected_dem("dem.tif")
    if dem == "projected.nc":
        xr.open_dataset("dem.tif", engine="rasterio", mask_and_scale=False).to_netcdf(dem)
    cli("grid", "obs.nc", "--dem", dem, "--bbox", "5.5,45.5,8.5,47.5", "--resolution", 0.1, "-o", "map.nc")
    result = read("map.nc")
    np.testing.assert_allclose(result.temperature[0], planted(result.lat, result.lon), atol=0.15)


def test_the_built_in_terrain_fills_what_the_file_lacks(cli):
    hill_terrain().sel(lon=slice(7)).to_netcdf("dem.nc")
    assert "built-in terrain" in cli("grid", "obs.nc", "--dem", "dem.nc", "--shape", "9x9", "-o", "map.nc").err
    assert read("map.nc").temperature.notnull().all()


def test_the_built_in_terrain_knows_the_alps_from_the_rhine(cli, tmp_path):
    (tmp_path / "places.csv").write_text("station_id,lat,lon\nJungfrau,46.54,7.96\nBasel,47.56,7.59\nLima,-12,-77\n")
    assert "Lima" in cli("grid", "obs.nc", "--like", "places.csv", "-o", "places.nc").err
    result = read("places.nc").set_index(station="station_id").temperature[0]
    assert 8 < result.sel(station="Basel") - result.sel(station="Jungfrau") < 16
    assert result.sel(station="Lima").isnull()


def test_a_boundary_clips_the_map(cli, tmp_path):
    feature = {
        "type": "Feature",
        "properties": {},
        "geometry": {"type": "MultiPolygon", "coordinates": [[SQUARE, HOLE]]},
    }
    (tmp_path / "region.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": [feature]}), "utf-8-sig"
    )
    cli("grid", "obs.nc", "--mask", "region.geojson", "--bbox", "5,45,9,48", "--resolution", 0.5, "-o", "map.nc")
    frame = read("map.nc").temperature[0]
    assert frame.count() == frame.sel(lat=slice(46, 47), lon=slice(6, 8)).count() == 3 * 5 - 1
    cli("grid", "obs.nc", "--mask", "region.geojson", "-o", "map.nc")
    assert list(read("map.nc").lon[[0, -1]]) == [6, 8]


@pytest.mark.parametrize("first", ["first.nc", "first.tif"])
@pytest.mark.parametrize("options", [(), ("--crs", "EPSG:32632")])
def test_like_takes_another_files_grid(cli, first, options):
    for path in {first, "first.nc"}:
        cli("grid", "obs.nc", "--shape", "4x5", *options, "-o", path)
    cli("grid", "obs.nc", "--like", first, "-o", "second.nc")
    second = read("second.nc").temperature
    xr.testing.assert_allclose(second.sortby(second.dims[1]), read("first.nc").temperature)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32632"])
def test_a_geotiff_has_a_named_band_per_time_in_the_right_place(cli, crs):
    hill_terrain().to_netcdf("dem.nc")
    cli("grid", "obs.nc", "--crs", crs, "--dem", "dem.nc", "--variance", "-o", "map.tif")
    with rasterio.open("map.tif") as file:
        assert (file.crs, file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (crs, "COG")
        assert file.descriptions[2:4] == (
            "temperature 2021-03-01T02:00:00Z",
            "temperature_variance 2021-03-01T00:00:00Z",
        )
        assert np.isnan(file.nodata)
        bands = next(file.sample([Transformer.from_crs(4326, crs, always_xy=True).transform(6, 47.5)]))
    np.testing.assert_allclose(bands[:3], planted(47.5, 6, np.arange(3)), atol=0.15)


def test_a_forecasts_bands_are_named_by_both_times(monkeypatch):
    monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", 1)
    result = grid(forecasts(network()), bbox=BOX, shape=(4, 5))
    write(result, "map.tif")
    with rasterio.open("map.tif") as file:
        assert file.descriptions[4] == "temperature 2021-03-01T03:00:00Z issued 2021-03-01T01:00:00Z"
        np.testing.assert_array_equal(file.read(5), result.temperature[1, 1, ::-1])


def test_stations_go_to_geojson(tmp_path):
    data = build([10, np.nan], [190, np.nan], [5, np.nan], temperature=[[12.3, 1], [np.nan, np.nan]]).astype("float32")
    write(data.assign_coords(station_id=("station", ['="é', "B"])), "obs.geojson")
    first, second = json.loads((tmp_path / "obs.geojson").read_text("utf-8"))["features"]
    assert first["geometry"] == {"type": "Point", "coordinates": [-170, 10]}
    assert first["properties"] == {
        "time": "2021-03-01T00:00:00Z",
        "station_id": '="é',
        "elevation": 5,
        "temperature": 12.3,
    }
    assert second["geometry"] is second["properties"]["elevation"] is None


def test_cross_validation_lists_the_method_in_use_first(cli):
    hill_terrain().to_netcdf("dem.nc")
    rows = json.loads(cli("grid", "obs.nc", "--dem", "dem.nc", "--cross-validate", "--format", "json").out)
    assert [row["method"] for row in rows[::2]] == ["kriging as mapped", "ordinary kriging", "nearest station"]
    assert (rows[0]["variable"], rows[0]["n"]) == ("temperature", 180)
    assert rows[0]["rmse"] < rows[2]["rmse"] / 2


@pytest.mark.parametrize(
    "options, status, message",
    [
        ("--resolution 0.00001", 2, "the limit is 25,000,000"),
        ("--resolution 1e-320", 2, "the limit is 25,000,000"),
        ("--resolution 0.1 --crs EPSG:32632", 2, "in metres"),
        ("--resolution 0", 2, "not a cell size"),
        ("--resolution 1000", 2, "wider than the map"),
        ("--shape 81", 2, "ROWSxCOLUMNS"),
        ("--shape 5x5 --resolution 1", 2, "Give one of them"),
        ("--bbox 1,2,3", 2, "four numbers"),
        ("--bbox 30,100,40,120", 2, "swapped"),
        ("--bbox 5,48,9,45", 2, "not a box"),
        ("--variogram exponental", 2, "Did you mean exponential"),
        ("--variogram linear:1,2", 2, "PSILL,RANGE_KM,NUGGET"),
        ("--variogram spherical:1,nan,0", 2, "impossible"),
        ("--crs EPSG:1", 2, "not a coordinate system"),
        ("--max-distance -1", 2, "not a distance"),
        ("--var rain", 1, "no variable 'rain'"),
        ("--fit-until 2020-01-01", 1, "later --fit-until"),
        ("--from 2030-01-01", 1, "It runs from"),
        ("--dem absent.tif", 1, "does not exist"),
        ("--dem obs.nc", 1, "not a grid"),
        ("--dem cut.tif", 1, "damaged"),
        ("--like cut.tif", 1, "damaged"),
        ("--mask obs.nc", 1, "not GeoJSON"),
        ("-o map.geojson", 2, "not a grid"),
        ("--like obs.nc -o map.tif", 2, "not stations"),
    ],
)
def test_bad_requests_are_explained(cli, tmp_path, options, status, message):
    (tmp_path / "cut.tif").write_bytes(b"II*\0" + bytes(3))
    assert message in cli("grid", "obs.nc", "-o", "map.nc", *options.split(), status=status).err
    assert not list(tmp_path.glob("map.*"))


def test_a_forecast_is_mapped_in_the_units_that_it_was_written_in(cli):
    for unit in ("degC", "degF"):
        cli("predict", "last-value", "obs.nc", "--horizon", "2h", "--units", unit, "-o", "forecast.nc")
        cli("grid", "forecast.nc", "--shape", "4x5", "--variogram", "linear:4,300,1", "--variance", "-o", f"{unit}.nc")
    celsius, fahrenheit = (xr.load_dataset(f"{unit}.nc") for unit in ("degC", "degF"))
    assert (fahrenheit.temperature.units, fahrenheit.temperature_variance.units) == ("degF", "(degF)2")
    np.testing.assert_allclose(fahrenheit.temperature, celsius.temperature * 1.8 + 32, atol=1e-3)
    np.testing.assert_allclose(fahrenheit.temperature_variance, celsius.temperature_variance * 1.8**2, rtol=1e-4)
