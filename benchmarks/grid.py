"""Time the whole `meteocli grid` command beside PyKrige, which is timed on a sample and scaled up.

Usage: python benchmarks/grid.py DATA_FOLDER [archive|china|large]...
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from pykrige.ok import OrdinaryKriging

from meteocli.data import new_stations, read, write
from meteocli.ingest import ingest

WINDOW = 32  # stations in PyKrige's moving window
PARAMETERS = {"psill": 9.0, "range": 5.0, "nugget": 0.3}


def made_up(stations: int, frames: int, missing: float) -> xr.Dataset:
    """Smooth random fields with noise, over the North China Plain and its mountains."""
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(32, 42, stations), rng.uniform(110, 120, stations)
    waves = np.cos(rng.normal(0, 0.6, (60, 2)) @ [lat, lon] + rng.uniform(0, 2 * np.pi, (60, 1)))
    elevation = rng.uniform(0, 1200, stations)
    values = 15 + rng.normal(0, 0.5, (frames, 60)) @ waves - 0.006 * elevation + rng.normal(0, 0.5, (frames, stations))
    values[rng.random(values.shape) < missing] = np.nan
    times, ids = pd.date_range("2020-01-01", periods=frames, freq="3h"), [f"S{i}" for i in range(stations)]
    return new_stations(times, ids, {"temperature": values.astype("float32")}, lat, lon, elevation)


def china_synop(folder: Path) -> xr.Dataset:
    source = folder / "china_synop"
    return ingest([source / "isd_lite_2021.zip"], stations=source / "isd-history.csv")[["temperature"]]


def command(source: Path, *options: str) -> tuple[float, float, xr.Dataset]:
    """The best seconds of two runs, the peak GB, and the map's coordinates."""
    output, runs = source.with_name("map.nc"), []
    for _ in range(2):
        output.unlink(missing_ok=True)
        # A small parent, since a child's peak memory starts from that of the process that made it.
        timer = "import resource as r, subprocess as s, sys, time; t = time.time(); s.run(sys.argv[1:], check=True); "
        timer += "print(time.time() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1e6)"
        line = [sys.executable, "-m", "meteocli", "grid", source, *options, "-o", output]
        done = subprocess.run([sys.executable, "-c", timer, *line], check=True, capture_output=True)
        runs.append([float(number) for number in done.stdout.split()])
    with read(output) as result:
        return *min(runs), result.coords.to_dataset().load()


def pykrige(data: xr.Dataset, frame: int) -> OrdinaryKriging:
    """With a given variogram, which is its faster way."""
    values = data["temperature"].values[frame]
    present = np.isfinite(values) & np.isfinite(data["lat"].values)
    lat, lon = data["lat"].values[present], data["lon"].values[present]
    return OrdinaryKriging(lon, lat, values[present], "exponential", PARAMETERS, coordinates_type="geographic")


def pykrige_seconds(data: xr.Dataset, cells: xr.Dataset, frames: range) -> float:
    started = time.perf_counter()
    for frame in frames:
        pykrige(data, frame).execute("grid", cells["lon"].values, cells["lat"].values)
    return (time.perf_counter() - started) / len(frames) * data.sizes["time"]


def window_seconds(data: xr.Dataset, cells: xr.Dataset) -> dict[str, float]:
    """By backend: the time to set up, and that for some of the rows scaled to them all."""
    started = time.perf_counter()
    model = pykrige(data, 0)
    matrix = model._get_kriging_matrix(data.sizes["station"])
    setup, seconds = time.perf_counter() - started, {}
    model._get_kriging_matrix = lambda count: matrix  # counted once, as in a single call for all cells
    for backend, rows in (("loop", 20), ("C", 100)):
        started = time.perf_counter()
        lat = cells["lat"].values[:: cells.sizes["lat"] // rows]
        model.execute("grid", cells["lon"].values, lat, backend=backend, n_closest_points=WINDOW)
        seconds[backend] = setup + (time.perf_counter() - started) * cells.sizes["lat"] / len(lat)
    return seconds


def report(job: str, ours: float, peak: float, peer: float) -> None:
    print(f"{job:<58}{ours:>8.2f}{peak:>6.2f}{peer:>10.0f}{peer / ours:>8.0f}", flush=True)


def main(folder: Path, jobs: list[str], source: Path) -> None:
    print(f"{f'job ({os.cpu_count()} cores)':<58}{'ours, s':>8}{'GB':>6}{'PyKrige':>10}{'ratio':>8}")
    if "archive" in jobs:
        write(data := made_up(384, 4896, 0.05), source)
        ours, peak, cells = command(source, "--shape", "81x81")
        peer = pykrige_seconds(data, cells, range(12))
        report("384 stations, 4,896 frames, 81 × 81", ours, peak, peer)
        report("the same with --variance", *command(source, "--shape", "81x81", "--variance")[:2], peer)
    if "china" in jobs:
        write(data := china_synop(folder), source)
        ours, peak, cells = command(source, "--resolution", "0.25")
        report("china_synop, hourly, at 0.25°", ours, peak, pykrige_seconds(data, cells, range(600, 612)))
    if "large" in jobs:
        write(data := made_up(10_000, 1, 0), source)
        ours, peak, cells = command(source, "--shape", "1000x1000")
        for backend, peer in window_seconds(data, cells).items():
            report(f"10,000 stations, 1,000 × 1,000; window of {WINDOW}, {backend} backend", ours, peak, peer)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), sys.argv[2:] or ["archive", "china", "large"], Path(scratch) / "stations.nc")
