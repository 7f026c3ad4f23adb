"""The kind of recording that an array's axes call for."""

from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np

from echotrack.aliases import Array, Floats, Integers
from echotrack.errors import InputError
from echotrack.formats.arrays.contents import Contents
from echotrack.formats.arrays.layout import ANTENNA_AXES, AXES, EXAMPLES, Layout
from echotrack.formats.described import described, platform
from echotrack.options import FrameOptions
from echotrack.radar.axes import Axis
from echotrack.radar.chirps import ChirpRecording, Signal
from echotrack.radar.images import GridRecording
from echotrack.radar.profiles import RangeRecording
from echotrack.radar.recording import Recording
from echotrack.radar.scanning import ScanningRecording, Spokes
from echotrack.radar.stacks import Stack

_SIGNALS: dict[tuple[str, ...], Signal] = {
    ("sample",): "beat",
    ("chirp", "sample"): "beat",
    ("chirp", "range"): "compressed",
    ("pulse", "sample"): "pulse",
    ("pulse", "range"): "pulse",
}
# These name an axis, but a variable with such a name is not its coordinate.
_COUNTERS = {"frame", "scan", "turn", "spoke", "row", "column", "gate"}
# These are coordinates only where they name the axis too.
_VAGUE = {"t", "speed", "angle", "distance"}


