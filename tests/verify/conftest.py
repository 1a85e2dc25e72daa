import pytest

from tests import weather


@pytest.fixture
def obs():
    return weather.stations(days=40, gaps=0.05)
