"""Programs for the kernels: a window's sum, or its sorted cells, as a few steps on shifted copies of whole lines.

Neighbouring windows share their partial sums and sorted runs, so a step serves many windows at once. Each window still
meets its cells in one fixed order, so its result does not depend on where a tile starts or on any cell outside it.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echotrack.detection.window import Box, Window

LANES = 64  # Lengths are rounded up to this, so that the vectorised loops leave no remainder.
ADDENDS = 4

Term = tuple[int, int]  # the number of a line of values, and how far it is shifted


class Program(NamedTuple):
    """Steps on the lines of a work array, which give the results for `block` windows at a time."""

    size: int  # of the work array
    block: int
    loads: NDArray[np.uint64]  # rows of: cells needed beyond the block, offset in the tile, address
    steps: NDArray[np.uint64]  # rows of: cells needed beyond the block, number of addresses, outputs' and inputs'
    results: NDArray[np.uint64]  # addresses


class _Builder:
    def __init__(self) -> None:
        self.lines = 0
        self.loads: dict[int, int] = {}
        self.steps: list[tuple[range, Sequence[Term]]] = []

    def load(self, offset: int) -> Term:
        if offset not in self.loads:
            self.loads[offset] = self.lines
            self.lines += 1
        return self.loads[offset], 0

    def step(self, inputs: Sequence[Term], outputs: int) -> list[Term]:
        shift = min(shift for _, shift in inputs)
        made = range(self.lines, self.lines + outputs)
        self.lines += outputs
        self.steps.append((made, _shifted(inputs, -shift)))
        return [(line, shift) for line in made]

    def finish(self, results: Sequence[Term], block: int) -> Program:
        """Give each line an address, reusing those of lines that are done with, so that the work stays in cache."""
        extra, last_use = [0] * self.lines, {}
        for number, (made, inputs) in reversed(list(enumerate([*self.steps, (range(0), results)]))):
            needed = max((extra[line] for line in made), default=0)
            for line, shift in inputs:
                extra[line] = max(extra[line], needed + shift)
                last_use.setdefault(line, number)
        # An odd number of cache lines from each line to the next keeps them from competing for the same cache sets.
        pitch = block + (max(extra) // LANES + 2) * LANES + 16
        address = {line: slot * pitch for slot, line in enumerate(self.loads.values())}
        size, free = len(address) * pitch, list[int]()
        steps = np.zeros((len(self.steps), 3 + ADDENDS), np.uint64)
        for number, (made, inputs) in enumerate(self.steps):
            for line in made:
                address[line], size = (free.pop(), size) if free else (size, size + pitch)
            addresses = [address[line] for line in made] + [address[line] + shift for line, shift in inputs]
            steps[number, : 2 + len(addresses)] = max(extra[line] for line in made), len(addresses), *addresses
            free += sorted({address[line] for line, _ in inputs if last_use[line] == number})
        loads = np.array([(extra[line], offset, address[line]) for offset, line in self.loads.items()], np.uint64)
        return Program(size, block, loads, steps, np.array([address[line] + at for line, at in results], np.uint64))


@lru_cache(maxsize=128)
def summing(boxes: tuple[Box, ...], strides: tuple[int, ...], centre: int) -> Program:
    """The sum of the boxes' cells, in a flat tile whose first cell under test is at `centre`. Nothing is subtracted."""
    builder = _Builder()

    @cache
    def added(terms: tuple[Term, ...]) -> Term:
        return builder.step(terms, 1)[0]

    def total(terms: list[Term]) -> Term:
        while len(terms) > 1:
            shift = terms[0][1]
            terms = _shifted([added(tuple(_shifted(terms[:ADDENDS], -shift)))], shift) + terms[ADDENDS:]
        return terms[0]

    def run(term: Term, length: int, stride: int) -> list[Term]:
        """Terms whose sum is that of `length` copies of the term, `stride` apart."""
        fours, rest = divmod(length, ADDENDS)
        copies = [(term[0], term[1] + index * stride) for index in range(length)]
        return (run(total(copies[:ADDENDS]), fours, ADDENDS * stride) if fours else []) + copies[length - rest :]

    parts = []
    for box in boxes:
        terms = _shifted([builder.load(0)], centre + _flat([span.start for span in box], strides))
        for span, stride in zip(box, strides, strict=True):
            terms = run(total(terms), len(span), stride)
        parts += terms
    # Each block repeats some work on the cells that its windows share with the next, so it is longer than a window.
    return builder.finish([total(parts)], block=max(1024, 2 * centre // LANES * LANES * 2))


def can_sort(window: Window) -> bool:
    """Whether the window's sorting program is of a sensible size. NumPy sorts larger ones as quickly."""
    return window.size <= 2048 and window.size * window.reach[-1] <= 2**21


@lru_cache(maxsize=32)
def sorting(boxes: tuple[Box, ...], strides: tuple[int, ...], centre: int) -> Program:
    """The boxes' cells in rising order, by Batcher's merges. Each step is a minimum and a maximum."""
    builder = _Builder()
    reach = -min(box[-1].start for box in boxes)

    def merged(first: list[Term], second: list[Term]) -> list[Term]:
        if not first or not second:
            return first or second
        if len(first) == len(second) == 1:
            return builder.step(first + second, 2)
        evens, odds = merged(first[::2], second[::2]), merged(first[1::2], second[1::2])
        pairs = min(len(evens) - 1, len(odds))
        middle = [term for index in range(pairs) for term in builder.step([odds[index], evens[index + 1]], 2)]
        return [evens[0], *middle, *evens[pairs + 1 :], *odds[pairs:]]

    @cache
    def strip(rows: tuple[int, ...], width: int) -> list[Term]:
        if width > 1:
            return merged(strip(rows, _split(width)), _shifted(strip(rows, width - _split(width)), _split(width)))
        if len(rows) > 1:
            return merged(strip(rows[: _split(len(rows))], 1), strip(rows[_split(len(rows)) :], 1))
        return [builder.load(centre - reach + rows[0])]

    runs = [
        _shifted(strip(tuple(_flat(row, strides[:-1]) for row in product(*box[:-1])), len(box[-1])), reach + box[-1][0])
        for box in boxes
    ]
    while len(runs) > 1:
        runs.sort(key=len)
        runs[:2] = [merged(runs[0], runs[1])]
    return builder.finish(runs[0], block=max(256, reach // LANES * LANES))


def _shifted(terms: Sequence[Term], by: int) -> list[Term]:
    return [(line, shift + by) for line, shift in terms]


def _flat(offsets: Sequence[int], strides: Sequence[int]) -> int:
    return sum(offset * stride for offset, stride in zip(offsets, strides, strict=True))


def _split(length: int) -> int:
    """The largest power of two below the length."""
    return 1 << (length - 1).bit_length() - 1
