"""The window: which cells around the cell under test are its reference cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from echotrack.aliases import Integers
from echotrack.errors import InputError, whole_number

MOST_REFERENCE_CELLS = 2**16
MOST_WINDOW_CELLS = 2**18  # with the guard cells

Box = tuple[range, ...]  # the offsets from the cell under test along each axis


@dataclass(frozen=True)
class Window:
    """A box of half-width `train + guard` less a box of half-width `guard`. Each field has one entry an axis."""

    train: tuple[int, ...]
    guard: tuple[int, ...]
    wrap: tuple[bool, ...]

    def __post_init__(self) -> None:
        if self.size == 0:
            raise InputError("the window has no reference cells: train must be 1 or more along some axis")
        if self.size > MOST_REFERENCE_CELLS or _box_size(self.reach) > MOST_WINDOW_CELLS:
            raise InputError(
                f"the window of train={self.train} and guard={self.guard} is too large: the limits are "
                f"{MOST_REFERENCE_CELLS:,} reference cells, and {MOST_WINDOW_CELLS:,} cells with the guard"
            )

    @property
    def ndim(self) -> int:
        return len(self.train)

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """The half-width along each axis."""
        return tuple(train + guard for train, guard in zip(self.train, self.guard, strict=True))

    @cached_property
    def size(self) -> int:
        """The number of reference cells, N."""
        return _box_size(self.reach) - _box_size(self.guard)

    @cached_property
    def halves(self) -> tuple[tuple[Box, ...], tuple[Box, ...]]:
        """The reference cells before the cell under test along the last axis, and their mirror image, as boxes.

        Those that are level with it along the last axis are shared out in the same way by the axis before.
        """
        first: list[Box] = []
        for axis, (before, _, guard) in enumerate(self._spans):
            level = (range(1),) * (self.ndim - 1 - axis)
            boxes = list(product(*self._spans[:axis], (before, range(guard.start, 0))))[:-1]
            first += [(*box, *level) for box in boxes if all(box)]
        return tuple(first), tuple(tuple(range(1 - run.stop, 1 - run.start) for run in box) for box in first)

    @cached_property
    def boxes(self) -> tuple[Box, ...]:
        """All the reference cells, as boxes that do not overlap."""
        return tuple(box for box in list(product(*self._spans))[:-1] if all(box))

    @cached_property
    def offsets(self) -> Integers:
        """(N, ndim): where each reference cell lies, in order along the last axis, so the first half comes first."""
        offsets = np.array([offset for box in self.boxes for offset in product(*box)])
        return offsets[np.lexsort(offsets.T)]

    @property
    def _spans(self) -> list[tuple[range, range, range]]:
        """Along each axis: the offsets before the guard, after it, and in it. Their last product is the guard box."""
        return [
            (range(-reach, -guard), range(guard + 1, reach + 1), range(-guard, guard + 1))
            for reach, guard in zip(self.reach, self.guard, strict=True)
        ]

    def check(self, shape: Sequence[int]) -> None:
        """Refuse an array that the window cannot slide over."""
        if len(shape) < self.ndim:
            raise InputError(f"the window spans {self.ndim} axes, and the array's shape is {tuple(shape)}")
        for length, reach, wrap in zip(shape[-self.ndim :], self.reach, self.wrap, strict=True):
            if wrap and 0 < length <= 2 * reach:
                raise InputError(
                    f"the window is {2 * reach + 1} cells wide along a wrapped axis of {length}, so it would meet "
                    "itself: lower train or guard"
                )


def per_axis(**settings: Any) -> list[Any]:
    """Each of train, guard and wrap as a tuple with one entry an axis. One that is None stays None."""
    given = {name: np.array(value, dtype=object) for name, value in settings.items() if value is not None}
    lengths = {len(value) for value in given.values() if value.ndim}
    if len(lengths) > 1 or 0 in lengths or any(value.ndim > 1 for value in given.values()):
        found = ", ".join(f"{name}={settings[name]!r}" for name in given)
        raise InputError(f"give one value, or one for each axis of the window, not {found}")
    ndim = max(lengths, default=1)
    return [
        tuple(_flag(entry) if name == "wrap" else whole_number(name, entry) for entry in np.resize(given[name], ndim))
        if name in given
        else None
        for name in settings
    ]


def _flag(value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"wrap must be True or False, not {value!r}")
    return bool(value)


def _box_size(half_widths: Sequence[int]) -> int:
    return math.prod(2 * half_width + 1 for half_width in half_widths)
