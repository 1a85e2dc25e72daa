"""Rerun each paper's comparison with `meteocli compare`, on the matching benchmark task.

python benchmarks/papers.py DATA_FOLDER --work DIR [--study NAME]... [--model NAME]... [COMPARE OPTION]...

Other options, such as --time-limit 45s, go to `compare`. Each study's models and forecasts stay in DIR/NAME.
"""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path

from tasks import TASKS, meteocli, prepared

DAILY = "atfsas arima gcn-bilstm lstm mlp:dfn"
STUDIES = {
    "atfsas-jena": (TASKS["jena-24h"], "atfsas atfsas:paper rnn gru lstm convlstm predrnn informer fedformer"),
    "atfsas-14d": (TASKS["china-14d"], DAILY),
    "atfsas-1d": (replace(TASKS["china-14d"], horizon="1d"), DAILY),
    "cnn-bilstm": (TASKS["beijing-1h"], "cnn-bilstm bilstm cnn-lstm-bp rf-cnn-lstm lstm-bp rf-lstm lstm"),
    "alstm": (
        TASKS["beijing-rain"],
        "alstm lstm mlp drnn alstm:chain=off alstm:history=3h alstm:history=5h alstm:history=20h last-value",
    ),
    "others-jena": (
        TASKS["jena-24h"],
        "alstm cnn-bilstm bilstm cnn-lstm-bp rf-cnn-lstm lstm-bp rf-lstm drnn mlp mlp:dfn arima",
    ),
    "graph-minas": (TASKS["minas-24h"], "gcn-bilstm bilstm"),
}
YARDSTICKS = "linear auto persistence"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--study", action="append", choices=STUDIES)
    parser.add_argument("--model", action="append", help="only these, in place of the study's")
    arguments, options = parser.parse_known_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    for name in arguments.study or STUDIES:
        task, models = STUDIES[name]
        source = prepared(task.data, arguments.data.resolve(), work).name
        models = shlex.join(arguments.model) if arguments.model else f"{models} {YARDSTICKS}"
        targets = " ".join(f"--target {target}" for target in task.targets)
        print(f"\n{name}", flush=True)
        meteocli(
            f"compare {source} {models} {targets} --history {task.history} --horizon {task.horizon} "
            f"--valid-from {task.valid_from} --test-from {task.test_from} {shlex.join(options)} -o {name}",
            work,
        )
        if name == "atfsas-1d":
            meteocli(f"evaluate {name}/*.nc --obs {source} --by station --score mae", work)


if __name__ == "__main__":
    main()
