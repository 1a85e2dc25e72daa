"""The station networks alone, on made-up tensors."""

import dataclasses

import numpy as np
import pytest
import torch

from meteocli.errors import MeteoError
from meteocli.models.inputs import Batch, Shape
from meteocli.models.options import NetworkOptions
from meteocli.models.station.table import STATION_MODELS
from meteocli.models.zoo import ZOO
from tests.forecast.tiny import SETTINGS

NAMES = [entry.name for entry in STATION_MODELS if isinstance(entry.options, NetworkOptions)]


def built(name, history=24, horizon=5, targets=2, preset=None, small=True, **settings):
    """The network, and a batch of 3 cases."""
    shape = Shape(history, horizon, 12, 3, targets, 7 + targets, 6, 0, np.array([[45.0, 5], [46, 6], [45, 7]]))
    places = 3 if name == "gcn-bilstm" else 1
    with torch.random.fork_rng():
        torch.manual_seed(0)
        sizes = {"past": (history, 3), "known": (history + horizon, shape.known), "state": (6,)}
        batch = {field: torch.randn(3, places, *sizes.get(field, (0,))) for field in Batch._fields}
        batch |= {"reporting": torch.ones(3, places), "place": torch.arange(places).expand(3, -1)}
        options = ZOO[name].configured(preset, (SETTINGS[name] if small else {}) | settings)
        return ZOO[name].load_network()(shape, options), Batch(**batch)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("history", "horizon", "targets"), [(4, 1, 1), (5, 13, 3), (27, 2, 2)])
def test_any_window_trains_every_weight_in_bfloat16(name, history, horizon, targets):
    network, batch = built(name, history, horizon, targets)
    with torch.autocast("cpu", torch.bfloat16):
        output = network(batch)
    output.float().square().sum().backward()
    assert output.shape == (3, 1, horizon, targets)
    assert all(weights.grad.isfinite().all() for weights in network.parameters())


@pytest.mark.parametrize("name", NAMES)
def test_a_step_of_the_published_size_needs_no_value_on_the_host(name):
    with torch.device("meta"):  # where reading a value is an error
        network, batch = built(
            name, history=48 if "former" in name or name == "atfsas" else 4, preset="paper", small=False
        )
    network(batch).sum().backward()
    assert all(weights.grad.is_meta for weights in network.parameters() if weights.numel())


@pytest.mark.parametrize("name", NAMES)
def test_cases_do_not_affect_each_other(name):
    network, batch = built(name)
    torch.testing.assert_close(network.eval()(batch)[:1], network(Batch(*(part[:1] for part in batch))))


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        (name, field.name, value)
        for name in ("atfsas", "alstm", "informer")
        for field in dataclasses.fields(ZOO[name].options)
        for value in field.metadata["among"]
        if field.name not in vars(NetworkOptions()) and value != getattr(ZOO[name].options, field.name)
    ],
)
def test_each_switch_changes_the_forecast(name, option, value):
    outputs = []
    for settings in ({}, {option: value}):
        network, batch = built(name, encoder_layers=2, **settings) if name == "informer" else built(name, **settings)
        for label, weights in network.named_parameters():  # the same, whichever other weights exist
            seeded = torch.Generator().manual_seed(sum(label.encode()))
            weights.data = 0.2 * torch.randn(weights.shape, generator=seeded)
        outputs.append(network.eval()(batch))
    assert outputs[1].isfinite().all()
    assert not torch.allclose(*outputs, atol=1e-6)


@pytest.mark.parametrize("chain", ["on", "off"])
def test_alstm_feeds_each_forecast_to_the_later_targets_only(chain):
    network, batch = built("alstm", targets=3, chain=chain)
    before = network.eval()(batch)
    network.branches[1].head[-1].bias.data += 1
    changed = (network(batch) != before).flatten(0, 2).any(0)
    assert changed.tolist() == [False, True, chain == "on"]


@pytest.mark.parametrize(("name", "history"), [("atfsas", 3), ("informer", 1001), ("fedformer", 1001)])
def test_a_window_that_a_transformer_cannot_take_is_refused(name, history):
    with pytest.raises(MeteoError, match="history"):
        built(name, history)
