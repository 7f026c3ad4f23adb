"""The check that a user can see: the false-alarm rate asked for, against the rate observed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from echotrack.aliases import Array, Integers
from echotrack.detection.learning import echoes
from echotrack.detection.learning.clutter import FEWEST_ALARMS, LearntClutter

RATES = [float(f"{digit}e-{power}") for power in range(1, 12) for digit in (3, 1)][1:]
BRIGHT, SKIRT = 1e-6, 0.1  # the p-values of an echo's core and of its skirt


@dataclass(frozen=True)
class Calibration:
    """The share of the cells that are hits at each pfa."""

    asked: tuple[float, ...]
    observed: tuple[float, ...]
    """Among all the cells. Targets are hits too, and lift it at the lowest rates."""
    between_echoes: tuple[float, ...]
    """Without strong echoes of several cells and their skirts. Weak echoes and point targets still count."""
    cells: int
    """The number of cells that had a p-value."""
    lowest_pfa: float
    """Below this the data says nothing, and a threshold rests on the shape of the tail. NaN if no rate is claimed."""

    def __repr__(self) -> str:
        if math.isnan(self.lowest_pfa):
            return "No cell has a p-value, so no false-alarm rate is claimed."
        rates = zip(self.asked, self.observed, self.between_echoes, strict=True)
        rows = [f"{asked:5.0e}  {observed:8.1e}  {between:14.1e}" for asked, observed, between in rates]
        footer = f"{self.cells:,} cells. The data supports a pfa down to {self.lowest_pfa:.0e}."
        return "\n".join(["asked  observed  between echoes", *rows, footer])


def calibration(p_values: Any, clutter: object = None) -> Calibration:
    """Count the p-values, in an array or a list of them, below 0.1, 0.03, 0.01 and so on while ten are expected."""
    counts, clear_counts = np.zeros((2, 1 + len(RATES)), np.int64)
    for p_value in map(np.atleast_2d, p_values if isinstance(p_values, list) else [p_values]):
        found = echoes.groups(p_value < BRIGHT, p_value < SKIRT, margin=(1, 1))
        counts += _count(p_value)
        clear_counts += _count(p_value if found is None else p_value[~found])
    cells = int(counts[0])
    lowest = min(1.0, FEWEST_ALARMS / cells) if cells else math.nan
    asked = tuple(pfa for pfa in RATES if pfa >= lowest)
    observed, clear = (tuple((some[1 : 1 + len(asked)] / max(some[0], 1)).tolist()) for some in (counts, clear_counts))
    supported = clutter.lowest_pfa if cells and isinstance(clutter, LearntClutter) else lowest
    return Calibration(asked, observed, clear, cells, supported)


def _count(p_value: Array) -> Integers:
    """The cells that have a p-value, then those below each of RATES."""
    return np.append(np.count_nonzero(p_value >= 0), np.searchsorted(np.sort(p_value[p_value < RATES[0]]), RATES))
