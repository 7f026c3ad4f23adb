"""Distances between two sets of points: GOSPA (Rahmathullah, García-Fernández and Svensson 2017) and OSPA."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.sparse import block_array, csr_array, eye_array, hstack
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from echotrack.aliases import Floats, Integers
from echotrack.errors import InputError

_MOST_DENSE_PAIRS = 250**2  # beyond this, finding the near pairs first is quicker
_BATCH = 500  # estimates


class Gospa(NamedTuple):
    """GOSPA with α = 2. Its parts are raised to the order: distance ** order = localisation + missed + false."""

    distance: float
    localisation: float
    missed: float
    false: float


@dataclass(frozen=True)
class Matching:
    """The best pairing of estimates with truths, among pairs that are nearer than the cutoff."""

    estimates: Integers
    truths: Integers
    missed: int
    false: int
    localisation: float
    cutoff: float
    order: float

    def gospa(self) -> Gospa:
        penalty = self.cutoff**self.order / 2
        parts = self.localisation, penalty * self.missed, penalty * self.false
        return Gospa(sum(parts) ** (1 / self.order), *parts)

    def ospa(self) -> float:
        unpaired = max(self.missed, self.false)
        total = self.localisation + self.cutoff**self.order * unpaired
        return float((total / max(len(self.truths) + unpaired, 1)) ** (1 / self.order))


def gospa(estimates: ArrayLike, truths: ArrayLike, cutoff: float, order: float = 2) -> Gospa:
    """GOSPA and its parts, between points shaped (estimates, axes) and (truths, axes).

    A pair costs its distance ** order, and a point left without a partner costs cutoff ** order / 2.
    """
    return match(estimates, truths, cutoff, order).gospa()


def ospa(estimates: ArrayLike, truths: ArrayLike, cutoff: float, order: float = 2) -> float:
    """OSPA between points shaped (estimates, axes) and (truths, axes): an error for each object, `cutoff` at most."""
    return match(estimates, truths, cutoff, order).ospa()


def match(estimates: ArrayLike, truths: ArrayLike, cutoff: float, order: float) -> Matching:
    """The pairing that minimises Σ min(distance, cutoff) ** order, which is the best for both GOSPA and OSPA."""
    if not (0 < cutoff < np.inf and 1 <= order < np.inf):
        raise InputError(f"the cutoff must be positive and the order 1 or more, not {cutoff} and {order}")
    found, real = _points(estimates, "estimates"), _points(truths, "truths")
    if not len(found) or not len(real):
        return Matching(np.empty(0, np.intp), np.empty(0, np.intp), len(real), len(found), 0.0, cutoff, order)
    if found.shape[1] != real.shape[1]:
        raise InputError(f"the estimates have {found.shape[1]} axes and the truths {real.shape[1]}")

    if len(found) * len(real) <= _MOST_DENSE_PAIRS:
        rows, columns = linear_sum_assignment(np.minimum(cdist(found, real) / cutoff, 1) ** order)
    else:
        rows, columns = _assign_near_pairs(found, real, cutoff, order)
    gaps = np.linalg.norm(found[rows] - real[columns], axis=1)
    near = gaps < cutoff
    pairs, localisation = int(near.sum()), float(np.sum(gaps[near] ** order))
    return Matching(rows[near], columns[near], len(real) - pairs, len(found) - pairs, localisation, cutoff, order)


def _points(points: ArrayLike, name: str) -> Floats:
    array = np.asarray(points, float)
    if array.ndim not in (1, 2) or not np.isfinite(array).all():
        raise InputError(f"the {name} must be finite and shaped (points, axes)")
    return array if array.ndim == 2 else array[:, None]


def _assign_near_pairs(found: Floats, real: Floats, cutoff: float, order: float) -> tuple[Integers, Integers]:
    near = KDTree(found).sparse_distance_matrix(KDTree(real), cutoff, output_type="ndarray")
    # Costs are raised by 1, as the solver reads 0 as no edge.
    costs = csr_array((1 + (near["v"] / cutoff) ** order, (near["i"], near["j"])), shape=(len(found), len(real)))
    # The solver's time grows as the square of its input, so it gets a few whole clusters at a time.
    cluster = connected_components(block_array([[None, costs], [costs.T, None]]))[1][: len(found)]
    batch = np.searchsorted(np.sort(cluster), cluster) // _BATCH
    pairs = []
    for rows in (np.flatnonzero(batch == each) for each in np.unique(batch)):
        columns = np.unique(costs[rows].indices)
        # Each estimate has a column of its own, for staying alone.
        choices = hstack([costs[rows][:, columns], 2 * eye_array(len(rows))], format="csr")
        row, column = min_weight_full_bipartite_matching(choices)
        paired = column < len(columns)
        pairs.append((rows[row[paired]], columns[column[paired]]))
    return np.concatenate([rows for rows, _ in pairs]), np.concatenate([columns for _, columns in pairs])
