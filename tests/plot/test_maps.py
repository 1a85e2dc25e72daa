import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

from meteocli.data import new_grid, new_stations
from meteocli.errors import MeteoError, UsageError
from meteocli.plot import animate, plot
from meteocli.plot.basemap import Basemap
from tests import weather
from tests.plot.made import assert_tidy, forecast_of, tick_labels, words

TIMES = pd.date_range("2021-03-01", periods=4, freq="h").values


def ramp(lat, lon, name="temperature"):
    """Values that rise to the north, and by ten each hour."""
    values = np.asarray(lat, float)[:, None] + np.zeros(len(lon)) + 10 * np.arange(4)[:, None, None]
    return new_grid(TIMES, lat, lon, {name: values})


def outline(axes, layer):
    return next(line.get_xydata() for line in axes.lines if line.get_gid() == layer)


@pytest.mark.parametrize("order", [1, -1])
def test_north_is_up_and_a_degree_of_longitude_is_shorter(order):
    figure = plot(ramp(np.arange(58, 63)[::order], np.arange(0, 9)), time=TIMES[1])
    axes = figure.axes[0]
    assert axes.images[0].origin == "lower" and axes.images[0].get_array()[:, 0].tolist() == [68, 69, 70, 71, 72]
    assert list(axes.images[0].get_extent()) == [-0.5, 8.5, 57.5, 62.5]
    assert axes.get_aspect() == pytest.approx(2)
    assert {"Temperature, 1 Mar 2021 01:00 UTC", "Temperature (°C)", "60°N"} <= set(words(figure))
    assert_tidy(figure)


@pytest.mark.parametrize("shift", [0, 360])
def test_the_coast_passes_lands_end(shift):
    axes = plot(ramp(np.arange(49, 53), np.arange(-8, -2) + shift)).axes[0]
    assert np.nanmin(np.hypot(*(outline(axes, "coasts") - (-5.71 + shift, 50.07)).T)) < 0.05


def test_borders_can_be_left_out():
    grid = weather.grid(days=1)
    assert np.isfinite(outline(plot(grid).axes[0], "borders")).any()
    assert {line.get_gid() for line in plot(grid, borders=False).axes[0].lines} == {"coasts", "lakes"}


def test_maps_run_on_across_the_180th_meridian():
    fiji = new_stations(TIMES, ["A", "B"], {"temperature": np.ones((4, 2))}, [-18, -16], [177.4, -178.8])
    ground = Basemap.around(fiji)
    assert 176 < ground.west < 177.4 and 181.2 < ground.east < 183
    axes = plot(ramp([-19, -17, -15], [176, 178, -180, -178])).axes[0]
    assert axes.get_xlim() == (175, 183) and np.nanmax(outline(axes, "coasts")[:, 0]) > 181
    assert {"180°", "178°W"} <= {label.get_text() for label in tick_labels(axes.xaxis)}


def test_a_grids_stations_come_from_its_attributes_or_from_the_observations(obs):
    grid = weather.grid(days=1).assign_attrs(station_lat=[45.5, 46], station_lon=[6, 7])
    assert plot(grid).axes[0].collections[0].get_offsets().tolist() == [[6, 45.5], [7, 46]]
    axes = plot(grid, obs=obs).axes[0]
    assert np.array_equal(axes.collections[1].get_array(), obs.temperature.values[23])
    assert axes.collections[1].norm is axes.images[0].norm


def test_a_station_map_leaves_out_filled_values(obs):
    obs["temperature_qc"] = ("time", "station"), np.zeros(obs.temperature.shape, int) + np.array([0, 16384, 0, 0])
    crosses, dots = plot(obs, kind="map").axes[0].collections
    assert np.array_equal(dots.get_array(), obs.temperature.values[-1, [0, 2, 3]])
    assert np.allclose(crosses.get_offsets(), [[obs.lon[1], obs.lat[1]]])


def test_the_default_station_map_skips_an_hour_when_few_report(obs):
    obs.temperature[-1, 1:] = np.nan
    assert "20 Mar 2021 22:00" in plot(obs, kind="map").texts[0].get_text()


