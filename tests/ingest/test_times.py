import numpy as np
import pandas as pd
import pytest

from meteocli.errors import MeteoError
from tests.ingest.series import NAN, assert_series, stamps


def table(start, freq="1h", **columns):
    frame = pd.DataFrame(columns)
    return frame.set_index(pd.date_range(start, periods=len(frame), freq=freq, name="time")).to_csv()


def test_a_step_follows_the_local_clock(load):
    count = np.arange(8.0)
    data = load(table("2024-01-01 01:00", temp=count, rain=count, tmax=count[::-1]), zone="Asia/Shanghai", step="3h")
    assert stamps(data) == ["2023-12-31T19:00", "2023-12-31T22:00"]
    assert_series(data, "temperature", [2, 5])
    assert_series(data, "precipitation", [3, 12])
    assert_series(data, "temperature_max", [7, 4])


def test_six_hour_rain_adds_up_to_a_day_once(load):
    overlapping = table("2024-01-01 03:00", "3h", precipitation_6h=[9, 1, 9, 2, 9, 3, 9, 4, 9, 5, 9, NAN, 9, 7, 9, 8])
    assert_series(load(overlapping, step="12h"), "precipitation_6h", [3, 7, NAN, 15])


def test_half_a_day_makes_no_total_extreme_or_mean(load, caplog):
    ones = np.ones(60)
    data = load(table("2024-01-01 21:00", temp=np.arange(60) / 2, rain=ones, tmax=ones), step="1d", day_ends="20:00")
    assert stamps(data) == ["2024-01-02T00:00", "2024-01-03T00:00"]
    assert_series(data, "precipitation", [24, 24])
    assert_series(data, "temperature", [5.75, 17.75])
    assert "incomplete period: 3" in caplog.text


def test_directions_are_averaged_on_the_circle(load):
    assert_series(load(table("2024-01-01", wd=[350, 20] * 12), step="1d"), "wind_direction", [5])


def test_a_three_hourly_station_among_hourly_ones_has_a_daily_mean(load):
    sparse = np.where(np.arange(24) % 3, NAN, 4)
    data = load(table("2024-01-01", **{"101": np.ones(24), "102": sparse}), variables=["temperature"], step="1d")
    assert data.temperature.values.tolist() == [[1, 4]]


def test_the_day_of_a_clock_change_has_its_own_length(load):
    rain = table("2024-10-25 23:00Z", rain=np.ones(73))
    assert_series(load(rain, zone="Europe/Berlin", step="1d"), "precipitation", [24, 25, 24])


@pytest.mark.parametrize("order", [1, -1])
def test_the_repeated_hour(load, order):
    rows = [f"2024-10-27 0{hour}:00,{value}\n" for value, hour in enumerate((0, 1, 2, 2, 3, 4))]
    data = load("time,temp\n" + "".join(rows[::order]), zone="Europe/Berlin", strict=True)
    assert stamps(data)[0] == "2024-10-26T22:00"
    assert_series(data, "temperature", range(6))


def test_the_skipped_hour(load, caplog):
    data = load(table("2024-03-31", temp=range(5)), zone="Europe/Berlin")
    assert_series(data, "temperature", [0, 1, 3, 4])
    assert "Europe/Berlin skips: 1" in caplog.text


def test_local_time_taken_as_utc_shows_against_the_sun(load, caplog):
    text = table("2024-05-01", temp=20 + 6 * np.cos(2 * np.pi * (np.arange(120) - 15) / 24), lat=40, lon=116)
    load(text, zone="+08:00")
    assert "by the sun" not in caplog.text
    load(text)
    assert "Check --tz: local time there is near +08:00" in caplog.text


@pytest.mark.parametrize(("lon", "zone"), [(116, "+08:00"), (-105, "-07:00")])
def test_a_week_of_local_time_that_names_no_zone_stops_the_run(load, lon, zone):
    hour = np.arange(240) % 24
    warmth = np.interp(hour, [5, 10, 14, 20], [0, 8, 12, 5], period=24)  # a quick morning rise, and a slow fall
    text = table("2024-05-01", temp=10 + warmth, lat=40, lon=lon)
    with pytest.raises(MeteoError, match=rf"(?s)look like local time.*--tz \{zone}"):
        load(text)
    assert stamps(load(text, zone=zone))[0] == ("2024-04-30T16:00" if lon > 0 else "2024-05-01T07:00")
    assert stamps(load(text, zone="UTC"))[0] == stamps(load(text.replace("time", "time_utc")))[0] == "2024-05-01T00:00"


@pytest.mark.parametrize("step", [None, "10min", "1h", "3h"])
@pytest.mark.parametrize("seed", range(3))
def test_no_value_lands_before_it_was_observed(load, step, seed):
    rng = np.random.default_rng(seed)
    seconds = np.arange(1, 200) * (600, 1800, 3600)[seed] + rng.integers(-20, 20, 199) + (0, 300, 3060)[seed]
    start = pd.Timestamp("2024-01-01")
    rows = "".join(f"{start + pd.Timedelta(seconds=int(second))},{i}\n" for i, second in enumerate(seconds))
    found = load("time,row_count\n" + rows, step=step, zone="Asia/Kolkata").row_count.squeeze().dropna("time")
    observed = start - pd.Timedelta("5h30min") + pd.to_timedelta(seconds[found.values.astype(int)], "s")
    assert (found.time.values >= observed.values).all()
    assert step or len(found) == len(seconds)


def test_from_and_to_keep_whole_periods(load):
    text = table("2024-01-01 01:00", rain=np.ones(120))
    assert_series(load(text, step="1d", start="2024-01-02", end="2024-01-03"), "precipitation", [24, 24])
    assert load(text, start="2024-01-02", end="2024-01-02").sizes["time"] == 24
    with pytest.raises(MeteoError, match="runs from 2024-01-01"):
        load(text, start="2025-01-01")


def test_days_to_weeks_and_never_to_hours(load):
    text = table("2024-01-01", "1D", rain=np.ones(15))
    assert_series(load(text, step="7d"), "precipitation", [7, 7])
    with pytest.raises(MeteoError, match="multiple of 1d"):
        load(text, step="1h")
    with pytest.raises(MeteoError, match="monthly"):
        load(table("2024-01-01", "MS", rain=np.ones(15)))
