"""The UDP payloads in a pcap or pcapng capture."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Any

from echotrack.errors import InputError, needs_extra

MAGIC = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")
_SECTION, _INTERFACE, _PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 6  # the types of pcapng's blocks


class _Whole(io.BytesIO):
    """Raises where a read gets only a part of what it asks for, which dpkt lets pass."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size and (size < 0 or 0 < len(data) < size):
            raise InputError(f"the capture is cut off or damaged at byte {self.tell() - len(data):,}")
        return data


def payloads(data: bytes, left_out: Counter[str]) -> Iterator[bytes]:
    """Each whole UDP payload. Those that are not whole are counted in `left_out`."""
    with needs_extra("asterix", "Reading a packet capture"):
        import dpkt

    def bare(packet: bytes) -> Any:
        return (dpkt.ip6.IP6 if packet[0] >> 4 == 6 else dpkt.ip.IP)(packet)

    # By the link types of tcpdump.org.
    links = {1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
    links |= dict.fromkeys((0, 108), dpkt.loopback.Loopback) | dict.fromkeys((101, 228, 229), bare)
    try:
        reader = dpkt.pcap.UniversalReader(_Whole(data))
        packets = [packet for _, packet in reader]
        kinds = list(_link_types(data)) if data.startswith(MAGIC[-1]) else [reader.datalink()] * len(packets)
    except InputError:
        raise
    except (dpkt.Error, ValueError, IndexError, struct.error):
        raise InputError("the capture is cut off or damaged") from None
    if unknown := set(kinds) - links.keys():
        raise InputError(f"the capture has link type {min(unknown)}, not Ethernet, IP, loopback or Linux cooked")
    for kind, packet in zip(kinds, packets, strict=False):
        try:
            layer = links[kind](packet)
        except Exception:  # dpkt's decoders of other protocols fail in many ways.
            left_out["damaged packets"] += 1
            continue
        while isinstance(layer, dpkt.Packet) and not isinstance(layer, dpkt.udp.UDP):
            layer = layer.data
        if not isinstance(layer, dpkt.udp.UDP):
            continue
        if len(layer.data) < layer.ulen - 8:
            left_out["datagrams that are fragmented or were not captured whole"] += 1
        else:
            yield bytes(layer.data)[: layer.ulen - 8]


def _link_types(data: bytes) -> Iterator[int]:
    """That of each packet's own interface in a pcapng file. dpkt gives only the first interface's."""
    order, start, interfaces = "<" if data[8] == 0x4D else ">", 0, list[int]()
    while start < len(data):
        block, length = struct.unpack_from(f"{order}II", data, start)
        (first,) = struct.unpack_from(order + ("I" if block == _ENHANCED_PACKET else "H"), data, start + 8)
        if block == _SECTION:
            interfaces.clear()
        elif block == _INTERFACE:
            interfaces.append(first)
        elif block in (_PACKET, _ENHANCED_PACKET):
            yield interfaces[first]
        start += max(length, 12)
