"""Which files are one forecaster's, and what each forecaster is called."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import time_attrs
from meteocli.data.kinds import conform, is_forecast, is_grid, station_ids
from meteocli.data.names import weather_names
from meteocli.errors import MeteoError, UsageError, listing

log = logging.getLogger(__name__)

Forecasts = Mapping[str, xr.Dataset] | Sequence[xr.Dataset] | xr.Dataset
MAX_FORECASTS = 50


@dataclass(frozen=True)
class Source:
    """One forecaster. Where its parts overlap, the later one's value counts."""

    name: str
    parts: Sequence[xr.Dataset]

    @property
    def files(self) -> str:
        return listing([path.name for path in map(path_of, self.parts) if path.name], 3)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in weather_names(part)))

    def only(self, name: str) -> "Source":
        return Source(self.name, [part for part in self.parts if name in part])

    def axis(self, dim: str) -> pd.Index:
        """Every issue time, lead or station that any part has."""
        labels = pd.Index(np.concatenate([_labels(part, dim) for part in self.parts])).unique()
        return labels if dim == "station" else labels.sort_values()


def path_of(data: xr.Dataset) -> Path:
    return Path(data.encoding.get("source", ""))


def gather(forecasts: Forecasts) -> list[Source]:
    """A mapping's entries as they are named; otherwise the data sets of each model, joined."""
    given = [forecasts] if isinstance(forecasts, xr.Dataset) else forecasts
    if isinstance(given, Mapping):
        sources = [Source(str(name), [_checked(data)]) for name, data in given.items()]
    else:
        groups = _by_model([_checked(data) for data in given])
        sources = [Source(name, parts) for name, parts in zip(_names(groups), groups, strict=True)]
    if not 0 < len(sources) <= MAX_FORECASTS:
        raise UsageError(
            f"{len(sources)} forecasts cannot be compared: it takes from 1 to {MAX_FORECASTS}.",
            "Files count as one forecast when they have the same 'model' attribute.",
        )
    for source in sources:
        if len(source.parts) > 1:
            log.info("Joined %d files as %s: %s.", len(source.parts), source.name, source.files)
    return sources


def _checked(data: xr.Dataset) -> xr.Dataset:
    forecast = conform(data)
    if not is_forecast(forecast):
        raise MeteoError(
            f"{path_of(data).name or 'A data set'} holds observations, not forecasts.",
            "Observations go after --obs. To read a table as forecasts: meteocli ingest FILE --lead 1d",
        )
    for dim in ("issue_time", "lead"):
        if not forecast.indexes[dim].is_unique:
            forecast = forecast.drop_duplicates(dim, keep="last")
    forecast.encoding = data.encoding
    return forecast


def _labels(data: xr.Dataset, dim: str) -> np.ndarray:
    return np.array(station_ids(data)) if dim == "station" else data[dim].values


def _by_model(forecasts: Sequence[xr.Dataset]) -> list[list[xr.Dataset]]:
    models: dict[object, list[xr.Dataset]] = {}
    for position, data in enumerate(forecasts):
        model = data.attrs.get("model_id") or data.attrs.get("model")
        grid = is_grid(data) and (data["lat"].values.tobytes(), data["lon"].values.tobytes())
        models.setdefault((str(model), grid, *time_attrs(data).values()) if model else position, []).append(data)
    groups = [group for parts in models.values() for group in ([[p] for p in parts] if _rivals(parts) else [parts])]
    order = {id(data): position for position, data in enumerate(forecasts)}
    return sorted(groups, key=lambda group: order[id(group[0])])


def _rivals(parts: Sequence[xr.Dataset]) -> bool:
    """Whether files that claim one model are versions of the same forecasts, such as before and after a correction."""
    names = sorted(set.intersection(*(set(weather_names(part)) for part in parts)))
    if len(parts) == 1 or not names:
        return False
    dims = ("issue_time", "lead") if is_grid(parts[0]) else ("issue_time", "lead", "station")
    shared = {dim: reduce(np.intersect1d, [_labels(part, dim) for part in parts]) for dim in dims}
    overlap = np.prod([len(labels) for labels in shared.values()])
    sizes = [np.prod([part.sizes[dim] for dim in dims]) for part in parts]
    # Files that surely come from one model may differ where they meet: observations get revised.
    seam = min(sizes) / 2 if "model_id" in parts[0].attrs else 0
    if overlap <= seam or overlap == max(sizes):
        return bool(overlap == max(sizes))
    shared["issue_time"] = shared["issue_time"][:: max(1, len(shared["issue_time"]) // 4)]
    first, *others = (
        part[names[0]].isel({dim: pd.Index(_labels(part, dim)).get_indexer(shared[dim]) for dim in dims}).values
        for part in parts
    )
    return not all(np.allclose(first, other, atol=1e-3, equal_nan=True) for other in others)


def _names(groups: Sequence[Sequence[xr.Dataset]]) -> list[str]:
    """The model's name, with as much of the file's as it takes to tell forecasts apart."""

    def candidates(position: int, data: xr.Dataset) -> list[str]:
        model, path = str(data.attrs.get("model", "")), path_of(data)
        labels = [label for label in (path.stem, f"{path.parent.name}/{path.stem}") if path.name]
        named = [model, *(f"{model} ({label})" for label in labels)] if model else labels or ["forecast"]
        return [*named, f"{named[0]} #{position + 1}"]

    choices = [candidates(position, group[0]) for position, group in enumerate(groups)]
    uses = Counter(name for names in choices for name in names)
    return [next((name for name in names if uses[name] == 1), names[-1]) for names in choices]
