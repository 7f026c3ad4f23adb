"""Echoes that are not clutter: extended and lasting ones among it, and data that holds nothing else."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echotrack.aliases import Array, Flags
from echotrack.detection.learning.histogram import EDGES, Histogram, histograms

BODY = 0.25  # the share of the cells above the start of the tail
EXCESS = 2.0  # cells, for each one that the heaviest clutter would have
FEWEST_BRIGHT = 4  # cells in an extended echo
SKIRT = 1.0  # widths above the median. One cell in seven of noise is higher.
WATCH = 8  # frames, over which a slow target stays in its cell
STANDS_OUT = 6.0  # widths above the median: five standard deviations
SPECKLED = 0.04  # of the cells
LONGEST_ECHO = 24  # cells, on average, in data without a noise floor


def extended(
    log_ratio: NDArray[np.float32], parts: list[Histogram], labels: NDArray[np.uint8] | int, margin: tuple[int, ...]
) -> Flags | None:
    """The `groups` of cells that are too bright for clutter. `parts[labels]` is the histogram of each cell's region."""
    limits = np.array([(_too_bright(part), part.exceeded_by(0.5) + SKIRT * part.width) for part in parts], np.float32)
    if np.isinf(limits[:, 0]).all():
        return None
    return groups(log_ratio > limits[labels, 0], log_ratio > limits[labels, 1], margin)


def lasting(log_ratio: Array, axis: int, labels: NDArray[np.uint8] | None, margin: tuple[int, ...]) -> Flags | None:
    """Cells whose mean over a few times along `axis` stands out in their region, and all within `margin` of them.

    The mean narrows the speckle but not a texture that lasts, so it shows slow targets that would pass for a tail.
    """
    times = log_ratio.shape[axis]
    if (count := min(WATCH, times)) < 2:
        return None
    runs = np.moveaxis(log_ratio, axis, 0)[: times // count * count]
    with np.errstate(invalid="ignore"):
        means = np.moveaxis(runs.reshape(times // count, count, *runs.shape[1:]).mean(axis=1), 0, axis)
    if labels is not None:
        labels = np.broadcast_to(labels, log_ratio.shape).take(np.arange(times // count) * count, axis)
    limits = np.array([part.exceeded_by(0.5) + STANDS_OUT * part.width for part in histograms(means, labels)])
    bright = means > limits[0 if labels is None else labels]
    return grown(bright, margin).take(np.arange(times) // count, axis, mode="clip") if bright.any() else None


def groups(bright: Flags, skirt: Flags, margin: tuple[int, ...]) -> Flags | None:
    """Bright cells that their skirts join into groups, and all within `margin` of them along the last axes.

    None if there are no groups, or if most bright cells stand alone, as point targets and the spikes of clutter do.
    """
    axes = tuple(range(-len(margin), 0))
    lines = [np.moveaxis(bright, axis, 0) for axis in axes]
    if sum(np.count_nonzero(line[1:] & line[:-1]) for line in lines) <= np.count_nonzero(bright) / 4:
        return None
    neighbours = np.zeros((3,) * bright.ndim, bool)
    neighbours[(1,) * (bright.ndim - len(axes))] = ndimage.generate_binary_structure(len(axes), 1)
    blobs, count = ndimage.label(bright | skirt, neighbours)
    echoes = np.bincount(blobs[bright], minlength=count + 1) >= FEWEST_BRIGHT
    return grown(echoes[blobs], margin) if echoes.any() else None


def grown(cells: Flags, margin: tuple[int, ...]) -> Flags:
    """These cells, and all within `margin` of them along the last axes."""
    return np.asarray(ndimage.maximum_filter(cells, [2 * half + 1 for half in margin], axes=range(-len(margin), 0)))


def _too_bright(histogram: Histogram) -> float:
    """The log ratio above which most cells cannot be clutter, or infinity.

    Clutter has a finite mean, so its tail falls at least as fast as 1 / power. Walls, ships and people, which come
    in all strengths, make it flatter than that.
    """
    tail = (histogram.survival <= BODY) & (histogram.survival * histogram.cells > FEWEST_BRIGHT - 0.5)
    slope = np.clip(1.3 / histogram.width, 0.55, 1.0)  # A wide law is slow to steepen, but echoes widen it too.
    lift = np.log(histogram.survival[tail]) + slope * EDGES[tail]
    return float(EDGES[tail][lift > np.minimum.accumulate(lift) + math.log(EXCESS)].min(initial=np.inf))


def empty_level(power: Array) -> float | None:
    """The power of an empty cell, if the radar has already thresholded the data. None if there is a noise floor."""
    lines = power.reshape(-1, power.shape[-1])
    lowest = np.fmin.reduce(lines, axis=None, initial=np.inf)
    empty = np.count_nonzero(lines == lowest)
    if empty < 2 or empty < 2 * np.count_nonzero(filled := lines > lowest):
        return None
    # Noise that peeps over a floor is in cells that stand alone, from row to row if not along the rows. Over
    # zeros, which are missing, it would be too sparse to give a level, and large echoes would mask themselves.
    alone = (line[1:-1] > (line[:-2] | line[2:]) for line in (filled, filled.T))
    if lowest > 0 and max(map(np.count_nonzero, alone)) > SPECKLED * filled.size:
        return None
    # A wide border of zeros leaves the rest in long unbroken runs, where echoes come in short or scattered ones.
    cells, runs = np.count_nonzero(filled), np.count_nonzero(filled[:, 1:] > filled[:, :-1]) + filled[:, 0].sum()
    spans = (lines.shape[1] - filled.argmax(axis=1) - filled[:, ::-1].argmax(axis=1))[filled.any(axis=1)].sum()
    return float(lowest) if cells <= LONGEST_ECHO * runs or cells < spans / 2 else None
