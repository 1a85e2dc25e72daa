"""The station models' typed options."""

from dataclasses import dataclass

from meteocli.models.options import NetworkOptions, Options, option


@dataclass(frozen=True)
class LinearOptions(Options):
    penalty: float = option(1e-4, "ridge penalty, for each training case, on standardised inputs", 1e-8)
    cases: int = option(200_000, "most training cases to use", 100)


@dataclass(frozen=True)
class CnnBilstmOptions(NetworkOptions):
    filters: int = option(64, "convolution filters", 1, 4096)
    kernel: int = option(4, "convolution kernel, in steps", 1, 512)
    units: int = option(64, "LSTM units in each direction", 1, 4096)
    dropout: float = option(0.1, "dropout before the last layer", 0, 0.95)
