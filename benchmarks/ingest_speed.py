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
PEER = """
import sys
import pandas as pd
table = pd.read_csv(sys.argv[1])
table["time"] = pd.to_datetime(table["time"])
table.set_index(["time", "station"]).to_xarray().to_netcdf(sys.argv[2])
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


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes of one process, whose last argument is its output."""
    Path(command[-1]).unlink(missing_ok=True)  # replacing a file waits for the disk
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    # A child's peak memory starts from its parent's, so this process stays small and others do the heavy work.
    print(f"{'rows':>12} {'meteocli s':>11} {'MB':>6} {'pandas s':>9} {'MB':>6} {'speed-up':>9}")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as worker:
        table, ours, theirs = (Path(folder, name) for name in ("table.csv", "ours.nc", "theirs.nc"))
        for rows in ROWS:
            worker.submit(write_table, table, rows).result()
            runs = [
                (measure("-m", "meteocli", "ingest", table, "-o", ours), measure("-c", PEER, table, theirs))
                for _ in range(3)
            ]
            (own, own_mb), (peer, peer_mb) = (min(side) for side in zip(*runs, strict=True))
            worker.submit(check_same, ours, theirs).result()
            print(
                f"{rows:>12,} {own:>11.2f} {own_mb:>6.0f} {peer:>9.2f} {peer_mb:>6.0f} {peer / own:>8.1f}×", flush=True
            )


if __name__ == "__main__":
    main()
