"""The posterior of scale and shape in many windows at once.

It is held on a grid of shapes and of scales relative to one cell of the window, the pivot. The grid is the same for all
windows, so their log likelihoods are sums of the rows of one table.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from echotrack.aliases import Floats, Integers
from echotrack.compiled import kernel
from echotrack.detection.bayes.censoring import LEAST_SPREAD, censor, fewest_seen, only_censors
from echotrack.detection.bayes.shapes import ratio_laws
from echotrack.detection.clutter import Family, ParetoI
from echotrack.detection.laws.cells import rank_scores
from echotrack.detection.laws.law import bounded_log
from echotrack.detection.statistics import Statistic

_STEP = 0.05  # Between relative log powers, in their inverse hyperbolic sine.
_PIVOT_SCORES = np.arange(-7, 6, 0.8)


class OnGrid:
    """The predictive laws of some windows' cells (m, n). The methods take one value for each window."""

    def __init__(self, family: Family, statistic: Statistic | None, cells: Floats) -> None:
        n = cells.shape[1]
        log_cells, seen = censor(cells, statistic)
        fewest = fewest_seen(statistic, n)
        rank = 1 if isinstance(family, ParetoI) else min(fewest, n // 2 + 1)  # The cell that says most of the scale.
        # Relative to its own spread, a window of a family that merely stretches has a shape near 1.
        normalise = bool(family.stretch) and only_censors(statistic)
        size = _rounded(n)
        grid_rank = size // 2 + 1 if rank > n // 2 else max(1, round(rank * size / n))
        self._grid = grid = _grid(family, size, grid_rank, _rounded(fewest), normalise)

        self._origin, self._tails = log_cells[:, rank - 1], grid.tails
        self._spread = np.maximum(log_cells.std(axis=1), LEAST_SPREAD) if normalise else np.ones(len(cells))
        self._posterior = grid.posterior((log_cells - self._origin[:, None]) / self._spread[:, None], seen)
        if statistic is not None and not only_censors(statistic):
            # The cells tell only the shape, and the statistic tells the scale.
            self._posterior = self._posterior.reshape(len(cells), -1, _PIVOT_SCORES.size).sum(axis=2)
            self._origin, self._tails = bounded_log(statistic(cells)), _ratio_tails(grid, statistic, n)

    def log_tail(self, log_x: Floats) -> Floats:
        index, share = self._grid.place((log_x - self._origin) / self._spread)
        return np.minimum((1 - share) * self._log_tail_at(index) + share * self._log_tail_at(index + 1), 0)

    def log_quantile(self, score: Floats) -> Floats:
        powers, goal = self._grid.powers, special.log_ndtr(-score)
        index = np.zeros(goal.size, np.intp)
        for bit in reversed(range(powers.size.bit_length())):
            trial = np.minimum(index + 2**bit, powers.size - 2)
            index = np.where(self._log_tail_at(trial) > goal, trial, index)
        before, after = self._log_tail_at(index), self._log_tail_at(index + 1)
        relative = powers[index] + (goal - before) / (after - before) * np.diff(powers)[index]
        return np.asarray(self._origin + self._spread * relative)

    def _log_tail_at(self, index: Integers) -> Floats:
        """At points of the grid, less a slight slope that keeps the strongest echoes in order."""
        return np.asarray(np.log(np.vecdot(self._posterior, self._tails[index])) - 1e-9 * index)


class _Grid:
    """Shapes and scales for windows of about n cells, `seen` uncensored, with their densities and tails at `powers`."""

    def __init__(self, family: Family, n: int, rank: int, seen: int, normalise: bool) -> None:
        self.family = family
        # A few cells leave the spread so uncertain that thresholds lie very many spreads away.
        self._unit, furthest = (0.5, 20 * 1e7 ** (3 / max(seen, 3))) if normalise else (0.05, 600)
        self._reach = round(np.arcsinh(furthest / self._unit) / _STEP)
        self.powers = self._unit * np.sinh(np.arange(-self._reach, self._reach + 1) * _STEP)

        step = min(0.5, (0.9 if family.stretch else 1.4) / np.sqrt(seen))
        if normalise:
            self.log_shapes = family.stretch * np.arange(-1 - 4 * step, 1 + 4 * step + 20 / (seen - 1), step)
        else:
            self.log_shapes = np.arange(np.log(family.shapes[0]), np.log(family.shapes[1]), step)
        members = [family.member(log_shape) for log_shape in self.log_shapes]
        quick = members if family.stretch else [member.tabulated for member in members]
        pivot_scores = rank_scores(rank, n, _PIVOT_SCORES)
        pivots = np.array([member.log_quantile(pivot_scores) for member in quick])
        at = pivots[..., None] + self.powers
        densities = np.concatenate([member.log_density(x) for member, x in zip(members, at, strict=True)])
        log_tails = np.concatenate([member.log_tail(x) for member, x in zip(quick, at, strict=True)])

        self.tails = _as_tails(log_tails)
        self._likelihoods = np.ascontiguousarray(np.hstack([densities, log_tails]).T.clip(-1e4), dtype=np.float32)
        log_steps = bounded_log(np.gradient(pivots, axis=1))
        self._log_prior = (log_steps + family.log_prior(self.log_shapes)[:, None]).ravel().astype(np.float32)

    def place(self, log_power: Floats) -> tuple[Integers, Floats]:
        """The point below each relative log power, and the share of the way to the next. Past the ends it runs on."""
        index = np.floor(np.arcsinh(np.nan_to_num(log_power) / self._unit) / _STEP).astype(np.intp) + self._reach
        index = index.clip(0, self.powers.size - 2)
        return index, (log_power - self.powers[index]) / np.diff(self.powers)[index]

    def posterior(self, log_cells: Floats, seen: Integers) -> Floats:
        """The probability of each shape and scale, for each row of sorted relative log powers."""
        index, share = self.place(log_cells)
        index += self.powers.size * (np.arange(log_cells.shape[1]) >= seen[:, None])
        posterior = np.tile(self._log_prior, (len(index), 1))
        _add_rows(self._likelihoods, index, share.clip(0, 1).astype(np.float32), posterior)
        posterior -= posterior.max(axis=1, keepdims=True)
        np.exp(np.maximum(posterior, -70, out=posterior), out=posterior)
        return np.asarray(posterior / posterior.sum(axis=1, keepdims=True), dtype=np.float64)


@kernel
def _add_rows(
    table: NDArray[np.float32], index: Integers, share: NDArray[np.float32], sums: NDArray[np.float32]
) -> None:
    """For each cell, add to its window's sums a blend of the table's row `index` and the next."""
    for window in range(index.shape[0]):
        total = sums[window]
        for cell in range(index.shape[1]):
            below, above, weight = table[index[window, cell]], table[index[window, cell] + 1], share[window, cell]
            for node in range(total.size):
                total[node] += below[node] + weight * (above[node] - below[node])


_grid = lru_cache(maxsize=24)(_Grid)


@lru_cache(maxsize=256)
def _ratio_tails(grid: _Grid, statistic: Statistic, n: int) -> Floats:
    return _as_tails(
        np.array([law.log_tail(grid.powers) for law in ratio_laws(grid.family, statistic, n, grid.log_shapes)])
    )


def _as_tails(log_tails: Floats) -> Floats:
    return np.asarray(np.exp(np.ascontiguousarray(log_tails.T).clip(-300)))


def _rounded(n: int) -> int:
    """Down to 8, 12, 16, 24, 32 and so on, so that windows of nearly one size share a grid."""
    dropped = n.bit_length() - 2 if n > 8 else 0
    return n >> dropped << dropped
