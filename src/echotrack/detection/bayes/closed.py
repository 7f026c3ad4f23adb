"""Predictive laws with both scale and shape integrated out, where they have a closed form. Both are exactly CFAR."""

import numpy as np
from scipy import special

from echotrack.aliases import Floats, Integers
from echotrack.detection.bayes.censoring import LEAST_SPREAD, fewest_seen, only_censors
from echotrack.detection.clutter import Family, LogNormal, ParetoI
from echotrack.detection.laws.exact import log_beta_cdf
from echotrack.detection.laws.law import Law
from echotrack.detection.statistics import Statistic


class LogStudent(Law):
    """Log-normal clutter: ln power has Student's law about the mean of the cells' logarithms."""

    def __init__(self, log_cells: Floats, seen: Integers) -> None:
        n = log_cells.shape[-1]
        self._freedom, self._centre = n - 1, log_cells.mean(axis=-1)
        self._spread = np.maximum(log_cells.std(axis=-1, ddof=1) * np.sqrt(1 + 1 / n), LEAST_SPREAD)

    def log_tail(self, log_x: Floats) -> Floats:
        t = (log_x - self._centre) / self._spread
        with np.errstate(divide="ignore"):
            log_beyond = log_beta_cdf(self._freedom / 2, 0.5, np.log(self._freedom / t**2)) - np.log(2)
        return np.asarray(np.where(t > 0, log_beyond, np.log1p(-np.exp(log_beyond))))

    def log_quantile(self, score: Floats) -> Floats:
        scores, places = np.unique(score, return_inverse=True)  # The quantile is slow, and windows all ask for one.
        return np.asarray(self._centre - self._spread * special.stdtrit(self._freedom, special.ndtr(-scores))[places])


class LogPareto(Law):
    """Pareto I clutter: n / (n + 1) · (1 + ln(z / m) / Σ ln(zᵢ / m))^(1 − r), with r cells seen and m the least."""

    def __init__(self, log_cells: Floats, seen: Integers) -> None:
        self._n, self._freedom, self._least = log_cells.shape[-1], seen - 1, log_cells[..., 0]
        self._total = np.maximum(log_cells.sum(axis=-1) - self._n * self._least, LEAST_SPREAD)

    def log_tail(self, log_x: Floats) -> Floats:
        excess = (log_x - self._least) / self._total
        over = -np.log1p(1 / self._n) - self._freedom * np.log1p(np.abs(excess))
        under = np.log1p(-np.exp(-self._freedom * np.log1p(self._n * np.abs(excess))) / (self._n + 1))
        return np.asarray(np.where(excess < 0, under, over))

    def log_quantile(self, score: Floats) -> Floats:
        over = np.expm1(-(special.log_ndtr(-score) + np.log1p(1 / self._n)) / self._freedom)
        under = -np.expm1(-(special.log_ndtr(score) + np.log(self._n + 1)) / self._freedom) / self._n
        return np.asarray(self._least + self._total * np.where(over < 0, under, over))


def closed_form(family: Family, statistic: Statistic | None, n: int) -> type[LogStudent | LogPareto] | None:
    """The class of the predictive law, if there is one. It is made from what `censor` gives, for one row or many."""
    if isinstance(family, ParetoI) and only_censors(statistic):
        return LogPareto
    if isinstance(family, LogNormal) and only_censors(statistic) and fewest_seen(statistic, n) == n:
        return LogStudent
    return None
