"""A bounded, deterministic sample of the input, which remembers where its cells came from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echotrack.aliases import Array
from echotrack.errors import InputError

SAMPLE_CELLS = 2**21
WHOLE_FRAME_CELLS = 2**23  # A larger frame is never held in memory, and is sampled in blocks.
BLOCKS = 16
MOST_GIVEN_REGIONS = 254


@dataclass(frozen=True)
class Sample:
    """Cells to learn from. A frame is the axes of the window, and the rows too if the window has only one."""

    power: Array
    """(frames, *frame), with NaN where frames of unequal size were padded."""
    frame_shape: tuple[int, ...] | None
    """The shape of the input's frames, or None if the cells have lost their places in it."""
    row_step: int = 1
    """Every so many rows of a frame were taken."""
    regions: NDArray[np.uint8] | None = None
    """The user's regions, numbered from 1."""
    labels: NDArray[np.uint8] | None = None
    """The user's region of each cell of `power`."""

    def on_frame(self, labels: NDArray[np.uint8], rank: Array) -> NDArray[np.uint8]:
        """Labels for the last two axes of `power`, made to broadcast against the input's frames.

        A row that was not sampled takes, of the labels on either side of it, the one of higher `rank`.
        """
        if (labels == labels[0]).all() or self.frame_shape is None:
            return np.array(labels[0])
        if (labels == labels[:, :1]).all():
            labels = labels[:, :1]
        rows = np.arange(self.frame_shape[-2]) / self.row_step
        before, after = labels[rows.astype(int)], labels.take(np.ceil(rows).astype(int), axis=0, mode="clip")
        return np.where(rank[before] > rank[after], before, after)


def take_sample(frames: Any, ndim: int, to_power: Callable[[Any], Array], regions: Any = None) -> Sample:
    """About two million cells, spread evenly over one array (lazy or not) or a list of them.

    `ndim` is the number of axes of the window, and `to_power` turns a piece of the input into linear power.
    """
    arrays = list(frames) if isinstance(frames, list | tuple) else [frames]
    if not arrays:
        raise InputError("there are no frames to learn from")
    total = sum(math.prod(array.shape) for array in arrays)
    arrays = arrays[:: _step(total, SAMPLE_CELLS)]
    plans = [(array, *_plan(array.shape, ndim, SAMPLE_CELLS // len(arrays))) for array in arrays]
    axes = max(ndim, 2)

    pieces = [to_power(np.asarray(array[index])) for array, indices, _ in plans for index in indices]
    shapes = {(1, *array.shape)[-axes:] if in_place else None for array, _, in_place in plans}
    power, shape = _stack(pieces, axes, np.nan), shapes.pop() if len(shapes) == 1 else None
    first_index = plans[0][1][0]
    row_step = first_index[-1].step if shape and ndim == 1 and first_index else 1
    if regions is None:
        return Sample(power, shape, row_step)
    regions = _numbered(regions)
    labels = [spread_over(regions, array.shape)[index] for array, indices, _ in plans for index in indices]
    return Sample(power, shape, row_step, regions, _stack(labels, axes, 0))


def spread_over(regions: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The region of each cell of an array of this shape."""
    try:
        return np.broadcast_to(regions, shape)
    except ValueError:
        raise InputError(f"the regions have the shape {regions.shape}, which does not fit the data's {shape}") from None


def _numbered(regions: Any) -> NDArray[np.uint8]:
    regions = np.asarray(regions)
    if regions.dtype.kind not in "biuU":
        raise InputError(f"regions must hold whole numbers or names, one label a cell, not {regions.dtype} values")
    names, numbers = np.unique(regions, return_inverse=True)
    if len(names) > MOST_GIVEN_REGIONS:
        raise InputError(f"regions has {len(names):,} labels, and the limit is {MOST_GIVEN_REGIONS}")
    return (numbers + 1).reshape(regions.shape).astype(np.uint8)


def _step(cells: int, budget: int) -> int:
    return max(1, round(cells / max(budget, 1)))


def _plan(shape: tuple[int, ...], ndim: int, budget: int) -> tuple[list[tuple[slice, ...]], bool]:
    """The indices to read, and whether they keep the window's axes whole."""
    if len(shape) < ndim:
        raise InputError(f"the window spans {ndim} axes, and the array's shape is {shape}")
    cells, batch = math.prod(shape), []
    for length in shape[:-ndim]:
        batch.append(slice(None, None, _step(cells, budget)))
        cells = cells // max(length, 1) * len(range(length)[batch[-1]])
    if cells <= WHOLE_FRAME_CELLS:
        return [tuple(batch)], True

    # The short axes stay whole, and the long ones share what is left of the budget.
    runs: dict[int, list[slice]] = {}
    block_cells, blocks = 2 * SAMPLE_CELLS / BLOCKS, float(BLOCKS)
    for done, axis in enumerate(sorted(range(-ndim, 0), key=lambda axis: shape[axis])):
        side = min(shape[axis], round(block_cells ** (1 / (ndim - done))))
        count = max(1, min(shape[axis] // side, round(blocks ** (1 / (ndim - done)))))
        starts = [(2 * k + 1) * shape[axis] // (2 * count) - side // 2 for k in range(count)]
        runs[axis] = [slice(start, start + side) for start in starts]
        block_cells, blocks = block_cells / side, blocks / count
    return [(*batch, *block) for block in product(*(runs[axis] for axis in range(-ndim, 0)))], False


def _stack(pieces: list[Array], axes: int, padding: float) -> Array:
    """All the frames of all the pieces along one axis."""
    pieces = [np.atleast_2d(piece) for piece in pieces]
    pieces = [piece.reshape(math.prod(piece.shape[:-axes]), *piece.shape[-axes:]) for piece in pieces]
    if len(pieces) == 1:
        return np.ascontiguousarray(pieces[0])
    frame = np.max([piece.shape[1:] for piece in pieces], axis=0)
    widths = [[(0, 0), *((0, short) for short in frame - piece.shape[1:])] for piece in pieces]
    return np.concatenate([np.pad(*both, constant_values=padding) for both in zip(pieces, widths, strict=True)])
