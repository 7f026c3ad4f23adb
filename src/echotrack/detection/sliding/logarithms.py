"""The two ends of the sliding geometric mean.

Whole octaves and the rest of each logarithm are summed apart. So a gain that is a power of two changes no rounding, and
float32 keeps its precision at any power. The series stand in for log and exp, which Numba does not vectorise.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64 as unsigned

from echotrack.aliases import Array
from echotrack.compiled import kernel

_FRACTION_BITS, _BIAS = 52, 1023
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Coefficients, highest first, for each size of float: log2((1 + s)/(1 - s))/s in s², and 2^t in t.
LOG_SERIES = {size: tuple(2 / math.log(2) / (2 * k + 1) for k in range(n))[::-1] for size, n in ((4, 4), (8, 10))}
EXP_SERIES = {
    size: tuple(math.log(2) ** k / math.factorial(k) for k in range(n))[::-1] for size, n in ((4, 8), (8, 13))
}


@kernel
def split_log(cells: Array, series: tuple[float, ...], octaves: Array, rest: Array) -> None:
    """log2 of positive cells, as a whole number and a rest within ±½. NaN gives zeros; infinity stays in the rest."""
    for i in range(unsigned(len(cells))):
        cell = np.float64(cells[i])
        bits = np.float64(cell).view(np.int64)
        whole = bits - _ROOT_HALF_BITS >> _FRACTION_BITS
        near_one = np.int64(bits - (whole << _FRACTION_BITS)).view(np.float64)
        s = (near_one - 1) / (near_one + 1)
        octaves[i] = np.int32(whole) if cell < np.inf else np.int32(0)
        rest[i] = s * _polynomial(series, s * s) if cell < np.inf else (cell if cell == cell else 0.0)


@kernel
def join_mean(octaves: Array, rest: Array, count: Array, series: tuple[float, ...], out: Array) -> None:
    """2^((octaves + rest)/count)."""
    for i in range(unsigned(len(out))):
        n = np.float64(count[i])
        share = 1 / n
        whole = np.floor((np.float64(octaves[i]) + 0.5) * share)
        t = (octaves[i] - whole * n + rest[i]) * share
        nearest = np.rint(t)
        # Adding 2^52 leaves a whole number in the low bits.
        exponent = np.float64(whole + nearest + (_BIAS + 2.0**_FRACTION_BITS)).view(np.int64)
        mean = np.int64(exponent << _FRACTION_BITS).view(np.float64) * _polynomial(series, t - nearest)
        out[i] = mean if t < np.inf else t


@kernel(inline="always")
def _polynomial(series: tuple[float, ...], x: Any) -> Any:
    value = series[0]
    for coefficient in series[1:]:
        value = value * x + coefficient
    return value
