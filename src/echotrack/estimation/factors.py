"""Covariances in square-root form, as compiled functions that other kernels call.

A *factor* holds P = U D Uᵀ in one square array: D on the diagonal, the unit upper triangular U above it, and zeros
below. D is never negative, so P stays positive semi-definite whatever the rounding, and P may have low rank.

Sizes come from `sizes.fixed`. Arrays may be larger than the sizes say; only their leading corner is used.
"""

import math

from echotrack.aliases import Floats
from echotrack.compiled import arithmetic, inlined
from echotrack.estimation.memory import scratch
from echotrack.estimation.sizes import Size

LOG_TWO_PI = math.log(2 * math.pi)
# What is left of a variance after cancellation is rounding error below this share, or below its square in a factor.
ROUNDING = 4e-15


@inlined
def unit(factor: Floats, row: int, column: int) -> float:
    """One element of U."""
    return 1.0 if row == column else factor[row, column]


@arithmetic
def factorize(size: Size, cov: Floats, factor: Floats) -> None:
    """Write the factor of a positive semi-definite `cov`, from its upper triangle. They may be the same array."""
    n = len(size)
    for j in range(n - 1, -1, -1):
        variance = cov[j, j]
        for k in range(j + 1, n):
            variance -= factor[j, k] * factor[j, k] * factor[k, k]
        variance = 0.0 if variance < ROUNDING * cov[j, j] else variance
        inverse = 1 / variance if variance > 0 else 0.0
        factor[j, j] = variance
        for i in range(j):
            shared = cov[i, j]
            for k in range(j + 1, n):
                shared -= factor[i, k] * factor[j, k] * factor[k, k]
            factor[i, j] = shared * inverse
            factor[j, i] = 0.0


@arithmetic
def expand(size: Size, factor: Floats, cov: Floats) -> None:
    """Write the covariance of a factor, exactly symmetric. They may be the same array."""
    n = len(size)
    weighted = scratch((n,))
    for j in range(n):
        for k in range(n):
            weighted[k] = unit(factor, j, k) * factor[k, k]
        for i in range(j + 1):
            total = factor[i, j] * factor[j, j] if i < j else factor[j, j]
            for k in range(n):
                total += factor[i, k] * weighted[k] if k > j else 0.0
            cov[i, j] = cov[j, i] = total


@inlined
def times_unit(rows: Size, size: Size, matrix: Floats, factor: Floats, product: Floats, top: int, left: int) -> None:
    """Write `matrix` times the factor's U into `product`, from row `top` and column `left` on."""
    n = len(size)
    for i in range(len(rows)):
        for j in range(n):
            product[top + i, left + j] = 0.0
        for k in range(n):
            element = matrix[i, k]
            for j in range(n):
                product[top + i, left + j] += element * unit(factor, k, j)


@inlined
def orthogonalize(rows: Floats, weights: Floats, first: int, factor: Floats) -> None:
    """Write the columns from `first` on of the factor of rows · diag(weights) · rowsᵀ (weighted Gram–Schmidt).

    Each row is a variable, as a sum of independent sources whose variances are the weights. The rows before `first`
    are left holding the part of each that the later ones do not explain.
    """
    count, sources = rows.shape
    weighted, noise_floor = scratch((sources,)), scratch((count,))
    for j in range(first, count):
        variance = 0.0
        for k in range(sources):
            variance += rows[j, k] * rows[j, k] * weights[k]
        noise_floor[j] = ROUNDING**2 * variance
    for j in range(count - 1, first - 1, -1):
        variance = 0.0
        for k in range(sources):
            weighted[k] = rows[j, k] * weights[k]
            variance += rows[j, k] * weighted[k]
        inverse = 1 / variance if variance > noise_floor[j] else 0.0
        factor[j, j] = variance
        for i in range(j):
            shared = 0.0
            for k in range(sources):
                shared += rows[i, k] * weighted[k]
            shared *= inverse
            factor[i, j], factor[j, i] = shared, 0.0
            for k in range(sources):
                rows[i, k] -= shared * rows[j, k]


@inlined
def decorrelate(size: Size, factor: Floats, vector: Floats, parts: Floats) -> float:
    """Write U⁻¹ · vector, whose `parts` are independent with variances D, and return vectorᵀ P⁻¹ vector.

    Components that are NaN, or have no variance, count for nothing.
    """
    n, distance = len(size), 0.0
    for i in range(n - 1, -1, -1):
        part = vector[i]
        for j in range(i + 1, n):
            part -= factor[i, j] * parts[j]
        known = factor[i, i] > 0 and not math.isnan(part)
        parts[i] = part if known else 0.0
        distance += part * part / factor[i, i] if known else 0.0
    return distance


@inlined
def log_peak(size: Size, factor: Floats) -> float:
    """The log of a Gaussian's density at its mean, over the components that have variance."""
    total = 0.0
    for i in range(len(size)):
        if factor[i, i] > 0:
            total += LOG_TWO_PI + math.log(factor[i, i])
    return -0.5 * total


@inlined
def distance_squared(size: Size, factor: Floats, vector: Floats) -> float:
    """The squared Mahalanobis length of `vector`. Its log density is `log_peak` less half of this."""
    return decorrelate(size, factor, vector, scratch((len(size),)))
