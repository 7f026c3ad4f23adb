"""The compiled loops over a flat tile. Window i has its first cell at cells[i], and NaN marks a missing cell.

Indices are unsigned, because Numba's check for a negative index keeps a loop from being vectorised.
"""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy import uint64 as unsigned

from echotrack.aliases import Array
from echotrack.compiled import kernel
from echotrack.detection.sliding.programs import LANES, SUM_BLOCK

_GROUP = 8


@kernel
def survey(cells: Array) -> tuple[int, int, int]:
    """The numbers of missing, zero and negative cells."""
    missing = zero = negative = np.int32(0)
    for i in range(unsigned(len(cells))):
        missing = np.int32(missing + (cells[i] != cells[i]))
        zero = np.int32(zero + (cells[i] == 0))
        negative = np.int32(negative + (cells[i] < 0))
    return int(missing), int(zero), int(negative)


@kernel
def drop_zeros(cells: Array) -> None:
    for i in range(unsigned(len(cells))):
        cells[i] = cells.dtype.type(np.nan) if cells[i] == 0 else cells[i]


@kernel
def addends(cells: Array, counting: bool, out: Array) -> None:
    """Zero for a missing cell. For any other, itself, or 1 when counting."""
    zero, one = cells.dtype.type(0), cells.dtype.type(1)
    for i in range(unsigned(len(cells))):
        out[i] = (one if counting else cells[i]) if cells[i] == cells[i] else zero


@kernel
def box_sum(work: Array, out: Array, *program: Any) -> None:
    """Each window's sum. `work` starts with the tile, which holds no NaN."""
    for first in range(0, len(out), SUM_BLOCK):
        start, length = unsigned(first), unsigned(min(SUM_BLOCK, len(out) - first))
        _, a, b, c, d = _sum_block(work, start, length, *program)
        for i in range(length):
            out[start + i] = _added(work, a + i, b + i, c + i, d + i)


@kernel
def exceeds_box_sum(work: Array, tested: Array, multiplier: Array, out: Array, *program: Any) -> None:
    """`exceeds` of `box_sum`, without storing the sums."""
    for first in range(0, len(out), SUM_BLOCK):
        start, length = unsigned(first), unsigned(min(SUM_BLOCK, len(out) - first))
        _, a, b, c, d = _sum_block(work, start, length, *program)
        for i in range(length):
            out[start + i] = tested[start + i] > _added(work, a + i, b + i, c + i, d + i) * multiplier[start + i]


@kernel
def _sum_block(work: Array, start: Any, length: Any, zeros: int, ahead: Array, addresses: Array, long: Array) -> Any:
    """Do all the steps of a block but the last, and give that one's addresses."""
    if start == 0:
        for i in range(unsigned(zeros), unsigned(len(work))):
            work[i] = 0
    for step in range(len(ahead)):
        done = ahead[step] * long[step, 0] if start else unsigned(0)
        to, a, b, c, d = _addresses(addresses, long, step, start + done)
        for i in range(_rounded(length + ahead[step] - done)):
            work[to + i] = _added(work, a + i, b + i, c + i, d + i)
    return _addresses(addresses, long, len(ahead), start)


@kernel
def _added(work: Array, a: Any, b: Any, c: Any, d: Any) -> Any:
    return (work[a] + work[b]) + (work[c] + work[d])


@kernel
def sorted_mean(
    cells: Array, count: Array, ranks: Array, factor: float, out: Array, work: Array, *program: Any
) -> None:
    """The mean of the slice `ranks[count]` of each window's sorted cells, up to `factor` times their median."""
    block, loads, steps, results = program
    zero, infinity = cells.dtype.type(0), cells.dtype.type(np.inf)
    low, high, limit = np.empty(block, np.int32), np.empty(block, np.int32), np.empty(block, cells.dtype)
    for first in range(0, len(out), block):
        start, length = unsigned(first), unsigned(min(block, len(out) - first))
        for load in range(len(loads)):
            source, to = start + loads[load, 1], loads[load, 2]
            for i in range(length + loads[load, 0]):
                cell = cells[source + i]
                work[to + i] = cell if cell == cell else infinity  # Missing cells sort to the end.
        for step in range(len(steps)):
            lesser, greater, a, b = steps[step, 1], steps[step, 2], steps[step, 3], steps[step, 4]
            for i in range(_rounded(length + steps[step, 0])):
                x, y = work[a + i], work[b + i]
                work[lesser + i] = x if x < y else y
                work[greater + i] = y if x < y else x

        lowest, highest = len(results), 0
        for i in range(length):
            n = unsigned(count[start + i])
            low[i], high[i] = ranks[n, 0], ranks[n, 1]
            if n:
                lowest, highest = min(lowest, ranks[n, 0]), max(highest, ranks[n, 1])
            if factor < np.inf:
                limit[i] = factor * work[results[n >> unsigned(1)] + i]
            out[start + i] = zero
        if factor < np.inf:
            for rank in range(highest - 1, 0, -1):
                line = results[rank]
                for i in range(length):
                    high[i] = min(high[i], np.int32(rank)) if work[line + i] > limit[i] else high[i]
        for rank in range(lowest, highest):
            line, narrow = results[rank], np.int32(rank)
            for i in range(length):
                cell = work[line + i]
                out[start + i] += cell if (low[i] <= narrow) & (narrow < high[i]) else zero
        for i in range(length):
            out[start + i] /= cells.dtype.type(np.int32(high[i] - low[i]))


