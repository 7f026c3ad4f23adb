"""The arrays that users give: checked, as power, and back on their own scale."""

import math
from typing import Any

import numpy as np

from echotrack.aliases import Array
from echotrack.errors import InputError
from echotrack.power import write_power

SCALES = ("power", "amplitude", "db")
MOST_CELLS = 2**33
NEGATIVE = 'power and amplitude cannot be negative. If the values are decibels, give scale="db"'


def as_array(values: Any) -> Any:
    """Something with a shape and a dtype that can be sliced. An array that is read lazily stays so."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.result_type(values.dtype, precision(values.dtype))), np.nan)
    elif isinstance(values, np.ndarray) or hasattr(values, "iloc") or not hasattr(values, "shape"):
        try:
            values = np.asarray(values)
        except (TypeError, ValueError) as error:
            raise InputError(f"the input is not one array of numbers: {error}") from error
    if math.isnan(sum(values.shape)):
        raise InputError("the sizes of this Dask array's chunks are not known: call its compute_chunk_sizes() first")
    precision(values.dtype)
    return values


def as_frames(frames: Any) -> Any:
    """A list of arrays stays a list, since they may differ in size. A list of numbers is one array."""
    if isinstance(frames, list | tuple) and all(getattr(frame, "shape", ()) for frame in frames):
        return [as_array(frame) for frame in frames]
    return as_array(frames)


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_CELLS:
        raise InputError(f"an array of shape {shape} has more than {MOST_CELLS:,} cells: give it as a Dask array")


def precision(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The floats to work in: float32 for floats that are no wider, and otherwise float64."""
    if dtype.kind not in "iufc":
        raise InputError(f"the input must be an array of real or complex numbers, not of {dtype}")
    return np.dtype(np.float32 if dtype.char in "efF" else np.float64)


def to_power(values: Any, scale: str) -> Array:
    """A new array of the values as power, which has been checked."""
    values = np.asarray(as_array(values))
    power = np.empty(values.shape, precision(values.dtype))
    write_power(values, scale, power)
    if (power < 0).any():
        raise InputError(NEGATIVE)
    return power


def threshold_on_scale(threshold: Array, scale: str, values: Array, mask: Array) -> Array:
    """A threshold of power on the scale of the values, rounded so that just those in the mask exceed it."""
    with np.errstate(divide="ignore"):
        converted = np.sqrt(threshold) if scale == "amplitude" else 10 * np.log10(threshold)
    if values.dtype.kind != "c" and (wrong := (values > converted) != mask).any():
        ties = values[wrong].astype(converted.dtype)
        converted[wrong] = np.where(mask[wrong], np.nextafter(ties, -np.inf), ties)
    return np.asarray(converted)
