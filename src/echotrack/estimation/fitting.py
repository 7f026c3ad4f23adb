"""Unknown noise, fitted by maximum likelihood."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.estimation import checks
from echotrack.estimation.interface import Filter
from echotrack.estimation.kalman import ExtendedKalmanFilter
from echotrack.estimation.models import Model

# The wide search multiplies each unknown by the exponentials of these. None goes further than the last from its guess.
LOG_FACTORS = sorted(np.linspace(-45, 45, 37), key=abs)
FURTHEST = 50.0
PRECISION = {"eps": 1e-6, "ftol": 1e-12, "gtol": 1e-7}


class Fit(NamedTuple):
    """The fitted `values` by name, the `filter` made of them, and its `log_likelihood` over all the series."""

    values: dict[str, Any]
    filter: Filter[Any]
    log_likelihood: float


class _Unknown:
    """A positive number or vector, or a covariance, as free numbers that are all 0 at the guess.

    The first of them are logs of scales; a covariance's others are the lower triangle of its Cholesky factor.
    """

    def __init__(self, name: str, guess: ArrayLike) -> None:
        self.guess = checks.finite(name, guess)
        if self.guess.ndim == 2:
            checks.covariance(name, self.guess)
        if self.guess.ndim > 2 or (np.linalg.eigvalsh(self.guess) if self.guess.ndim == 2 else self.guess).min() <= 0:
            raise InputError(f"the guess for {name} must be a positive number or vector, or a positive definite matrix")
        self.scales = len(self.guess) if self.guess.ndim else 1
        self.count = self.scales * (self.scales + 1) // 2 if self.guess.ndim == 2 else self.scales

    def value(self, free: Floats) -> Any:
        if self.guess.ndim < 2:
            return self.guess * np.exp(free) if self.guess.ndim else float(self.guess * np.exp(free[0]))
        triangle = np.eye(self.scales)
        triangle[np.tril_indices(self.scales, -1)] = free[self.scales :]
        root = np.exp(free[: self.scales, None] / 2) * (np.linalg.cholesky(self.guess) @ triangle)
        return root @ root.T


def fit(
    build: Callable[..., Filter[Any] | Model],
    guess: Mapping[str, ArrayLike],
    z: ArrayLike,
    x0: ArrayLike | None = None,
    P0: ArrayLike | None = None,
    **keywords: Any,
) -> Fit:
    """The values under which the measurements are likeliest.

    `build` makes a model or a filter from the unknowns, by name. `guess` starts each as a positive number, a positive
    vector or a covariance matrix, and may be off by many orders of magnitude. The rest is as for `filter`.

    >>> fitted = fit(lambda Q, R: LinearModel(F=1, Q=Q, H=1, R=R), {"Q": 1, "R": 1}, z)
    """
    if not isinstance(guess, Mapping) or not guess:
        raise InputError('guess must name at least one unknown, as in {"Q": 1}')
    unknowns = {name: _Unknown(name, value) for name, value in guess.items()}
    edges = np.cumsum([0, *(unknown.count for unknown in unknowns.values())])
    spans = dict(zip(unknowns, pairwise(edges), strict=True))

    def attempt(free: Floats) -> Fit:
        values = {name: unknowns[name].value(free[start:stop]) for name, (start, stop) in spans.items()}
        built = build(**values)
        candidate = built if isinstance(built, Filter) else ExtendedKalmanFilter(built)
        return Fit(values, candidate, float(np.sum(candidate.filter(z, x0, P0, **keywords).log_likelihood)))

    def cost(free: Floats) -> float:
        try:
            return -attempt(free).log_likelihood / measured
        except InputError:  # The guess has passed every check, so it is these values that fail.
            return np.inf

    free = np.zeros(edges[-1])
    attempt(free)
    measured = np.count_nonzero(~np.isnan(checks.floats("z", z)))
    if measured <= len(free):
        raise InputError(f"{measured} measured values are too few to fit {len(free)} unknowns")
    # The likelihood is flat where a variance is far too small, so gradients alone can stall: look widely too.
    directions = [np.isin(range(len(free)), range(a, a + unknowns[name].scales)) for name, (a, _) in spans.items()]
    best = np.inf
    for _ in range(10):
        for direction in (np.sum(directions, axis=0), *directions):
            free = min((np.clip(free + f * direction, -FURTHEST, FURTHEST) for f in LOG_FACTORS), key=cost)
        with np.errstate(invalid="ignore"):
            found = minimize(
                cost, free, method="L-BFGS-B", bounds=[(-FURTHEST, FURTHEST)] * len(free), options=PRECISION
            )
        free, gain, best = found.x, best - found.fun, found.fun
        if gain * measured < 1e-3:
            break
    return attempt(free)
