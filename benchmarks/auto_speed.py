"""How soon `auto` reaches LightGBM's error, and how long one forecast takes.

python benchmarks/auto_speed.py DATA_FOLDER [--work DIR]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm_peer
import tasks

from meteocli.data import read
from meteocli.data.times import parse_span, parse_time

SHARES_OF_LIGHTGBMS_TIME = {"jena-24h": 1 / 2, "beijing-24h": 1 / 5, "minas-24h": 1 / 5}
REPEATS = 5


def race(name: str, data: Path, work: Path) -> dict[str, object]:
    """Both times are of fitting alone, in a running process with the data in memory."""
    from meteocli.forecast import predict, train
    from meteocli.verify import evaluate

    task, observations = tasks.TASKS[name], read(tasks.prepared(tasks.TASKS[name].data, data, work)).load()
    hours = [int(parse_span(span).total_seconds() // 3600) for span in (task.history, task.horizon)]
    valid_from, test_from = parse_time(task.valid_from), parse_time(task.test_from)
    peer_seconds, peer_mae = lightgbm_peer.run(observations, "temperature", *hours, valid_from, test_from)
    limit = f"{peer_seconds * SHARES_OF_LIGHTGBMS_TIME[name]:.1f}s"
    started = time.monotonic()
    model = train("auto", observations, valid_from=valid_from, test_from=test_from, time_limit=limit)
    seconds = time.monotonic() - started
    forecast = predict(model, observations, start=test_from)
    mae = evaluate([forecast.where(forecast["data_age"] == 0)], observations)["mae"].item()
    figures = {"lightgbm_s": peer_seconds, "lightgbm_mae": peer_mae, "auto_s": seconds, "auto_mae": mae}
    return {"task": name} | {key: round(value, 3) for key, value in figures.items()}


def one_forecast(data: Path, work: Path) -> dict[str, object]:
    source = tasks.prepared("minas", data, work)
    with tempfile.TemporaryDirectory() as scratch:
        tasks.meteocli(f"train auto {source} --steps 60 -o model.safetensors", Path(scratch))
        forecasts, imports = [], []
        for _ in range(REPEATS):
            forecasts.append(tasks.meteocli(f"predict model.safetensors {source} -o f.nc", Path(scratch))[0])
            started = time.monotonic()
            subprocess.run([sys.executable, "-c", "import torch, xarray"], check=True)
            imports.append(time.monotonic() - started)
    return {"predict_s": round(min(forecasts), 2), "import_s": round(min(imports), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="keep the ingested data here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = arguments.data.resolve(), (arguments.work or Path(scratch)).resolve()
        print(json.dumps(one_forecast(data, work)), flush=True)
        import torch._dynamo  # noqa: F401  (torch's optimisers load it on first use, and neither side counts imports)

        for name in SHARES_OF_LIGHTGBMS_TIME:
            print(json.dumps(race(name, data, work)), flush=True)


if __name__ == "__main__":
    main()
