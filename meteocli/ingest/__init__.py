"""Reading the files that forecasters have into one data set."""

from meteocli.ingest.run import ingest
from meteocli.ingest.station_list import read_station_list

__all__ = ["ingest", "read_station_list"]
