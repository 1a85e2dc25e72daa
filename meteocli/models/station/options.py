"""The station models' typed options."""

from dataclasses import dataclass
from typing import Any

from meteocli.errors import UsageError
from meteocli.models.options import NetworkOptions, Options, option

FEW_CASES = 50_000


def _switch(about: str) -> Any:
    return option("on", about, among=("on", "off"))


@dataclass(frozen=True)
class LinearOptions(Options):
    penalty: float = option(1e-4, "least ridge penalty for each training case; validation may raise it", 1e-8)
    cases: int = option(200_000, "most training cases to use", 100)


@dataclass(frozen=True)
class ArimaOptions(Options):
    p: int = option(2, "autoregressive order", 0, 30)
    d: int = option(0, "times that the series is differenced", 0, 2)
    q: int = option(1, "moving-average order", 0, 30)
    daily_p: int = option(1, "autoregressive order in whole days, for steps from 1h to 12h", 0, 2)
    cases: int = option(8_000, "most steps of each place to fit on, the newest", 50)


@dataclass(frozen=True)
class StationOptions(NetworkOptions):
    weight_decay: float = option(0.3, f"decoupled weight decay; it falls beyond {FEW_CASES:,} training cases", 0, 100)
    batch: int = option(128, "cases in a step", 2, 1_000_000)
    optimiser: str = option("adamw", "with no weight decay, it is Adam", among=("adamw",))


@dataclass(frozen=True)
class MlpOptions(StationOptions):
    layers: int = option(2, "hidden layers", 1, 32)
    width: int = option(128, "width of the hidden layers", 1, 8192)
    dropout: float = option(0.2, "dropout after each hidden layer", 0, 0.95)


@dataclass(frozen=True)
class RecurrentOptions(StationOptions):
    cell: str = option("lstm", "the recurrent cell", among=("lstm", "gru", "rnn"))
    units: int = option(64, "recurrent units in each direction", 1, 4096)
    layers: int = option(1, "recurrent layers", 1, 16)
    directions: int = option(1, "2 also reads the history backwards", 1, 2)
    filters: int = option(0, "filters of a convolution before the recurrent layers; 0 is none", 0, 4096)
    kernel: int = option(4, "that convolution's kernel, in steps", 1, 512)
    head: int = option(0, "width of a hidden layer after the recurrent layers; 0 is none", 0, 8192)
    dropout: float = option(0.15, "dropout after the recurrent layers", 0, 0.95)


@dataclass(frozen=True)
class ForestOptions(RecurrentOptions):
    inputs: int = option(4, "variables that the forest picks, besides the targets", 0)
    trees: int = option(50, "trees in the forest", 1, 5000)


@dataclass(frozen=True)
class GraphOptions(RecurrentOptions):
    neighbours: int = option(8, "nearest stations that each is joined to", 1, 256)
    graph_width: int = option(48, "width of the graph convolution", 1, 4096)


@dataclass(frozen=True)
class AlstmOptions(StationOptions):
    units: int = option(64, "LSTM units in each branch", 1, 4096)
    activation: str = option("tanh", "inside the cell; relu is several times slower", among=("tanh", "relu"))
    dropout: float = option(0.1, "dropout before each branch's last layer", 0, 0.95)
    attention: str = _switch("attention over the steps; off reads the last step alone")
    chain: str = _switch("each branch reads the forecasts of the targets before it")


@dataclass(frozen=True)
class TransformerOptions(StationOptions):
    width: int = option(32, "width of each step's state; a multiple of heads", 2, 4096)
    heads: int = option(2, "attention heads", 1, 64)
    hidden: int = option(64, "width inside the feed-forward blocks", 1, 16384)
    encoder_layers: int = option(2, "encoder layers", 1, 16)
    dropout: float = option(0.05, "dropout", 0, 0.95)

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise UsageError(f"width cannot be {self.width} with {self.heads} heads.", "Give a multiple of heads.")


@dataclass(frozen=True)
class SparseOptions(TransformerOptions):
    attention: str = option("sparse", "full makes every query active", among=("sparse", "full"))
    factor: int = option(5, "of n queries, factor × ⌈ln n⌉ are active", 1, 1000)
    distil: str = _switch("a convolution and a max-pool halve the encoded steps")


@dataclass(frozen=True)
class InformerOptions(SparseOptions):
    decoder_layers: int = option(1, "decoder layers", 1, 16)


@dataclass(frozen=True)
class FedformerOptions(TransformerOptions):
    decoder_layers: int = option(1, "decoder layers", 1, 16)
    modes: int = option(64, "most frequencies to keep, drawn at random", 1, 1024)
    experts: int = option(2, "moving averages that a trend mixes: of a day, half a day, and so on", 1, 8)


@dataclass(frozen=True)
class AtfsasOptions(SparseOptions):
    renyi_order: float = option(2.0, "order of the divergence that ranks the queries; 1 is Kullback-Leibler", 0.1, 16)
    decomposition: str = option("stl", "what splits season from trend", among=("stl", "moving-average", "none"))
    stl_units: int = option(3, "decomposition units: for a day, half a day, and so on", 1, 8)
    adaptive: str = _switch("each case weights the units for itself; off weights them equally")
    remainder: str = option("keep", "keep passes STL's remainder on with the seasonal part", among=("keep", "drop"))
    trends: str = _switch("the decoder's six trends join the forecast")
    input_trend: str = _switch("the first trend also gets the input's trend and latest levels")
    position_code: str = _switch("sinusoids of each step's position")
    time_code: str = _switch("a learned embedding of each step's time")
    head: int = option(48, "width of the hidden layer that turns a component into a forecast", 1, 4096)
    head_dropout: float = option(0.2, "dropout in that layer", 0, 0.95)
