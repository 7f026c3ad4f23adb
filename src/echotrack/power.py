"""Linear power from values on any scale."""

import math

import numpy as np

from echotrack.aliases import Array


def write_power(values: Array, scale: str, out: Array, db_per_count: float = 1.0) -> None:
    """Convert "power", "amplitude" or "db" into `out`. Complex values become |z|² on any scale.

    Negative power and amplitude stay negative, for the caller to judge.
    """
    if values.ndim > 1 and abs(values.strides[-1]) > 256:
        values = values.copy(order="K")  # Far-apart columns evict each other from the cache while they are transposed.
    if values.dtype.kind != "c" and scale == "power":
        out[...] = values
        return
    with np.errstate(over="ignore"):
        if values.dtype.kind == "c":
            np.add(np.square(values.real), np.square(values.imag), out=out)
        elif scale == "amplitude":
            np.multiply(values, np.abs(values, dtype=out.dtype), out=out, dtype=out.dtype)
        else:
            np.exp(np.multiply(values, db_per_count * math.log(10) / 10, dtype=out.dtype), out=out)
