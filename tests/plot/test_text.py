import io
import logging
import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from meteocli.data import new_grid
from meteocli.plot import as_text, plot, style
from tests.plot.made import assert_tidy, forecast_of, words

NAMES = [r"$\frac{x^2$", "<script>--></script>", "\x1b[2Jbell\x07\nline", "_hidden"]


def named(data, names):
    return data.assign_coords(station_id=("station", names))


@pytest.mark.parametrize("kind", ["series", "map", "availability"])
def test_names_stay_text(obs, kind):
    data = named(obs, NAMES).assign_coords(lon=("station", [5, 8, 5, 8]), lat=("station", [45, 45, 47, 47]))
    figure, svg = plot(data, kind=kind, stations=NAMES), io.BytesIO()
    style.render(figure, svg, "svg")
    assert not [tag for tag in ElementTree.fromstring(svg.getvalue()).iter() if "script" in tag.tag]
    assert {*NAMES[:2], r"\x1b[2Jbell\x07\nline", "\u200b_hidden"} <= set(words(figure))


def test_a_long_name_and_a_long_title_fit(obs):
    data = obs.assign_coords(station_name=("station", ["W" * 300] * 4))
    assert_tidy(plot(data, stations=["S00", "S01", "S02", "S03"], title="M" * 300))


def test_letters_that_no_font_has_get_one_plain_warning(obs, monkeypatch, caplog):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with caplog.at_level(logging.WARNING), warnings.catch_warnings(action="error"):
        style.render(plot(named(obs, ["东四", "b", "c", "d"])), io.BytesIO(), "png")
    assert ["No installed font has 东四" in message for message in caplog.messages] == [True]


@pytest.mark.external
def test_chinese_names_use_an_installed_font(obs, caplog):
    title = plot(named(obs, ["东四", "b", "c", "d"])).texts[0]
    if "No installed font" in caplog.text:
        pytest.skip("no Chinese font is installed")
    fallback = font_manager.findfont(font_manager.FontProperties(family=title.get_fontfamily()[1:]))
    assert FT2Font(fallback).get_char_index(ord("东"))


@pytest.mark.parametrize("colour", [True, False])
def test_a_series_fits_the_terminal_and_cannot_steer_it(obs, colour):
    data = named(obs, NAMES)
    text = as_text(forecast_of(data, [300], spread=1), obs=data, stations=NAMES[2:3], size=(90, 24), colour=colour)
    bare = re.sub(r"\x1b\[[\d;]*m", "", text)
    assert (bare != text) == colour and not re.search("[\x00-\x09\x0b-\x1f]", bare)
    assert len(bare.splitlines()) <= 24 and max(map(len, bare.splitlines())) == 90
    assert all(part in bare for part in ("Temperature (°C)", "13 Mar", "Time (UTC)", "Observed", "10–90% range"))


def test_a_terminal_map_has_north_at_the_top():
    values = np.array([[[0.0, 0.0], [30, np.nan]]])
    grid = new_grid(np.array(["2021-03-01"], "M8[ns]"), [-41, -40], [-130, -129], {"temperature": values})
    rows = [line[10:] for line in as_text(grid, size=(60, 20), colour=False).splitlines()[1:-4]]
    assert re.fullmatch("@+ +", rows[0]) and set(rows[-1]) == {"."}
    top_left = re.search(r"38;2;(\d+);\d+;(\d+)m", as_text(grid))
    assert int(top_left[1]) > 2 * int(top_left[2])  # red
