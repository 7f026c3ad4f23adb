"""Hits merged into detections: their centres, extents and evidence, in cells."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from echotrack import columns
from echotrack.aliases import Array, Flags, Floats, Integers
from echotrack.radar.linking import link

Columns = dict[str, Array]

ONE_GAP = 2.3  # The reach, in cells, that crosses one empty cell.
_MOST_REACH = 24.0
_REACH_PER_LENGTH = 0.75


class Hits(NamedTuple):
    """The hits of one frame. A frame with one axis is a single row."""

    row: Integers
    column: Integers
    power: Floats
    threshold: Floats
    level: Floats
    log_p: Floats

    @classmethod
    def of(cls, table: pd.DataFrame, axes: tuple[Any, ...]) -> Self:
        """From the table that `Recording.measure` takes and the frame's axes, sorted as linking needs them."""
        values = dict(zip(table.columns, table.to_numpy(np.float64).T, strict=True))
        column = values[axes[-1]].astype(np.int64)
        row = values[axes[0]].astype(np.int64) if len(axes) == 2 else np.zeros_like(column)
        power = np.minimum(values["power"], 1e300)  # An infinite cell must not turn a centre into NaN.
        hits = cls(row, column, power, values["threshold"], values["level"], values["log_p"])
        return hits.take(np.argsort((row << 32) + column, kind="stable"))

    def take(self, which: Array) -> Self:
        taken: list[Any] = [values[which] for values in self]
        return type(self)(*taken)


class Groups:
    """Hits sorted into one group for each detection.

    Attributes:
        hits: The hits.
        label: The group of each hit, counted from 0.
        period: The number of rows if they are circular, or else 0.
        counts: The number of hits in each group.
        peak: The strongest hit of each group.
        rows: Each hit's row, counted on past the seam so that a group across it stays in one piece.
    """

    def __init__(self, hits: Hits, label: Integers, period: int = 0) -> None:
        self.hits, self.label, self.period = hits, label, period
        self.counts = np.bincount(label)
        self.peak = self._greatest(np.where(hits.power == self._greatest(hits.power)[label], np.arange(len(label)), 0))
        self.rows = hits.row
        if period:
            peak_row = hits.row[self.peak][label]
            self.rows = peak_row + (hits.row - peak_row + period // 2) % period - period // 2

    @classmethod
    def within(cls, hits: Hits, row_reach: ArrayLike, column_reach: ArrayLike, period: int = 0) -> Self:
        """Join hits that lie within an ellipse with these half-axes (cells; one value, or one for each hit)."""
        return cls(hits, link(hits.row, hits.column, row_reach, column_reach, period), period)

    @classmethod
    def by_size(cls, hits: Hits) -> Self:
        """Join hits across gaps that are small against the echoes beside them, as between a ship's bright parts."""
        parts = cls.within(hits, ONE_GAP, ONE_GAP)
        reach = np.clip(_REACH_PER_LENGTH * np.maximum(*parts.extent()), ONE_GAP, _MOST_REACH)[parts.label]
        return cls.within(hits, reach, reach)

    def __len__(self) -> int:
        return len(self.counts)

    def strongest(self, count: int) -> tuple[Integers, Flags]:
        """The `count` strongest hits of each group, and whether the group has that many. Both are (groups, count)."""
        rank = np.arange(count)
        exists = rank < self.counts[:, None]
        order, starts = np.lexsort((-self.hits.power, self.label)), np.cumsum(self.counts) - self.counts
        return order[starts[:, None] + rank * exists], exists

    def centre(self, exponent: float = 0.5, row_reach: float = np.inf) -> tuple[Floats, Floats]:
        """The fractional row and column of each group, with hits weighted by their power to this exponent.

        Power (1) places a point target best. Amplitude (0.5) keeps one bright spot from ruling a large echo.
        Only the hits within `row_reach` rows of the strongest count for the row.
        """
        # Weights that fade to nothing at the threshold keep the centre from jumping as cells come and go.
        weight = np.fmax(self.hits.power**exponent - np.abs(self.hits.threshold) ** exponent, 1e-30)
        near = np.abs(self.rows - self.rows[self.peak][self.label]) <= row_reach
        row = self._mean(self.rows, weight * near)
        return (row + 0.5) % self.period - 0.5 if self.period else row, self._mean(self.hits.column, weight)

    def extent(self) -> tuple[Integers, Integers]:
        """The number of rows and of columns that each group spans."""
        return self._span(self.rows), self._span(self.hits.column)

    def evidence(self) -> Columns:
        """The columns that say how sure each detection is."""
        with np.errstate(divide="ignore", over="ignore"):
            snr_db = 10 * np.log10(self.hits.power[self.peak] / self.hits.level[self.peak])
        return {columns.SNR: snr_db, columns.P_VALUE: np.exp(self.hits.log_p[self.peak]), columns.CELLS: self.counts}

    def _mean(self, cells: Integers, weight: Floats) -> Floats:
        share = weight / np.bincount(self.label, weight)[self.label]
        return np.bincount(self.label, share * cells).astype(np.float64)

    def _span(self, cells: Integers) -> Integers:
        return np.asarray(self._greatest(cells) + self._greatest(-cells) + 1)

    def _greatest(self, values: Array) -> Array:
        greatest = np.full(len(self), values.min(initial=0))
        np.maximum.at(greatest, self.label, values)
        return greatest
