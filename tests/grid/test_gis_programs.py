"""The files, as GDAL, CDO and a CF checker see them."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr

from meteocli.data import read, write
from meteocli.grid import grid
from meteocli.qc import qc
from tests import weather
from tests.grid.networks import build, forecasts, hill_terrain, network

pytestmark = pytest.mark.external
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def shell(command):
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def observations():
    data = network(frames=6, lapse=-6, gaps=0.1)
    values = data.temperature.values
    variables = {"temperature": values, "precipitation": np.maximum(values - 10, 0), "wind_direction": values * 10}
    return build(data.lat.values, data.lon.values, data.elevation.values, **variables)


def maps():
    data, options = observations(), {"shape": (6, 7), "max_distance": 35}
    one = grid(forecasts(data, 1, 6), **options)
    return {
        "map": grid(data, variance=True, **options),
        "daily": grid(weather.stations(6, 30, "24h"), **options),
        "utm": grid(data, crs="EPSG:32632", **options),
        "polar": grid(data, crs="EPSG:3413", **options),
        "one_forecast": one.assign(temperature_p10=one.temperature - 1),
        "forecasts": grid(forecasts(data), **options),
    }


def test_every_kind_passes_the_cf_checker():
    data = observations()
    kinds = maps() | {"stations": data, "checked": qc(data, fill="linear"), "days": weather.stations(5, step="24h")}
    kinds |= {"station_forecasts": forecasts(data), "one_station_forecast": forecasts(data, 1, 6)}
    kinds |= {"etrs": grid(data, crs="EPSG:4258", shape=(3, 3)), "places": grid(data, like=data)}
    for name, kind in kinds.items():
        write(kind, f"{name}.nc")
    shell("meteocli grid stations.nc --shape 4x4 > piped.nc")
    assert shell("compliance-checker -t cf:1.8 -c strict *.nc").count("All tests passed") == len(kinds) + 1


def test_gdal_and_cdo_see_place_orientation_times_and_gaps():
    for name, result in maps().items():
        write(result, f"{name}.nc")
        frames = result.temperature.values.reshape(6, 6, 7)
        lat, lon = (array.values for array in xr.broadcast(result.lat, result.lon))
        assert np.isnan(frames).any()
        source = f"NETCDF:{name}.nc:temperature"
        points = "\n".join(f"{x} {y}" for x, y in zip(lon.ravel(), lat.ravel(), strict=True))
        by_gdal = np.loadtxt(io.StringIO(shell(f"gdallocationinfo -wgs84 -valonly {source} <<< '{points}'")))
        np.testing.assert_allclose(by_gdal.reshape(6, 7, 6).transpose(2, 0, 1), frames, rtol=1e-6, err_msg=name)
        assert "NoData Value=nan" in shell(f"gdalinfo {source}")
        by_cdo = np.loadtxt(io.StringIO(shell(f"cdo -s outputtab,lat,lon,value -selname,temperature {name}.nc")))
        expected = np.stack(np.broadcast_arrays(lat, lon, frames), axis=-1).reshape(-1, 3)
        np.testing.assert_allclose(by_cdo, expected, rtol=1e-4, err_msg=name)
        means = shell(f"cdo -s output -fldmax -selname,temperature {name}.nc").split()
        np.testing.assert_allclose(np.array(means, float), np.nanmax(frames, axis=(1, 2)), rtol=1e-4)
        stored = xr.load_dataset(f"{name}.nc")
        times = stored["time" if "time" in stored.dims else "issue_time"].values.astype("M8[s]")
        assert shell(f"cdo -s showtimestamp {name}.nc").split() == list(times.astype(str))
        assert f"time={times[-1].astype(int)}" in shell(f"gdalinfo {source}")


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32632"])
def test_a_pipe_into_gdal_keeps_its_georeferencing(crs):
    write(observations(), "obs.nc")
    command = f"meteocli grid obs.nc --var temperature --shape 5x6 --crs {crs}"
    shell(f"{command} | gdal_translate '/vsistdin?buffer_limit=-1' piped.tif && {command} -o direct.tif")
    with rasterio.open("piped.tif") as piped, rasterio.open("direct.tif") as direct:
        assert piped.crs.to_epsg() == direct.crs.to_epsg()
        np.testing.assert_allclose(piped.bounds, direct.bounds)
        np.testing.assert_array_equal(piped.read(), direct.read())


def test_the_record_of_very_many_stations_troubles_no_program():
    result = grid(observations(), names=["temperature"], shape=(4, 4))
    write(result.assign_attrs(station_lat=np.linspace(45, 48, 20_000), station_lon=np.linspace(5, 9, 20_000)), "map.nc")
    assert len(read("map.nc").station_lat) == 20_000
    shell("cdo -s timmean map.nc mean.nc && gdal_translate map.nc map.tif")


def test_the_recipes_in_the_manual_run():
    write(observations(), "clean.nc")
    write(forecasts(observations()), "forecasts.nc")
    hill_terrain().to_netcdf("dem.nc")
    square = {"type": "Polygon", "coordinates": [[[6, 46], [8, 46], [8, 47], [6, 47], [6, 46]]]}
    Path("region.geojson").write_text(json.dumps(square))
    Path("towns.csv").write_text("station_id,lat,lon,elevation\nBern,46.95,7.45,540\n")
    recipes = re.findall(r"```sh\n(.*?)```", (DOCS / "gis.md").read_text(), re.DOTALL)
    printed = shell("\n".join(recipes))
    assert "Geometry: Point" in printed
    total = xr.load_dataset("daily_rain.nc").precipitation.sum("time")
    np.testing.assert_allclose(total, read("map.nc").precipitation.sum("time"), rtol=1e-6)
