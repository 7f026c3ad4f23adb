"""A window's random cells, in coordinates on which its level depends almost additively."""

from collections.abc import Callable

import numpy as np
from scipy import special

from echotrack.aliases import Array, Floats, Integers
from echotrack.detection.laws.law import Law, interpolate_evenly
from echotrack.errors import InputError

Cells = tuple[tuple[Law, int], ...]
"""A window's independent reference cells in their order, as runs: a law, and how many cells follow it."""

Level = Callable[[Floats], Array]

GRID: Floats = np.arange(-9, 7, 1 / 16)
"""The normal scores that a coordinate may take. On a grid, a coordinate's law is one short vector."""

# A cell's power is looked up by its hazard, −ln P(a cell is stronger).
_LOG_HAZARDS = np.arange(-48, 4, 1 / 64)
_HAZARD_SCORES = -special.ndtri_exp(-np.exp(_LOG_HAZARDS))


class Coordinates:
    """Each run is one pivot cell of a chosen rank, the places of the cells below it, and those of the cells above.

    Given the pivot, the other cells are independent. The rank is the fewest cells that, by fading, make the level fade.
    `counts` holds the size of each group of alike coordinates.
    """

    def __init__(self, statistic: Level, cells: Cells) -> None:
        self._statistic = statistic
        self._runs = [_Run(law, n, n if len(cells) > 1 else _fewest_to_fade(statistic, n)) for law, n in cells]
        self.counts = np.array([count for run in self._runs for count, _ in run.groups])
        self._values = np.concatenate([values for run in self._runs for _, values in run.groups])
        n = int(self.counts.sum())
        trial = np.random.default_rng(0).exponential(size=(4, n))
        self._symmetric = np.allclose(statistic(np.sort(trial)), statistic(trial), rtol=1e-9)

    def log_level(self, points: Integers, random: np.random.Generator) -> Floats:
        """The log level of windows (..., rows, n), whose coordinates are indices into the groups' grids, end to end."""
        powers, start = self._values.take(points), 0
        for run in self._runs:
            part = powers[..., start : (start := start + run.n)]
            part[...] = run.powers(part)
            if not self._symmetric:
                order = random.random(part.shape[-2:]).argsort()
                part[...] = part[..., np.arange(len(order))[:, None], order]
        with np.errstate(all="ignore"):
            log_level = np.log(self._statistic(powers.reshape(-1, start))).reshape(points.shape[:-1])
        if np.isnan(log_level).any():
            raise InputError(f"the statistic {self._statistic} is negative or NaN for some sets of {start} cells")
        return np.asarray(log_level.clip(-650, 650))


class _Run:
    def __init__(self, law: Law, n: int, rank: int) -> None:
        self.n, self._rank = n, rank
        pivot = -special.log_ndtr(-rank_scores(rank, n, GRID))
        groups = [(rank - 1, special.ndtr(GRID)), (1, pivot), (n - rank, -special.log_ndtr(-GRID))]
        self.groups = [(count, values) for count, values in groups if count]
        self._log_powers = law.tabulated.log_quantile(_HAZARD_SCORES).clip(-650, 650)

    def powers(self, values: Floats) -> Floats:
        """The cells, from their shares of the pivot's quantile (below it) and their excess hazards (above it)."""
        below = self._rank - 1
        pivot = values[..., below, None]
        hazards = np.concatenate(
            [-np.log1p(values[..., :below] * np.expm1(-pivot)), pivot, values[..., below + 1 :] + pivot], axis=-1
        )
        return np.exp(interpolate_evenly(np.log(hazards), _LOG_HAZARDS, self._log_powers))


def rank_scores(k: int, n: int, scores: Floats) -> Floats:
    """The quantiles, at `scores`, of the k-th smallest of n standard normal variables."""
    below = special.betaincinv(k, n + 1 - k, special.ndtr(scores[scores < 0]))
    above = special.betaincinv(n + 1 - k, k, special.ndtr(-scores[scores >= 0]))
    return np.concatenate([special.ndtri(below), -special.ndtri(above)])


def _fewest_to_fade(statistic: Level, n: int) -> int:
    faded, order = 1e-30, np.random.default_rng(0).permutation(n)
    too_few, enough = 0, n
    while enough - too_few > 1:
        count = (too_few + enough) // 2
        levels = statistic(np.where(order < np.array([[count], [n]]), faded, 1.0))
        fades = levels[0] < (n + 1) * levels[1]
        too_few, enough = (too_few, count) if fades else (count, enough)
    return enough
