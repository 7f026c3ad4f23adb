"""Cutting a frame into rectangles, each with the same spread of ratios all over."""

from collections import deque
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echotrack.aliases import Integers
from echotrack.compiled import kernel
from echotrack.detection.learning.histogram import Histogram, histograms

SHARES = np.array([0.5, 0.1, 0.02])  # of the cells above the three levels at which parts are compared
FEWEST_CELLS = 1000  # independent ones, in a part
SIGNIFICANT = 50.0  # chi-square
MOST_PARTS = 128
MOST_COLUMNS = 2**13
CHUNKS = 16
MEDIAN_CHI_SQUARE = 2.37  # with three degrees of freedom


class Part(NamedTuple):
    """A rectangle of the last two axes."""

    runs: tuple[slice, slice]
    histogram: Histogram

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(run.stop - run.start for run in self.runs)


def split(frames: NDArray[np.float32], whole: Histogram, clump: float, long: tuple[int, ...]) -> list[Part]:
    """Cut out the strip of (frames, rows, columns) that differs most from the rest, and do the same to the pieces.

    Each part stays as `long` as that along one axis at least, so that a target that stands still never gets one.
    """
    count, height, width = frames.shape
    if (fold := width // MOST_COLUMNS) > 1:
        # A long series need not be cut to the very cell, so neighbouring columns become frames of one column.
        folded = frames[..., : width // fold * fold].reshape(count, height, -1, fold).transpose(0, 3, 1, 2)
        parts = split(folded.reshape(count * fold, height, -1).copy(), whole, clump, (long[0], 1 + long[1] // fold))
        columns = np.r_[0 : width // fold * fold : fold, width].tolist()
        return [Part((rows, slice(columns[run.start], columns[run.stop])), cells) for (rows, run), cells in parts]

    waiting, parts = deque([Part((slice(0, height), slice(0, width)), whole)]), []
    while waiting and len(waiting) + len(parts) < MOST_PARTS:
        part = waiting.popleft()
        if pieces := _cut(frames, part, clump, long):
            waiting.extend(Part(runs, histograms(frames[:, *runs])[0]) for runs in pieces)
        else:
            parts.append(part)
    return [*parts, *waiting]


def _cut(frames: NDArray[np.float32], part: Part, clump: float, long: tuple[int, ...]) -> list[tuple[slice, slice]]:
    """The part's oddest strip and what lies on each side of it, or nothing if chance explains the difference."""
    (rows, columns), levels = part.runs, part.histogram.exceeded_by(SHARES).astype(np.float32)
    tallies = _tally(frames, rows.start, rows.stop, columns.start, columns.stop, levels)
    running = [tally.cumsum(axis=1, dtype=np.int64).T.copy() for tally in tallies]
    shortest = [1 if part.shape[1 - axis] >= long[1 - axis] else long[axis] for axis in (0, 1)]
    strips = [(*_oddest_strip(running[axis], FEWEST_CELLS * clump, shortest[axis]), axis) for axis in (0, 1)]
    score, start, stop, axis = max(strips)

    # In a few lines cut out of a frame, unevenness is the profile of a ridge.
    fewest = 4 if part.shape == frames.shape[1:] else CHUNKS
    chance = max([clump, *(_unevenness(totals) for totals in running if len(totals) > fewest)])
    if score < SIGNIFICANT * chance:
        return []
    ends = [part.runs[axis].start + end for end in sorted({0, start, stop, part.shape[axis]})]
    return [(rows, slice(*run)) if axis else (slice(*run), columns) for run in pairwise(ends)]


def _unevenness(totals: Integers) -> float:
    """How much neighbouring chunks usually differ, over chance. Clutter that varies on every scale has no regions."""
    chunks = np.diff(totals[np.unique(np.arange(CHUNKS + 1) * (len(totals) - 1) // CHUNKS)], axis=0)
    return median(_chi_square(first, first + second) for first, second in pairwise(chunks)) / MEDIAN_CHI_SQUARE


@kernel
def _tally(
    frames: NDArray[np.float32], top: int, bottom: int, left: int, right: int, levels: NDArray[np.float32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The cells that exist, and those above each level, in each row and each column. A zero leads each count."""
    by_row, by_column = np.zeros((4, bottom - top + 1), np.int32), np.zeros((4, right - left + 1), np.int32)
    for frame in frames:
        for row in range(top, bottom):
            line = frame[row, left:right]
            for kind in range(4):
                level, counts, total = levels[kind - 1] if kind else np.float32(-np.inf), by_column[kind, 1:], 0
                for i in range(line.size):
                    counts[i] += line[i] > level
                    total += line[i] > level
                by_row[kind, row - top + 1] += total
    return by_row, by_column


@kernel
def _oddest_strip(totals: Integers, fewest: float, shortest: int) -> tuple[float, int, int]:
    """The chi-square, start and stop of the run that differs most from the rest, from a running tally."""
    size, cells, inside = len(totals) - 1, totals[-1, 0], np.empty(4, np.int64)
    best, length = (0.0, 0, 0), shortest
    while length < size:
        for place in range(0, size, 1 + length // 16):
            # Runs from the first position are tried at every length, so that a single boundary is exact.
            for start, stop in ((place, min(place + length, size)), (0, place if length == shortest else 0)):
                if stop - start < shortest or 0 < start < shortest or 0 < size - stop < shortest:
                    continue
                for kind in range(4):
                    inside[kind] = totals[stop, kind] - totals[start, kind]
                score = _chi_square(inside, totals[-1])
                if score > best[0] and min(inside[0], cells - inside[0]) >= fewest:
                    best = (score, start, stop)
        length += 1 + length // 3
    return best


@kernel
def _chi_square(some: Integers, whole: Integers) -> float:
    """Of some of the cells against the others, from their tallies."""
    share, score = (some[0] + 0.5) / (whole[0] + 1), 0.0
    for kind in range(4):
        seen, overall = some[kind], whole[kind]
        if kind < 3:
            seen, overall = seen - some[kind + 1], overall - whole[kind + 1]
        score += (seen - share * overall) ** 2 / (overall + 1)
    return score / (share * (1 - share))  # type: ignore[no-any-return]
