"""Write small files of the current format into a folder named for its version: python -m tests.formats.make

Run it once for each new version. The files of earlier versions stay as they are, to prove that they still read.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from meteocli.data import new_grid, new_stations, write
from meteocli.data.reading import FORMAT_VERSION
from meteocli.forecast import predict, write_model
from meteocli.qc import qc
from tests import weather
from tests.forecast.tiny import tiny

TIMES = pd.date_range("2024-03-01", periods=6, freq="h")
TEMPERATURES = np.float32([[1, 11], [2, 12], [np.nan, 13], [4, 99], [5, 15], [6, 16]])
MODELS = {"auto": {"members": 2, "width": 8, "lead_width": 4}, "linear": {}}


def write_data(folder):
    values = {"temperature": TEMPERATURES, "precipitation": np.full((6, 2), 0.5, "f4")}
    stations = new_stations(
        TIMES, ["007", "东四"], values, [40, 41], [116, 117], [30, np.nan], time_zone="Asia/Shanghai"
    )
    write(stations, folder / "stations.nc")
    write(qc(stations[["temperature"]], fill="linear"), folder / "checked.nc")
    write(
        new_grid(TIMES[:2], [40, 41, 42], [116, 117], {"temperature": TEMPERATURES.reshape(2, 3, 2)}),
        folder / "grid.nc",
    )
    write(predict("last-value", stations, start=TIMES[4], horizon="2h"), folder / "forecasts.nc")
    write(predict("last-value", stations, horizon="2h"), folder / "one_forecast.nc")


def write_models(folder):
    data = weather.stations(days=30, count=2)
    write(recent := data.isel(time=slice(-72, None)), folder / "recent.nc")
    for name, settings in MODELS.items():
        model = tiny(name, data, settings=settings)
        assert model.name == name
        write_model(model, folder / f"{name}.safetensors")
        write(predict(model, recent), folder / f"{name}.csv")


if __name__ == "__main__":
    folder = Path(__file__).with_name(str(FORMAT_VERSION))
    folder.mkdir(exist_ok=True)
    write_data(folder)
    write_models(folder)
