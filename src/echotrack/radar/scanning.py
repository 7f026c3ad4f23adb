"""Recordings of an antenna that turns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from echotrack import columns
from echotrack.aliases import Flags, Floats
from echotrack.errors import InputError
from echotrack.geometry import ground_range, to_xy
from echotrack.options.frames import FrameOptions
from echotrack.radar.axes import Axis
from echotrack.radar.merging import ONE_GAP, Groups, Hits
from echotrack.radar.platform import Platform
from echotrack.radar.stacks import Stack, StackRecording

_MOST_BRIDGED = 0.01  # Of a turn: an echo is one detection across missing spokes that span less.


class Spokes(NamedTuple):
    """What a file says of each spoke of one frame: its azimuth (degrees), time (s) and whether it was received."""

    azimuth: Floats | None = None
    time: Floats | None = None
    valid: Flags | None = None


class ScanningRecording(StackRecording):
    """Frames on the axes ("azimuth", "range"): a whole turn, or a sector. Azimuth includes the platform's heading."""

    def __init__(
        self,
        stack: Stack,
        azimuths: Floats | None,
        ranges: Axis,
        options: FrameOptions,
        spokes: Callable[[int], Spokes] | None = None,
        platform: Platform | None = None,
    ) -> None:
        """Without `azimuths` (degrees), the spokes are spread evenly over a turn."""
        count = stack.shape[0]
        self.options, self.ranges, self.platform, self._spokes = options, ranges, platform, spokes
        self.azimuths = self._azimuth_axis(np.arange(count) * 360 / count if azimuths is None else azimuths)
        super().__init__(stack, (self.azimuths, ranges), options)
        self.whole_turn = count > 1 and abs(self.azimuths.step) * (count + 1.5) >= 360
        self.wrap = (self.whole_turn, False)
        if azimuths is None:
            way = "counterclockwise" if options.counterclockwise else "clockwise"
            self.facts["Spokes"] = f"taken to be one turn, {way} from {options.azimuth_start or 0:g}°"
        if platform:
            if ranges.needs:
                raise InputError(f"--pose is in metres, so the range cells must be too: give {ranges.needs}")
            platform.check_covers(self.times, self.period)
            self.files += (platform.file,)
            if not platform.has_heading:
                self.notes.append("The poses have no heading_deg, so azimuth is taken to be from north already.")

    def frame(self, index: int) -> xr.DataArray:
        power = self.power(self.stack.read(index))
        spokes = self._spokes(index) if self._spokes else Spokes()
        if spokes.valid is not None:
            power[~spokes.valid] = np.nan
        frame = self.labelled(power)
        if spokes.azimuth is None and not self.platform:
            return frame
        azimuth = self.azimuths.values
        if spokes.azimuth is not None:
            azimuth = self._azimuth_axis(_filled(spokes.azimuth, spokes.valid, 360 / len(power), period=360)).values
        if self.platform:
            azimuth = azimuth + self.platform.at(self._times(index, np.arange(len(power), dtype=np.float64)))[2]
        return frame.assign_coords(azimuth=("azimuth", azimuth, {"units": self.azimuths.unit}))

    def measure(self, index: int, frame: xr.DataArray, hits: pd.DataFrame) -> pd.DataFrame:
        groups = self._merge(Hits.of(hits, frame.dims), frame.data)
        spoke, cell = groups.centre()
        time, ranges = self._times(index, spoke), self.ranges.at(cell)
        azimuth = Axis("azimuth", frame["azimuth"].to_numpy(), self.azimuths.step).at(spoke)
        azimuth = azimuth % 360 if self.whole_turn or self.platform else np.fmod(azimuth, 360)
        east, north = self.platform.at(time)[:2] if self.platform else np.zeros((2, len(groups)))
        x, y = to_xy(ground_range(ranges, self.options.mount_height or 0), np.radians(azimuth))
        spokes, cells = groups.extent()
        table = {
            columns.TIME: time,
            columns.RANGE: ranges,
            columns.AZIMUTH: azimuth,
            columns.X: east + x,
            columns.Y: north + y,
            columns.SENSOR_X: east,
            columns.SENSOR_Y: north,
            **groups.evidence(),
            columns.extent(columns.RANGE): cells * abs(self.ranges.step),
            columns.extent(columns.AZIMUTH): spokes * abs(self.azimuths.step),
        }
        order = np.argsort(time, kind="stable")
        return pd.DataFrame({name: values[order] for name, values in table.items()})

    def _azimuth_axis(self, degrees: Floats) -> Axis:
        sign = -1 if self.options.counterclockwise else 1
        return Axis.listed("azimuth", (self.options.azimuth_start or 0) + sign * np.unwrap(degrees, period=360))

    def _merge(self, hits: Hits, power: Floats) -> Groups:
        distance, count = self.options.merge_distance, len(self.azimuths)
        along, across = ONE_GAP, np.full(len(hits.row), ONE_GAP)
        if distance is not None:
            spoke_width = np.abs(self.ranges.values[hits.column] * np.radians(self.azimuths.step))
            along, across = distance / abs(self.ranges.step), distance / np.maximum(spoke_width, 1e-9)
        missing = np.isnan(power[:, 0])
        missing[missing] = np.isnan(power[missing]).all(axis=1)
        if missing.any() and not missing.all():
            received = np.flatnonzero(~missing)
            gap = np.zeros(count)
            gap[received] = np.diff(received, append=received[0] + count) - 1
            across += np.where(gap <= _MOST_BRIDGED * count, gap, 0)[hits.row]
        return Groups.within(hits, across, along, count if self.whole_turn else 0)

    def _times(self, index: int, spoke: Floats) -> Floats:
        """A frame's time is that of its first spoke. A sector with no times for its spokes is seen at one instant."""
        spokes, count = self._spokes(index) if self._spokes else Spokes(), len(self.azimuths)
        step = self.period / count if self.whole_turn else 0.0
        if spokes.time is None or self.options.frame_period:
            return np.asarray(self.times[index] + np.clip(spoke, 0, count - 1) * step)
        return np.interp(spoke, np.arange(count), _filled(spokes.time, spokes.valid, step))


def _filled(values: Floats, valid: Flags | None, step: float, period: float | None = None) -> Floats:
    """The values with those of missing spokes, which may be anything, put on a line through the others."""
    known = np.flatnonzero(np.isfinite(values) & (True if valid is None else valid))
    spoke = np.arange(len(values), dtype=np.float64)
    if not len(known):
        return spoke * step
    values = np.unwrap(values[known], period=period) if period else values[known]
    slope = (values[-1] - values[0]) / (known[-1] - known[0]) if len(known) > 1 else step
    return np.asarray(np.interp(spoke, known, values) + (spoke - np.clip(spoke, known[0], known[-1])) * slope)
