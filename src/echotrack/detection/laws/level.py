"""The law of a window's level: exact where that is easy, and simulated elsewhere."""

from functools import lru_cache

import numpy as np
from scipy import special

from echotrack.detection.clutter import Clutter, Exponential, Gamma
from echotrack.detection.laws.law import SCORES, Array, Law, Table, log_upper
from echotrack.detection.laws.tilting import Cells, simulate_level
from echotrack.detection.statistics import (
    CensoredMean,
    GeometricMean,
    GreatestOf,
    Mean,
    OfHalves,
    OfRanks,
    Statistic,
)

# Edges and NaN bring windows of many sizes. Only these are simulated, where the law changes smoothly in between.
_ANCHORS = np.sort(np.outer([16, 24], 2 ** np.arange(24)), axis=None)
_SMOOTH_FROM = {Mean: 16, GeometricMean: 16, CensoredMean: 24, OfRanks: 192}


@lru_cache(maxsize=4096)
def level_law(statistic: Statistic, cells: Cells, tested: Law) -> Table:
    """The law of the statistic of independent cells, good enough for thresholds on a cell of the law `tested`."""
    (law, n), *others = cells
    if n == 1 and not others:
        return Table.of_quantiles(law.table.log_quantile(SCORES) + np.log(statistic([1.0])))
    if isinstance(statistic, OfHalves):
        return _of_halves(statistic, cells, tested)
    if others:
        return simulate_level(statistic, cells, tested)
    if isinstance(statistic, OfRanks) and (ranks := statistic.ranks(n))[1] - ranks[0] == 1:
        return _of_rank(law, ranks[1], n)
    if isinstance(statistic, Mean) and isinstance(law, Exponential | Gamma):
        return Table.of_quantiles(Gamma(n * law.mean).log_quantile(SCORES) - np.log(n))
    smooth = any(isinstance(statistic, kind) and n > least for kind, least in _SMOOTH_FROM.items())
    if smooth and isinstance(law, Clutter) and n - n % 2 not in _ANCHORS:
        return _between_anchors(statistic, law, n, tested)
    return simulate_level(statistic, cells, tested)


def _of_rank(law: Law, k: int, n: int) -> Table:
    """The k-th smallest of n cells lies at a quantile that has a beta law."""
    below = special.betaincinv(k, n + 1 - k, special.ndtr(SCORES))
    above = special.betaincinv(n + 1 - k, k, special.ndtr(-SCORES))
    return Table.of_quantiles(law.table.log_quantile(np.where(SCORES < 0, special.ndtri(below), -special.ndtri(above))))


def _of_halves(statistic: OfHalves, cells: Cells, tested: Law) -> Table:
    counts = np.array([count for _, count in cells])
    first, _ = statistic.sizes(counts.sum())
    leading = np.diff(np.minimum(np.cumsum(counts), first), prepend=0)
    halves = [
        level_law(Mean(), tuple((law, int(n)) for (law, _), n in zip(cells, half, strict=True) if n), tested)
        for half in (leading, counts - leading)
    ]
    log_x = statistic.choose(*(half.log_quantile(SCORES) for half in halves))
    log_above = np.array([half.log_tail(log_x) for half in halves])
    if isinstance(statistic, GreatestOf):
        log_odds = _log_odds(log_upper(np.exp(log_above), -np.expm1(log_above)).sum(axis=0))
    else:
        log_odds = -_log_odds(log_above.sum(axis=0))
    return Table(log_x, log_odds, max(half.error for half in halves))


def _between_anchors(statistic: Statistic, law: Clutter, n: int, tested: Law) -> Table:
    """Interpolate between two sizes: the centre of ln level moves as 1 / n, and its width as 1 / √n."""
    upper = np.searchsorted(_ANCHORS, n)
    sizes = _ANCHORS[upper - 1 : upper + 1] + n % 2  # A median depends on whether n is odd.
    centres, deviations, errors = [], [], []
    for size in map(int, sizes):
        anchor = statistic.for_cells(size, n)
        level = level_law(anchor, ((law, size),), tested)
        quantiles = level.log_quantile(SCORES)
        median = quantiles[SCORES.size // 2]
        centres.append(median - _rounding(anchor, law, size))
        deviations.append((quantiles - median) * np.sqrt(size / n))
        errors.append(level.error)

    def blend(values: list[Array], power: float) -> Array:
        share = (n**-power - sizes[0] ** -power) / (sizes[1] ** -power - sizes[0] ** -power)
        return np.asarray((1 - share) * values[0] + share * values[1])

    quantiles = _rounding(statistic, law, n) + blend(centres, 1.0) + blend(deviations, 0.5)
    return Table.of_quantiles(quantiles, error=max(errors))


def _rounding(statistic: Statistic, law: Clutter, n: int) -> float:
    """The part of ln level that jumps about as trims are rounded to whole cells."""
    return float(np.log(statistic(law.typical(n)))) if isinstance(statistic, OfRanks) else 0.0


def _log_odds(log_probability: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(log_probability - np.log(-np.expm1(log_probability)))
