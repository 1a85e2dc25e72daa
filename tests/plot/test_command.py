import os
import pty
import subprocess
import sys

import pytest

from meteocli.forecast.model_file import Model, write_model
from meteocli.models.zoo import find_entry
from meteocli.plot import KINDS
from meteocli.plot.kinds import default_kind
from meteocli.plot.request import Request
from tests import weather
from tests.plot.made import forecast_of

PLOT = [sys.executable, "-m", "meteocli", "plot"]


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ("fc.nc --obs obs.nc --station S01 -o out.png", b"\x89PNG"),
        ("obs.nc archive.nc -o out.SVG", b"<?xml"),
        ("grid.nc --time 2021-03-01T06:00 --range -5,25 --no-borders -o out.pdf", b"%PDF"),
        ("grid.nc --every 12h --to 2021-03-01 -o out.gif", b"GIF8"),
    ],
)
def test_the_ending_picks_the_format(cli, files, tmp_path, arguments, start):
    result = cli("plot", *arguments.split())
    assert (tmp_path / arguments.split()[-1]).read_bytes().startswith(start) and result.out == ""


def test_the_files_and_options_pick_the_kind(obs):
    grid = weather.grid(days=3)
    one, archive, gridded = forecast_of(obs, [9]), forecast_of(obs, [9, 10]), forecast_of(grid, [9])
    for expected, data, options in [
        ("meteogram", obs, {}),
        ("meteogram", [obs, one], {}),
        ("meteogram", archive, {"obs": obs, "stations": ["S01"]}),
        ("meteogram", gridded, {"point": (46, 6)}),
        ("lead", archive, {"obs": obs}),
        ("series", archive, {"obs": obs, "lead": "6h"}),
        ("map", [obs, grid], {}),
        ("map", gridded, {"lead": "6h"}),
        ("panels", gridded, {}),
        ("panels", grid, {"start": "2021-03-02"}),
        ("errors", {"a": gridded, "b": gridded}, {"obs": grid}),
    ]:
        assert default_kind(Request(data, options)) == expected


def test_help_lists_every_kind(cli):
    listed = {line.split()[0] for line in cli("plot", "--help").out.splitlines() if line.strip()}
    assert set(KINDS) <= listed


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.nc", 1, "does not exist"),
        ("obs.nc --kind mpa", 2, "Did you mean map?"),
        ("obs.nc --var temprature", 1, "Did you mean temperature?"),
        ("obs.nc --station S9", 1, "no station 'S9'"),
        ("obs.nc --time 2020-01-01", 1, "It runs from 2021-03-01"),
        ("obs.nc --from 2021-03-05 --to 2021-03-02", 2, "--from is after --to"),
        ("obs.nc --kind qc", 1, "needs a file from meteocli qc"),
        ("obs.nc --kind training", 1, "needs a model file"),
        ("obs.nc --range 5", 2, "two numbers"),
        ("obs.nc --range nan,5", 2, "a low number"),
        ("obs.nc --obs fc.nc", 1, "needs observations"),
        ("fc.nc --kind lead", 1, "--obs"),
        ("fc.nc --time 2021-03-02", 1, "The first was issued at"),
        ("grid.nc --kind meteogram", 2, "--point"),
        ("grid.nc --station S01", 1, "no stations"),
        ("grid.nc --point 120,30", 2, "latitude first"),
        ("grid.nc --every 90min", 1, "whole number"),
    ],
)
def test_a_mistake_is_explained_and_the_old_picture_stays(cli, files, tmp_path, arguments, status, message):
    (tmp_path / "out.png").write_text("earlier")
    assert message in cli("plot", *arguments.split(), "-o", "out.png", status=status).err
    assert (tmp_path / "out.png").read_text() == "earlier"


def test_other_endings_are_refused_and_idle_options_are_named(cli, files):
    assert ".png, .svg, .pdf or .gif" in cli("plot", "obs.nc", "-o", "out.jpg", status=2).err
    assert "--every has no effect" in cli("plot", "obs.nc", "--every", "6h", "-o", "out.png").err


def test_a_pipe_gets_a_png(files, tmp_path):
    done = subprocess.run(
        [*PLOT, "-", "--station", "S00"], input=(tmp_path / "fc.nc").read_bytes(), capture_output=True
    )
    assert done.stdout.startswith(b"\x89PNG") and done.stderr == b""


def test_a_terminal_gets_a_drawing(files, tmp_path):
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "60", "LINES": "18", "NO_COLOR": "1"}
    subprocess.run([*PLOT, tmp_path / "grid.nc"], stdout=theirs, env=environment, check=True, timeout=60)
    shown = os.read(ours, 100_000).decode()
    os.close(ours), os.close(theirs)
    assert shown.startswith("Temperature, 2 Mar 2021 23:00 UTC") and "@" in shown and "\x1b" not in shown


def test_a_model_file_gets_its_training_curves(cli, tmp_path):
    curves = {"step": [10, 20], "train": [2.0, 1.0], "valid": [2.0, 1.5]}
    options = find_entry("cnn-bilstm").options
    write_model(Model("cnn-bilstm", options, [], [], {}, "1h", 24, 1, {}, curves=curves), tmp_path / "model")
    cli("plot", "model", "-o", "curves.svg")
    assert "cnn-bilstm 1.5 at step 20" in (tmp_path / "curves.svg").read_text()
