"""Which case each window of a tile is: how many reference cells it really has, and in which region it lies."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from echotrack.aliases import Array
from echotrack.detection.sliding import kernels
from echotrack.detection.sliding.tiles import Layout, scratch
from echotrack.detection.window import Box


class Case(NamedTuple):
    label: int
    n: int
    leading: int | None  # the cells in the first half, where that matters


class Cases:
    """`count` and `leading` hold one float a window. Idle windows count as having no cells."""

    def __init__(self, layout: Layout, cells: Array, halves: bool, labels: Array | None, kept: bool = False) -> None:
        """Unless it is to be `kept`, it lives in this thread's scratch arrays."""
        self.layout, self.labels, self._kept = layout, labels, kept
        self._spread: dict[str, tuple[object, Array]] = {}
        present = scratch("addends", layout.room, cells.dtype)
        kernels.addends(cells, True, present)
        self.count = self._count("count", present, layout.window.boxes)
        self.leading = self._count("leading", present, layout.window.halves[0]) if halves else None

    def _array(self, name: str, size: int, dtype: DTypeLike) -> Array:
        return np.empty(size, dtype) if self._kept else scratch(name, size, dtype)

    def _count(self, name: str, present: Array, boxes: tuple[Box, ...]) -> Array:
        padded = self._array(name, self.layout.size, present.dtype)
        count = self.layout.box_sum(present, boxes, padded[: self.layout.windows])
        for idle in self.layout.idle:
            padded.reshape(self.layout.padded)[idle] = 0
        return count

    @cached_property
    def distinct(self) -> tuple[list[Case], Array]:
        """The cases that occur, and each window's place in that list."""
        layout, counts = self.layout, self.layout.window.size + 1
        halves = 1 if self.leading is None else counts // 2 + 1
        regions = 1 if self.labels is None else int(self.labels.max()) + 1
        codes = scratch("codes", layout.windows, np.intp)
        codes[...] = self.count
        if self.leading is not None:
            codes += self.leading.astype(np.intp) * counts
        if self.labels is not None:
            layout.crop(codes)[...] += self.labels.astype(np.intp) * (counts * halves)
        most = min(counts * halves * regions, layout.windows)
        found = np.empty(most, np.intp)
        found = found[: kernels.factorize(codes, 2 << most.bit_length(), found)]
        places = codes.astype(np.min_scalar_type(len(found))) if self._kept else codes
        return [_decode(code, counts, halves) for code in found.tolist()], places

    def spread(self, name: str, value: Callable[[Case], float], dtype: DTypeLike) -> Array:
        """Each window's `value(case)`. The last one of each name is remembered."""
        known = self._spread.get(name)
        if known is None or known[0] != value:
            cases, place = self.distinct
            values, out = np.array([value(case) for case in cases], dtype), self._array(name, len(place), dtype)
            known = self._spread[name] = value, values.take(place, out=out, mode="clip")
        return known[1]

    def groups(self, windows: Array | None = None) -> list[tuple[Case, Array]]:
        """Each case that has cells, the commonest first, with its places in `windows` or else among all."""
        return self._all_groups if windows is None else self._grouped(self.distinct[1][windows])

    @cached_property
    def _all_groups(self) -> list[tuple[Case, Array]]:
        return self._grouped(self.distinct[1])

    def _grouped(self, place: Array) -> list[tuple[Case, Array]]:
        cases = self.distinct[0]
        place = place.astype(np.min_scalar_type(len(cases)))  # NumPy sorts small integers in linear time.
        order, sizes = np.argsort(place, kind="stable"), np.bincount(place, minlength=len(cases))
        ends = sizes.cumsum().tolist()
        commonest = np.argsort(-sizes)[: np.count_nonzero(sizes)].tolist()
        return [(cases[i], order[ends[i] - sizes[i] : ends[i]]) for i in commonest if cases[i].n]


@lru_cache(maxsize=2**14)
def _decode(code: int, counts: int, halves: int) -> Case:
    return Case(code // (counts * halves), code % counts, code // counts % halves if halves > 1 else None)


def complete_cases(layout: Layout, dtype: np.dtype[Any], halves: bool, labels: Array | None) -> Cases:
    """The cases of a tile that lacks only the cells beyond the array's edges. Most tiles share one of a few."""
    return _complete(layout, dtype, halves, None if labels is None else (labels.shape, labels.dtype, labels.tobytes()))


@lru_cache(maxsize=24)
def _complete(layout: Layout, dtype: np.dtype[Any], halves: bool, packed: Any) -> Cases:
    cells = np.ones(layout.padded, dtype)
    for gap in layout.gaps:
        cells[gap] = np.nan
    return Cases(layout, cells.ravel(), halves, packed and np.ndarray(*packed), kept=True)
