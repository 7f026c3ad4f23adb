"""Whether a part of the frame differs for its clutter, or for its echoes. A law of its own would hide those."""

import math
import sys

import numpy as np

from echotrack.aliases import Array, Flags
from echotrack.detection.learning.correlation import HIGH, scattered_cells
from echotrack.detection.learning.ratios import Ratios
from echotrack.detection.learning.splitting import SHARES, Part

FRAMES, ROWS, COLUMNS = -3, -2, -1
ALONG = {ROWS: COLUMNS, COLUMNS: ROWS}  # the axis that a strip runs along, by the one in which it is narrow
CROWDED = 0.1  # the share of a part that is extended echoes
LUMPY = 0.1  # the correlation between high cells, beyond the guard or from frame to frame
BRIGHTER = 4.0  # than both sides, in power, if they are as wide as noise
SPIKIER = 1.25  # than the rest of the frame, in the decibels from the median to the high cells
NOISE_SPREAD = math.log(math.log(HIGH) / math.log(0.5))  # from the median to the high cells, in ln power
FEWEST_FRAMES = 4  # for a ridge to show that it stays


class Candidate:
    """A part of `ratios`, which are `clean` without the extended echoes. Under `long` cells, it is a narrow strip."""

    def __init__(self, part: Part, ratios: Ratios, clean: Ratios, long: tuple[int, ...]) -> None:
        self.part, self.ratios, self.clean, self.long = part, ratios, clean, long
        self.narrow = [axis for axis in (ROWS, COLUMNS) if part.shape[axis] < long[axis]]
        cells = ratios.log_ratio[..., *part.runs].reshape(-1, *part.shape)
        self.upper, self.high = (cells > level for level in part.histogram.exceeded_by([0.5, HIGH]))
        # To a 1-D window the rows may be times too, so a strip down them may be a target that stands still.
        rows_are_times = ratios.window.ndim == 1 and COLUMNS in self.narrow
        self.watched = len(cells) >= FEWEST_FRAMES and not rows_are_times
        self.fleeting = _is_even(self.high, FRAMES, 1) and (not rows_are_times or self.is_even_along(ROWS))

    def is_clutter(self) -> bool:
        """Echoes are lumpy in space or stay from frame to frame. A ridge of clutter may be as bright, but is even."""
        if self.fleeting and any(map(self.is_ridge, self.narrow)):
            return True
        even = self.fleeting and all(self.is_even_along(axis) for axis in (ROWS, COLUMNS) if axis not in self.narrow)
        if any(map(self.is_like_an_echo, self.narrow)):
            return even and self.is_spiky()
        return even or not self.is_crowded()

    def is_ridge(self, axis: int) -> bool:
        """Bright across the whole frame, or from the first cell to here, as sea is that fades with range."""
        along, wrap = ALONG[axis], self.ratios.window.wrap
        if self.watched:
            stretches = slice(self.long[along]), slice(self.part.runs[along].stop)
            fades = not (True, *wrap)[along] and all(self.stands_out(axis, cells, 0.25) for cells in stretches)
            return fades or self.stands_out(axis, slice(None), 0.25)
        # One frame will do for a Doppler bin or an azimuth: no target is even over all of range.
        radial = axis == ROWS and wrap[ROWS:] == (True, False) and self.spans(COLUMNS)
        return (
            radial and self.is_even_along(COLUMNS, self.usual_line(ROWS)) and self.stands_out(ROWS, slice(None), 0.25)
        )

    def is_like_an_echo(self, axis: int) -> bool:
        """Bright to a window that crosses it, as a wall is, or with a high tail from a spot, as a slow target has."""
        if axis >= -self.ratios.window.ndim and self.stands_out(axis, self.part.runs[ALONG[axis]], 0.75):
            return True
        own, others = (some.histogram.exceeded_by(SHARES[-1]) for some in (self.part, self.clean))
        return own > others and (self.is_crowded() or not self.fleeting)

    def is_spiky(self) -> bool:
        """Spikier than a wall or a fluctuating target. Unless it was watched, it must cross the frame too."""
        own, others = (np.ptp(some.histogram.exceeded_by([0.5, HIGH])) for some in (self.part, self.clean))
        if self.watched:
            return bool(own > SPIKIER * others)
        return any(self.spans(ALONG[axis]) for axis in self.narrow) and own > SPIKIER * max(others, NOISE_SPREAD)

    def is_crowded(self) -> bool:
        left = int(np.isfinite(self.clean.log_ratio[..., *self.part.runs]).sum())
        return left <= (1 - CROWDED) * self.part.histogram.cells

    def is_even_along(self, axis: int, rows: int | slice = slice(None)) -> bool:
        """Whether these rows have no lumps that are longer than the guard."""
        lag = max(2, (0, *self.ratios.window.guard)[axis])
        return all(_is_even(marked[:, rows], axis, lag) for marked in (self.upper, self.high))

    def stands_out(self, axis: int, stretch: slice, rank: float) -> bool:
        """Whether this stretch of the strip is far brighter than both its sides, at a quantile of each."""
        lines, run = np.moveaxis(self.ratios.power, axis, -1)[..., stretch, :], self.part.runs[axis]
        line, side = run.start + self.usual_line(axis), self.long[axis] // 2

        def power(start: int, stop: int) -> float:
            return _quantile(lines[..., max(start, 0) : stop], rank)

        # Power may well fall steeply over the first cells of range.
        before = power(run.start - side, run.start) if run.start else 2 * power(run.stop, run.stop + 1)
        contrast = power(line, line + 1) / max(before, power(run.stop, run.stop + side))
        return not self.spans(axis) and contrast > BRIGHTER**self.clean.histogram.width

    def usual_line(self, axis: int) -> int:
        """The strip's line of median brightness. Of two, it is the brighter."""
        return int(self.upper.sum(axis=(FRAMES, ALONG[axis])).argsort()[self.part.shape[axis] // 2])

    def spans(self, axis: int) -> bool:
        return bool(self.part.shape[axis] == self.ratios.power.shape[axis])


def _quantile(strip: Array, rank: float) -> float:
    cells = scattered_cells(strip, 1000)
    return float(np.quantile(cells, rank)) if cells.size else sys.float_info.min


def _is_even(marked: Flags, axis: int, lag: int) -> bool:
    """Whether a marked cell says little about the one `lag` further along `axis`."""
    line = np.moveaxis(marked, axis, 0)
    share, pairs = int(np.count_nonzero(marked)) / marked.size, line[lag:] & line[:-lag]
    return not pairs.size or float(pairs.mean()) - share**2 <= (LUMPY + 2 / math.sqrt(pairs.size)) * share * (1 - share)
