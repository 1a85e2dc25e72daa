"""Variables whose values are read, turned and converted only when, and as far as, they are used."""

import numpy as np
import xarray as xr
from xarray.core import indexing


class Lazy(xr.backends.BackendArray):
    """`read` takes an index, a slice or a sorted array for each axis."""

    shape: tuple[int, ...]

    def read(self, key: tuple) -> np.ndarray:
        raise NotImplementedError

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self.read)

    def variable(self, dims: tuple, attrs: dict) -> xr.Variable:
        return xr.Variable(dims, indexing.MemoryCachedArray(indexing.LazilyIndexedArray(self)), attrs)


class Values(Lazy):
    """The values of `stored`, along `dims`."""

    def __init__(self, stored: xr.Variable, dims: tuple) -> None:
        self.stored, self.dims = stored, dims
        self.shape, self.dtype = tuple(stored.sizes[dim] for dim in dims), stored.dtype

    def read(self, key: tuple) -> np.ndarray:
        part = self.stored.isel(dict(zip(self.dims, key, strict=True))).compute()
        # Turning what was read is many times faster than xarray's lazy transpose, which indexes every value.
        return np.asarray(part.transpose(*self.dims, missing_dims="ignore").values, order="C")


class _Scaled(Values):
    def __init__(self, stored: xr.Variable, scale: float, offset: float) -> None:
        super().__init__(stored, stored.dims)
        self.scale, self.offset, self.dtype = scale, offset, np.result_type(stored.dtype, np.float32)

    def read(self, key: tuple) -> np.ndarray:
        return np.asarray(super().read(key) * self.scale + self.offset, self.dtype)


def scaled(array: xr.Variable, scale: float, offset: float = 0) -> xr.Variable:
    """`scale * array + offset`."""
    return _Scaled(array, scale, offset).variable(array.dims, array.attrs)
