import numpy as np
import pytest
import xarray as xr

from meteocli.data.geo import KM_PER_DEGREE, distance_km
from meteocli.grid import cross_validate, grid, variogram_table
from meteocli.grid.points import Points, distances
from tests.grid.networks import BOX, GIVEN, build, network, places, pykrige

DEGREES = 300 / KM_PER_DEGREE
PYKRIGE_PARAMETERS = {
    "exponential": {"psill": 4, "range": DEGREES, "nugget": 0.2},
    "spherical": {"psill": 4, "range": DEGREES, "nugget": 0.2},
    "gaussian": {"psill": 4, "range": DEGREES, "nugget": 0.2},
    "linear": {"slope": 4 / DEGREES, "nugget": 0.2},
    "power": {"scale": 4 / DEGREES**1.5, "exponent": 1.5, "nugget": 0.2},
}


def test_distances_are_great_circles():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(-90, 90, 200), rng.uniform(-360, 360, 200)
    points = Points.at(lat, lon)
    np.testing.assert_allclose(distances(points, points), distance_km(lat[:, None], lon[:, None], lat, lon), atol=3e-4)


@pytest.mark.parametrize("model", PYKRIGE_PARAMETERS)
@pytest.mark.parametrize("gaps", [0.1, 0.7])
def test_a_given_variogram_gives_pykriges_maps_and_variances(model, gaps):
    data = network(gaps=gaps, frames=3, lapse=-6.5)
    result = grid(data, shape=(7, 9), variogram=f"{model}:4,300,0.2", variance=True, max_distance=np.inf)
    assert result.temperature.dtype == np.float64
    for frame in range(3):
        peer = pykrige(data, frame, model, PYKRIGE_PARAMETERS[model])
        values, variances = peer.execute("grid", result.lon.values, result.lat.values)
        np.testing.assert_allclose(result.temperature[frame], values, atol=1e-8)
        np.testing.assert_allclose(result.temperature_variance[frame], variances, atol=1e-8)


@pytest.mark.parametrize("name", ["temperature", "pressure", "precipitation", "wind_direction", "ozone"])
def test_the_engines_agree_with_drift_and_on_every_kind_of_variable(name):
    data = network(gaps=0.3, lapse=-8, frames=5, name=name)
    data[name][3, 1:], data[name][4] = np.nan, np.nan
    options = {"shape": (5, 6), "variogram": GIVEN, "variance": True, "dem": "builtin"}
    fast, slow = (grid(data, engine=engine, **options) for engine in ("fast", "pykrige"))
    assert fast[name].elevation_drift != "none"
    xr.testing.assert_allclose(fast, slow, rtol=0, atol=1e-6)


def test_a_station_keeps_its_own_value():
    data = network(lapse=-6)
    result = grid(data, like=places(data), variance=True)
    np.testing.assert_allclose(result.temperature, data.temperature, atol=1e-8)
    np.testing.assert_allclose(result.temperature_variance, 0, atol=1e-8)


def test_blocks_and_threads_change_nothing(monkeypatch):
    data = network(frames=9, gaps=0.2, lapse=-6)
    whole = grid(data, shape=(6, 7), variance=True)
    monkeypatch.setattr("meteocli.data.blocks.BLOCK_VALUES", 400)
    monkeypatch.setattr("meteocli.grid.threads._WORKERS", 3)
    xr.testing.assert_allclose(grid(data, shape=(6, 7), variance=True), whole, atol=1e-9)


def test_cross_validation_is_leaving_each_station_out_by_hand():
    data = network(12, frames=2, gaps=0.15)
    errors = []
    for frame, station in zip(*np.nonzero(data.temperature.notnull().values), strict=True):
        here, rest = data.isel(time=frame, station=station), data.drop_isel(station=station)
        others = rest.isel(time=frame).dropna("station", subset=["temperature"])
        km, values = (
            distance_km(here.lat.item(), here.lon.item(), others.lat.values, others.lon.values),
            others.temperature.values,
        )
        kriged = pykrige(rest, frame).execute("points", [here.lon.item()], [here.lat.item()])[0][0]
        estimates = [kriged, kriged, kriged, np.average(values, weights=km**-2), values[km.argmin()]]
        errors.append(np.array(estimates) - here.temperature.item())
    scores = cross_validate(data, variogram=GIVEN, dem="none").isel(variable=0)
    assert (scores.n == len(errors)).all()
    np.testing.assert_allclose(scores.rmse, np.sqrt(np.mean(np.square(errors), axis=0)))
    np.testing.assert_allclose(scores.bias, np.mean(errors, axis=0))


