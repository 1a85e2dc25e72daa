import numpy as np
import pandas as pd
import pytest

from meteocli.data.geo import distance_km
from meteocli.data.sun import sun_height
from meteocli.data.times import format_span, parse_end, parse_span, parse_time, to_local
from meteocli.errors import UsageError


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("2m", 120), ("10min", 600), ("48H", 172800), ("1h30min", 5400), ("2 days", 172800)],
)
def test_spans_are_read_as_people_say_them(text, seconds):
    assert parse_span(text).total_seconds() == seconds
    assert parse_span(format_span(text)) == parse_span(text)


@pytest.mark.parametrize("text", ["", "24", "0h", "-3h", "1 month", "5ms", "9" * 30 + "d"])
def test_other_spans_are_refused(text):
    with pytest.raises(UsageError):
        parse_span(text)


def test_times_are_utc_unless_they_carry_an_offset():
    assert parse_time("2024-03-01T14:00+08:00") == parse_time("2024-03-01 06:00") == pd.Timestamp(2024, 3, 1, 6)
    assert parse_end("2024-03-01") == pd.Timestamp(2024, 3, 1, 23, 59, 59)
    assert to_local(np.array(["2024-03-01T06"], "M8[ns]"), "UTC-3")[0].hour == 3


def test_the_sun_stands_where_the_almanac_says():
    times = np.array(["2024-06-21T12:02", "2024-12-21T11:58", "2024-06-21T00:02"], "M8[ns]")
    at_greenwich = np.degrees(np.arcsin(sun_height(times, np.array([51.48]), np.array([0.0]))))[:, 0]
    np.testing.assert_allclose(at_greenwich, [61.96, 15.08, -15.08], atol=0.6)


def test_distance_follows_the_great_circle():
    np.testing.assert_allclose(distance_km([0, 89], [179.5, 0], [0, 89], [-179.5, 180]), [111.195, 222.39])
