"""Forecasts with known errors, paired here by xarray and not by the code under test."""

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import step_of, time_attrs


def truth(obs, issues, leads):
    """The observations as `issue_time, lead, ...`."""
    valid = xr.DataArray(issues.values[:, None] + leads.values, {"issue_time": issues, "lead": leads})
    return obs.reindex(time=np.unique(valid)).sel(time=valid).drop_vars("time")


def forecast(obs, name="temperature", bias=0.0, noise=1.0, leads=6, issues=slice(24 * 15, None, 3), seed=1, **attrs):
    """The truth plus a bias and noise, with a value even where the observation is missing."""
    spans = pd.TimedeltaIndex(np.arange(1, leads + 1) * step_of(obs), name="lead").as_unit("ns")
    known = truth(obs[[name]], obs.indexes["time"][issues].rename("issue_time"), spans)[name]
    errors = bias + noise * np.random.default_rng(seed).normal(size=known.shape)
    values = (known.fillna(known.mean()) + errors).astype(known.dtype).assign_attrs(obs[name].attrs)
    return values.to_dataset(name=name).assign_attrs(time_attrs(obs) | attrs)


def paired(made, obs, name="temperature"):
    """The forecast and the observation, each NaN where the other is."""
    observed = truth(obs[[name]], made.indexes["issue_time"], made.indexes["lead"])[name]
    return made[name].where(observed.notnull()).astype(float), observed.where(made[name].notnull()).astype(float)
