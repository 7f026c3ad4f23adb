"""ASTERIX, from records packed by hand and from real recordings."""

import io
import random
import re
import struct

import numpy as np
import pandas as pd
import pytest

import echotrack as et
from echotrack.errors import InputError
from echotrack.formats import asterix
from echotrack.options import TableOptions

dpkt = pytest.importorskip("dpkt")
pytest.importorskip("asterix.base")


def record(time=100.0, miles=10.0, azimuth=90.0, level=100.0, radar=(20, 129), kind=5, address=0x00ABCD):
    """Items 010, 140, 020, 040, 070, 090 (unless `level` is None), 220 and 240."""
    return b"".join(
        [
            bytes([0xF9 if level is None else 0xFD, 0xC0, *radar]),
            round(time * 128).to_bytes(3),
            struct.pack(">BHHH", kind << 5, round(miles * 256), round(azimuth / 360 * 65536) % 65536, 0o0421),
            b"" if level is None else (round(level * 4) % 2**14).to_bytes(2),
            address.to_bytes(3),
            bytes.fromhex("10C236D41820"),  # DLH65A
        ]
    )


def block(*records, category=48):
    return bytes([category]) + (3 + sum(map(len, records))).to_bytes(2) + b"".join(records)


def capture(*payloads, writer=dpkt.pcap.Writer):
    file = io.BytesIO()
    packets = writer(file)
    for payload in payloads:
        datagram = dpkt.udp.UDP(data=payload, ulen=8 + len(payload))
        packets.writepkt(bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=17, data=datagram))), 0)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "radar.ast").write_bytes(data)
        return asterix.read(tmp_path / "radar.ast", TableOptions(**options))

    return read


def test_a_record_gives_a_place_on_the_ground(read):
    table = read(block(record(miles=50, azimuth=225, level=300)))
    row = table.detections.iloc[0]
    # The triangle of the Earth's centre, the radar and the aircraft.
    radius, slant, height = 6_371_000, 50 * 1852, 30_000 * 0.3048
    ground = radius * np.arccos((radius**2 + (radius + height) ** 2 - slant**2) / (2 * radius * (radius + height)))
    assert [row.x, row.y] == pytest.approx([-ground / 2**0.5] * 2, abs=0.01)
    assert row.iloc[3:].tolist() == [slant, 225, "20/129", "00ABCD", "0421", "DLH65A", 300]
    assert (row.time, table.defaults) == (100, {"identity": "address"})


def test_a_missing_height_is_the_aircrafts_last(read):
    records = record(), record(104, level=None), record(104, level=None, address=1), record(200, level=None)
    x = read(block(*records, record(201, level=-2))).detections.x
    assert x[0] == x[1] < 18_300
    assert x[2:].tolist() == pytest.approx([18_520] * 3, abs=0.1)


def test_repeats_and_empty_reports_are_dropped_and_midnight_is_crossed(read):
    table = read(block(record(86_398), record(86_398)) + block(b"ab", category=34) + block(record(kind=0), record(2)))
    assert table.detections.time.tolist() == [86_398, 86_402]
    assert [note.split()[2:4] for note in table.notes] == [["1", "blocks"], ["1", "records"], ["1", "repeated"]]


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_a_capture_gives_the_same_as_raw(read, writer):
    blocks = block(record()), block(record(104), record(105))
    data = capture(blocks[0], b"other traffic", blocks[1], writer=writer)
    pd.testing.assert_frame_equal(read(data).detections, read(b"".join(blocks)).detections)
    for cut in (3, 40, len(data) - 10):
        with pytest.raises(InputError, match="cut off"):
            read(data[:-cut])


def test_only_radars_with_sites_share_a_plane(read, tmp_path):
    pytest.importorskip("pyproj")
    # On the equator, 20 NM apart, and both see what is half-way.
    east = np.degrees(20 * 1852 / 6_378_137)
    (tmp_path / "sites.csv").write_text(f"sensor,lat,lon\n1/1,0,0\n01/002,0,{east}\n")
    data = block(*(record(azimuth=turn, level=0, radar=(1, n)) for n, turn in [(1, 90), (2, 270), (3, 270)]))
    assert "sensor_x" not in read(data).detections
    table = read(data, sites=tmp_path / "sites.csv")
    np.testing.assert_allclose(table.detections.x, [18_520, 18_520, -18_520], atol=0.1)
    np.testing.assert_allclose(table.detections.sensor_x, [0, 37_040, np.nan], atol=0.1)
    assert table.defaults["site"] == (0, 0, 0)
    assert "the radar itself for 1/3" in table.notes[0]
    with pytest.raises(InputError, match="Give --sites"):
        read(data, site=(0, 0))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (block(record()) + block(record())[:-1], "cut off.*byte 28"),
        (block(record()[:-1]), "block 1 do not fit"),
        (bytes(100), "no length"),
        (b"time,x,y\n1,2,3\n", "not plain ASTERIX"),
        (block(b"ab", category=62), "categories are 062"),
        (block(record(kind=0)), "none of its 1 "),
    ],
)
def test_faults_are_named(read, data, message):
    with pytest.raises(InputError, match=f"radar.ast: .*{message}"):
        read(data)


