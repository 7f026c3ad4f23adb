"""One tile's power, loaded with its halo, and the level of each of its windows."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike, NDArray

from echotrack.aliases import Array
from echotrack.detection.sliding import kernels, logarithms, programs
from echotrack.detection.sliding.cases import Case, Cases, complete_cases
from echotrack.detection.sliding.tiles import Tile, part_of, scratch
from echotrack.detection.statistics import (
    CensoredMean,
    GeometricMean,
    Mean,
    OfHalves,
    OfRanks,
    OrderStatistic,
    Statistic,
)
from echotrack.detection.values import NEGATIVE, precision
from echotrack.errors import InputError
from echotrack.power import write_power

GATHERED_CELLS = 2**15


class Patch:
    """Its arrays hold one value a window, idle ones too, and last until this thread loads the next patch."""

    def __init__(
        self, values: Array, tile: Tile, scale: str, statistic: Statistic, skip_zeros: bool, labels: Array | None
    ) -> None:
        self.tile, self.statistic, self.dtype = tile, statistic, precision(values.dtype)
        self.layout = layout = tile.layout
        self._work = scratch("cells", layout.room, self.dtype)
        self.cells = self._work[: layout.size]
        self._padded = self.cells.reshape(layout.padded)
        self._fill_gaps(np.nan)
        for to, source in tile.copies:
            write_power(values[source], scale, self._padded[to])
        missing, zeros, negative = kernels.survey(self.cells)
        if negative:
            raise InputError(NEGATIVE)
        self.tested = self.cells[layout.centre : layout.centre + layout.windows]
        if zeros and (skip_zeros or isinstance(statistic, GeometricMean)):
            if not skip_zeros:  # They have no logarithm, but can still be tested.
                self.tested = np.positive(self.tested, out=self.array("tested"))
            kernels.drop_zeros(self.cells)
            missing += zeros
        halves, labels = isinstance(statistic, OfHalves), part_of(labels, tile.core)
        self._complete = missing == layout.missing
        if self._complete:
            self.cases = complete_cases(layout, self.dtype, halves, labels)
        else:
            self.cases = Cases(layout, self.cells, halves, labels)
        self._level: Array | None = None

    def array(self, name: str, dtype: DTypeLike | None = None) -> Array:
        """A scratch array with room for one value a window."""
        return scratch(name, self.layout.windows, dtype or self.dtype)

    def level(self, windows: Array | None = None) -> Array:
        """The statistic of the cells of each window that has any, or of a few; but for the mean, their sum."""
        if self._level is None and windows is not None and isinstance(self.statistic, OrderStatistic):
            return self.reduce(windows, _level_of).astype(self.dtype)
        if self._level is None:
            self._level = level = self.array("level")
            window = self.layout.window
            if isinstance(self.statistic, Mean):
                self.layout.box_sum(self._addends(), window.boxes, level)
            elif isinstance(self.statistic, GeometricMean):
                self._geometric_mean(level)
            elif isinstance(self.statistic, OfHalves):
                self._choose_half(self.statistic, level)
            elif isinstance(self.statistic, OfRanks | CensoredMean) and programs.can_sort(window):
                self._sorted_mean(self.statistic, level)
            else:
                level[...] = self.reduce(None, _level_of)
        return self._level if windows is None else self._level[windows]

    def exceeds(self, multiplier: Array, level_wanted: bool) -> Array:
        """Whether each cell is over its level times its multiplier. Two statistics can tell without their level."""
        layout, mask = self.layout, self.array("mask", np.bool_)
        if isinstance(self.statistic, OrderStatistic):
            spare = self.cases.spread("spare", _spare(self.statistic, layout.window.size), np.int32)
            kernels.rank_count(self.cells, layout.offsets, self.tested, multiplier, spare, mask)
        elif isinstance(self.statistic, Mean) and not level_wanted:
            size, *program = layout.summing(layout.window.boxes)
            kernels.exceeds_box_sum(self._addends()[:size], self.tested, multiplier, mask, *program)
        else:
            kernels.exceeds(self.tested, self.level(), multiplier, mask)
        return mask

    def reduce(self, windows: Array | None, function: Callable[[Statistic, Array, Array], Array]) -> Array:
        """`function(statistic, reference cells (m, n), cells under test (m,))` of each window or of a few."""
        out = np.full(self.layout.windows if windows is None else len(windows), np.nan)
        for case, places in self.cases.groups(windows):
            statistic = self.statistic.for_cells(case.n, self.layout.window.size, case.leading)
            step = max(GATHERED_CELLS // case.n, 1)
            for start in range(0, len(places), step):
                some = places[start : start + step]
                chosen, cells = some if windows is None else windows[some], np.empty((len(some), case.n))
                kernels.gather(self.cells, self.layout.offsets, chosen, cells)
                out[some] = function(statistic, cells, self.tested[chosen].astype(np.float64))
        return out

    def _addends(self) -> Array:
        """The cells with zeros for NaN, and room for their sums. Most tiles need no copy for it."""
        if self._complete:
            self._fill_gaps(0)
            return self._work
        addends = scratch("addends", self.layout.room, self.dtype)
        kernels.addends(self.cells, False, addends)
        return addends

    def _fill_gaps(self, value: float) -> None:
        for gap in self.layout.gaps:
            self._padded[gap] = value

    def _geometric_mean(self, out: Array) -> None:
        logs = [scratch(name, self.layout.room, self.dtype) for name in ("octaves", "rest")]
        logarithms.split_log(self.cells, logarithms.LOG_SERIES[self.dtype.itemsize], *logs)
        octaves = self.layout.box_sum(logs[0], self.layout.window.boxes, self.array("other"))
        rest = self.layout.box_sum(logs[1], self.layout.window.boxes, logs[0][: len(out)])
        logarithms.join_mean(octaves, rest, self.cases.count, logarithms.EXP_SERIES[self.dtype.itemsize], out)

    def _choose_half(self, statistic: OfHalves, out: Array) -> None:
        (first, second), leading, addends = self.layout.window.halves, self.cases.leading, self._addends()
        assert leading is not None
        other = self.layout.box_sum(addends, second, self.array("other"))
        with np.errstate(invalid="ignore", divide="ignore"):
            other /= np.subtract(self.cases.count, leading, out=out)
            np.divide(self.layout.box_sum(addends, first, out), leading, out=out)
        statistic.choose(out, other, out=out)

    def _sorted_mean(self, statistic: OfRanks | CensoredMean, out: Array) -> None:
        window = self.layout.window
        size, *program = programs.sorting(window.boxes, self.layout.strides, self.layout.centre)
        factor = statistic.factor if isinstance(statistic, CensoredMean) else np.inf
        ranks, work = _ranks(statistic, window.size), scratch("work", size, self.dtype)
        kernels.sorted_mean(self.cells, self.cases.count, ranks, factor, out, work, *program)


@lru_cache(maxsize=32)
def _spare(statistic: OrderStatistic, total: int) -> Callable[[Case], int]:
    """The number of a case's cells that lie above the order statistic, and −1 if it has none."""
    return lambda case: case.n - statistic.for_cells(case.n, total).k


def _level_of(statistic: Statistic, cells: Array, _: Array) -> Array:
    return statistic(cells)


@lru_cache(maxsize=32)
def _ranks(statistic: Statistic, total: int) -> NDArray[np.int32]:
    """Row n holds the slice of n sorted cells that the statistic may use."""
    ranks = np.zeros((total + 1, 2), np.int32)
    for n in range(1, total + 1):
        cut = statistic.for_cells(n, total)
        ranks[n] = cut.ranks(n) if isinstance(cut, OfRanks) else (0, n)
    return ranks
