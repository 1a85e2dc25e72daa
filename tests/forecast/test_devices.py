"""Every network's training step is fit for a GPU. Tests marked `gpu` need one; the others watch a step on a CPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from meteocli.forecast import loop, predict, read_model, write_model
from meteocli.forecast.step import Step
from meteocli.models.options import LoopOptions
from meteocli.models.zoo import ZOO
from tests import weather
from tests.forecast.tiny import NETWORKS, ON_GRIDS, mae, tiny

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DATA = {"stations": weather.stations(days=12, gaps=0.05), "grid": weather.grid(days=12)}
TRAINED_IN_STEPS = [(name, "stations") for name in NETWORKS if isinstance(ZOO[name].options, LoopOptions)]
TRAINED_IN_STEPS += [(name, "grid") for name in ON_GRIDS]


class HostTraffic(TorchDispatchMode):
    """Notes each operation that would make a GPU and its host wait for each other, and the types of the products."""

    def __init__(self):
        super().__init__()
        self.waits, self.types = [], set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, result = operation.overloadpacket.__name__, operation(*args, **kwargs or {})
        by_mask = name.startswith("index") and isinstance(args[1], list | tuple)
        by_mask = by_mask and any(index is not None and index.dtype == torch.bool for index in args[1])
        from_host = name == "lift_fresh" and args[0].ndim > 0
        if by_mask or from_host or name in ("_local_scalar_dense", "nonzero", "masked_select", "_unique2", "equal"):
            self.waits.append(name)
        if name in ("mm", "addmm", "bmm", "baddbmm", "convolution"):
            self.types.add(result.dtype)
        return result


class Watched(Exception):
    pass


@pytest.mark.parametrize(("name", "kind"), TRAINED_IN_STEPS)
def test_a_step_stays_on_its_device_in_bfloat16_and_never_waits_for_it(name, kind, monkeypatch):
    traffic = HostTraffic()

    def watch(step):
        # A tensor that is made without naming a device lands on `meta`, and cannot be mixed with the others.
        with torch.device("meta"), traffic, torch.autocast("cpu", torch.bfloat16):
            loss = step.next_loss(2)
        with traffic:
            loss.backward()
        assert loss.isfinite()
        raise Watched

    monkeypatch.setattr(loop.Step, "__call__", watch)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", torch.ops.mkldnn._is_mkldnn_bf16_supported())
    settings = {"sampling": 0.5} if kind == "grid" and name != "simvp" else {}
    with pytest.raises(Watched):
        tiny(name, DATA[kind], history="6h", horizon="2h", settings=settings, device="cpu")
    assert not traffic.waits
    assert torch.bfloat16 in traffic.types


@gpu
@pytest.mark.parametrize(("name", "kind"), TRAINED_IN_STEPS)
def test_it_learns_on_a_gpu_and_predicts_the_same_on_a_cpu(name, kind, tmp_path):
    write_model(tiny(name, DATA[kind], device="cuda"), tmp_path / "m.safetensors")
    model = read_model(tmp_path / "m.safetensors")
    on_gpu, on_cpu = (predict(model, DATA[kind], start="2021-03-11", device=device) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu.temperature, on_cpu.temperature, atol=0.05)
    assert mae(on_cpu, DATA[kind]) < 1


@gpu
def test_a_graph_draws_new_cases_and_gives_their_gradient():
    network, cases = torch.nn.Linear(3, 1).cuda(), torch.zeros(8, 3, device="cuda")
    step, seen = Step(network, lambda parts: network(cases.normal_()).float().mean(), 8), set()
    for _ in range(8):
        step()
        torch.testing.assert_close(network.weight.grad[0], cases.mean(0), atol=0.02, rtol=0)
        seen.add(cases.sum().item())
    assert step.is_graph
    assert len(seen) == 8


@gpu
def test_a_step_that_waits_for_the_gpu_is_not_made_a_graph():
    network = torch.nn.Linear(3, 1).cuda()
    step = Step(network, lambda parts: network.weight.sum() * network.bias.item(), 8)
    assert all(step().isfinite() for _ in range(6))
    assert not step.is_graph


@gpu
def test_a_batch_larger_than_the_gpu_is_split():
    network, size = torch.nn.Linear(3, 1).cuda(), 2 * torch.cuda.mem_get_info()[1]

    def next_loss(parts):
        torch.empty(size // parts, dtype=torch.uint8, device="cuda")
        return network.weight.sum()

    step = Step(network, next_loss, 1024)
    step()
    assert step.parts >= 4
    torch.testing.assert_close(network.weight.grad, torch.ones_like(network.weight))
