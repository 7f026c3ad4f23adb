"""The laws of trimmed and censored means, by quadrature.

Given a pivot cell of some rank, the cells below it are independent, and so are those between it and a cut above it.
Their ratios to the pivot are bounded, so the law of their sum is well held by a short Gauss rule.
"""

from itertools import accumulate

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.laws.cells import rank_scores
from echotrack.detection.laws.law import SCORES, WEIGHTS, Law, Tabulated

Rule = tuple[Floats, Floats]
"""Values and their probabilities along the last axis, with a row for each of a few values of the pivot."""

_RULE_SIZE = 7
_PIVOTS = np.linspace(-8, 8, 401)  # Normal scores. Rules are made at a few of them, and interpolated.
_FEW = slice(None, None, 20)
_PLACES, _PLACE_WEIGHTS = special.ndtr(SCORES[20:-20:4]), WEIGHTS[20:-20:4] / WEIGHTS[20:-20:4].sum()


def trimmed_level(law: Law, n: int, start: int, stop: int) -> Tabulated:
    """The law of the mean of a slice of n sorted cells. The last of them is the pivot."""
    table, scores = law.tabulated, rank_scores(stop, n, _PIVOTS)
    # The largest cell dropped from below sets a floor, which is a share of the pivot's quantile.
    floors, chances = special.roots_hermitenorm(5) if start else (np.zeros(1), np.ones(1))
    floors = special.ndtr(rank_scores(start, stop - 1, floors))[:, None] if start else floors[:, None]
    log_quantiles = special.log_ndtr(scores[_FEW, None, None]) + np.log(floors + (1 - floors) * _PLACES)
    cell = _over_pivot(table, special.ndtri_exp(log_quantiles), scores[_FEW, None, None])
    sums, weights = (part.reshape(scores[_FEW].size, chances.size, -1) for part in _times(cell, stop - start - 1))
    weights = weights * chances[:, None] / chances.sum()
    sums, weights = _at_every_pivot(_shorten(sums.reshape(len(sums), -1), weights.reshape(len(sums), -1)))
    return _level(table, scores, (1 + sums) / (stop - start), weights)


def censored_level(law: Law, n: int, factor: float) -> Tabulated:
    """The law of the mean of those of n cells that are at most `factor` times the upper median, which is the pivot."""
    table, below, above = law.tabulated, n // 2, (n - 1) // 2
    scores = rank_scores(below + 1, n, _PIVOTS)[:, None]
    log_above = special.log_ndtr(-scores)
    log_censored = np.minimum(table.log_tail(table.log_quantile(scores) + np.log(factor)) - log_above, -1e-12)
    kept, few = -np.expm1(log_censored), scores[_FEW]
    low = _over_pivot(table, special.ndtri_exp(special.log_ndtr(few) + np.log(_PLACES)), few)
    high = _over_pivot(table, -special.ndtri_exp(log_above[_FEW] + np.log1p(-kept[_FEW] * _PLACES)), few)
    # The number of cells kept above the median is binomial, and each number has its rule.
    rules = list(accumulate([high] * above, _add, initial=_times(low, below)))
    sums, weights = _at_every_pivot(np.moveaxis(np.array(rules), 0, 2))
    counts = np.arange(above + 1)
    ways = -special.betaln(counts + 1, above - counts + 1)
    weights = weights * np.exp(ways + counts * np.log(kept) + (above - counts) * log_censored)[..., None]
    return _level(table, scores, (1 + sums) / (1 + below + counts[:, None]), weights)


def _over_pivot(table: Tabulated, scores: Floats, pivot_scores: Floats) -> Rule:
    """The rule for one cell over the pivot, from the cell's normal scores at _PLACES."""
    ratios = np.exp(table.log_quantile(scores) - table.log_quantile(pivot_scores)).reshape(-1, _PLACES.size)
    return _shorten(ratios, np.broadcast_to(_PLACE_WEIGHTS, ratios.shape))


def _at_every_pivot(rule: Rule | Floats) -> Floats:
    from scipy.interpolate import make_interp_spline

    return np.asarray(make_interp_spline(_PIVOTS[_FEW], rule, axis=1)(_PIVOTS).clip(0))


def _level(table: Tabulated, pivot_scores: Floats, over_pivot: Floats, weights: Floats) -> Tabulated:
    log_levels = table.log_quantile(pivot_scores.ravel()) + np.log(over_pivot.T)
    weights = weights.T * np.exp(-(_PIVOTS**2) / 2)
    matter = weights > 1e-22
    return Tabulated.of_points(log_levels[matter], weights[matter])


def _times(rule: Rule, count: int) -> Rule:
    """The sum of `count` independent copies."""
    if count == 1:
        return rule
    half = _times(rule, count // 2)
    return _add(_add(half, half), rule) if count % 2 else _add(half, half)


def _add(first: Rule, second: Rule) -> Rule:
    values, chances = first[0][:, :, None] + second[0][:, None], first[1][:, :, None] * second[1][:, None]
    return _shorten(values.reshape(len(values), -1), chances.reshape(len(values), -1))


def _shorten(values: Floats, chances: Floats) -> Rule:
    """The Gauss rule of a discrete law, by the methods of Lanczos and of Golub and Welsch."""
    jacobi = np.zeros((len(values), _RULE_SIZE + 1, _RULE_SIZE))
    previous, vector, norm = np.zeros_like(values), np.sqrt(chances), np.zeros(len(values))
    for order in range(_RULE_SIZE):
        jacobi[:, order, order] = centre = np.vecdot(vector * values, vector)
        residual = (values - centre[:, None]) * vector - norm[:, None] * previous
        jacobi[:, order + 1, order] = norm = np.sqrt(np.vecdot(residual, residual))
        previous, vector = vector, residual / np.maximum(norm, 1e-150)[:, None]
    nodes, vectors = np.linalg.eigh(jacobi[:, :-1])
    return np.maximum(nodes, 0), vectors[:, 0] ** 2
