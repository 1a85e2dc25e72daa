from types import SimpleNamespace

import numpy as np
import pytest

from meteocli.errors import MeteoError
from meteocli.grid import variogram_table
from meteocli.plot import plot
from meteocli.qc import qc
from tests import weather
from tests.plot.made import assert_tidy, drawn, words


def test_availability_is_the_share_of_values_in_each_stretch():
    data = weather.stations(days=50, count=3)
    data.temperature[::2, 1] = np.nan
    data.temperature[:600, 2] = np.nan
    figure = plot(data, kind="availability")
    assert np.array_equal(figure.axes[0].images[0].get_array(), [[100] * 600, [50] * 600, [0] * 300 + [100] * 300])
    assert "66.7% present" in figure.texts[1].get_text()
    assert_tidy(figure)


def test_one_stations_availability_is_by_variable(obs):
    obs.dewpoint[0, 1] = np.nan
    axes = plot(obs, kind="availability", stations=["S01"]).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Temperature", "Dewpoint"]
    assert [label.get_text() for label in axes.child_axes[0].get_yticklabels()] == ["100%", "99.8%"]


def test_qc_marks_the_raw_value_at_the_station_with_most_flags(obs):
    obs.temperature[[100, 200, 300], 2] = 800
    figure = plot(qc(obs), kind="qc")
    marks = drawn(figure, "Range check")
    assert np.array_equal(marks.get_xdata(), obs.time.values[[100, 200, 300]]) and 30 < marks.get_ydata().min() < 60
    assert "3 of 480 flagged; 3 off the scale, reaching 800" in words(figure)
    assert np.nanmax(figure.axes[0].lines[0].get_ydata()) < 30 and "Quality control at S02" in words(figure)
    assert_tidy(figure)


def test_the_variogram_is_the_one_that_grid_fits():
    data = weather.stations(days=3, count=25)
    table, figure = variogram_table(data, "temperature"), plot(data, kind="variogram")
    assert np.array_equal(drawn(figure, "Stations").get_ydata(), table.semivariance, equal_nan=True)
    assert np.array_equal(drawn(figure, f"Fitted: {table.attrs['variogram']}").get_ydata(), table.fitted)
    assert {"Distance (km)", "Semivariance (°C²)"} <= set(words(figure))
    assert_tidy(figure)


def test_training_curves_ring_the_best_step():
    curves = {"step": [10, 20, 30], "train": [3, 2, 1], "valid": [3, 2.2, 2.5]}
    figure = plot(SimpleNamespace(name="lstm", curves=curves, importances={}))
    assert drawn(figure, "lstm, validation").get_xydata().tolist() == [[10, 3], [20, 2.2], [30, 2.5]]
    assert drawn(figure, "Lowest validation loss").get_xydata().tolist() == [[20, 2.2]]
    assert_tidy(figure)
    with pytest.raises(MeteoError, match="no training curves"):
        plot(SimpleNamespace(name="linear", curves={}, importances={}))
