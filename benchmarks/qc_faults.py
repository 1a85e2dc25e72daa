"""How many planted faults qc finds, and how much else it flags.

python benchmarks/qc_faults.py DATA_FOLDER [--tuning]

--tuning scores the shifts on early 2023, the period for choosing settings, in place of the test period.
With titanlib installed, its buddy check is scored too.
"""

import importlib.util
import itertools
import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from meteocli.data import read
from meteocli.ingest import ingest
from meteocli.qc import qc


def shifts(values, rng):
    """1% of the values moved by 3 to 10 degrees, either way."""
    planted = rng.random(values.shape) < 0.01
    return values + planted * rng.choice([-1, 1], values.shape) * rng.uniform(3, 10, values.shape), planted


def spells(change, shortest, longest, count, share=1.0):
    """`count` spells of so many hours, at a share of the stations, in which `change` alters the values."""

    def plant(values, rng):
        values, planted = values.copy(), np.zeros(values.shape, bool)
        room = (len(values) - 720) // count
        for station in rng.permutation(values.shape[1])[: round(share * values.shape[1])]:
            for part in range(count):
                length = rng.integers(shortest, longest + 1)
                start = 720 + part * room + rng.integers(room - length)
                where = slice(start, start + length), station
                if np.isfinite(values[where]).mean() > 0.9 and np.isfinite(values[start, station]):
                    values[where], planted[where] = change(values[where], rng), True
        return values, planted

    return plant


def ramp(size):
    return lambda values, rng: values + rng.choice([-1, 1]) * np.linspace(0, size, len(values))


DRAWS = 4  # one draw has only a few dozen spells of some kinds
SPELLS = {
    "stuck for 6 to 48 h": ("temperature", spells(lambda v, rng: v * 0 + v[0], 6, 48, 10)),
    "°F for 1 to 30 d": ("temperature", spells(lambda v, rng: v * 1.8 + 32, 24, 720, 3, 0.5)),
    "K for 1 to 30 d": ("temperature", spells(lambda v, rng: v + 273.15, 24, 720, 3, 0.5)),
    "mmHg for 1 to 30 d": ("pressure", spells(lambda v, rng: v * 0.750062, 24, 720, 3, 0.5)),
    "km/h for 14 to 60 d": ("wind_speed", spells(lambda v, rng: v * 3.6, 336, 1440, 2, 0.25)),
    "knots for 14 to 60 d": ("wind_speed", spells(lambda v, rng: v * 1.944, 336, 1440, 2, 0.25)),
    "drift to 3 °C in 30 to 90 d": ("temperature", spells(ramp(3), 720, 2160, 2, 0.25)),
    "drift to 5 °C in 30 to 90 d": ("temperature", spells(ramp(5), 720, 2160, 2, 0.25)),
}


def score(data, name, plant, period=slice(None), seed=0, **options):
    """Plant in `period`, check the whole of `data`, and count within `period`."""
    values = data[name].values.copy()
    values[period], planted = plant(values[period], np.random.default_rng(seed))
    bits = qc(data.assign({name: data[name].copy(data=values)}), **options)[f"{name}_qc"].values[period]
    return shares(bits != 0, planted, ~np.isnan(values[period]))


def shares(flagged, planted, present):
    return {"found %": 100 * flagged[planted & present].mean(), "others %": 100 * flagged[~planted & present].mean()}


def buddy_check(data):
    """titanlib on the same shifts, at the best of several settings that flag at most 0.2% of the other values."""
    import titanlib

    values, planted = shifts(data["temperature"].values, np.random.default_rng(0))
    present, places = ~np.isnan(values), [data[name].values for name in ("lat", "lon", "elevation")]
    points = [titanlib.Points(*(place[row] for place in places)) for row in present]
    scores = []
    for km, threshold in itertools.product((150, 200), (4, 4.5, 5, 5.5, 6)):
        flagged = np.zeros(values.shape, bool)
        for time, row in enumerate(present):
            settings = [km * 1000], [3], threshold, 2000, -0.0065, 1, 1
            flagged[time, row] = titanlib.buddy_check(points[time], values[time, row], *settings)
        scores.append(shares(flagged, planted, present))
    return max(scores, key=lambda found: (found["others %"] <= 0.2, found["found %"]))


def main(folder, tuning):
    logging.disable(logging.WARNING)
    minas = read(folder / "minas" / "minas_2022_2024.nc").load()
    start = "2023-01-01" if tuning else "2024-01-01"
    first = minas.indexes["time"].get_loc(f"{start}T00:00:00")
    period = slice(first, first + 2000)
    rows = {
        ("minas", "shifts, the 2,000 h alone"): score(minas.isel(time=period), "temperature", shifts),
        ("minas", "shifts, temperature alone"): score(minas[["temperature"]].isel(time=period), "temperature", shifts),
        ("minas", "shifts, in the whole record"): score(minas, "temperature", shifts, period),
        ("minas", "shifts, after --fit-until"): score(minas, "temperature", shifts, period, fit_until=start),
    }
    if importlib.util.find_spec("titanlib"):
        rows["minas", "shifts, titanlib"] = buddy_check(minas.isel(time=period))
    files = sorted(folder.glob("beijing/*.csv.gz"))
    beijing = ingest(files, stations=folder / "beijing" / "stations.csv", zone="Asia/Shanghai")
    for place, data in {"minas": minas.sel(time=slice(None, "2023")), "beijing": beijing}.items():
        for fault, (name, plant) in SPELLS.items():
            draws = [score(data[[name]], name, plant, seed=seed) for seed in range(DRAWS)]
            rows[place, fault] = pd.DataFrame(draws).mean().to_dict()
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--tuning" in sys.argv[2:])
