"""Every example in the manual runs, on a made-up office's files. The GIS recipes are in tests/grid."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401  (adds .rio)

from meteocli.data import write
from meteocli.forecast import predict, train, write_model
from meteocli.grid import grid
from meteocli.qc import qc
from tests import weather
from tests.grid.networks import hill_terrain

ROOT = Path(__file__).parents[2]
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page.name != "gis.md"]
SCRIPTS = {page.name: re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL) for page in PAGES}
SHORT_TRAINING = {"METEOCLI_TRAIN_TIME_LIMIT": "4s", "METEOCLI_COMPARE_TIME_LIMIT": "2s"}


def reports(data):
    return data.to_dataframe().reset_index()[["time", "station_id", *data.data_vars]]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    data = weather.stations(days=250, count=6, start="2023-11-01")
    data = data.assign_coords(station_id=("station", ["JFK", *data.station_id.values[1:]]))
    clean, model = qc(data), train("linear", data, test_from="2024-06-01")
    forecasts = predict(model, clean, start="2024-06-01")
    guidance = predict("persistence", clean, start="2023-11-03", every="12h")
    files = {"obs": data, "archive": data, "clean": clean, "map": grid(clean, shape=(6, 6), start="2024-06-10")}
    files |= {"auto": forecasts, "linear": forecasts, "forecast": predict(model, clean), "nwp": guidance}
    files |= {"persistence": predict("persistence", clean, start="2024-06-01"), "guidance": guidance}
    for name, content in files.items():
        write(content, folder / f"{name}.nc")
    write_model(model, folder / "model.safetensors")
    places = data[["station_id", "lat", "lon", "elevation"]].to_dataframe()
    for name in ("sites.csv", "towns.csv"):
        places.to_csv(folder / name, index=False)
    hill_terrain().rio.write_crs(4326).rio.set_spatial_dims("lon", "lat").rio.to_raster(folder / "dem.tif")
    table = reports(data)
    table.rename(columns={"temperature": "NWP_T"}).to_csv(folder / "table.csv", index=False)
    for name in ("reports", "logs", "incoming", "runs"):
        (folder / name).mkdir()
    table.to_csv(folder / "reports/a.csv", index=False)
    table.assign(time=table.time + pd.Timedelta(hours=8)).to_csv(folder / "logs/a.csv", index=False)
    recent = table.tail(6 * 24 * 5)
    days = (pd.Timestamp.now("UTC").tz_convert(None) - recent.time.max()).ceil("D")
    recent = recent.assign(time=recent.time + days)
    recent[recent.time < np.datetime64("now")].to_csv(folder / "incoming/a.csv", index=False)
    shutil.copy(folder / "guidance.nc", folder / "runs")
    return shutil.copytree(weather.SAMPLE_DATA, folder, dirs_exist_ok=True)


@pytest.mark.external
@pytest.mark.parametrize("page", [name for name, scripts in SCRIPTS.items() if scripts])
def test_a_pages_examples_run(page, office, tmp_path):
    folder = shutil.copytree(office, tmp_path / "office")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, script in SCRIPTS[page]:
        if "meteocli" not in script or script.startswith("make "):
            continue
        script = re.sub(r"(--time-limit |time_limit=\")\w+", r"\g<1>4s", script).replace("/srv/weather", str(folder))
        command = ["bash", "-exo", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
        environment = os.environ | SHORT_TRAINING | {"PATH": path}
        done = subprocess.run([*command, script], cwd=folder, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-2000:]
