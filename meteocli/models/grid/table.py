"""The models that forecast grids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from meteocli.models.entry import Entry
from meteocli.models.grid import options as opt


@dataclass(frozen=True)
class GridEntry(Entry):
    on_stations: Mapping[str, object] | None = None  # its defaults on station series, if it runs on them


_METHOD = "grid_network:for_places"
_WHOLE_RUN = {"coarsen": 1, "patch": 1, "weight_decay": 0, "patience": 1000, "first_guess": "climate"}
# The ST-IDN paper gives all four recurrent models the same settings.
_RECURRENT_PAPER = {
    "paper": _WHOLE_RUN
    | {"layers": 4, "width": 64, "batch": 8, "learning_rate": 1e-4, "loss": "mae+mse", "sampling": 0.625}
}
_SIMVP_PAPER = {"layers": 8, "width": 256, "expansion": 8, "frame_width": 32, "batch": 16, "learning_rate": 5e-3}
_ON_STATIONS = {"batch": 64, "layers": 1, "width": 32, "patch": 4, "learning_rate": 3e-3}

GRID_MODELS = (
    GridEntry(
        "st-idn",
        "For grids: PredRNN with interaction, layer fusion and a memory of differences",
        _METHOD,
        "grid.st_idn:StIdn",
        opt.StIdnOptions(),
        _RECURRENT_PAPER,
        "Liu, Ren, Zhang, Li, Zhao and Zhang (2023), on gridded ozone, doi:10.14081/j.cnki.hgdxb.2023.03.004",
    ),
    GridEntry(
        "convlstm",
        "For grids or stations: LSTMs whose products are convolutions",
        _METHOD,
        "grid.series:convlstm",
        opt.RecurrentOptions(),
        _RECURRENT_PAPER,
        "Shi and others (2015), Convolutional LSTM network",
        on_stations=_ON_STATIONS,
    ),
    GridEntry(
        "predrnn",
        "For grids or stations: ConvLSTM with a second memory that climbs the layers",
        _METHOD,
        "grid.series:predrnn",
        opt.RecurrentOptions(),
        _RECURRENT_PAPER,
        "Wang and others (2017), PredRNN",
        on_stations=_ON_STATIONS,
    ),
    GridEntry(
        "mim",
        "For grids: PredRNN with memories of what changes and what stays",
        _METHOD,
        "grid.mim:Mim",
        opt.RecurrentOptions(),
        _RECURRENT_PAPER,
        "Wang and others (2019), Memory in memory",
    ),
    GridEntry(
        "simvp",
        "For grids: convolutions alone, with no recurrence",
        _METHOD,
        "grid.simvp:SimVp",
        opt.SimVpOptions(),
        {"paper": _WHOLE_RUN | _SIMVP_PAPER | {"loss": "mse"}},
        "Tan, Gao, Li and Li (2022), SimVP: towards simple yet powerful spatiotemporal predictive learning",
    ),
)
_WINNER = next(entry for entry in GRID_MODELS if entry.name == "simvp")
AUTO_ON_GRIDS = replace(_WINNER, options=_WINNER.configured(None, {"refit": "on", "ranges": "on"}), presets={})
