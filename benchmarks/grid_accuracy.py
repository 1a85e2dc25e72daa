"""Leave-one-out error of temperature, beside PyKrige's ordinary kriging with an exponential variogram fitted per frame.

Usage: python benchmarks/grid_accuracy.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import xarray as xr
from pykrige.ok import OrdinaryKriging

from meteocli.data import read
from meteocli.grid import cross_validate
from meteocli.ingest import ingest


def pykrige_errors(frame: xr.Dataset) -> np.ndarray:
    """The variogram is fitted to the whole frame. The errors come from PyKrige's own matrix, by Dubrule's identity."""
    frame = frame.dropna("station", subset=["temperature", "lat"])
    values = frame["temperature"].values.astype(float)
    model = OrdinaryKriging(frame["lon"], frame["lat"], values, "exponential", coordinates_type="geographic")
    inverse = np.linalg.inv(model._get_kriging_matrix(len(values)))[:-1, :-1]
    return inverse @ values / np.diag(inverse)


def compare(title: str, data: xr.Dataset) -> None:
    data = data[["temperature"]].load()
    frames = np.flatnonzero(data["temperature"].count("station") > 1)
    errors = np.concatenate([pykrige_errors(data.isel(time=frame)) for frame in frames])
    peer, scores = np.sqrt(np.mean(errors**2)), cross_validate(data).isel(variable=0)
    print(
        f"\n{title}: {len(errors):,} values\n{'':<30}{'RMSE':>6}{'ratio':>7}{'in 95%':>8}\n{'PyKrige':<30}{peer:>6.3f}"
    )
    for method, rmse, held in zip(*(scores[name].values for name in ("method", "rmse", "coverage")), strict=True):
        print(f"{method:<30}{rmse:>6.3f}{rmse / peer:>7.3f}{'' if np.isnan(held) else f'{held:.1%}':>8}")


if __name__ == "__main__":
    minas, china = (Path(sys.argv[1]) / name for name in ("minas", "china_synop"))
    compare("minas, every 7th hour of 2024", read(minas / "minas_2022_2024.nc").sel(time="2024").thin(time=7))
    synop = ingest([china / "isd_lite_2021.zip"], stations=china / "isd-history.csv")
    compare("china_synop, every 9th hour", synop.thin(time=9))
