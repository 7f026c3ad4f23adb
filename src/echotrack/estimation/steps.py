"""The steps of every Gaussian filter and of the tracker: predict, update, smooth and merge.

Each is compiled, works in place on a state's `mean` (n) and `factor` (n, n), and checks nothing. `states` and
`measured` are the sizes n and m, from `sizes.fixed`. See `factors` for the form of a factor.
"""

import math

from echotrack.aliases import Floats
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation.factors import decorrelate, factorize, log_peak, orthogonalize, times_unit, unit
from echotrack.estimation.memory import scratch
from echotrack.estimation.sizes import Size


@inlined
def transform(rows: Size, size: Size, matrix: Floats, vector: Floats, product: Floats) -> None:
    """Write matrix · vector, which may replace the vector."""
    totals = scratch((len(rows),))
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(size)):
            total += matrix[i, j] * vector[j]
        totals[i] = total
    for i in range(len(rows)):
        product[i] = totals[i]


@arithmetic
def propagate(states: Size, factor: Floats, F: Floats, noise: Floats) -> None:
    """P ← F P Fᵀ + Q, where `noise` is the factor of Q (Thornton)."""
    n = len(states)
    rows, weights = scratch((n, 2 * n)), scratch((2 * n,))
    times_unit(states, states, F, factor, rows, 0, 0)
    for i in range(n):
        weights[i], weights[n + i] = factor[i, i], noise[i, i]
        for j in range(n):
            rows[i, n + j] = unit(noise, i, j)
    orthogonalize(rows, weights, 0, factor)


@inlined
def predict(states: Size, mean: Floats, factor: Floats, F: Floats, noise: Floats) -> None:
    """Move a state through x ← F x + v, where `noise` is the factor of the covariance of v."""
    transform(states, states, F, mean, mean)
    propagate(states, factor, F, noise)


@arithmetic
def condition(
    states: Size, measured: Size, factor: Floats, H: Floats, R: Floats, z: Floats, gain: Floats, spread: Floats
) -> None:
    """The half of an update that needs no values: only which components of `z` are NaN (Bierman).

    Writes `spread` (m, m), the factor of H P Hᵀ + R, and `gain` (m, n), what the mean gains from each independent
    part of the innovation.
    """
    n, m = len(states), len(measured)
    noise, rows, seen = scratch((m, m)), scratch((m, n)), scratch((n,))
    for i in range(m):
        for j in range(m):
            noise[i, j] = 0.0 if math.isnan(z[i]) or math.isnan(z[j]) else R[i, j]
        for j in range(n):
            rows[i, j] = 0.0 if math.isnan(z[i]) else H[i, j]
    factorize(measured, noise, noise)
    for c in range(m - 1, -1, -1):
        for j in range(n):
            total = rows[c, j]
            for i in range(j):
                total += rows[c, i] * factor[i, j]
            seen[j] = total
        variance = noise[c, c]
        inverse = 1 / variance if variance > 0 else 0.0
        for j in range(n):
            weighted = factor[j, j] * seen[j]
            for i in range(j):
                element = factor[i, j]
                factor[i, j] = element - gain[c, i] * seen[j] * inverse
                gain[c, i] += element * weighted
            gain[c, j] = weighted
            before, variance = variance, variance + weighted * seen[j]
            if variance > 0:
                inverse = 1 / variance
                factor[j, j] *= before * inverse
        for j in range(n):
            gain[c, j] *= inverse
        spread[c, c] = variance
        for i in range(c):
            shared = noise[i, c]
            for j in range(n):
                rows[i, j] -= noise[i, c] * rows[c, j]
                shared += rows[i, j] * gain[c, j]
            spread[i, c], spread[c, i] = shared, 0.0


@inlined
def correct(states: Size, measured: Size, mean: Floats, gain: Floats, spread: Floats, innovation: Floats) -> float:
    """The other half of an update: move the mean, and return the innovation's squared Mahalanobis length."""
    parts = scratch((len(measured),))
    distance = decorrelate(measured, spread, innovation, parts)
    for j in range(len(states)):
        shift = 0.0
        for c in range(len(measured)):
            shift += gain[c, j] * parts[c]
        mean[j] += shift
    return distance


@inlined
def update(
    states: Size, measured: Size, mean: Floats, factor: Floats, H: Floats, R: Floats, innovation: Floats
) -> float:
    """Use a measurement, and return its log-likelihood.

    `innovation` (m) is z − H · mean, NaN where a component is missing, and `R` is the covariance of the noise.
    """
    gain, spread = scratch((len(measured), len(states))), scratch((len(measured), len(measured)))
    condition(states, measured, factor, H, R, innovation, gain, spread)
    return log_peak(measured, spread) - 0.5 * correct(states, measured, mean, gain, spread, innovation)


