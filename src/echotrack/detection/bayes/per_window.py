"""Detectors that integrate out both scale and shape in each window alone, for many windows at a time.

Without a closed form, the posterior is held on a grid of shapes and scales, relative to one cell of the window. The grid
is the same for all windows, so their log likelihoods are one matrix product, and their predictive tails another.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from echotrack.detection.bayes.censoring import LEAST_SPREAD, censor, fewest_seen, only_censors
from echotrack.detection.bayes.closed import closed_form
from echotrack.detection.clutter import Family, ParetoI
from echotrack.detection.laws.cells import rank_scores
from echotrack.detection.laws.law import LOG_LIMIT, Array, Law, bounded_log
from echotrack.detection.ratio import ratio_law
from echotrack.detection.statistics import Statistic

_STEP = 0.05  # Of the grid of relative log powers, which is even in their inverse hyperbolic sine.
_BLOCK = 2**16  # Posterior values held at a time, to stay in the cache.


@dataclass(frozen=True)
class WindowTest:
    """The predictive law for each row of positive reference cells (m, n). With one cell there is none, and all is NaN."""

    family: Family
    statistic: Statistic | None

    def log_p(self, cells: Array, power: Array) -> Array:
        """The log p-value of each row's cell under test, whose power is (m,)."""
        return self._each(cells, "log_tail", bounded_log(power))

    def threshold(self, cells: Array, pfa: float) -> Array:
        """The power that each row's cell under test exceeds with probability `pfa`."""
        log_thresholds = self._each(cells, "log_quantile", np.full(len(cells), -special.ndtri(pfa)))
        return np.where(log_thresholds > LOG_LIMIT, np.inf, np.exp(np.minimum(log_thresholds, LOG_LIMIT)))

    def _each(self, cells: Array, method: str, values: Array) -> Array:
        results, n = np.full(len(cells), np.nan), cells.shape[1]
        if n < 2:
            return results
        form = closed_form(self.family, self.statistic, n)
        grid = None if form else _grid(self.family, self.statistic, n)
        rows = max(64, _BLOCK // (n if grid is None else max(n, grid.log_prior.size)))
        for start in range(0, len(cells), rows):
            block = cells[start : start + rows]
            law = (
                form(*censor(block, self.statistic)) if form else _OnGrid(_grid(self.family, self.statistic, n), block)
            )
            with np.errstate(over="ignore"):
                results[start : start + rows] = getattr(law, method)(values[start : start + rows])
        return results


class _Grid:
    """Shapes and scales, with the log density and tail of each at a row of log powers relative to the pivot cell."""

    def __init__(self, family: Family, statistic: Statistic | None, n: int) -> None:
        self.statistic, seen = statistic, fewest_seen(statistic, n)
        self.rank = 1 if isinstance(family, ParetoI) else min(seen, n // 2 + 1)  # The cell that says most of the scale.
        # Relative to its own spread, a window of a family that merely stretches has a shape near 1.
        self.normalise = bool(family.stretch) and only_censors(statistic)
        self.unit = 0.5 if self.normalise else 0.05
        self.reach = round(np.arcsinh((1e7 ** (3 / max(seen, 3)) if self.normalise else 30) * 20 / self.unit) / _STEP)
        self.powers = self.unit * np.sinh(np.arange(-self.reach, self.reach + 1) * _STEP)

        step = min(0.5, (1.0 if family.stretch else 1.6) / np.sqrt(seen))
        if self.normalise:
            log_shapes = family.stretch * np.arange(-1 - 4 * step, 1 + 4 * step + 20 / (seen - 1), step)
        else:
            step = 2.0 ** np.floor(np.log2(step))  # Windows of nearly the same size then share their laws.
            log_shapes = step * np.arange(np.ceil(np.log(family.shapes[0]) / step), np.log(family.shapes[1]) / step)
        scores = np.arange(-7, 6, 0.8)
        pivots = rank_scores(self.rank, n, scores)
        members = list(map(family.member, log_shapes))
        places = np.array([_quick(member).log_quantile(pivots) for member in members])
        at = [places[index, :, None] + self.powers for index in range(len(members))]
        with np.errstate(over="ignore"):
            densities = np.concatenate([law.log_density(x) for law, x in zip(members, at, strict=True)])
            log_tails = np.concatenate([_quick(law).log_tail(x) for law, x in zip(members, at, strict=True)])
        self.likelihoods = np.ascontiguousarray(np.hstack([densities, log_tails]).T.clip(-1e4), dtype=np.float32)
        steps = np.maximum(np.gradient(places, axis=1), 1e-300)
        self.log_prior = (np.log(steps) + family.log_prior(log_shapes)[:, None]).ravel().astype(np.float32)
        if statistic is not None and not only_censors(statistic):  # The cells tell the shape, and it tells the scale.
            ratios = [ratio_law(statistic, family.with_shape(shape), n) for shape in np.exp(log_shapes)]
            log_tails = np.repeat([ratio.log_tail(self.powers) for ratio in ratios], scores.size, axis=0)
        self.tails = np.exp(np.ascontiguousarray(log_tails.T).clip(-300))

    def place(self, log_power: Array) -> tuple[NDArray[np.intp], Array]:
        """The point below each relative log power, and the share of the way to the next. Past the ends it runs on."""
        index = np.floor(np.arcsinh(np.nan_to_num(log_power) / self.unit) / _STEP).astype(np.intp) + self.reach
        index = index.clip(0, self.powers.size - 2)
        return index, (log_power - self.powers[index]) / np.diff(self.powers)[index]


class _OnGrid:
    """The predictive laws of some windows."""

    def __init__(self, grid: _Grid, cells: Array) -> None:
        log_cells, seen = censor(cells, grid.statistic)
        m, n = cells.shape
        self._grid, self._origin = grid, log_cells[:, grid.rank - 1]
        self._spread = np.maximum(log_cells.std(axis=1), LEAST_SPREAD) if grid.normalise else np.ones(m)
        index, share = grid.place((log_cells - self._origin[:, None]) / self._spread[:, None])
        index, share = index + grid.powers.size * (np.arange(n) >= seen[:, None]), share.clip(0, 1)
        used = np.unique(index[..., None] + [0, 1])
        places = (np.searchsorted(used, index) + used.size * np.arange(m)[:, None]).ravel()
        tally = np.bincount(np.append(places, places + 1), np.append(1 - share, share), m * used.size)
        posterior = tally.reshape(m, -1).astype(np.float32) @ grid.likelihoods[used] + grid.log_prior
        posterior = np.exp(np.maximum(posterior - posterior.max(axis=1, keepdims=True), -70))
        self._posterior = posterior / posterior.sum(axis=1, keepdims=True, dtype=np.float64)
        if grid.statistic is not None and not only_censors(grid.statistic):
            self._origin = bounded_log(grid.statistic(cells))

    def log_tail(self, log_x: Array) -> Array:
        index, share = self._grid.place((log_x - self._origin) / self._spread)
        return np.minimum((1 - share) * self._log_tail_at(index) + share * self._log_tail_at(index + 1), 0)

    def log_quantile(self, score: Array) -> Array:
        powers, goal = self._grid.powers, special.log_ndtr(-score)
        index = np.zeros(goal.size, np.intp)
        for bit in reversed(range(powers.size.bit_length())):
            trial = np.minimum(index + 2**bit, powers.size - 2)
            index = np.where(self._log_tail_at(trial) > goal, trial, index)
        before, after = self._log_tail_at(index), self._log_tail_at(index + 1)
        relative = powers[index] + (goal - before) / (after - before) * np.diff(powers)[index]
        return np.asarray(self._origin + self._spread * relative)

    def _log_tail_at(self, index: NDArray[np.intp]) -> Array:
        """At points of the grid, less a slight slope that keeps the strongest echoes in order."""
        return np.asarray(np.log(np.vecdot(self._posterior, self._grid.tails[index])) - 1e-9 * index)


def _quick(law: Law) -> Law:
    return law.table if isinstance(law, Family) else law


_grid = lru_cache(maxsize=64)(_Grid)
