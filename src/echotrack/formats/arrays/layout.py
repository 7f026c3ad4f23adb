"""The names of an array's axes, and its frames turned to the order that a recording wants."""

from difflib import get_close_matches
from math import prod
from typing import Any

from echotrack.aliases import Array, Integers
from echotrack.errors import InputError, damaged
from echotrack.formats.arrays.coordinates import UNITS
from echotrack.formats.arrays.variables import Key, Variable

# Each axis and its other names, in the order that a frame has them.
_SPELLINGS = {
    "time": "frame scan turn t",
    "chirp": "loop slow_time",
    "pulse": "",
    "tx": "transmitter",
    "rx": "receiver",
    "antenna": "channel",
    "doppler": "velocity speed range_rate",
    "azimuth": "bearing angle spoke",
    "y": "row",
    "x": "column",
    "sample": "fast_time",
    "range": "gate distance",
    "iq": "complex reim",
}
AXES = {spelling: axis for axis, others in _SPELLINGS.items() for spelling in (axis, *others.split())}
AXES |= {f"{name}_{unit}": AXES[name] for name in (*UNITS, "velocity", "range_rate") for unit in UNITS[AXES[name]]}
ANTENNA_AXES = ("tx", "rx", "antenna")
EXAMPLES = "time,doppler,range or time,azimuth,range or time,y,x or, for raw samples, time,chirp,antenna,sample"
_BLOCK = 64 << 20  # The most bytes that are read ahead.


class Layout:
    """An array with named axes.

    Attributes:
        data: The array, which is complex if it had an axis iq.
        sizes: The length of each axis, in a frame's order, with time first if there is one.
        spelt: The name that each axis was given.
        stored: The name that it has in the file, if it has one.
    """

    def __init__(self, name: str, data: Variable, given: tuple[str, ...] | None, others: str = "") -> None:
        """`others` is a sentence on what else the file holds, which may tell the user what the axes are."""
        long = [index for index, size in enumerate(data.shape) if size != 1]
        names = given or data.dims or (("range",) if len(long) <= 1 and data.shape else None)
        if names is None:
            raise InputError(f"the axes of {name} ({data}) have no names. {others}Add --axes, such as {EXAMPLES}")
        if len(names) not in (len(data.shape), len(long)):
            raise InputError(f"{name} ({data}) has {len(data.shape)} axes, but --axes names {len(names)}")
        places = range(len(names)) if len(names) == len(data.shape) else long
        axes = [_axis(spelling, f"{name} ({data})") for spelling in names]
        if len(set(axes)) < len(axes):
            raise InputError(f"the axes {','.join(names)} name one thing twice. Give --axes, such as {EXAMPLES}")
        self.data, self.spelt = data, dict(zip(axes, names, strict=True))
        self._place = {axis: places[axes.index(axis)] for axis in _SPELLINGS if axis in axes}
        if "iq" in axes:
            if data.shape[self._place["iq"]] != 2 or data.dtype.kind == "c":
                raise InputError(f"the axis iq of {name} ({data}) must hold two real numbers")
            self.data = data.paired(self._place.pop("iq"))
            del self.spelt["iq"]
        self.stored = {axis: data.dims[place] for axis, place in self._place.items()} if data.dims else {}
        self.sizes = {axis: data.shape[place] for axis, place in self._place.items()}

    @property
    def frames(self) -> int:
        return self.sizes.get("time", 1)

    def reader(self, shape: tuple[int, ...], rows: Integers | None = None) -> "Frames":
        """Reads frames of this shape, with their rows in the order given."""
        named = list(self._place.values())
        order = named + [place for place in range(len(self.data.shape)) if place not in named]
        return Frames(self.data, self._place.get("time"), order, shape, rows)


def _axis(spelling: str, of: str) -> str:
    word = spelling.strip().lower()
    for form in (word, word.removesuffix("s"), word.removesuffix("_bin")):
        if form in AXES:
            return AXES[form]
    close = get_close_matches(word, _SPELLINGS, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Name the axes of {of} with --axes, such as {EXAMPLES}"
    raise InputError(f"there is no axis called {spelling!r}. {hint}")


class Frames:
    """Reads one frame. Where several share a compressed chunk, it keeps the last few that it unpacked."""

    def __init__(
        self, data: Variable, time: int | None, order: list[int], shape: tuple[int, ...], rows: Integers | None
    ) -> None:
        self._data, self._time, self._order, self._shape, self._rows = data, time, order, shape, rows
        fitting = _BLOCK // max(prod(shape) * data.dtype.itemsize, 1)
        self._length = max(min(data.chunks[time], fitting), 1) if data.chunks and time is not None else 1
        self._last: tuple[int, Array] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_last": None}

    def __call__(self, index: int) -> Array:
        start, last = index - index % self._length, self._last
        if last is None or last[0] != start:
            last = start, self._read(start, self._length)
            self._last = last if self._length > 1 else None
        frame: Array = last[1][index - start].reshape(self._shape)
        return frame if self._rows is None else frame[self._rows]

    def part(self, index: int, window: Key) -> Array:
        """A window of a frame with two axes."""
        cells = self._read(index, 1, window)
        return cells.reshape(cells.shape[1:3])

    def _read(self, start: int, count: int, window: Key = ()) -> Array:
        """Frames with their axes in order, time first."""
        timed = self._time is not None
        parts = dict(zip(self._order, (slice(start, start + count),) * timed + window, strict=False))
        with damaged(f"frame {start} is cut off or damaged"):
            values = self._data.read(tuple(parts.get(place, slice(None)) for place in range(len(self._order))))
        return values.transpose(self._order) if timed else values.transpose(self._order)[None]
