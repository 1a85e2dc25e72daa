import numpy as np
import pytest

from meteocli.data import read
from meteocli.errors import MeteoError
from meteocli.ingest import read_station_list
from tests.ingest.series import NAN

ISD = """Integrated Surface Database Station History

 USAF = Air Force station ID. May contain a letter in the first position.

USAF   WBAN  STATION NAME                  CTRY ST CALL  LAT     LON      ELEV(M) BEGIN    END

000001 99999 NO POSITION                                                          20120127 20120127
010019 99999 NORTH ISLAND / AIRPORT 2      NO      ENXX  +70.933 -008.667 +0009.0 19310101 20240113
A00002 53990 A NAME THAT FILLS ITS COLUMNS US   TX KXYZ  -31.250 +099.500 -0012.5 20060101 20240113
720003 00123                               US   CA       +35.000 -120.000         20060101 20240113
720004 99999 NO HEIGHT                     US            +36.000 -121.000 -0999.0 20060101 20240113
"""
DWD = (
    "Stations_id von_datum bis_datum Stationshoehe geoBreite geoLaenge Stationsname Bundesland Abgabe\r\n"
    "----------- --------- --------- ------------- --------- --------- ------------ ---------- ------\r\n"
    f"00007 20070401 20240314             -1     52.9336    8.2370 {'Groß Süden (Ort) 2':41}{'Hessen':41}Frei\r\n"
    f"15000 19500101 20240314           2964     47.4210   10.9848 {'Berg, Kr. Tal':41}{'Bayern':41}\r\n"
)
GHCN = """ASN00000001 -14.1331  126.7158    5.0    COAST TOWN (AERO)              GSN     94100
US1XXAB0002  40.7789  -73.9692 -999.9 NY SOME PARK 1.2 NNE
"""
LISTS = {
    ISD: [
        ["010019-99999", 70.933, -8.667, 9, "NORTH ISLAND / AIRPORT 2"],
        ["A00002-53990", -31.25, 99.5, -12.5, "A NAME THAT FILLS ITS COLUMNS"],
        ["720003-00123", 35, -120, None, ""],
        ["720004-99999", 36, -121, None, "NO HEIGHT"],
    ],
    DWD: [["00007", 52.9336, 8.237, -1, "Groß Süden (Ort) 2"], ["15000", 47.421, 10.9848, 2964, "Berg, Kr. Tal"]],
    GHCN: [
        ["ASN00000001", -14.1331, 126.7158, 5, "COAST TOWN (AERO)"],
        ["US1XXAB0002", 40.7789, -73.9692, None, "SOME PARK 1.2 NNE"],
    ],
    "lat,lon\n−1.5,2\n3,4\n": [["1", -1.5, 2, None, ""], ["2", 3, 4, None, ""]],
    "town,lat,lon\nAsh,1,2\nAsh,3,4\nAsh,1,2\n": [["Ash", 1, 2, None, ""], ["Ash (2)", 3, 4, None, ""]],
}
DAYS = ["2024-03-12", "2024-03-13", "2024-03-14", "2024-03-15"]
LONG = "station,date,temp\n" + "".join(f"A,{day},{i}\nB,{day},{i + 10}\n" for i, day in enumerate(DAYS))
WIDE = "date,A,B\n" + "".join(f"{day},{i},{i + 10}\n" for i, day in enumerate(DAYS))
HISTORY = "id,lat,lon,elevation,since\nA,50,11,100,1990-01-01\nA,50,11,700,2024-03-14\nB,51,12,50,1990-01-01\n"
PLACED = "station,date,temp,lat,lon,elevation\n" + "".join(
    f"A,{DAYS[i]},{i},50,11,{100 if i < 2 else 700}\nB,{DAYS[i]},{i + 10},51,12,50\n" for i in (3, 0, 2, 1)
)


@pytest.mark.parametrize("text", LISTS, ids=["isd", "dwd", "ghcn", "no ids", "namesakes"])
def test_layouts(save, text):
    found = read_station_list(save(text, "list.txt", "latin-1" if text is DWD else "utf-8"))
    assert found.astype(object).where(found.notna(), None).values.tolist() == LISTS[text]


def test_a_position_that_cannot_be_read_is_counted(save, load):
    with pytest.raises(MeteoError, match="'5O"):
        load(LONG, stations=save("id,lat,lon\nA,5O.1,11\nB,51,12\n", "sites.csv"), strict=True)


def test_a_station_listed_at_two_places_stops_the_run(save, load):
    with pytest.raises(MeteoError, match="A is listed at two places, 111 km apart"):
        load(LONG, stations=save("id,lat,lon\nA,50,11\nB,51,12\nA,51,11\n", "sites.csv"))


def assert_parted(data):
    data = data.set_xindex("station_id").sel(station_id=["A before 2024-03-14", "A", "B"])
    np.testing.assert_array_equal(data.temperature.T, [[0, 1, NAN, NAN], [NAN, NAN, 2, 3], [10, 11, 12, 13]])
    np.testing.assert_array_equal(data.elevation, [100, 700, 50])


@pytest.mark.parametrize("text", [LONG, WIDE, PLACED], ids=["long", "wide", "positions in the rows"])
def test_values_stay_at_the_site_where_they_were_measured(save, load, text):
    data = load(text, stations=None if text is PLACED else save(HISTORY, "sites.csv"), variables=["temperature"])
    assert data.sizes["station"] == 3
    assert_parted(data)


@pytest.mark.parametrize("lat", ["5", "999"])
def test_one_mistyped_position_is_no_move(load, lat):
    data = load(
        "station,date,temp,lat,lon\n" + "".join(f"A,{day},1,{lat if day == DAYS[1] else 50},11\n" for day in DAYS)
    )
    assert (data.station_id.item(), data.lat.item(), data.temperature.count()) == ("A", 50, 4)


def test_an_old_file_sent_again_goes_to_the_old_site(cli, save):
    options = ["--stations", save(HISTORY, "sites.csv"), "--append", "-o", "archive.nc"]
    cli("ingest", save(LONG), *options)
    cli("ingest", save("station,date,temp\nA,2024-03-13,1\n"), *options)
    with read("archive.nc") as archive:
        assert_parted(archive)
