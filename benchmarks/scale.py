"""Whole processes on made-up hourly archives: the cron job, memory on a large archive, and a cluster's speed-up.

python benchmarks/scale.py cron FOLDER
python benchmarks/scale.py memory FOLDER --stations 5700 --years 10 [--only qc]
python -m benchmarks.scale cluster FOLDER
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

METEOCLI = f"{sys.executable} -m meteocli --quiet"
START = "2010-01-01"
# The mean, the daily swing, the size of the weather and the size of the noise.
VARIABLES = {
    "temperature": (12, 5, 3, 0.3),
    "dewpoint": (-2, 1, 2, 0.3),
    "sea_level_pressure": (1013, 0.5, 6, 0.2),
    "wind_speed": (7, 1, 1, 0.5),
}


def write_archive(path, stations, hours, first=0):
    """Stations about 25 km apart, with weather that is smooth in time and space, and 2% of the values missing."""
    import numpy as np
    import pandas as pd
    import xarray as xr
    from scipy.signal import lfilter

    from meteocli.data import Blocks, write

    rng, side = np.random.default_rng(0), 0.25 * stations**0.5
    lat, lon = 30 + side * (rng.random(stations) - 0.5), 20 + side * (rng.random(stations) - 0.5)
    patterns = np.cos(rng.normal(0, 0.4, (12, 2)) @ [lat, lon] + rng.uniform(0, 7, (12, 1))).astype("f4")
    weather = lfilter([0.08], [1, -0.98], rng.normal(size=(first + hours, len(VARIABLES), 12)), axis=0)[first:]
    cycle = np.sin(2 * np.pi * ((first + np.arange(hours)) % 24 - 8) / 24)[:, None]
    places = {"station_id": [f"S{i:05}" for i in range(stations)], "lat": lat, "lon": lon, "elevation": 0 * lat}
    times = pd.date_range(START, periods=first + hours, freq="h", unit="ns")[first:]
    frame = xr.Dataset(coords={"time": times} | {name: ("station", values) for name, values in places.items()})

    def compute(span):
        own, arrays = np.random.default_rng(span.start), {}
        for number, (name, (mean, swing, size, noise)) in enumerate(VARIABLES.items()):
            values = (size * weather[span, number]).astype("f4") @ patterns + (mean + swing * cycle[span]).astype("f4")
            values += (own.random(values.shape, "f4") - 0.5) * (3.5 * noise)
            values.ravel()[own.integers(values.size, size=values.size // 50)] = np.nan
            arrays[name] = xr.Variable(("time", "station"), values.round(1))
        dew, air = (np.exp(17.62 * arrays[name] / (243.12 + arrays[name])) for name in ("dewpoint", "temperature"))
        return arrays | {"relative_humidity": (100 * dew / air).clip(max=100).round(1)}

    write(Blocks(frame, "time", max(1, 4_000_000 // stations), compute), path)


def make(path, *sizes):
    """In a process of its own, since a child inherits its parent's peak memory."""
    if not Path(path).exists():
        code = f"import runpy; runpy.run_path({__file__!r})['write_archive']({str(path)!r}, *{sizes})"
        subprocess.run([sys.executable, "-c", code], check=True)


def measure(line):
    """Seconds, processor seconds, and the peak memory of the largest process in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(["bash", "-o", "pipefail", "-ec", line], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {line}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def cron(options):
    make("year.nc", 400, 8760)
    make("day.csv", 400, 24, 8760)
    if not Path("model.safetensors").exists():
        measure(f"{METEOCLI} train auto year.nc --steps 150 -o model.safetensors")
        measure(f"{METEOCLI} predict model.safetensors year.nc --from 2010-12-01 --every 1d -o earlier.nc")
    rows = Path("day.csv").read_text().splitlines()[1:]
    Path("sites.csv").write_text("\n".join(["id,lat,lon", *{",".join(row.split(",")[1:4]): 0 for row in rows}]))
    ingest = f"{METEOCLI} ingest day.csv --stations sites.csv --append -o archive.nc"
    forecast = f"{METEOCLI} qc archive.nc --last 60d | {METEOCLI} predict model.safetensors - --append -o forecasts.nc"
    lines = {"import": f"{sys.executable} -c 'import torch, xarray'", "ingest": ingest, "qc | predict": forecast}
    seconds = {name: [] for name in lines}
    for _ in range(options.runs):
        shutil.copy("year.nc", "archive.nc")
        shutil.copy("earlier.nc", "forecasts.nc")
        os.sync()
        for name, line in lines.items():
            seconds[name].append(measure(line)[0])
    best = {name: min(runs) for name, runs in seconds.items()}
    print(*(f"{name}: {value:.2f} s" for name, value in best.items()), sep="\n")
    print(f"the job: {(best['ingest'] + best['qc | predict']) / best['import']:.2f} times the import")


def memory(options):
    hours = round(options.years * 8760)
    make("archive.nc", options.stations, hours)
    make("day.nc", options.stations, 24, hours)
    lines = {
        "qc": "qc archive.nc --fill linear -o out.nc" if options.fill else "qc archive.nc -o out.nc",
        "grid": "grid archive.nc --var temperature --bbox 18,28,22,32 --shape 40x40 -o out.nc",
        "predict": f"predict persistence archive.nc --from {START} --every 1d -o forecasts.nc",
        "evaluate": "evaluate forecasts.nc --obs archive.nc",
        "info": "info archive.nc",
        "plot": "plot archive.nc --kind availability -o out.png",
        "ingest": "ingest archive.nc --step 3h -o out.nc",
        "train": "train auto archive.nc --steps 100 -o out.safetensors",
        "append": "ingest day.nc --append -o archive.nc",
    }
    print(f"{Path('archive.nc').stat().st_size / 1e9:.2f} GB\n{'':10}{'seconds':>9}{'CPU':>7}{'MB':>7}")
    for name in options.only or lines:
        print("{:10}{:9.1f}{:7.1f}{:7.0f}".format(name, *measure(f"{METEOCLI} {lines[name]}")), flush=True)
        Path("out.nc").unlink(missing_ok=True)


def cluster(options):
    from distributed import Client

    from tests.scaling.dask_cluster import dask_cluster

    make("archive.nc", options.stations, round(options.years * 8760))
    lines = {
        "grid": "grid archive.nc --var temperature --shape 60x60 --variance --to 2010-03-15",
        "qc": "qc archive.nc",
    }
    lines = {name: line for name, line in lines.items() if name in (options.only or lines)}
    os.environ["OMP_NUM_THREADS"] = "1"

    def report(title, ending, more=""):
        for name, line in lines.items():
            print(f"{name}, {title}: {measure(f'{METEOCLI} {line} -o out{ending} {more}')[0]:.1f} s", flush=True)
            measure(f"rm -r out{ending}")

    for workers in options.workers:
        if not workers:
            report("in one process", options.ending)
            continue
        with dask_cluster(Path.cwd(), workers) as (address, _):
            with Client(address) as client:  # an office's workers have run before
                client.run(exec, "import meteocli.grid, meteocli.qc, scipy.spatial, zarr", {})
            report(f"{workers} workers", options.ending, f"--scheduler {address}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["cron", "memory", "cluster"])
    parser.add_argument("folder", type=Path, help="made-up files that are there already are used again")
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--years", type=float, default=2)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--fill", action="store_true")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2], help="0 is no cluster")
    parser.add_argument("--ending", default=".zarr")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    globals()[arguments.job](arguments)
