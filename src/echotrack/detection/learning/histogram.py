"""The spread of the logarithm of cell / level, kept as counts."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echotrack.aliases import Integers
from echotrack.compiled import kernel

LOWEST, STEP, BINS = -16.0, 0.01, 4400
EDGES = LOWEST + STEP * np.arange(BINS + 1)
NOISE_QUARTILES = float(np.log(np.log(4) / np.log(4 / 3)))  # how far apart they are in ln power


class Histogram:
    """Counts of log ratios between EDGES. The first and last bins take what lies beyond."""

    def __init__(self, counts: Integers) -> None:
        self.counts, self.cells = counts, int(counts.sum())
        self.survival = 1 - np.append(0, counts.cumsum()) / max(self.cells, 1)

    def share_above(self, log_ratio: ArrayLike) -> Any:
        return np.interp(log_ratio, EDGES, self.survival)  # type: ignore[arg-type]

    def exceeded_by(self, share: ArrayLike) -> Any:
        """The log ratio that this share of the cells exceeds."""
        return np.interp(np.negative(share), -self.survival, EDGES)

    @cached_property
    def width(self) -> float:
        """The distance between the quartiles: 1 for noise, less for several looks, and more for spiky clutter."""
        return max(float(self.exceeded_by(0.25) - self.exceeded_by(0.75)) / NOISE_QUARTILES, 2 * STEP)


def histograms(log_ratio: NDArray[np.float32], labels: NDArray[np.uint8] | None = None) -> list[Histogram]:
    """The histogram of all cells, then of each label from 1 up, without NaN and −∞. `labels` spans the last axes."""
    flat = np.zeros(log_ratio.shape[-1], np.uint8) if labels is None else labels.ravel()
    counts = np.zeros((int(flat.max(initial=0)) + 1, BINS), np.int64)
    if log_ratio.size:
        _count(np.ascontiguousarray(log_ratio).reshape(-1, flat.size), np.array(flat), counts)
    return [Histogram(row) for row in (counts.sum(axis=0), *counts[1:])]


@kernel
def _count(log_ratio: NDArray[np.float32], labels: NDArray[np.uint8], counts: Integers) -> None:
    for row in log_ratio:
        for i in range(row.size):
            if row[i] > -np.inf:
                counts[labels[i], np.uint32(min(max((row[i] - LOWEST) * (1 / STEP), 0.0), BINS - 1.0))] += 1
