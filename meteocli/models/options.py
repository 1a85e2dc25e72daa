"""Each model's typed options, and their parsing from `--preset` and `--set`."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from meteocli.errors import UsageError, suggestion

_Default = TypeVar("_Default")


def option(default: _Default, about: str, low: float = 0, high: float = math.inf, among: tuple[str, ...] = ()) -> Any:
    return dataclasses.field(default=default, metadata={"about": about, "range": (low, high), "among": among})


@dataclass(frozen=True)
class Options:
    """A model with nothing to set."""


@dataclass(frozen=True)
class ChronosOptions(Options):
    weights: str = option("amazon/chronos-2", "a model on Hugging Face, or a folder that holds one")
    context: int = option(1024, "most steps to look back", 8, 8192)


@dataclass(frozen=True)
class LoopOptions(Options):
    """What the training loop needs to know."""

    learning_rate: float = option(3e-3, "peak learning rate", 1e-8, 1)
    weight_decay: float = option(0.05, "decoupled weight decay", 0, 100)
    batch: int = option(256, "cases in a step", 2, 1_000_000)
    patience: int = option(8, "validations without a gain before stopping", 1)
    optimiser: str = option("adamw", "muon orthogonalises the updates of hidden layers", among=("adamw", "muon"))
    averaging: float = option(0.12, "the last share of the run over which weights are averaged", 0.001, 1)


@dataclass(frozen=True)
class NetworkOptions(LoopOptions):
    loss: str = option("auto", "auto is mse for rain and one step ahead, else mae", among=("auto", "mae", "mse"))


@dataclass(frozen=True)
class AutoOptions(LoopOptions):
    learning_rate: float = option(4e-3, "peak learning rate", 1e-8, 1)
    weight_decay: float = option(0.1, "decoupled weight decay", 0, 100)
    batch: int = option(512, "station forecasts in a step, for each member", 2, 1_000_000)
    patience: int = option(5, "validations without a gain before stopping", 1)
    optimiser: str = option("auto", "auto is adamw, or muon for a large record", among=("auto", "adamw", "muon"))
    averaging: float = option(0.25, "the last share of the run over which weights are averaged", 0.001, 1)
    members: int = option(0, "networks in the ensemble; 0 is 8, or 4 for a large record", 0, 64)
    width: int = option(128, "width of the hidden layers; a multiple of 4", 8, 4096)
    layers: int = option(3, "hidden blocks, each with an exchange between neighbours", 1, 16)
    lead_width: int = option(32, "width of the layers that decode a lead", 2, 1024)
    dropout: float = option(0.1, "dropout in the hidden blocks", 0, 0.95)

    def __post_init__(self) -> None:
        if self.width % 4:
            raise UsageError(f"width cannot be {self.width}.", "Give a multiple of 4.")
        if self.members == 1:
            raise UsageError("members cannot be 1.", "Give at least 2: one validates, and the others refit.")


def configure(options: Options, settings: Mapping[str, object]) -> Options:
    """`options` with `settings`, which may be text, checked and applied."""
    fields = {field.name: field for field in dataclasses.fields(options)}
    changes: dict[str, Any] = {}
    for typed, value in settings.items():
        key = typed.replace("-", "_")
        if key not in fields:
            raise UsageError(
                f"This model has no option '{typed}'.", suggestion(key, fields) if fields else "It has none."
            )
        changes[key] = _parse(fields[key], value)
    return dataclasses.replace(options, **changes)


def _parse(field: dataclasses.Field[Any], value: object) -> object:
    text, (low, high) = str(value).strip().lower(), field.metadata["range"]
    if field.type is str and not field.metadata["among"]:
        return str(value)
    if field.type is str:
        if text not in field.metadata["among"]:
            raise UsageError(f"{field.name} cannot be '{value}'.", suggestion(text, field.metadata["among"]))
        return text
    try:
        number = int(text) if field.type is int else float(text)
    except ValueError:
        number = math.nan
    if not (low <= number <= high and math.isfinite(number)):
        kind = "a whole number" if field.type is int else "a number"
        limit = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{field.name} cannot be '{value}'.", f"Give {kind} {limit}.")
    return number
