"""The laws of products, quotients, sums and extremes of two independent quantities, by quadrature."""

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.laws.law import SCORES, TABLE_SCORES, WEIGHTS, Law, Tabulated

_PLACES, _PLACE_WEIGHTS = special.log_ndtr(SCORES[2::3]), WEIGHTS[2::3] / WEIGHTS[2::3].sum()


def product(first: Law, second: Law) -> Tabulated:
    """The law of X Y."""
    narrow, wide = sorted([first, second], key=lambda law: law.spread)
    return _shifted(wide.tabulated, narrow.tabulated.log_quantile(SCORES), max(first.error, second.error))


def quotient(wide: Law, narrow: Law) -> Tabulated:
    """The law of X / Y. The sum runs over Y, so it must not be much the wider in decibels."""
    return _shifted(wide.tabulated, -narrow.tabulated.log_quantile(-SCORES), narrow.error)


def total(first: Tabulated, second: Tabulated) -> Tabulated:
    """The law of X + Y."""
    log_parts = first.log_quantile(SCORES[::2]), second.log_quantile(SCORES[::2])
    log_x = np.logaddexp(*log_parts)
    # With x split into two parts, either both lie on the same side of their parts, or one lies under its own.
    # Summing over that one alone keeps clear of the other's behaviour at zero.
    below, above = -(special.ndtr(SCORES[::2]) ** 2), special.ndtr(-SCORES[::2]) ** 2
    log_under = special.log_ndtr(SCORES[::2, None])
    scores = special.ndtri_exp(log_under + _PLACES)
    for one, other in ((first, second), (second, first)):
        log_share = np.minimum(one.log_quantile(scores) - log_x[:, None], -1e-15)
        log_odds = other.log_odds_at(log_x[:, None] + np.log(-np.expm1(log_share)))
        below += np.exp(log_under) * special.expit(log_odds) @ _PLACE_WEIGHTS
        above += np.exp(log_under) * special.expit(-log_odds) @ _PLACE_WEIGHTS
    with np.errstate(divide="ignore", invalid="ignore"):
        return Tabulated(log_x, np.log(below / above))


def extreme(first: Tabulated, second: Tabulated, greatest: bool) -> Tabulated:
    """The law of the greater of X and Y, or of the smaller."""
    choose, sign = (np.maximum, 1) if greatest else (np.minimum, -1)
    log_x = choose(first.log_quantile(SCORES), second.log_quantile(SCORES))
    log_both = sum(special.log_expit(sign * law.log_odds_at(log_x)) for law in (first, second))
    with np.errstate(divide="ignore"):
        return Tabulated(log_x, sign * (log_both - np.log(-np.expm1(log_both))), max(first.error, second.error))


def _shifted(law: Tabulated, log_factors: Floats, error: float) -> Tabulated:
    log_x = law.log_quantile(TABLE_SCORES[::2]) + np.interp(TABLE_SCORES[::2], SCORES, log_factors)
    log_odds = law.log_odds_at(log_x[:, None] - log_factors)
    below, above = special.expit(log_odds) * WEIGHTS, special.expit(-log_odds) * WEIGHTS
    total_below, total_above = below.sum(axis=1), above.sum(axis=1)
    # A sum that leans on its last term would need factors beyond those given.
    complete = (below[:, 0] < 1e-4 * total_below) & (above[:, -1] < 1e-4 * total_above)
    return Tabulated(log_x[complete], np.log(total_below[complete]) - np.log(total_above[complete]), error)
