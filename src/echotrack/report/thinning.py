"""Ways to show less of something large."""

import math

import numpy as np

from echotrack.aliases import Array, Integers


def evenly(count: int, most: int) -> Integers:
    """Up to `most` indices below `count`, spread evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def stride(count: int, most: int) -> int:
    """The shortest step that leaves at most `most` of `count` items."""
    return max(math.ceil(count / most), 1)


def peaks(values: Array, size: int) -> Array:
    """The greatest of each `size` rows, so that a point target outlives the shrinking. NaN counts only alone."""
    greatest = values[::size].copy()
    for offset in range(1, size):
        rows = values[offset::size]
        np.fmax(greatest[: len(rows)], rows, out=greatest[: len(rows)])
    return greatest
