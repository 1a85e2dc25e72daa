"""The contract of every model, put to the grid networks on a grid."""

import functools
import importlib.util

import numpy as np
import pytest

from meteocli.data import new_grid
from tests import weather
from tests.forecast.tiny import ON_GRIDS, tiny

# A copy of its own, as the module keeps what it has made from its stations.
SOURCE = importlib.util.find_spec("tests.forecast.test_contract")
contract = importlib.util.module_from_spec(SOURCE)
SOURCE.loader.exec_module(contract)
STATIONS = weather.stations
# The recurrent models differ in their cells alone, so two models stand for all in the slower checks.
BOTH_KINDS = ["st-idn", "simvp"]


def as_grid(**options):
    source = STATIONS(count=20, **options)
    values = {name: array.values.reshape(-1, 4, 5) for name, array in source.data_vars.items()}
    return new_grid(source.time.values, np.linspace(45, 47, 4), np.linspace(5, 8, 5), values)


def briefly(name, data, **options):
    settings = {"layers": 2, "batch": 4, "patch": 1, "coarsen": 2 if name in BOTH_KINDS else 1, "learning_rate": 0.003}
    return tiny(name, data, settings=settings, **options | {"steps": 4})


DATA = as_grid(gaps=0.1)
trained = functools.cache(lambda name: briefly(name, DATA, test_from=contract.TEST_FROM))


@pytest.fixture(autouse=True)
def on_a_grid(monkeypatch):
    for name, stand_in in (("DATA", DATA), ("trained", trained), ("tiny", briefly)):
        monkeypatch.setattr(contract, name, stand_in)
    monkeypatch.setattr(weather, "stations", as_grid)


@pytest.mark.parametrize("name", ON_GRIDS)
def test_every_grid_network_keeps_the_contract(name, tmp_path, monkeypatch):
    contract.test_it_finds_the_planted_signal_despite_gaps(name)
    contract.test_saving_and_loading_changes_no_forecast(name, tmp_path)
    contract.test_nothing_after_the_issue_time_changes_a_forecast(name, None)
    monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", 5000)
    back_test = contract.predict(trained(name), DATA, start=contract.TEST_FROM).sel(issue_time=[contract.ISSUE])
    at_the_time = contract.predict(trained(name), DATA.sel(time=slice(None, contract.ISSUE)))
    np.testing.assert_allclose(back_test.temperature, at_the_time.temperature, atol=1e-4)


@pytest.mark.parametrize("name", BOTH_KINDS)
def test_neither_the_test_period_nor_flags_nor_fills_leak(name):
    contract.test_the_test_period_changes_no_weight(name)
    contract.test_nothing_after_the_issue_time_changes_a_forecast(name, "linear")
    contract.test_filled_values_are_ignored(name)
    contract.test_a_late_flag_hides_its_value_only_once_it_is_known(name)
