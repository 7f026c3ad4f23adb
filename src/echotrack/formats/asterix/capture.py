"""The UDP payloads in a pcap or pcapng capture."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Any

from echotrack.errors import InputError, needs_extra

MAGIC = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")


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
    except InputError:
        raise
    except (dpkt.Error, ValueError, struct.error):
        raise InputError("the capture is cut off or damaged") from None
    if reader.datalink() not in links:
        raise InputError(f"the capture has link type {reader.datalink()}, not Ethernet, IP, loopback or Linux cooked")
    for packet in packets:
        try:
            layer = links[reader.datalink()](packet)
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
