"""The program as a shell sees it."""

import json
import os
import pty
import runpy
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from meteocli.data import write
from meteocli.forecast import write_model
from meteocli.models.zoo import ZOO
from tests import weather
from tests.forecast.tiny import tiny

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}


def shell(script, folder, **environment):
    command = ["bash", "-o", "pipefail", "-ec", script]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def modules_after(code, folder=None):
    script = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    return subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    ).stderr.split()


def test_importing_the_command_line_loads_nothing_heavy():
    assert not {"torch", "xarray", "numpy", "pandas", "rich"} & set(modules_after("import meteocli.cli.commands"))


def test_only_training_and_a_trained_forecast_load_torch(tmp_path):
    write_model(tiny("linear", weather.stations()), tmp_path / "m.safetensors")
    write(weather.stations(days=5, count=6), tmp_path / "obs.nc")
    lines = [
        f"ingest {weather.SAMPLE_DATA / 'nyc_weather_2013.csv'} -o nyc.nc",
        "qc obs.nc -o clean.nc",
        "grid clean.nc --shape 5x5 -o map.nc",
        "predict persistence clean.nc --from 2021-03-03 -o f.nc",
        "evaluate f.nc --obs clean.nc",
        "plot f.nc -o f.png",
        "info m.safetensors",
        "models",
        *(f"models {name}" for name in ZOO),
    ]
    code = f"from meteocli.cli.app import run\nfor line in {lines!r}: assert run(line.split()) == 0, line"
    assert "torch" not in modules_after(code, tmp_path)


def test_pipes_join_every_command(tmp_path):
    samples = weather.SAMPLE_DATA
    done = shell(
        f"""
        cat {samples}/nyc_weather_2013.csv | meteocli ingest - --stations {samples}/nyc_stations.csv --var temperature |
            meteocli qc - --last 60d | tee clean.nc | meteocli train linear - --test-from 2013-12-20 -o - > model
        meteocli predict model - < clean.nc | meteocli grid - --shape 5x5 | meteocli plot - > map.png
        meteocli predict model clean.nc --from 2013-12-20 | meteocli evaluate - --obs clean.nc --format json
        """,
        tmp_path,
    )
    assert 0 < json.loads(done.stdout)[0]["mae"] < 4
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(("command", "status", "words"), [("qc", 2, "Add -o"), ("predict persistence", 0, "data age")])
def test_data_is_never_printed_on_a_terminal(command, status, words, tmp_path):
    write(weather.stations(days=3, count=5), tmp_path / "obs.nc")
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "meteocli", *command.split(), "obs.nc"]
    assert subprocess.run(arguments, cwd=tmp_path, stdout=theirs, stderr=theirs, timeout=60).returncode == status
    assert words in os.read(ours, 10_000).decode()


def test_the_shell_can_complete_commands_and_options(tmp_path):
    def offered(words):
        settings = {
            "COMP_WORDS": words,
            "COMP_CWORD": str(len(words.split()) - 1),
            "_METEOCLI_COMPLETE": "complete_bash",
        }
        return shell("meteocli", tmp_path, **settings).stdout.split()

    assert offered("meteocli pre") == ["predict"]
    assert offered("meteocli train --hor") == ["--horizon"]
    assert offered("meteocli train cnn-b") == ["cnn-bilstm"]


def test_the_manual_pages_are_current():
    pages = runpy.run_path(str(ROOT / "man/generate.py"))["pages"]()
    assert {page.name: page.read_text() for page in ROOT.glob("man/*.1")} == pages, "run: make man"


@pytest.mark.external
def test_the_manual_pages_typeset_without_a_warning():
    typeset = shell("groff -man -ww -Tutf8 -P-cbou man/*.1", ROOT)
    assert "--time-limit" in typeset.stdout
    assert not typeset.stderr


@pytest.mark.external
def test_the_demo_runs_from_the_wheel_and_its_network_beats_persistence(tmp_path):
    shell(f"{sys.executable} -m build --wheel --no-isolation --outdir {tmp_path}", ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    done = shell(
        f"""
        {sys.executable} -c 'import meteocli; assert "/site/" in meteocli.__file__'
        meteocli demo shown >&2
        cd shown && meteocli evaluate auto.nc persistence.nc --obs clean.nc --format json
        """,
        tmp_path,
        PYTHONPATH=str(tmp_path / "site"),
    )
    errors = {row["forecast"]: row["mae"] for row in json.loads(done.stdout)}
    assert errors["auto"] < 0.8 * errors["persistence"]
    assert len(list(tmp_path.glob("shown/*.png"))) == 3
