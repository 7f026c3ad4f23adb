"""Coordinates in seconds, metres, metres a second and degrees."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from echotrack.errors import InputError
from echotrack.geometry import Floats

_LENGTHS = {"m metre meter": 1.0, "km kilometre kilometer": 1e3, "cm": 1e-2, "mm": 1e-3, "nmi": 1852.0, "ft": 0.3048}
# For each axis, the spellings of its units and their sizes.
_UNITS = {
    "time": {"s sec second": 1.0, "ms millisecond": 1e-3, "us µs microsecond": 1e-6, "ns nanosecond": 1e-9},
    "doppler": {"m/s mps ms-1": 1.0, "km/h kmh kph": 1 / 3.6, "kn kt knot": 1852 / 3600},
    "azimuth": {"deg degree °": 1.0, "rad radian": 180 / np.pi},
    "range": _LENGTHS,
    "x": _LENGTHS,
    "y": _LENGTHS,
}


def standard(axis: str, name: str, values: NDArray[Any], unit: str) -> Floats:
    """The values of the variable `name` along `axis`. Their unit is the one stated, or else the end of the name."""
    if " since " in unit:
        values = xr.decode_cf(xr.Dataset({"time": ("at", values.ravel(), {"units": unit})}))["time"].to_numpy()
    if values.dtype.kind in "mM":
        return np.asarray((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"))
    if values.dtype.kind not in "iuf":
        raise InputError(f"{name} holds {values.dtype.name}, not real numbers.")
    numbers = values.astype(np.float64)
    spelling = (unit or name.rpartition("_")[2]).lower().replace(" ", "")
    for spellings, size in _UNITS[axis].items():
        if any(spelling == word or (len(word) > 2 and spelling == f"{word}s") for word in spellings.split()):
            return numbers * size
    if unit:
        known = ", ".join(spellings.split()[0] for spellings in _UNITS[axis])
        raise InputError(f"{name} is in {unit!r}, and must be in one of {known}.")

    largest = np.fmax.reduce(np.abs(numbers), axis=None)
    if axis == "azimuth" and numbers.size > 16 and largest <= 2 * np.pi + 1e-6:
        raise InputError(f"{name} may be in radians. Give it units, or call it azimuth_rad or azimuth_deg.")
    if axis == "time" and largest > 1e11:
        for per_second in (1e3, 1e6, 1e9):
            if 6e8 < largest / per_second < 4e9:  # Since 1970, which puts it between 1989 and 2096.
                return numbers / per_second
        raise InputError(f"{name} reaches {largest:.3g}, which is not seconds. Give it units, or give --frame-period.")
    return numbers
