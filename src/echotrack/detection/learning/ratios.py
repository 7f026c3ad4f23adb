"""The ratio of each cell of a sample to the level of its window."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from echotrack.detection import sliding
from echotrack.detection.learning import echoes
from echotrack.detection.learning.histogram import Histogram, histograms
from echotrack.detection.statistics import Statistic
from echotrack.detection.window import Window

PEELS = 4


class Ratios:
    """`log_ratio` is ln(cell / level), shaped like `power`, and is not finite where either is missing or zero."""

    def __init__(self, power: NDArray[Any], window: Window, statistic: Statistic) -> None:
        self.power, self.window, self.statistic = power, window, statistic
        self.level, self.references = sliding.level(power, window, statistic, skip_zeros=True)
        with np.errstate(all="ignore"):
            ratio = np.divide(power, self.level)
            self.log_ratio = np.log(ratio, out=ratio).astype(np.float32, copy=False)
        (self.histogram,) = histograms(self.log_ratio)

    def by_region(self, labels: NDArray[np.uint8] | None) -> list[Histogram]:
        return [self.histogram] if labels is None else histograms(self.log_ratio, labels)

    def without_echoes(self, labels: NDArray[np.uint8] | None = None) -> "Ratios":
        """The same with the extended echoes missing. Taking out the strong ones lays the weaker ones bare."""
        ratios, guards = self, (0,) * (2 - self.window.ndim) + self.window.guard
        margin = tuple(max(1, guard // 2) for guard in guards)
        for _ in range(PEELS):
            found = echoes.extended(ratios.log_ratio, ratios.by_region(labels), 0 if labels is None else labels, margin)
            if found is None or np.count_nonzero(np.isfinite(ratios.log_ratio) > found) < self.histogram.cells / 20:
                break
            ratios = Ratios(np.where(found, np.nan, ratios.power), self.window, self.statistic)
        return ratios
