"""The law of a window's level: by quadrature for most statistics, and by simulation for the rest."""

from bisect import bisect
from functools import lru_cache, reduce

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.laws.algebra import extreme, product, total
from echotrack.detection.laws.cells import Cells, rank_scores
from echotrack.detection.laws.law import SCORES, Law, Tabulated
from echotrack.detection.laws.tilting import Need, simulate_level
from echotrack.detection.laws.trimming import censored_level, trimmed_level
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

# Edges and NaN bring windows of many sizes. Between these sizes, a costly law is interpolated.
_ANCHORS = sorted(size * 2**octave for size in (64, 96) for octave in range(12))
_CENSORED_ANCHORS = _ANCHORS[:7]  # This law's cost grows with the size, so beyond them it is extrapolated.


@lru_cache(maxsize=4096)
def level_law(statistic: Statistic, cells: Cells, need: Need) -> Tabulated:
    """The law of the statistic of independent cells. `need` says how good a simulation must be."""
    law, n = cells[0][0], sum(count for _, count in cells)
    if len(cells) == 1 and (sizes := _anchors(statistic, n)):
        return _interpolated(statistic, law, n, sizes, need)
    if n == 1:
        return law.tabulated.transformed(float(statistic([1.0])))
    if statistic in (Mean(), TrimmedMean(0, 0)):
        return reduce(total, [sum_law(*run) for run in cells]).transformed(1 / n)
    if isinstance(statistic, GeometricMean):
        return reduce(product, [_geometric_mean(law, count).transformed(power=count / n) for law, count in cells])
    if isinstance(statistic, OfHalves):
        first, second = (level_law(Mean(), half, need) for half in _halves(cells, statistic.sizes(n)[0]))
        return extreme(first, second, greatest=isinstance(statistic, GreatestOf))
    if isinstance(statistic, OfRanks):
        start, stop = statistic.ranks(n)
        if stop - start == 1:
            return _of_rank(stop, cells)
        if len(cells) == 1 and _has_pivot(n, stop):
            return trimmed_level(law, n, start, stop)
    if isinstance(statistic, CensoredMean) and len(cells) == 1:
        return censored_level(law, n, statistic.factor)
    return simulate_level(statistic, cells, need)


@lru_cache(maxsize=4096)
def sum_law(law: Law, n: int) -> Tabulated:
    """The law of the sum of n independent cells."""
    return law.tabulated if n == 1 else total(sum_law(law, n - n // 2), sum_law(law, n // 2))


@lru_cache(maxsize=4096)
def _geometric_mean(law: Law, n: int) -> Tabulated:
    if n == 1:
        return law.tabulated
    return product(*(_geometric_mean(law, part).transformed(power=part / n) for part in (n - n // 2, n // 2)))


def _halves(cells: Cells, first: int) -> list[Cells]:
    counts = np.array([count for _, count in cells])
    leading = np.diff(np.minimum(np.cumsum(counts), first), prepend=0)
    return [
        tuple((law, int(count)) for (law, _), count in zip(cells, half, strict=True) if count)
        for half in (leading, counts - leading)
    ]


def _of_rank(k: int, cells: Cells) -> Tabulated:
    """The k-th smallest cell lies under x when k or more cells do."""
    (law, n), *others = cells
    if not others:
        return Tabulated.of_quantiles(law.tabulated.log_quantile(rank_scores(k, n, SCORES)))
    log_x = np.sort([law.tabulated.log_quantile(SCORES) for law, _ in cells], axis=None)
    under = np.zeros((1 + sum(count for _, count in cells), log_x.size))  # The chance that so many cells are.
    under[0] = 1
    for law, count in cells:
        log_odds = law.tabulated.log_odds_at(log_x)
        below, above = special.expit(log_odds), special.expit(-log_odds)
        for _ in range(count):
            under = under * above + np.roll(under, 1, axis=0) * below
    with np.errstate(divide="ignore"):
        return Tabulated(log_x, np.log(under[k:].sum(axis=0)) - np.log(under[:k].sum(axis=0)))


def _anchors(statistic: Statistic, n: int) -> list[int]:
    """The two sizes to interpolate between, or none where the law is to be worked out."""
    anchors = _CENSORED_ANCHORS if isinstance(statistic, CensoredMean) else _ANCHORS
    if isinstance(statistic, TrimmedMean):
        smooth = n > 128 and not _has_pivot(n, n - statistic.high) and statistic.low < n // 20
    else:
        smooth = isinstance(statistic, Mean | GeometricMean | CensoredMean)
    if not smooth or n < anchors[0] or n - n % 2 in anchors:
        return []
    upper = min(bisect(anchors, n), len(anchors) - 1)
    return [size + n % 2 for size in anchors[upper - 1 : upper + 1]]  # A median depends on whether n is odd.


def _has_pivot(n: int, rank: int) -> bool:
    """Whether the cell of this rank lies far enough from the top to say much of the cells below it."""
    return n - rank >= n // 20


def _interpolated(statistic: Statistic, law: Law, n: int, sizes: list[int], need: Need) -> Tabulated:
    """From the laws for two other sizes: the centre of ln level moves as 1 / n, and its width as 1 / √n."""

    def trend(size: int) -> float:
        """What trims do to the centre, which does not go as 1 / n."""
        return float(np.log(statistic(law.typical(size)))) if isinstance(statistic, TrimmedMean) else 0.0

    def blend(values: Floats, power: float) -> Floats:
        share = (n**-power - sizes[0] ** -power) / (sizes[1] ** -power - sizes[0] ** -power)
        return np.asarray((1 - share) * values[0] + share * values[1])

    levels = [level_law(statistic, ((law, size),), need) for size in sizes]
    quantiles = np.array([level.log_quantile(SCORES) for level in levels])
    medians = quantiles[:, SCORES.size // 2]
    centre = trend(n) + blend(medians - [trend(size) for size in sizes], 1.0)
    deviations = blend((quantiles - medians[:, None]) * np.sqrt(sizes)[:, None], 0.5) / np.sqrt(n)
    return Tabulated.of_quantiles(centre + deviations, error=max(level.error for level in levels))
