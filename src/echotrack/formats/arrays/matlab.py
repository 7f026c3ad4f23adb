"""MATLAB files up to version 7.2, which are read whole."""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from echotrack.errors import InputError
from echotrack.formats.arrays.variables import Variable, check_load

_HEADER = 128  # bytes
# A file is a tree of elements, each of which starts with its type and its length.
_MATRIX, _COMPRESSED = 14, 15
_NUMBERS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINERS, _SPARSE = {1, 2, 3, 16, 17}, 5  # Classes of matrix: cells, structs and objects hold other matrices.
_COMPLEX = 0x800


def variables(path: Path) -> dict[str, Variable]:
    check_load(path.stat().st_size)
    data, unpacked = memoryview(path.read_bytes()), io.BytesIO()
    order = "<" if bytes(data[:_HEADER]).endswith(b"IM") else ">"
    unpacked.write(data[:_HEADER])
    for kind, content in _elements(data[_HEADER:], order):
        if kind == _COMPRESSED:
            _, length = struct.unpack(f"{order}II", zlib.decompressobj().decompress(content[:4096], 8))
            check_load(unpacked.tell() + length)
            ((_, content),) = _elements(memoryview(zlib.decompressobj().decompress(content, 8 + length)), order)
        _check_matrix(content, order)
        unpacked.writelines([struct.pack(f"{order}II", _MATRIX, len(content)), content])
    return dict(_flatten("", scipy.io.loadmat(unpacked)))


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    place = 0
    while place < len(data):
        kind, length = struct.unpack_from(f"{order}II", data, place)
        if kind >> 16:  # Up to four bytes share their tag.
            kind, length = kind & 0xFFFF, 0
        if place + 8 + length > len(data):
            raise InputError(
                f"it is cut off or damaged: {length:,} bytes should follow, and {len(data) - place - 8:,} do"
            )
        yield kind, data[place + 8 : place + 8 + length]
        place += 8 + length + (0 if kind == _COMPRESSED else -length % 8)


def _check_matrix(data: memoryview, order: str) -> None:
    """SciPy trusts the types of a matrix's elements, and a wrong one crashes the process."""
    if not data:
        return
    (_, header), *parts = _elements(data, order)
    flags, _ = struct.unpack(f"{order}II", header)
    is_container = flags & 0xFF in _CONTAINERS
    needed = 3 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _COMPLEX)
    for kind, content in parts:
        if kind == _MATRIX and is_container:
            _check_matrix(content, order)
        elif kind not in _NUMBERS or not (is_container or len(parts) == needed):
            raise InputError("it is damaged: a variable is not laid out as MATLAB writes them")


def _flatten(prefix: str, fields: dict[str, Any]) -> Iterator[tuple[str, Variable]]:
    """The arrays, with the fields of a struct named as struct/field."""
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            yield from _flatten(f"{prefix}{name}/", {field: value[field].item() for field in value.dtype.names})
        elif isinstance(value, np.ndarray) and not name.startswith("__"):
            yield prefix + name, Variable.of(value)
