"""Cutting an array into tiles, each laid out flat with a halo of the cells that its windows reach."""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from echotrack.aliases import Array
from echotrack.detection.sliding import kernels, programs
from echotrack.detection.window import Box, Window

TILE_CELLS = 2**18

Slices = tuple[slice, ...]
Margins = tuple[tuple[int, int], ...]  # numbers of cells before and after, along each axis


class Layout:
    """Where things lie in a tile that is padded with its halo and flattened.

    A window is then the same few offsets everywhere, in any number of dimensions, so the kernels need one loop and know
    no edges. Window i starts at cell i and tests cell i + `centre`. Windows that start in the halo are `idle`.
    """

    def __init__(self, window: Window, shape: tuple[int, ...], gaps: Margins) -> None:
        """`gaps` are the parts of the halo that lie beyond the array, and `margins` are the rest."""
        halo = reach_of(window, len(shape))
        *rows, row = exact = _padded(shape, halo)
        self.window, self.shape = window, shape
        self.padded = (*rows, row + -row % 16 * (window.ndim > 1))  # Rows that start at a cache line add faster.
        self.size = math.prod(self.padded)
        self._strides = tuple(math.prod(self.padded[axis + 1 :]) for axis in range(len(shape)))
        self.strides = self._strides[-window.ndim :]
        self.centre = int(np.dot(halo, self._strides))
        self.windows = self.size - 2 * self.centre
        self.idle = _outside([slice(0, length) for length in shape], self.padded)

        self.margins = tuple((reach - before, reach - after) for reach, (before, after) in zip(halo, gaps, strict=True))
        self.inside = tuple(slice(before, end - after) for (before, after), end in zip(gaps, exact, strict=True))
        self.gaps = _outside(self.inside, self.padded)
        self.missing = self.size - math.prod(part.stop - part.start for part in self.inside)

    @cached_property
    def offsets(self) -> NDArray[np.uint64]:
        """Of the reference cells, from the start of a window."""
        return np.asarray(self.window.offsets @ self.strides + self.centre, np.uint64)

    @cached_property
    def room(self) -> int:
        """The length of an array that holds the tile, and after it the work of any of its sums."""
        return max(self.summing(boxes).size for boxes in (self.window.boxes, *self.window.halves))

    def summing(self, boxes: tuple[Box, ...]) -> programs.Summing:
        return programs.summing(boxes, self.strides, self.centre, self.size)

    def box_sum(self, work: Array, boxes: tuple[Box, ...], out: Array) -> Array:
        """Fill `out` with each window's sum over the boxes, of the tile at the start of `work`."""
        size, *program = self.summing(boxes)
        kernels.box_sum(work[:size], out, *program)
        return out

    def crop(self, flat: Array) -> Array:
        """A view, shaped like the tile, of an array with one value a window."""
        return np.ndarray(self.shape, flat.dtype, flat, 0, [stride * flat.itemsize for stride in self._strides])


class Tile(NamedTuple):
    core: Slices  # the part of the result that it decides
    copies: tuple[tuple[Slices, Slices], ...]  # parts of the padded tile, and the parts of the array that fill them
    layout: Layout


_layout = lru_cache(maxsize=256)(Layout)


@lru_cache(maxsize=64)
def tiles(shape: tuple[int, ...], window: Window, cells: int, margins: Margins | None = None) -> list[Tile]:
    """Tiles of about `cells` cells that cover an array, but for its margins, which serve only as a halo."""
    window.check(shape)
    margins = margins or ((0, 0),) * len(shape)
    reach, wrap = reach_of(window, len(shape)), (False,) * (len(shape) - window.ndim) + window.wrap
    found = []
    for core in _cut([length - sum(margin) for length, margin in zip(shape, margins, strict=True)], reach, cells):
        pieces = [list(_pieces(*along)) for along in zip(core, margins, shape, reach, wrap, strict=True)]
        lengths = tuple(part.stop - part.start for part in core)
        gaps = tuple(
            (parts[0][0].start, length - parts[-1][0].stop)
            for parts, length in zip(pieces, _padded(lengths, reach), strict=True)
        )
        copies = tuple((tuple(to for to, _ in parts), tuple(at for _, at in parts)) for parts in product(*pieces))
        found.append(Tile(core, copies, _layout(window, lengths, gaps)))
    return found


def _cut(shape: Sequence[int], reach: Sequence[int], cells: int) -> list[Slices]:
    """Halve an array again and again, along the axis whose halo costs least."""
    size = [max(length, 1) for length in shape]
    cost = [*reach[:-1], reach[-1] + 16]  # Short rows are slow to copy.
    while math.prod(_padded(size, reach)) > cells:
        axes = [axis for axis, length in enumerate(size) if length > max(4 * reach[axis], 1)]
        if not axes:
            break
        axis = min(axes, key=lambda axis: cost[axis] / size[axis])
        size[axis] = (size[axis] + 1) // 2
    parts = [
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, size, strict=True)
    ]
    return list(product(*parts))


def reach_of(window: Window, ndim: int) -> tuple[int, ...]:
    """The window's reach along each axis of an array, the batch's too."""
    return (0,) * (ndim - window.ndim) + window.reach


def part_of(labels: Array | None, part: Slices) -> Array | None:
    """A part of an array that broadcasts against the whole, as one that broadcasts against the part."""
    if labels is None:
        return None
    own = part[len(part) - labels.ndim :]
    return labels[tuple(along if length > 1 else slice(None) for along, length in zip(own, labels.shape, strict=True))]


def _pieces(core: slice, margin: tuple[int, int], length: int, reach: int, wrap: bool) -> Iterator[tuple[slice, slice]]:
    start, stop = margin[0] + core.start - reach, margin[0] + core.stop + reach
    for turn in (-length, 0, length) if wrap else (0,):
        low, high = max(start, turn), min(stop, turn + length)
        if low < high:
            yield slice(low - start, high - start), slice(low - turn, high - turn)


def _padded(shape: Sequence[int], reach: Sequence[int]) -> tuple[int, ...]:
    return tuple(length + 2 * halo for length, halo in zip(shape, reach, strict=True))


def _outside(box: Sequence[slice], shape: Sequence[int]) -> list[Slices]:
    """Slabs that cover all of an array but the box."""
    return [
        (*[slice(None)] * axis, slice(start, stop))
        for axis, (part, length) in enumerate(zip(box, shape, strict=True))
        for start, stop in ((0, part.start), (part.stop, length))
        if start < stop
    ]


class Scratch(threading.local):
    """Each thread's work arrays. They are kept, because fresh memory costs more than the sums that go in it."""

    def __init__(self) -> None:
        self.arrays: dict[tuple[str, DTypeLike], Array] = {}

    def __call__(self, name: str, size: int, dtype: DTypeLike) -> Array:
        """An array that starts at a cache line, and stays valid until this thread asks for the name again."""
        array = self.arrays.get((name, dtype))
        if array is None or len(array) < size:
            array = np.zeros(size + 64, dtype)
            array = self.arrays[name, dtype] = array[-array.ctypes.data % 64 // array.itemsize :]
        return array[:size]


scratch = Scratch()
