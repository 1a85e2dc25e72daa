"""Rerun the ST-IDN paper's comparison, ablations and sweep of sizes, with the same number of steps for each model.

python benchmarks/grid_models.py DATA_FOLDER --work DIR [--study NAME]... [--model NAME]... [--steps 150] [--seed 0]

Each result is one line of JSON, with the test period's errors against the grid and at the stations.
"""

import argparse
import json
import time
from pathlib import Path

from tasks import TASKS, prepared

from meteocli.data import read
from meteocli.forecast import predict, train
from meteocli.forecast.comparison import Contender
from meteocli.verify import evaluate

MODELS = "st-idn convlstm predrnn mim simvp"
ABLATIONS = "st-idn:lf=off,dstm=off st-idn:ic=off,dstm=off st-idn:ic=off,lf=off st-idn:ic_rounds=1 st-idn:ic_rounds=3"
SWEEP = "st-idn:layers=1 st-idn:layers=4 st-idn:kernel=5 st-idn:width=8 st-idn:width=32"
# With the regression, every network has the same good start. Without it, as in the paper, each does all the work.
STUDIES = {
    "defaults": ("ozone-72h-grid", "regression", MODELS),
    "alone": ("ozone-72h-grid", "climate", MODELS),
    "ablations": ("ozone-72h-grid", "climate", ABLATIONS),
    "sweep": ("ozone-72h-grid", "climate", SWEEP),
    "north-china": ("north-china-72h", "regression", MODELS),
}
EVERY = "15h"  # which passes through every time of day


def run(study: str, models: list[str], arguments: argparse.Namespace) -> None:
    task_name, first_guess, usual = STUDIES[study]
    task = TASKS[task_name]
    grid, stations = (read(prepared(name, arguments.data, arguments.work)).load() for name in (task.data, task.truth))
    split = {name: getattr(task, name) for name in ("history", "horizon", "valid_from", "test_from")}
    for contender in map(Contender.parse, models or usual.split()):
        settings = {"first_guess": first_guess} if contender.entry.network else {}
        budget = {"steps": arguments.steps, "seed": arguments.seed, "settings": settings | dict(contender.settings)}
        began = time.monotonic()
        model = train(contender.entry.name, grid, **split, **budget)
        row = {"study": study, "model": contender.label, "train_s": round(time.monotonic() - began), **model.training}
        forecast = predict(model, grid, start=task.test_from, every=EVERY)
        for place, truth in (("grid", grid.isel(lat=slice(0, None, 4), lon=slice(0, None, 4))), ("stations", stations)):
            issued = forecast.sel(lat=truth.lat, lon=truth.lon) if place == "grid" else forecast
            scores = evaluate([issued], truth).isel(forecast=0, variable=0)
            row |= {f"{place}_{name}": round(float(scores[name]), 2) for name in ("mae", "rmse")}
        print(json.dumps(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--work", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--study", action="append", choices=STUDIES)
    parser.add_argument("--model", action="append", help="only these, in place of the study's")
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for study in arguments.study or STUDIES:
        run(study, arguments.model, arguments)


if __name__ == "__main__":
    main()
