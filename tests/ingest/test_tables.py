import datetime as dt
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from meteocli.errors import MeteoError
from meteocli.ingest import ingest, read_station_list
from tests.ingest.series import NAN, assert_series, stamps

CLEAN = """station,time,temperature (°C),pressure (hPa)
007,2024-03-13 22:00,1.5,1013.25
007,2024-03-13 23:00,,1012.5
007,2024-03-14 00:00,-2.25,1011
"""
HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "blanks": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "upper case": CLEAN.upper(),
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "a title": "Weather, March 2024\nDate:,2024-04-01,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "a repeated header": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "trailing separators": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "a row of units": "\n".join(["station,time,temperature,pressure", ",,°C,hPa", *ROWS]),
    "24:00": CLEAN.replace("14 00:00", "13 24:00"),
    "thousands": CLEAN.replace("1013.25", '"1,013.25"').replace("1011", '"1,011"'),
    "Chinese": "\n".join(["区站号,时间,气温（℃）,本站气压（百帕）", *ROWS]),
    "unit suffixes": "\n".join(["site,timestamp,temp_c,pressure_hpa", *ROWS]),
    "a missing code": CLEAN.replace(",,", ",-9999,"),
    "999.9": CLEAN.replace(",,", ",999.9,"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(load, text):
    data = load(text, strict=True)
    assert data.station_id.values.tolist() == ["007"]
    assert stamps(data) == ["2024-03-13T22:00", "2024-03-13T23:00", "2024-03-14T00:00"]
    assert_series(data, "temperature", [1.5, NAN, -2.25])
    assert_series(data, "pressure", [1013.25, 1012.5, 1011])
    assert data.temperature.dtype == np.float32


@pytest.mark.parametrize(
    ("encoding", "place"), [("utf-16", "Köln"), ("utf-8-sig", "Köln"), ("latin-1", "São João"), ("gbk", "北京朝阳")]
)
def test_encodings(save, encoding, place):
    data = ingest(save(CLEAN.replace("007", place), encoding=encoding))
    assert data.station_id.values.tolist() == [place]
    assert_series(data, "temperature", [1.5, NAN, -2.25])


@pytest.mark.parametrize(
    "spelling",
    ["%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y%m%d%H", "%Y%m%dT%H%M",
     "%m/%d/%y %H:%M",
     "%d-%b-%Y %H:%M", '"%B %d, %Y %H:%M"', "%Y年%m月%d日%H时", "%Y-%m-%dT%H:%M:%S.000Z",
     "%Y-%m-%d %H:%M UTC"],
)  # fmt: skip
def test_date_spellings(load, spelling):
    times = pd.date_range("2024-02-12 11:00", periods=40, freq="h")
    data = load("time,temp\n" + "".join(f"{time.strftime(spelling)},5\n" for time in times), strict=True)
    assert data.indexes["time"].equals(times)


@pytest.mark.parametrize(
    "text",
    [
        "year,month,day,hour,temp\n2024,3,1,23,1\n2024,3,1,24,2",
        "Date,Time,temp\n2024-03-01,23:00,1\n2024-03-02,0:00,2",
        "year,doy,hhmm,temp\n2024,61,2300,1\n2024,62,0,2",
        "time,temp\n1709334000,1\n1709337600,2",
        "time,temp\n45352.958333,1\n45353,2",
        "time,temp\n2024-03-02T07:00+08:00,1\n2024-03-01T19:00-05:00,2",
        ",temp\n2024-03-01 23:00,1\n2024-03-02 00:00,2",
        "id,when,temp\nA,2024-03-01 23:00,1\nA,2024-03-02 00:00,2",
    ],
)
def test_times_in_other_shapes(load, text):
    data = load(text)
    assert stamps(data) == ["2024-03-01T23:00", "2024-03-02T00:00"]
    assert list(data.data_vars) == ["temperature"]


def test_day_or_month_first_is_asked_unless_another_file_shows_it(load, save):
    text = "date,station,temp\n01/02/2024,A,1\n01/03/2024,A,2\n"
    with pytest.raises(MeteoError, match="--date-order"):
        load(text)
    assert stamps(load(text, date_order="mdy")) == ["2024-01-02T00:00", "2024-01-03T00:00"]
    both = ingest([save(text), save("date,station,temp\n01/13/2024,A,3\n", "later.csv")])
    assert stamps(both)[::11] == ["2024-01-02T00:00", "2024-01-13T00:00"]


@pytest.mark.parametrize(
    ("column", "value", "unit", "name", "right"),
    [
        ("temp", 68, "degF", "temperature", 20),
        ("temp", 293.15, "K", "temperature", 20),
        ("p", 99999, "Pa", "pressure", 999.99),
    ],
)
def test_values_that_do_not_fit_the_usual_unit_stop_the_run(load, column, value, unit, name, right):
    text = f"time,{column}\n" + "".join(f"2024-07-01 0{hour}:00,{value - (hour > 0)}\n" for hour in range(5))
    with pytest.raises(MeteoError, match=f"--map '{column}={name}:{unit}'"):
        load(text)
    assert load(text, mapping=[f"{column}={name}:{unit}"])[name][0].item() == pytest.approx(right, abs=1e-3)


def test_an_assumed_unit_is_said_and_ppb_is_converted(load, caplog):
    data = load("date,temp,ozone (ppb),soil temp,NO\n2024-07-01,20,50,14,3\n")
    assert "assumed" in caplog.text and "25 °C" in caplog.text
    assert data.ozone.item() == pytest.approx(50 * 48 / 24.465, rel=1e-3)
    assert set(data.data_vars) == {"temperature", "ozone", "soil temp", "NO"}


def test_codes_and_words(load):
    data = load(
        "time,rain,wd,ws,p,other\n2024-01-01 01:00,T,NNE,2,999.9,5\n2024-01-01 02:00,999.9,VRB,1,9999.9,-9999\n"
        "2024-01-01 03:00,32700,0,0,32766,999999\n2024-01-01 04:00,1.5,东北风,999.9,1001,7\n",
        strict=True,
    )
    assert_series(data, "precipitation", [0, NAN, 0, 1.5])
    assert_series(data, "wind_direction", [22.5, NAN, NAN, 45])
    assert_series(data, "wind_speed", [2, 1, 0, NAN])
    assert_series(data, "pressure", [999.9, NAN, NAN, 1001])
    assert_series(data, "other", [5, NAN, NAN, 7])


def test_wide_and_long_tables(load):
    wide = "time,1001A,1002A\n2024-01-01 00:00,32,41\n2024-01-01 01:00,50,\n"
    with pytest.raises(MeteoError, match="--var"):
        load(wide)
    long = "time,station,parameter,value,unit\n2024-01-01 00:00,1001A,temp,32,F\n2024-01-01 00:00,1002A,temp,5,C\n"
    xr.testing.assert_allclose(
        load(wide, variables=["temperature:degF"]), load(long + "2024-01-01 01:00,1001A,temp,10,C")
    )


RIVALS = "station,date,Obs_A_Tmax,NWP_Tmax_corrected,NWP_soil_temp\n1,2024-07-01,30,31,20\n1,2024-07-02,28,27,21\n"


def test_a_pattern_picks_columns_and_rivals_are_never_settled_silently(load, caplog):
    guidance = load(RIVALS, variables=["NWP_*"], lead="1d")
    assert list(guidance.data_vars) == ["temperature_max", "NWP_soil_temp"]
    assert guidance.temperature_max.sel(issue_time="2024-07-02", lead="1D").item() == 27
    assert "temperature_max" not in load(RIVALS, variables=["*Tmax*"])
    assert "could each be temperature_max" in caplog.text
    mapped = load(RIVALS, mapping={"Obs_A_Tmax": "temperature_max"}, variables=["temperature_max"])
    assert_series(mapped, "temperature_max", [30, 28])


def test_excel_gzip_and_zip(save, tmp_path, load):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    for row in (["March"], [], HEADER.split(",")):
        book.active.append(row)
    for hours, *values in ((22, 1.5, 1013.25), (23, None, 1012.5), (24, -2.25, 1011)):
        book.active.append(["007", dt.datetime(2024, 3, 13) + dt.timedelta(hours=hours), *values])
    book.save(tmp_path / "book.xlsx")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("a/1.csv.gz", gzip.compress(CLEAN.encode()))
        archive.writestr("__MACOSX/._1.csv", b"\0\5")
    for path in (tmp_path / "book.xlsx", tmp_path / "all.zip", save(gzip.compress(CLEAN.encode()), "t.csv.gz")):
        xr.testing.assert_equal(ingest(path, strict=True), load(CLEAN))


def test_every_loss_is_counted_and_strict_refuses_it(save, caplog):
    losses = {
        "Unread rows: 1": CLEAN + "007,total,3,4\n",
        "Unread values: 1": CLEAN.replace("1012.5", "1o12"),
        "Conflicting duplicates, of which the last is kept: 1": CLEAN + ROWS[0].replace("1.5", "9") + "\n" + ROWS[1],
        "far from all the others: 1": CLEAN + ROWS[0].replace("2024", "2204"),
        "'007,2024-03-14 01:00,1'": CLEAN + "007,2024-03-14 01:00,1",
    }
    for message, text in losses.items():
        assert ingest(save(text)).sizes["time"] == 3
        assert message in caplog.text
        with pytest.raises(MeteoError, match="--strict"):
            ingest(save(text), strict=True)


@pytest.mark.parametrize(
    "content", [b"", b"<html>404</html>", gzip.compress(CLEAN.encode())[:40], bytes(range(256)), b"PK\3\4"]
)
def test_one_broken_file_is_named_and_the_rest_are_read(save, caplog, content):
    files = [save(content, "broken.csv"), save(CLEAN)]
    assert ingest(files).sizes["time"] == 3
    assert "broken.csv" in caplog.text
    for options in ({"files": files, "strict": True}, {"files": files[0]}):
        with pytest.raises(MeteoError, match=r"broken\.csv"):
            ingest(**options)


def test_limits(load, save, monkeypatch):
    rows = [f"{year}-01-01 00:00:0{second},S,1\n" for year in (1980, 2024) for second in range(4)]
    with pytest.raises(MeteoError, match="over the limit"):
        load("time,station,temp\n" + "".join(rows))
    monkeypatch.setattr("meteocli.ingest.sources.MAX_BYTES", 2000)
    with pytest.raises(MeteoError, match="limit"):
        ingest(save(gzip.compress(CLEAN.encode() * 100), "big.csv.gz"))


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_rows_in_many_blocks_equal_a_pandas_pivot(load, monkeypatch, seed):
    monkeypatch.setattr("meteocli.ingest.sources._HEAD_BYTES", 700)
    monkeypatch.setattr("meteocli.ingest.sources._BLOCK_BYTES", 900)
    rng = np.random.default_rng(seed)
    times = pd.date_range("2023-12-30", periods=90, freq=("10min", "1h", "3h", "1D")[seed])
    table = pd.DataFrame(index=pd.MultiIndex.from_product([times, list("ABC")], names=["time", "station"]))
    table = table.assign(temperature=rng.normal(5, 9, len(table)).round(1)).sample(frac=0.7, random_state=seed)
    data = load(table.to_csv(), strict=True)
    expected = table.temperature.unstack().reindex(data.time.values, columns=data.station_id.values)
    np.testing.assert_allclose(data.temperature, expected, atol=1e-5)
    assert data.temperature.count() == len(table)


def test_station_lists(save, load):
    plain = save("Sites\nName;ID;Latitude;Longitude;Elevation (ft)\nRoof;7;19°30'S;316,5;1000\n", "sites.csv")
    data = load(CLEAN, stations=plain)
    assert (data.station_id.item(), data.station_name.item()) == ("007", "Roof")
    assert [data[name].item() for name in ("lat", "lon", "elevation")] == pytest.approx([-19.5, -43.5, 304.8])
    noaa = '"USAF","WBAN","STATION NAME","ICAO","LAT","LON","ELEV(M)"\n'
    noaa += '"010010","99999","X","ENJA","+70.9","-008.6","-0999.0"\n'
    assert read_station_list(save(noaa)).iloc[0, :3].tolist() == ["010010-99999", 70.9, -8.6]
    ghcn = "USW00000001  40.7789  -73.9692   39.6 NY SOME PARK                          HCN 72506\n"
    assert read_station_list(save(ghcn)).iloc[0].tolist() == ["USW00000001", 40.7789, -73.9692, 39.6, "SOME PARK"]
    with pytest.raises(MeteoError, match="swapped"):
        load(CLEAN, stations=save("id,lat,lon\n007,116,40\n", "swapped.csv"))


def test_a_station_that_moved_a_little_is_placed_for_the_period_of_its_data(save, load, caplog):
    history = (
        "Stations_id;Stationshoehe;Geogr.Breite;Geogr.Laenge;von_datum;bis_datum;Stationsname\n"
        "  7; 100.00; 50.0; 11.0;19500101;20240313;Alt\n  7; 120.00; 50.01; 11.0;20240314;20241231;Alt\n"
        "  7; 300.00; 51.0; 11.0;20250101;        ;Alt\n"
    )
    sites = save(history, "sites.txt")
    assert load(CLEAN, stations=sites, end="2024-03-13").elevation.item() == 100
    assert "moved" not in caplog.text
    assert load(CLEAN, stations=sites).elevation.item() == 120
    assert "by 1.1 km and +20 m" in caplog.text
    assert read_station_list(sites).elevation.item() == 300


def test_files_without_a_station_column(save):
    def log(name, day):
        return save(f"time,temp\n2024-01-0{day} 00:00,1\n2024-01-0{day} 01:00,2\n", name)

    assert ingest([log("roof_20240101.csv", 1), log("roof_20240102.csv", 2)]).station_id.values.tolist() == ["roof"]
    assert ingest([log("54511.csv", 1), log("54512.csv", 1)]).station_id.values.tolist() == ["54511", "54512"]
    assert ingest(log("a.csv", 1), station="Mast").station_id.values.tolist() == ["Mast"]


def test_sea_level_pressure_is_not_taken_for_a_high_station_s_own(load):
    data = load("time,station,elevation,pressure\n2024-01-01 00:00,low,5,1015\n2024-01-01 00:00,high,1500,1016\n")
    np.testing.assert_array_equal(data.pressure, [[1015, NAN]])
    np.testing.assert_array_equal(data.sea_level_pressure, [[NAN, 1016]])


def test_month_first_dates_settled_by_another_file_keep_their_24_00(save):
    files = [
        save(f"date,hour,temp\n01/{day}/2024,23,1\n01/{day}/2024,24,2\n", f"s_202401{day}.csv") for day in (12, 13)
    ]
    assert stamps(ingest(files))[:2] == ["2024-01-12T23:00", "2024-01-13T00:00"]


def test_columns_that_only_look_like_roles(load):
    data = load("id,time,type,temp,lead (ug/m3)\n" + "".join(f"{i},2024-01-01 0{i}:00,auto,{i},1\n" for i in range(4)))
    assert list(data.data_vars) == ["temperature", "lead_value"]
    assert_series(data, "temperature", range(4))


def test_a_day_with_a_mistyped_century_is_left_out(load):
    times = [*pd.date_range("2024-01-01", periods=48, freq="h"), *pd.date_range("2124-01-03", periods=24, freq="h")]
    assert load("time,temp\n" + "".join(f"{time},1\n" for time in times)).sizes["time"] == 48


def test_a_mild_week_in_fahrenheit_stops_the_run(load):
    times = pd.date_range("2024-03-01", periods=168, freq="h")
    with pytest.raises(MeteoError, match="degF"):
        load("time,temp\n" + "".join(f"{time},{39 + time.hour / 2}\n" for time in times))


def test_thousands_points_among_decimal_commas(load):
    assert_series(load("time;p\n2024-01-01 00:00;1.013,2\n2024-01-01 01:00;1.011\n"), "pressure", [1013.2, 1011])


def test_a_neuralforecast_back_test_is_forecasts(load):
    text = "unique_id,ds,cutoff,NHITS,y\nA,2024-01-01 01:00,2024-01-01,5,4\nA,2024-01-01 02:00,2024-01-01,6,4\n"
    data = load(text, mapping=["NHITS=temperature"])
    assert data.temperature.sel(issue_time="2024-01-01", lead="2h").item() == 6


@pytest.mark.parametrize("by", [["time", "station"], ["station", "time"]])
def test_long_sorted_tables(load, by):
    index = pd.MultiIndex.from_product(
        [pd.date_range("2024", periods=40, freq="h"), range(30)], names=["time", "station"]
    )
    table = pd.DataFrame({"count": np.arange(1200)}, index).sort_values(by)
    np.testing.assert_array_equal(load(table.to_csv())["count"], np.arange(1200).reshape(40, 30))


def test_a_north_wind_is_not_the_code_for_calm(load):
    data = load("time,wd,ws\n2024-01-01 00:00,N,0\n2024-01-01 01:00,999001,2\n2024-01-01 02:00,999016,2\n")
    assert_series(data, "wind_direction", [360, 360, 337.5])
