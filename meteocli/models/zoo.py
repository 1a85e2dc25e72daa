"""The table of models."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from meteocli.errors import UsageError, suggestion
from meteocli.models import options as opt


@dataclass(frozen=True)
class Entry:
    """`method` names a `forecast.method.Method`, and `network` a class under `meteocli.models`; both load on use."""

    name: str
    summary: str
    method: str
    network: str = ""
    options: opt.Options = field(default_factory=opt.Options)
    presets: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    source: str = ""
    needs_training: bool = True
    takes_guidance: bool = False
    own_history: bool = False  # it looks back as far as it likes, and --history is only the least that it must be given

    def load_method(self) -> Any:
        return pkgutil.resolve_name(f"meteocli.forecast.methods.{self.method}")

    def load_network(self) -> Any:
        return pkgutil.resolve_name(f"meteocli.models.{self.network}")

    def configured(self, preset: str | None, settings: Mapping[str, object]) -> opt.Options:
        if preset is not None and preset not in self.presets:
            remedy = suggestion(preset, self.presets) if self.presets else "It has none."
            raise UsageError(f"{self.name} has no preset '{preset}'.", remedy)
        return opt.configure(self.options, {**self.presets.get(preset or "", {}), **settings})


_TABLE = (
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
    Entry(
        "linear",
        "Ridge regression on the recent past, one for each lead",
        "ridge:Ridge",
        "station.linear:Linear",
        opt.LinearOptions(),
    ),
    Entry(
        "cnn-bilstm",
        "A convolution, then a bidirectional LSTM",
        "network:TrainedNetwork",
        "station.cnn_bilstm:CnnBilstm",
        opt.CnnBilstmOptions(),
        {
            "paper": {
                "filters": 32,
                "units": 32,
                "dropout": 0.5,
                "learning_rate": 1e-4,
                "weight_decay": 0,
                "loss": "mse",
            }
        },
        "Ye, Tang, Yin and Gao (2024), Temperature prediction model based on convolutional neural networks and "
        "bidirectional long short-term memory",
    ),
)
ZOO = {entry.name: entry for entry in _TABLE}


def find_entry(name: str) -> Entry:
    if name.lower() not in ZOO:
        raise UsageError(f"There is no model '{name}'.", suggestion(name.lower(), ZOO))
    return ZOO[name.lower()]
