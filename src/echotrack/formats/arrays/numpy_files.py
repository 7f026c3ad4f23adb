"""NumPy's .npy and .npz. Neither is ever unpickled."""

import struct
import threading
import zipfile
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.lib import format as npy

from echotrack.aliases import Array
from echotrack.errors import InputError
from echotrack.formats.arrays.variables import Key, Variable, check_load

_MOST_MAPPED = 64 << 20  # bytes
_unpacking = threading.Lock()


def npy_variables(path: Path) -> dict[str, Variable]:
    with path.open("rb") as file:
        shape, order, dtype = _header(file, path.stat().st_size)
        if dtype.hasobject:
            raise InputError("it holds pickled Python objects, which are never loaded. Save a plain array")
        return {path.stem: Variable(shape, dtype, _Mapped(path, file.tell(), shape, order, dtype))}


def npz_variables(path: Path) -> dict[str, Variable]:
    variables = {}
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            with archive.open(member) as content:
                shape, order, dtype = _header(content, member.file_size)
                header_size = content.tell()
            name = member.filename.removesuffix(".npy")
            if member.compress_type == zipfile.ZIP_STORED and not dtype.hasobject:
                # The bytes follow a local header of 30 bytes, which ends in the lengths of two more fields.
                file.seek(member.header_offset + 26)
                start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4))) + header_size
                variables[name] = Variable(shape, dtype, _Mapped(path, start, shape, order, dtype))
            else:
                variables[name] = Variable(shape, dtype, _Compressed(path, member))
    return variables


def _header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], Literal["C", "F"], np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    needed, held = prod(shape) * dtype.itemsize, size - file.tell()
    if min(shape, default=0) < 0 or (held < needed and not dtype.hasobject):
        raise InputError(f"it is cut off: an array shaped {shape} needs {needed:,} bytes, and there are {held:,}")
    return shape, "F" if fortran else "C", dtype


@dataclass(frozen=True)
class _Mapped:
    """Maps the file for one read only, since mapped pages count as memory in use until they are let go."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype[Any]

    def __call__(self, key: Key) -> Array:
        with self.path.open("rb") as file:
            mapped = partial(np.memmap, file, self.dtype, "r", self.offset, self.shape, self.order)
            part = mapped()[key]
            low, high = np.lib.array_utils.byte_bounds(part)
            if high - low <= _MOST_MAPPED:
                return np.array(part)
            # The part is scattered through the file, so let go of the pages now and then.
            turn = slice(None, None, 1 if self.order == "C" else -1)
            values = np.empty(part.shape, self.dtype, self.order)
            step = max(_MOST_MAPPED // max(part.strides[turn][0], 1), 1)
            for start in range(0, part.shape[turn][0], step):
                piece = (slice(start, start + step), ...)[turn]
                values[piece] = mapped()[key][piece]
            return values


@dataclass
class _Compressed:
    """Unpacked whole on first use, since a zip member cannot be entered midway."""

    path: Path
    member: zipfile.ZipInfo
    values: Array | None = None

    def __call__(self, key: Key) -> Array:
        with _unpacking:
            if self.values is None:
                check_load(self.member.file_size)
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as content:
                    self.values = npy.read_array(content, allow_pickle=False)
        return np.asarray(self.values[key])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.member)
