"""Archives larger than memory, in miniature."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import read, spill, write
from meteocli.errors import MeteoError
from meteocli.qc.places import groups_of
from tests import weather
from tests.scaling.chain import assert_same, run_chain


def test_every_command_gives_the_same_in_small_blocks_on_disk(cli, archive, small_blocks):
    expected = run_chain(cli, "whole")
    small_blocks(5_000)
    assert_same(run_chain(cli, "blocks"), expected)


@pytest.mark.parametrize("seed", range(5))
def test_appending_in_blocks_is_xarrays_combine_first(tmp_path, small_blocks, seed):
    rng, path, expected = np.random.default_rng(seed), tmp_path / "a.nc", None
    small_blocks(60)
    for part in range(3):
        start = int(rng.integers(60))
        new = weather.stations(days=4, count=6, gaps=0.3, seed=part).isel(
            time=slice(start, start + int(rng.integers(1, 40))), station=rng.permutation(6)[:3]
        )
        new = new[["temperature"]] if rng.random() < 0.5 else new
        write(new, path, append=True)
        new = new.swap_dims(station="station_id").reset_coords(drop=True)
        expected = new if expected is None else new.combine_first(expected)
    found = read(path).swap_dims(station="station_id").reset_coords(drop=True).load()
    xr.testing.assert_equal(found, expected.reindex_like(found))
    assert found.count() == expected.count()


@pytest.mark.parametrize(
    "line",
    [
        "ingest obs.nc --step 3h -o out.nc",
        "ingest day.nc --append -o obs.nc",
        pytest.param("qc obs.nc --fill linear -o out.nc", marks=pytest.mark.external),
        pytest.param(
            "predict last-value obs.nc --from 2021-03-02 --append -o out.nc --horizon 1h", marks=pytest.mark.external
        ),
        "info obs.nc",
    ],
)
def test_memory_stays_well_below_the_archives_size(cli, small_blocks, line):
    data = weather.grid(days=100, shape=(20, 25))
    write(data.isel(time=slice(-24, None)), "day.nc")
    write(data.isel(time=slice(-72, -24)), "obs.nc")
    cli(*line.split())  # loads the libraries
    Path("out.nc").unlink(missing_ok=True)
    write(data.isel(time=slice(-24)), "obs.nc")
    small_blocks(20_000)
    tracemalloc.start()
    cli(*line.split())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * data.temperature.nbytes


def test_a_group_of_long_series_stays_small_with_its_neighbours():
    network = weather.stations(days=1, count=2000).drop_dims("time")
    groups = groups_of(network.assign_coords(time=pd.date_range("1990", periods=30 * 8760, freq="h")))
    assert sorted(np.concatenate([group.places[: group.own] for group in groups])) == list(range(2000))
    assert max(len(group.places) for group in groups) * 30 * 8760 <= 16e6


def test_an_hourly_job_does_not_swell_the_archives_history(tmp_path):
    data = weather.stations(days=1)
    write(data.isel(time=slice(12)).assign_attrs(history="\n".join(map(str, range(500)))), tmp_path / "a.nc")
    write(data.assign_attrs(history="newest"), tmp_path / "a.nc", append=True)
    lines = read(tmp_path / "a.nc").history.splitlines()
    assert (lines[0], lines[10], lines[-2:], len(lines)) == ("0", "...", ["499", "newest"], 101)


def test_what_fits_neither_memory_nor_the_disk_is_refused_at_once():
    with pytest.raises(MeteoError, match="TMPDIR"):
        spill.empty((2**50,), "f4")


@pytest.mark.external
def test_zarr_holds_the_same_and_is_replaced_whole(cli, archive, small_blocks):
    expected = run_chain(cli, "netcdf")
    small_blocks(5_000)
    assert_same(run_chain(cli, "zarr", ending=".zarr"), expected)
    plain = xr.open_zarr("zarr/clean.zarr", chunks=None)
    xr.testing.assert_allclose(plain.load(), xr.load_dataset("netcdf/clean.nc"))

    opened = read("zarr/clean.zarr")
    cli("predict", "persistence", "zarr/mean.zarr", "-o", "zarr/clean.zarr")
    assert "station forecasts" in cli("info", "zarr/clean.zarr").out
    with pytest.raises(MeteoError, match="replaced while"):
        opened.load()
    cli("ingest", "zarr/map.zarr", "--var", "temperature", "-o", "again.nc")
    np.testing.assert_allclose(read("again.nc").temperature, expected[0]["map"][0].temperature, atol=1e-4)

    Path("zarr/map.zarr/temperature/1.0.0").write_bytes(b"cut")
    assert "damaged" in cli("info", "zarr/map.zarr", status=1).err
    Path("zarr/map.zarr/temperature/1.0.0").unlink()
    assert "files of temperature are missing" in cli("info", "zarr/map.zarr", status=1).err
    shutil.copytree("netcdf", "mine.zarr")
    assert "is a folder" in cli("qc", "obs.nc", "-o", "mine.zarr", status=1).err
