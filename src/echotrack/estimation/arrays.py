"""The arrays that the compiled loops pass around, and small operations on them.

An equation comes as `Stage.arrays`. An axis of length 1 serves every series, or every step.
"""

import math
from typing import Final

import numpy as np

from echotrack.aliases import Flags, Floats
from echotrack.compiled import inlined
from echotrack.estimation.formulas import wrapped
from echotrack.estimation.sizes import Size
from echotrack.estimation.steps import transform

# Matrices (series, steps, ·, n), offsets (series, steps, ·), noise (series, steps, ·, ·), and which outputs are angles.
# A plain tuple reaches a kernel sooner than a named one.
Arrays = tuple[Floats, Floats, Floats, Flags]
MATRIX: Final = 0
OFFSET: Final = 1
NOISE: Final = 2
ANGLES: Final = 3
# Means, factors, innovations, the factors of their covariances, and NIS, each (series, steps, ...); log-likelihoods.
Record = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


@inlined
def at(array: Floats, series: int, step: int) -> Floats:
    """The part of an array for one series and step."""
    part: Floats = array[np.uintp(series * (array.shape[0] > 1)), np.uintp(step * (array.shape[1] > 1))]
    return part


@inlined
def copy_vector(size: Size, source: Floats, target: Floats) -> None:
    for i in range(len(size)):
        target[i] = source[i]


@inlined
def copy_matrix(rows: Size, columns: Size, source: Floats, target: Floats) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            target[i, j] = source[i, j]


@inlined
def wrap_angles(size: Size, angles: Flags, vector: Floats) -> None:
    for i in range(len(size)):
        if angles[i]:
            vector[i] = wrapped(vector[i])


@inlined
def apply(states: Size, outputs: Size, equation: Arrays, series: int, step: int, x: Floats, value: Floats) -> None:
    """Write matrix · x + offset."""
    transform(outputs, states, at(equation[MATRIX], series, step), x, value)
    offset = at(equation[OFFSET], series, step)
    for i in range(len(outputs)):
        value[i] += offset[i]


@inlined
def innovate(measured: Size, z: Floats, expected: Floats, innovation: Floats) -> bool:
    """Write z − expected, and return whether anything was measured."""
    anything = False
    for i in range(len(measured)):
        innovation[i] = z[i] - expected[i]
        anything |= not math.isnan(z[i])
    return anything
