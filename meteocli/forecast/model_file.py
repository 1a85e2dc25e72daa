"""The model file: arrays in safetensors, everything else as JSON in its metadata. Nothing is unpickled."""

import dataclasses
import json
import zlib
from collections.abc import Mapping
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
_KEY, _CHECKSUM = "meteocli", "crc32"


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
    write_arrays(described, model.arrays, path)


def read_model(path: PathLike) -> Model:
    not_one = MeteoError(
        f"{display_name(path)} is not a meteocli model file, or is damaged or cut short.",
        "Make one with: meteocli train MODEL IN -o FILE",
    )
    described, arrays = read_arrays(path, not_one)
    try:
        options = type(find_entry(described["name"]).options)(**described.pop("options"))
        return Model(**described, options=options, arrays=arrays)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise not_one from error


def write_arrays(described: Mapping[str, Any], arrays: Mapping[str, np.ndarray], path: PathLike) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, **described}, allow_nan=False)
    with whole_file(path) as scratch:
        scratch.write_bytes(save(arrays, {_KEY: text, _CHECKSUM: _checksum(text, arrays)}))


def read_arrays(path: PathLike, damaged: MeteoError) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with readable(path) as file, safe_open(file, "numpy") as stored:
            metadata = stored.metadata() or {}
            described = json.loads(metadata[_KEY])
            if (version := described.pop("format_version")) > FORMAT_VERSION:
                raise MeteoError(
                    f"{display_name(path)} was written by a newer meteocli: its format is version {version}, "
                    f"not {FORMAT_VERSION}.",
                    "Upgrade meteocli to read it.",
                )
            arrays = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damaged from error
    if _CHECKSUM in metadata and metadata[_CHECKSUM] != _checksum(metadata[_KEY], arrays):
        raise damaged
    return described, arrays


def _checksum(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    """One wrong bit in a weight would otherwise be a wrong forecast."""
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(array.tobytes(), zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total))
    return f"{total:08x}"


def is_model_file(path: PathLike) -> bool:
    """Whether a regular file starts as safetensors does: eight bytes of length, then JSON."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(10)[8:] == b'{"'
