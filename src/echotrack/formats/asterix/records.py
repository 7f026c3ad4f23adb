"""Target reports of ASTERIX category 048 (EUROCONTROL, editions 1.27 to 1.32).

Records have no length of their own, so one pass steps over every item to find where the wanted ones start.
Their values are then taken from all records at once.
"""

from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from echotrack import columns as c
from echotrack.errors import InputError

CATEGORY = 48
NAUTICAL_MILE, FOOT = 1852.0, 0.3048

# An item's size in bytes, or a function of the data and the item's start that gives its end.
Size = int | Callable[[bytes, int], int]


def _extended(data: bytes, at: int) -> int:
    """Bytes go on while the lowest bit is set."""
    while data[at] & 1:
        at += 1
    return at + 1


def _explicit(data: bytes, at: int) -> int:
    return at + max(data[at], 1)


def _repeated(size: int) -> Size:
    return lambda data, at: at + 1 + size * data[at]


@lru_cache(maxsize=4096)
def _present(flags: bytes) -> tuple[int, ...]:
    """The numbers of the fields that are flagged, seven to a byte."""
    return tuple(7 * index + bit for index, byte in enumerate(flags[:8]) for bit in range(7) if byte & (0x80 >> bit))


def _compound(*parts: Size) -> Size:
    def end(data: bytes, start: int) -> int:
        at = _extended(data, start)
        for field in _present(data[start:at]):
            size = parts[field]
            at = at + size if isinstance(size, int) else size(data, at)
        return at

    return end


# The items in the order of the user application profile.
_ITEMS: dict[str, Size] = {
    "010": 2, "140": 3, "020": _extended, "040": 4, "070": 2, "090": 2, "130": _compound(*[1] * 7),
    "220": 3, "240": 6, "250": _repeated(8), "161": 2, "042": 4, "200": 4, "170": _extended,
    "210": 4, "030": _extended, "080": 2, "100": 4, "110": 2, "120": _compound(2, _repeated(6)), "230": 2,
    "260": 7, "055": 1, "050": 2, "065": 1, "060": 2, "SP": _explicit, "RE": _explicit,
}  # fmt: skip
_SIZES = tuple(_ITEMS.values())


def blocks(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The category, start and end of each data block."""
    start = 0
    while start < len(data):
        end = start + int.from_bytes(data[start + 1 : start + 3])
        if end > len(data) or start + 3 > len(data):
            raise InputError(f"it is cut off, or is not plain ASTERIX: the block at byte {start:,} runs past the end")
        if end < start + 3:
            raise InputError(f"it is damaged, or is not plain ASTERIX: the block at byte {start:,} has no length")
        yield data[start], start, end
        start = end


def locate(data: bytes, start: int, end: int) -> "array[int]":
    """For each record of one block, the start of each item in `data`, or 0 if it has none."""
    starts = array("q")
    at = start + 3
    try:
        while at < end:
            record = [0] * len(_SIZES)
            flags, at = at, _extended(data, at)
            for field in _present(data[flags:at]):
                record[field], size = at, _SIZES[field]
                at = at + size if isinstance(size, int) else size(data, at)
            if at > flags + 1 or data[flags]:  # Some radars pad a block with zeros.
                starts.extend(record)
    except IndexError:
        at = -1
    if at != end:
        raise InputError(f"the records of the block at byte {start:,} do not fit it: it is damaged, or not CAT048")
    return starts


def decode(data: bytes, starts: "array[int]") -> pd.DataFrame:
    """A row for each record, with NaN for what it lacks. `time` is that of the day."""
    octets = np.frombuffer(data + bytes(8), np.uint8)
    where = dict(zip(_ITEMS, np.frombuffer(starts, np.int64).reshape(-1, len(_ITEMS)).T, strict=True))

    def bits(item: str, first: int, count: int, signed: bool = False) -> NDArray[np.float64]:
        """A field of an item, by its bits from the left."""
        size = (first + count + 7) // 8
        whole = sum(octets[where[item] + i].astype(np.int64) << 8 * (size - 1 - i) for i in range(size))
        value = (whole >> (8 * size - first - count)) & ((1 << count) - 1)
        return np.where(where[item] > 0, value - signed * ((value >> (count - 1)) << count), np.nan)

    rho, address = bits("040", 0, 16), bits("220", 0, 24)
    garbled = bits("090", 1, 1) == 1
    return pd.DataFrame(
        {
            c.TIME: bits("140", 0, 24) / 128,
            # All ones stands for any range from 256 NM on.
            c.RANGE: np.where(rho == 0xFFFF, np.nan, rho * NAUTICAL_MILE / 256),
            c.AZIMUTH: bits("040", 16, 16) * 360 / 2**16,
            c.SENSOR: _spelt(bits("010", 0, 16), lambda source: f"{source >> 8}/{source & 255}"),
            "address": _spelt(np.where(address > 0, address, np.nan), "{:06X}".format),
            "code": _spelt(bits("070", 4, 12), "{:04o}".format),
            "callsign": _spelt(bits("240", 0, 48), _callsign),
            "flight_level": np.where(garbled, np.nan, bits("090", 2, 14, signed=True) / 4),
            "radar_height": bits("110", 2, 14, signed=True) * 25 * FOOT,
            "detected": bits("020", 0, 3) != 0,
        }
    )


def _spelt(values: NDArray[np.float64], spell: Callable[[int], str | None]) -> Any:
    codes, distinct = pd.factorize(values)
    return np.array([*(spell(int(value)) for value in distinct), None], object)[codes]


def _callsign(value: int) -> str | None:
    """Eight characters of six bits: letters from 1, and the space and digits as in ASCII."""
    codes = [(value >> shift) & 63 for shift in range(42, -1, -6)]
    return "".join(chr(code + 64 if 0 < code < 32 else code or 32) for code in codes).strip() or None
