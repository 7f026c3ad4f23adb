"""Hits merged into detections: their centres, extents and evidence, in cells."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from echotrack import columns
from echotrack.geometry import Floats
from echotrack.radar.linking import Integers, link

Columns = dict[str, NDArray[Any]]

# With no distance given, hits join across one empty cell, and the parts of a large echo across more.
_LEAST_REACH = 2.3
_MOST_REACH = 24.0
_REACH_PER_LENGTH = 0.75


class Hits(NamedTuple):
    """The hits of one frame, sorted by row and then by column. A frame with one axis is a single row."""

    row: Integers
    column: Integers
    power: Floats
    threshold: Floats
    level: Floats
    log_p: Floats

    @classmethod
    def of(cls, table: pd.DataFrame, axes: tuple[Any, ...]) -> Self:
        """From the table that `Recording.measure` takes, and the names of the frame's axes."""
        values = dict(zip(table.columns, table.to_numpy(np.float64).T, strict=True))
        column = values[axes[-1]].astype(np.int64)
        row = values[axes[0]].astype(np.int64) if len(axes) == 2 else np.zeros_like(column)
        power = np.minimum(values["power"], 1e300)  # An infinite cell must not turn a centre into NaN.
        hits = cls(row, column, power, values["threshold"], values["level"], values["log_p"])
        return hits.take(np.argsort((row << 32) + column, kind="stable"))

    def take(self, which: NDArray[Any]) -> Self:
        return type(self)(*(values[which] for values in self))


class Groups:
    """Hits sorted into one group for each detection.

    Attributes:
        hits: The hits.
        label: The group of each hit.
        peak: The strongest hit of each group.
    """

    def __init__(self, hits: Hits, row_reach: ArrayLike, column_reach: ArrayLike, period: int = 0) -> None:
        """Join hits within an ellipse with these half-axes (cells). `period` counts the rows if they are circular."""
        self.hits = hits
        self.label = link(hits.row, hits.column, row_reach, column_reach, period)
        self._order = np.lexsort((-hits.power, self.label))
        self._counts = np.bincount(self.label)
        self._starts = np.cumsum(self._counts) - self._counts
        self.peak = self._order[self._starts]
        self._rows = hits.row
        if period:  # Count rows on past the seam, so that a group across it stays in one piece.
            peak_row = hits.row[self.peak][self.label]
            self._rows = peak_row + (hits.row - peak_row + period // 2) % period - period // 2

    @classmethod
    def by_size(cls, hits: Hits) -> Self:
        """Join hits across gaps that are small against the echoes beside them, as between the bright parts of a ship."""
        parts = cls(hits, _LEAST_REACH, _LEAST_REACH)
        length = np.maximum(*parts.extent())
        reach = np.clip(_REACH_PER_LENGTH * length, _LEAST_REACH, _MOST_REACH)[parts.label]
        return cls(hits, reach, reach)

    def __len__(self) -> int:
        return len(self.peak)

    def centre(self) -> tuple[Floats, Floats]:
        """The fractional row and column of each group. A circular row may lie beyond either end of its axis."""
        # Weights that fade to nothing at the threshold keep the centre from jumping as cells come and go.
        weight = np.fmax(np.sqrt(self.hits.power) - np.sqrt(np.abs(self.hits.threshold)), 1e-30)
        weight /= np.bincount(self.label, weight)[self.label]
        return self._sum(weight * self._rows), self._sum(weight * self.hits.column)

    def extent(self) -> tuple[Integers, Integers]:
        """The number of rows and of columns that each group spans."""
        return self._span(self._rows), self._span(self.hits.column)

    def evidence(self) -> Columns:
        """The columns that say how sure each detection is."""
        with np.errstate(divide="ignore", over="ignore"):
            snr_db = 10 * np.log10(self.hits.power[self.peak] / self.hits.level[self.peak])
        return {columns.SNR: snr_db, columns.P_VALUE: np.exp(self.hits.log_p[self.peak]), columns.CELLS: self._counts}

    def _sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self._order], self._starts)

    def _span(self, cells: Integers) -> Integers:
        cells = cells[self._order]
        return np.maximum.reduceat(cells, self._starts) - np.minimum.reduceat(cells, self._starts) + 1


def extent(column: str) -> str:
    """The column that holds a detection's size along `column`."""
    return f"extent_{column}"
