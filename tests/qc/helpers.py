import numpy as np

from meteocli.data.flags import Flag
from meteocli.qc import qc


def where(result, name="temperature", flag=~Flag.FILLED):
    """The (time, place) positions that carry a flag."""
    return {tuple(at) for at in np.argwhere(result[f"{name}_qc"].values & int(flag)).tolist()}


def run(times, station):
    return {(time, station) for time in times}


def with_variable(data, name, values):
    return data.assign({name: (("time", "station"), np.broadcast_to(values, data.temperature.shape).astype("float32"))})


def is_clean(data, **options):
    result = qc(data, **options)
    return not any(result[f"{name}_qc"].any() for name in data.data_vars)
