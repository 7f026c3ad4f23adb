"""Recordings whose frames are pictures of the ground."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from echotrack import columns
from echotrack.aliases import Array, Floats
from echotrack.options.frames import FrameOptions
from echotrack.radar.axes import Axis
from echotrack.radar.lazy import Window, lazy_power
from echotrack.radar.merging import Columns, Groups, Hits
from echotrack.radar.recording import Recording
from echotrack.radar.stacks import Stack, StackRecording

_LARGEST_WHOLE = 2**23  # cells


class ImageRecording(Recording):
    """Frames on the axes ("y", "x"). A subclass reads them, and says where their cells are.

    Attributes:
        cell_size: The height and width of a cell (m), or ones where they are not known.
        merge_distance: Hits this near (in the unit of `cell_size`) are one detection. None chooses from their sizes.
    """

    wrap: tuple[bool, ...] = (False, False)
    cell_size: tuple[float, float] = (1.0, 1.0)
    merge_distance: float | None = None

    def locate(self, row: Floats, column: Floats) -> Columns:
        """The position columns for fractional cell indices. A whole number is the middle of a cell."""
        return {columns.X: column, columns.Y: row}

    def measure(self, index: int, frame: xr.DataArray, hits: pd.DataFrame) -> pd.DataFrame:
        cells = Hits.of(hits, frame.dims)
        height, width = self.cell_size
        if self.merge_distance is None:
            groups = Groups.by_size(cells)
        else:
            groups = Groups.within(cells, self.merge_distance / height, self.merge_distance / width)
        rows, across = groups.extent()
        return pd.DataFrame(
            {
                columns.TIME: np.full(len(groups), self.times[index]),
                **self.locate(*groups.centre()),
                **groups.evidence(),
                columns.extent(columns.X): across * width,
                columns.extent(columns.Y): rows * height,
            }
        )


class GridRecording(StackRecording, ImageRecording):
    """Pictures whose rows and columns follow the y and x axes."""

    def __init__(self, stack: Stack, y: Axis, x: Axis, options: FrameOptions) -> None:
        super().__init__(stack, (y, x), options)
        self.cell_size = abs(y.step), abs(x.step)
        self.merge_distance = options.merge_distance

    def frame(self, index: int) -> xr.DataArray:
        y, x = self.axes
        if len(y) * len(x) <= _LARGEST_WHOLE:
            return super().frame(index)
        return self.labelled(lazy_power(partial(self._window, index), self.stack.shape))

    def _window(self, index: int, window: Window) -> Array:
        read_part = self.stack.read_part
        return self.power(read_part(index, window) if read_part else self.stack.read(index)[window])

    def locate(self, row: Floats, column: Floats) -> Columns:
        return {columns.X: self.axes[1].at(column), columns.Y: self.axes[0].at(row)}
