"""What the report keeps of a frame: a small picture, and one row at full resolution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError
from echotrack.report.polar import Extent, to_plan
from echotrack.report.thinning import evenly, peaks, stride

if TYPE_CHECKING:
    from xarray import DataArray, Variable

SIDE = 640  # pixels
_MOST_FRAMES = 300
_MOST_PIXELS = 10_000_000  # in all the pictures of a page
_CUT_CELLS = 4096
_STRIP_CELLS = 4_000_000  # read at a time
_UNITS = {"range": "m", "doppler": "m/s", "azimuth": "degrees", "x": "m", "y": "m"}


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot:
    """A frame made small. Powers are in dB, with −∞ for zero and NaN where they are missing.

    Attributes:
        time: The frame's time (s).
        axes: The names of its axes.
        units: The unit of each axis.
        shape: Its size in cells.
        picture: The strongest cell under each pixel, top row first. A turn of an antenna is drawn as a plan view.
            None for a frame with one axis.
        extent: The picture's left, right, bottom and top edges.
        row: Where the cut lies on the first of two axes.
        along: The coordinate of each cell of the cut.
        power: The cut's power.
        threshold: The cut's threshold, if it was given.
    """

    time: float
    axes: tuple[str, ...]
    units: tuple[str, ...]
    shape: tuple[int, ...]
    picture: NDArray[np.float16] | None
    extent: Extent
    row: float
    along: Floats
    power: NDArray[np.float32]
    threshold: NDArray[np.float32] | None

    def __repr__(self) -> str:
        sizes = " × ".join(f"{size} {axis}" for size, axis in zip(self.shape, self.axes, strict=True))
        return f"<Snapshot of {sizes} cells at {self.time:g} s>"


def frames_to_show(count: int, shape: tuple[int, ...]) -> list[int]:
    """The indices of as many of `count` frames of this shape as a page has room for, spread evenly."""
    size = math.prod(min(side, SIDE) for side in shape) + 8 * min(shape[-1], _CUT_CELLS)
    return [int(index) for index in evenly(count, min(_MOST_FRAMES, _MOST_PIXELS // max(size, 1)))]


def snapshot(
    frame: "DataArray", time: float = 0.0, threshold: ArrayLike | Callable[[int], ArrayLike] | None = None
) -> Snapshot:
    """Shrink a frame for the report. A lazy frame is read in strips, so it may be of any size.

    Args:
        frame: Linear power on the axes ("range",), ("doppler", "range"), ("azimuth", "range") or ("y", "x").
        time: Its time (s).
        threshold: An array shaped like the frame, and then the cut passes through the cell that is furthest over it.
            Or a function from a row's index to its thresholds, or None: the cut passes through the strongest cell.
    """
    if not hasattr(frame, "dims") or frame.ndim not in (1, 2) or not frame.size:
        raise InputError("a frame must be an xarray.DataArray with one or two axes, and not empty")
    axes = tuple(map(str, frame.dims))
    coordinates = [np.asarray(frame[axis], float) for axis in frame.dims]
    cells = (frame if frame.ndim == 2 else frame.expand_dims("row")).variable
    pooled, strongest = _shrink(cells)

    if threshold is None or callable(threshold):
        power = np.asarray(cells[strongest])
        limit = None if threshold is None else np.ravel(threshold(strongest))
        peak = _greatest(power)
    else:
        if np.shape(threshold) != frame.shape:
            raise InputError(f"the threshold is shaped {np.shape(threshold)} and the frame {frame.shape}")
        limits = np.reshape(threshold, cells.shape)
        with np.errstate(all="ignore"):
            strongest, peak = divmod(_greatest(cells.values / limits), cells.shape[1])
        power, limit = cells.values[strongest], limits[strongest]
    start = max(min(peak - _CUT_CELLS // 2, len(power) - _CUT_CELLS), 0)
    shown = slice(start, start + _CUT_CELLS)

    units = tuple(_unit(frame, axis) for axis in axes)
    picture, extent = None, (*_edges(coordinates[0]), 0.0, 1.0)
    if frame.ndim == 2:
        picture, extent = _lay(pooled, axes, *coordinates, rows_down=axes[0] == "y" and units[0] != "m")
    return Snapshot(
        time=float(time),
        axes=axes,
        units=units,
        shape=frame.shape,
        picture=None if picture is None else _decibels(picture).astype(np.float16),
        extent=extent,
        row=float(coordinates[0][strongest]),
        along=coordinates[-1][shown].copy(),
        power=_decibels(power[shown]),
        threshold=None if limit is None else _decibels(limit[shown]),
    )


def _unit(frame: "DataArray", axis: str) -> str:
    return str(frame[axis].attrs.get("units", _UNITS.get(axis, ""))) if axis in frame.coords else "cells"


def _shrink(cells: "Variable") -> tuple[Array, int]:
    """The peaks of blocks of cells, and the row that holds the strongest."""
    height, width = (stride(size, SIDE) for size in cells.shape)
    step = height * max(_STRIP_CELLS // (height * cells.shape[1]), 1)
    strips, row_peaks = [], []
    for top in range(0, len(cells), step):
        strip = np.asarray(cells[top : top + step])
        strips.append(peaks(peaks(strip, height).T, width).T)
        row_peaks.append(np.fmax.reduce(strip, axis=1))
    return np.vstack(strips), _greatest(np.concatenate(row_peaks))


def _lay(
    pooled: Array, axes: tuple[str, ...], rows: Floats, columns: Floats, *, rows_down: bool
) -> tuple[Array, Extent]:
    """The picture the right way up, and its edges. An image with no map has its first row on top."""
    (first, last), (left, right) = _edges(rows), _edges(columns)
    # The last block may be short of cells, but is drawn at full size.
    height, width = stride(len(rows), SIDE), stride(len(columns), SIDE)
    last = first + (last - first) * len(pooled) * height / len(rows)
    right = left + (right - left) * pooled.shape[1] * width / len(columns)
    if axes[0] == "azimuth":
        azimuths = np.unwrap(rows, period=360)
        middles = np.interp(np.arange(len(pooled)) * height + (height - 1) / 2, np.arange(len(rows)), azimuths)
        return to_plan(pooled, middles, left, right, SIDE)
    if (first < last) != rows_down:
        pooled, first, last = pooled[::-1], last, first
    return pooled[:, :: 1 if left < right else -1], (min(left, right), max(left, right), last, first)


def _edges(centres: Floats) -> tuple[float, float]:
    half = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return float(centres[0] - half), float(centres[-1] + half)


def _greatest(values: Array) -> int:
    """The flat index of the greatest value that is not NaN, or 0."""
    return int(np.argmax(values == np.fmax.reduce(values, axis=None)))


def _decibels(power: Array) -> NDArray[np.float32]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(10 * np.log10(power, dtype=np.result_type(power, np.float32)), np.float32)
