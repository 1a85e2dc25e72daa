"""Kills, full disks, closed pipes and rival jobs, with real processes."""

import itertools
import os
import re
import resource
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import read, write
from meteocli.errors import MeteoError
from meteocli.forecast import predict, read_model
from tests import weather
from tests.unattended.processes import Process, litter, run

_GRID = "grid obs.nc --var temperature --variogram linear:1,100,0 --dem none --to 2021-03-02"
WRITERS = [
    "ingest new.csv -o out.nc",
    "ingest new.csv --append -o archive.nc",
    "qc obs.nc --fill linear -o out.nc",
    "qc obs.nc -o out.csv",
    f"{_GRID} --shape 60x60 -o out.nc",
    f"{_GRID} --shape 60x60 -o out.tif",
    "predict persistence obs.nc --from 2021-03-05 --append -o forecasts.nc",
    "predict persistence obs.nc -o out.geojson",
    "train mlp obs.nc --history 6h --horizon 3h --steps 30 -o out.safetensors",
    "evaluate forecasts.nc --obs obs.nc --report out.html",
    "plot obs.nc --kind availability -o out.png",
]
QUICK = [WRITERS[1], WRITERS[2], WRITERS[6]]


@pytest.fixture
def office(tmp_path):
    data = weather.stations(days=12, count=20, gaps=0.02)
    write(data, tmp_path / "obs.nc")
    write(data.isel(time=slice(240)), tmp_path / "archive.nc")
    write(data.isel(time=slice(240, None)), tmp_path / "new.csv")
    write(predict("persistence", data, start="2021-03-03", end="2021-03-04"), tmp_path / "forecasts.nc")
    return tmp_path


def output_of(line, folder):
    path = folder / line.split()[-1]
    if not path.exists():
        path.write_bytes(b"an earlier output")
    return path


def content(path):
    """What a file says, without the time at which it was made."""
    if path.suffix == ".nc":
        stored = xr.load_dataset(path, decode_cf=False)
        return {name: array.values.tobytes() for name, array in stored.variables.items()}
    if path.suffix == ".safetensors":
        return {name: array.tobytes() for name, array in read_model(path).arrays.items()}
    return re.sub(rb"20[2-9]\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?", b"", path.read_bytes())


@pytest.mark.parametrize(("lines", "kills"), [(QUICK, 6), pytest.param(WRITERS, 19, marks=pytest.mark.external)])
def test_a_kill_at_any_moment_leaves_the_old_output_or_the_whole_new_one(office, lines, kills):
    rng, outcomes = np.random.default_rng(0), Counter()
    for line in lines:
        path = output_of(line, office)
        old, process = path.read_bytes(), Process(line, office)
        started = time.monotonic()
        assert process.finish()[0] == 0
        seconds, new = time.monotonic() - started, content(path)
        for number in np.resize([signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM], kills):
            status, earlier = 0, set(litter(office))
            while not status:  # a run that ends before its kill does not count
                path.write_bytes(old)
                process = Process(line, office)
                if rng.random() < 0.5:
                    time.sleep(rng.uniform(0, seconds))
                else:  # writing is a small part of a run, and the dangerous one
                    while process.is_running() and not set(office.glob(".meteocli-*")) - earlier:
                        time.sleep(0.001)
                    time.sleep(rng.uniform(0, seconds / 8))
                process.signal(number)
                status = process.finish()[0]
                assert path.read_bytes() == old or content(path) == new, line
            assert status == -number
            outcomes["old" if path.read_bytes() == old else "new"] += 1
            outcomes["while writing"] += bool(set(litter(office)) - earlier)
            assert len(list(office.glob(".meteocli-*/work"))) <= 2
        assert run(line, office)[0] == 0
        assert content(path) == new
        assert not list(office.glob(".meteocli-*/work"))
    print(outcomes)
    assert outcomes["old"]


def test_ctrl_c_while_starting_prints_no_traceback(office):
    for seconds in (0.05, 0.2):
        command = [sys.executable, "-c", "from meteocli.cli.app import main; print(flush=True); main()", "qc", "-"]
        with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, env={**os.environ, "TMPDIR": office}) as process:
            process.stdout.readline()
            time.sleep(seconds)
            process.send_signal(signal.SIGINT)
            assert (process.wait(), process.stderr.read()) == (-signal.SIGINT, b"")
    assert not litter(office)


@pytest.mark.parametrize(
    "line", [line if line in QUICK else pytest.param(line, marks=pytest.mark.external) for line in WRITERS]
)
def test_a_full_disk_leaves_the_old_output(office, line):
    path = output_of(line, office)
    old = path.read_bytes()
    assert run(line, office)[0] == 0
    size = path.stat().st_size
    path.write_bytes(old)
    for room in (100, size // 2, size - 100):
        status, errors = run(line, office, largest_file=room)
        assert (status, path.read_bytes() == old, litter(office)) == (1, True, []), errors
        assert f"{path.name} was not written" in errors
        assert "disk" in errors


@pytest.mark.parametrize("room", [0.3, 0.99])
def test_a_disk_that_fills_while_a_geotiff_is_compressed_is_noticed(tmp_path, monkeypatch, room):
    import rasterio.shutil

    data, path, copy = weather.grid(days=1, shape=(20, 20)), tmp_path / "a.tif", rasterio.shutil.copy
    write(data, path)
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)

    def copy_to_a_full_disk(*arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * len(old)), limits[1]))
        try:
            copy(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_to_a_full_disk)
    with pytest.raises(MeteoError, match="disk may be full"):
        write(data, path)
    assert path.read_bytes() == old


@pytest.mark.parametrize("line", ["qc obs.nc -q", "info obs.nc", "evaluate forecasts.nc --obs obs.nc --format csv -q"])
def test_a_closed_pipe_ends_it_silently_and_a_full_device_with_an_error(office, line):
    assert run(line, office, stdout="closed pipe") == (-signal.SIGPIPE, "")
    if sys.platform == "linux":
        status, errors = run(line, office, stdout="/dev/full")
        assert (status, "No space left" in errors) == (1, True)
    assert not litter(office)


def test_jobs_that_append_at_once_lose_nothing_not_even_an_unfinished_days_rain(tmp_path):
    hours, ids = pd.date_range("2024-05-01 01:00", periods=48, freq="h"), "ABCD"
    for (amount, station), (part, times) in itertools.product(enumerate(ids, 1), enumerate([hours[:36], hours[36:]])):
        table = pd.DataFrame({"time": times, "station": station, "precipitation (mm)": amount})
        table.to_csv(tmp_path / f"{station}{part}.csv", index=False)
    for part in range(2):
        jobs = [Process(f"ingest {station}{part}.csv --step 1d --append -o a.nc", tmp_path) for station in ids]
        assert [job.finish()[0] for job in jobs] == [0] * 4
    rain = read(tmp_path / "a.nc").sortby("station_id").precipitation
    assert rain.values.tolist() == [[24, 48, 72, 96]] * 2


def test_a_running_jobs_scratch_files_are_left_alone(office):
    os.mkfifo(office / "slow.nc")
    waiting = Process("qc slow.nc -o a.nc", office)
    with (office / "slow.nc").open("wb") as pipe:
        assert run("qc obs.nc -o b.nc", office)[0] == 0
        pipe.write((office / "obs.nc").read_bytes())
    assert waiting.finish()[0] == 0
    assert content(office / "a.nc") == content(office / "b.nc")
