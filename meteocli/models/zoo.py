"""Every model, by name."""

from meteocli.errors import UsageError, suggestion
from meteocli.models import options as opt
from meteocli.models.entry import Entry
from meteocli.models.grid.table import GRID_MODELS
from meteocli.models.station.table import STATION_MODELS

_GENERAL_MODELS = (
    Entry(
        "auto",
        "The best forecast without tuning: an ensemble that uses neighbours, and gives a range",
        "auto:Auto",
        "station.neighbour_net:NeighbourNet",
        opt.AutoOptions(),
        takes_guidance=True,
        own_history=True,
    ),
    Entry("persistence", "Repeats the last 24 hours", "baselines:Persistence", needs_training=False),
    Entry("last-value", "Repeats the newest observation", "baselines:LastValue", needs_training=False),
    Entry(
        "chronos",
        "A pretrained model, for sites with too little data to train on",
        "chronos:Chronos",
        options=opt.ChronosOptions(),
        source="Amazon's Chronos-2, from Hugging Face",
        needs_training=False,
    ),
    Entry("climatology", "Each place's mean for the time of day and year", "baselines:Climatology"),
)
ZOO = {entry.name: entry for entry in (*_GENERAL_MODELS, *STATION_MODELS, *GRID_MODELS)}


def find_entry(name: str) -> Entry:
    if name.lower() not in ZOO:
        raise UsageError(f"There is no model '{name}'.", suggestion(name.lower(), ZOO))
    return ZOO[name.lower()]
