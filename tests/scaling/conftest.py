import numpy as np
import pandas as pd
import pytest

from meteocli.data import write
from tests import weather


@pytest.fixture
def small_blocks(monkeypatch):
    """From its call on, a few thousand values are a block, and nearly nothing fits in memory."""

    def shrink(values=2_000):
        monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", values)
        monkeypatch.setenv("METEOCLI_MEMORY", "64KB")

    return shrink


@pytest.fixture
def archive(cli):
    """obs.nc with faults and long gaps, and the same in shuffled tables that overlap and disagree."""
    rng, data = np.random.default_rng(0), weather.stations(days=30, count=50, gaps=0.05)
    data["precipitation"] = data.temperature.copy(data=rng.poisson(0.1, data.temperature.shape).astype("f4"))
    data["wind_direction"] = data.temperature.copy(data=rng.uniform(1, 360, data.temperature.shape).astype("f4"))
    data.precipitation.attrs["units"], data.wind_direction.attrs["units"] = "mm", "degree"
    data.temperature.values[rng.integers(720, size=60), rng.integers(50, size=60)] += 25
    for name in ("temperature", "wind_direction"):
        data[name].values[100:400, 3] = data[name].values[:90, 4] = data[name].values[500:, 5] = np.nan
    write(data, "obs.nc")
    write(data, "obs.csv")
    table = pd.read_csv("obs.csv").sample(frac=1, random_state=0)
    table[:20_000].to_csv("a.csv", index=False)
    table[19_000:].assign(dewpoint=lambda rows: rows.dewpoint + 1).to_csv("b.csv", index=False)
    return data