@kernel
def rank_count(cells: Array, offsets: Array, tested: Array, multiplier: Array, spare: Array, out: Array) -> None:
    """Whether at most `spare` reference cells, times the multiplier, reach the cell under test.

    That is the order statistic's decision without a sort. Most windows fail after a few cells; the rest go on alone.
    """
    block = 1024
    left = np.empty(block, np.int32)
    for first in range(0, len(out), block):
        start, length = unsigned(first), unsigned(min(block, len(out) - first))
        for i in range(length):
            allowed = spare[start + i]
            left[i] = allowed if tested[start + i] > 0 else np.int32(-1)
        done, alive = 0, np.int32(length)
        while done + _GROUP <= len(offsets) and 32 * alive > block:
            alive = np.int32(0)
            # In a tuple the offsets are constants of the loop, which can then be vectorised.
            some: Any = to_fixed_tuple(offsets[done:], _GROUP)  # type: ignore[call-arg]
            for i in range(length):
                cell, gain, still = tested[start + i], multiplier[start + i], left[i]
                for offset in some:
                    still = np.int32(still - (cells[start + offset + i] * gain >= cell))
                left[i] = still
                alive = np.int32(alive + (still >= 0))
            done += _GROUP
        for i in range(length if alive else unsigned(0)):
            if left[i] >= 0:
                cell, gain, still = tested[start + i], multiplier[start + i], left[i]
                for k in range(unsigned(done), unsigned(len(offsets))):
                    still = np.int32(still - (cells[start + offsets[k] + i] * gain >= cell))
                    if still < 0:
                        break
                left[i] = still
        for i in range(length):
            out[start + i] = left[i] >= 0


@kernel
def gather(cells: Array, offsets: Array, windows: Array, out: Array) -> None:
    """Copy the reference cells that exist to one row for each of the windows."""
    for row in range(len(windows)):
        start, column = unsigned(windows[row]), 0
        for offset in offsets:
            cell = cells[start + offset]
            if cell == cell and column < out.shape[1]:
                out[row, unsigned(column)] = cell
                column += 1


@kernel
def exceeds(tested: Array, level: Array, multiplier: Array, out: Array) -> None:
    """Whether each cell is over its threshold, without storing the threshold."""
    for i in range(unsigned(len(out))):
        out[i] = tested[i] > level[i] * multiplier[i]


@kernel
def reconcile(tested: Array, threshold: Array, log_pfa: float, log_p: Array) -> None:
    """Put each log p-value on the same side of ln pfa as its cell is of the threshold, which rounding may not.

    Zero against zero and infinity against infinity have no ratio, and are no surprise.
    """
    below, above = log_pfa - 1e-12, min(log_pfa + 1e-12, 0.0)
    for i in range(unsigned(len(log_p))):
        value = log_p[i] if log_p[i] == log_p[i] else 0.0
        miss = max(value, above) if tested[i] <= threshold[i] else np.nan
        log_p[i] = min(value, below) if tested[i] > threshold[i] else miss


@kernel
def factorize(codes: Array, size: int, distinct: Array) -> int:
    """List the distinct codes, replace each by its place in that list, and return their number.

    `size`, that of the hash table, is a power of two above their number.
    """
    table, found = np.full(size, -1, np.int32), 0
    for i in range(unsigned(len(codes))):
        slot = unsigned(codes[i] * 40503 & size - 1)
        while table[slot] >= 0 and distinct[unsigned(table[slot])] != codes[i]:
            slot = unsigned(np.int64(slot) + 1 & size - 1)
        if table[slot] < 0:
            table[slot], distinct[found] = found, codes[i]
            found += 1
        codes[i] = table[slot]
    return found


@kernel
def _addresses(addresses: Array, long: Array, step: int, start: Any) -> tuple[Any, ...]:
    at, moves = addresses[step], long[step]
    return (
        at[0] + moves[0] * start,
        at[1] + moves[1] * start,
        at[2] + moves[2] * start,
        at[3] + moves[3] * start,
        at[4] + moves[4] * start,
    )


@kernel(inline="always")
def _rounded(length: Any) -> Any:
    return (length + unsigned(LANES - 1)) // unsigned(LANES) * unsigned(LANES)
