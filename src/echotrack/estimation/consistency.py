"""Whether a filter's errors are as large as it says: NEES and NIS, with their bounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.estimation import checks
from echotrack.estimation.covariances import factorized
from echotrack.estimation.results import Run
from echotrack.geometry import wrap


class Consistency(NamedTuple):
    """At each step, a normalised squared error averaged over the series, and the bounds for an honest filter.

    `expected` is what an honest filter gives on average: the number of components. All are NaN at a step with no data.
    """

    mean: Floats
    expected: Floats
    lower: Floats
    upper: Floats

    @property
    def inside(self) -> float:
        """The share of the steps that are within their bounds. It should be near the confidence asked for."""
        steps = np.count_nonzero(~np.isnan(self.mean))
        return np.count_nonzero((self.lower <= self.mean) & (self.mean <= self.upper)) / steps if steps else np.nan


def nees(run: Run, truth: ArrayLike, confidence: float = 0.95) -> Consistency:
    """The normalised estimation error squared, against true states shaped like `run.mean`."""
    states = checks.finite("truth", truth)
    if states.shape not in (run.mean.shape, run.mean.shape[-2:]):
        raise checks.wrong_shape("truth", states.shape, run.mean.shape)
    errors, angles, factors = states - run.mean, list(run.state_angles), factorized(run.cov)
    errors[..., angles] = wrap(errors[..., angles])
    variances = factors.diagonal(0, -2, -1)
    parts = np.linalg.solve(np.where(np.eye(errors.shape[-1]), 1, factors), errors[..., None])[..., 0]
    squares = parts**2 / np.where(variances > 0, variances, np.inf)
    return _bounded(squares.sum(axis=-1), np.count_nonzero(variances, axis=-1), confidence)


def nis(run: Run, confidence: float = 0.95) -> Consistency:
    """The normalised innovation squared, which needs no truth."""
    return _bounded(np.nan_to_num(run.nis), np.count_nonzero(~np.isnan(run.innovation), axis=-1), confidence)


def _bounded(squares: Floats, components: ArrayLike, confidence: float) -> Consistency:
    if not 0 < confidence < 1:
        raise InputError(f"confidence must be between 0 and 1, not {confidence}")
    freedom, series = np.atleast_2d(components).sum(axis=0), np.count_nonzero(np.atleast_2d(components), axis=0)
    lower, upper = (chdtri(freedom, tail) for tail in ((1 + confidence) / 2, (1 - confidence) / 2))
    totals = np.atleast_2d(squares).sum(axis=0), freedom, lower, upper
    return Consistency(*(total / np.where(series, series, np.nan) for total in totals))
