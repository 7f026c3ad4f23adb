"""Clutter drawn by SciPy alone, and the tolerance of a count."""

import numpy as np
from scipy import stats

import echotrack as et


def k_clutter(shape, looks):
    return lambda size, random: random.gamma(shape, size=size) * random.gamma(looks, size=size) / (shape * looks)


def drawn_by(distribution):
    return lambda size, random: distribution.rvs(size, random_state=random)


SCIPY = {
    et.Exponential(): stats.expon(),
    et.Gamma(4): stats.gamma(4),
    et.Weibull(0.6): stats.weibull_min(0.6),
    et.LogNormal(1.2): stats.lognorm(1.2),
    et.ParetoI(3): stats.pareto(3),
    et.ParetoII(4): stats.lomax(4),
}
DRAW = {law: drawn_by(distribution) for law, distribution in SCIPY.items()} | {et.K(0.8, looks=2): k_clutter(0.8, 2)}


def statistics(n):
    return [
        et.Mean(),
        et.GreatestOf(),
        et.SmallestOf(),
        et.OrderStatistic(3 * n // 4),
        et.TrimmedMean(n // 8, n // 4),
        et.CensoredMean(),
        et.GeometricMean(),
    ]


def is_binomial(mask, p, chance=1e-5):
    """Whether the count lies in the interval that it leaves only by this chance."""
    low, high = stats.binom.interval(1 - chance, np.size(mask), p)
    return low <= np.count_nonzero(mask) <= high


def has_mean(draws, expected, slack=0.0):
    """Whether the mean of independent draws is within 4.5 standard errors, and a relative slack, of the expected."""
    return abs(draws.mean() - expected) <= 4.5 * draws.std() / np.sqrt(draws.size) + slack * expected
