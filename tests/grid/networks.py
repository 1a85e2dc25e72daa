"""Made-up networks, and the independent answers that maps are held against."""

import numpy as np
import pandas as pd
import xarray as xr
from pykrige.ok import OrdinaryKriging

from meteocli.data import conform, new_stations
from meteocli.data.geo import KM_PER_DEGREE, distance_km

BOX = (5.0, 45.0, 9.0, 48.0)
GIVEN = "exponential:4,300,0.2"


def build(lat, lon, elevation=np.nan, **values):
    frames = len(next(iter(values.values())))
    times = pd.date_range("2021-03-01", periods=frames, freq="h")
    values = {name: np.array(array, float) for name, array in values.items()}
    return new_stations(times, [f"S{i}" for i in range(len(lat))], values, lat, lon, elevation)


def network(count=40, frames=6, gaps=0.0, lapse=0.0, box=BOX, seed=0, noise=0.3, name="temperature"):
    """Random fields with an exponential variogram of sill 4 and range 300 km; `lapse` is per km of height."""
    rng = np.random.default_rng(seed)
    lat, lon = rng.uniform(box[1], box[3], count), rng.uniform(box[0], box[2], count)
    elevation = rng.uniform(100, 1500, count)
    covariance = 4 * np.exp(-distance_km(lat[:, None], lon[:, None], lat, lon) / 100) + noise**2 * np.eye(count)
    values = 15 + rng.normal(size=(frames, count)) @ np.linalg.cholesky(covariance).T + lapse * elevation / 1000
    values[rng.random(values.shape) < gaps] = np.nan
    return build(lat, lon, elevation, **{name: values})


def forecasts(data, issues=2, leads=3):
    """The frames of `data`, dealt out to issue times and leads."""
    times = data.time.values[:issues]
    coords = {"issue_time": times, "lead": pd.to_timedelta(np.arange(1, leads + 1), "h")}
    frame = data.drop_dims("time").assign_coords(coords | {"trained_until": ("issue_time", times)})
    dims = ("issue_time", "lead", "station")
    return conform(frame.assign({name: (dims, data[name].values.reshape(issues, leads, -1)) for name in data}))


def places(data):
    return pd.DataFrame({name: data[name].values for name in ("station_id", "lat", "lon", "elevation")})


def pykrige(data, frame, model="exponential", parameters=None):
    values = data.temperature.values[frame]
    kept = np.isfinite(values)
    parameters = parameters or {"psill": 4, "range": 300 / KM_PER_DEGREE, "nugget": 0.2}
    lon, lat = data.lon.values[kept], data.lat.values[kept]
    return OrdinaryKriging(lon, lat, values[kept], model, parameters, coordinates_type="geographic")


def hill(lat, lon):
    return 1400 * np.exp(-((lat - 46.5) ** 2 + (lon - 7.5) ** 2) / 1.5)


def hill_terrain():
    lat, lon = np.arange(49, 44, -0.02), np.arange(4, 10, 0.02)
    return xr.Dataset({"height": (("lat", "lon"), hill(lat[:, None], lon))}, {"lat": lat, "lon": lon})
