import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from meteocli.data import read
from tests import weather


def test_a_station_first_file_reads_the_same_in_any_part(tmp_path):
    data = weather.stations(days=3, gaps=0.1)
    data.transpose("station", "time").to_netcdf(tmp_path / "turned.nc")
    for part in ({}, {"time": slice(5, 20, 3)}, {"station": [2, 0], "time": [7, 3, 4]}, {"station": 1}):
        with read(tmp_path / "turned.nc") as found:
            xr.testing.assert_equal(found.isel(part), data.isel(part))


@pytest.mark.parametrize(
    "command",
    [
        ("qc", "-o", "out.nc"),
        ("ingest", "-o", "out.nc"),
        ("grid", "-o", "out.nc"),
        ("plot", "-o", "out.png"),
        ("info",),
    ],
)
def test_damage_among_the_values_names_the_file(cli, command):
    data = weather.stations(days=200)[["temperature"]]
    data.to_netcdf("bad.nc", encoding={"temperature": {"zlib": True, "shuffle": False}})
    content = np.fromfile("bad.nc", np.uint8)
    content[len(content) // 2 : len(content) // 2 + 200] = 255
    content.tofile("bad.nc")
    assert "bad.nc is damaged" in cli(command[0], "bad.nc", *command[1:], status=1).err
    assert not list(Path().glob("out.*"))


def test_another_unit_is_converted_only_as_far_as_it_is_read(tmp_path):
    data = weather.grid(days=200, shape=(20, 25))
    data.assign(temperature=(data.temperature + 273.15).assign_attrs(units="K")).to_netcdf(tmp_path / "kelvin.nc")
    read(tmp_path / "kelvin.nc").close()  # loads the libraries
    tracemalloc.start()
    with read(tmp_path / "kelvin.nc") as found:
        frame = found.temperature[7].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(frame, data.temperature[7], atol=1e-4)
    assert (frame.dtype, found.temperature.units) == (np.float32, "degC")
    assert peak < data.temperature.nbytes / 10
