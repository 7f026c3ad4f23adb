"""Echoes that are not clutter: extended ones among it, and data that holds nothing else."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echotrack.detection.learning.histogram import EDGES, Histogram

BODY = 0.25  # the share of the cells above the start of the tail
EXCESS = 2.0  # cells, for each one that the heaviest clutter would have
FEWEST_BRIGHT = 4  # cells close together that make an extended echo


def too_bright(histogram: Histogram) -> float:
    """The log ratio above which most cells cannot be clutter, or infinity.

    Clutter has a finite mean, so its tail falls at least as fast as 1 / power. Walls, ships and people, which come
    in all strengths, make it flatter than that.
    """
    tail = (histogram.survival <= BODY) & (histogram.survival * histogram.cells > FEWEST_BRIGHT - 0.5)
    slope = min(1.0, 1.3 / histogram.width)  # A very wide law takes longer to get steep.
    lift = np.log(histogram.survival[tail]) + slope * EDGES[tail]
    return float(EDGES[tail][lift > np.minimum.accumulate(lift) + math.log(EXCESS)].min(initial=np.inf))


def extended(bright: NDArray[np.bool_], margin: tuple[int, ...]) -> NDArray[np.bool_]:
    """The groups of bright cells and what lies within `margin` of them along the last axes. Lone ones are left."""
    size, axes = [2 * cells + 1 for cells in margin], tuple(range(-len(margin), 0))
    density = ndimage.uniform_filter(bright, size, np.float32, mode="constant", axes=axes)
    grouped = bright & (density > (FEWEST_BRIGHT - 0.5) / math.prod(size))
    return np.asarray(ndimage.maximum_filter(grouped, size, mode="constant", axes=axes))


def empty_level(power: NDArray[Any]) -> float | None:
    """The power of an empty cell, if the radar has already thresholded the data. None if there is a noise floor."""
    lines = power.reshape(-1, power.shape[-1])
    lowest = np.fmin.reduce(lines, axis=None, initial=np.inf)
    empty = np.count_nonzero(lines == lowest)
    if empty < 2 or empty < 2 * np.count_nonzero(filled := lines > lowest):
        return None
    # A wide border of zeros leaves the rest in long unbroken runs, where echoes come in short or scattered ones.
    cells, runs = np.count_nonzero(filled), np.count_nonzero(filled[:, 1:] > filled[:, :-1]) + filled[:, 0].sum()
    spans = (lines.shape[1] - filled.argmax(axis=1) - filled[:, ::-1].argmax(axis=1))[filled.any(axis=1)].sum()
    return float(lowest) if cells <= 24 * runs or cells < spans / 2 else None
