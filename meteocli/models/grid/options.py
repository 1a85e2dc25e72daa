"""The grid models' typed options."""

from dataclasses import dataclass

from meteocli.errors import UsageError
from meteocli.models.options import NetworkOptions, option

_SWITCH = ("on", "off")


@dataclass(frozen=True)
class GridOptions(NetworkOptions):
    weight_decay: float = option(0.1, "decoupled weight decay", 0, 100)
    batch: int = option(16, "windows in a step", 1, 1_000_000)
    patience: int = option(10, "validations without a gain before stopping", 1)
    loss: str = option("auto", "auto is mae, but mse for rain or one step", among=("auto", "mae", "mse", "mae+mse"))
    patch: int = option(3, "side of the blocks that are folded into channels", 1, 64)
    coarsen: int = option(0, "grids: the network reads means of so many cells a side; 0 chooses", 0, 10_000)
    first_guess: str = option("regression", "grids: what the network corrects", among=("regression", "climate"))
    refit: str = option(
        "off", "grids: fit the climate and first guess again, with the validation period", among=_SWITCH
    )
    ranges: str = option("off", "grids: add p10 and p90, from the validation errors", among=_SWITCH)
    compile: str = option(
        "auto", "grids: torch.compile; auto is for long, large runs on CUDA", among=("auto", *_SWITCH)
    )


@dataclass(frozen=True)
class RecurrentOptions(GridOptions):
    learning_rate: float = option(1e-3, "peak learning rate", 1e-8, 1)
    layers: int = option(2, "stacked cells", 1, 16)
    width: int = option(16, "channels of a hidden state", 1, 1024)
    kernel: int = option(3, "side of the convolutions; odd", 1, 15)
    sampling: float = option(0.0, "grids: the share of the run in which scheduled sampling fades out", 0, 0.9)

    def __post_init__(self) -> None:
        if not self.kernel % 2:
            raise UsageError(f"kernel cannot be {self.kernel}.", "Give an odd number.")


@dataclass(frozen=True)
class StIdnOptions(RecurrentOptions):
    ic: str = option("on", "IC: the input and the hidden state inform each other first", among=_SWITCH)
    ic_rounds: int = option(2, "rounds of IC", 1, 16)
    lf: str = option("on", "LF: the first layer gets every layer's spatial memory", among=_SWITCH)
    dstm: str = option("on", "DSTM: the cells also read the change between frames", among=_SWITCH)


@dataclass(frozen=True)
class SimVpOptions(GridOptions):
    layers: int = option(2, "blocks in the translator", 1, 32)
    width: int = option(32, "channels in the translator", 1, 4096)
    expansion: int = option(2, "how many times wider a block's inner layer is", 1, 16)
    frame_width: int = option(16, "channels of an encoded frame; even", 2, 1024)

    def __post_init__(self) -> None:
        if self.frame_width % 2:
            raise UsageError(f"frame_width cannot be {self.frame_width}.", "Give an even number.")
