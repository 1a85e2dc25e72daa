import numpy as np

NAN = np.nan


def assert_series(data, name, expected, station=0):
    np.testing.assert_allclose(data[name].isel(station=station).values, expected, atol=2e-3)


def stamps(data, dim="time"):
    return np.datetime_as_string(data[dim].values, "m").tolist()
