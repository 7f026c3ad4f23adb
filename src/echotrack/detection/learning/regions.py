"""The parts of a frame that have clutter of their own. A part that stands out for its echoes must not get a law."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from echotrack.detection.learning.correlation import scattered
from echotrack.detection.learning.histogram import Histogram
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.splitting import FEWEST_CELLS, SHARES, Part, split

NEGLIGIBLE = np.array([0.09, 0.045, 0.03])  # widths, at SHARES. The last is 25% in the false-alarm rate of noise.
QUANTILE_ERRORS = np.array([3.2, 1.4, 1.3])  # widths, at SHARES, times the root of the number of cells
LONG_ROWS = 16  # for a window that does not span rows
CROWDED = 0.1  # the share of a part that is extended echoes
LUMPY = 2.0  # how many times likelier than chance a high cell is near another
BRIGHTER = 1.5  # than both sides, in power
STEEPEST = 8.0  # the fall in power from one cell to the next that is natural at the start of a range axis
SPIKIER = 1.15  # than the whole frame, in width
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
    if _is_peak(part, ratios, long):
        frames = ratios.power.size // np.prod(ratios.power.shape[-2:])
        spiky = part.histogram.width > SPIKIER * ratios.histogram.width
        return (spiky or frames >= FEWEST_FRAMES) and _is_even(part, ratios)
    left = np.count_nonzero(np.isfinite(clean.log_ratio[..., *part.runs]))
    return left > (1 - CROWDED) * part.histogram.cells or _is_even(part, ratios)


def _is_peak(part: Part, ratios: Ratios, long: tuple[int, ...]) -> bool:
    """Whether the part is narrower than the window and brighter than both its sides, as a wall or a target is."""
    for axis in range(max(0, 2 - ratios.window.ndim), 2):
        start, stop, side = part.runs[axis].start, part.runs[axis].stop, long[axis] // 2
        if stop - start >= long[axis]:
            continue
        lines = np.moveaxis(ratios.power, axis - 2, -1)[..., part.runs[1 - axis], :]
        before = (
            _typical(lines[..., max(0, start - side) : start])
            if start
            else STEEPEST * _typical(lines[..., stop : stop + 1])
        )
        if _typical(lines[..., start:stop]) > BRIGHTER * max(before, _typical(lines[..., stop : stop + side])):
            return True
    return False


def _typical(power: NDArray[Any]) -> float:
    cells = power.flat[scattered(power.size, 1000)]
    return float(np.median(cells[cells > 0])) if (cells > 0).any() else 0.0


def _is_even(part: Part, ratios: Ratios) -> bool:
    """Whether the part's highest cells fall as if at random, from frame to frame and beyond the guard."""
    high = (ratios.log_ratio[..., *part.runs] > part.histogram.exceeded_by(SHARES[-1])).reshape(-1, *part.shape)
    for axis, lag in enumerate([1, *(max(2, guard) for guard in (0, *ratios.window.guard)[-2:])]):
        line = np.moveaxis(high, axis, 0)
        by_chance = SHARES[-1] * np.count_nonzero(line[lag:])
        if np.count_nonzero(line[lag:] & line[:-lag]) > LUMPY * by_chance + 2 * np.sqrt(by_chance):
            return False
    return True
