"""A result that is computed a block at a time, so that it never has to fit in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from meteocli.progress import task
from meteocli.workers import Result, Workers, workers

BLOCK_VALUES = 4_000_000


def block_length(values_per_item: int) -> int:
    """How many times, or stations, make a block."""
    return max(1, BLOCK_VALUES // max(1, values_per_item))


def spans(size: int, length: int) -> list[slice]:
    return [slice(start, min(start + length, size)) for start in range(0, size, length)]


@dataclass(frozen=True)
class Blocks:
    """`frame` has the whole result's coordinates and attributes; `compute` gives its variables for a span of `dim`.

    `compute` depends on nothing but its span, and returns the same variables each time, all along `dim`.
    """

    frame: xr.Dataset
    dim: str
    length: int
    compute: Callable[[slice], Mapping[str, xr.Variable]]
    title: str = "Writing"
    is_computed: bool = True  # and not merely copied, which would gain nothing from a cluster

    @classmethod
    def of(cls, data: xr.Dataset) -> "Blocks":
        """A finished data set, in blocks of time."""
        dim = "issue_time" if "issue_time" in data.dims else "time"
        arrays = {str(name): array.variable for name, array in data.data_vars.items() if dim in array.dims}
        per_item = max(array.size for array in arrays.values()) // data.sizes[dim]

        def compute(span: slice) -> dict[str, xr.Variable]:
            return {name: array.isel({dim: span}) for name, array in arrays.items()}

        return cls(data.drop_vars(list(arrays)), dim, block_length(per_item), compute, is_computed=False)

    def __iter__(self) -> Iterator[tuple[slice, xr.Dataset]]:
        return self.map(lambda span, block: (span, block), spans(self.frame.sizes[self.dim], self.length))

    def map(self, use: Callable[[slice, xr.Dataset], Result], chosen: Sequence[slice]) -> Iterator[Result]:
        """`use` of each span and its block, in order. It runs where the block is computed."""

        def work(span: slice) -> Result:
            variables = {name: array.compute() for name, array in self.compute(span).items()}
            return use(span, self.frame.isel({self.dim: span}).assign(variables))

        results = (workers() if self.is_computed else Workers()).each(work, chosen)
        with task(self.title, self.frame.sizes[self.dim]) as update:
            for span, result in zip(chosen, results, strict=True):
                yield result
                update(span.stop)

    def sizes_within(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """A block's part of a variable of these `sizes`."""
        return {dim: min(size, self.length) if dim == self.dim else size for dim, size in sizes.items()}

    def with_attrs(self, **attrs: str) -> "Blocks":
        return replace(self, frame=self.frame.assign_attrs(attrs))

    def load(self, allocate: Callable[[tuple[int, ...], DTypeLike], np.ndarray] = np.empty) -> xr.Dataset:
        """The whole result, in memory or wherever `allocate` puts it."""
        arrays: dict[str, xr.Variable] = {}
        for span, block in self:
            for name, part in block.data_vars.items():
                if name in self.frame:
                    continue
                if name not in arrays:
                    shape = tuple(self.frame.sizes[dim] for dim in part.dims)
                    arrays[str(name)] = xr.Variable(part.dims, allocate(shape, part.dtype), part.attrs)
                arrays[str(name)][{self.dim: span}] = part.values
        return self.frame.assign(arrays)
