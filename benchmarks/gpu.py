"""Every GPU check and timing, within ten minutes. It needs no data.

python benchmarks/gpu.py [--device cuda]

It runs the GPU tests, times ST-IDN at the paper's size beside the plain float32 loop, and times each network's steps
with and without CUDA graphs. A part that overruns its share of the time is stopped. The exit status is 1 if any fails.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
STEPS = 40  # of which the second half is timed


def time_networks(device: str, names: list[str]) -> None:
    sys.path.insert(0, str(ROOT))
    from meteocli.forecast import train
    from meteocli.forecast.device import Pacer
    from meteocli.models.options import LoopOptions
    from meteocli.models.zoo import ZOO
    from tests import weather

    ends, end_step = [], Pacer.end_step
    Pacer.end_step = lambda pacer: (end_step(pacer), ends.append(time.perf_counter()))
    data = {True: weather.grid(days=30, shape=(33, 49)), False: weather.stations(days=120, count=12)}
    for name in names or [name for name, entry in ZOO.items() if isinstance(entry.options, LoopOptions)]:
        figures = []
        for graphs in ("on", "off"):
            os.environ["METEOCLI_CUDA_GRAPHS"], source = graphs, data[hasattr(ZOO[name], "on_stations")]
            model = train(name, source, history="24h", horizon="12h", steps=STEPS, device=device)
            label = "as a graph" if model.training.get("cuda_graph") else "without a graph"
            figures.append(f"{1000 * np.median(np.diff(ends[-STEPS // 2 :])):.1f} ms {label}")
        print(f"{name}: {', '.join(figures)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--networks", nargs="*", metavar="NAME", help="only time these networks' steps")
    arguments = parser.parse_args()
    if arguments.networks is not None:
        return time_networks(arguments.device, arguments.networks)

    from meteocli.errors import MeteoError
    from meteocli.forecast.device import choose_device

    try:
        choose_device(arguments.device)
    except MeteoError as error:
        sys.exit(error.problem)
    paper = f"benchmarks/grid_step.py --device {arguments.device} --size paper --model st-idn"
    parts = {
        "-m pytest -q tests/forecast/test_devices.py tests/forecast/test_step.py": 150,
        paper: 80,
        f"benchmarks/gpu.py --device {arguments.device} --networks": 210,
        f"{paper} --compile": 145,
    }
    failed = False
    for command, limit in parts.items():
        print(f"\npython {command}", flush=True)
        try:
            failed |= subprocess.run([sys.executable, *command.split()], cwd=ROOT, timeout=limit).returncode != 0
        except subprocess.TimeoutExpired:
            print(f"Stopped after {limit} s.", flush=True)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
