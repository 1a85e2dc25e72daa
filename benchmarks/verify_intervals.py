"""How often 95% intervals cover the truth: `python benchmarks/verify_intervals.py`.

Each trial gives two equally good forecasts hourly AR(1) errors of unit variance, and is one call of `evaluate`.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from meteocli.data import new_stations
from meteocli.verify import evaluate

TRIALS = 400
TRUTH = {"mae": np.sqrt(2 / np.pi), "rmse": 1, "bias": 0, "mae_difference": 0}


def coverage(days: int, phi: float, rng: np.random.Generator) -> np.ndarray:
    time = pd.date_range("2020-12-31T23", periods=24 * days + 1, freq="h")
    obs = new_stations(time, ["A"], {"level": np.zeros((len(time), 1))})
    coords = {"issue_time": time[:-1], "lead": [pd.Timedelta("1h")], "station_id": ("station", ["A"])}
    covered = []
    for _ in range(TRIALS):
        errors = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(2, 24 * days + 1000)))[:, 1000:, None, None]
        forecasts = [xr.Dataset({"level": (("issue_time", "lead", "station"), own)}, coords) for own in errors]
        scores = evaluate(forecasts, obs).isel(forecast=0, other=1, variable=0)
        covered.append([scores[f"{n}_low"].item() <= true <= scores[f"{n}_high"].item() for n, true in TRUTH.items()])
    return np.mean(covered, axis=0)


def main() -> None:
    rng = np.random.default_rng(1)
    print("days  hourly autocorrelation", *(f"{name:>15}" for name in TRUTH))
    for days, phi in ((30, 0.9), (30, 0.97), (90, 0), (90, 0.97), (90, 0.99), (365, 0.99)):
        print(f"{days:4}{phi:24}", *(f"{share:15.0%}" for share in coverage(days, phi, rng)), flush=True)


if __name__ == "__main__":
    main()
