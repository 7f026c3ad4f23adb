"""The check that a user can see: the false-alarm rate asked for, against the rate observed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.detection.learning.clutter import FEWEST_ALARMS, LearntClutter


@dataclass(frozen=True)
class Calibration:
    """The share of the cells that are hits at each pfa. Targets are hits too, and lift it at the lowest."""

    asked: tuple[float, ...]
    observed: tuple[float, ...]
    cells: int
    """The number of cells that had a p-value."""
    lowest_pfa: float
    """Below this the data says nothing, and a threshold rests on the shape of the tail. NaN if no rate is claimed."""

    def __repr__(self) -> str:
        if math.isnan(self.lowest_pfa):
            return "No cell has a p-value, so no false-alarm rate is claimed."
        rows = [f"{a:7.0e}  {o:8.1e}  {o / a:6.2f}" for a, o in zip(self.asked, self.observed, strict=True)]
        footer = f"{self.cells:,} cells. The data supports a pfa down to {self.lowest_pfa:.0e}."
        return "\n".join(["  asked  observed   ratio", *rows, footer])


def calibration(p_value: ArrayLike, clutter: Any = None) -> Calibration:
    """Count the p-values below 0.1, 0.03, 0.01 and so on, as far down as ten are expected."""
    p_value = np.asarray(p_value)
    cells = int(np.count_nonzero(~np.isnan(p_value)))
    if cells == 0:
        return Calibration((), (), 0, math.nan)
    lowest = min(1.0, FEWEST_ALARMS / cells)
    asked = [pfa for power in range(1, 12) for pfa in (float(f"1e-{power}"), float(f"3e-{power + 1}")) if pfa >= lowest]
    small = p_value[p_value < 0.1]
    observed = [int(np.count_nonzero(small < pfa)) / cells for pfa in asked]
    return Calibration(
        tuple(asked), tuple(observed), cells, clutter.lowest_pfa if isinstance(clutter, LearntClutter) else lowest
    )
