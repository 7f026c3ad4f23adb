"""Which cells of a window a statistic trusts, when the cells must tell the clutter's shape as well as its scale."""

import numpy as np

from echotrack.aliases import Floats, Integers
from echotrack.detection.laws.law import bounded_log
from echotrack.detection.statistics import CensoredMean, GeometricMean, Mean, OfRanks, Statistic

LEAST_SPREAD = 1e-9
"""The spread of ln power that stands in for none, so that a cell just like its equal neighbours is no hit."""


def censor(cells: Floats, statistic: Statistic | None) -> tuple[Floats, Integers]:
    """The sorted logarithms of cells (m, n), with those that the statistic leaves out as too strong lowered to its cut.

    Also the number in each row that are seen as they are. Of the rest it is known only that they exceed the cut.
    """
    cells, n = np.sort(cells), cells.shape[1]
    if isinstance(statistic, CensoredMean):
        cut = statistic.factor * cells[:, n // 2, None]
        return bounded_log(np.minimum(cells, cut)), (cells <= cut).sum(axis=1)
    seen = fewest_seen(statistic, n)
    return bounded_log(np.minimum(cells, cells[:, seen - 1, None])), np.full(len(cells), seen)


def fewest_seen(statistic: Statistic | None, n: int) -> int:
    """How many of the smallest cells are never censored. A shape needs two."""
    if isinstance(statistic, CensoredMean):
        return n // 2 + 1
    return min(n, max(2, statistic.ranks(n)[1])) if isinstance(statistic, OfRanks) else n


def only_censors(statistic: Statistic | None) -> bool:
    """Whether the cells that are seen hold all that the statistic is meant to say of the scale."""
    return isinstance(statistic, Mean | GeometricMean | OfRanks | CensoredMean | None)
