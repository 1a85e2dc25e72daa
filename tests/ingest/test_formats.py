"""Each named format, on a few made-up lines in its layout."""

import numpy as np
import pytest

from meteocli.errors import MeteoError
from meteocli.ingest import ingest
from tests.ingest.series import NAN, assert_series, stamps


def test_isd_lite(load):
    data = load(
        "2021 01 01 00   -11   -42 10243     0     0 -9999    -1 -9999\n"
        "2021 01 01 01 -9999   -44 10240   360    15     4    25    60\n",
        "545110-99999-2021",
        zone="Asia/Shanghai",
    )
    assert (data.station_id.item(), stamps(data)[0], data.time_zone) == (
        "545110-99999",
        "2021-01-01T00:00",
        "Asia/Shanghai",
    )
    assert_series(data, "temperature", [-1.1, NAN])
    assert_series(data, "sea_level_pressure", [1024.3, 1024])
    assert_series(data, "wind_direction", [NAN, 360])
    assert_series(data, "precipitation", [0, 2.5])
    assert_series(data, "precipitation_6h", [NAN, 6])


def test_ghcn_daily(load):
    def line(element, *days):
        return f"XXM00000001202302{element}" + "".join(days).ljust(8 * len(days)) + "-9999   " * (31 - len(days)) + "\n"

    data = load(line("TMAX", "  -17  Z", "  500 XZ", "   33  Z") + line("PRCP", "    0T Z", "  191  Z"))
    assert stamps(data)[0] == "2023-02-01T00:00"
    assert_series(data, "temperature_max", [-1.7, NAN, 3.3])
    assert_series(data, "precipitation", [0, 19.1, NAN])


def test_asos_special_reports_do_not_count_rain_twice(load):
    reports = [("00:51", 50, 0.1), ("01:10", 51, 0.05), ("01:30", 52, 0.15), ("01:51", 59, 0.2), ("01:57", "M", 0.01),
               ("02:51", 41, "T"), ("03:51", 32, 0.0001)]  # fmt: skip
    rows = "".join(f"ABC,2024-06-01 {time},{degrees},{rain},29.9\n" for time, degrees, rain in reports)
    data = load("#DEBUG: Time Zone     -> America/New_York\nstation,valid,tmpf, p01i, alti\n" + rows)
    assert stamps(data)[0] == "2024-06-01T05:00"
    assert_series(data, "precipitation", [2.54, 5.08, 0, 0])
    assert_series(data, "temperature", [10, 15, 5, 0])
    assert data.elevation.isnull().all()


def test_dwd_keeps_the_two_pressures_apart(load):
    data = load(
        "STATIONS_ID;MESS_DATUM;QN_8;   P;  P0;   D;eor\r\n"
        "        44;2020010100;    3; 1021.2;  980.9; 990;eor\r\n        44;2020010101;    3; -999;  981.3;  80;eor\r\n"
    )
    assert data.station_id.item() == "00044"
    assert_series(data, "sea_level_pressure", [1021.2, NAN])
    assert_series(data, "pressure", [980.9, 981.3])
    assert_series(data, "wind_direction", [NAN, 80])


def test_knmi_rh_is_rain(load):
    data = load(
        "BRON: KNMI, 2024\nYYYYMMDD = datum (YYYY=jaar,MM=maand,DD=dag)\n\n"
        "# STN,YYYYMMDD,   HH,   DD,    T,   RH,    U\n\n"
        "  999,20000101,   23,  990,   49,   -1,   96\n  999,20000101,   24,  360,     ,   12,   97\n",
        strict=True,
    )
    assert stamps(data) == ["2000-01-01T23:00", "2000-01-02T00:00"]
    assert_series(data, "precipitation", [0, 1.2])
    assert_series(data, "relative_humidity", [96, 97])
    assert_series(data, "temperature", [4.9, NAN])
    assert_series(data, "wind_direction", [NAN, 360])


def test_cma_daily(save):
    def element(name, *days):
        rows = [f"54511 3948 11628  100313 2020  1 {day + 1:2} {values}\n" for day, values in enumerate(days)]
        return save("".join(rows), f"SURF_CLI_CHN_MUL_DAY-{name}-202001.TXT")

    rain = element("PRE-13011", *(f"0 0 {code} 0 0 0" for code in (32700, 32766, 31025, 32744, 123)))
    data = ingest([rain, element("TEM-12001", "-15 32766 -80 0 8 0", "10 50 400 0 0 2")])
    assert [data[name].item() for name in ("lat", "lon", "elevation")] == pytest.approx(
        [39.8, 116.4667, 31.3], abs=1e-3
    )
    assert (data.day_ends, data.time_zone, stamps(data)[0]) == ("20:00", "Asia/Shanghai", "2020-01-01T00:00")
    assert_series(data, "precipitation", [0, NAN, 2.5, NAN, 12.3])
    assert_series(data, "temperature_max", [NAN, 5, NAN, NAN, NAN])
    assert_series(data, "temperature_min", [-8, NAN, NAN, NAN, NAN])


