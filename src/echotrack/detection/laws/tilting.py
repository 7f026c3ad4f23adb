"""The law of any statistic of independent cells, by importance sampling.

False alarms come from the rare windows whose level is far too low, which plain draws never meet. So the cells are drawn
from a ladder of laws, each tilted further towards a low level than the last, and the draws are weighted back.
The tilt follows the statistic's influence function, which is measured, so nothing need be known of the statistic.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from echotrack.aliases import Floats, Integers
from echotrack.detection.laws.algebra import quotient
from echotrack.detection.laws.cells import GRID, Cells, Coordinates, Level
from echotrack.detection.laws.law import Law, Tabulated

_PROBES = special.ndtr(np.linspace(-4, 4, 17))
_STRIDE = 1.5  # The Rényi divergence between one rung's windows and the next's.
_HEIGHT, _MARGIN = 2.0, 6.0  # The ladder's reach above the true law, and below the rarest event, in nats.
_FIRST_CELLS, _BATCH_CELLS = 2**10, 2**17
_MOST_WORK = 256  # The cells drawn, times the square of the error asked for.


class Need(NamedTuple):
    """What a level's law is for: the chance that a cell of the law `tested` exceeds some multiple of the level.

    Down to a chance of `rarest`, its relative standard error should be at most `error`.
    """

    tested: Law
    rarest: float = 1e-8
    error: float = 0.004


def simulate_level(statistic: Level, cells: Cells, need: Need) -> Tabulated:
    """The law of the level. The draws are seeded, and stop when the need is met or at a fixed limit."""
    window = _Sampler(Coordinates(statistic, cells))
    rungs = np.array([window.truth, *window.climb(-1, _MARGIN - np.log(need.rarest)), *window.climb(1, _HEIGHT)])
    most = int(_MOST_WORK / need.error**2) // max(window.n, 16)
    more = np.full(len(rungs), max(32, _FIRST_CELLS // window.n))
    sources, batches = np.empty(0, np.intp), []
    while True:
        new = np.repeat(np.arange(len(rungs)), more)
        batches += [window.draw(rungs, part) for part in np.array_split(new, 1 + new.size * window.n // _BATCH_CELLS)]
        sources = np.append(sources, new)
        log_level, log_likelihood = map(np.concatenate, zip(*batches, strict=True))
        level, variances = _weigh(log_level, log_likelihood, sources, need)
        if level.error <= need.error or sources.size >= most:
            return level
        # Neyman's rule: each rung gets draws in proportion to the noise that it makes.
        drawn = np.bincount(sources)
        noise = np.sqrt(variances * drawn)
        wanted = 1.3 * (noise * noise.sum(axis=1, keepdims=True)).max(axis=0) / need.error**2
        more = np.clip(wanted - drawn, 0, 10 * drawn)
        more = np.ceil(more * min(1, (most - sources.size) / more.sum())).astype(np.intp)


class _Sampler:
    """Draws of windows. A rung is the log probability of each point of GRID, for each group of coordinates."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, self.counts, self.n = coordinates, coordinates.counts, int(coordinates.counts.sum())
        self.random = np.random.default_rng(0)
        self.truth = np.tile(special.log_softmax(-(GRID**2) / 2), (self.counts.size, 1))

    def climb(self, direction: int, end: float) -> list[Floats]:
        """Rungs towards lower levels (−1) or higher ones (1), until one diverges from the true law by `end`."""
        rung, rungs = self.truth, list[Floats]()
        while len(rungs) < 40 and self.counts @ (np.exp(rung) * (rung - self.truth)).sum(axis=1) < end:
            chance = np.exp(rung)
            tilt = direction * self._influence(chance)
            tilt -= (chance * tilt).sum(axis=1, keepdims=True)
            spread = np.sqrt(self.counts @ (chance * tilt**2).sum(axis=1))
            if spread < 1e-9:  # The level has reached the edge of its support.
                break
            tilt = (tilt * np.sqrt(_STRIDE) / spread).clip(-300, 300)
            while self._divergence(chance, tilt) > 1.3 * _STRIDE:
                tilt *= 0.8
            rung = rung + tilt - np.log((chance * np.exp(tilt)).sum(axis=1, keepdims=True))
            rungs.append(rung)
        return rungs

    def draw(self, rungs: Floats, sources: Integers) -> tuple[Floats, Floats]:
        """A window from each of the sorted `sources`: its log level, and its log likelihood on every rung."""
        used = zip(*np.unique(sources, return_counts=True), strict=True)
        points = np.concatenate([self._points(np.exp(rungs[source]), rows) for source, rows in used])
        members = (np.ones(points.size), points.ravel(), np.arange(0, points.size + 1, self.n))
        tally = sparse.csr_array(members, shape=(len(points), self.truth.size))
        return self.coordinates.log_level(points, self.random), tally @ rungs.reshape(len(rungs), -1).T

    def _divergence(self, chance: Floats, tilt: Floats) -> float:
        gain = np.exp(tilt)
        return float(self.counts @ np.log((chance * gain**2).sum(axis=1) / (chance * gain).sum(axis=1) ** 2))

    def _points(self, chance: Floats, rows: int) -> Integers:
        groups = []
        for group, count in enumerate(self.counts):
            # How often each point comes, and then where, is quicker to draw than one after another.
            points = np.repeat(np.arange(GRID.size), self.random.multinomial(rows * count, chance[group]))
            self.random.shuffle(points)
            groups.append(points.reshape(rows, count) + group * GRID.size)
        return np.hstack(groups)

    def _influence(self, chance: Floats) -> Floats:
        """The mean log level when one coordinate is put at each point of GRID, and the others are left to chance."""
        probes = np.array([np.searchsorted(group, _PROBES) for group in np.cumsum(chance, axis=1)])
        windows = np.tile(self._points(chance, max(2, 256 // self.n)), (*probes.shape, 1, 1))
        for group, end in enumerate(np.cumsum(self.counts)):
            windows[group, :, :, end - 1] = probes[group, :, None] + group * GRID.size
        log_level = self.coordinates.log_level(windows, self.random).mean(axis=-1)
        return np.array([np.interp(GRID, GRID[at], level) for at, level in zip(probes, log_level, strict=True)])


def _weigh(log_level: Floats, log_likelihood: Floats, sources: Integers, need: Need) -> tuple[Tabulated, Floats]:
    """The law of the level, and each rung's part in the relative variance of a few false-alarm rates."""
    drawn = np.bincount(sources)
    shares = special.softmax(log_likelihood + np.log(drawn), axis=1)
    # Each rung's probabilities add up to 1. Weights that get all those totals right remove most of the noise.
    inverse = np.linalg.pinv(shares.T @ shares, hermitian=True)
    weights = shares[:, 0] * np.maximum(shares @ (inverse @ drawn), 1e-3)
    level = Tabulated.of_points(log_level, weights)

    ratios = quotient(need.tested, level).log_quantile(-special.ndtri(need.rarest ** np.array([0.25, 0.5, 0.75, 1])))
    alarms = shares[:, :1] * np.exp(need.tested.tabulated.log_tail(log_level[:, None] + ratios))
    noise = (alarms - shares @ (inverse @ (shares.T @ alarms))) / alarms.sum(axis=0)
    variances = np.array([np.bincount(sources, column**2) for column in noise.T], dtype=np.float64)
    level.error = float(np.sqrt(variances.sum(axis=1).max()))
    return level, variances
