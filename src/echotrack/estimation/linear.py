"""Compiled loops for linear equations: whole series, single steps and the smoother."""

import math

import numpy as np

from echotrack.aliases import Flags, Floats
from echotrack.compiled import arithmetic, inlined, kernel
from echotrack.estimation.arrays import (
    ANGLES,
    MATRIX,
    NOISE,
    OFFSET,
    Arrays,
    Record,
    apply,
    at,
    copy_matrix,
    copy_vector,
    innovate,
    wrap_angles,
)
from echotrack.estimation.factors import distance_squared, factorize, log_peak
from echotrack.estimation.formulas import wrapped
from echotrack.estimation.memory import borrowed, scratch
from echotrack.estimation.sizes import Size
from echotrack.estimation.steps import condition, correct, propagate, retrodict, revise, transform

# A factor that changes by less than this share in a step has reached its steady state.
SETTLED = 1e-14
# Series that share their covariances go through the steps in groups, so that the processor can overlap their work.
TOGETHER = 128


@inlined
def _settled(size: Size, factor: Floats, other: Floats) -> bool:
    for i in range(len(size)):
        for j in range(i, len(size)):
            change = abs(factor[i, j] - other[i, j]) / SETTLED
            if not (change <= abs(factor[i, j]) or (j > i and change**2 * factor[j, j] <= factor[i, i])):
                return False
    return True


@inlined
def _is_constant(equation: Arrays) -> bool:
    return bool(equation[MATRIX].shape[1] == equation[NOISE].shape[1] == 1)


@inlined
def _same_gaps(measured: Size, z: Floats, other: Floats) -> bool:
    same = True
    for i in range(len(measured)):
        same &= math.isnan(z[i]) == math.isnan(other[i])
    return same


@inlined
def _filter_factors(
    states: Size, measured: Size, motion: Arrays, sensor: Arrays, s: int, z: Floats, P0: Floats, out: tuple[Floats, ...]
) -> float:
    """Write one series' factors, spreads and gains, and return the part of its log-likelihood that they decide."""
    n, m, (factors, spreads, gains) = len(states), len(measured), out
    constant = _is_constant(motion) and _is_constant(sensor)
    factor, gain, spread = scratch((n, n)), scratch((m, n)), scratch((m, m))
    factorize(states, P0, factor)
    settled, peak, total = False, 0.0, 0.0
    for k in range(len(z)):
        repeats = constant and k > 0 and _same_gaps(measured, z[k], z[k - 1])
        if not (settled and repeats):
            if k > 0:
                propagate(states, factor, at(motion[MATRIX], s, k - 1), at(motion[NOISE], s, k - 1))
            condition(states, measured, factor, at(sensor[MATRIX], s, k), at(sensor[NOISE], s, k), z[k], gain, spread)
            peak, settled = log_peak(measured, spread), repeats and _settled(states, factor, factors[k - 1])
        copy_matrix(states, states, factor, factors[k])
        copy_matrix(measured, measured, spread, spreads[k])
        copy_matrix(measured, states, gain, gains[k])
        total += peak
    return total


@arithmetic
def filter_series(
    states: Size, measured: Size, motion: Arrays, sensor: Arrays, z: Floats, x0: Floats, P0: Floats, record: Record
) -> None:
    """Fill the record. Where it has factors for one series only, all share them, and they are computed once."""
    n, m, (series, steps, _) = len(states), len(measured), z.shape
    motion, sensor, z, x0, record = borrowed((motion, sensor, z, x0, record))
    means, factors, innovations, spreads, nis, log_likelihood = record
    gains, peaks, together = np.empty((steps, m, n)), 0.0, TOGETHER if len(factors) < series else 1
    F, H, gain, spread = scratch((n, n)), scratch((m, n)), scratch((m, n)), scratch((m, m))
    predicted, mean, innovation = scratch((together, n)), scratch((n,)), scratch((m,))
    pushed, any_angles = motion[OFFSET].any(), motion[ANGLES].any() or sensor[ANGLES].any()
    for first in range(0, series, together):
        own, count = min(first, len(factors) - 1), min(together, series - first)
        if first == own:
            out = factors[own], spreads[own], gains
            peaks = _filter_factors(states, measured, motion, sensor, own, z[own], P0[min(own, len(P0) - 1)], out)
        for member in range(count):
            copy_vector(states, x0[first + member], predicted[member])
            log_likelihood[first + member] = peaks
        for k in range(steps):
            copy_matrix(states, states, at(motion[MATRIX], own, k), F)
            copy_matrix(measured, states, at(sensor[MATRIX], own, k), H)
            copy_matrix(measured, states, gains[k], gain)
            copy_matrix(measured, measured, spreads[own, k], spread)
            for member in range(count):
                s = np.uintp(first + member)
                copy_vector(states, predicted[member], mean)
                transform(measured, states, H, mean, innovation)
                anything = innovate(measured, z[s, k], innovation, innovation)
                if any_angles:
                    wrap_angles(measured, sensor[ANGLES], innovation)
                distance = correct(states, measured, mean, gain, spread, innovation)
                if any_angles:
                    wrap_angles(states, motion[ANGLES], mean)
                copy_vector(states, mean, means[s, k])
                copy_vector(measured, innovation, innovations[s, k])
                nis[s, k] = distance if anything else math.nan
                log_likelihood[s] -= distance / 2
                transform(states, states, F, mean, predicted[member])
                for i in range(n if pushed else 0):
                    predicted[member, i] += at(motion[OFFSET], first + member, k)[i]