def test_cimiss(load):
    data = load(
        "Station_Id_C Station_Id_d Lat Lon Alti Year Mon Day Hour TEM Q_TEM PRE_1h WIN_D_Avg_10mi WIN_D_INST PRS_Sea\n"
        "C4002 674002 39.8 116.4 31 2020 1 1 0 35.5 2 999990 999017 10 1020\n"
        "C4002 674002 39.8 116.4 31 2020 1 1 1 2.5 0 999612.3 999005 20 999998\n"
    )
    assert (data.station_id.item(), data.elevation.item()) == ("C4002", 31)
    assert_series(data, "temperature", [NAN, 2.5])
    assert_series(data, "precipitation", [0, 12.3])
    assert_series(data, "wind_direction", [NAN, 90])
    assert_series(data, "sea_level_pressure", [1020, NAN])


def test_cnemc(load):
    data = load(
        "date,hour,type,东四,1002A\n20170101,8,O3,4,\n20170101,8,O3_24h,60,70\n20170101,8,CO,1.5,2\n20170101,9,O3,6,7\n"
    )
    assert stamps(data) == ["2017-01-01T00:00", "2017-01-01T01:00"]
    assert_series(data, "ozone", [NAN, 7], station=1)
    assert_series(data, "co", [1500, NAN])


def test_inmet(save):
    text = (
        "REGIAO:;SE\nESTACAO:;SÃO JOÃO\nCODIGO (WMO):;A999\nLATITUDE:;-19,88\nLONGITUDE:;-43,96\nALTITUDE:;854,025\n"
        "DATA DE FUNDACAO:;10/10/06\n"
        "Data;Hora UTC;PRECIPITAÇÃO TOTAL, HORÁRIO (mm);VENTO, DIREÇÃO HORARIA (gr) (° (gr));\n"
        "2024/01/01;0000 UTC;,8;112;\n2024/01/01;0100 UTC;-9999;;\n"
    )
    data = ingest(save(text, encoding="latin-1"))
    assert [data[name].item() for name in ("station_id", "station_name", "lat")] == ["A999", "SÃO JOÃO", -19.88]
    assert data.elevation.item() == 854.025
    assert_series(data, "precipitation", [0.8, NAN])
    assert_series(data, "wind_direction", [112, NAN])


TOA5 = """"TOA5","Mast","CR1000","1","OS","CPU:x","2","Table"
"TIMESTAMP","RECORD","PTemp_C","AirT_C(4)","Rain_mm_Tot","WS_ms_Avg"
"TS","RN","Deg C","Deg C","mm","meters/second"
"","","Smp","Smp","Tot","Avg"
"2021-06-18 00:00:00",1,30,"NAN",0.2,-7999
"2021-06-{}:00:00",2,31,25.5,0,3
"""


def test_toa5(load):
    data = load(TOA5.format("18 01"), strict=True)
    assert data.station_id.item() == "Mast"
    assert_series(data, "temperature", [NAN, 25.5])
    assert_series(data, "precipitation", [0.2, 0])
    assert_series(data, "wind_speed", [NAN, 3])
    assert stamps(load(TOA5.format("19 00"))) == ["2021-06-17T00:00", "2021-06-18T00:00"]


def test_open_meteo(load):
    data = load(
        "location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "0,52.5,13.4,38.0,7200,Europe/Berlin,CEST\n1,48.1,11.6,520.0,7200,Europe/Berlin,CEST\n\n"
        "location_id,time,temperature_2m (°F),wind_speed_10m (km/h)\n"
        "0,2024-07-01T02:00,68,36\n0,2024-07-01T03:00,NaN,18\n1,2024-07-01T02:00,50,0\n"
    )
    assert stamps(data)[0] == "2024-07-01T00:00"
    assert data.elevation.values.tolist() == [38, 520]
    assert_series(data, "wind_speed", [10, 5])
    assert_series(data, "temperature", [10, NAN], station=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_file_is_read_or_refused_with_a_message(load, seed):
    rng, refused = np.random.default_rng(seed), 0
    for _ in range(25):
        text = list(TOA5.format("18 01"))
        for at in rng.integers(len(text), size=4):
            text[at] = rng.choice(['"', ",", "\n", " ", "1e400", "(", ""])
        try:
            assert load("".join(text)).sizes["station"] == 1
        except MeteoError as error:
            refused += bool(error.problem)
    assert 0 < refused < 25
