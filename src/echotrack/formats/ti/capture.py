"""The bytes that a DCA1000 writes, laid out as in TI's report SWRA581."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echotrack.aliases import Array
from echotrack.errors import InputError

_PART = re.compile(r"(?P<stem>.*?)(?P<raw>_Raw)?_(?P<number>0|[1-9]\d*)", re.IGNORECASE)


@dataclass(frozen=True)
class Capture:
    """A stream of 16-bit words that may be split over files, anywhere.

    Attributes:
        sizes: The bytes in each file.
        shape: A frame's loops, transmitters, receivers and samples.
        lanes: Two carry each receiver's samples in turn, as I I Q Q. Four carry one sample of every receiver, first
            its four I and then its four Q, with zeros for a receiver that is off.
    """

    files: tuple[Path, ...]
    sizes: tuple[int, ...]
    shape: tuple[int, int, int, int]
    lanes: int
    is_complex: bool
    bits: int

    @property
    def frame_bytes(self) -> int:
        loops, transmitters, receivers, samples = self.shape
        return loops * transmitters * (4 if self.lanes == 4 else receivers) * samples * (4 if self.is_complex else 2)

    def __call__(self, index: int) -> Array:
        """A frame's samples, shaped (loops, virtual antennas, samples). The first of a pair is the real part."""
        loops, transmitters, receivers, samples = self.shape
        words = self._words(index)
        if self.bits < 16:  # The sign is not extended.
            words = (words << (16 - self.bits)) >> (16 - self.bits)
        if self.is_complex:
            values = np.empty(len(words) // 2, np.complex64)
            parts, words = values.view(np.float32).reshape(-1, self.lanes, 2), words.reshape(-1, 2, self.lanes)
            for lane in range(self.lanes):
                parts[:, lane, 0], parts[:, lane, 1] = words[:, 0, lane], words[:, 1, lane]
            words = values
        if self.lanes == 4:
            words = words.reshape(-1, samples, 4).transpose(0, 2, 1)
            if receivers < 4:
                words = words[:, np.sort(np.argsort(~words.any(axis=(0, 2)), kind="stable")[:receivers])]
        return words.reshape(loops, transmitters * receivers, samples)

    def _words(self, index: int) -> Array:
        words = np.empty(self.frame_bytes // 2, "<i2")
        rest, offset = words.view(np.uint8).data, index * self.frame_bytes
        for path, size in zip(self.files, self.sizes, strict=True):
            if rest and offset < size:
                with path.open("rb", buffering=0) as file:
                    file.seek(offset)
                    rest = rest[file.readinto(rest[: size - offset]) :]
            offset = max(offset - size, 0)
        if rest:
            raise InputError(f"{self.files[0]} has become shorter since it was opened")
        return words


def stem(path: Path) -> str:
    """A capture's name, without the number of the part."""
    part = _PART.fullmatch(path.stem)
    return part["stem"] if part else path.stem


def parts(path: Path, whole: int) -> tuple[Path, ...]:
    """The files of the capture that this file is part of: name_Raw_0.bin, name_Raw_1.bin, or name_0.bin, name_1.bin.

    `whole` is the number of bytes that the settings ask for, or 0. A file that holds that many is a capture alone.
    """
    part = _PART.fullmatch(path.stem)
    if not part:
        return (path,)
    matches = ((file, _PART.fullmatch(file.stem)) for file in path.parent.iterdir() if file.suffix == path.suffix)
    files = {int(m["number"]): file for file, m in matches if m and m.group("stem", "raw") == part.group("stem", "raw")}
    if not part["raw"] and (0 not in files or 0 < whole <= files[0].stat().st_size):
        return (path,)
    for number in range(len(files)):
        if number not in files:
            raise InputError(f"part {number} of this capture is missing, so the frames after it cannot be found")
    return tuple(files[number] for number in range(len(files)))
