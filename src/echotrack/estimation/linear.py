"""Compiled loops for linear equations: whole series, single steps and the smoother.

An equation comes as `Stage.arrays`. An axis of length 1 serves every series, or every step.
"""

import math

import numpy as np
from numpy.typing import NDArray

from echotrack.compiled import kernel
from echotrack.estimation.factors import distance_squared, expand, factorize, inlined, log_peak
from echotrack.estimation.formulas import wrapped
from echotrack.estimation.sizes import Size, borrowed, scratch
from echotrack.estimation.steps import condition, correct, propagate, retrodict, revise, transform
from echotrack.geometry import Floats

Flags = NDArray[np.bool_]
# Matrices (series, steps, ·, n), offsets (series, steps, ·), noise (series, steps, ·, ·), and which outputs are angles.
Arrays = tuple[Floats, Floats, Floats, Flags]
# Means, factors, innovations, the factors of their covariances, and NIS, each (series, steps, ...); log-likelihoods.
Record = tuple[Floats, Floats, Floats, Floats, Floats, Floats]

# A factor that changes by less than this share in a step has reached its steady state.
SETTLED = 1e-14


@inlined
def at(array: Floats, series: int, step: int) -> Floats:
    """The part of an array for one series and step."""
    part: Floats = borrowed(array)[min(series, array.shape[0] - 1), min(step, array.shape[1] - 1)]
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
    transform(outputs, states, at(equation[0], series, step), x, value)
    offset = at(equation[1], series, step)
    for i in range(len(outputs)):
        value[i] += offset[i]


@inlined
def innovate(measured: Size, z: Floats, angles: Flags, expected: Floats, innovation: Floats) -> bool:
    """Write z − expected, and return whether anything was measured.

    Where only the expected value is NaN the innovation is made infinite, so that it cannot pass for missing.
    """
    anything = False
    for i in range(len(measured)):
        difference = wrapped(z[i] - expected[i]) if angles[i] else z[i] - expected[i]
        present = not math.isnan(z[i])
        innovation[i] = math.inf if present and math.isnan(difference) else difference
        anything |= present
    return anything


@inlined
def _settled(size: Size, factor: Floats, other: Floats) -> bool:
    for i in range(len(size)):
        for j in range(i, len(size)):
            change = abs(factor[i, j] - other[i, j]) / SETTLED
            if not (change <= abs(factor[i, j]) or (j > i and change**2 * factor[j, j] <= factor[i, i])):
                return False
    return True


@inlined
def _same_gaps(measured: Size, z: Floats, other: Floats) -> bool:
    same = True
    for i in range(len(measured)):
        same &= math.isnan(z[i]) == math.isnan(other[i])
    return same


