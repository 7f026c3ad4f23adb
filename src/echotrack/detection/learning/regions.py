"""Parts of the frame whose clutter differs."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echotrack.compiled import kernel
from echotrack.detection.learning.correlation import HIGH, clumping
from echotrack.detection.learning.histogram import Histogram, histograms
from echotrack.detection.window import Window

SHARES = np.array([1 - HIGH, 0.5, HIGH])  # of the cells above the three levels at which parts are compared
FEWEST_CELLS = 1000  # independent ones, in a part
SIGNIFICANT = 50.0  # chi-square
WORTHWHILE = 0.03  # in widths. It is 25% in the false-alarm rate of noise at 1e-4.
MOST_PARTS = 64


class Part(NamedTuple):
    """A rectangle of the frame."""

    rows: slice
    columns: slice
    histogram: Histogram


def find_regions(log_ratio: NDArray[np.float32], whole: Histogram, window: Window) -> NDArray[np.uint8] | None:
    """A label from 1 up for each cell of the last two axes, or 0 where echoes hide the clutter. None if all alike."""
    if whole.cells < 2 * FEWEST_CELLS:
        return None
    frames = log_ratio.reshape(-1, *log_ratio.shape[-2:])
    clump = clumping(frames, whole)
    parts = _divide(frames, whole, clump)
    if len(parts) == 1:
        return None
    labels = np.zeros(frames.shape[1:], np.uint8)
    kinds: list[Histogram] = []
    for part in sorted(parts, key=lambda part: -part.histogram.cells):
        if _is_clutter(part, frames, whole, window):
            label = next((i for i, kind in enumerate(kinds) if _alike(kind, part.histogram, clump)), len(kinds))
            kinds += [part.histogram] * (label == len(kinds))
            labels[part.rows, part.columns] = label + 1
    return labels if labels.min() < labels.max() else None


def _divide(frames: NDArray[np.float32], whole: Histogram, clump: float) -> list[Part]:
    """Cut out the strip that differs most, along either axis, and do the same to the pieces."""
    waiting, parts = deque([Part(slice(0, frames.shape[1]), slice(0, frames.shape[2]), whole)]), []
    while waiting and len(waiting) + len(parts) < MOST_PARTS:
        part = waiting.popleft()
        levels = part.histogram.exceeded_by(SHARES).astype(np.float32)
        tallies = _tally(frames, part.rows.start, part.rows.stop, part.columns.start, part.columns.stop, levels)
        strips = [_oddest_strip(tally.cumsum(axis=1), FEWEST_CELLS * clump) for tally in tallies]
        axis = int(strips[1][0] > strips[0][0])
        score, start, stop = strips[axis]
        span, pieces = part[axis], []
        if score > SIGNIFICANT * clump:
            ends = sorted({span.start, span.start + start, span.start + stop, span.stop})
            for run in map(slice, ends, ends[1:]):
                rows, columns = (part.rows, run) if axis else (run, part.columns)
                pieces.append(Part(rows, columns, histograms(frames[:, rows, columns])[0]))
        waiting.extend(pieces)
        parts += [] if pieces else [part]
    return [*parts, *waiting]


def _alike(first: Histogram, second: Histogram, clump: float) -> bool:
    error = np.array([3.2, 1.4, 1.3]) * np.sqrt(clump / max(second.cells, 1))  # of the quantiles of noise
    gaps = np.abs(first.exceeded_by(SHARES) - second.exceeded_by(SHARES)) / first.width
    return bool((gaps < np.array([3, 1.5, 1]) * WORTHWHILE + 3 * error).all())


def _is_clutter(part: Part, frames: NDArray[np.float32], whole: Histogram, window: Window) -> bool:
    """Whether the part stands out for its clutter, and not for echoes, which its own law would hide."""
    histogram, cells = part.histogram, frames[:, part.rows, part.columns]
    if histogram.cells == 0:
        return False
    reach = (0, 0, *window.reach)[-2:]
    wide = all(size > 2 * half for size, half in zip(cells.shape[1:], reach, strict=True))
    bright = histogram.exceeded_by(0.02) - whole.exceeded_by(0.5)
    return wide or bright < 2.5 * whole.width or _lumpiness(cells, histogram, window) < 1.5


def _lumpiness(cells, histogram, window) -> float:
    high = cells > histogram.exceeded_by(HIGH)
    lags = (1, *(max(2, guard) for guard in (0, *window.guard)[-2:]))
    shares = [0.0]
    for axis, lag in enumerate(lags):
        line = np.moveaxis(high, axis, 0)
        if len(line) > 2 * lag:
            shares.append(np.count_nonzero(line[lag:] & line[:-lag]) / max(1, np.count_nonzero(line[lag:])))
    return max(shares) / HIGH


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
def _oddest_strip(totals: NDArray[np.int64], fewest: float) -> tuple[float, int, int]:
    """The chi-square, start and stop of the run that differs most from the rest, from running totals of a tally."""
    size, cells = totals.shape[1] - 1, totals[0, -1]
    best, length = (0.0, 0, 0), 1
    while length < size:
        for place in range(0, size, 1 + length // 16):
            # Runs from the first position are tried at every length, so that a single boundary is exact.
            for start, stop in ((place, min(place + length, size)), (0, place if length == 1 else 0)):
                inside = totals[0, stop] - totals[0, start]
                if min(inside, cells - inside) < fewest:
                    continue
                score = 0.0
                for kind in range(4):
                    seen, overall = totals[kind, stop] - totals[kind, start], totals[kind, -1]
                    if kind < 3:
                        seen -= totals[kind + 1, stop] - totals[kind + 1, start]
                        overall -= totals[kind + 1, -1]
                    score += (seen - overall * (inside / cells)) ** 2 / (overall + 1)
                score *= cells / inside * cells / (cells - inside)
                if score > best[0]:
                    best = (score, start, stop)
        length += 1 + length // 3
    return best
