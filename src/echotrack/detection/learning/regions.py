"""The parts of a frame that have clutter of their own."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echotrack.aliases import Floats, Integers
from echotrack.detection.learning.candidates import Candidate
from echotrack.detection.learning.histogram import Histogram
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.splitting import FEWEST_CELLS, SHARES, split
from echotrack.detection.window import Window

# Of the log ratios at SHARES, in widths: what does not matter, and the error times the root of the number of cells.
NEGLIGIBLE = np.array([0.06, 0.03, 0.03])  # In the tail, that is 25% in the false-alarm rate of noise.
QUANTILE_ERRORS = np.array([1.4, 1.3, 1.8])
LONG_ROWS = 16  # for a window that does not span rows
MARGIN = 10  # cells


def find_regions(ratios: Ratios, clean: Ratios, clump: float) -> NDArray[np.uint8] | None:
    """A label from 1 up for each cell of the last two axes, or 0 where echoes hide the clutter. None if all alike.

    `clean` is `ratios` without the extended echoes, and `clump` cells count as one.
    """
    if ratios.histogram.cells < 2 * FEWEST_CELLS * clump:
        return None
    frames = ratios.log_ratio.reshape(-1, *ratios.log_ratio.shape[-2:])
    long = tuple(np.minimum(_extent(ratios.window), np.maximum(frames.shape[1:], LONG_ROWS)).tolist())
    parts = split(frames, ratios.histogram, clump, long)
    if len(parts) == 1:
        return None
    labels = np.zeros(frames.shape[1:], np.uint8)
    kinds: list[Histogram] = []
    for part in sorted(parts, key=lambda part: -part.histogram.cells):
        if part.histogram.cells and Candidate(part, ratios, clean, long).is_clutter():
            label = next((i for i, kind in enumerate(kinds) if _alike(kind, part.histogram, clump)), len(kinds))
            kinds += [part.histogram] * (label == len(kinds))
            labels[part.runs] = label + 1
    return labels if labels.min() < labels.max() else None


def with_margins(labels: NDArray[np.uint8], caution: Floats, window: Window) -> NDArray[np.uint8]:
    """Rectangles cut corners off a curved coast, so wide regions grow a little into less cautious neighbours."""
    if (labels == labels[0]).all() or (labels == labels[:, :1]).all():
        return labels
    by_caution = np.argsort(caution).astype(np.uint8)
    rank = np.argsort(by_caution).astype(np.uint8)[labels]
    grown = ndimage.maximum_filter(ndimage.minimum_filter(rank, _extent(window)), _extent(window) + 2 * MARGIN)
    return np.asarray(by_caution[np.maximum(rank, grown)])


def _extent(window: Window) -> Integers:
    """The rows and columns of the window. A part that is smaller than that along an axis is narrow."""
    return np.array([2 * half + 1 for half in (LONG_ROWS // 2, *window.reach)[-2:]])


def _alike(larger: Histogram, smaller: Histogram, clump: float) -> bool:
    gaps = np.abs(larger.exceeded_by(SHARES) - smaller.exceeded_by(SHARES)) / larger.width
    return bool((gaps < NEGLIGIBLE + 3 * QUANTILE_ERRORS * np.sqrt(clump / smaller.cells)).all())
