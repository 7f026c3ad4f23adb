"""The clutter's shape, learnt from all the windows of a frame. The scale stays local."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import special

from echotrack.aliases import Array, Floats
from echotrack.detection import sliding
from echotrack.detection.bayes.quadrature import nodes
from echotrack.detection.bayes.shapes import ratio_laws
from echotrack.detection.clutter import Family
from echotrack.detection.laws.law import Mixture, Tabulated
from echotrack.detection.statistics import OrderStatistic, Statistic
from echotrack.detection.window import Window
from echotrack.errors import InputError

_FEWEST_CELLS, _LARGEST_WINDOW = 32, 300
_MOST_TARGETS = 0.07  # The share of the cells.
_PENALTY = 4.0  # What the χ² must gain for each bin that is given up to targets.


def fit_shape(power: Array, window: Window, family: Family, pfa: float) -> Family:
    """The member of the family whose threshold at `pfa` is that of the posterior predictive law.

    The evidence is the ratio of each cell to an order statistic of its window, which a varying level does not change.
    The strongest ratios are left out where the rest say that there are too many of them for clutter.
    """
    log_ratios, statistic, n = _log_ratios(power, window)
    histogram = _Histogram(log_ratios)
    laws = partial(ratio_laws, family, statistic, n)

    @lru_cache
    def misfits(*log_shapes: float) -> Floats:
        return np.array([histogram.misfits(law) for law in laws(np.array(log_shapes))])

    # Each choice of cut has its own best shape, so the search covers all that fit nearly as well as the best.
    low, high = np.log(family.shapes)
    log_shapes, log_steps = nodes(lambda at: -histogram.penalised(misfits(*at)).min(axis=1) / 2, low, high, 48, 100)
    chi_square = misfits(*log_shapes)
    # Real cells are neither independent nor quite of the family, and both make a histogram rougher than chance would.
    roughness = max(1, chi_square[:, 0].min() / histogram.freedom)
    chi_square = chi_square / roughness
    cut = histogram.penalised(chi_square).min(axis=0).argmin()
    log_weights = log_steps + family.log_prior(log_shapes) - chi_square[:, cut] / 2

    members, score = laws(log_shapes), np.array(-special.ndtri(min(pfa, 1e-2)))
    threshold = Mixture(members, np.zeros((len(members), 1)), log_weights[:, None]).log_quantile(score)
    thresholds = np.array([law.log_quantile(score) for law in members])
    order = np.argsort(thresholds)
    return family.with_shape(float(f"{np.exp(np.interp(threshold, thresholds[order], log_shapes[order])):.4g}"))


class _Histogram:
    """Log ratios in bins that grow thinner towards the top. The lower third says little of the tail, and is one bin."""

    def __init__(self, log_ratios: Floats) -> None:
        log_ratios = np.sort(log_ratios)
        above = special.ndtr(-np.arange(-0.5, 6, 0.25)) * log_ratios.size
        ranks = log_ratios.size - above[above >= 3].astype(np.intp)
        self._edges = np.unique(log_ratios[ranks])
        if self._edges.size < 4:
            raise InputError("the cells are too alike to tell the clutter's shape: give it")
        under = np.searchsorted(log_ratios, self._edges)
        self._counts = np.diff(under, prepend=0, append=log_ratios.size)
        clutter = np.cumsum(self._counts) - self._counts < (1 - _MOST_TARGETS) * log_ratios.size
        self._cuts = np.arange(clutter.sum(), self._counts.size + 1)
        self.freedom = max(1, self._cuts[0] - 3)

    def misfits(self, law: Tabulated) -> Floats:
        """For each cut, χ² of the bins below it, and of those above it that hold too few."""
        log_odds = law.log_odds_at(self._edges + np.array([[0], [1e-6]]))
        chances = -np.diff(special.expit(-log_odds), prepend=1, append=0)
        expected, shifted = np.sqrt(self._counts.sum() * np.maximum(chances, 1e-30))
        residuals = np.sqrt(self._counts) - expected
        # Targets take a share of the cells and raise the level a little, so the total and a shift are left free.
        free = np.array([expected, (shifted - expected) / 1e-6]).T
        below = np.arange(self._counts.size) < self._cuts[:, None]
        residuals = residuals - (np.linalg.pinv(free * below[..., None]) @ residuals) @ free.T
        return np.asarray(4 * (np.where(below, residuals, np.minimum(residuals, 0)) ** 2).sum(axis=1))

    def penalised(self, chi_square: Floats) -> Floats:
        given_up = self._counts.size - self._cuts
        return np.asarray(chi_square + _PENALTY * (given_up + (given_up > 0)))


def _log_ratios(power: Array, window: Window) -> tuple[Floats, Statistic, int]:
    """Those of the cells that have the commonest number of reference cells, with the statistic and that number."""
    while window.size > _LARGEST_WINDOW and max(window.train) > 1:
        window = replace(window, train=tuple(-(-train // 2) for train in window.train))
    statistic = OrderStatistic(-(-3 * window.size // 4))
    level, count = sliding.level(power, window, statistic)
    usable = (level > 0) & np.isfinite(level) & np.isfinite(power)
    n = int(np.bincount(count[usable], minlength=1).argmax())
    usable &= count == n
    if usable.sum() < _FEWEST_CELLS:
        raise InputError(
            f"a shape cannot be learnt from fewer than {_FEWEST_CELLS} cells with like windows and a level above zero: "
            "give more data, give the shape, or use pooled=False"
        )
    ratios = np.divide(power[usable], level[usable], dtype=np.float64)
    return np.log(np.maximum(ratios, 1e-300)), statistic.for_cells(n, window.size), n
