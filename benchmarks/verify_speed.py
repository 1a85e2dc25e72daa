"""Time and memory of whole `evaluate` processes: `python benchmarks/verify_speed.py DATA_FOLDER [PART]`.

stations (the default): minas-24h, and the same with ten times the stations, beside xarray with scores; and the report.
grid: a forecast ten times the size of ozone-72h, against stations. It takes 8 GB of disk.
grid-on-grid: the same against gridded observations, which takes minutes.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

EVALUATE = [sys.executable, "-m", "meteocli", "evaluate"]
PEER = [sys.executable, str(Path(__file__).with_name("verify_peer.py"))]


def write_forecast(obs, name: str, issues, path: Path, noise: float) -> None:
    """Persistence for 24 steps, with seeded noise."""
    import numpy as np
    import xarray as xr

    from meteocli.data import Blocks, write
    from meteocli.data.axis import step_of, time_attrs
    from meteocli.data.blocks import block_length
    from meteocli.data.persistence import persistence, steps_per_day

    values, leads, step = obs[name].values, np.arange(1, 25), step_of(obs)
    errors = noise * np.random.default_rng(0).standard_normal((24, *values.shape[1:]), np.float32)
    frame = obs.drop_dims("time").assign_coords(issue_time=obs["time"].values[issues], lead=leads * step.to_numpy())

    def compute(span: slice) -> dict[str, xr.Variable]:
        repeated = persistence(values, issues[span], leads, steps_per_day(step)) + errors
        return {name: xr.Variable(("issue_time", "lead", *obs[name].dims[1:]), repeated, obs[name].attrs)}

    frame = frame.assign_attrs(time_attrs(obs), model=path.stem)
    write(Blocks(frame, "issue_time", block_length(errors.size), compute), path)


def make_stations(data: Path, folder: Path) -> None:
    import numpy as np

    from meteocli.data import read, write

    minas = read(data / "minas" / "minas_2022_2024.nc")[["temperature"]].astype("float32")
    issues = np.flatnonzero(minas["time"].values >= np.datetime64("2024-01-01"))
    wide = minas.isel(station=np.tile(np.arange(68), 10))
    wide = wide.assign_coords(station_id=("station", [f"S{i}" for i in range(680)]))
    for label, obs in (("minas", minas), ("wide", wide)):
        write(obs, folder / f"{label}_obs.nc")
        write_forecast(obs, "temperature", issues, folder / f"{label}.nc", 0.3)
    for label, noise in (("second", 0.5), ("third", 1)):
        write_forecast(minas, "temperature", issues, folder / f"{label}.nc", noise)


def make_grid(data: Path, folder: Path) -> None:
    """ozone-72h is 1,224 issues of 24 leads on 81 × 81 cells; this has 257 × 257."""
    import numpy as np
    import pandas as pd

    from meteocli.data import new_grid, write
    from meteocli.data.sampling import at_stations

    rng, stamps = np.random.default_rng(0), pd.date_range("2017-04-15", periods=1376, freq="3h")
    values = rng.standard_normal((len(stamps), 257, 257), np.float32) * 10
    values += (110 + 70 * np.sin(np.arange(len(stamps)) * np.pi / 4) + rng.normal(0, 15, len(stamps)))[:, None, None]
    obs = new_grid(stamps, np.linspace(39.4, 40.6, 257), np.linspace(115.8, 117.2, 257), {"ozone": values})
    sites = obs.drop_dims(["time", "lat", "lon"]).assign_coords(
        station_id=("station", [f"S{i}" for i in range(35)]),
        lat=("station", rng.uniform(39.4, 40.6, 35)),
        lon=("station", rng.uniform(115.8, 117.2, 35)),
    )
    write(obs, folder / "grid_obs.nc")
    write(at_stations(obs, sites), folder / "station_obs.nc")
    write_forecast(obs, "ozone", np.arange(128, 1352), folder / "grid.nc", 5)


def measure(label: str, command: list[str], folder: Path, runs: int = 1) -> tuple[float, float, str]:
    """The best wall time of `runs`, the peak resident memory in MB, and what the command printed."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            printed = process.stdout.read().decode()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"Failed: {' '.join(command)}")
        seconds.append(time.perf_counter() - start)
    print(f"{label:48}{min(seconds):8.2f} s{usage.ru_maxrss / 1000:8.0f} MB", flush=True)
    return min(seconds), usage.ru_maxrss / 1000, printed


def stations(folder: Path) -> None:
    for label, pairs, runs in (("minas", "13 million pairs", 3), ("wide", "134 million pairs", 1)):
        files = [f"{label}.nc", f"{label}_obs.nc"]
        command = [*EVALUATE, files[0], "--obs", files[1], "--by", "lead", "--format", "json"]
        ours = measure(f"{pairs}, evaluate --by lead", command, folder, runs)
        peer = measure(f"{pairs}, xarray with scores", [*PEER, *files], folder, runs)
        rows, columns = json.loads(ours[2]), json.loads(peer[2])
        gap = max(abs(row[name] - columns[name][i]) for i, row in enumerate(rows) for name in ("n", "mae", "rmse"))
        print(f"  {peer[0] / ours[0]:.1f} times as fast, in {ours[1] / peer[1]:.0%} of the memory; equal to {gap:.0e}")
    one = measure("one forecast", [*EVALUATE, "minas.nc", "--obs", "minas_obs.nc"], folder)
    command = [*EVALUATE, "minas.nc", "second.nc", "third.nc", "--obs", "minas_obs.nc", "--report", "report.html"]
    report = measure("the report on three", command, folder)
    print(f"  {report[0] / one[0]:.1f} times as long, and {(folder / 'report.html').stat().st_size / 1e6:.2f} MB")


def grid(folder: Path, obs: str = "station") -> None:
    measure(f"1.9 billion values, {obs} observations", [*EVALUATE, "grid.nc", "--obs", f"{obs}_obs.nc"], folder)


def main(data: str, part: str = "stations") -> None:
    make, run = {
        "stations": (make_stations, stations),
        "grid": (make_grid, grid),
        "grid-on-grid": (make_grid, partial(grid, obs="grid")),
    }[part]
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, Path(data), Path(folder)).result()
        run(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
