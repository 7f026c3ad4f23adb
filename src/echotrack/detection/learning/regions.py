"""The parts of a frame that have clutter of their own. A part that stands out for its echoes must not get a law."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echotrack.detection.learning.correlation import HIGH, scattered
from echotrack.detection.learning.histogram import Histogram
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.splitting import FEWEST_CELLS, SHARES, Part, split

# Of the log ratios at SHARES, in widths: what does not matter, and the error times the root of the number of cells.
NEGLIGIBLE = np.array([0.06, 0.03, 0.03])  # In the tail, that is 25% in the false-alarm rate of noise.
QUANTILE_ERRORS = np.array([1.4, 1.3, 1.8])
LONG_ROWS = 16  # for a window that does not span rows
CROWDED = 0.1  # the share of a part that is extended echoes
LUMPY = 2.0  # how many times likelier than chance a high cell is near another
BRIGHTER = 4.0  # than both sides, in power, if they are as wide as noise
SPIKIER = 1.25  # than the rest of the frame, in the decibels from the median to the high cells
FEWEST_FRAMES = 4  # for a ridge to show that it stays


def find_regions(ratios: Ratios, clean: Ratios, clump: float) -> NDArray[np.uint8] | None:
    """A label from 1 up for each cell of the last two axes, or 0 where echoes hide the clutter. None if all alike.

    `clean` is `ratios` without the extended echoes, and `clump` cells count as one.
    """
    if ratios.histogram.cells < 2 * FEWEST_CELLS * clump:
        return None
    frames = ratios.log_ratio.reshape(-1, *ratios.log_ratio.shape[-2:])
    reach = (LONG_ROWS // 2, *ratios.window.reach)[-2:]
    long = tuple(min(2 * half + 1, max(size, LONG_ROWS)) for half, size in zip(reach, frames.shape[1:], strict=True))
    parts = split(frames, ratios.histogram, clump, long)
    if len(parts) == 1:
        return None
    labels = np.zeros(frames.shape[1:], np.uint8)
    kinds: list[Histogram] = []
    for part in sorted(parts, key=lambda part: -part.histogram.cells):
        if part.histogram.cells and _is_clutter(part, ratios, clean, long):
            label = next((i for i, kind in enumerate(kinds) if _alike(kind, part.histogram, clump)), len(kinds))
            kinds += [part.histogram] * (label == len(kinds))
            labels[part.runs] = label + 1
    return labels if labels.min() < labels.max() else None


def _alike(larger: Histogram, smaller: Histogram, clump: float) -> bool:
    gaps = np.abs(larger.exceeded_by(SHARES) - smaller.exceeded_by(SHARES)) / larger.width
    return bool((gaps < NEGLIGIBLE + 3 * QUANTILE_ERRORS * np.sqrt(clump / smaller.cells)).all())


def _is_clutter(part: Part, ratios: Ratios, clean: Ratios, long: tuple[int, ...]) -> bool:
    """Echoes are lumpy in space or persist in time. A ridge of clutter may be as bright, but it is even."""
    brighter = BRIGHTER**clean.histogram.width
    narrow = [axis for axis in range(2)[-ratios.window.ndim :] if part.shape[axis] < long[axis]]
    peaks = [axis for axis in narrow if _contrast(ratios.power, axis, part.runs, long[axis] // 2) > brighter]
    if not peaks:
        left = np.count_nonzero(np.isfinite(clean.log_ratio[..., *part.runs]))
        return int(left) > (1 - CROWDED) * part.histogram.cells or _is_even(part, ratios)
    if ratios.window.ndim == 1 or math.prod(ratios.power.shape[:-2]) < FEWEST_FRAMES or not _is_even(part, ratios):
        return False
    # A wall may be even too, but it is not spiky, and does not run across the frame.
    own, others = (np.ptp(some.exceeded_by([0.5, HIGH])) for some in (part.histogram, clean.histogram))
    axis, (rows, columns) = peaks[0], part.runs
    full_length = (slice(None), columns) if axis else (rows, slice(None))
    return bool(own > SPIKIER * others) or _contrast(ratios.power, axis, full_length, long[axis] // 2, 0.25) > brighter


def _contrast(power: NDArray[Any], axis: int, runs: tuple[slice, slice], side: int, rank: float = 0.75) -> float:
    """How much brighter a strip is than the brighter of its sides along `axis`, at a quantile of each."""
    lines = np.moveaxis(power, axis - 2, -1)[..., runs[1 - axis], :]

    def typical(start: int, stop: int) -> float:
        strip = lines[..., max(start, 0) : stop]
        cells = strip.flat[scattered(strip.size, 1000)]
        return float(np.quantile(cells[cells > 0], rank)) if (cells > 0).any() else sys.float_info.min

    start, stop = runs[axis].start, runs[axis].stop
    # Power may well fall steeply over the first cells of range.
    before = typical(start - side, start) if start else 2 * typical(stop, stop + 1)
    return typical(start, stop) / max(before, typical(stop, stop + side))


def _is_even(part: Part, ratios: Ratios) -> bool:
    """Whether the part's highest cells fall as if at random, from frame to frame and beyond the guard."""
    high = (ratios.log_ratio[..., *part.runs] > part.histogram.exceeded_by(HIGH)).reshape(-1, *part.shape)
    for axis, lag in enumerate([1, *(max(2, guard) for guard in (0, *ratios.window.guard)[-2:])]):
        line = np.moveaxis(high, axis, 0)
        by_chance = HIGH * np.count_nonzero(line[lag:])
        if np.count_nonzero(line[lag:] & line[:-lag]) > LUMPY * by_chance + 2 * np.sqrt(by_chance):
            return False
    return True
