"""The ratio of a cell to its window's level, where its law has a closed form."""

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.laws.law import Law, bounded_exp


class SortedSumRatio(Law):
    """Exponential clutter, with a weighted sum of the sorted cells as the level: the tail is Π 1 / (1 + a cⱼ).

    The gaps between sorted exponential cells are independent, and cⱼ is the mean of the j-th gap's part in the level.
    """

    def __init__(self, weights: Floats) -> None:
        parts = np.cumsum(weights[::-1]) / np.arange(1, weights.size + 1)
        parts = parts[parts > 0]
        # Equal parts, which rounding has set a little apart, need only one factor.
        _, first, counts = np.unique(np.log(parts).round(12), return_index=True, return_counts=True)
        self._parts, self._counts = parts[first], counts.astype(np.float64)

    def log_tail(self, log_x: Floats) -> Floats:
        return np.asarray(-np.log1p(bounded_exp(log_x)[..., None] * self._parts) @ self._counts)

    def log_density(self, log_x: Floats) -> Floats:
        terms = bounded_exp(log_x)[..., None] * self._parts
        return np.asarray(self.log_tail(log_x) + np.log((terms / (1 + terms)) @ self._counts))


class MeanRatio(Law):
    """Gamma clutter, with the mean of n cells as the level: Fisher's F law."""

    def __init__(self, looks: float, n: int) -> None:
        self._looks, self._n = looks, n

    def log_tail(self, log_x: Floats) -> Floats:
        return log_beta_cdf(self._n * self._looks, self._looks, np.log(self._n) - log_x)

    def log_density(self, log_x: Floats) -> Floats:
        cell, level, log_odds = self._looks, self._n * self._looks, log_x - np.log(self._n)
        return np.asarray(_log_beta_kernel(cell, level, log_odds))


class HalvesRatio(Law):
    """Exponential clutter, with the greater or the smaller of two halves' means as the level."""

    def __init__(self, sizes: tuple[int, int], greatest: bool) -> None:
        self._sizes, self._greatest = sizes, greatest

    def log_tail(self, log_x: Floats) -> Floats:
        first, second = self._sizes
        return np.asarray(np.minimum(np.logaddexp(self._by(first, second, log_x), self._by(second, first, log_x)), 0))

    def _by(self, size: int, other: int, log_x: Floats) -> Floats:
        """ln P(the cell exceeds x times this half's mean, and this half is the one chosen)."""
        log_growth = np.logaddexp(0, log_x - np.log(size))
        log_odds = log_growth + np.log(size / other)
        chosen = log_beta_cdf(other, size, -log_odds) if self._greatest else log_beta_cdf(size, other, log_odds)
        return np.asarray(chosen - size * log_growth)


def _log_beta_kernel(a: float, b: float, log_odds: Floats) -> Floats:
    return np.asarray(a * special.log_expit(log_odds) + b * special.log_expit(-log_odds) - special.betaln(a, b))


def log_beta_cdf(a: float, b: float, log_odds: Floats) -> Floats:
    """ln I_x(a, b) at x / (1 − x) = exp(log_odds), also where I itself is too small for a float64."""
    x = special.expit(log_odds)
    inside = special.betainc(a, b, x)
    with np.errstate(divide="ignore", invalid="ignore"):  # Its series is then all but geometric.
        far = _log_beta_kernel(a, b, log_odds) - np.log(a) - np.log1p(-x * (a + b) / (a + 1))
        return np.asarray(np.where(inside < 1e-280, far, np.log(inside)))
