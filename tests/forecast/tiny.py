"""Models small enough to train in a moment."""

from meteocli.forecast import train
from meteocli.models.grid.table import GRID_MODELS
from meteocli.models.station.table import STATION_MODELS
from meteocli.models.zoo import ZOO

SETTINGS = {
    "auto": {"members": 2, "width": 32, "layers": 1, "lead_width": 8, "batch": 96, "learning_rate": 0.01},
}
# For the station networks, by the options that they have.
_SMALL = {"units": 12, "width": 16, "hidden": 16, "head": 16, "filters": 12, "graph_width": 12, "trees": 5}
_SMALL |= {"heads": 1, "encoder_layers": 1, "stl_units": 2, "factor": 2, "batch": 32, "learning_rate": 0.01}
SETTINGS |= {
    entry.name: {key: value for key, value in _SMALL.items() if getattr(entry.options, key, 0)}
    for entry in STATION_MODELS
}
SETTINGS |= {entry.name: {"layers": 1, "width": 8, "batch": 16, "learning_rate": 0.02} for entry in GRID_MODELS}
ON_GRIDS = [entry.name for entry in GRID_MODELS]
ON_STATIONS = [name for name in ZOO if getattr(ZOO[name], "on_stations", True)]
OFFLINE = [name for name in ON_STATIONS if name != "chronos"]
NETWORKS = [name for name in ON_STATIONS if ZOO[name].network]


def tiny(name, data, **options):
    settings = SETTINGS.get(name, {}) | options.pop("settings", {})
    defaults = {"steps": 20 if name in ON_GRIDS else 120} | (
        {} if "from_model" in options else {"history": "12h", "horizon": "6h"}
    )
    return train(name, data, settings=settings, **defaults | options)


def truth_for(forecast, data, name="temperature"):
    """What came, laid out like the forecast."""
    return (
        data[name]
        .reindex(time=sorted(set((forecast.issue_time + forecast.lead).values.ravel())))
        .sel(time=forecast.issue_time + forecast.lead)
    )


def mae(forecast, data, name="temperature"):
    return float(abs(forecast[name] - truth_for(forecast, data, name)).mean())
