from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.data import read
from meteocli.ingest import ingest
from tests.ingest.series import NAN, assert_series, stamps


def test_the_cron_job(cli, save):
    def append(rows, *options):
        return cli("ingest", save("time,station,temp\n" + rows), "--append", "-o", "archive.nc", *options).err

    append("2024-01-01 08:00,007,1\n2024-01-01 11:00,007,2\n", "--tz", "+08:00")
    append("2024-01-01 14:00,7,3\n")
    append("2024-01-01 20:00,007,5\n2024-01-01 08:00,B,9\n")
    before = Path("archive.nc").read_bytes()
    assert "replaced" not in append("2024-01-01 20:00,007,5\n2024-01-01 08:00,B,9\n")
    assert Path("archive.nc").read_bytes() == before
    assert "replaced: 1 (such as 5 by 6" in append("2024-01-01 20:00,007,6\n")
    assert "far from" in append("2024-01-01 20:00,007,6\n2204-01-01 23:00,007,6\n")
    with read("archive.nc") as data:
        assert (stamps(data)[0], data.time_step, data.time_zone) == ("2024-01-01T00:00", "3h", "+08:00")
        assert_series(data, "temperature", [1, 2, 3, NAN, 6])


def observations(freq, count, start="2024-01-01"):
    rng, times = np.random.default_rng(0), pd.date_range(start, periods=count, freq=freq)
    index = pd.MultiIndex.from_product([times, ["007", "NA"]], names=["time", "station"])
    return pd.DataFrame(rng.uniform(0, 9, (len(index), 3)).round(1), index, ["rain", "temp", "tmax"])


@pytest.mark.parametrize(
    ("freq", "step", "day_ends", "cuts"),
    [
        ("10min", "1h", "24:00", [0, 9, 10, 11, 14, 21, 25]),
        ("1h", "1d", "24:00", [0, 24, 48, 68, 69, 97]),
        ("1h", "1d", "20:00", [0, 30, 40, 64, 93]),
        ("1D", "7d", "24:00", [0, 8, 9, 13, 21]),
    ],
)
def test_a_resampled_archive_is_the_same_however_its_rows_arrive(cli, save, freq, step, day_ends, cuts):
    table, options = observations(freq, cuts[-1]), ["--step", step, "--day-ends", day_ends, "--append", "-o", "a.nc"]
    runs = [table[2 * start : 2 * end] for start, end in pairwise(cuts)]
    for run in runs:
        for _, rows in run.groupby("station"):
            cli("ingest", save(rows.to_csv()), *options)
    before = Path("a.nc").read_bytes()
    for run in runs[-1:] + runs[-2:-1]:
        cli("ingest", save(run.to_csv()), *options)
    assert Path("a.nc").read_bytes() == before
    with read("a.nc") as archive:
        xr.testing.assert_allclose(archive, ingest(save(table.to_csv()), step=step, day_ends=day_ends))
        assert "open_rows" not in archive.attrs


def test_an_hour_of_rain_is_added_up_over_two_runs(cli, save):
    rows = [f"{time},1\n" for time in pd.date_range("2024-01-01 00:10", periods=15, freq="10min")]
    cli("ingest", save("time,rain\n" + "".join(rows[:8])), "--step", "1h", "-o", "archive.nc")
    cli("ingest", save("time,rain\n" + "".join(rows[8:])), "--append", "-o", "archive.nc")
    with read("archive.nc") as data:
        assert_series(data, "precipitation", [6, 6])


def test_a_rolling_window_does_not_replace_a_day_by_part_of_it(cli, save):
    rows = [f"{time},{time.hour}\n" for time in pd.date_range("2024-01-01", periods=72, freq="h")]
    for window in (rows[:48], rows[4:]):
        cli("ingest", save("time,temp\n" + "".join(window)), "--step", "1d", "--append", "-o", "archive.nc")
    with read("archive.nc") as data:
        assert_series(data, "temperature", [11.5, 11.5, 11.5])


@pytest.mark.parametrize("together", [False, True])
def test_a_file_an_hour_through_the_repeated_hour(cli, save, together):
    files = [save(f"time,temp\n2024-10-27 0{hour}:00,{i}\n", f"{i}.csv") for i, hour in enumerate((1, 2, 2, 3))]
    for run in [files] if together else [[file] for file in files for _ in range(2)]:
        cli("ingest", *run, "--station", "A", "--tz", "Europe/Berlin", "--append", "-o", "archive.nc")
    with read("archive.nc") as data:
        assert_series(data, "temperature", range(4))


def test_a_file_that_ends_within_the_repeated_hour(load):
    clock = ["01:30", "02:00", "02:30", "02:00"]
    rows = "".join(f"2024-10-27 {time},{i}\n" for i, time in enumerate(clock))
    assert_series(load("time,temp\n" + rows, zone="Europe/Berlin"), "temperature", range(4))
