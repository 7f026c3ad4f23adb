"""Programs for the kernels: a window's sum, or its sorted cells, as a few steps on shifted copies of whole lines.

Neighbouring windows share their partial sums and sorted runs, so a step serves many windows at once. Each window still
meets its cells in one fixed order, so its result does not depend on where a tile starts or on any cell outside it.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echotrack.detection.window import Box, Window

LANES = 64  # Lengths are rounded up to this, so that the vectorised loops leave no remainder.
ADDENDS = 4
SORT_BLOCK = 512
SUM_BLOCK = 2048  # windows at a time

Term = tuple[int, int]  # the number of a line of values, and how far it is shifted
Table = NDArray[np.uint64]


class Summing(NamedTuple):
    """Steps that each add four lines of a work array that starts with the tile. The last one gives the sums."""

    size: int  # of the work array
    zeros: int  # the address of a line of zeros, for steps with fewer addends
    ahead: Table  # for each step: how many values it gives beyond the block
    addresses: Table  # for each step: the output's, then the addends'
    long: Table  # for each address: 1 if the line is as long as the tile, and 0 if it holds only the current block


class Sorting(NamedTuple):
    """Steps that each take the minimum and the maximum of two lines of a work array."""

    size: int  # of the work array
    block: int  # windows at a time
    loads: Table  # rows of: values needed beyond the block, offset in the tile, address
    steps: Table  # rows of: values needed beyond the block, the two outputs' addresses, the two inputs'
    ranks: Table  # the address of each sorted cell


class _Steps(list[tuple[range, Sequence[Term]]]):
    """The lines that each step makes, and the terms that it makes them of."""

    lines = 0

    def new_lines(self, count: int) -> range:
        self.lines += count
        return range(self.lines - count, self.lines)

    def add(self, inputs: Sequence[Term], outputs: int) -> list[Term]:
        shift = min(shift for _, shift in inputs)
        self.append((self.new_lines(outputs), _shifted(inputs, -shift)))
        return [(line, shift) for line in self[-1][0]]

    def ahead(self, results: Sequence[Term], multiple: int = 1) -> list[int]:
        """How far beyond a block each line is read."""
        ahead = [0] * self.lines
        for made, inputs in reversed([*self, (range(0), results)]):
            needed = max((ahead[line] for line in made), default=0)
            for line, shift in inputs:
                ahead[line] = max(ahead[line], -(-(needed + shift) // multiple) * multiple)
        return ahead


@lru_cache(maxsize=256)
def summing(boxes: tuple[Box, ...], strides: tuple[int, ...], centre: int, cells: int) -> Summing:
    """The sum over the boxes, in a flat tile of `cells` whose first window tests `centre`. Nothing is subtracted."""
    steps = _Steps()
    (tile,) = steps.new_lines(1)

    @cache
    def added(*terms: Term) -> list[Term]:
        return steps.add(terms, 1)

    def reduced(terms: list[Term], most: int) -> list[Term]:
        while len(terms) > most:
            shift = terms[0][1]
            terms = _shifted(added(*_shifted(terms[:ADDENDS], -shift)), shift) + terms[ADDENDS:]
        return terms

    def run(terms: list[Term], length: int, stride: int) -> list[Term]:
        """Terms whose sum is that of `length` copies of these, `stride` apart."""
        if length == 1:
            return terms
        fours, rest = divmod(length, ADDENDS)
        copies = [
            _shifted(reduced(terms, 1), index * stride)[0] for index in (*range(ADDENDS), *range(length - rest, length))
        ]
        return (run(reduced(copies[:ADDENDS], 1), fours, ADDENDS * stride) if fours else []) + copies[ADDENDS:]

    def over(boxes: list[Box], axis: int) -> list[Term]:
        if axis < 0:
            return [(tile, centre)]
        return [
            term
            for span, rest in _by_last_axis(boxes).items()
            for term in _shifted(run(over(rest, axis - 1), len(span), strides[axis]), span.start * strides[axis])
        ]

    results = reduced(over(list(boxes), len(strides) - 1), ADDENDS)
    ahead = steps.ahead(results, multiple=16)
    # A line that is read far ahead is kept whole. The others are worked out afresh for each block, and stay in cache.
    long = [line == tile or ahead[line] > SUM_BLOCK // 4 for line in range(steps.lines)] + [False]
    room = [ahead[line] + cells - 2 * centre if long[line] else ahead[line] + SUM_BLOCK for line in range(steps.lines)]
    room[tile] = max(room[tile], cells)
    *starts, size = np.cumsum([0, *map(_pitch, [*room, SUM_BLOCK + max(ahead)])]).tolist()
    zeros = steps.lines, 0
    rows = [[(made[0], 0), *inputs] for made, inputs in steps] + [[zeros, *results]]
    rows = [row + [zeros] * (1 + ADDENDS - len(row)) for row in rows]
    return Summing(
        size,
        starts[-1],
        _table([ahead[made[0]] for made, _ in steps]),
        _table([[starts[line] + shift for line, shift in row] for row in rows]),
        _table([[long[line] for line, _ in row] for row in rows]),
    )


def can_sort(window: Window) -> bool:
    """Whether the window's sorting program is of a sensible size. NumPy sorts larger ones as quickly."""
    return window.size <= 2048 and window.size * window.reach[-1] <= 2**21


