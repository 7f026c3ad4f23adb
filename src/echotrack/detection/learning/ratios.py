"""The ratio of each cell of a sample to the level of its window."""

import numpy as np
from numpy.typing import NDArray

from echotrack.aliases import Array, Flags, Floats
from echotrack.detection import sliding
from echotrack.detection.learning import echoes
from echotrack.detection.learning.correlation import scattered_cells
from echotrack.detection.learning.histogram import Histogram, histograms
from echotrack.detection.statistics import Statistic
from echotrack.detection.window import Window

PEELS = 4
FASTEST = (1, 3)  # rows and columns from one time to the next, along a trail
TRAILING = 0.15  # of the cells, beyond chance
REPEATS = 8  # of a value among a few thousand, for it to be a step of a quantiser
BLUR = 0.36  # of a step: the deviation that smooths the teeth away


class Ratios:
    """`log_ratio` is ln(cell / level), shaped like `power`, and is not finite where either is missing or zero.

    The levels are raised by `bias`, in ln power. Cells on the `floor` are missing too, though they count in levels.
    """

    def __init__(self, power: Array, window: Window, statistic: Statistic, bias: Floats | None = None) -> None:
        self.power, self.window, self.statistic, self.bias = power, window, statistic, bias
        # Time runs over the frames or, where a 1-D window has only a few of those, over the rows.
        self.time_axis = int(window.ndim == 1 and len(power) < min(echoes.WATCH, power.shape[1]))
        self.level, self.references = sliding.level(power, window, statistic, skip_zeros=True)
        if bias is not None:
            self.level *= np.exp(bias)
        with np.errstate(all="ignore"):
            ratio = np.divide(power, self.level)
            self.log_ratio = np.log(ratio, out=ratio).astype(np.float32, copy=False)
        cells = scattered_cells(power, 2**12)
        _dither(self.log_ratio, power, np.log(cells), window.size)
        # Where most cells are clipped at a floor, they say nothing of the law's shape, just as zeros do.
        self.floor = cells.min() if cells.size and np.median(cells) == cells.min() else 0
        if self.floor:
            self.log_ratio[power <= self.floor] = np.nan
        (self.histogram,) = histograms(self.log_ratio)

    def by_region(self, labels: NDArray[np.uint8] | None) -> list[Histogram]:
        return [self.histogram] if labels is None else histograms(self.log_ratio, labels)

    def without_echoes(self, labels: NDArray[np.uint8] | None = None) -> "Ratios":
        """The same with extended and lasting echoes missing. Taking out the strong ones lays the weaker ones bare."""
        ratios, guards = self, (0,) * (2 - self.window.ndim) + self.window.guard
        margin = tuple(max(1, guard // 2) for guard in guards)
        for _ in range(PEELS):
            found = echoes.extended(ratios.log_ratio, ratios.by_region(labels), 0 if labels is None else labels, margin)
            if found is None:
                found = echoes.lasting(ratios.log_ratio, self.time_axis, labels, margin)
            if found is None or np.count_nonzero(np.isfinite(ratios.log_ratio) > found) < self.histogram.cells / 20:
                break
            ratios = Ratios(np.where(found, np.nan, ratios.power), self.window, self.statistic, self.bias)
        return ratios

    def leave_trails(self, high: Flags) -> bool:
        """Whether these cells follow each other from one time to the next, as targets do and spikes do not."""
        times = np.moveaxis(high, self.time_axis, 0)
        near = echoes.grown(times[:-1], FASTEST[-self.window.ndim :])
        return bool(times[1:].any() and near[times[1:]].mean() > near.mean() + TRAILING)


def _dither(log_ratio: NDArray[np.float32], power: Array, cells: Array, references: int) -> None:
    """Spread coarsely quantised cells over their steps, or the teeth of the histogram would pass for targets.

    `cells` is ln power in a few thousand of them.
    """
    values, counts = np.unique(cells, return_counts=True)
    common = counts >= REPEATS
    if counts[common].sum() <= 0.9 * cells.size:
        return
    values = values[common & (counts.cumsum() > cells.size / 2)]
    # In decibels, the steps of a linear quantiser shrink and those of a logarithmic one stay. Wider gaps are no steps.
    steps = np.minimum.accumulate(np.diff(values))
    # The level's own error already blurs fine steps.
    blur = np.sqrt(np.maximum((BLUR * steps) ** 2 - cells.var() / references, 0))
    if blur.size and blur[-1]:
        noise = np.random.default_rng(0).standard_normal(power.shape, np.float32)
        log_ratio += noise * np.interp(power, np.exp(values[1:] - steps / 2), blur)
