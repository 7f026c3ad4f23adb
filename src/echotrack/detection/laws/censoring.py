"""The law of the censored mean, by quadrature: it jumps as cells cross the cut, which makes simulation slow.

Given the median, the cells below it are independent, and so are those between it and the cut, whose number is binomial.
The law of their sum is carried as a short Gauss rule, which keeps its first eleven moments.
"""

from itertools import accumulate

import numpy as np
from scipy import special

from echotrack.detection.laws.cells import rank_scores
from echotrack.detection.laws.law import SCORES, WEIGHTS, Array, Law, Table

Rule = tuple[Array, Array]
"""Values and their probabilities along the last axis, with a row for each value of the median."""

_RULE_SIZE = 6
_MEDIANS = np.arange(-8, 8.01, 0.04)  # Normal scores of the median. Rules are made at a few, and interpolated.
_FEW = slice(None, None, 10)
_PLACES, _PLACE_WEIGHTS = special.ndtr(SCORES[20:-20:3]), WEIGHTS[20:-20:3] / WEIGHTS[20:-20:3].sum()


def censored_level(law: Law, n: int, factor: float) -> Table:
    """The law of the mean of those of n cells that are at most `factor` times the upper median."""
    from scipy.interpolate import make_interp_spline

    table, below, above = law.table, n // 2, (n - 1) // 2
    scores = rank_scores(below + 1, n, _MEDIANS)[:, None]
    log_median, log_above = table.log_quantile(scores), special.log_ndtr(-scores)
    log_censored = np.minimum(table.log_tail(log_median + np.log(factor)) - log_above, -1e-12)
    kept = -np.expm1(log_censored)

    def over_median(cell_scores: Array) -> Rule:
        ratios = np.exp(table.log_quantile(cell_scores) - log_median[_FEW])
        return _shorten(ratios, np.broadcast_to(_PLACE_WEIGHTS, ratios.shape))

    low = over_median(special.ndtri_exp(special.log_ndtr(scores[_FEW]) + np.log(_PLACES)))
    high = over_median(-special.ndtri_exp(log_above[_FEW] + np.log1p(-kept[_FEW] * _PLACES)))
    rules = np.array(list(accumulate([high] * above, _add, initial=_times(low, below))))
    sums, chances = make_interp_spline(_MEDIANS[_FEW], rules.transpose(1, 2, 0, 3), axis=1)(_MEDIANS).clip(0)

    counts = np.arange(above + 1)
    log_binomial = (
        counts * np.log(kept) + (above - counts) * log_censored - special.betaln(counts + 1, above - counts + 1)
    )
    weights = np.exp(log_binomial - _MEDIANS[:, None] ** 2 / 2)[..., None] * chances
    log_levels = log_median[..., None] + np.log((1 + sums) / (1 + below + counts[:, None]))
    matter = weights > 1e-22
    return Table.of_points(log_levels[matter], weights[matter])


def _times(rule: Rule, count: int) -> Rule:
    """The sum of `count` independent copies."""
    if count == 1:
        return rule
    half = _times(rule, count // 2)
    return _add(_add(half, half), rule) if count % 2 else _add(half, half)


def _add(first: Rule, second: Rule) -> Rule:
    values, chances = first[0][:, :, None] + second[0][:, None], first[1][:, :, None] * second[1][:, None]
    return _shorten(values.reshape(len(values), -1), chances.reshape(len(values), -1))


def _shorten(values: Array, chances: Array) -> Rule:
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
