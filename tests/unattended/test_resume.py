import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from meteocli.data import write
from meteocli.forecast import loop, predict, read_model
from meteocli.models.options import LoopOptions
from meteocli.models.zoo import ZOO
from tests import weather
from tests.forecast.tiny import NETWORKS, ON_GRIDS, mae, tiny
from tests.unattended.processes import Process, litter

MLP = "train mlp obs.nc --history 12h --horizon 6h --set patience=1000 -o m.safetensors"
LOOPED = [name for name in dict.fromkeys(NETWORKS + ON_GRIDS) if isinstance(ZOO[name].options, LoopOptions)]
_USUAL = ("auto", "convlstm")


@pytest.fixture
def ctrl_c(monkeypatch):
    """Press it once, during this step."""

    def arrange(step):
        left, end_step = iter(range(step - 1, -(10**9), -1)), loop.Pacer.end_step
        monkeypatch.setattr(
            loop.Pacer, "end_step", lambda pacer: (end_step(pacer), next(left) or signal.raise_signal(signal.SIGINT))
        )

    return arrange


def assert_same_weights(one, other):
    assert one.arrays.keys() == other.arrays.keys()
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(array, other.arrays[name], name)


@pytest.mark.parametrize(
    "name",
    [n if n in _USUAL else pytest.param(n, marks=pytest.mark.external) for n in LOOPED],
)
def test_a_resumed_run_gives_the_model_of_an_unbroken_one(name, ctrl_c, tmp_path):
    data = weather.grid(days=12) if name in ON_GRIDS else weather.stations(days=20)
    options = {
        "steps": 34,
        "checkpoint": tmp_path / "state",
        "settings": {"optimiser": "muon"} if name == "auto" else {},
    }
    unbroken = tiny(name, data.isel(time=slice(-24)), **options)
    ctrl_c(27)
    stopped = tiny(name, data.isel(time=slice(-24)), **options)
    assert (stopped.training["interrupted"], stopped.training["steps_run"]) == ("SIGINT", 27)
    ctrl_c(8)  # which a run of only the last seven steps never gets to
    resumed = tiny(name, data, resume=True, **options)
    assert_same_weights(resumed, unbroken)
    assert (resumed.curves, resumed.training) == (unbroken.curves, unbroken.training)


def test_ctrl_c_keeps_the_best_model_and_never_replaces_a_finished_one(cli, ctrl_c):
    write(data := weather.stations(days=20), "obs.nc")
    line = [*MLP.split(), "--steps", 80]
    ctrl_c(60)
    assert "best model so far is in m.safetensors" in cli(*line, status=130).err
    errors = [mae(predict(m, data, start="2021-03-17"), data) for m in (read_model("m.safetensors"), "last-value")]
    assert errors[0] < errors[1] / 2
    assert "differed in its seed" in cli(*line, "--resume", "--seed", 1, status=1).err
    assert "Resuming after step 60" in cli(*line, "--resume").err
    finished = Path("m.safetensors").read_bytes()

    ctrl_c(10)
    assert "in m.partial.safetensors" in cli(*line, status=130).err
    assert Path("m.safetensors").read_bytes() == finished
    Path("m.safetensors.checkpoint").write_bytes(Path("m.safetensors.checkpoint").read_bytes()[:-9] + bytes(9 * [7]))
    assert "checkpoint is damaged" in cli(*line, "--resume", status=1).err
    cli(*line)
    assert sorted(os.listdir()) == ["m.safetensors", "obs.nc"]  # noqa: PTH208


def wait_for(path, is_running):
    while not path.exists():
        assert is_running()
        time.sleep(0.05)


@pytest.mark.external
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_process_is_resumed_within_its_time_limit(tmp_path, number):
    write(weather.stations(days=20), tmp_path / "obs.nc")
    process = Process(f"{MLP} --time-limit 9s", tmp_path)
    wait_for(tmp_path / "m.safetensors.checkpoint", process.is_running)
    process.signal(number)
    assert process.finish()[0] == -number
    assert (tmp_path / "m.safetensors").exists() == (number == signal.SIGTERM)
    status, said = Process(f"{MLP} --time-limit 9s --resume", tmp_path).finish()
    assert (status, "Resuming after step" in said, litter(tmp_path)) == (0, True, [])
    assert "interrupted" not in read_model(tmp_path / "m.safetensors").training


def torchrun(folder, *arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free.getsockname()[1]}"
    command = [sys.executable, "-m", "torch.distributed.run", *meeting.split(), *arguments]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, cwd=folder, env=os.environ | loopback, stderr=subprocess.PIPE, text=True)


@pytest.mark.external
def test_two_processes_under_torchrun_train_one_model_and_can_be_resumed(tmp_path):
    write(data := weather.stations(days=20), tmp_path / "obs.nc")
    line = ["-m", "meteocli", *MLP.split(), "--time-limit", "20s"]
    process = torchrun(tmp_path, *line)
    wait_for(tmp_path / "m.safetensors.checkpoint", lambda: process.poll() is None)
    process.terminate()
    assert process.communicate(timeout=60)[1].count("best model so far") == 1
    process = torchrun(tmp_path, *line[:-1], "11s", "--resume")
    said = process.communicate(timeout=120)[1]
    assert (process.returncode, said.count("Resuming"), said.count("Wrote m.safetensors")) == (0, 1, 1), said
    model = read_model(tmp_path / "m.safetensors")
    errors = [mae(predict(m, data, start="2021-03-17"), data) for m in (model, "last-value")]
    assert (model.training["processes"], errors[0] < errors[1] / 2) == (2, True)


@pytest.mark.external
def test_under_torchrun_every_network_stays_in_step_while_seeing_other_cases(tmp_path):
    process = torchrun(tmp_path, "--no-python", sys.executable, "-c", _EVERY_NETWORK)
    said = process.communicate(timeout=300)[1]
    assert process.returncode == 0, said
    for name in LOOPED:
        first, second = (read_model(tmp_path / f"{name}-{rank}") for rank in range(2))
        for model in (first, second):  # batch statistics are each process's own, and the first's are written
            model.arrays = {key: array for key, array in model.arrays.items() if ".running_" not in key}
        assert_same_weights(first, second)
        assert first.training["processes"] == 2
    draws = [(tmp_path / f"losses-{rank}").read_text().split() for rank in range(2)]
    assert np.mean(np.not_equal(*draws)) > 0.9


_EVERY_NETWORK = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from meteocli.forecast import step, team, write_model
from tests import weather
from tests.forecast.tiny import ON_GRIDS, tiny

passes, losses = step.Step._passes, open(f"losses-{{team.rank()}}", "w", buffering=1)
step.Step._passes = lambda self: (loss := passes(self), print(float(loss), file=losses))[0]
for name in {LOOPED}:
    data = weather.grid(days=12) if name in ON_GRIDS else weather.stations(days=20)
    write_model(tiny(name, data, steps=5), f"{{name}}-{{team.rank()}}")
"""
