"""One view of the named arrays in any container."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Self

import numpy as np

from echotrack.aliases import Array
from echotrack.errors import InputError

Key = tuple[slice, ...]

LARGEST_LOAD = 2 << 30  # bytes, of an array that cannot be read in parts


@dataclass(frozen=True)
class Variable:
    """An array that is read on demand.

    Attributes:
        read: Gives the part under a tuple of slices. It can be pickled, and holds no open file.
        dims: The names that the file has for the axes, if it names them all.
        chunks: The shape of the pieces that it is stored in, if each must be unpacked whole.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Key], Array]
    dims: tuple[str, ...] | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)
    chunks: tuple[int, ...] | None = None

    @classmethod
    def of(cls, values: Any, dims: tuple[str, ...] | None = None, attrs: Mapping[str, Any] | None = None) -> Self:
        """An array in memory, or a lazy one from xarray."""
        values = values if hasattr(values, "dims") else np.asanyarray(values)
        chunks = tuple(map(max, getattr(values, "chunks", None) or ())) or None
        return cls(values.shape, values.dtype, _InMemory(values), dims, attrs or {}, chunks)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def values(self) -> Array:
        check_load(self.size * self.dtype.itemsize)
        return self.read((slice(None),) * len(self.shape))

    def paired(self, axis: int) -> Self:
        """Complex numbers from the real and imaginary parts along an axis, which is left with a length of 1."""
        shape = tuple(1 if place == axis else size for place, size in enumerate(self.shape))
        return replace(self, shape=shape, dtype=np.dtype(np.complex64), read=_Paired(self.read, axis))

    def __str__(self) -> str:
        sizes = (
            [f"{name} {size}" for name, size in zip(self.dims, self.shape, strict=True)] if self.dims else self.shape
        )
        return f"{' × '.join(map(str, sizes)) or 'one'} {self.dtype.name}"


@dataclass(frozen=True)
class _InMemory:
    values: Any

    def __call__(self, key: Key) -> Array:
        part = self.values[key]
        if isinstance(part, np.ma.MaskedArray):
            return np.asarray(np.where(part.mask, np.float32("nan"), part.data))
        return np.asarray(part)


@dataclass(frozen=True)
class _Paired:
    read: Callable[[Key], Array]
    axis: int

    def __call__(self, key: Key) -> Array:
        real, imaginary = np.split(self.read(key), 2, self.axis)
        return np.asarray(real + np.complex64(1j) * imaginary, np.complex64)


def check_load(size: int) -> None:
    if size > LARGEST_LOAD:
        raise InputError(
            f"it needs {size / 2**30:,.1f} GiB unpacked at once, and the limit is {LARGEST_LOAD >> 30} GiB. "
            "Save it as .npy, as .npz without compression, or as HDF5 or MATLAB 7.3 in small chunks"
        )
