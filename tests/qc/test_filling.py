import numpy as np
import pandas as pd
import pytest

from meteocli.data import new_stations
from meteocli.data.flags import Flag, observed
from meteocli.qc import qc
from meteocli.qc.arrays import quantiles

NAN = np.nan


def series(name, values):
    return new_stations(pd.date_range("2024-01-01", periods=len(values), freq="h"), ["A"], {name: np.c_[values]})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"fill": "linear"}, [NAN, 1, 2, 3, 4, 5.5, 7, NAN]),
        ({"fill": "nearest"}, [1, 1, 1, 4, 4, 4, 7, 7]),
        ({"fill": "mean"}, [4, 1, 4, 4, 4, 4, 7, 4]),
        ({"fill": "mean", "fit_until": "2024-01-01T04:00"}, [2.5, 1, 2.5, 2.5, 4, 2.5, 7, 2.5]),
        ({"fill": "linear", "max_gap": "1h"}, [NAN, 1, NAN, NAN, 4, 5.5, 7, NAN]),
    ],
)
def test_gaps_and_faults_are_filled_but_never_count_as_observed(options, expected):
    result = qc(series("temperature", [NAN, 1, NAN, 999, 4, NAN, 7, NAN]), **options)
    np.testing.assert_allclose(result.temperature[:, 0], expected)
    np.testing.assert_array_equal(observed(result, "temperature")[:, 0], [NAN, 1, NAN, NAN, 4, NAN, 7, NAN])
    assert result.temperature_qc[5, 0] == Flag.FILLED
    assert result.temperature_qc[3, 0] & int(Flag.RANGE)


@pytest.mark.parametrize("fill", ["linear", "mean"])
def test_bearings_are_filled_across_north(fill):
    assert qc(series("wind_direction", [350, NAN, 20]), fill=fill).wind_direction[1, 0] == pytest.approx(5)


def test_rain_is_not_invented():
    assert qc(series("precipitation", [20, NAN, 20]), fill="linear").precipitation[1, 0].isnull()


def test_quantiles_equal_numpys():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((4, 5, 31)) < 0.4, NAN, rng.normal(size=(4, 5, 31)))
    np.testing.assert_allclose(quantiles(values, (0, 0.25, 0.5, 1)), np.nanquantile(values, (0, 0.25, 0.5, 1), axis=-1))
