"""Train, forecast and score models on the benchmark tasks, through the installed command.

python benchmarks/tasks.py DATA_FOLDER [--task NAME]... [--model NAME]... [--work DIR] [--validation] [TRAIN OPTION]...

Other options, such as --time-limit 2m, go to `train`. Each result is one line of JSON. With --validation the test
period is never read: the validation period is scored in its place, so that is the mode for choosing settings.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from math import isfinite, nan
from pathlib import Path

# A file in the work folder, and the command that makes it. {data} is the data folder.
RECIPES = {
    "jena": "ingest {data}/jena/jena_hourly_2009_2016.csv.gz",
    "beijing": "ingest {data}/beijing/PRSA* --stations {data}/beijing/stations.csv --tz Asia/Shanghai",
    "minas": "ingest {data}/minas/minas_2022_2024.nc",
    "china": "ingest {data}/china_daily/*.dly.gz --to 2012-12-31",
    "ozone": "ingest {data}/beijing_ozone/summers_2014_2017.zip --stations {data}/beijing_ozone/stations.csv "
    "--var ozone --tz Asia/Shanghai --step 3h",
    "ozone-grid": "grid ozone.nc --shape 81x81 --fit-until 2016-01-01",
    # The fitted variogram's nugget smooths the map, which then misses the stations; this one passes through them.
    "ozone-exact-grid": "grid ozone.nc --shape 81x81 --variogram linear:1,1,0",
    "north-china": "ingest {data}/north_china_ozone/o3_hourly_2022.csv.gz --var ozone --tz Asia/Shanghai --step 3h "
    "--stations {data}/north_china_ozone/stations.csv",
    "north-china-grid": "grid north-china.nc --shape 81x81 --fit-until 2022-08-01",
    "era5": "ingest {data}/era5/t2m_uk_2019_03.nc",
    "seoul": "ingest {data}/seoul/*.gz --var 'Present_*' --map Present_Tmax=temperature_max "
    "--map Present_Tmin=temperature_min",
    "ldaps": "ingest {data}/seoul/*.gz --var 'LDAPS_*' --lead 1d --map LDAPS_Tmax_lapse=temperature_max "
    "--map LDAPS_Tmin_lapse=temperature_min",
    "seoul-next": "ingest {data}/seoul/*.gz --var 'Next_*' --map Next_Tmax=temperature_max "
    "--map Next_Tmin=temperature_min",
}


@dataclass(frozen=True)
class Task:
    data: str
    history: str
    horizon: str
    valid_from: str
    test_from: str
    targets: tuple[str, ...] = ("temperature",)
    truth: str = ""
    guidance: str = ""


BEIJING = ("2015-09-01T00:00+08:00", "2016-03-01T00:00+08:00")
TASKS = {
    "jena-24h": Task("jena", "48h", "24h", "2015-01-01", "2016-01-01"),
    "beijing-24h": Task("beijing", "48h", "24h", *BEIJING),
    "beijing-1h": Task("beijing", "24h", "1h", *BEIJING),
    "beijing-rain": Task("beijing", "10h", "1h", *BEIJING, ("temperature", "precipitation")),
    "minas-24h": Task("minas", "48h", "24h", "2023-10-01", "2024-01-01"),
    "china-14d": Task("china", "30d", "14d", "2001-01-01", "2007-01-01"),
    "ozone-72h": Task("ozone", "72h", "72h", "2016-01-01", "2017-01-01", ("ozone",)),
    "ozone-72h-grid": Task("ozone-grid", "72h", "72h", "2016-01-01", "2017-01-01", ("ozone",), truth="ozone"),
    "ozone-72h-exact-grid": Task("ozone-exact-grid", "72h", "72h", "2016-01-01", "2017-01-01", ("ozone",), "ozone"),
    "north-china-72h": Task("north-china-grid", "72h", "72h", "2022-08-01", "2022-09-01", ("ozone",), "north-china"),
    "era5-12h": Task("era5", "24h", "12h", "2019-03-22", "2019-03-26"),
    "seoul-guidance": Task(
        "seoul", "1d", "1d", "2016-01-01", "2017-01-01", ("temperature_max", "temperature_min"), "seoul-next", "ldaps"
    ),
    # Next_* has wider extremes than the next day's Present_*, from which a model learns. This scores on those.
    "seoul-present": Task(
        "seoul", "1d", "1d", "2016-01-01", "2017-01-01", ("temperature_max", "temperature_min"), guidance="ldaps"
    ),
}
SCORES = ("n", "mae", "rmse", "bias", "coverage", "ets_rain")


def meteocli(command: str, work: Path) -> tuple[float, float]:
    """Run a command line, and return its seconds and its peak memory in GB."""
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as messages:
        line = f"exec {shlex.quote(sys.executable)} -m meteocli {command}"
        _, status, usage = os.wait4(subprocess.Popen(line, shell=True, cwd=work, stderr=messages).pid, 0)
        if status:
            messages.seek(0)
            sys.exit(f"meteocli {command}\n{messages.read()}")
    return time.monotonic() - started, usage.ru_maxrss / 1e6


def prepared(name: str, data: Path, work: Path) -> Path:
    path = work / f"{name}.nc"
    if not path.exists():
        if name.endswith("-grid"):
            prepared(RECIPES[name].split()[1].removesuffix(".nc"), data, work)
        meteocli(f"{RECIPES[name].format(data=shlex.quote(str(data)))} -o {path.name}", work)
    return path


def score(forecast_path: Path, truth_path: Path) -> dict[str, dict[str, float]]:
    """Each target's scores, over the forecasts issued where it was observed."""
    from meteocli.data import read
    from meteocli.verify import evaluate

    forecast, truth = read(forecast_path), read(truth_path)
    if truth_path.stem.endswith("-next"):  # each row holds the next day's observations
        truth = truth.assign_coords(time=truth["time"].values + forecast["lead"].values[0])
    if "data_age" in forecast:
        forecast = forecast.where(forecast["data_age"] == 0)
    table = evaluate([forecast], truth, include_trained=True)
    return {
        row["variable"]: {name: round(row[name], 4) for name in SCORES if isfinite(row.get(name, nan))}
        for row in table.to_dataframe().reset_index().to_dict("records")
    }


