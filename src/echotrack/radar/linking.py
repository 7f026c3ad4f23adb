"""Which hits belong together. The work grows with the number of hits, whatever the size of the frame."""

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats, Integers
from echotrack.compiled import kernel


def link(row: Integers, column: Integers, row_reach: ArrayLike, column_reach: ArrayLike, period: int = 0) -> Integers:
    """Number the groups of hits from 0, in the order of their first hits.

    Two hits are in one group if they touch, at a corner too, or if one lies in the other's ellipse.

    Args:
        row, column: The hits' cells, sorted by row and then by column.
        row_reach, column_reach: The half-axes of the ellipse in cells: one value, or one for each hit.
        period: The number of rows if the last is next to the first, or else 0.
    """
    reach = np.empty((2, len(row)))
    reach[0], reach[1] = row_reach, column_reach
    return _link(row, column, reach, period)


@kernel
def _link(row: Integers, column: Integers, reach: Floats, period: int) -> Integers:
    """Union-find over runs, which are hits side by side in a row. A run reaches as far as its middle hit."""
    count = len(row)
    start = np.empty(count + 1, np.int64)
    parent = np.empty(count, np.int64)
    runs = 0
    for hit in range(count):
        if hit == 0 or row[hit] != row[hit - 1] or column[hit] > column[hit - 1] + 1:
            start[runs], parent[runs] = hit, runs
            runs += 1
    start[runs] = count

    most_rows = period // 2 if period else row[count - 1] - row[0] if count else 0
    cursors = np.zeros(2 * most_rows + 1, np.int64)  # For each step in rows, the run that was last found there.
    for run in range(runs):
        first, last = start[run], start[run + 1] - 1
        row_reach, column_reach = max(reach[0, (first + last) // 2], 1.0), reach[1, (first + last) // 2]
        rows = int(min(row_reach, most_rows))
        for step in range(-rows, rows + 1):
            other_row = (row[first] + step) % period if period else row[first] + step
            width = np.floor(column_reach * np.sqrt(1 - (step / row_reach) ** 2) + 1e-9)
            width = max(width, 1.0) if abs(step) <= 1 else width
            # Find the first run that does not end before the ellipse. It is seldom far from the last one found.
            other, edge = cursors[most_rows + step], (other_row, column[first] - width)
            while other > 0 and (row[start[other] - 1], column[start[other] - 1]) >= edge:
                other -= 1
            while other < runs and (row[start[other]], column[start[other + 1] - 1]) < edge:
                other += 1
            cursors[most_rows + step] = other
            while other < runs and row[start[other]] == other_row and column[start[other]] <= column[last] + width:
                one, another = _root(parent, run), _root(parent, other)
                parent[max(one, another)] = min(one, another)
                other += 1

    label = np.empty(count, np.int64)
    groups = 0
    for run in range(runs):
        root = _root(parent, run)
        for hit in range(start[run], start[run + 1]):
            label[hit] = groups if root == run else label[start[root]]
        groups += root == run
    return label


@kernel
def _root(parent: Integers, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run
