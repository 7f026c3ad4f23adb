"""The law of the ratio of a cell to its window's level, which is all that the sliding detector needs.

For any law of unknown scale, and any statistic that scales with the data, this is also the Bayesian predictive law
of the cell given the statistic, under the prior 1 / scale. So thresholds from it are exactly CFAR.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats, Integers
from echotrack.compiled import kernel
from echotrack.detection.clutter import Clutter, Exponential, Gamma
from echotrack.detection.laws.algebra import quotient
from echotrack.detection.laws.exact import HalvesRatio, MeanRatio, SortedSumRatio
from echotrack.detection.laws.law import Law
from echotrack.detection.laws.level import level_law
from echotrack.detection.laws.tilting import Need
from echotrack.detection.statistics import GreatestOf, Mean, OfHalves, Statistic

# The leading bits of a float64 name one of eight pieces of its octave, so a table of pieces needs no logarithm.
_SHIFT = 49
_FIRST_PIECE, _PIECES = (1023 - 32) * 8, 64 * 8
_NODES = (1 - np.cos(np.pi * np.arange(6) / 5)) / 2


class RatioLaw(Law):
    """The law of cell / level, made quick for whole frames. `mean` is the mean clutter power for a level of 1."""

    def __init__(self, law: Law, mean: float) -> None:
        self.law, self.mean, self.error = law, mean, law.error

    def log_tail(self, log_x: Floats) -> Floats:
        return self.law.log_tail(log_x)

    def log_density(self, log_x: Floats) -> Floats:
        return self.law.log_density(log_x)

    def log_quantile(self, score: Floats) -> Floats:
        return self.law.log_quantile(score)

    def logsf(self, x: ArrayLike) -> Any:
        """ln P(ratio > x), in a few nanoseconds a value."""
        x = np.asarray(x, dtype=np.float64)
        flat, log_p = x.ravel(), np.empty(x.size)
        if _look_up(flat, flat.view(np.int64), self._pieces, log_p):
            missed = np.flatnonzero(log_p > 0)
            log_p[missed] = self.law.logsf(flat[missed])
        return log_p.reshape(x.shape)[()]

    @cached_property
    def _pieces(self) -> Floats:
        """A polynomial for each piece, or NaN where none fits."""
        edges = (np.arange(_FIRST_PIECE, _FIRST_PIECE + _PIECES + 1, dtype=np.int64) << _SHIFT).view(np.float64)
        log_p = self.law.logsf(edges[:-1, None] + np.diff(edges)[:, None] * [*_NODES, 0.5])
        with np.errstate(invalid="ignore"):
            pieces = log_p[:, :-1] @ np.linalg.inv(np.vander(_NODES)).T
            fits = np.abs(np.polyval(pieces.T, 0.5) - log_p[:, -1]) < 2e-5
        return np.where(fits[:, None], pieces, np.nan)


@lru_cache(maxsize=4096)
def ratio_law(statistic: Statistic, clutter: Clutter, n: int) -> RatioLaw:
    """The law of a cell over the statistic of n others, all independent and of this clutter's law."""
    weights = statistic.weights(n)
    if isinstance(clutter, Exponential) and weights is not None:
        law: Law = SortedSumRatio(weights.astype(np.float64))
    elif isinstance(clutter, Exponential) and isinstance(statistic, OfHalves) and n > 1:
        law = HalvesRatio(statistic.sizes(n), greatest=isinstance(statistic, GreatestOf))
    elif isinstance(clutter, Gamma) and isinstance(statistic, Mean):
        law = MeanRatio(clutter.mean, n)
    else:
        law = quotient(clutter, level_law(statistic, ((clutter, n),), Need(clutter)))
    return RatioLaw(law, _mean_over_level(statistic, clutter, n))


def _mean_over_level(statistic: Statistic, clutter: Clutter, n: int) -> float:
    if isinstance(statistic, Mean):
        return 1.0
    cells = clutter.typical(n)
    return float((clutter.mean if clutter.mean < np.inf else cells.mean()) / statistic(cells))


@kernel
def _look_up(x: Floats, bits: Integers, pieces: Floats, log_p: Floats) -> int:
    """Fill `log_p`, with 1 where the pieces have no answer, and count those."""
    missed = 0
    for i in range(x.size):
        piece = (bits[i] >> _SHIFT) - _FIRST_PIECE
        value = np.nan
        if 0 <= piece < _PIECES:
            place = (bits[i] & ((1 << _SHIFT) - 1)) * 2.0**-_SHIFT
            value = pieces[piece, 0]
            for order in range(1, 6):
                value = value * place + pieces[piece, order]
        if value == value:
            log_p[i] = min(value, 0.0)
        elif x[i] > 0:
            log_p[i] = 1.0
            missed += 1
        else:
            log_p[i] = 0.0 if x[i] <= 0 else np.nan
    return missed
