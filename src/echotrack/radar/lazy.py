"""Frames too large for memory, whose parts are read when they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from echotrack.aliases import Array

Window = tuple[slice, slice]


def lazy_power(read: Callable[[Window], Array], shape: tuple[int, ...]) -> Any:
    """Data for a DataArray. `read` gives the power in a window of rows and columns, which has a step of 1."""
    return indexing.LazilyIndexedArray(_Windows(read, shape))


@dataclass(eq=False)
class _Windows(BackendArray):
    read: Callable[[Window], Array]
    shape: tuple[int, ...]
    dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._index)

    def _index(self, key: tuple[int | slice, ...]) -> NDArray[np.float32]:
        parts = (part if isinstance(part, slice) else slice(part, part + 1) for part in key)
        rows, columns = (range(*part.indices(size)) for part, size in zip(parts, self.shape, strict=True))
        if rows and columns:
            power = self.read((slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)))
            power = power[:: rows.step, :: columns.step]
        else:
            power = np.empty((len(rows), len(columns)))
        return np.asarray(power[tuple(slice(None) if isinstance(part, slice) else 0 for part in key)], np.float32)
