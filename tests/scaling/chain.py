"""Every command that works in blocks, for comparing ways of running them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data import read

LINES = [
    "ingest a.csv b.csv --tz Europe/Paris -o {}/tables{}",
    "ingest obs.nc --step 1d --tz +08:00 -o {}/daily{}",
    "qc obs.nc --fill linear -o {}/clean{}",
    "qc obs.nc --fill nearest --max-gap 100h --last 20d -o {}/nearest{}",
    "qc obs.nc --fill mean --fit-until 2021-03-20 -o {}/mean{}",
    "grid obs.nc --var temperature --variogram spherical:4,200,0.1 --shape 9x9 --variance -o {}/map{}",
    "predict persistence obs.nc --from 2021-03-20 --every 3h -o {}/forecasts{}",
]


def run_chain(cli, folder, *options, ending=".nc"):
    """Each command's result, and what it said."""
    Path(folder).mkdir()
    results = {}
    for line in (line.format(folder, ending).split() for line in LINES):
        said = cli(*line, *options).err.replace(line[-1], "")
        results[Path(line[-1]).stem] = read(line[-1]).load(), re.sub(r"\(such as .*", "", said)
    cli("qc", "obs.nc", "-o", f"{folder}/flags.csv", *options)
    left_out = cli(
        "grid",
        "obs.nc",
        "--var",
        "dewpoint",
        "--variogram",
        "linear:1,100,0",
        "--to",
        "2021-03-02",
        "--cross-validate",
        *options,
    )
    scoring = f"evaluate {folder}/forecasts{ending} --obs {folder}/clean{ending} --by lead --format json"
    scores = cli(*scoring.split(), *options)
    return (
        results,
        Path(folder, "flags.csv").read_text(),
        pd.DataFrame(json.loads(scores.out)),
        scores.err + left_out.out,
    )


def assert_same(found, expected):
    for name, (data, said) in expected[0].items():
        xr.testing.assert_allclose(found[0][name][0], data, atol=1e-4)
        assert list(found[0][name][0].data_vars) == list(data.data_vars)
        assert found[0][name][1] == said
    assert (found[1], found[3]) == (expected[1], expected[3])
    assert found[1].count("\n") > 50
    numbers = expected[2].select_dtypes("number").columns
    np.testing.assert_allclose(found[2][numbers], expected[2][numbers], rtol=1e-4, atol=1e-5)