def run(name: str, model: str, data: Path, work: Path, options: list[str], validation: bool) -> dict[str, object]:
    from meteocli.forecast import read_model

    task = TASKS[name]
    source, truth = prepared(task.data, data, work), prepared(task.truth or task.data, data, work)
    guidance = f"--guidance {shlex.quote(str(prepared(task.guidance, data, work)))}" if task.guidance else ""
    inputs = f"{shlex.quote(str(source))} {guidance if model == 'auto' else ''}"
    split = f"--valid-from {task.valid_from} --test-from {task.test_from}"
    period = f"--from {task.valid_from} --to {task.test_from}" if validation else f"--from {task.test_from}"
    if validation and model == "auto":  # it refits on its validation period, so that must be an earlier one
        split = f"--test-from {task.valid_from}"
    targets = " ".join(f"--target {target}" for target in task.targets)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        folder = Path(scratch)
        seconds, gigabytes = meteocli(
            f"train {model} {inputs} {targets} --history {task.history} --horizon {task.horizon} {split} "
            f"{shlex.join(options)} -o model.safetensors",
            folder,
        )
        meteocli(f"predict model.safetensors {inputs} {period} -o forecast.nc", folder)
        training = read_model(folder / "model.safetensors").training
        costs = {"train_s": round(seconds, 1), "train_gb": round(gigabytes, 2)}
        return {"task": name, "model": model, **score(folder / "forecast.nc", truth), **costs, **training}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--task", action="append", choices=TASKS)
    parser.add_argument("--model", action="append")
    parser.add_argument("--work", type=Path, help="keep the ingested data here, for the next run")
    parser.add_argument("--validation", action="store_true")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.task or TASKS:
            for model in arguments.model or ["auto"]:
                result = run(name, model, arguments.data.resolve(), work, options, arguments.validation)
                print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