class Assembly:
    """Puts a container's data, coordinates and settings together."""

    def __init__(self, contents: Contents, options: FrameOptions, files: tuple[Path, ...]) -> None:
        self.contents, self.given, self.files = contents, options, files
        self.options = described(options, contents.settings())
        others = f"The file holds {contents}. " if len(contents) > 1 else ""
        self.layout = Layout(contents.name, contents.data, self.options.axes, others)
        self.sizes = {axis: size for axis, size in self.layout.sizes.items() if axis != "time"}

    def recording(self) -> Recording:
        axes, shape = tuple(self.sizes), tuple(self.sizes.values())
        recording: Recording
        signal = _SIGNALS.get(tuple(axis for axis in axes if axis not in ANTENNA_AXES))
        if not signal and not self.options.db_per_count:
            self.options = described(self.options, {"scale": self.contents.scale})
        if signal:
            recording = self._samples(signal)
        elif axes == ("range",):
            azimuths = self.contents.find(["azimuth"])
            if not self.options.axes and azimuths and azimuths.size == self.layout.frames > 1:  # As in CfRadial.
                raise InputError("each time has an azimuth. For a sweep add --axes azimuth,range, or else time,range")
            recording = RangeRecording(self._stack(shape), None, self._ranges(), self.options)
        elif axes == ("doppler", "range"):
            recording = self._range_doppler()
        elif axes == ("azimuth", "range"):
            recording = self._scans()
        elif axes == ("y", "x"):
            recording = self._pictures()
        else:
            raise InputError(f"frames cannot be made from the axes {','.join(self.layout.spelt)}. Use {EXAMPLES}")
        if not (self.options.axes or self.contents.data.dims):
            recording.notes.append("The array's one axis is taken to be range. If it is not, give --axes.")
        sizes = " × ".join(f"{axis} {self.layout.sizes[axis]}" for axis in self.layout.spelt)
        recording.facts = {"Array": f"{self.contents.name}: {sizes}, {self.contents.data.dtype.name}"} | recording.facts
        return recording

    def _samples(self, signal: Signal) -> Recording:
        chirps = self.sizes.get("chirp", self.sizes.get("pulse", 1))
        antennas = prod(self.sizes.get(axis, 1) for axis in ANTENNA_AXES)
        *_, last = self.sizes
        options = described(self.options, {"transmitters": self.sizes.get("tx")})
        if options.transmitters and options.transmitters > 1 and "rx" in self.sizes and "tx" not in self.sizes:
            # Then the chirps are in the order that they were sent, so each loop of them is one virtual array.
            if chirps % options.transmitters:
                raise InputError(f"{chirps} chirps cannot come from {options.transmitters} --transmitters in turn")
            chirps, antennas = chirps // options.transmitters, antennas * options.transmitters
        ranges = self._listed("range") if last == "range" and not self.given.range_step else None
        return ChirpRecording(self._stack((chirps, antennas, self.sizes[last])), options, signal, ranges=ranges)

    def _range_doppler(self) -> Recording:
        size, rows = self.sizes["doppler"], None
        rates = None if self.given.doppler_step else self._coordinate("doppler", (size,))
        if rates is None:
            doppler = Axis.regular("doppler", size, self.options.doppler_step, "--doppler-step", -(size // 2))
        else:
            rows = np.argsort(rates)  # They may be in the order of an FFT.
            doppler = Axis.listed("doppler", rates[rows])
        return RangeRecording(self._stack(tuple(self.sizes.values()), rows), doppler, self._ranges(), self.options)

    def _scans(self) -> Recording:
        count = self.sizes["azimuth"]
        each = (self.layout.frames, count)
        azimuths = self._coordinate("azimuth", (count,), each)
        valid = self.contents.find(["spoke_valid"])
        spokes = _SpokeTable(
            azimuths if azimuths is not None and azimuths.ndim == 2 else None,
            self.contents.coordinate("time", ["spoke_time", "spoke_time_s"], each),
            valid.values().reshape(each).astype(bool) if valid else None,
        )
        stack = self._stack(tuple(self.sizes.values()))
        if stack.times is None and spokes.time is not None:
            stack = replace(stack, times=np.fmin.reduce(spokes.time, axis=1))
        common = azimuths if spokes.azimuth is None else None
        return ScanningRecording(stack, common, self._ranges(), self.options, spokes, platform(self.options))

    def _pictures(self) -> Recording:
        stack = self._stack(tuple(self.sizes.values()))
        y, x = (
            self._listed(axis) or Axis.regular(axis, size, None, f"a coordinate called {axis}")
            for axis, size in self.sizes.items()
        )
        return GridRecording(stack, y, x, self.options)

    def _ranges(self) -> Axis:
        size, step, start = self.sizes["range"], self.options.range_step, self.options.range_start
        if not self.given.range_step and (listed := self._listed("range")):
            return listed
        if not step and (farthest := self.contents.coordinate("range", ["max_range", "max_range_m"], ())):
            return Axis.regular("range", size, (float(farthest) - (start or 0)) / size, "", 0.5, start or 0)
        return Axis.regular("range", size, step, "--range-step", start=start or 0)

    def _listed(self, axis: str) -> Axis | None:
        values = self._coordinate(axis, (self.sizes[axis],))
        return None if values is None else Axis.listed(axis, values)

    def _coordinate(self, axis: str, *shapes: tuple[int, ...]) -> Floats | None:
        names = [
            self.layout.spelt.get(axis, axis),
            *(name for name in AXES if AXES[name] == axis and name not in _VAGUE),
        ]
        names = [
            name for name in names if name.lower().removesuffix("s") not in _COUNTERS and not name.endswith("_bin")
        ]
        if (stored := self.layout.stored.get(axis)) and self.contents.has_unit(stored):
            names.insert(0, stored)
        return self.contents.coordinate(axis, names, *shapes)

    def _stack(self, shape: tuple[int, ...], rows: Integers | None = None) -> Stack:
        count, frames = self.layout.frames, self.layout.reader(shape, rows)
        part = frames.part if "x" in self.sizes else None
        stack = Stack(frames, count, shape, self.layout.data.dtype, files=self.files, read_part=part)
        try:
            times = self._coordinate("time", (count,))
        except InputError:
            if "time" in self.layout.sizes and not self.given.frame_period:
                raise
            times = None  # They are not the frames' times, and are not needed.
        return replace(stack, times=times)


@dataclass(frozen=True)
class _SpokeTable:
    """What a file says of each spoke, shaped (frames, spokes)."""

    azimuth: Floats | None
    time: Floats | None
    valid: Array | None

    def __call__(self, index: int) -> Spokes:
        azimuth, time, valid = (
            None if table is None else table[index] for table in (self.azimuth, self.time, self.valid)
        )
        return Spokes(azimuth, time, valid)
