import numpy as np
import pytest
from matplotlib.quiver import Barbs

from meteocli.data import read
from meteocli.plot import plot
from tests import weather
from tests.plot.made import drawn, forecast_of, words


def test_a_forecast_is_drawn_in_the_units_that_it_was_written_in(cli, files, obs):
    cli("predict", "persistence", "obs.nc", "--units", "degF", "-o", "f.nc")
    last_day = obs.temperature.values[-24:, 0]
    figure = plot(read("f.nc"), obs=obs, stations=["S00"])
    np.testing.assert_allclose(drawn(figure, "persistence").get_ydata(), last_day * 1.8 + 32, atol=1e-3)
    np.testing.assert_allclose(drawn(figure, "Observed").get_ydata()[-24:], last_day * 1.8 + 32, atol=1e-3)
    assert "Temperature (°F)" in words(figure)
    figure = plot(read("f.nc"), stations=["S00"], units=["degC"])
    np.testing.assert_allclose(drawn(figure, "persistence").get_ydata(), last_day, atol=1e-3)
    assert "is not a unit" in cli("plot", "f.nc", "--units", "warm", "-o", "f.png", status=2).err


def test_errors_are_scaled_but_not_shifted(obs):
    forecast = forecast_of(obs, range(200, 300), offset=1)
    by_lead = plot(forecast, obs=obs, units=["degF"])
    np.testing.assert_allclose(by_lead.axes[0].lines[0].get_ydata(), 1.8, atol=1e-3)
    scatter = plot(forecast.isel(issue_time=[0]), obs=obs, kind="scatter", units=["degF"])
    observed, forecast_values = scatter.axes[0].collections[0].get_offsets().T
    np.testing.assert_allclose(observed, obs.temperature.values[201:225].ravel() * 1.8 + 32, atol=1e-3)
    assert np.allclose(forecast_values - observed, 1.8, atol=1e-3)
    assert "MAE 1.80\nRMSE 1.80\nBias +1.80" in words(scatter)
    errors = plot(forecast, obs=obs, kind="errors", units=["degF"])
    dots = [shape.get_array() for shape in errors.axes[4].collections if shape.get_array() is not None]
    np.testing.assert_allclose(np.concatenate(dots), [1.8] * 4, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"point": (46, 6)}])
def test_barbs_stay_in_knots(options):
    data = weather.grid(days=1)
    calm = data.temperature.drop_attrs() * 0
    data = data.assign(wind_speed=calm + 10, wind_direction=calm + 270)
    figure = plot(data, names=["wind_speed"], units=["km/h"], **options)
    assert np.allclose(figure.findobj(Barbs)[0].u, 19.44, atol=0.01) and any("km/h" in text for text in words(figure))