@lru_cache(maxsize=32)
def sorting(boxes: tuple[Box, ...], strides: tuple[int, ...], centre: int) -> Sorting:
    """The boxes' cells in rising order, by Batcher's merges."""
    steps, loaded = _Steps(), dict[int, int]()
    reach = -min(box[-1].start for box in boxes)

    def merged(first: list[Term], second: list[Term]) -> list[Term]:
        if not first or not second:
            return first or second
        if len(first) == len(second) == 1:
            return steps.add(first + second, 2)
        evens, odds = merged(first[::2], second[::2]), merged(first[1::2], second[1::2])
        pairs = min(len(evens) - 1, len(odds))
        middle = [term for index in range(pairs) for term in steps.add([odds[index], evens[index + 1]], 2)]
        return [evens[0], *middle, *evens[pairs + 1 :], *odds[pairs:]]

    @cache
    def strip(rows: tuple[int, ...], width: int) -> list[Term]:
        if width > 1:
            return merged(strip(rows, _split(width)), _shifted(strip(rows, width - _split(width)), _split(width)))
        if len(rows) > 1:
            return merged(strip(rows[: _split(len(rows))], 1), strip(rows[_split(len(rows)) :], 1))
        (line,) = steps.new_lines(1)
        loaded[line] = centre - reach + rows[0]
        return [(line, 0)]

    runs = []
    for span, rest in _by_last_axis(boxes).items():
        rows = tuple(int(np.dot(row, strides[:-1])) for box in rest for row in product(*box))
        runs.append(_shifted(strip(rows, len(span)), reach + span.start))
    while len(runs) > 1:
        runs.sort(key=len)
        runs[:2] = [merged(runs[0], runs[1])]
    return _with_addresses(steps, loaded, runs[0], block=max(SORT_BLOCK, 4 * reach // LANES * LANES) - 2 * reach)


def _with_addresses(steps: _Steps, loaded: dict[int, int], ranks: list[Term], block: int) -> Sorting:
    """A new line takes the place of one that is done with, so that the work stays in cache."""
    ahead = steps.ahead(ranks)
    last_use = {line: number for number, (_, inputs) in enumerate([*steps, ((), ranks)]) for line, _ in inputs}
    pitch = _pitch(block + max(ahead))
    address = {line: place * pitch for place, line in enumerate(loaded)}
    size, free, rows = len(loaded) * pitch, list[int](), []
    for number, (made, inputs) in enumerate(steps):
        for line in made:
            address[line], size = (free.pop(), size) if free else (size, size + pitch)
        outputs = [address[line] for line in made]
        rows.append([max(ahead[line] for line in made), *outputs, *(address[line] + shift for line, shift in inputs)])
        free += sorted({address[line] for line, _ in inputs if last_use[line] == number})
    loads = _table([(ahead[line], offset, address[line]) for line, offset in loaded.items()])
    return Sorting(size, block, loads, _table(rows), _table([address[line] + shift for line, shift in ranks]))


def _by_last_axis(boxes: Iterable[Box]) -> dict[range, list[Box]]:
    groups: dict[range, list[Box]] = {}
    for box in boxes:
        groups.setdefault(box[-1], []).append(box[:-1])
    return groups


def _shifted(terms: Sequence[Term], by: int) -> list[Term]:
    return [(line, shift + by) for line, shift in terms]


def _pitch(length: int) -> int:
    """Room for a line and its rounding. An odd number of cache lines keeps lines from competing for a cache set."""
    return (length // LANES + 2) * LANES + 16


def _split(length: int) -> int:
    """The largest power of two below the length."""
    return 1 << (length - 1).bit_length() - 1


def _table(rows: object) -> Table:
    return np.array(rows, np.uint64)
