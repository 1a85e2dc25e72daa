"""Every reader, given damaged and odd input: the right result or a clear error, soon, and in little memory."""

import gzip
import os
import zipfile
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

from meteocli.data import Blocks, read, write
from meteocli.data.netcdf import write_netcdf
from meteocli.forecast import predict, write_model
from tests import weather
from tests.forecast.tiny import tiny
from tests.unattended.processes import run

DATA = weather.stations(days=2, count=3).round(1)
TABLE = DATA.swap_dims(station="station_id").to_dataframe()[["temperature", "dewpoint"]].reset_index()
_JUNK = [
    b"\0" * 8,
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b'"',
    b"\n",
    b"\r",
    b",",
    b"[",
    b"-",
    b"9" * 30,
    b"\xef\xbb\xbf",
    b"nan",
]
_GRID = "--var temperature --variogram linear:1,100,0 --shape 3x3"
_SQUARE = '{"type": "Polygon", "coordinates": [[[4, 44], [9, 44], [9, 48], [4, 48], [4, 44]]]}'


def _zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), TABLE.to_csv(index=False), zipfile.ZIP_DEFLATED)


def _terrain(path):
    heights = weather.grid(days=1).isel(time=[0])[["temperature"]]
    write(heights.rename(temperature="height"), path)


def _classic(path):
    write_netcdf(Blocks.of(DATA), path, classic=True)


def _text(content):
    return lambda path: path.write_text(content)


# Each file: how to make it, and the command that reads it.
READERS = {
    "a.csv": (lambda path: TABLE.to_csv(path, index=False), "ingest a.csv"),
    "a.csv.gz": (lambda path: path.write_bytes(gzip.compress(TABLE.to_csv().encode(), mtime=0)), "ingest a.csv.gz"),
    "a.zip": (_zipped, "ingest a.zip"),
    "a.xlsx": (lambda path: TABLE.to_excel(path, index=False), "ingest a.xlsx"),
    "sites.csv": (_text("id,lat,lon\nS00,45,5\nS01,46,6\n"), "ingest obs.nc --stations sites.csv"),
    "a.nc": (lambda path: write(DATA, path), "qc a.nc"),
    "classic.nc": (_classic, "qc classic.nc"),
    "other.nc": (_classic, "ingest other.nc"),
    "f.nc": (lambda path: write(predict("last-value", DATA), path), f"grid f.nc {_GRID}"),
    "dem.tif": (_terrain, f"grid obs.nc {_GRID} --dem dem.tif"),
    "mask.geojson": (_text(_SQUARE), f"grid obs.nc {_GRID} --mask mask.geojson"),
    "m.safetensors": (lambda path: write_model(tiny("climatology", DATA), path), "predict m.safetensors obs.nc"),
    "a.toml": (_text('threads = 1\n[qc]\nlast = "1d"\n[qc.temperature]\nmax = 45\n'), "qc obs.nc --settings a.toml"),
}
_WITH_CHECKSUM = ("a.csv.gz", "a.zip", "m.safetensors")


def damaged(content, rng):
    """Cut short, or with a few bytes changed, lost or added; half of the time near the start, where headers are."""
    at, kind = int(rng.integers(len(content)) * rng.choice([1, 0.2])), rng.integers(5)
    junk = _JUNK[rng.integers(len(_JUNK))]
    middle, skipped = [
        (b"", len(content)),
        (bytes([content[at] ^ 1 << rng.integers(8)]), 1),
        (junk, len(junk)),
        (junk, 0),
        (b"", 3),
    ][kind]
    return content[:at] + middle + content[at + skipped :]


def check(name, folder, trials):
    make, line = READERS[name]
    write(DATA, folder / "obs.nc")
    make(folder / name)
    sound, out, rng = (folder / name).read_bytes(), folder / "out.nc", np.random.default_rng(0)
    assert run(f"{line} -o out.nc", folder)[0] == 0
    expected, refusals = read(out).load(), 0
    for trial in range(trials):
        (folder / name).write_bytes(damaged(sound, rng))
        out.write_bytes(b"earlier")
        status, said = run(f"{line} -o out.nc", folder, seconds=20, most_memory=2**30)
        refusals += status > 0
        assert status in (0, 1, 2), (trial, said)
        assert "does not fit in memory" not in said, trial
        if status:
            assert ("Error: " in said, out.read_bytes()) == (True, b"earlier"), (trial, said)
        elif name in _WITH_CHECKSUM and "Warning" not in said:
            xr.testing.assert_equal(read(out), expected)
        elif name == "a.csv":  # the rows that were not touched are still right
            found = read(out).swap_dims(station="station_id").load()
            pairs = xr.align(found, expected.swap_dims(station="station_id"))
            for variable in set(found) & set(expected):
                assert (abs(pairs[0][variable] - pairs[1][variable]) > 0).sum() <= 2, (trial, said)
    return refusals


@pytest.mark.parametrize("name", ["a.csv.gz", "classic.nc", "m.safetensors"])
def test_a_few_damaged_files(name, tmp_path):
    assert check(name, tmp_path, 4)


@pytest.mark.external
@pytest.mark.parametrize("name", READERS)
def test_many_damaged_files(name, tmp_path):
    check(name, tmp_path, int(os.environ.get("DAMAGE_TRIALS", 8)))


@pytest.mark.parametrize("seed", range(12))
def test_a_table_is_read_the_same_however_it_is_saved(cli, seed):
    rng = np.random.default_rng(seed)
    table = TABLE.sample(frac=1, random_state=seed)[list(rng.permutation(TABLE.columns))]
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), (";", ".")][rng.integers(4)]
    text = table.rename(columns={"temperature": "Temperature (°C)"}).to_csv(
        index=False, sep=separator, decimal=decimal, quoting=int(rng.integers(3)),
        lineterminator=str(rng.choice(["\n", "\r\n", "\r"])),
        date_format=str(rng.choice(["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%Y%m%d%H%M"])),
    )  # fmt: skip
    content = (text + "\n" * int(rng.integers(3))).encode(str(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    Path("a.csv").write_bytes(gzip.compress(content) if rng.random() < 0.3 else content)
    cli("ingest", "a.csv", "--strict", "-o", "a.nc")
    np.testing.assert_allclose(read("a.nc").sortby("station_id").temperature, DATA.temperature, atol=1e-5)


@pytest.mark.parametrize(("times", "stations"), [(2**31, 2), (2, 2**31), (100_000, 100_000)])
def test_a_tiny_file_that_claims_to_be_huge_is_refused(cli, times, stations):
    with netCDF4.Dataset("huge.nc", "w") as file:
        for dim, size in (("time", times), ("station", stations)):
            file.createVariable(dim, "f8", [file.createDimension(dim, size)], chunksizes=[2])
        file["time"].units = "hours since 2020-01-01"
        file.createVariable("temperature", "f4", ("time", "station"), chunksizes=[2, 2])
    for command in ("qc", "ingest"):
        assert "over the limit" in cli(command, "huge.nc", "-o", "a.nc", status=1).err
