import itertools

import numpy as np
import pytest
import torch

from meteocli.errors import MeteoError
from meteocli.forecast import predict, train
from meteocli.forecast.budget import Budget
from meteocli.models.layers import fast_dropout, lag_pooling
from tests import weather
from tests.forecast.tiny import SETTINGS, mae, tiny


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves a hundredth of a second whenever it is read."""
    ticks = itertools.count()
    monkeypatch.setattr(Budget, "elapsed", lambda self: next(ticks) / 100)


@pytest.mark.parametrize("seconds", [0.3, 1, 2.57, 9])
def test_a_run_against_the_clock_has_the_schedule_of_its_steps(seconds, ticking):
    timed, rates = Budget(seconds=seconds), []
    while not timed.is_spent(len(rates)):
        rates.append(timed.rate(len(rates)))
    counted = Budget(steps=timed.steps)
    assert rates == [counted.rate(done) for done in range(len(rates))]
    assert rates[-1] < 0.2 * max(rates)


@pytest.mark.parametrize("name", ["cnn-bilstm", "auto"])
def test_the_recorded_steps_and_seed_reproduce_a_timed_model(name, ticking):
    data = weather.stations()
    timed = train(name, data, horizon="3h", time_limit="2s", seed=3, settings=SETTINGS[name])
    again = train(name, data, horizon="3h", steps=timed.training["steps"], seed=3, settings=SETTINGS[name])
    other = train(name, data, horizon="3h", steps=timed.training["steps"], seed=4, settings=SETTINGS[name])
    np.testing.assert_equal(again.arrays, timed.arrays)
    assert any((other.arrays[key] != timed.arrays[key]).any() for key in timed.arrays)


def test_training_stops_early_and_keeps_its_best_weights():
    data = weather.stations(days=12, count=1)
    model = tiny("cnn-bilstm", data, steps=5000, settings={"patience": 2, "dropout": 0})
    best = int(np.argmin(model.curves["valid"]))
    assert model.training["steps_run"] < 1000
    assert model.training["best_step"] in (0, model.curves["step"][best])


def test_scaling_comes_from_the_training_period_alone():
    data = weather.stations()
    shifted = data.copy(deep=True)
    shifted.temperature.loc["2021-04-01":] += 20
    first, second = (tiny("cnn-bilstm", version, valid_from="2021-04-01", steps=1) for version in (data, shifted))
    assert first.scaling == second.scaling
    np.testing.assert_array_equal(first.arrays["climate"], second.arrays["climate"])


@pytest.mark.parametrize("name", ["cnn-bilstm", "auto"])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_it_learns_in_either_precision(name, bfloat16, monkeypatch):
    for module in ("device", "optimisers"):
        monkeypatch.setattr(f"meteocli.forecast.{module}.has_fast_bfloat16", lambda device: bfloat16)
    if bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this processor has no bfloat16")
    data = weather.stations()
    assert mae(predict(tiny(name, data, steps=40), data, start="2021-04-05"), data) < 0.75


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["linear", "cnn-bilstm", "auto"])
def test_a_model_trained_on_a_gpu_predicts_the_same_on_a_cpu(name):
    data = weather.stations()
    model = tiny(name, data, device="cuda")
    on_gpu, on_cpu = (predict(model, data, device=device).temperature for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_asking_for_a_missing_gpu_is_a_clear_error():
    with pytest.raises(MeteoError, match="no CUDA device"):
        tiny("cnn-bilstm", weather.stations(), device="cuda")


def test_fast_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = fast_dropout(torch.ones(333, 301), 0.25)
    assert (kept == 0).float().mean() == pytest.approx(0.25, abs=0.005)
    assert kept.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("history", [1, 7, 72, 432])
def test_lag_bins_cover_each_step_once(history):
    pooling = lag_pooling(history, dense=5)
    assert ((pooling > 0).sum(0) == 1).all()
    torch.testing.assert_close(pooling.sum(1), torch.ones(len(pooling)))
    assert pooling[0, -1] == 1
