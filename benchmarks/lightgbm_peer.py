"""LightGBM as a careful user would set it up: one model for each lead, predicting the change from the latest value."""

import time

import lightgbm
import numpy as np
import pandas as pd
import xarray as xr

MAX_TRAINING_ROWS = 100_000
SETTINGS = {"num_leaves": 48, "learning_rate": 0.06, "verbose": -1, "seed": 0}
FOR_SPEED = {"max_bin": 63, "feature_fraction": 0.5, "force_col_wise": True}
LAGS = np.array([1, 2, 3, 4, 6, 9, 12, 15, 18, 21, 23, 24, 30, 36, 47])


def run(data: xr.Dataset, target: str, history: int, horizon: int, valid_from: str, test_from: str):
    """The seconds that fitting took, and the MAE over every forecast issued from `test_from` on."""
    times = data.indexes["time"]
    names = [target, *(name for name in data.data_vars if name != target)]
    truth = data[target].values
    series = np.stack([pd.DataFrame(data[name].values).ffill().to_numpy() for name in names], axis=-1)
    padded = np.concatenate([truth, np.full((horizon, truth.shape[1]), np.nan)])
    rng = np.random.default_rng(0)

    def cases(first: int, end: int, limit: int | None = None):
        rows, stations = np.nonzero(~np.isnan(truth[first:end]))
        kept = rng.permutation(len(rows))[:limit]
        rows, stations = rows[kept] + first, stations[kept]
        window = series[rows[:, None] - np.arange(history), stations[:, None]]
        latest, recent = window[:, 0], window[:, :24, 0] - window[:, :1, 0]
        angles = 2 * np.pi * np.stack([times.hour[rows] / 24, times.day_of_year[rows] / 365.25], axis=1)
        harmonics = [wave(k * angles) for k in (1, 2) for wave in (np.sin, np.cos)]
        lags = (window[:, LAGS[history > LAGS]] - latest[:, None]).reshape(len(rows), -1)
        inputs = np.column_stack([lags, latest, recent.min(1), recent.mean(1), recent.max(1), *harmonics, stations])
        changes = padded[rows[:, None] + np.arange(1, horizon + 1), stations[:, None]] - latest[:, :1]
        return inputs.astype("float32"), changes

    valid, test = times.searchsorted(valid_from), times.searchsorted(test_from)
    (x, y), (x_valid, y_valid) = (
        cases(history, valid - horizon, MAX_TRAINING_ROWS),
        cases(valid, test - horizon, 20_000),
    )
    started, models = time.monotonic(), []
    for lead in range(horizon):
        known, known_valid = ~np.isnan(y[:, lead]), ~np.isnan(y_valid[:, lead])
        training = lightgbm.Dataset(x[known], y[known, lead])
        validation = training.create_valid(x_valid[known_valid], y_valid[known_valid, lead])
        stop = lightgbm.early_stopping(30, verbose=False)
        models.append(lightgbm.train(SETTINGS | FOR_SPEED, training, 1000, [validation], callbacks=[stop]))
    seconds = time.monotonic() - started
    x_test, y_test = cases(test, len(times))
    return seconds, float(np.nanmean(np.abs(np.column_stack([model.predict(x_test) for model in models]) - y_test)))