@kernel
def filter_series(
    states: Size, measured: Size, motion: Arrays, sensor: Arrays, z: Floats, x0: Floats, P0: Floats, record: Record
) -> None:
    """Fill the record. Where it has factors for one series only, all share them, and they are computed once."""
    n, m, (series, steps, _) = len(states), len(measured), z.shape
    means, factors, innovations, spreads, nis, log_likelihood = record
    constant = max(motion[0].shape[1], motion[2].shape[1], sensor[0].shape[1], sensor[2].shape[1]) == 1
    remembered = steps if len(factors) < series else 1
    gains, peaks = np.empty((1, remembered, m, n)), np.empty(remembered)
    mean, factor, gain, spread = scratch((n,)), scratch((n, n)), scratch((m, n)), scratch((m, m))
    for s in range(series):
        copy_vector(states, x0[s], mean)
        if s < len(factors):
            factorize(states, P0[min(s, len(P0) - 1)], factor)
        settled, peak, total = False, 0.0, 0.0
        for k in range(steps):
            if s < len(factors):
                repeats = constant and k > 0 and _same_gaps(measured, at(z, s, k), at(z, s, k - 1))
                if not (settled and repeats):
                    if k > 0:
                        propagate(states, factor, at(motion[0], s, k - 1), at(motion[2], s, k - 1))
                    H, R = at(sensor[0], s, k), at(sensor[2], s, k)
                    condition(states, measured, factor, H, R, at(z, s, k), gain, spread)
                    peak = log_peak(measured, spread)
                    settled = repeats and _settled(states, factor, at(factors, s, k - 1))
                copy_matrix(states, states, factor, at(factors, s, k))
                copy_matrix(measured, measured, spread, at(spreads, s, k))
                copy_matrix(measured, states, gain, at(gains, 0, k))
                peaks[min(k, remembered - 1)] = peak
            if k > 0:
                apply(states, states, motion, s, k - 1, mean, mean)
            innovation = at(innovations, s, k)
            apply(states, measured, sensor, s, k, mean, innovation)
            anything = innovate(measured, at(z, s, k), sensor[3], innovation, innovation)
            distance = correct(states, measured, mean, at(gains, 0, k), at(spreads, s, k), innovation)
            wrap_angles(states, motion[3], mean)
            copy_vector(states, mean, at(means, s, k))
            nis[s, k] = distance if anything else math.nan
            total += peaks[min(k, remembered - 1)] - distance / 2
        log_likelihood[s] = total


@kernel
def smooth_series(states: Size, motion: Arrays, means: Floats, factors: Floats) -> None:
    """Turn filtered means and factors into smoothed ones."""
    n, (series, steps, _) = len(states), means.shape
    constant = max(motion[0].shape[1], motion[2].shape[1]) == 1
    gains = np.empty((1, steps if len(factors) < series else 1, n, n))
    gain, filtered, predicted = scratch((n, n)), scratch((n, n)), scratch((n,))
    for s in range(series):
        settled = False
        for k in range(steps - 2, -1, -1):
            if s < len(factors):
                factor, later_factor = at(factors, s, k), at(factors, s, k + 1)
                if settled and _settled(states, factor, filtered):
                    copy_matrix(states, states, later_factor, factor)
                else:
                    copy_matrix(states, states, factor, filtered)
                    retrodict(states, factor, at(motion[0], s, k), at(motion[2], s, k), later_factor, gain)
                    settled = constant and _settled(states, factor, later_factor)
                copy_matrix(states, states, gain, at(gains, 0, k))
            mean, later_mean = at(means, s, k), at(means, s, k + 1)
            apply(states, states, motion, s, k, mean, predicted)
            for i in range(n):
                if motion[3][i]:
                    predicted[i] = later_mean[i] - wrapped(later_mean[i] - predicted[i])
            revise(states, mean, at(gains, 0, k), predicted, later_mean)
            wrap_angles(states, motion[3], mean)


@kernel
def predict_once(states: Size, motion: Arrays, mean: Floats, factor: Floats) -> None:
    apply(states, states, motion, 0, 0, mean, mean)
    wrap_angles(states, motion[3], mean)
    propagate(states, factor, at(motion[0], 0, 0), at(motion[2], 0, 0))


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
    innovate(measured, z, sensor[3], innovation, innovation)
    for i in range(m):
        if math.isinf(innovation[i]) or math.isinf(z[i]):
            return math.nan
    copy_vector(measured, innovation, surprise[m])
    condition(states, measured, factor, at(sensor[0], 0, 0), at(sensor[2], 0, 0), z, gain, surprise)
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


@kernel
def expand_all(size: Size, factors: Floats) -> None:
    """Turn each of a stack of factors into its covariance."""
    factors = borrowed(factors)
    for i in range(len(factors)):
        expand(size, factors[i], factors[i])


@kernel
def factorize_all(size: Size, covs: Floats) -> None:
    """Turn each of a stack of covariances into its factor."""
    covs = borrowed(covs)
    for i in range(len(covs)):
        factorize(size, covs[i], covs[i])