@arithmetic
def project(states: Size, measured: Size, factor: Floats, H: Floats, cov: Floats) -> None:
    """Write H P Hᵀ into `cov` (m, m), to gate or score measurements without using them."""
    n, m = len(states), len(measured)
    rows = scratch((m, n))
    times_unit(measured, states, H, factor, rows, 0, 0)
    for i in range(m):
        for j in range(i + 1):
            total = 0.0
            for k in range(n):
                total += rows[i, k] * rows[j, k] * factor[k, k]
            cov[i, j] = cov[j, i] = total


@arithmetic
def retrodict(states: Size, factor: Floats, F: Floats, noise: Floats, later_factor: Floats, gain: Floats) -> None:
    """The half of a smoothing step that needs no means. Writes the smoother's `gain` (n, n).

    Orthogonalizing this state together with the next gives the gain and what the next leaves unexplained, with no
    covariance subtracted or inverted.
    """
    n = len(states)
    rows, weights, joint = scratch((2 * n, 2 * n)), scratch((2 * n,)), scratch((2 * n, 2 * n))
    times_unit(states, states, F, factor, rows, n, 0)
    for i in range(n):
        weights[i], weights[n + i] = factor[i, i], noise[i, i]
        for j in range(n):
            rows[i, j], rows[i, n + j], rows[n + i, n + j] = unit(factor, i, j), 0.0, unit(noise, i, j)
    orthogonalize(rows, weights, n, joint)
    both, both_weights = scratch((n, 3 * n)), scratch((3 * n,))
    for i in range(n):
        for j in range(n):
            total = joint[i, n + j]
            for k in range(j):
                total -= gain[i, k] * joint[n + k, n + j]
            gain[i, j] = total
        for k in range(2 * n):
            both[i, k] = rows[i, k]
        both_weights[i], both_weights[n + i], both_weights[2 * n + i] = weights[i], weights[n + i], later_factor[i, i]
    times_unit(states, states, gain, later_factor, both, 0, 2 * n)
    orthogonalize(both, both_weights, 0, factor)


@inlined
def revise(states: Size, mean: Floats, gain: Floats, predicted_mean: Floats, later_mean: Floats) -> None:
    """The other half of a smoothing step: move the mean by the gain times what the next state turned out to be."""
    for i in range(len(states)):
        shift = 0.0
        for j in range(len(states)):
            shift += gain[i, j] * (later_mean[j] - predicted_mean[j])
        mean[i] += shift


@inlined
def smooth(
    states: Size, mean: Floats, factor: Floats, F: Floats, noise: Floats, later_mean: Floats, later_factor: Floats
) -> None:
    """Turn a filtered state into a smoothed one, given the next smoothed state and the step to it (Rauch)."""
    gain, predicted_mean = scratch((len(states), len(states))), scratch((len(states),))
    transform(states, states, F, mean, predicted_mean)
    retrodict(states, factor, F, noise, later_factor, gain)
    revise(states, mean, gain, predicted_mean, later_mean)


@arithmetic
def merge(states: Size, mean: Floats, factor: Floats, other_mean: Floats, other_factor: Floats, share: float) -> None:
    """Become the Gaussian with the moments of a mixture: `share` of the other state, and the rest of this one.

    For more components, merge each in turn with its share of the weight so far. A share of 1 copies the other.
    """
    n = len(states)
    if share >= 1:
        for i in range(n):
            mean[i] = other_mean[i]
            for j in range(n):
                factor[i, j] = other_factor[i, j]
    elif share > 0:
        rows, weights = scratch((n, 2 * n + 1)), scratch((2 * n + 1,))
        weights[2 * n] = share * (1 - share)
        for i in range(n):
            weights[i], weights[n + i] = (1 - share) * factor[i, i], share * other_factor[i, i]
            for j in range(n):
                rows[i, j], rows[i, n + j] = unit(factor, i, j), unit(other_factor, i, j)
            rows[i, 2 * n] = other_mean[i] - mean[i]
            mean[i] += share * rows[i, 2 * n]
        orthogonalize(rows, weights, 0, factor)


@arithmetic
def constant_velocity_step(states: Size, dt: float, q: float, F: Floats, noise: Floats) -> None:
    """Write F and the noise factor over `dt` (s), for white acceleration of density `q` (m²/s³).

    The state is all the positions, then all the velocities.
    """
    axes = len(states) // 2
    for i in range(2 * axes):
        for j in range(2 * axes):
            F[i, j], noise[i, j] = 1.0 if i == j else 0.0, 0.0
    for i in range(axes):
        F[i, axes + i] = dt
        noise[i, i], noise[i, axes + i], noise[axes + i, axes + i] = q * abs(dt) ** 3 / 12, dt / 2, q * abs(dt)
