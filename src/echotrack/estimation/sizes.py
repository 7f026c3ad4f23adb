"""Sizes that the compiler knows.

Numba unrolls a small matrix loop only if its length is a constant. A tuple's length is part of its type, so kernels
take each size as a tuple of that length, and stay cacheable.
"""

from collections.abc import Sized
from functools import cache

import numpy as np

Size = Sized

LONG_JOB = 1000
LARGEST_FIXED = 16


@cache
def flexible(length: int) -> Size:
    """A size that the compiler does not know, so that one compilation serves all lengths."""
    return np.empty(length, np.uint8)


@cache
def fixed(length: int) -> Size:
    """A size that the compiler knows, unless it is too large to gain from that."""
    return (0,) * length if length <= LARGEST_FIXED else flexible(length)


def suited(length: int, steps: int) -> Size:
    """The size for a job of so many steps. A short job is not worth a compilation of its own."""
    return fixed(length) if steps >= LONG_JOB else flexible(length)
