"""Time `meteocli ingest` beside pandas and xarray on a generated CSV, as whole processes.

Usage: python benchmarks/ingest_speed.py [DATA_FOLDER]   (the input is made from a seed, so the folder is not read)
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

STATIONS = 500
ROWS = (10_000, 1_000_000, 10_000_000)
# Each prints the seconds that its work took, without the imports.
PEER = """
import sys, time, pandas as pd, xarray, netCDF4
start = time.perf_counter()
table = pd.read_csv(sys.argv[1])
table["time"] = pd.to_datetime(table["time"])
table.set_index(["time", "station"]).to_xarray().to_netcdf(sys.argv[2])
print(time.perf_counter() - start)
"""
FUNCTION = """
import sys, time
from meteocli.data import write
from meteocli.ingest import ingest
start = time.perf_counter()
write(ingest(sys.argv[1]), sys.argv[2])
print(time.perf_counter() - start)
"""


def write_table(path: Path, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    hours = np.datetime64("2020-01-01", "s") + np.arange(rows // STATIONS) * np.timedelta64(1, "h")
    table = {
        "time": np.repeat(hours, STATIONS),
        "station": pa.array([f"S{i:04}" for i in range(STATIONS)]).take(np.tile(np.arange(STATIONS), len(hours))),
        "temperature": pa.array(rng.normal(12, 8, rows).round(1), mask=rng.random(rows) < 0.02),
        "relative_humidity": rng.uniform(20, 100, rows).round(),
        "pressure": rng.normal(1005, 8, rows).round(1),
    }
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def check_same(ours: Path, theirs: Path) -> None:
    import numpy as np
    import xarray as xr

    with xr.open_dataset(ours) as a, xr.open_dataset(theirs) as b:
        for name in b.data_vars:
            np.testing.assert_allclose(a[name].values, b[name].values, rtol=1e-6)


def measure(*command: str | Path) -> tuple[float, float, float]:
    """Seconds, peak megabytes and any seconds that it prints, of one process whose last argument is its output."""
    Path(command[-1]).unlink(missing_ok=True)  # replacing a file waits for the disk
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"Failed: {command}")
    return seconds, usage.ru_maxrss / 1024, float(process.communicate()[0] or 0)


def main() -> None:
    print("           ------ whole process, meteocli | pandas ------    without imports")
    print("      rows       seconds          MB        speed-up             seconds")
    # A child's peak memory starts from its parent's, so this process stays small and a worker does the heavy work.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as worker:
        table, ours, theirs = (Path(folder, name) for name in ("table.csv", "ours.nc", "theirs.nc"))
        commands = [
            ("-m", "meteocli", "ingest", table, "-o", ours),
            ("-c", FUNCTION, table, ours),
            ("-c", PEER, table, theirs),
        ]
        for rows in ROWS:
            worker.submit(write_table, table, rows).result()
            runs = [[measure(*command) for command in commands] for _ in range(3)]
            (own, own_mb, _), (*_, call), (peer, peer_mb, peer_call) = map(min, zip(*runs, strict=True))
            worker.submit(check_same, ours, theirs).result()
            print(
                f"{rows:>10,} {own:>6.2f} | {peer:<5.2f} {own_mb:>5.0f} | {peer_mb:<5.0f} {peer / own:>8.1f}×"
                f"{call:>17.2f} | {peer_call:.2f}"
            )


if __name__ == "__main__":
    main()
