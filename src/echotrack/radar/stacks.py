"""What the recordings that are made from a stack of equal arrays have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError
from echotrack.options.frames import FrameOptions
from echotrack.power import write_power
from echotrack.radar.axes import Axis
from echotrack.radar.recording import Recording

MOST_CELLS = 2**26  # In one frame, over all its antennas.
MOST_FRAMES = 2**24
LONGEST_SIDE = 2**18  # Of a frame that is read in parts.


@dataclass(frozen=True)
class Stack:
    """Arrays of one shape and type, one for each frame, that are read on demand.

    Attributes:
        read: Gives the array with an index. It can be pickled, and called from several threads at once.
        times: The time of each array (s), if the file says.
        read_part: Gives a window of the array with an index, for pictures that need not fit in memory.
    """

    read: Callable[[int], Array]
    count: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    times: Floats | None = None
    files: tuple[Path, ...] = ()
    read_part: Callable[[int, tuple[slice, slice]], Array] | None = None

    def __post_init__(self) -> None:
        if not self.count * prod(self.shape):
            raise InputError(f"there is no data: {self.count} frames shaped {self.shape}")
        if prod(self.shape) > MOST_CELLS and not (self.read_part and max(self.shape) <= LONGEST_SIDE):
            raise InputError(f"a frame shaped {self.shape} is past the limit of {MOST_CELLS:,} cells. Check --axes")
        if self.count > MOST_FRAMES:
            raise InputError(f"{self.count:,} frames are past the limit of {MOST_FRAMES:,}. Check --axes")


class StackRecording(Recording):
    """A recording with one frame for each array of a stack.

    Attributes:
        period: The usual time from one frame to the next (s), or 0 where a single frame does not tell.
    """

    def __init__(self, stack: Stack, axes: tuple[Axis, ...], options: FrameOptions) -> None:
        self.stack, self.axes, self.options = stack, axes, options
        self.files, self.notes, self.defaults = stack.files, [], {}
        self.times = self._frame_times()
        self.period = _usual_step(self.times) if len(self) > 1 else options.frame_period or 0.0
        if self.period:
            self.defaults["period"] = self.period
        self.wrap = tuple(axis.name == "doppler" for axis in axes)
        self.facts = {"Frames": self._describe_times()} | {axis.name.capitalize(): str(axis) for axis in axes}
        self.notes += [
            f"The {axis.name} axis counts cells. For its unit, give {axis.needs}." for axis in axes if axis.needs
        ]
        coordinates = {axis.name: (axis.name, axis.values, {"units": axis.unit}) for axis in axes}
        # Copying a labelled array costs far less than labelling each frame anew.
        self._labels = xr.Coordinates(coordinates)
        self._blank: xr.DataArray | None = None
        self.check_values()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_blank": None}  # Pickling would write out its cells.

    def check_values(self) -> None:
        """Refuse numbers whose meaning is unknown, and say what is assumed of the others."""
        if self.stack.dtype.kind == "c" or self.options.scale or self.options.db_per_count:
            return
        if self.stack.dtype.kind != "f":
            raise InputError(
                f"the array holds whole numbers ({self.stack.dtype}), which may be power, amplitude or decibels. "
                "Add --scale, or --db-per-count for logarithmic video"
            )
        self.notes.append("The numbers are taken as linear power. If they are amplitude or decibels, add --scale.")

    def frame(self, index: int) -> xr.DataArray:
        return self.labelled(self.power(self.stack.read(index)))

    def power(self, values: Array) -> Array:
        """Linear power in a new array, which is float32 unless the values have more digits."""
        scale = "db" if self.options.db_per_count else self.options.scale or "power"
        power = np.empty(values.shape, np.result_type(values.real.dtype, np.float32))
        write_power(values, scale, power, self.options.db_per_count or 1)
        if (power < 0).any():
            raise InputError(
                f"a frame has values down to {np.nanmin(values):.4g}, but {scale} cannot be negative. "
                "For decibels, add --scale db. For raw samples, name the axes chirp and sample in --axes"
            )
        return power

    def labelled(self, power: Array) -> xr.DataArray:
        """The frame that holds these cells."""
        if self._blank is None:
            nothing = np.broadcast_to(np.float32(0), power.shape)
            self._blank = xr.DataArray(nothing, self._labels, [axis.name for axis in self.axes], name="power")
        return self._blank.copy(deep=False, data=power)

    def _frame_times(self) -> Floats:
        times, period = self.stack.times, self.options.frame_period
        if times is None or period:
            if not period and self.stack.count > 1:
                self.notes.append("Time counts frames. For seconds, give --frame-period.")
            start = times[0] if times is not None and np.isfinite(times[0]) else 0.0
            return np.asarray(start + (period or 1.0) * np.arange(self.stack.count, dtype=np.float64))
        wrong = ~np.isfinite(times)
        wrong[1:] |= ~(times[1:] > times[:-1])
        if wrong.any():
            raise InputError(
                f"the time of frame {wrong.argmax()} is missing or not after the one before. "
                "To space the frames evenly, give --frame-period"
            )
        return times

    def _describe_times(self) -> str:
        if len(self) == 1 or (self.stack.times is None and not self.options.frame_period):
            return f"{len(self):,}"
        return f"{len(self):,} in {np.ptp(self.times):.4g} s, every {self.period:.3g} s"


def _usual_step(times: Floats) -> float:
    """The mean, which averages out a clock's jitter, of the steps that are not gaps."""
    steps = np.diff(times)
    return float(steps[steps <= 1.5 * np.median(steps)].mean())
