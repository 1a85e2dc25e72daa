"""The grid networks themselves, on tensors."""

import numpy as np
import pytest
import torch

from meteocli.forecast.cost import cost_of
from meteocli.models.grid.inputs import FrameBatch, FrameShape
from meteocli.models.zoo import ZOO
from tests.forecast.plain_grid import Plain
from tests.forecast.tiny import ON_GRIDS

SHAPE = FrameShape(history=3, horizon=3, targets=2, context=3, rows=7, columns=5)


def network_and_batch(name, shape=SHAPE, cases=2, **settings):
    torch.manual_seed(0)
    network = ZOO[name].load_network()(shape, ZOO[name].configured(None, {"width": 4, "patch": 2} | settings))
    for weights in network.parameters():  # or those that start at zero would hide faults
        weights.data += 0.15 * torch.randn_like(weights)
    steps, size = shape.history + shape.horizon, (shape.rows, shape.columns)
    return network, FrameBatch(*(torch.randn(cases, steps, count, *size) for count in (shape.targets, shape.context)))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("convlstm", "predrnn", "mim", "st-idn")),
        ("mim", {"layers": 1}),
        ("st-idn", {"ic": "off"}),
        ("st-idn", {"lf": "off", "ic_rounds": 3}),
        ("st-idn", {"dstm": "off", "kernel": 5}),
    ],
)
def test_outputs_and_gradients_equal_the_plain_equations(name, settings):
    network, batch = network_and_batch(name, **{"layers": 3} | settings)
    batch = FrameBatch(batch.frames.double().requires_grad_(), batch.context.double())
    fused, plain = network.double()(batch), Plain(name, network)(batch)
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), batch.frames)[0] for out in (fused, plain)))


def test_st_idn_with_its_switches_off_is_predrnn():
    network, batch = network_and_batch("st-idn", ic="off", lf="off", dstm="off")
    torch.testing.assert_close(network(batch), Plain("predrnn", network)(batch))


def test_dstm_stays_finite_with_both_forget_gates_open():
    network, batch = network_and_batch("st-idn", FrameShape(80, 80, 1, 1, 2, 2), layers=1, ic="off")
    for gates in (network.cells[0].temporal, network.cells[0].differential):
        gates.bias.data[:] = 20  # C would double at each step
    network(batch).sum().backward()
    assert all(weights.grad.isfinite().all() for weights in network.parameters())


@pytest.mark.parametrize("name", ON_GRIDS)
def test_any_size_works_and_cases_and_calls_are_independent(name):
    rng = np.random.default_rng(0)
    for sizes in [(1, 1, 1, 1, 1, 1), (2, 1, 1, 1, 1, 9), *rng.integers(1, [4, 4, 3, 3, 12, 12], (3, 6)).tolist()]:
        shape = FrameShape(*sizes)
        network, batch = network_and_batch(name, shape, patch=int(rng.integers(1, 5)))
        last = FrameBatch(batch.frames[1:], batch.context[1:])
        assert network(last).shape == (1, shape.horizon, shape.targets, shape.rows, shape.columns)
        torch.testing.assert_close(network.eval()(batch)[1:], network(last), atol=1e-4, rtol=1e-4)


def test_a_taught_frame_replaces_the_networks_own_from_the_next_lead_on():
    network, batch = network_and_batch("predrnn", FrameShape(3, 3, 1, 1, 4, 4))
    free, taught = network(batch), torch.full((2, 3, 1, 4, 4), torch.nan)
    taught[0, 1] = 5
    changed = (network(batch._replace(taught=taught)) != free).flatten(2).any(2)
    assert changed.tolist() == [[False, False, True], [False, False, False]]


@pytest.mark.parametrize("name", ON_GRIDS)
def test_it_runs_on_the_meta_device_and_in_bfloat16(name):
    network, batch = network_and_batch(name)
    exact = network(batch)
    with torch.autocast("cpu", torch.bfloat16):
        rounded = network(batch)
    assert rounded.dtype == torch.float32  # the first guess keeps its digits
    assert 0 < (rounded - exact).abs().mean() < 0.02
    network.to("meta")(FrameBatch(batch.frames.to("meta"), batch.context.to("meta"))).sum().backward()
    assert all(weights.grad.is_meta for weights in network.parameters())


def test_the_cost_of_a_window_is_that_of_its_convolutions():
    network, batch = network_and_batch("convlstm", FrameShape(3, 3, 1, 2, 40, 60), cases=1, layers=1, patch=1)
    gates, embeddings, guess_and_read_out = 8 * 4 * 4 * 9, 4 * (1 + 2), 8
    assert cost_of(network, batch).products == pytest.approx(
        40 * 60 * (5 * (gates + embeddings) + 3 * guess_and_read_out)
    )
