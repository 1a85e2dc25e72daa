"""Each station's neighbours, and the groups of places that are checked together so that memory stays bounded."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pandas as pd
import xarray as xr

from meteocli.data.axis import step_of
from meteocli.data.blocks import block_length, spans
from meteocli.data.geo import KM_PER_DEGREE
from meteocli.data.kinds import is_grid, place_dims
from meteocli.data.persistence import steps_per_day
from meteocli.progress import task
from meteocli.workers import workers

NEIGHBOURS = 6
REACH_KM = 300
KM_PER_METRE_UP = 0.1  # a station 500 m higher is as unlike as one 50 km further off


@dataclass(frozen=True)
class Group:
    places: np.ndarray  # the group's own places, then their neighbours from other groups
    own: int
    neighbours: np.ndarray  # `place, rank`: positions in `places`; -1 for none, and for all but the own places


def groups_of(data: xr.Dataset) -> list[Group]:
    count = int(np.prod([data.sizes[dim] for dim in place_dims(data)]))
    points = np.full((count, 4), np.nan) if is_grid(data) else _points(data)
    neighbours = _nearest(points)
    # However short the record, each place has tables as long as a day or a year.
    largest = block_length(max(data.sizes["time"], steps_per_day(step_of(data)), 365))
    with_neighbours = max(4 * largest, 24)
    if neighbours.size:
        # Neighbours from other groups are checked twice, which would be most of the work in a small group.
        largest = max(largest, min(3 * largest, 40))
    groups, points = [], np.nan_to_num(points)
    waiting = deque(_split(np.arange(count), points, -(-count // largest)))
    while waiting:
        own = waiting.popleft()
        places = np.concatenate([own, np.setdiff1d(neighbours[own], np.append(own, -1))])
        if len(places) > with_neighbours:
            waiting += _split(own, points, 2)
            continue
        ranked = np.pad(neighbours[own], ((0, len(places) - len(own)), (0, 0)), constant_values=-1)
        groups.append(Group(places, len(own), pd.Index(places).get_indexer(ranked.ravel()).reshape(ranked.shape)))
    return groups


@contextmanager
def group_reader(
    arrays: Mapping[str, xr.Variable], groups: list[Group]
) -> Iterator[Callable[[int], dict[str, np.ndarray]]]:
    """From a group's number to its values, as `place, time`. Files run along time, so one pass sorts them first."""
    if len(groups) == 1:
        yield lambda number: {name: _by_time(array).T.copy() for name, array in arrays.items()}
        return
    places, times = np.concatenate([group.places for group in groups]), len(next(iter(arrays.values())))
    starts, blocks = np.cumsum([0, *(len(group.places) for group in groups)]), spans(times, block_length(len(places)))

    def sort(span: slice) -> None:
        for variable, array in enumerate(arrays.values()):
            values = _by_time(array[span])
            with (folder / f"{variable}-{span.start}").open("wb") as file:
                file.writelines(values.take(places[start:stop], axis=1).data for start, stop in pairwise(starts))

    def read(number: int) -> dict[str, np.ndarray]:
        start, count = starts[number], starts[number + 1] - starts[number]
        values = {name: np.empty((count, times), np.float32) for name in arrays}
        for (variable, array), span in product(enumerate(values.values()), blocks):
            rows, path = span.stop - span.start, folder / f"{variable}-{span.start}"
            array[:, span] = np.fromfile(path, array.dtype, rows * count, offset=4 * rows * start).reshape(rows, -1).T
        return values

    with workers().folder() as folder:
        with task("Sorting", times) as update:
            for span, _ in zip(blocks, workers().each(sort, blocks), strict=True):
                update(span.stop)
        yield read


def _by_time(array: xr.Variable) -> np.ndarray:
    return array.values.reshape(len(array), -1).astype(np.float32, copy=False)


def _points(data: xr.Dataset) -> np.ndarray:
    """Stations in a space, in km, where a short way means like weather: three axes for the globe, one for height."""
    lat, lon, height = np.radians(data["lat"].values), np.radians(data["lon"].values), data["elevation"].values
    globe = np.degrees(KM_PER_DEGREE) * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    known = np.isfinite(height)
    height = np.where(known, height, np.median(height[known]) if known.any() else 0)
    return np.column_stack([*globe, KM_PER_METRE_UP * height])


def _nearest(points: np.ndarray) -> np.ndarray:
    placed = np.flatnonzero(np.isfinite(points).all(axis=1))
    ranks = min(NEIGHBOURS, max(len(placed) - 1, 0))
    neighbours = np.full((len(points), ranks), -1)
    if ranks:
        from scipy.spatial import KDTree

        found = KDTree(points[placed]).query(points[placed], ranks + 1, distance_upper_bound=REACH_KM)[1]
        # Among stations at one spot, a station need not be its own first match.
        self_last = np.argsort(found == np.arange(len(placed))[:, None], axis=1, kind="stable")
        neighbours[placed] = np.append(placed, -1)[np.take_along_axis(found, self_last, axis=1)[:, :ranks]]
    return neighbours


def _split(places: np.ndarray, points: np.ndarray, parts: int) -> list[np.ndarray]:
    """Compact groups have few neighbours outside them, so each cut is across the widest axis."""
    if parts == 1:
        return [places]
    widest, half = np.ptp(points[places], axis=0).argmax(), parts // 2
    below, above = np.split(places[np.argsort(points[places, widest], kind="stable")], [len(places) * half // parts])
    return _split(below, points, half) + _split(above, points, parts - half)
