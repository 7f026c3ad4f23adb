"""Target reports of ASTERIX category 048, as libasterix parses them."""

from collections.abc import Iterator
from functools import cache
from math import nan
from typing import Any, NamedTuple

from echotrack.errors import InputError, needs_extra
from echotrack.formats.units import FOOT, NAUTICAL_MILE

CATEGORY = 48
_OUT_OF_RANGE = 0xFFFF  # Stands for any range from 256 NM on.


class Report(NamedTuple):
    """One record, with NaN or None for what it lacks. `time` is that of the day, and `altitude` is in m."""

    time: float
    range_m: float
    azimuth_deg: float
    sensor: str | None
    address: str | None
    code: str | None
    callsign: str | None
    flight_level: float
    altitude: float
    detected: bool
    simulated: bool


def blocks(data: bytes) -> Iterator[bytes]:
    """The data blocks. libasterix splits them by recursion, which overflows the stack on a whole file."""
    start = 0
    while start < len(data):
        end = start + int.from_bytes(data[start + 1 : start + 3])
        if max(end, start + 3) > len(data):
            raise InputError(f"it is cut off, or is not plain ASTERIX: the block at byte {start:,} runs past the end")
        if end < start + 3:
            raise InputError(f"it is damaged, or is not plain ASTERIX: the block at byte {start:,} has no length")
        yield data[start:end]
        start = end


@cache
def _parser() -> Any:
    """Loaded late, because it takes seconds."""
    with needs_extra("asterix", "Reading ASTERIX"):
        from asterix.base import Bits
        from asterix.generated import Cat_048_1_32
    return lambda block: Cat_048_1_32.cv_uap.parse(Bits.from_bytes(block[3:]))


def reports(block: bytes) -> list[Report] | None:
    """The records of a CAT048 block, or None if they do not fit it."""
    parse = _parser()
    try:
        records = parse(block)
    except (AssertionError, IndexError):  # libasterix returns most errors, but raises these.
        return None
    return None if isinstance(records, ValueError) else [_report(one) for one in records if not one.is_empty()]


def _report(record: Any) -> Report:
    def field(item: str, name: str = "") -> Any:
        found = record.get_item(item)
        found = found and (found.variation.get_item(name) if name else found)
        return found and found.variation.content

    def quantity(item: str, name: str = "") -> float:
        return float(found.as_quantity()) if (found := field(item, name)) else nan

    def equals(item: str, name: str, value: int) -> bool:
        return bool((found := field(item, name)) and found.as_uint() == value)

    sac, sic = field("010", "SAC"), field("010", "SIC")
    address, code, callsign = field("220"), field("070", "MODE3A"), field("240")
    is_doubtful = equals("090", "G", 1) or equals("090", "V", 1)  # garbled, or not validated
    flight_level = nan if is_doubtful else quantity("090", "FL")
    return Report(
        time=quantity("140"),
        range_m=nan if equals("040", "RHO", _OUT_OF_RANGE) else quantity("040", "RHO") * NAUTICAL_MILE,
        azimuth_deg=quantity("040", "THETA"),
        sensor=sac and f"{sac.as_uint()}/{sic.as_uint()}",
        address=f"{address.as_uint():06X}" if address and address.as_uint() else None,
        code=code and code.as_string(),
        callsign=(callsign and callsign.as_string().strip()) or None,
        flight_level=flight_level,
        altitude=(100 * flight_level if flight_level == flight_level else quantity("110", "3DH")) * FOOT,
        detected=not equals("020", "TYP", 0),
        simulated=equals("020", "SIM", 1) or equals("020", "TST", 1),
    )
