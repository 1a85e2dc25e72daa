"""The columns of `meteocli evaluate --by lead`, from xarray and scores: `python verify_peer.py FORECAST OBS`."""

import json
import sys

import xarray as xr
from scores.continuous import additive_bias, mae, rmse


def main(forecast_path: str, obs_path: str) -> None:
    forecast = xr.open_dataset(forecast_path, decode_timedelta=True)["temperature"]
    obs = xr.open_dataset(obs_path)["temperature"].load()
    valid = forecast["issue_time"] + forecast["lead"]
    obs = obs.reindex(time=xr.date_range(obs["time"].values[0], valid.values.max(), freq="h"))
    observed, yesterday = (values.sel(time=valid).drop_vars("time") for values in (obs, obs.shift(time=24)))
    paired = forecast.notnull() & observed.notnull()
    by_lead = {"preserve_dims": ["lead"]}
    reference = mae(yesterday.where(paired), observed, **by_lead)
    columns = {
        "n": paired.sum(["issue_time", "station"]),
        "mae": mae(forecast, observed, **by_lead),
        "rmse": rmse(forecast, observed, **by_lead),
        "bias": additive_bias(forecast, observed, **by_lead),
        "skill": 1 - mae(forecast.where(yesterday.notnull()), observed, **by_lead) / reference,
    }
    print(json.dumps({name: values.values.tolist() for name, values in columns.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
