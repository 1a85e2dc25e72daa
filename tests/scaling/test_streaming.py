import numpy as np
import pytest
import torch

from meteocli.forecast import predict
from meteocli.forecast.series import load_series
from meteocli.forecast.windows import Cases, Windows, listed
from tests import weather
from tests.forecast.tiny import mae, tiny


@pytest.fixture(scope="module")
def data():
    record = weather.stations(days=30, count=7, gaps=0.05)
    record.temperature[:, 2] = np.nan
    return record


def test_streamed_windows_and_scales_are_those_made_in_memory(data, small_blocks, caplog):
    def batch_of(model):
        windows = Windows(model, load_series(data, model.variables), torch.device("cpu"), memory=True)
        return windows.batch(Cases(torch.arange(0, 720, 9), torch.arange(7).expand(80, -1)))

    model = tiny("mlp", data, steps=1)
    expected = batch_of(model)
    small_blocks(200)
    with caplog.at_level("INFO", "meteocli"):
        torch.testing.assert_close(batch_of(model), expected)
    assert "read from the disk" in caplog.text
    streamed = tiny("mlp", data, steps=1)
    np.testing.assert_allclose(streamed.arrays["climate"], model.arrays["climate"], atol=1e-3)
    np.testing.assert_allclose(streamed.scaling["departure_scale"], model.scaling["departure_scale"], rtol=1e-4)


@pytest.mark.parametrize("name", ["auto", "linear"])
def test_a_streamed_run_learns_as_well(name, data, small_blocks, monkeypatch):
    whole = mae(predict(tiny(name, data, test_from="2021-03-26"), data, start="2021-03-26"), data)
    small_blocks(400)
    model = tiny(name, data, test_from="2021-03-26")
    monkeypatch.undo()
    assert model.name == name
    assert mae(predict(model, data, start="2021-03-26"), data) < 1.1 * whole


def test_a_large_record_lists_an_even_share_of_its_cases(small_blocks):
    usable = np.random.default_rng(1).random((500, 40)) < 0.5
    small_blocks(500)
    rows, places = listed(usable)
    assert usable[rows, places].all()
    assert (len(rows), rows.mean(), places.mean()) == pytest.approx((2000, 250, 19.5), rel=0.06)
