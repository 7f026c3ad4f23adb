"""The law of a positive quantity, which is all that a threshold or a p-value needs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from echotrack.aliases import Floats
from echotrack.errors import InputError

LOG_LIMIT = 700.0
"""Logarithms within ± this can be raised to a float64."""

# Quantiles are named by normal scores, which reach far into both tails in even steps. A sum over SCORES
# with WEIGHTS is the trapezoid rule for an expectation, whose error on smooth integrands is all but nil.
SCORES: Floats = np.linspace(-8, 8, 161)
WEIGHTS: Floats = special.softmax(-(SCORES**2) / 2)
TABLE_SCORES = np.concatenate([np.arange(-12, -8, 0.25), SCORES, np.arange(8.25, 30, 0.25)])


class Law(ABC):
    """The law of a positive quantity X. A subclass gives `log_tail`, and the rest follows from it.

    Every method takes a number or an array, and gives the same shape back. NaN gives NaN.
    """

    error: float = 0.0
    """The relative standard error of `sf`, at its worst down to 1e-8. It is zero unless the law was simulated."""

    @abstractmethod
    def log_tail(self, log_x: Floats) -> Floats:
        """ln P(ln X > log_x), precise where it is near zero too."""

    def log_density(self, log_x: Floats) -> Floats:
        """The logarithm of the density of ln X."""
        step = 1e-6
        with np.errstate(divide="ignore", invalid="ignore"):
            hazard = (self.log_tail(log_x - step) - self.log_tail(log_x + step)) / (2 * step)
            return np.asarray(self.log_tail(log_x) + np.log(np.where(np.isfinite(hazard), np.abs(hazard), 0)))

    def log_quantile(self, score: Floats) -> Floats:
        """The ln x at which P(X > x) is the chance that a standard normal variable exceeds `score`."""
        goal = special.log_ndtr(-np.ravel(score))[:, None]
        # Cutting a bracket into many parts needs no smoothness, and few calls.
        parts, rounds = (16, 8) if goal.size < 16 else (4, 20)
        low, width = np.full_like(goal, -LOG_LIMIT), 2 * LOG_LIMIT
        for _ in range(rounds):
            width /= parts
            low += width * (self.log_tail(low + width * np.arange(1, parts)) > goal).sum(axis=1, keepdims=True)
        before, after = self.log_tail(low), self.log_tail(low + width)
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num((before - goal) / (before - after)).clip(0, 1)
        return np.where(np.isnan(goal), np.nan, low + width * share).reshape(np.shape(score))

    def logsf(self, x: ArrayLike) -> Any:
        """ln P(X > x). It goes on falling long after `sf` has rounded to zero."""
        x = np.asarray(x, dtype=np.float64)
        return np.where(x <= 0, 0.0, np.where(x == np.inf, -np.inf, self.log_tail(bounded_log(x))))[()]

    def sf(self, x: ArrayLike) -> Any:
        """P(X > x)."""
        return np.exp(self.logsf(x))

    def pdf(self, x: ArrayLike) -> Any:
        """The density at x."""
        x = np.asarray(x, dtype=np.float64)
        log_x = bounded_log(x)
        return np.where((x < 0) | (x == np.inf), 0.0, np.exp(self.log_density(log_x) - log_x))[()]

    def isf(self, p: ArrayLike) -> Any:
        """The x that is exceeded with probability p, which lies strictly between 0 and 1."""
        p = np.asarray(p, dtype=np.float64)
        if ((p <= 0) | (p >= 1)).any():
            raise InputError(f"a probability must lie strictly between 0 and 1, not {p}")
        return bounded_exp(self.log_quantile(-special.ndtri(p)))[()]

    @property
    def spread(self) -> float:
        """The width in ln x of the middle two thirds of the law."""
        return float(np.ptp(self.tabulated.log_quantile(np.array([-1.0, 1.0]))))

    def typical(self, n: int) -> Floats:
        """The n values that lie at evenly spaced quantiles, smallest first."""
        return np.exp(self.tabulated.log_quantile(special.ndtri((np.arange(n) + 0.5) / n)))

    @property
    def tabulated(self) -> "Tabulated":
        """The same law in a form that is quick on large arrays, with `sf` good to about four figures."""
        return _tabulate(self)


class Tabulated(Law):
    """A law through the points (ln x, ln P(X ≤ x) − ln P(X > x)), which goes on as a power law past each end."""

    def __init__(self, log_x: Floats, log_odds: Floats, error: float = 0.0) -> None:
        from scipy.interpolate import PchipInterpolator

        usable = np.isfinite(log_odds) & (np.abs(log_x) < LOG_LIMIT - 1)
        log_x, log_odds = log_x[usable], log_odds[usable]
        # Points crowd together at the edge of a law's support, until rounding spoils their order.
        rising = np.diff(np.maximum.accumulate(log_x), prepend=-np.inf) > 1e-9
        rising &= np.diff(np.maximum.accumulate(log_odds), prepend=-np.inf) > 0
        if rising.sum() < 3:
            raise InputError("this law is too narrow or too wide to compute with")
        self.log_x, self.log_odds, self.error = log_x[rising], log_odds[rising], error
        self._curve = PchipInterpolator(self.log_x, self.log_odds)
        self._slopes = (np.diff(self.log_odds) / np.diff(self.log_x))[[0, -1]]

    @classmethod
    def of_quantiles(cls, log_x: Floats, scores: Floats = SCORES, error: float = 0.0) -> "Tabulated":
        """The law that has these quantiles at these normal scores."""
        return cls(log_x, _log_odds(scores), error)

    @classmethod
    def of_points(cls, log_x: Floats, weights: Floats) -> "Tabulated":
        """A smooth law for many weighted points: it passes through the centres of thin slices of their mass."""
        order = np.argsort(log_x)
        log_x, weights = log_x[order], weights[order] / weights.sum()
        mass, moment = np.cumsum(weights), np.cumsum(weights * log_x)
        edges = np.arange(-9, 4.7, 0.2)
        edges = edges[(special.ndtr(edges) > mass[3]) & (special.ndtr(edges) < mass[-4])]
        slices = np.diff(special.ndtr(edges))
        centres = -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) / slices
        return cls.of_quantiles(np.diff(np.interp(special.ndtr(edges), mass, moment)) / slices, centres)

    def log_odds_at(self, log_x: Floats) -> Floats:
        """ln P(ln X ≤ log_x) − ln P(ln X > log_x)."""
        inside = np.clip(log_x, self.log_x[0], self.log_x[-1])
        beyond = log_x - inside
        return np.asarray(self._curve(inside) + beyond * np.where(beyond < 0, *self._slopes))

    def log_tail(self, log_x: Floats) -> Floats:
        return np.asarray(special.log_expit(-self.log_odds_at(log_x)))

    def log_quantile(self, score: Floats) -> Floats:
        goal = _log_odds(score)
        inside = np.clip(goal, self.log_odds[0], self.log_odds[-1])
        upper = np.searchsorted(self.log_odds, inside).clip(1, self.log_x.size - 1)
        log_x = np.interp(inside, self.log_odds, self.log_x)
        for _ in range(2):  # Newton's method, kept between the two nearest points.
            step = (self._curve(log_x) - inside) / np.maximum(self._curve(log_x, 1), 1e-9)
            log_x = np.clip(log_x - step, self.log_x[upper - 1], self.log_x[upper])
        return np.asarray(log_x + (goal - inside) / np.where(goal < inside, *self._slopes))

    def transformed(self, factor: float = 1.0, power: float = 1.0) -> "Tabulated":
        """The law of `factor` × X ** `power`, for a positive power."""
        return Tabulated(np.log(factor) + power * self.log_x, self.log_odds, self.error)

    @property
    def tabulated(self) -> "Tabulated":
        return self


class Transformed(Law):
    """The law of exp(`shift`) × X ** `power`, for a positive power."""

    def __init__(self, law: Law, shift: float = 0.0, power: float = 1.0) -> None:
        self._law, self._shift, self._power, self.error = law, shift, power, law.error

    def log_tail(self, log_x: Floats) -> Floats:
        return self._law.log_tail((log_x - self._shift) / self._power)

    def log_density(self, log_x: Floats) -> Floats:
        return np.asarray(self._law.log_density((log_x - self._shift) / self._power) - np.log(self._power))

    def log_quantile(self, score: Floats) -> Floats:
        return self._law.log_quantile(score) * self._power + self._shift


class Mixture(Law):
    """A weighted sum of laws, each at many scales: `log_scales` and `log_weights` have a row for each law."""

    def __init__(self, laws: Sequence[Law], log_scales: Floats, log_weights: Floats) -> None:
        self._parts = list(zip(laws, log_scales, log_weights - special.logsumexp(log_weights), strict=True))
        self.error = max(law.error for law in laws)

    def log_tail(self, log_x: Floats) -> Floats:
        return np.minimum(self._sum("log_tail", log_x), 0)

    def log_density(self, log_x: Floats) -> Floats:
        return self._sum("log_density", log_x)

    def _sum(self, method: str, log_x: Floats) -> Floats:
        log_sum = np.full(np.shape(log_x), -np.inf)
        for law, log_scales, log_weights in self._parts:
            terms = getattr(law, method)(np.asarray(log_x)[..., None] - log_scales) + log_weights
            top = np.maximum(terms.max(axis=-1), -1e308)
            with np.errstate(divide="ignore", invalid="ignore"):
                log_sum = np.logaddexp(log_sum, top + np.log(np.exp(terms - top[..., None]).sum(axis=-1)))
        return log_sum


def interpolate_evenly(x: Floats, grid: Floats, values: Floats) -> Floats:
    """`np.interp` on an even grid, which needs no search."""
    place = (np.clip(x, grid[0], grid[-1]) - grid[0]) / (grid[1] - grid[0])
    index = place.astype(np.intp)
    return np.asarray(values.take(index) + (place - index) * np.diff(values).take(index, mode="clip"))


def bounded_log(x: ArrayLike) -> Floats:
    """ln x, kept within ±LOG_LIMIT."""
    return np.asarray(np.log(np.clip(x, np.exp(-LOG_LIMIT), np.exp(LOG_LIMIT))))


def bounded_exp(log_x: Floats) -> Floats:
    """exp, kept finite."""
    return np.asarray(np.exp(np.minimum(log_x, LOG_LIMIT)))


def log_upper(below: Floats, above: Floats) -> Floats:
    """ln `above`, from whichever of two probabilities that add up to 1 is known more precisely."""
    with np.errstate(divide="ignore"):
        return np.where(below < 0.5, np.log1p(-np.minimum(below, 0.5)), np.log(above))


def _log_odds(score: Floats) -> Floats:
    return np.asarray(special.log_ndtr(score) - special.log_ndtr(-score))


@lru_cache(maxsize=512)
def _tabulate(law: Law) -> Tabulated:
    return Tabulated.of_quantiles(law.log_quantile(TABLE_SCORES), TABLE_SCORES, law.error)
