import numpy as np
import pytest
import xarray as xr

from meteocli.data import read, write
from tests import weather


@pytest.fixture
def linear(cli):
    write(weather.stations(days=20).assign_attrs(time_zone="Europe/Paris"), "obs.nc")
    cli("train", "linear", "obs.nc", "--history", "24h", "--test-from", "2021-03-18", "-o", "m.safetensors")
    return cli


def test_train_says_which_validation_period_it_chose(cli):
    write(weather.stations(days=20), "obs.nc")
    assert "validating from 2021-03-17 00:00" in cli("train", "linear", "obs.nc", "-o", "m.safetensors").err


def test_info_tells_what_each_kind_of_file_holds_and_how_it_was_made(linear):
    linear("predict", "m.safetensors", "obs.nc", "-o", "f.nc")
    model, forecast, obs = (linear("info", name).out for name in ("m.safetensors", "f.nc", "obs.nc"))
    assert all(words in model for words in ("temperature (degC)", "2021-03-18 00:00", "meteocli train linear obs.nc"))
    assert all(words in forecast for words in ("station forecasts", "1h to 1d (24)", "meteocli predict m.safetensors"))
    assert f"{float(read('obs.nc').temperature.max()):.3f}" in obs


def test_the_table_has_local_times_converted_units_and_data_ages(cli):
    data = weather.stations(days=3, count=2).assign_attrs(time_zone="Europe/Paris")
    data = data.assign_coords(station_id=("station", ["[red]A\x1b[2J", "B"]))
    data.temperature[:] = [10, 20]
    data.temperature[-3:, 1] = np.nan
    write(data, "obs.nc")
    shown = cli("predict", "last-value", "obs.nc", "--table", "--tz", "Asia/Shanghai", "--units", "degF,knot").out
    assert "Thu 2021-03-04 07:00 Asia/Shanghai" in shown
    assert "not a forecast from now" in shown
    assert ["Thu", "04", "08:00", "50.0", "68.0"] in [line.split() for line in shown.splitlines()]
    assert ["B", "3h", "68.0", "/", "68.0"] in [line.split()[:5] for line in shown.splitlines()]
    assert "[red]A\\x1b[2J" in shown


def test_station_and_units_narrow_and_convert_a_file(linear):
    linear("predict", "m.safetensors", "obs.nc", "-o", "all.nc")
    linear("predict", "m.safetensors", "obs.nc", "--station", "S02", "--units", "degF", "-o", "one.nc")
    one, every = xr.load_dataset("one.nc"), xr.load_dataset("all.nc")
    assert one.station_id.values.tolist() == ["S02"]
    np.testing.assert_allclose(one.temperature[:, 0], every.temperature[:, 2] * 1.8 + 32, rtol=1e-5)


def test_append_builds_an_archive_that_records_the_split(linear):
    for hour in ("06", "00", "06"):
        linear("predict", "m.safetensors", "obs.nc", "--at", f"2021-03-19T{hour}:00", "--append", "-o", "archive.nc")
    linear(
        "predict",
        "m.safetensors",
        "obs.nc",
        "--from",
        "2021-03-19",
        "--to",
        "2021-03-19T06:00",
        "--every",
        "6h",
        "-o",
        "b.nc",
    )
    archive = read("archive.nc")
    xr.testing.assert_allclose(archive, read("b.nc"), atol=1e-4)
    assert (archive.trained_until == np.datetime64("2021-03-17T23")).all()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("train lstn obs.nc -o x.safetensors", 2, "no model 'lstn'"),
        ("train linear absent.nc -o x.safetensors", 1, "absent.nc does not exist"),
        ("train linear cut.nc -o x.safetensors", 1, "cut short"),
        ("train linear obs.nc --target ozone -o x.safetensors", 1, "Choose from: temperature, dewpoint"),
        ("train linear obs.nc --history 30d -o x.safetensors", 1, "shorten --history"),
        ("train linear obs.nc --horizon 90min -o x.safetensors", 1, "multiple of 1h"),
        ("train linear obs.nc --horizon soon -o x.safetensors", 2, "not a length of time"),
        ("train linear obs.nc --test-from 2020-01-01 -o x.safetensors", 1, "nothing to train on"),
        ("train linear obs.nc --valid-from 01/02/2021 -o x.safetensors", 2, "is not a time"),
        ("train linear obs.nc --set penalti=1 -o x.safetensors", 2, "Did you mean penalty"),
        ("train cnn-bilstm obs.nc --set units=-3 -o x.safetensors", 2, "whole number from 1"),
        ("train auto obs.nc --set width=30 -o x.safetensors", 2, "multiple of 4"),
        ("train linear obs.nc --preset paper -o x.safetensors", 2, "no preset"),
        ("train linear obs.nc --steps 5 --time-limit 1m -o x.safetensors", 2, "either"),
        ("train linear obs.nc -o obs.nc", 2, "named like a data file"),
        ("train linear obs.nc -o nowhere/x.safetensors", 1, "folder nowhere does not exist"),
        ("predict linear obs.nc -o x.nc", 2, "must be trained first"),
        ("predict persistance obs.nc -o x.nc", 2, "Did you mean persistence"),
        ("predict absent.safetensors obs.nc -o x.nc", 1, "does not exist"),
        ("predict obs.nc m.safetensors -o x.nc", 1, "not a meteocli model file"),
        ("predict m.safetensors obs.nc --at 2021-03-01T05:00 -o x.nc", 1, "needs 1d of history, and the data has 6h"),
        ("predict m.safetensors obs.nc --from 2022-01-01 -o x.nc", 1, "no observation of temperature in that period"),
        ("predict m.safetensors obs.nc --station S9 -o x.nc", 1, "no station 'S9'"),
        ("predict m.safetensors obs.nc --units furlongs -o x.nc", 2, "not a unit"),
        ("predict m.safetensors slow.nc -o x.nc", 1, "--step 1h"),
        ("predict m.safetensors dew.nc -o x.nc", 1, "no variable 'temperature'"),
        ("predict m.safetensors obs.nc -o x.doc", 2, "cannot be written"),
        ("info cut.nc", 1, "cut.nc is damaged or cut short"),
    ],
)
def test_bad_input_gets_a_short_message_and_writes_nothing(linear, tmp_path, arguments, status, words):
    (tmp_path / "cut.nc").write_bytes((tmp_path / "obs.nc").read_bytes()[:9000])
    write(weather.stations(step="3h"), "slow.nc")
    write(weather.stations(days=3)[["dewpoint"]], "dew.nc")
    message = linear(*arguments.split(), status=status).err
    assert words in message
    assert len(message.splitlines()) <= 4
    assert not list(tmp_path.glob("x.*"))
