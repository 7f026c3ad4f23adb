"""Stacks of covariances to their factors and roots, and back."""

import numpy as np

from echotrack.aliases import Floats
from echotrack.compiled import kernel
from echotrack.estimation.factors import expand, factorize
from echotrack.estimation.memory import borrowed
from echotrack.estimation.sizes import Size, suited


def factorized(covs: Floats) -> Floats:
    """The factors of covariances (..., n, n)."""
    factors, n = np.array(covs, order="C"), covs.shape[-1]
    factorize_all(suited(n, factors.size // n**2), factors.reshape(-1, n, n))
    return factors


def expanded(factors: Floats) -> Floats:
    """The covariances of factors (..., n, n), which they overwrite."""
    n = factors.shape[-1]
    expand_all(suited(n, factors.size // n**2), factors.reshape(-1, n, n))
    return factors


def root_of(factors: Floats) -> Floats:
    """Upper triangular L whose L Lᵀ are the covariances of factors (..., n, n)."""
    deviations = np.sqrt(factors.diagonal(0, -2, -1))
    return np.asarray(np.where(np.eye(factors.shape[-1]), 1, factors) * deviations[..., None, :])


@kernel
def factorize_all(size: Size, covs: Floats) -> None:
    """Turn each of a stack of covariances into its factor."""
    covs = borrowed(covs)
    for i in range(len(covs)):
        factorize(size, covs[i], covs[i])


@kernel
def expand_all(size: Size, factors: Floats) -> None:
    """Turn each of a stack of factors into its covariance."""
    factors = borrowed(factors)
    for i in range(len(factors)):
        expand(size, factors[i], factors[i])
