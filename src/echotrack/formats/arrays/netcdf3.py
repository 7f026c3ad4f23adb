"""NetCDF 3, which xarray writes where no library for version 4 is installed."""

from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb

import numpy as np
import xarray as xr

from echotrack.aliases import Array
from echotrack.formats.arrays.variables import Key, Variable


def variables(path: Path) -> dict[str, Variable]:
    with _open(path) as dataset:
        found = {name: Variable.of(value) for name, value in dataset.attrs.items()}
        for name, item in dataset.variables.items():
            dims = tuple(map(str, item.dims))
            found[str(name)] = Variable(item.shape, item.dtype, _Array(path, str(name)), dims, item.attrs)
    return found


def _open(path: Path) -> xr.Dataset:
    try:
        return xr.open_dataset(path, engine="scipy", decode_times=False, decode_timedelta=False, cache=False)
    except Exception as error:
        # These frames keep the file mapped, which locks it on Windows. The arrays must go first, or SciPy warns.
        for frame, _ in list(walk_tb(error.__traceback__))[:0:-1]:
            frame.clear()
        raise


@dataclass(frozen=True)
class _Array:
    path: Path
    name: str

    def __call__(self, key: Key) -> Array:
        with _open(self.path) as dataset:
            return np.array(dataset.variables[self.name][key])