@inlined
def _smooth_factors(states: Size, motion: Arrays, s: int, factors: Floats, gains: Floats) -> None:
    """Smooth one series' factors, and write its gains."""
    constant, settled = _is_constant(motion), False
    filtered = scratch((len(states), len(states)))
    for k in range(len(factors) - 2, -1, -1):
        if settled and _settled(states, factors[k], filtered):
            copy_matrix(states, states, factors[k + 1], factors[k])
            copy_matrix(states, states, gains[k + 1], gains[k])
        else:
            copy_matrix(states, states, factors[k], filtered)
            retrodict(states, factors[k], at(motion[MATRIX], s, k), at(motion[NOISE], s, k), factors[k + 1], gains[k])
            settled = constant and _settled(states, factors[k], factors[k + 1])


@arithmetic
def smooth_series(states: Size, motion: Arrays, means: Floats, factors: Floats) -> None:
    """Turn filtered means and factors into smoothed ones."""
    n, (series, steps, _), (motion, means, factors) = len(states), means.shape, borrowed((motion, means, factors))
    gains, together = np.empty((steps, n, n)), TOGETHER if len(factors) < series else 1
    F, gain, mean, predicted = scratch((n, n)), scratch((n, n)), scratch((n,)), scratch((n,))
    pushed, any_angles = motion[OFFSET].any(), motion[ANGLES].any()
    for first in range(0, series, together):
        own = min(first, len(factors) - 1)
        if first == own:
            _smooth_factors(states, motion, own, factors[own], gains)
        for k in range(steps - 2, -1, -1):
            copy_matrix(states, states, at(motion[MATRIX], own, k), F)
            copy_matrix(states, states, gains[k], gain)
            for s in range(first, min(first + together, series)):
                both = means[np.uintp(s), k : k + 2]
                copy_vector(states, both[0], mean)
                transform(states, states, F, mean, predicted)
                for i in range(n if pushed else 0):
                    predicted[i] += at(motion[OFFSET], s, k)[i]
                for i in range(n if any_angles else 0):
                    if motion[ANGLES][i]:
                        predicted[i] = both[1, i] - wrapped(both[1, i] - predicted[i])
                revise(states, mean, gain, predicted, both[1])
                if any_angles:
                    wrap_angles(states, motion[ANGLES], mean)
                copy_vector(states, mean, both[0])


@kernel
def predict_once(states: Size, motion: Arrays, mean: Floats, factor: Floats) -> None:
    apply(states, states, motion, 0, 0, mean, mean)
    wrap_angles(states, motion[ANGLES], mean)
    propagate(states, factor, at(motion[MATRIX], 0, 0), at(motion[NOISE], 0, 0))


@kernel
def update_once(
    states: Size,
    measured: Size,
    sensor: Arrays,
    state_angles: Flags,
    z: Floats,
    mean: Floats,
    factor: Floats,
    surprise: Floats,
) -> float:
    """Return the log-likelihood, or NaN with nothing changed if the innovation is infinite.

    `surprise` (m + 1, m) gets the factor of the innovation's covariance, and under it the innovation.
    """
    m = len(measured)
    gain, innovation = scratch((m, len(states))), scratch((m,))
    apply(states, measured, sensor, 0, 0, mean, innovation)
    innovate(measured, z, innovation, innovation)
    for i in range(m):
        if math.isinf(innovation[i]):
            return math.nan
    wrap_angles(measured, sensor[ANGLES], innovation)
    copy_vector(measured, innovation, surprise[m])
    condition(states, measured, factor, at(sensor[MATRIX], 0, 0), at(sensor[NOISE], 0, 0), z, gain, surprise)
    distance = correct(states, measured, mean, gain, surprise, innovation)
    wrap_angles(states, state_angles, mean)
    return log_peak(measured, surprise) - distance / 2


@kernel
def normalized_square(measured: Size, surprise: Floats) -> float:
    """The NIS of a surprise, or NaN if nothing was measured."""
    innovation = surprise[len(measured)]
    for i in range(len(measured)):
        if not math.isnan(innovation[i]):
            return distance_squared(measured, surprise, innovation)
    return math.nan
