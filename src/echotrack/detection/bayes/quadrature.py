"""Integration over a posterior whose place and width are not known beforehand."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from echotrack.aliases import Floats

_legendre = cache(special.roots_legendre)


def nodes(
    log_density: Callable[[Floats], Floats], low: float, high: float, size: int, depth: float
) -> tuple[Floats, Floats]:
    """A Gauss–Legendre rule, with log weights, over the part of [low, high] within `depth` nats of the peak."""
    for _ in range(30):
        trial = np.linspace(low, high, 1 + size // 2)
        heights = log_density(trial)
        first, last = np.flatnonzero(heights >= heights.max() - depth)[[0, -1]]
        low, high = trial[max(first - 1, 0)], trial[min(last + 1, trial.size - 1)]
        if last - first > trial.size / 2:
            break
    points, weights = _legendre(size)
    return low + (high - low) * (points + 1) / 2, np.log(weights * max(high - low, 1e-300) / 2)
