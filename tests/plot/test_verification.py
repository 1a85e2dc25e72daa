import numpy as np
import pytest

from meteocli.errors import MeteoError
from meteocli.plot import plot
from tests import weather
from tests.plot.made import assert_tidy, forecast_of, words


def test_error_by_lead_recovers_a_planted_error(obs):
    forecasts = [
        forecast_of(obs, range(200, 300), growth=0.1, model="a"),
        forecast_of(obs, range(250, 350), 12, -2, model="b"),
    ]
    figure = plot(forecasts, obs=obs)
    mae, _, bias = ({line.get_label(): line.get_xydata() for line in axes.lines} for axes in figure.axes)
    assert np.allclose(mae["a"], np.arange(1, 13)[:, None] * [1, 0.1], atol=1e-4)
    assert np.allclose(mae["b"][:, 1], 2) and np.allclose(bias["b"][:, 1], -2)
    assert figure.texts[1].get_text().startswith(f"{50 * 12 * 4:,} cases at 4 stations")
    assert {"Lead (h)", "Mean absolute error (°C)"} <= set(words(figure))
    assert_tidy(figure)


def test_one_models_files_are_one_forecast(obs):
    figure = plot([forecast_of(obs, [issue], offset=1) for issue in (200, 224)], obs=obs)
    assert figure.texts[1].get_text().startswith("192 cases")


def test_scatter_leaves_out_filled_values_and_trained_cases(obs):
    forecast = forecast_of(obs, [100, 200], offset=1)
    forecast = forecast.assign_coords(trained_until=("issue_time", obs.time.values[[150, 150]]))
    obs["temperature_qc"] = ("time", "station"), np.zeros(obs.temperature.shape, int) + np.array([0, 0, 0, 16384])
    figure = plot(forecast, obs=obs, kind="scatter")
    observed, forecast_values = figure.axes[0].collections[0].get_offsets().T
    assert np.allclose(observed, obs.temperature.values[201:225, :3].ravel()) and np.allclose(
        forecast_values, observed + 1
    )
    assert "MAE 1.00\nRMSE 1.00\nBias +1.00" in words(figure)
    assert_tidy(figure)


def test_many_pairs_become_a_density_that_counts_them_all(obs):
    figure = plot(forecast_of(obs, range(100, 200), offset=1), obs=obs, kind="scatter")
    assert figure.axes[0].collections[0].get_array().sum() == 100 * 24 * 4


def test_error_maps_show_the_newest_issue_that_can_be_verified():
    grid = weather.grid(days=4)
    forecasts = {
        "warm": forecast_of(grid, [10, 30, 60], growth=0.5),
        "cold": forecast_of(grid, [10, 30, 60], offset=-1),
    }
    figure = plot(forecasts, obs=grid.isel(time=slice(70)), kind="errors")
    maps = np.array([axes.images[0].get_array() for axes in figure.axes if axes.images]).reshape(3, 4, 5, 6)
    assert np.allclose(maps[0], grid.temperature.values[[36, 42, 48, 54]])
    assert np.allclose(maps[1].T, [3, 6, 9, 12], atol=1e-4) and np.allclose(maps[2], -1, atol=1e-4)
    norm = figure.axes[4].images[0].norm
    assert norm is figure.axes[11].images[0].norm and norm.vmin == -norm.vmax
    assert_tidy(figure)


def test_a_grids_errors_against_stations_are_dots(obs):
    grid = weather.grid(days=3)
    grid.temperature[:] = 10
    dots = plot(forecast_of(grid, [5], leads=1), obs=obs, kind="errors").axes[1].collections[1]
    assert np.allclose(dots.get_array(), 10 - obs.temperature.values[6])


@pytest.mark.parametrize("kind", ["lead", "scatter", "errors"])
def test_forecasts_with_no_observations_are_refused(obs, kind):
    with pytest.raises(MeteoError, match="observations of"):
        plot(forecast_of(obs, [300]), obs=obs.isel(time=slice(100)), kind=kind)