def test_cross_validation_scores_the_map_at_the_terrains_heights():
    data = network(14, frames=4, lapse=-6.5, gaps=0.1)
    fit = {"variogram": GIVEN, "dem": "builtin", "fit_until": data.time.values[2]}
    errors = {"terrain": [], "own": []}
    for station in np.flatnonzero(data.temperature[3].notnull()):
        hidden, here = data.copy(deep=True), places(data)[station : station + 1]
        hidden.temperature[3, station] = np.nan
        for heights, like in (("terrain", here.drop(columns="elevation")), ("own", here)):
            errors[heights].append(grid(hidden, like=like, **fit).temperature[3, 0] - data.temperature[3, station])
    scores = cross_validate(data, start=data.time.values[3], **fit).isel(variable=0)
    np.testing.assert_allclose(scores.mae[:2], [np.mean(np.abs(errors[heights])) for heights in errors])
    assert scores.mae[1] < scores.mae[0]


def test_the_fit_finds_a_planted_variogram_despite_wild_values():
    data = network(80, frames=150, noise=0.5)
    data.temperature[::40, 3] = 900
    table = variogram_table(data, "temperature")
    planted = 0.25 + 4 * (1 - np.exp(-table.distance / 100))
    np.testing.assert_allclose(table.semivariance, planted, rtol=0.25)
    np.testing.assert_allclose(table.fitted, planted, rtol=0.3)
    assert table.pairs.min() > 0


def test_a_fitted_variogram_can_be_given_back():
    data = network(frames=20)
    fitted = grid(data, shape=(5, 5))
    again = grid(data, shape=(5, 5), variogram=fitted.temperature.variogram)
    xr.testing.assert_equal(again, fitted)
    assert grid(data, shape=(5, 5), variogram="spherical").temperature.variogram.startswith("spherical:")


def test_intervals_hold_in_calm_and_in_rough_weather_that_was_not_fitted():
    data = network(60, frames=260, gaps=0.05)
    data.temperature[100:180] *= 0.2
    data.temperature[180:] *= 3
    times = data.time.values
    for start, end in ((100, 179), (180, 259)):
        scores = cross_validate(data, fit_until=times[99], start=times[start], end=times[end])
        assert 0.93 < scores.coverage[0, 0] < 0.97


def test_height_is_used_only_where_it_helps():
    flat, steep = (grid(network(60, 30, lapse=lapse), shape=(4, 4)) for lapse in (0, -4))
    assert flat.temperature.elevation_drift == "none"
    assert float(steep.temperature.elevation_drift.split()[1]) == pytest.approx(-4, abs=0.3)


def test_each_frame_has_its_own_lapse_rate():
    data = network(50, frames=8)
    rates = np.array([-9, -7, -6, -6, -5, -3, 2, 6.0])
    data["temperature"] = data.temperature / 10 + rates[:, None] * data.elevation.values / 1000
    result = grid(data, like=places(build([46.5, 46.5], [7, 7], [300, 1300], temperature=[[0, 0]])))
    np.testing.assert_allclose(result.temperature.diff("station")[:, 0], rates, atol=0.4)


@pytest.fixture
def large(monkeypatch):
    """A network that counts as large, with a lake in it."""
    data = network(700, frames=2, gaps=0.05)
    data = data.isel(station=distance_km(data.lat.values, data.lon.values, 46.5, 7) > 35)
    options = {"bbox": BOX, "shape": (90, 120), "variogram": "exponential:4,300,0.09", "variance": True, "dem": "none"}
    whole, scores = grid(data, **options), cross_validate(data, variogram=GIVEN)
    monkeypatch.setattr("meteocli.grid.patches.GLOBAL_SITES", 100)
    return data, options, whole, scores


@pytest.mark.parametrize("noise", [0, 0.3])
def test_single_precision_in_neighbourhoods_costs_nothing_that_shows(monkeypatch, noise):
    monkeypatch.setattr("meteocli.grid.patches.GLOBAL_SITES", 100)
    data = network(400, frames=2)
    smooth = 10 * np.sin(data.lat.values) * np.cos(data.lon.values)  # without noise, the fit is nearly singular
    data.temperature[:] = np.float32(smooth + np.random.default_rng(0).normal(0, noise, (2, 400)))
    double, single = (grid(data.astype(dtype), shape=(40, 40), dem="none") for dtype in ("float64", "float32"))
    np.testing.assert_allclose(single.temperature, double.temperature, atol=2e-3)


def test_local_neighbourhoods_match_the_whole_system_without_seams(large):
    data, options, whole, scores = large
    local = grid(data, **options)
    difference = local.temperature - whole.temperature
    assert local.temperature.notnull().all()
    assert 0 < difference.std() < 0.02 * whole.temperature.std()
    for dim in ("lat", "lon"):
        assert abs(difference.diff(dim)).max() < whole.temperature.diff(dim).std() / 2
    np.testing.assert_allclose(local.temperature_variance, whole.temperature_variance, rtol=0.05)
    np.testing.assert_allclose(cross_validate(data, variogram=GIVEN).rmse, scores.rmse, rtol=0.1)
    small = options | {"shape": (4, 4)}
    xr.testing.assert_allclose(grid(data, **small), grid(data, engine="pykrige", **small), rtol=0, atol=1e-6)
