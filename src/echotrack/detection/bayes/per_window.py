"""Detectors that integrate out both scale and shape in each window alone, for many windows at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from echotrack.aliases import Floats
from echotrack.detection.bayes.censoring import censor
from echotrack.detection.bayes.closed import closed_form
from echotrack.detection.bayes.grid import OnGrid
from echotrack.detection.clutter import Family
from echotrack.detection.laws.law import bounded_log
from echotrack.detection.statistics import Statistic


@dataclass(frozen=True)
class WindowTest:
    """The predictive law for each row of positive reference cells (m, n). One cell tells no shape, and gives NaN."""

    family: Family
    statistic: Statistic | None

    def log_p(self, cells: Floats, power: Floats) -> Floats:
        """The log p-value of each row's cell under test, whose power is (m,)."""
        return self._each(cells, "log_tail", bounded_log(power))

    def threshold(self, cells: Floats, pfa: float) -> Floats:
        """The power that each row's cell under test exceeds with probability `pfa`."""
        with np.errstate(over="ignore"):
            return np.exp(self._each(cells, "log_quantile", np.full(len(cells), -special.ndtri(pfa))))

    def _each(self, cells: Floats, method: str, values: Floats) -> Floats:
        results, n = np.full(len(cells), np.nan), cells.shape[1]
        if n < 2:
            return results
        form = closed_form(self.family, self.statistic, n)
        rows = 2048 if form else 128  # So many stay in the cache.
        for start in range(0, len(cells), rows):
            block, statistic = cells[start : start + rows], self.statistic
            law = form(*censor(block, statistic)) if form else OnGrid(self.family, statistic, block)
            results[start : start + rows] = getattr(law, method)(values[start : start + rows])
        return results
