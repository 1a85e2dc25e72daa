"""The time and memory of whole `meteocli plot` processes, beside xarray's own `.plot()` of the same values.

python benchmarks/plot_speed.py DATA_FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from qc_speed import measure

from meteocli.data import new_grid, new_stations, write

PEER = """import sys, matplotlib, xarray
matplotlib.use("agg")
from matplotlib import pyplot
values = xarray.open_dataset(sys.argv[1]).temperature
values.{}
pyplot.savefig(sys.argv[2], dpi=150)"""


def write_inputs(folder):
    rng = np.random.default_rng(0)
    times = pd.date_range("2000", periods=1_000_000, freq="10min")
    cycle = 5 * np.sin(np.arange(len(times)) * 2 * np.pi / 144)[:, None]
    series = (cycle + rng.normal(size=(len(times), 10))).astype("float32")
    write(new_stations(times, list("ABCDEFGHIJ"), {"temperature": series}), folder / "long.nc")
    lat, lon = np.linspace(20, 55, 2500), np.linspace(75, 135, 4000)
    field = (30 - 0.6 * lat[:, None] + 5 * np.sin(lon / 3) * np.cos(lat[:, None])).astype("float32")
    frames = field + np.arange(8, dtype="float32")[:, None, None]
    write(new_grid(times[:48:6], lat, lon, {"temperature": frames}), folder / "fine.nc")


def main(data):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In its own process, since a child inherits its parent's peak memory.
        subprocess.run([sys.executable, __file__, data, folder], check=True)
        minas, long, fine = data / "minas" / "minas_2022_2024.nc", folder / "long.nc", folder / "fine.nc"
        jobs = {
            "10 days at a station": (minas, "--var temperature --station A502", "isel(station=0)[-240:].plot()"),
            "a million steps": (long, "--station A --from 2000-01-01", "isel(station=0).plot()"),
            "a 2,500 x 4,000 map": (fine, "", "isel(time=-1).plot.imshow()"),
            "8 such panels": (fine, "--kind panels", "plot.imshow(col='time', col_wrap=4)"),
        }
        print(f"{'':22}{'seconds':>8}{'MB':>6}{'xarray s':>10}{'MB':>6}")
        for name, (file, options, call) in jobs.items():
            ours = measure("-m", "meteocli", "plot", file, *options.split(), "-o", folder / "out.png")
            theirs = measure("-c", PEER.format(call), file, folder / "out.png")
            print(f"{name:22}{ours[0]:8.2f}{ours[1]:6.0f}{theirs[0]:10.2f}{theirs[1]:6.0f}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        write_inputs(Path(sys.argv[2]))
    else:
        main(Path(sys.argv[1]))
