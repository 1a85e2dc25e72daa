"""The model file: arrays in safetensors, everything else as JSON in its metadata. Nothing is unpickled."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from meteocli.data.files import PathLike, display_name, readable, whole_file
from meteocli.errors import MeteoError
from meteocli.models.options import Options
from meteocli.models.zoo import find_entry

FORMAT_VERSION = 1
_KEY = "meteocli"


@dataclass
class Model:
    """Everything that a forecast needs. `history` and `horizon` count steps; times are UTC, in ISO form."""

    name: str
    options: Options
    targets: list[str]
    variables: list[str]
    units: dict[str, str]
    step: str
    history: int
    horizon: int
    places: dict[str, list[Any]]  # station_id, lat, lon and elevation; or a grid's two axes
    least_history: int = 1  # a forecast is refused from a shorter record
    guidance: list[str] = field(default_factory=list)
    floors: dict[str, float] = field(default_factory=dict)
    split: dict[str, str | None] = field(default_factory=dict)
    scaling: dict[str, list[Any]] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    importances: dict[str, float] = field(default_factory=dict)  # of each candidate input, where a forest chose
    made_by: str = ""
    arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False)


def write_model(model: Model, path: PathLike) -> None:
    described = dataclasses.asdict(dataclasses.replace(model, arrays={}))
    del described["arrays"]
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **described}, allow_nan=False)}
    with whole_file(path) as scratch:
        scratch.write_bytes(save({name: np.asarray(a, order="C") for name, a in model.arrays.items()}, metadata))


def read_model(path: PathLike) -> Model:
    name = display_name(path)
    try:
        with readable(path) as file, safe_open(file, "numpy") as stored:
            described = json.loads((stored.metadata() or {})[_KEY])
            arrays = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
        if described.pop("format_version") > FORMAT_VERSION:
            raise MeteoError(f"{name} was written by a newer meteocli.", "Upgrade meteocli to read it.")
        options = type(find_entry(described["name"]).options)(**described.pop("options"))
        return Model(**described, options=options, arrays=arrays)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MeteoError(
            f"{name} is not a meteocli model file, or is cut short.", "Make one with: meteocli train MODEL IN -o FILE"
        ) from error


def is_model_file(path: PathLike) -> bool:
    """Whether a regular file starts as safetensors does: eight bytes of length, then JSON."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(10)[8:] == b'{"'
