import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.quiver import Barbs

from meteocli.data import new_stations
from meteocli.data.flags import Flag
from meteocli.errors import MeteoError
from meteocli.plot import plot, traces
from tests import weather
from tests.plot.made import assert_tidy, drawn, forecast_of, tick_labels, words


def one_station(values, step="1h", start="2021-03-01", lat=50, **attrs):
    time = pd.date_range(start, periods=len(next(iter(values.values()))), freq=step)
    columns = {name: np.array(column, float)[:, None] for name, column in values.items()}
    return new_stations(time, ["A"], columns, lat, 8, **attrs)


def test_meteogram_shows_observations_then_the_forecast_and_its_range(obs):
    forecast = forecast_of(obs, [200, 300], offset=2, spread=1.5)
    figure = plot(forecast, obs=obs, stations=["S02"], time=obs.time.values[250])
    truth = obs.temperature.values[:, 2]
    assert np.array_equal(drawn(figure, "Observed").get_ydata(), truth[152:225])
    assert np.array_equal(drawn(figure, "model").get_xdata(), obs.time.values[201:225])
    assert np.allclose(drawn(figure, "model").get_ydata(), truth[201:225] + 2)
    band = drawn(figure, "10–90% range").get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((truth[201:225].min() + 0.5, truth[201:225].max() + 3.5))
    assert {"Station S02", "Temperature (°C)", "Time (UTC)"} <= set(words(figure))
    assert_tidy(figure)


def test_the_default_period_ends_at_the_stations_last_value(obs):
    obs.temperature[300:, 1] = obs.dewpoint[300:, 1] = np.nan
    assert np.array_equal(drawn(plot(obs, stations=["S01"]), "Temperature").get_xdata(), obs.time.values[60:300])


def test_filled_values_are_hollow_marks_and_no_part_of_the_line():
    data = one_station({"temperature": [1, 2, 3, 99, 5, 6, 7]})
    data["temperature_qc"] = ("time", "station"), np.array([[0, 0, 0, Flag.FILLED, 0, 0, 0]]).T
    figure = plot(data)
    assert np.array_equal(figure.axes[0].lines[0].get_ydata(), [1, 2, 3, np.nan, 5, 6, 7], equal_nan=True)
    assert drawn(figure, "Filled, not observed").get_ydata().tolist() == [99]


def test_three_hourly_reports_are_joined_but_an_outage_is_not():
    values = np.full(30, np.nan)
    values[[0, 3, 6, 9, 21, 24]] = 1
    line = plot(one_station({"temperature": values})).axes[0].lines[0]
    assert np.isnan(line.get_ydata()).tolist() == [False] * 4 + [True] + [False] * 2


@pytest.mark.parametrize(
    ("name", "step", "before", "after", "unit"),
    [
        ("precipitation", "3h", 3, 0, "mm/3h"),
        ("precipitation", "1D", 12, 12, "mm/day"),
        ("precipitation_6h", "1h", 6, 0, "mm/6h"),
    ],
)
def test_a_rain_bar_covers_its_own_period(name, step, before, after, unit):
    data = one_station({name: [0, 0, 7, 0]}, step)
    figure = plot(data)
    (bar,) = figure.axes[0].collections[0].get_paths()
    hours = (bar.vertices[:, 0] - date2num(data.time.values[2])) * 24
    assert -before < hours.min() < hours.max() < after and np.ptp(hours) > 0.8 * (before + after)
    assert bar.vertices[:, 1].max() == 7 and unit in figure.axes[0].get_ylabel()


@pytest.mark.parametrize("lat", [50, -20])
def test_barbs_are_in_knots_from_upwind_and_mirrored_in_the_south(lat):
    figure = plot(one_station({"wind_speed": [10] * 6, "wind_direction": [270] * 6}, lat=lat))
    (barbs,) = figure.findobj(Barbs)
    assert np.allclose(barbs.u, 19.44, atol=0.01) and np.allclose(barbs.v, 0, atol=1e-6)
    assert barbs.flip.all() == (lat < 0)


def test_the_axis_follows_the_zone_but_dates_do_not_shift():
    hourly = plot(one_station({"temperature": range(20)}, time_zone="Asia/Shanghai"))
    ticks = {label.get_text(): label.get_position()[0] for label in tick_labels(hourly.axes[0].xaxis)}
    assert ticks["02 Mar"] == pytest.approx(date2num(np.datetime64("2021-03-01T16:00")), abs=1e-6)
    assert "Time (Asia/Shanghai)" in words(hourly)
    daily = plot(one_station({"temperature": range(6)}, "1D", time_zone="America/Chicago"))
    ticks = {label.get_text(): label.get_position()[0] for label in tick_labels(daily.axes[0].xaxis)}
    assert ticks["02 Mar"] == date2num(np.datetime64("2021-03-02")) and "Date" in words(daily)


@pytest.mark.parametrize(("count", "step"), [(1, "1h"), (90, "1min"), (100, "1h"), (40, "1D"), (30_000, "1D")])
def test_any_period_has_a_tidy_axis(count, step):
    data = one_station({"temperature": np.sin(np.arange(count))}, step, start="1950-01-20")
    figure = plot(data, start="1950-01-01")
    assert_tidy(figure)
    assert len(tick_labels(figure.axes[0].xaxis)) >= 3


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_extremes_and_outages(seed):
    values = np.random.default_rng(seed).standard_cauchy(100_000)
    values[40_000:45_000] = np.nan
    times = pd.date_range("2000", periods=len(values), freq="h").values
    kept_times, kept = traces.thinned(times, values)
    assert len(kept) <= 6000 and (np.diff(kept_times) > np.timedelta64(0, "s")).all()
    assert (np.nanmin(kept), np.nanmax(kept)) == (np.nanmin(values), np.nanmax(values))
    assert np.isnan(kept[(kept_times >= times[40_000]) & (kept_times < times[45_000])]).all() and np.isnan(kept).any()


def test_series_puts_each_forecast_at_its_valid_time(obs):
    forecasts = {"good": forecast_of(obs, range(100, 200), growth=0.1), "bad": forecast_of(obs, range(100, 200), 12, 3)}
    figure = plot(forecasts, obs=obs, lead="6h", stations=["S01"])
    truth = obs.temperature.values[106:206, 1]
    for label, error in (("Observed", 0), ("good", 0.6), ("bad", 3)):
        assert np.array_equal(drawn(figure, label).get_xdata(), obs.time.values[106:206])
        assert np.allclose(drawn(figure, label).get_ydata(), truth + error)
    with pytest.raises(MeteoError, match="no lead of 18h"):
        plot(forecasts, obs=obs, lead="18h")


def test_several_stations_share_one_panel(obs):
    figure = plot(obs, stations=["S03", "S00"])
    assert np.array_equal(drawn(figure, "S03").get_ydata(), obs.temperature.values[-240:, 3])
    assert np.array_equal(drawn(figure, "S00").get_ydata(), obs.temperature.values[-240:, 0])


def test_a_point_on_a_grid_is_its_cell():
    grid = weather.grid(days=2)
    line = plot(grid, point=(46.1, 7.3)).axes[0].lines[0]
    assert np.array_equal(line.get_ydata(), grid.temperature.sel(lat=46, lon=7.4, method="nearest"))
    with pytest.raises(MeteoError, match="does not reach"):
        plot(grid, point=(7.3, 46.1))
