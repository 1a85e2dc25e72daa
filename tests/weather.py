"""Seeded, made-up weather with a known structure."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from meteocli.data import new_grid, new_stations

SAMPLE_DATA = Path(__file__).parent.parent / "sample_data"


def stations(days=40, count=4, step="1h", start="2021-03-01", gaps=0.0, seed=0):
    """Temperature (a daily cycle, a lapse rate, slow weather that all stations share, noise) and dew point."""
    rng = np.random.default_rng(seed)
    time = pd.date_range(start, periods=pd.Timedelta(days=days) // pd.Timedelta(step), freq=step)
    lat, lon, elevation = rng.uniform(45, 47, count), rng.uniform(5, 8, count), rng.uniform(0, 900, count)
    cycle = 5 * np.sin(2 * np.pi * (time.hour + time.minute / 60 - 9).values / 24)
    shared = lfilter([0.3], [1, -0.98], rng.normal(size=len(time)))
    temperature = (12 + cycle + shared)[:, None] - 0.0065 * elevation + rng.normal(0, 0.2, (len(time), count))
    dewpoint = temperature - cycle[:, None] - 7 + rng.normal(0, 0.2, temperature.shape)
    values = {"temperature": temperature.astype("float32"), "dewpoint": dewpoint.astype("float32")}
    for array in values.values():
        array[rng.random(array.shape) < gaps] = np.nan
    return new_stations(time, [f"S{i:02}" for i in range(count)], values, lat, lon, elevation)


def grid(days=20, shape=(5, 6), seed=0):
    """The temperature of `stations`, on a grid."""
    source = stations(days, shape[0] * shape[1], seed=seed)
    values = {"temperature": source.temperature.values.reshape(-1, *shape)}
    return new_grid(source.time.values, np.linspace(45, 47, shape[0]), np.linspace(5, 8, shape[1]), values)
