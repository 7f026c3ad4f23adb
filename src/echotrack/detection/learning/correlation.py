"""How far the clutter is correlated, and the window that suits it."""

import math

import numpy as np
from numpy.typing import NDArray

from echotrack.aliases import Array, Integers
from echotrack.detection.learning.histogram import Histogram
from echotrack.detection.learning.sample import Sample
from echotrack.detection.window import Window
from echotrack.errors import InputError

PAIRS = 2**14
STILL_RISING = 1.12  # of the difference between cells, as the lag doubles
# By the window's number of axes: the longest correlation followed, and `train` as cells plus correlation lengths.
SCALES = {1: (256, 16, 16), 2: (8, 3, 4), 3: (2, 1, 1)}
LONGEST_LOBE = 16  # cells: the correlation of a spectrum that was padded eight times
TILE, SMALLEST_TILE = 256, 16  # cells
HIGH = 0.1  # the share of the cells that count as high
TRIMMED_CHI_SQUARE = 0.438  # the mean of its lowest four fifths


def choose_window(
    sample: Sample, train: tuple[int, ...] | None, guard: tuple[int, ...] | None, wrap: tuple[bool, ...]
) -> Window:
    """The window, with `train` and `guard` chosen from the clutter's correlation where they are None."""
    if train and guard:
        return Window(train, guard, wrap)
    ndim = len(wrap)
    sizes = sample.power.shape[-ndim:]
    if math.prod(sizes) == 1 < sample.power.size:
        raise InputError("the window slides along the last axis, which has one cell: transpose or flatten the input")
    longest, fewest, lengths = SCALES[min(ndim, 3)]
    trains, guards = [], []
    for axis, size in enumerate(sizes):
        length = correlation_length(sample.power, axis - ndim, min(longest, size // 8))
        # Within this reach the window does not meet itself round a circle, and every cell has a reference cell.
        room = max(size - 1, 0) // 2 if wrap[axis] else size // 2
        taken = train[axis] if train and wrap[axis] else 0
        guards.append(guard[axis] if guard else max(0, min(2 * length, room // 2, room - taken)))
        most = min(max(size // 4, 16), max(0, room - guards[-1]) if wrap[axis] and size else math.inf)
        trains.append(train[axis] if train else int(min(fewest + lengths * length, most)))
    return Window(tuple(trains), tuple(guards), wrap)


def correlation_length(power: Array, axis: int, longest: int) -> int:
    """The lag (cells) along `axis` at which the difference in decibels between cells stops growing."""
    if longest < 2 or power.size == 0:
        return 1
    stride = math.prod(power.shape[axis:][1:])
    cells = power.ravel()
    starts = scattered(cells.size, PAIRS)
    starts = starts[starts // stride % power.shape[axis] + 2 * longest < power.shape[axis]]

    def difference(lag: int) -> float:
        with np.errstate(all="ignore"):
            gaps = np.abs(np.log(cells[starts + lag * stride] / cells[starts]))
        gaps = np.sort(gaps[np.isfinite(gaps)])
        # The largest differences are left out, because those are the flanks of echoes.
        return float(gaps[: 1 + len(gaps) * 4 // 5].mean()) if len(gaps) else 0.0

    rising, lag = STILL_RISING + 2 / math.sqrt(1 + len(starts)), 1
    while difference(2 * lag) > rising * difference(lag):
        if lag == longest:  # What grows over much of a profile is a slope or a skirt, which a short window follows.
            return 1 if LONGEST_LOBE <= longest == power.shape[axis] // 8 else longest
        lag = min(max(lag + 1, lag * 7 // 5), longest)
    return lag


def scattered(size: int, count: int) -> Integers:
    """At most `count` indices below `size`, in order, that fall into step with no row length."""
    if size <= count:
        return np.arange(size)
    steps = np.arange(count)
    return ((steps + steps * math.sqrt(2) % 1) * (size / count)).astype(np.intp)


def scattered_cells(power: Array, count: int) -> Array:
    """Of at most `count` scattered cells, those that are positive and finite."""
    cells = power.flat[scattered(power.size, count)]
    return np.asarray(cells[(cells > 0) & (cells < np.inf)])


def clumping(log_ratio: NDArray[np.float32], histogram: Histogram) -> float:
    """How many cells count as one: the variance of the number of high cells in a tile, over that if independent."""
    rows, columns = log_ratio.shape[-2:]
    area = min(TILE, max(SMALLEST_TILE, log_ratio.size // 40))
    height = min(rows, 8 if area == TILE else 4)
    width = min(columns // 2, area // max(height, 1))
    if width * height < SMALLEST_TILE:
        return 1.0
    frames = log_ratio.reshape(-1, rows, columns)[:, : rows // height * height, : columns // (2 * width) * 2 * width]
    pairs = frames.reshape(len(frames), rows // height, height, -1, 2, width).swapaxes(2, 3)
    pairs = pairs[np.unravel_index(scattered(math.prod(pairs.shape[:3]), 400), pairs.shape[:3])]
    cells = np.isfinite(pairs).sum(axis=(1, 3))
    high = (pairs > np.float32(histogram.exceeded_by(HIGH))).sum(axis=(1, 3))
    usable = cells.min(axis=1) > width * height / 4
    if not usable.any():
        return 1.0
    # Neighbouring tiles are compared, and the worst fifth dropped, so that regions and echoes do not count.
    squares = np.sort(np.diff(high[usable] / cells[usable])[:, 0] ** 2 / (1 / cells[usable]).sum(axis=1))
    kept = squares[: max(1, len(squares) * 4 // 5)]
    clump = max(1.0, float(kept.mean()) / (TRIMMED_CHI_SQUARE * HIGH * (1 - HIGH)))
    return float(clump ** (len(kept) / (len(kept) + 1)))  # A few tiles say little.
