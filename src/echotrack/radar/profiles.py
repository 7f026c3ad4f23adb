"""Recordings of power against range, or against Doppler and range."""

import numpy as np
import pandas as pd
import xarray as xr

from echotrack import columns
from echotrack.errors import InputError
from echotrack.options.frames import FrameOptions
from echotrack.radar.axes import Axis
from echotrack.radar.merging import ONE_GAP, Columns, Groups, Hits
from echotrack.radar.stacks import Stack, StackRecording

_FRINGE = 10**-1.5  # Of the peak's power.
_DOPPLER_REACH = 4  # Cells. Limbs and wheels spread an object further in Doppler than in range.
_BODY_CELLS = 3  # of Doppler about the strongest cell: a main lobe, without swinging limbs and turning wheels


class RangeRecording(StackRecording):
    """Frames on the axes ("range",) or ("doppler", "range")."""

    def __init__(self, stack: Stack, doppler: Axis | None, ranges: Axis, options: FrameOptions) -> None:
        super().__init__(stack, (doppler, ranges) if doppler else (ranges,), options)
        self.doppler, self.ranges = doppler, ranges
        # A tracker takes range rate for the change of range with time, so it needs all three in real units.
        self.has_range_rate = doppler is not None and not (doppler.needs or ranges.needs)
        if doppler and self.has_range_rate:
            if len(self) > 1 and stack.times is None and not options.frame_period:
                raise InputError(f"the {len(self):,} frames have no times. Add --frame-period, in seconds")
            self.defaults["max_range_rate"] = abs(doppler.step) * len(doppler) / 2

    def measure(self, index: int, frame: xr.DataArray, hits: pd.DataFrame) -> pd.DataFrame:
        groups = self.merge(Hits.of(hits, frame.dims))
        return pd.DataFrame(self.place(index, groups) | self.describe(groups))

    def merge(self, hits: Hits) -> Groups:
        """Merge twice, the second time without the faint fringes, which can join two strong echoes."""
        distance, period = self.options.merge_distance, len(self.doppler or ())
        reach = ONE_GAP if distance is None else distance / abs(self.ranges.step)
        whole = Groups.within(hits, ONE_GAP, reach, period)
        bright = hits.power >= _FRINGE * hits.power[whole.peak][whole.label]
        return Groups.within(hits.take(bright), _DOPPLER_REACH, reach, period)

    def place(self, index: int, groups: Groups) -> Columns:
        """The columns that say when and where each detection is."""
        row, column = groups.centre(exponent=1, row_reach=_BODY_CELLS)
        table = {columns.TIME: np.full(len(groups), self.times[index]), columns.RANGE: self.ranges.at(column)}
        if self.doppler and self.has_range_rate:
            table[columns.RANGE_RATE] = self.doppler.at(row)
        elif self.doppler:
            table[columns.DOPPLER_CELL] = row - len(self.doppler) // 2
        return table

    def describe(self, groups: Groups) -> Columns:
        """The columns that say how sure and how large each detection is."""
        rows, cells = groups.extent()
        table = groups.evidence() | {columns.extent(columns.RANGE): cells * abs(self.ranges.step)}
        if self.doppler and self.has_range_rate:
            table[columns.extent(columns.RANGE_RATE)] = rows * abs(self.doppler.step)
        return table
