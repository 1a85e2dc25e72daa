import pytest

from meteocli.data import write
from tests import weather
from tests.plot.made import forecast_of


@pytest.fixture
def obs():
    return weather.stations(days=20)


@pytest.fixture
def files(tmp_path, obs):
    write(obs, tmp_path / "obs.nc")
    write(forecast_of(obs, [300]), tmp_path / "fc.nc")
    write(forecast_of(obs, range(200, 400, 6), offset=1), tmp_path / "archive.nc")
    write(weather.grid(days=2), tmp_path / "grid.nc")
