"""What single station models add to the contract."""

import functools

import numpy as np
import pytest
from scipy.signal import lfilter

from meteocli.data import read, write
from meteocli.data.names import COMPONENTS, weather_names
from meteocli.forecast import predict, write_model
from meteocli.plot import plot
from tests import weather
from tests.forecast.tiny import mae, tiny


def with_noise(data, *names):
    rng = np.random.default_rng(3)
    return data.assign({name: (("time", "station"), rng.normal(size=data.temperature.shape)) for name in names})


@functools.cache
def atfsas():
    data = with_noise(weather.stations(days=20), "precipitation", "wind_direction")
    data["precipitation"], data["wind_direction"] = (data.precipitation - 1).clip(0), 100 * data.wind_direction % 360
    targets = ["temperature", "wind_direction", "precipitation"]
    return tiny("atfsas", data, targets=targets, steps=25, settings={"learning_rate": 0.1}), data


@pytest.mark.parametrize("units", [(), ("degF", "inch")])
def test_the_eight_components_add_up_to_the_forecast(units):
    model, data = atfsas()
    plain, forecast = (predict(model, data, start="2021-03-19", units=units, components=c) for c in (False, True))
    assert weather_names(forecast) == model.targets
    assert len(forecast.data_vars) == len(plain.data_vars) + 2 * 8
    for name in ("temperature", "precipitation"):
        np.testing.assert_array_equal(forecast[name], plain[name])
        np.testing.assert_allclose(sum(forecast[name + part] for part in COMPONENTS), forecast[name], atol=1e-4)


def test_each_component_is_the_networks_own(monkeypatch):
    monkeypatch.setattr("meteocli.forecast.prediction._adding_up", lambda parts, forecast: parts)
    model, data = atfsas()
    forecast = predict(model, data, components=True).isel(issue_time=0)
    parts = np.array([forecast[f"temperature{part}"] for part in COMPONENTS])
    np.testing.assert_allclose(parts.sum(0), forecast.temperature, atol=1e-4)
    np.testing.assert_allclose(parts[0], np.tile(data.temperature[-12:].mean("time"), (6, 1)), atol=1e-4)
    assert (np.abs(parts).max((1, 2)) > 1e-4).all()


def test_components_go_through_files_in_any_unit_and_are_drawn_adding_up(cli):
    model, data = atfsas()
    write_model(model, "m.safetensors")
    write(data, "obs.nc")
    cli("predict", "m.safetensors", "obs.nc", "--at", "2021-03-19", "--components", "--units", "degF", "-o", "fc.nc")
    cli("evaluate", "fc.nc", "--obs", "obs.nc", "--include-trained")
    forecast = read("fc.nc")
    parts = np.array([forecast[f"temperature{part}"][0, :, 1] for part in COMPONENTS])
    np.testing.assert_allclose(parts.sum(0), forecast.temperature[0, :, 1], atol=1e-4)
    figure = plot(forecast, obs=data, stations=["S01"])
    drawn = [line.get_ydata() for axes in figure.axes for line in axes.lines if line.get_label() == "Sum so far"]
    np.testing.assert_allclose(drawn, parts.cumsum(0) * 1.8 + 32, atol=1e-3)
    assert (
        "no components"
        in cli("plot", "fc.nc", "--var", "wind_direction", "--kind", "components", "-o", "a.png", status=1).err
    )
    assert "atfsas" in cli("predict", "persistence", "obs.nc", "--components", "-o", "p.nc", status=2).err


def test_the_forest_picks_what_told_the_future_in_the_training_period(cli):
    data = with_noise(weather.stations(), "omen", "late_omen", "noise")
    training = (data.time < np.datetime64("2021-03-25")).values[1:, None]
    data.temperature.values[1:] += 2 * np.where(training, data.omen[:-1], 3 * data.late_omen[:-1])
    model = tiny("rf-lstm", data, horizon="1h", valid_from="2021-03-25", steps=2, settings={"inputs": 1})
    assert model.variables == ["temperature", "omen"]
    assert sum(model.importances.values()) == pytest.approx(1)
    assert model.importances["omen"] > 10 * model.importances["late_omen"]
    assert predict(model, data[["temperature", "omen"]]).temperature.notnull().all()
    write_model(model, "m.safetensors")
    rows = [line.split() for line in cli("info", "m.safetensors").out.splitlines()]
    assert ["omen", f"{model.importances['omen']:.3f}", "yes"] in rows
    assert ["noise", f"{model.importances['noise']:.3f}"] in rows
    bars = sorted(plot(model).axes[0].patches, key=lambda bar: bar.get_y())
    assert [bar.get_width() for bar in bars] == list(model.importances.values())


def test_gcn_bilstm_learns_what_only_a_neighbour_tells():
    data = weather.stations(days=60 + 730, count=2, start="2019-03-02")[["temperature"]]
    shocks = np.random.default_rng(1).normal(0, 2, data.sizes["time"]).astype("float32")
    data.temperature.values[:, 0] += shocks
    data.temperature.values[1:, 1] += shocks[:-1]
    model = tiny("gcn-bilstm", data, history="4h", horizon="1h", test_from="2021-04-20", steps=300)
    downwind = predict(model, data, start="2021-04-20", stations=["S01"])
    assert mae(downwind, data.isel(station=[1])) < 1  # unforeseen, the shocks alone cost 1.6


def test_arima_recovers_each_stations_own_process():
    data = weather.stations(days=120, count=2)
    noise = np.random.default_rng(4).normal(size=data.sizes["time"])
    for station, memory in enumerate((0.9, -0.5)):
        data.temperature.values[:, station] = 10 + lfilter([1], [1, -memory], noise)
    model = tiny("arima", data, settings={"p": 1, "q": 0, "daily_p": 0})
    assert model.variables == ["temperature"]
    np.testing.assert_allclose(model.arrays["network.weights"][:2, 0, :2, -1], [[0.9, 0.81], [-0.5, 0.25]], atol=0.05)
