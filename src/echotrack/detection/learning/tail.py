"""The upper tail of the clutter, told apart from the targets that lie on top of it.

Above its median, the log ratio z (in widths) is given a hazard that starts at `a`, grows as exp(c z), and levels
off at a / ξ. This Burr law is exact for noise, Weibull and Pareto clutter and for cell averaging, and it is close
for the rest. Targets are a ladder of humps with weights of zero or more, admitted only where they explain enough.
Humps that are too weak and too common for targets are the clutter's own spikes, and go back into its law.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from echotrack.aliases import Floats
from echotrack.detection.learning.histogram import Histogram

BIN_EDGES = 2.5 * np.expm1(0.05 * np.arange(60))  # in widths above the median

# The parameters are ln P(z > 0), ln a, ln c and logit ξ. The prior has a sharp peak at noise, and a broad base.
PEAK, BASE = np.array([0.05, 0.1, 0.05, 0.4]), np.array([0.4, 0.4, 0.3, 1.5])
NOISE_MEDIAN = 0.21  # of ln(cell / geometric mean)
BASE_PENALTY = 3.0
NUDGE = 1e-5
NUDGES = np.vstack([np.zeros(4), NUDGE * np.eye(4)])
MOST_DOUBT = 0.1  # of a quantile's height above the median. To hedge more would blind a detector fitted on few cells.
# In all but Pareto clutter the hazard goes on rising where Burr's has levelled off, so from a pfa of 1e-4 down the
# normal scores are eased. Without it, the rate at 1e-6 is about three quarters of design.
EASED_FROM, EASING = 3.7, 0.04


class Ladder(NamedTuple):
    """A kind of target."""

    steadiness: float  # the shape of the gamma law of its power: 1 is Swerling 1
    foot: float  # the share of the clutter that is above the weakest
    penalty: float  # the deviance that it must explain
    fine: bool = False  # Its humps and rungs shrink with the clutter's width, as those of log video do.


LADDERS = [Ladder(1, 1e-4, 8), Ladder(16, 1e-4, 16), Ladder(1, 3e-3, 20), Ladder(16, 1e-4, 16, fine=True)]
RUNG = 0.7  # 3 dB
FINE_UNIT = 0.6  # widths
MOST_FINE = 0.1  # of the cells. Fine humps can take any shape, so beyond this they are fitting the clutter.
# Humps at the threshold for 1e-4 are spikes if they fill this share of the cells. Twice as strong takes four times it.
COMMON = 0.015
DENSEST, MOST_TARGETS = 0.07, 100  # Beyond both this share of a profile or map and this count, any humps are spikes.
ONE_LOOK = 0.9  # In narrower clutter, a hump that fluctuates fully is of another kind, and so a target.


class Tail(NamedTuple):
    """The posterior of the tail, taken as normal in its parameters."""

    median: float
    width: float
    parameters: Floats
    covariance: Floats
    target_share: float
    spikes: Floats  # the share of the cells on each rung
    rungs: Floats  # log ratios

    def predictive(self, scores: Floats) -> Floats:
        """The log ratios of the clutter at these rising normal scores."""
        smooth = np.maximum.accumulate(self._smooth(scores))
        if not self.spikes.any():
            return smooth
        grid = np.linspace(smooth[0], max(smooth[-1], self.rungs[-1]) + 4, 1000)
        above = special.ndtr(-np.interp(grid, smooth, scores, right=np.inf))
        above += _beyond(1, grid[:, None] - self.rungs) @ self.spikes
        return np.interp(scores, -special.ndtri(above.clip(1e-300, 0.5)), grid)

    def _smooth(self, scores: Floats) -> Floats:
        """The same without the spikes, each raised by the doubt about it."""
        eased = scores - EASING * np.maximum(scores - EASED_FROM, 0)
        nudged = _quantile(special.log_ndtr(-eased), self.parameters + NUDGES)
        gradient = (nudged[1:] - nudged[0]) / NUDGE
        doubt = np.einsum("is,ij,js->s", gradient, self.covariance, gradient)
        doubt = np.minimum(doubt, (MOST_DOUBT * nudged[0]) ** 2)
        slope = np.gradient(nudged[0], scores)
        return np.asarray(self.median + self.width * (nudged[0] + scores * (np.sqrt(slope**2 + doubt) - slope)))


def fit_tail(histogram: Histogram, clumping: float, references: float, span: int) -> Tail:
    """The tail of clutter in which `clumping` cells count as one, against a level made of `references` cells.

    The window slides over profiles or maps of `span` cells.
    """
    # The quartiles of a few cells say little, and with none the answer is the prior.
    independent = histogram.cells / clumping
    trust = independent / (independent + 8)
    median = trust * float(histogram.exceeded_by(0.5)) + (1 - trust) * NOISE_MEDIAN
    width = histogram.width**trust
    edges = median + width * BIN_EDGES
    above = histogram.share_above(edges) if histogram.cells else np.zeros_like(edges)
    used = np.count_nonzero(above) + 3
    edges, above = edges[:used], above[:used]
    evidence = _Evidence(
        z=BIN_EDGES[:used],
        counts=-np.diff(above, append=0) * independent,
        cells=independent,
        tolerance=0.01 + 0.3 * np.sqrt(above),  # The far tail matters most.
        noise=_noise(width, references / clumping),
    )

    def exceeded_by(share: float, parameters: Floats) -> float:
        return float(median + width * _quantile(np.log([share]), parameters)[0])

    best, spikes, rungs = evidence.fit(evidence.noise, np.zeros((len(edges), 0))), np.zeros(0), np.zeros(0)
    for ladder in LADDERS:
        if best.cost < ladder.penalty:
            continue
        unit = FINE_UNIT * min(width, 1) if ladder.fine else 1.0
        # The ladder stands on the tail, which moves as it is fitted. From too high a start, both would climb.
        parameters, highest = evidence.noise, histogram.exceeded_by(0.02)
        for ceiling in (highest, np.inf, np.inf):
            foot = min(exceeded_by(ladder.foot, parameters), ceiling)
            means = np.arange(foot, max(foot, edges[-1]) + RUNG * unit, RUNG * unit)
            beyond = _beyond(ladder.steadiness, (edges[:, None] - means) / unit)
            fit = evidence.fit(parameters, -np.diff(beyond, axis=0, append=0))
            parameters = fit.parameters
        shares = fit.targets / max(independent, 1)
        if fit.cost + ladder.penalty < best.cost and not (ladder.fine and shares.sum() > MOST_FINE):
            best, rungs = fit._replace(cost=fit.cost + ladder.penalty), means
            like_spikes = ladder.steadiness == 1 and width > ONE_LOOK and fit.targets.sum() > MOST_TARGETS
            heights, most = rungs - exceeded_by(1e-4, parameters), max(DENSEST, MOST_TARGETS / max(span, 1))
            spikes = _spikes(shares, heights, most) if like_spikes else np.zeros_like(shares)
    target_share = min(best.targets.sum() / max(independent, 1) - spikes.sum(), 1)
    return Tail(median, width, best.parameters, evidence.covariance(best), target_share, spikes, rungs)


def _beyond(shape: float, log_ratio: Floats) -> Floats:
    """The chance that a gamma law of this shape exceeds its mean by the log ratio."""
    return np.asarray(special.gammaincc(shape, shape * np.exp(np.minimum(log_ratio, 50))))


def _spikes(shares: Floats, heights: Floats, most: float) -> Floats:
    """Those of the shares of the cells, at these log ratios over the threshold, that are clutter: all, over `most`."""
    if not shares.any():
        return shares
    # Nine tenths lie up to some rung. Strong targets above the next one do not hide the spikes below.
    usual = heights < heights[np.argmax(shares.cumsum() > 0.9 * shares.sum())] + 1.5 * RUNG
    strength = np.average(np.exp(heights[usual]), weights=shares[usual])
    return np.where(usual & (shares[usual].sum() > min(COMMON * strength**2, most)), shares, 0)


def _noise(width: float, references: float) -> Floats:
    """The parameters of noise with as many looks as give this width. With very many it is log-normal."""
    single = min(width, 1 / width)
    plateau = 0.135 * 0.04 ** min(width, 1) + 1 / (references + 2)
    return np.array([np.log(0.5), np.log(0.69), np.log(0.66 + 0.31 * single), special.logit(plateau)])


def _unpack(parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    log_share, log_a, log_c, logit = parameters.T[..., None]
    return log_share, np.exp(log_a), np.exp(log_c), special.expit(logit)


def _survival(z: Floats, parameters: Floats) -> Floats:
    log_share, a, c, xi = _unpack(parameters)
    return np.asarray(np.exp(log_share - a / (c * xi) * np.logaddexp(np.log1p(-xi), np.log(xi) + c * z)))


def _quantile(log_p: Floats, parameters: Floats) -> Floats:
    log_share, a, c, xi = _unpack(parameters)
    growth = np.maximum(log_share - log_p, 0) * c * xi / a
    return np.asarray((growth + np.log1p((xi - 1) * np.exp(-growth)) - np.log(xi)) / c)


class _Fit(NamedTuple):
    cost: float
    parameters: Floats
    humps: Floats  # (bins, rungs): where the targets of each rung fall
    targets: Floats  # on each rung


@dataclass(frozen=True)
class _Evidence:
    """Independent cells in the bins that start at `z`. No law is exact, so a count may be off by `tolerance`."""

    z: Floats
    counts: Floats
    cells: float
    tolerance: Floats
    noise: Floats

    def fit(self, parameters: Floats, humps: Floats) -> _Fit:
        """The most probable clutter and targets, by Gauss-Newton steps."""
        fit = self._score(parameters, humps, np.zeros(humps.shape[1]))
        if humps.size:
            # Weights from the counts themselves, since those from a model without targets would be wild.
            weights = self._weights(self.counts + 1)
            unexplained = self.counts - self._clutter(parameters)
            fit = self._score(parameters, humps, _non_negative(humps * weights[:, None], unexplained * weights))
        for _ in range(30):
            design, misfit = self._linearise(fit)
            # The clutter's parameters may move either way.
            solution = _non_negative(np.hstack([-design[:, :4], design]), misfit)
            move, targets = solution[4:8] - solution[:4], solution[8:]
            for step in 0.5 ** np.arange(8) / max(1, np.abs(move).max()):
                trial = self._score(fit.parameters + step * move, humps, fit.targets + step * (targets - fit.targets))
                if trial.cost < fit.cost:
                    break
            else:
                break
            fit, gain = trial, fit.cost - trial.cost
            if gain < 0.02:
                break
        return fit

    def covariance(self, fit: _Fit) -> Floats:
        occupied = fit.targets > 0.5
        design = self._linearise(fit)[0][:, np.r_[[True] * 4, occupied]]
        precision = design.T @ design + np.diag(np.r_[np.zeros(4), (fit.targets[occupied] + 1) ** -2])
        return np.asarray(np.linalg.inv(precision)[:4, :4])

    def _clutter(self, parameters: Floats) -> Floats:
        """The expected counts. The small constant stands for stray cells of any size."""
        counts = _survival(self.z, parameters) * self.cells
        counts[..., :-1] -= counts[..., 1:].copy()
        return counts + 1e-4

    def _weights(self, expected: Floats) -> Floats:
        return np.asarray((expected + (self.tolerance * expected) ** 2) ** -0.5)

    def _prior(self, parameters: Floats) -> tuple[float, Floats]:
        """The deviance of the prior, and the scales of its part that rules here."""
        squares = (parameters - self.noise) ** 2
        peak, base = squares @ PEAK**-2, squares @ BASE**-2 + BASE_PENALTY
        return (peak, PEAK) if peak < base else (base, BASE)

    def _score(self, parameters: Floats, humps: Floats, targets: Floats) -> _Fit:
        expected, counts, shape = self._clutter(parameters) + humps @ targets, self.counts, self.tolerance**-2
        # The deviance of negative binomial counts.
        misfit = special.rel_entr(counts, expected) - special.rel_entr(counts + shape, expected + shape)
        return _Fit(2 * misfit.sum() + self._prior(parameters)[0], parameters, humps, targets)

    def _linearise(self, fit: _Fit) -> tuple[Floats, Floats]:
        """The least-squares problem in the parameters' move and the targets: a row a bin, and four for the prior."""
        nudged, scales = self._clutter(fit.parameters + NUDGES), self._prior(fit.parameters)[1]
        weights = self._weights(nudged[0] + fit.humps @ fit.targets)
        bins = np.hstack([(nudged[1:] - nudged[0]).T / NUDGE, fit.humps]) * weights[:, None]
        design = np.vstack([bins, np.eye(4, bins.shape[1]) / scales[:, None]])
        return design, np.concatenate([(self.counts - nudged[0]) * weights, (self.noise - fit.parameters) / scales])


def _non_negative(design: Floats, misfit: Floats) -> Floats:
    return np.asarray(optimize.nnls(design, misfit, maxiter=100 * design.shape[1])[0])
