"""Arrays of raw samples or of frames: .npy, .npz, .mat, HDF5, NetCDF, or NumPy and xarray in memory."""

from pathlib import Path
from typing import Any

import xarray as xr

from echotrack.errors import InputError, damaged, naming
from echotrack.formats.arrays import numpy_files
from echotrack.formats.arrays.assembly import Assembly
from echotrack.formats.arrays.contents import Contents
from echotrack.formats.arrays.variables import Variable
from echotrack.options import FrameOptions
from echotrack.radar.recording import Recording

__all__ = ["read"]


def read(source: Any, options: FrameOptions) -> Recording:
    """The recording in a file, a NumPy array, or an xarray DataArray or Dataset."""
    if not isinstance(source, Path):
        wanted = options.variable
        if isinstance(source, xr.DataArray):
            wanted = str(source.name) if source.name and source.name not in source.coords else "frames"
            source = source.to_dataset(name=wanted)
        with naming("the array"):
            return Assembly(Contents(_in_memory(source), wanted), options, ()).recording()
    with naming(source), damaged("it is cut off or damaged"):
        return Assembly(Contents(_in_file(source), options.variable), options, (source,)).recording()


def _in_file(path: Path) -> dict[str, Variable]:
    """The arrays in a file, which is known by its first bytes and not by its name."""
    with path.open("rb") as file:
        start = file.read(520)
    if start.startswith(b"\x93NUMPY"):
        return numpy_files.npy_variables(path)
    if start.startswith(b"PK"):
        return numpy_files.npz_variables(path)
    if b"\x89HDF" in (start[:4], start[512:516]):  # MATLAB 7.3 puts a header of its own first.
        from echotrack.formats.arrays import hdf5

        return hdf5.variables(path)
    if start.startswith(b"MATLAB"):
        from echotrack.formats.arrays import matlab

        return matlab.variables(path)
    if start.startswith(b"CDF"):
        from echotrack.formats.arrays import netcdf3

        return netcdf3.variables(path)
    raise InputError(
        f"it is not a NumPy, MATLAB, HDF5 or NetCDF file, whatever its name: it starts with {start[:16]!r}"
    )


def _in_memory(source: Any) -> dict[str, Variable]:
    if not isinstance(source, xr.Dataset):
        return {"frames": Variable.of(source)}
    found = {name: Variable.of(value) for name, value in source.attrs.items() if isinstance(value, str | int | float)}
    for name, item in source.variables.items():
        zoned = getattr(source.indexes.get(name, item).dtype, "tz", None)
        values = item.to_index().tz_convert(None) if zoned else item
        found[str(name)] = Variable.of(values, tuple(map(str, item.dims)), item.attrs)
    return found
