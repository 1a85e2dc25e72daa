"""A result that is computed a block at a time, so that it never has to fit in memory."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from meteocli.progress import task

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

    @classmethod
    def of(cls, data: xr.Dataset) -> "Blocks":
        """A finished data set, in blocks of time."""
        dim = "issue_time" if "issue_time" in data.dims else "time"
        arrays = {str(name): array.variable for name, array in data.data_vars.items() if dim in array.dims}
        per_item = max(array.size for array in arrays.values()) // data.sizes[dim]

        def compute(span: slice) -> dict[str, xr.Variable]:
            return {name: array.isel({dim: span}) for name, array in arrays.items()}

        return cls(data.drop_vars(list(arrays)), dim, block_length(per_item), compute)

    def __iter__(self) -> Iterator[tuple[slice, xr.Dataset]]:
        size = self.frame.sizes[self.dim]
        with task(self.title, size) as update:
            for span in spans(size, self.length):
                yield span, self.frame.isel({self.dim: span}).assign(self.compute(span))
                update(span.stop)

    def with_attrs(self, **attrs: str) -> "Blocks":
        return replace(self, frame=self.frame.assign_attrs(attrs))

    def load(self) -> xr.Dataset:
        """The whole result, in memory."""
        arrays: dict[str, xr.Variable] = {}
        for span, block in self:
            for name, part in block.data_vars.items():
                if name in self.frame:
                    continue
                if name not in arrays:
                    shape = [self.frame.sizes[dim] for dim in part.dims]
                    arrays[str(name)] = xr.Variable(part.dims, np.empty(shape, part.dtype), part.attrs)
                arrays[str(name)][{self.dim: span}] = part.values
        return self.frame.assign(arrays)
