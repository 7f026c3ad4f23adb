"""MATLAB files up to version 7.2, which are read whole."""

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
_COMPRESSED = 15  # The type of an element that holds another, deflated.


def variables(path: Path) -> dict[str, Variable]:
    check_load(_unpacked_size(path))
    return dict(_flatten("", scipy.io.loadmat(path, appendmat=False)))


def _unpacked_size(path: Path) -> int:
    """The bytes in all the file's elements, each of which starts with its type and its length."""
    total, size = 0, path.stat().st_size
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_HEADER).endswith(b"IM") else ">II")
        while start := file.read(tag.size):
            kind, length = tag.unpack(start)
            end = file.tell() + length
            if end > size:
                raise InputError(f"it is cut off: a variable goes on to byte {end:,}, and there are {size:,}.")
            if kind == _COMPRESSED:
                _, length = tag.unpack(zlib.decompressobj().decompress(file.read(min(length, 4096)), tag.size))
            total += length
            file.seek(end)
    return total


def _flatten(prefix: str, fields: dict[str, Any]) -> Iterator[tuple[str, Variable]]:
    """The arrays, with the fields of a struct named as struct/field."""
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            yield from _flatten(f"{prefix}{name}/", {field: value[field].item() for field in value.dtype.names})
        elif isinstance(value, np.ndarray) and not name.startswith("__"):
            yield prefix + name, Variable.of(value)
