"""The parts of a frame that have clutter of their own. A part that stands out for its echoes must not get a law."""

import math
import sys

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echotrack.aliases import Array, Flags, Floats, Integers
from echotrack.detection.learning.correlation import HIGH, scattered
from echotrack.detection.learning.histogram import Histogram
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.splitting import FEWEST_CELLS, SHARES, Part, split
from echotrack.detection.window import Window

# Of the log ratios at SHARES, in widths: what does not matter, and the error times the root of the number of cells.
NEGLIGIBLE = np.array([0.06, 0.03, 0.03])  # In the tail, that is 25% in the false-alarm rate of noise.
QUANTILE_ERRORS = np.array([1.4, 1.3, 1.8])
LONG_ROWS = 16  # for a window that does not span rows
CROWDED = 0.1  # the share of a part that is extended echoes
LUMPY = 0.1  # the correlation between high cells, beyond the guard or from frame to frame
BRIGHTER = 4.0  # than both sides, in power, if they are as wide as noise
SPIKIER = 1.25  # than the rest of the frame, in the decibels from the median to the high cells
NOISE_SPREAD = math.log(math.log(HIGH) / math.log(0.5))  # from the median to the high cells, in ln power
MARGIN = 10  # cells
FEWEST_FRAMES = 4  # for a ridge to show that it stays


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
        if part.histogram.cells and _is_clutter(part, ratios, clean, long):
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


def _is_clutter(part: Part, ratios: Ratios, clean: Ratios, long: tuple[int, ...]) -> bool:
    """Echoes are lumpy in space or persist in time. A ridge of clutter may be as bright, but it is even."""
    cells = ratios.log_ratio[..., *part.runs].reshape(-1, *part.shape)
    upper, high = (cells > level for level in part.histogram.exceeded_by([0.5, HIGH]))
    narrow = [axis for axis in (0, 1) if part.shape[axis] < long[axis]]
    lags = {1 + axis: max(2, (0, *ratios.window.guard)[axis - 2]) for axis in (0, 1) if axis not in narrow}
    fleeting = _is_even(high, 0, 1)
    even = fleeting and all(_is_even(marked, *lag) for marked in (upper, high) for lag in lags.items())
    # A target at one range in every row looks just like a ridge, unless the window spans the rows.
    may_be_ridge = len(high) >= FEWEST_FRAMES and fleeting and (ratios.window.ndim > 1 or 1 not in narrow)

    def stands_out(axis: int, along: slice, rank: float) -> bool:
        lines = np.moveaxis(ratios.power, axis - 2, -1)[..., along, :]
        brighter = _contrast(lines, part.runs[axis], long[axis] // 2, rank) > BRIGHTER**clean.histogram.width
        return bool(brighter and part.shape[axis] < lines.shape[-1])

    def runs_on(axis: int) -> bool:
        """Across the whole frame, or from the first cell to here, as sea does that fades with range."""
        wraps, end = (True, *ratios.window.wrap)[-1 - axis], part.runs[1 - axis].stop
        from_start = not wraps and all(stands_out(axis, slice(cells), 0.25) for cells in (long[1 - axis], end))
        return from_start or stands_out(axis, slice(None), 0.25)

    if may_be_ridge and any(map(runs_on, narrow)):
        return True
    if any(stands_out(axis, part.runs[1 - axis], 0.75) for axis in narrow if axis or ratios.window.ndim > 1):
        # Any other ridge differs from a wall or a fluctuating target only in being spiky.
        own, others = (np.ptp(some.exceeded_by([0.5, HIGH])) for some in (part.histogram, clean.histogram))
        if may_be_ridge:
            return even and bool(own > SPIKIER * others)
        across_frame = any(part.shape[1 - axis] == ratios.power.shape[-1 - axis] for axis in narrow)
        return even and across_frame and bool(own > SPIKIER * max(others, NOISE_SPREAD))
    return even or int(np.isfinite(clean.log_ratio[..., *part.runs]).sum()) > (1 - CROWDED) * part.histogram.cells


def _contrast(lines: Array, run: slice, side: int, rank: float) -> float:
    """How much brighter a run of the last axis is than the brighter of its sides, at a quantile of each."""

    def typical(start: int, stop: int) -> float:
        strip = lines[..., max(start, 0) : stop]
        cells = strip.flat[scattered(strip.size, 1000)]
        cells = cells[(cells > 0) & (cells < np.inf)]
        return float(np.quantile(cells, rank)) if cells.size else sys.float_info.min

    # Power may well fall steeply over the first cells of range.
    before = typical(run.start - side, run.start) if run.start else 2 * typical(run.stop, run.stop + 1)
    return typical(run.start, run.stop) / max(before, typical(run.stop, run.stop + side))


def _is_even(marked: Flags, axis: int, lag: int) -> bool:
    """Whether a marked cell says little about the one `lag` further along `axis`."""
    line = np.moveaxis(marked, axis, 0)
    share, pairs = int(np.count_nonzero(marked)) / marked.size, line[lag:] & line[:-lag]
    return not pairs.size or float(pairs.mean()) - share**2 <= (LUMPY + 2 / math.sqrt(pairs.size)) * share * (1 - share)
