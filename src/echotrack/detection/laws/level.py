"""The law of a window's level: by quadrature for most statistics, and by simulation for the rest."""

from bisect import bisect
from functools import lru_cache, reduce

import numpy as np
from scipy import special

from echotrack.detection.clutter import Clutter
from echotrack.detection.laws.algebra import extreme, product, total
from echotrack.detection.laws.cells import Cells, rank_scores
from echotrack.detection.laws.censoring import censored_level
from echotrack.detection.laws.law import SCORES, Array, Law, Table
from echotrack.detection.laws.tilting import Need, simulate_level
from echotrack.detection.statistics import (
    CensoredMean,
    GeometricMean,
    GreatestOf,
    Mean,
    OfHalves,
    OfRanks,
    Statistic,
    TrimmedMean,
)

# Edges and NaN bring windows of many sizes. Past the first of these sizes, a costly statistic's law is interpolated.
_ANCHORS = {CensoredMean: [64, 96, 128, 192, 256, 384, 512], OfRanks: [192, *(256 * 2**i for i in range(10))]}


@lru_cache(maxsize=4096)
def level_law(statistic: Statistic, cells: Cells, need: Need) -> Table:
    """The law of the statistic of independent cells. `need` says how good a simulation must be."""
    law, n = cells[0][0], sum(count for _, count in cells)
    if n == 1:
        return law.table.transformed(float(statistic([1.0])))
    if statistic in (Mean(), TrimmedMean(0, 0)):
        return reduce(total, [sum_law(*run) for run in cells]).transformed(1 / n)
    if isinstance(statistic, GeometricMean):
        return reduce(product, [_geometric_mean(law, count).transformed(power=count / n) for law, count in cells])
    if isinstance(statistic, OfHalves):
        first, second = (level_law(Mean(), half, need) for half in _halves(cells, statistic.sizes(n)[0]))
        return extreme(first, second, greatest=isinstance(statistic, GreatestOf))
    if isinstance(statistic, OfRanks) and (ranks := statistic.ranks(n))[1] - ranks[0] == 1:
        return _of_rank(ranks[1], cells)
    if len(cells) == 1 and isinstance(law, Clutter):
        for kind, anchors in _ANCHORS.items():
            if isinstance(statistic, kind) and n > anchors[0] and n - n % 2 not in anchors:
                upper = min(bisect(anchors, n), len(anchors) - 1)
                # A median depends on whether n is odd.
                return _interpolated(statistic, law, n, np.array(anchors[upper - 1 : upper + 1]) + n % 2, need)
        if isinstance(statistic, CensoredMean):
            return censored_level(law, n, statistic.factor)
    return simulate_level(statistic, cells, need)


@lru_cache(maxsize=4096)
def sum_law(law: Law, n: int) -> Table:
    """The law of the sum of n independent cells."""
    return law.table if n == 1 else total(sum_law(law, n - n // 2), sum_law(law, n // 2))


@lru_cache(maxsize=4096)
def _geometric_mean(law: Law, n: int) -> Table:
    if n == 1:
        return law.table
    return product(*(_geometric_mean(law, part).transformed(power=part / n) for part in (n - n // 2, n // 2)))


def _halves(cells: Cells, first: int) -> list[Cells]:
    counts = np.array([count for _, count in cells])
    leading = np.diff(np.minimum(np.cumsum(counts), first), prepend=0)
    return [
        tuple((law, int(count)) for (law, _), count in zip(cells, half, strict=True) if count)
        for half in (leading, counts - leading)
    ]


def _of_rank(k: int, cells: Cells) -> Table:
    """The k-th smallest cell lies under x when k or more cells do."""
    (law, n), *others = cells
    if not others:
        return Table.of_quantiles(law.table.log_quantile(rank_scores(k, n, SCORES)))
    log_x = np.sort([law.table.log_quantile(SCORES) for law, _ in cells], axis=None)
    under = np.zeros((1 + sum(count for _, count in cells), log_x.size))  # The chance that so many cells are.
    under[0] = 1
    for law, count in cells:
        log_odds = law.table.log_odds_at(log_x)
        below, above = special.expit(log_odds), special.expit(-log_odds)
        for _ in range(count):
            under = under * above + np.roll(under, 1, axis=0) * below
    with np.errstate(divide="ignore"):
        return Table(log_x, np.log(under[k:].sum(axis=0)) - np.log(under[:k].sum(axis=0)))


def _interpolated(statistic: Statistic, law: Clutter, n: int, sizes: Array, need: Need) -> Table:
    """From the laws for two other sizes: the centre of ln level moves as 1 / n, and its width as 1 / √n."""
    centres, deviations, errors = [], [], []
    for size in map(int, sizes):
        anchor = statistic.for_cells(size, n)
        level = level_law(anchor, ((law, size),), need)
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
