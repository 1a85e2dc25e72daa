"""The time and memory of whole `meteocli qc` processes, beside that of importing xarray.

python benchmarks/qc_speed.py DATA_FOLDER
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

from meteocli.data import read, write


def measure(*arguments, runs=3):
    """The least seconds of several runs, and the peak memory in MB."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"Failed: {arguments}")
        seconds.append(time.perf_counter() - start)
    return min(seconds), usage.ru_maxrss / 1024


def write_inputs(source, folder):
    """The data as `ingest` stores it, then with ten times the stations, and with ten times the period."""
    with read(source) as file:
        data = file.astype("float32").load()
    write(data, folder / "once.nc")
    copies = [data.assign_coords(lon=data.lon + 12 * n, station_id=data.station_id + f"-{n}") for n in range(10)]
    write(xr.concat(copies, "station"), folder / "wide.nc")
    times = data.time.values[0] + np.arange(10 * data.sizes["time"]) * np.timedelta64(1, "h")
    write(xr.concat([data] * 10, "time").assign_coords(time=times), folder / "long.nc")


def main(source):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In its own process, since a child inherits its parent's peak memory.
        subprocess.run([sys.executable, __file__, source, folder], check=True)
        qc = "-m", "meteocli", "qc", "-o", folder / "out.nc"
        rows = {
            "import xarray": measure("-c", "import xarray"),
            "minas as published": measure(*qc, source, runs=2),
            "minas as ingested": measure(*qc, folder / "once.nc", runs=2),
            "--last 60d of 30 years": measure(*qc, folder / "long.nc", "--last", "60d"),
            "10 x the stations": measure(*qc, folder / "wide.nc", runs=1),
            "10 x the period": measure(*qc, folder / "long.nc", runs=1),
        }
    print(f"{'':24}{'seconds':>8}{'MB':>7}{'/ import':>10}{'/ minas':>9}")
    for name, (seconds, memory) in rows.items():
        ratios = seconds / rows["import xarray"][0], seconds / rows["minas as ingested"][0]
        print(f"{name:24}{seconds:8.2f}{memory:7.0f}{ratios[0]:10.1f}{ratios[1]:9.1f}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        write_inputs(sys.argv[1], Path(sys.argv[2]))
    else:
        main(Path(sys.argv[1]) / "minas" / "minas_2022_2024.nc")
