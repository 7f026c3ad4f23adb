"""A file's coordinates and settings in seconds, metres, hertz and degrees."""

import re

import numpy as np
import xarray as xr

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError
from echotrack.formats.units import (
    ANGLE,
    DECIBEL,
    EPOCH,
    FREQUENCY,
    LENGTH,
    SPEED,
    TIME,
    converted,
    likely_day_count,
    time_unit,
    words,
)

UNITS = {"time": TIME, "doppler": SPEED, "azimuth": ANGLE, "range": LENGTH, "x": LENGTH, "y": LENGTH}


def standard(axis: str, name: str, values: Array, unit: str) -> Floats:
    """The values of the variable `name` along `axis`. Their unit is the one stated, or else the end of the name."""
    if re.search(r" since \d", unit):
        values = xr.decode_cf(xr.Dataset({"time": ("at", values.ravel(), {"units": unit})}))["time"].to_numpy()
    if values.dtype.kind in "mM":
        return np.asarray((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"))
    if values.dtype.kind not in "iuf":
        raise InputError(f"{name} holds {values.dtype.name}, not real numbers")
    numbers = values.astype(np.float64)
    spelling = "".join(words(unit.partition(" since ")[0] or name.rpartition("_")[2]))
    if size := UNITS[axis].get(spelling):
        return converted(numbers, size)
    if unit and spelling not in UNITS[axis]:
        raise InputError(f"{name} is in {unit!r}, which is not a unit that echotrack knows for {axis}")
    largest = np.fmax.reduce(np.abs(numbers), axis=None)
    if axis == "azimuth" and numbers.size > 16 and largest <= 2 * np.pi + 1e-6:
        raise InputError(f"{name} may be in radians. Give it units, or call it azimuth_rad or azimuth_deg")
    if axis == "time" and likely_day_count(numbers):
        raise InputError(f"{name} may count days, not seconds. Call it time_s, or give --frame-period")
    if axis == "time" and largest * time_unit(largest) > EPOCH[1]:
        raise InputError(f"{name} reaches {largest:.3g}, which is not seconds. Give it units, or give --frame-period")
    return converted(numbers, time_unit(largest)) if axis == "time" else numbers


def setting(name: str, values: Array, unit: str) -> Array:
    """The values of a setting that is stored with this unit, or with none."""
    spelling = "".join(words(unit))
    if values.dtype.kind not in "iuf" or spelling in ("", "1"):
        return values
    units = TIME if name.endswith("period") else SPEED if "doppler" in name else LENGTH | ANGLE | FREQUENCY | DECIBEL
    if not (size := units.get(spelling)):
        raise InputError(f"{name} is in {unit!r}, which is not a unit that echotrack knows for it")
    return converted(values, size)
