import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr

from meteocli.data import read
from meteocli.forecast import write_model
from tests.forecast.tiny import tiny
from tests.scaling.chain import assert_same, run_chain
from tests.scaling.dask_cluster import dask_cluster
from tests.unattended.processes import litter

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as (address, _):
        yield address


@pytest.fixture
def at_first_block(monkeypatch):
    """Have something happen once, when the first result of a task called `title` comes in."""

    def arrange(title, *processes):
        @contextmanager
        def watcher(name, total):
            yield lambda done, note="": [process.kill() for process in processes if name == title]

        monkeypatch.setattr("meteocli.progress.unwatched", watcher)

    return arrange


@pytest.mark.parametrize("ending", [".nc", ".zarr"])
def test_a_cluster_gives_what_one_process_gives(cli, archive, small_blocks, scheduler, ending):
    from distributed import Client, get_task_stream

    small_blocks(10_000)
    expected = run_chain(cli, "alone")
    with Client(scheduler) as client, get_task_stream(client) as stream:
        found = run_chain(cli, "cluster", "--scheduler", scheduler, ending=ending)
    assert_same(found, expected)
    assert len({task["worker"] for task in stream.data}) == 2
    assert not litter(".")


def test_the_cron_job_runs_on_a_cluster_with_its_pipe_and_its_warnings(cli, archive, scheduler):
    write_model(tiny("auto", archive[["temperature"]].isel(time=slice(400))), "model.safetensors")
    Path("meteocli.toml").write_text(f'scheduler = "{scheduler}"')
    program = f"{sys.executable} -m meteocli --settings meteocli.toml"
    script = f"{program} qc obs.nc --last 20d | {program} predict model.safetensors - --append -o f.nc"
    done = subprocess.run(["bash", "-o", "pipefail", "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "have been silent" in done.stderr
    cli("qc", "obs.nc", "--last", "20d", "-o", "clean.nc")
    cli("predict", "model.safetensors", "clean.nc", "-o", "alone.nc")
    xr.testing.assert_allclose(read("f.nc"), read("alone.nc"), atol=1e-4)


def test_a_workers_error_reaches_the_user_as_it_is(cli, scheduler):
    Path("hot.csv").write_text("time,temperature\n2024-01-01 00:00,290\n2024-01-01 01:00,291\n")
    alone = cli("ingest", "hot.csv", "-o", "a.nc", status=1).err
    assert cli("ingest", "hot.csv", "-o", "a.nc", "--scheduler", scheduler, status=1).err == alone


def test_a_killed_worker_changes_nothing_and_a_lost_cluster_is_an_error(
    cli, archive, small_blocks, at_first_block, tmp_path_factory, monkeypatch
):
    small_blocks(2_000)
    monkeypatch.setattr("meteocli.cluster.PATIENCE_SECONDS", 3)
    grid = ("grid", "obs.nc", "--var", "temperature", "--shape", "20x20", "--to", "2021-03-10", "-o")
    cli(*grid, "alone.nc")
    with dask_cluster(tmp_path_factory.mktemp("doomed"), workers=2) as (address, (own, first, second)):
        at_first_block("Gridding", first)
        cli(*grid, "map.nc", "--scheduler", address)
        assert first.poll() is not None
        xr.testing.assert_equal(read("map.nc"), read("alone.nc"))
        at_first_block("Gridding", second)
        assert "no worker" in cli(*grid, "map.nc", "--scheduler", address, status=1).err
    with dask_cluster(tmp_path_factory.mktemp("doomed"), workers=1) as (address, (own, _)):
        at_first_block("Gridding", own)
        assert "scheduler was lost" in cli(*grid, "map.nc", "--scheduler", address, status=1).err
    xr.testing.assert_equal(read("map.nc"), read("alone.nc"))
    assert not litter(".")


def test_a_scheduler_that_is_not_there_is_named(cli, archive, monkeypatch):
    monkeypatch.setattr("meteocli.cluster.PATIENCE_SECONDS", 3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert address in cli("qc", "obs.nc", "-o", "a.nc", "--scheduler", address, status=1).err
    assert "not a scheduler's address" in cli("qc", "obs.nc", "-o", "a.nc", "--scheduler", "no://x", status=2).err
