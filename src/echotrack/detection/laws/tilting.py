"""The law of any statistic of independent cells, by importance sampling.

False alarms come from the rare windows whose level is far too low, which plain draws never meet. So the cells are drawn
from a ladder of laws, each tilted further towards a low level than the last, and the draws are weighted back.
The tilt follows the statistic's influence function, which is measured, so nothing need be known of the statistic.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse, special

from echotrack.detection.laws.law import Array, Law, Table, quotient
from echotrack.errors import InputError

Cells = tuple[tuple[Law, int], ...]
"""A window's reference cells in their order, as runs: a law, and how many cells follow it."""

GOAL = 0.004
"""The relative standard error that the draws aim at, in false-alarm rates down to 1e-8."""

_GRID = np.arange(-9, 7, 1 / 128)  # A cell is one of these normal scores, so that a law is one vector.
_PROBES = special.ndtr(np.linspace(-4, 4, 21))
_STRIDE = 1.5  # The Rényi divergence between one rung's windows and the next's.
_DEPTH, _HEIGHT = 24.0, 2.0  # The divergences from the true law at which the ladder ends, below and above.
_FIRST_CELLS, _MOST_CELLS, _BATCH_CELLS = 2048, 2**24, 2**18


def simulate_level(statistic: Callable[[Array], Array], cells: Cells, tested: Law) -> Table:
    """The law of `statistic(cells)`, with draws enough for thresholds on a cell of the law `tested`."""
    window = _Window(statistic, cells)
    rungs = np.array([window.truth, *window.climb(-1, _DEPTH), *window.climb(1, _HEIGHT)])
    rows, limit = max(32, _FIRST_CELLS // window.n), max(32, _MOST_CELLS // (window.n * len(rungs)))
    batches, drawn = [], 0
    while True:
        batch = max(1, _BATCH_CELLS // (window.n * len(rungs)))
        batches += [window.draw(rungs, min(batch, rows - start)) for start in range(drawn, rows, batch)]
        level = _weigh(*map(np.concatenate, zip(*batches, strict=True)), tested)
        if level.error <= GOAL or rows >= limit:
            return level
        drawn, rows = rows, min(limit, 16 * rows, int(1.2 * rows * (level.error / GOAL) ** 2))


class _Window:
    """Draws of a window's cells. A rung is the log probability of each point of the grid, for each run of cells."""

    def __init__(self, statistic: Callable[[Array], Array], cells: Cells) -> None:
        self.statistic, self.random = statistic, np.random.default_rng(0)
        self.counts = np.array([count for _, count in cells])
        self.n = int(self.counts.sum())
        self.powers = np.exp(np.concatenate([law.table.log_quantile(_GRID) for law, _ in cells]).clip(-650, 650))
        self.truth = np.tile(special.log_softmax(-(_GRID**2) / 2), (len(cells), 1))

    def climb(self, direction: int, end: float) -> list[Array]:
        """Rungs that lead from the true law towards lower levels (−1) or higher ones (1)."""
        rung, rungs = self.truth, list[Array]()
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

    def draw(self, rungs: Array, rows: int) -> tuple[Array, Array]:
        """The log level of `rows` windows from each rung, and the log likelihood of every window on every rung."""
        points = np.concatenate([self._points(np.exp(rung), rows) for rung in rungs])
        members = (np.ones(points.size), points.ravel(), np.arange(0, points.size + 1, self.n))
        tally = sparse.csr_array(members, shape=(len(points), self.powers.size))
        return self._log_level(points), tally @ rungs.reshape(len(rungs), -1).T

    def _divergence(self, chance: Array, tilt: Array) -> float:
        gain = np.exp(tilt)
        return float(self.counts @ np.log((chance * gain**2).sum(axis=1) / (chance * gain).sum(axis=1) ** 2))

    def _points(self, chance: Array, rows: int) -> Array:
        """Windows of indices into `powers`."""
        runs = []
        for run, count in enumerate(self.counts):
            # How often each point comes, and then where, is quicker to draw than one cell after another.
            points = np.repeat(np.arange(_GRID.size), self.random.multinomial(rows * count, chance[run]))
            self.random.shuffle(points)
            runs.append(points.reshape(rows, count) + run * _GRID.size)
        return np.hstack(runs)

    def _influence(self, chance: Array) -> Array:
        """The mean log level when one cell is put at each point of the grid, and the others are left to chance."""
        rows = max(4, 384 // self.n)
        others, influence = self._points(chance, rows), np.empty_like(chance)
        for run, end in enumerate(np.cumsum(self.counts)):
            probes = np.unique(np.searchsorted(np.cumsum(chance[run]), _PROBES))
            windows = np.tile(others, (probes.size, 1, 1))
            place = self.random.integers(end - self.counts[run], end, size=rows)
            windows[:, np.arange(rows), place] = probes[:, None] + run * _GRID.size
            log_level = self._log_level(windows.reshape(-1, self.n)).reshape(-1, rows)
            influence[run] = np.interp(_GRID, _GRID[probes], log_level.mean(axis=1))
        return influence

    def _log_level(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            log_level = np.log(self.statistic(self.powers.take(points)))
        if np.isnan(log_level).any():
            raise InputError(f"the statistic {self.statistic} is negative or NaN for some sets of {self.n} cells")
        return np.asarray(log_level.clip(-650, 650))


def _weigh(log_level: Array, log_likelihood: Array, tested: Law) -> Table:
    """The law of the level, with its error, from draws on all the rungs. The first rung is the true law."""
    order = np.argsort(log_level)
    log_level, shares = log_level[order], special.softmax(log_likelihood[order], axis=1)
    # Each rung's probabilities add up to 1. Weights that get all those totals right remove most of the noise.
    inverse = np.linalg.pinv(shares.T @ shares, hermitian=True)
    weights = shares[:, 0] * np.maximum(shares @ inverse.sum(axis=1), 1e-3 * shares.shape[1] / len(shares))
    level = _smooth(log_level, weights / weights.sum())

    ratios = quotient(tested, level).log_quantile(-special.ndtri(np.array([1e-3, 1e-6, 1e-8])))
    alarms = shares[:, :1] * np.exp(tested.table.log_tail(log_level[:, None] + ratios))
    noise = alarms - shares @ (inverse @ (shares.T @ alarms))
    level.error = float(np.max(np.linalg.norm(noise, axis=0) / alarms.sum(axis=0)))
    return level


def _smooth(log_level: Array, weights: Array) -> Table:
    """A smooth law through the centres of thin slices of the sorted, weighted draws."""
    mass, moment = np.cumsum(weights), np.cumsum(weights * log_level)
    edges = np.arange(-9, 4.7, 0.2)
    edges = edges[(special.ndtr(edges) > mass[3]) & (special.ndtr(edges) < mass[-4])]
    slices = np.diff(special.ndtr(edges))
    centres = -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) / slices
    return Table.of_quantiles(np.diff(np.interp(special.ndtr(edges), mass, moment)) / slices, centres)
