"""HDF5, and the formats built on it: NetCDF 4 and MATLAB 7.3. Nothing outside the file is ever read."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from echotrack.aliases import Array
from echotrack.formats.arrays.variables import Key, Variable, check_load

_CONVENTIONS = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")  # NetCDF's, for packing


def variables(path: Path) -> dict[str, Variable]:
    found: dict[str, Variable] = {}

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Group):
            found.update({f"{name}/{key}".lstrip("/"): Variable.of(value) for key, value in _attributes(item).items()})
        elif isinstance(item, h5py.Dataset) and _holds_values(name, item):
            found[name] = _variable(path, item)

    with h5py.File(path, "r") as file:
        visit("", file)
        file.visititems(visit)  # It follows no links, whether soft or external.
    return found


def _holds_values(name: str, dataset: h5py.Dataset) -> bool:
    only_a_dimension = "not a netCDF variable" in str(dataset.attrs.get("NAME"))
    elsewhere = dataset.external or dataset.is_virtual
    empty = dataset.shape is None or "MATLAB_empty" in dataset.attrs
    return not (only_a_dimension or elsewhere or empty or name.startswith("#"))


def _attributes(item: h5py.HLObject) -> dict[str, Any]:
    return {key: item.attrs[key] for key in item.attrs if not key.endswith(("_LIST", "_fields"))}


def _variable(path: Path, dataset: h5py.Dataset) -> Variable:
    attrs = _attributes(dataset)
    stated = {key: np.ravel(attrs[key])[0] for key in _CONVENTIONS if key in attrs}
    conventions = {key: value.decode() if isinstance(value, bytes) else value for key, value in stated.items()}
    read = _Dataset(path, dataset.name, conventions, "MATLAB_class" in attrs)
    dtype = read.converted(np.zeros(0, dataset.dtype)).dtype
    if read.from_matlab:
        if attrs["MATLAB_class"] == b"char" and dataset.size < 1000:
            return Variable.of("".join(map(chr, dataset[()].ravel())))
        return Variable(dataset.shape[::-1], dtype, read, chunks=dataset.chunks and dataset.chunks[::-1])
    names = [axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in dataset.dims]
    return Variable(dataset.shape, dtype, read, tuple(names) if all(names) else None, attrs, dataset.chunks)


@dataclass(frozen=True)
class _Dataset:
    path: Path
    name: str
    conventions: dict[str, Any]
    from_matlab: bool  # Then its axes are stored in reverse.

    def __call__(self, key: Key) -> Array:
        with h5py.File(self.path, "r") as file:
            dataset = file[self.name]
            check_load(prod(dataset.chunks or ()) * dataset.dtype.itemsize)
            return self.converted(np.asarray(dataset[key[::-1]]).T if self.from_matlab else np.asarray(dataset[key]))

    def converted(self, values: Array) -> Array:
        if len(values.dtype.names or ()) == 2:  # HDF5 long had no complex type, so files hold pairs.
            real, imaginary = sorted(values.dtype.names or (), key=lambda name: name.lower().startswith(("im", "q")))
            return np.asarray(values[real] + np.complex64(1j) * values[imaginary])
        if not self.conventions or values.dtype.kind not in "iuf":
            return values
        packed = xr.Dataset({"values": ("cell", values.ravel(), self.conventions)})
        return xr.decode_cf(packed)["values"].to_numpy().reshape(values.shape)