def test_a_forecast_map_is_the_newest_forecast_for_that_time():
    grid = weather.grid(days=3)
    forecast = forecast_of(grid, [0, 12, 24], growth=1)
    for lead, error in ((None, 8), ("20h", 20)):
        image = plot(forecast, time=grid.time.values[20], lead=lead).axes[0].images[0]
        assert np.allclose(image.get_array(), grid.temperature.values[20] + error)
    with pytest.raises(MeteoError, match="no map for 2021-03-09"):
        plot(forecast, time="2021-03-09")


def test_panels_share_one_scale_and_end_at_the_last_lead():
    grid = weather.grid(days=3)
    figure = plot(forecast_of(grid, [5]))
    images = [axes.images[0] for axes in figure.axes if axes.images]
    assert [np.allclose(a.get_array(), b) for a, b in zip(images, grid.temperature[8:30:3], strict=True)] == [True] * 8
    assert all(image.norm is images[0].norm for image in images)
    assert_tidy(figure)
    with pytest.raises(UsageError, match="72 maps, and the limit is 24"):
        plot(grid, start="2021-03-01", every="1h")


@pytest.mark.parametrize(
    ("lat", "lon"),
    [([40], [10]), (range(-55, -17), range(-75, -68)), ([0, 1], range(40)), (range(-90, 91, 5), range(0, 360, 5))],
)
def test_maps_of_any_shape_are_tidy(lat, lon):
    assert_tidy(plot(ramp(list(lat), list(lon))))
    assert_tidy(plot(ramp(list(lat), list(lon)), kind="panels"))


def test_dry_ground_is_white_and_a_constant_field_has_a_scale():
    rain = plot(new_grid(TIMES, [1, 2], [1, 2], {"precipitation": np.zeros((4, 2, 2))})).axes[0].images[0]
    assert rain.to_rgba(0.0) == (1, 1, 1, 1) != rain.to_rgba(0.1)
    levels = plot(new_grid(TIMES, [1, 2], [1, 2], {"ozone": np.full((4, 2, 2), 7.0)})).axes[0].images[0].norm.boundaries
    assert levels[0] < 7 < levels[-1]


def test_a_fine_grid_is_thinned_to_what_can_be_seen():
    image = plot(ramp([10, 11], np.linspace(0, 3, 5000))).axes[0].images[0]
    assert image.get_array().shape == (2, 1000) and image.get_extent()[:2] == pytest.approx([0, 3], abs=0.001)


def test_a_projected_grid_is_drawn_in_kilometres_with_its_coast():
    pyproj = pytest.importorskip("pyproj")
    grid = ramp(np.arange(0, 200_000, 20_000), np.arange(100_000, 300_000, 20_000)).rename(lat="y", lon="x")
    axes = plot(grid.assign_coords(crs=((), 0, {"crs_wkt": pyproj.CRS("EPSG:27700").to_wkt()}))).axes[0]
    assert np.nanmin(np.hypot(*(outline(axes, "coasts") - (134_200, 25_300)).T)) < 3000  # Land's End
    assert axes.get_aspect() == 1 and "200 km" in words(axes.figure)


def test_an_animation_keeps_one_colour_for_one_value(tmp_path):
    values = np.array([5.0, 25, 5, 15])[:, None, None] + np.zeros((2, 2))
    animate(new_grid(TIMES, [-41, -40], [-130, -129], {"temperature": values}), tmp_path / "map.gif")
    with Image.open(tmp_path / "map.gif") as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    middles = [frame.getpixel((frame.width // 2, frame.height // 2)) for frame in frames]
    assert {frame.getpixel((0, 0)) for frame in frames} == {(255, 255, 255)}
    assert len(middles) == 4 and middles[0] == middles[2] and len(set(middles)) == 3
    assert middles[0][2] > middles[0][0] and middles[1][0] > middles[1][2]  # cold is blue, warm is red
    with pytest.raises(UsageError, match="limit is 240"):
        animate(weather.grid(), tmp_path / "long.gif", start="2021-03-01", every="1h")
    assert not (tmp_path / "long.gif").exists()