def test_damaged_files_are_read_or_refused(read):
    generator, refused = random.Random(0), 0
    raw = block(record(), record(101, level=None)) + block(record(102))
    for whole in [raw, capture(raw), capture(raw, writer=dpkt.pcapng.Writer)] * 50:
        data = bytearray(whole)
        for _ in range(2):
            data[generator.randrange(len(data))] = generator.randrange(256)
        try:
            assert np.isfinite(read(data).detections[["time", "x", "y"]]).all(axis=None)
        except InputError:
            refused += 1
    assert 10 < refused < 140


def test_barcelona_agrees_with_its_table(recordings):
    detections = asterix.read(recordings / "asterix/barcelona.ast", TableOptions()).detections
    table = pd.read_csv(recordings / "asterix/barcelona_identity.csv", dtype={"target": str})
    for name, rounding in (("time", 1e-4), ("range_m", 0.1), ("azimuth_deg", 1e-4)):
        np.testing.assert_allclose(detections[name], table[name], rtol=0, atol=0.501 * rounding)
    assert detections.address.str.lower().fillna("").tolist() == table.target.fillna("").tolist()


def test_the_capture_agrees_with_its_decoding(recordings):
    detections = asterix.read(recordings / "asterix/cat_034_048.pcap", TableOptions()).detections
    labels = ["System Identification Code", "Time Of Day", "RHO", "THETA", "AircraftAddress", "Mode-3/A reply code"]
    expected = set()
    for text in (recordings / "asterix/cat_034_048_decoded.txt").read_text().split("Data Record"):
        if "Item 040" in text and "No detection" not in text:
            expected.add(tuple((re.findall(rf"{label}: (\w+)", text) or ["0"])[0].lstrip("0") for label in labels))
    counts = (detections[["time", "range_m", "azimuth_deg"]] * [128, 256 / 1852, 65536 / 360]).round().astype(int)
    found = pd.concat(
        [detections.sensor.str[3:], counts.astype(str), detections[["address", "code"]].fillna("")], axis=1
    )
    assert sorted(tuple(cell.lstrip("0") for cell in row) for row in found.to_numpy()) == sorted(expected)


def flight(radar, start):
    """An aircraft at 200 m/s, seen every 4 s for two minutes."""
    return [record((start + 4 * turn) % 86_400, 20 + 0.432 * turn, 30, radar=radar) for turn in range(30)]


def test_midnight_does_not_break_a_track(tmp_path):
    (tmp_path / "night.ast").write_bytes(block(*flight((1, 1), 86_340)))
    result = et.process(tmp_path / "night.ast")
    assert result.detections.track.tolist() == [result.tracks.track.iloc[0]] * 30
    assert np.hypot(result.tracks.vx, result.tracks.vy).median() == pytest.approx(200, abs=3)


def test_radars_without_sites_are_not_fused_even_when_read_back(tmp_path):
    (tmp_path / "two.ast").write_bytes(block(*flight((1, 1), 0), *flight((1, 2), 1)))
    first = et.process(tmp_path / "two.ast", output=tmp_path)
    for result in (first, et.process(tmp_path / "detections.csv", identity="address")):
        pairs = result.detections[["sensor", "track"]].drop_duplicates()
        assert len(pairs) == pairs.sensor.nunique() == pairs.track.nunique() == 2


def test_simulated_targets_are_left_out_and_a_doubted_height_is_not_used(read):
    real, simulated = record(level=1200), bytearray(record(time=101))
    simulated[7] |= 0x10
    doubted = real[:14] + bytes([real[14] | 0x80]) + real[15:]
    table = read(block(doubted, bytes(simulated)))
    assert table.detections.x.tolist() == pytest.approx([18_520])
    assert table.notes == ["Left out 1 records of simulated or test targets."]


def test_each_interface_of_a_capture_has_its_own_link_type(read):
    payload = block(record(time=101))
    bare = dpkt.ip.IP(p=17, data=dpkt.udp.UDP(data=payload, ulen=8 + len(payload)))
    second = dpkt.pcapng.InterfaceDescriptionBlockLE(linktype=101)
    packet = dpkt.pcapng.EnhancedPacketBlockLE(iface_id=1, pkt_data=bytes(bare))
    data = capture(block(record()), writer=dpkt.pcapng.Writer) + bytes(second) + bytes(packet)
    assert read(data).detections.time.tolist() == [100, 101]
