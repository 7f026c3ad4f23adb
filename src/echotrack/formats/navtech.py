"""Folders of PNG scans from Navtech radars, as the Oxford Radar RobotCar and RADIATE data sets lay them out."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError, damaged, naming
from echotrack.files import matching, radar_text
from echotrack.formats.described import described, platform
from echotrack.options import FrameOptions
from echotrack.radar.axes import Axis
from echotrack.radar.recording import Recording
from echotrack.radar.scanning import ScanningRecording, Spokes
from echotrack.radar.stacks import MOST_CELLS, Stack

# Oxford's layout has a row for each spoke, which starts with these bytes.
_HEADER = np.dtype([("microseconds", "<i8"), ("encoder", "<u2"), ("valid", "u1")])
_ENCODER_STEPS = 5600
_DB_PER_COUNT = 0.5
# The files do not give the size of a cell (m), but each data set has its own number of them.
_OXFORD_STEP = {3768: 0.0432}
_RADIATE_STEP = {576: 0.173611}


def read(path: Path, options: FrameOptions) -> Recording:
    """All the scans in a folder or in a data set's sequence, or the one in a file."""
    with naming(path):
        files = _scans(path)
        first = _pixels(files[0])
        list_of_times = files[0].absolute().parent.with_name("Navtech_Polar.txt")
        is_oxford = options.axes in (None, ("azimuth", "range")) and _has_headers(first)
        is_radiate = not is_oxford and files[0].absolute().parent.name == "Navtech_Polar"
        axes = options.axes or (("azimuth", "range") if is_oxford else ("range", "azimuth") if is_radiate else ())
        if sorted(axes) != ["azimuth", "range"]:
            raise InputError(
                f"its pictures, of {first.shape[0]} rows and {first.shape[1]} columns, are in neither Oxford's nor "
                "RADIATE's layout. If they are polar scans, add --axes azimuth,range or --axes range,azimuth"
            )
        scans = _Scans(files, first.shape, _HEADER.itemsize * is_oxford, axes[0] == "range")
        spokes, cells = scans(0).shape
        times, sources = None, files
        if is_oxford:
            times = _oxford_times(scans)
        elif is_radiate and list_of_times.exists():
            times, sources = _radiate_times(list_of_times, files), (*files, list_of_times)
        if is_oxford or is_radiate:
            step = (_OXFORD_STEP if is_oxford else _RADIATE_STEP).get(cells)
            options = described(options, {"range_step": step, "db_per_count": None if options.scale else _DB_PER_COUNT})
        step = options.range_step
        start = options.range_start if options.range_start is not None else (step or 0) / 2
        stack = Stack(scans, len(files), (spokes, cells), first.dtype, times, sources)
        ranges = Axis.regular("range", cells, step, "--range-step", start=start)
        recording = ScanningRecording(
            stack, None, ranges, options, scans.spokes if is_oxford else None, platform(options)
        )
    if is_oxford or is_radiate:
        recording.facts = {"Radar": f"Navtech, in {'Oxford' if is_oxford else 'RADIATE'}'s layout"} | recording.facts
    if is_oxford:
        recording.facts["Spokes"] = "each has its own time and angle"
    return recording


@dataclass(frozen=True)
class _Scans:
    files: tuple[Path, ...]
    shape: tuple[int, ...]
    header: int  # bytes before each row's cells
    transposed: bool

    def __call__(self, index: int) -> Array:
        cells = self._pixels(index)[:, self.header :]
        return cells.T if self.transposed else cells

    def spokes(self, index: int) -> Spokes:
        """A spoke that was lost has been filled in from its neighbours, and marked."""
        headers = _headers(self._pixels(index))
        return Spokes(
            headers["encoder"] * (360 / _ENCODER_STEPS), headers["microseconds"] / 1e6, headers["valid"] == 255
        )

    def _pixels(self, index: int) -> Array:
        pixels = _pixels(self.files[index])
        if pixels.shape != self.shape:
            raise InputError(f"{self.files[index]} is shaped {pixels.shape}, but the first scan is {self.shape}")
        return pixels


def _scans(path: Path) -> tuple[Path, ...]:
    if not path.is_dir():
        return (path,)
    folders = (path / "Navtech_Polar", path / "radar", path)
    files = next(found for folder in folders if (found := matching(folder, "*.png")))
    # Names sort as numbers, so that 10 follows 9.
    return tuple(sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), file.name)))


def _pixels(path: Path) -> Array:
    with damaged(f"{path.name} is cut off, damaged or not a PNG picture"):
        status = path.stat()
        return _decoded(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(4)
def _decoded(path: Path, *version: int) -> Array:
    """Kept for a moment, since a scan's cells and its spokes are asked for in turn."""
    with PngImageFile(path) as image:
        if image.width * image.height > MOST_CELLS:
            raise InputError(f"{path.name} has {image.width * image.height:,} cells, past the limit of {MOST_CELLS:,}")
        if image.mode in ("L", "I;16"):
            return np.asarray(image)
        colours = np.asarray(image.convert("RGB"))
    if (colours != colours[..., :1]).any():
        raise InputError(f"{path.name} is in colour, so it is a picture of a scan and not its values")
    return colours[..., 0]


def _headers(pixels: Array) -> NDArray[np.void]:
    return np.ascontiguousarray(pixels[:, : _HEADER.itemsize]).view(_HEADER)[:, 0]


def _has_headers(pixels: Array) -> bool:
    """Whether the rows start as Oxford's do. Video does not pass for times that rise by under a minute in all."""
    if pixels.dtype != np.uint8 or pixels.shape[1] <= _HEADER.itemsize:
        return False
    headers = _headers(pixels)
    received = headers[headers["valid"] == 255]
    times = received["microseconds"].astype(np.float64)
    return len(received) > 1 and 0 < times[-1] - times[0] < 60e6 and received["encoder"].max() <= _ENCODER_STEPS


def _oxford_times(scans: _Scans) -> Floats:
    """Oxford names each file after its time in µs, which saves opening them all."""

    def from_spokes(index: int) -> float:
        spokes = _headers(_pixels(scans.files[index]))
        return float(spokes["microseconds"][np.argmax(spokes["valid"] == 255)] / 1e6)

    names = [file.stem for file in scans.files]
    if all(name.isdecimal() for name in names) and abs(int(names[0]) / 1e6 - from_spokes(0)) < 1:
        return np.array([int(name) / 1e6 for name in names])
    return np.array([from_spokes(index) for index in range(len(names))])


def _radiate_times(path: Path, files: tuple[Path, ...]) -> Floats:
    listed = dict(re.findall(r"Frame:\s*(\d+)\s+Time:\s*(\d+\.?\d*)", radar_text(path)))
    if missing := [file.name for file in files if file.stem not in listed]:
        raise InputError(f"{path.name} has no time for {missing[0]}")
    return np.array([float(listed[file.stem]) for file in files])
