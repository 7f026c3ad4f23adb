"""Whether a part of the frame differs for its clutter, or for its echoes. A law of its own would hide those."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echotrack.aliases import Array, Flags
from echotrack.detection.learning.correlation import HIGH, scattered
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.splitting import SHARES, Part

FRAMES, ROWS, COLUMNS = -3, -2, -1
CROWDED = 0.1  # the share of a part that is extended echoes
LUMPY = 0.1  # the correlation between high cells, beyond the guard or from frame to frame
BRIGHTER = 4.0  # than both sides, in power, if they are as wide as noise
SPIKIER = 1.25  # than the rest of the frame, in the decibels from the median to the high cells
NOISE_SPREAD = math.log(math.log(HIGH) / math.log(0.5))  # from the median to the high cells, in ln power
FEWEST_FRAMES = 4  # for a ridge to show that it stays


@dataclass(frozen=True)
class Candidate:
    """A part of `ratios`, which are `clean` without the extended echoes. Under `long` cells, it is narrow."""

    part: Part
    ratios: Ratios
    clean: Ratios
    long: tuple[int, ...]

    def is_clutter(self) -> bool:
        """Echoes are lumpy in space or stay from frame to frame. A ridge of clutter may be as bright, but is even."""
        if self.fleeting and any(map(self.is_ridge, self.narrow)):
            return True
        crossed = [axis for axis in self.narrow if axis >= -self.ratios.window.ndim]
        bright = any(self.stands_out(axis, self.part.runs[_other(axis)], 0.75) for axis in crossed)
        if bright or (self.narrow and self.raises_threshold and (self.crowded or not self.fleeting)):
            return self.even and self.spiky
        return self.even or not self.crowded

    def is_ridge(self, axis: int) -> bool:
        """Bright across the whole frame, or from the first cell to here, as sea is that fades with range."""
        along, wrap = _other(axis), self.ratios.window.wrap
        if self.watched:
            stretches = slice(self.long[along]), slice(self.part.runs[along].stop)
            fades = not (True, *wrap)[along] and all(self.stands_out(axis, cells, 0.25) for cells in stretches)
            return fades or self.stands_out(axis, slice(None), 0.25)
        # One frame will do for a Doppler bin or an azimuth: no target is even over all of range.
        radial = axis == ROWS and wrap[ROWS:] == (True, False) and self.spans(COLUMNS)
        return radial and self.is_even(COLUMNS, self.middling(ROWS)) and self.stands_out(ROWS, slice(None), 0.25)

    def stands_out(self, axis: int, along: slice, rank: float) -> bool:
        """Whether this stretch of the strip is far above both its sides, at a quantile of each."""
        lines, run = np.moveaxis(self.ratios.power, axis, -1)[..., along, :], self.part.runs[axis]
        contrast = _contrast(lines, run, run.start + self.middling(axis), self.long[axis] // 2, rank)
        return not self.spans(axis) and contrast > BRIGHTER**self.clean.histogram.width

    def is_even(self, axis: int, rows: int | slice = slice(None)) -> bool:
        """Whether these rows have no lumps along the axis that are longer than the guard."""
        lag = max(2, (0, *self.ratios.window.guard)[axis])
        return all(_is_even(marked[:, rows], axis, lag) for marked in self.marks)

    def middling(self, axis: int) -> int:
        """The strip's line of median brightness. Of two, it is the brighter."""
        return int(self.marks[0].sum(axis=(FRAMES, _other(axis))).argsort()[self.part.shape[axis] // 2])

    def spans(self, axis: int) -> bool:
        return bool(self.part.shape[axis] == self.ratios.power.shape[axis])

    @cached_property
    def narrow(self) -> list[int]:
        return [axis for axis in (ROWS, COLUMNS) if self.part.shape[axis] < self.long[axis]]

    @cached_property
    def marks(self) -> list[Flags]:
        """The cells of (frames, rows, columns) that are above the part's median, and those that are high."""
        cells = self.ratios.log_ratio[..., *self.part.runs].reshape(-1, *self.part.shape)
        return [cells > level for level in self.part.histogram.exceeded_by([0.5, HIGH])]

    @property
    def watched(self) -> bool:
        """Whether a ridge can be told by staying. To a 1-D window, a target at one range in every row is the same."""
        return len(self.marks[1]) >= FEWEST_FRAMES and (self.ratios.window.ndim > 1 or COLUMNS not in self.narrow)

    @cached_property
    def fleeting(self) -> bool:
        """Whether the high cells are different ones in each frame. To a 1-D window, rows may be times too."""
        by_row = self.ratios.window.ndim == 1 and self.narrow == [COLUMNS]
        return _is_even(self.marks[1], FRAMES, 1) and (not by_row or self.is_even(ROWS))

    @cached_property
    def even(self) -> bool:
        return self.fleeting and all(self.is_even(axis) for axis in (ROWS, COLUMNS) if axis not in self.narrow)

    @property
    def spiky(self) -> bool:
        """Spikier than a wall or a fluctuating target. Unless it was watched, it must cross the frame too."""
        own, others = (np.ptp(some.exceeded_by([0.5, HIGH])) for some in (self.part.histogram, self.clean.histogram))
        if self.watched:
            return bool(own > SPIKIER * others)
        return any(self.spans(_other(axis)) for axis in self.narrow) and own > SPIKIER * max(others, NOISE_SPREAD)

    @property
    def raises_threshold(self) -> bool:
        return bool(self.part.histogram.exceeded_by(SHARES[-1]) > self.clean.histogram.exceeded_by(SHARES[-1]))

    @property
    def crowded(self) -> bool:
        left = np.isfinite(self.clean.log_ratio[..., *self.part.runs]).sum()
        return bool(left <= (1 - CROWDED) * self.part.histogram.cells)


def _other(axis: int) -> int:
    return ROWS + COLUMNS - axis


def _contrast(lines: Array, run: slice, line: int, side: int, rank: float) -> float:
    """How much brighter a run of the last axis is than the brighter of its sides, at a quantile of each."""

    def typical(start: int, stop: int) -> float:
        strip = lines[..., max(start, 0) : stop]
        cells = strip.flat[scattered(strip.size, 1000)]
        cells = cells[(cells > 0) & (cells < np.inf)]
        return float(np.quantile(cells, rank)) if cells.size else sys.float_info.min

    # Power may well fall steeply over the first cells of range.
    before = typical(run.start - side, run.start) if run.start else 2 * typical(run.stop, run.stop + 1)
    return typical(line, line + 1) / max(before, typical(run.stop, run.stop + side))


def _is_even(marked: Flags, axis: int, lag: int) -> bool:
    """Whether a marked cell says little about the one `lag` further along `axis`."""
    line = np.moveaxis(marked, axis, 0)
    share, pairs = int(np.count_nonzero(marked)) / marked.size, line[lag:] & line[:-lag]
    return not pairs.size or float(pairs.mean()) - share**2 <= (LUMPY + 2 / math.sqrt(pairs.size)) * share * (1 - share)
