"""Tables as people save them."""

import io
import os
import threading
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echotrack import files
from echotrack.errors import InputError
from echotrack.formats import tables
from echotrack.options import TableOptions

CLEAN = "time,x,y,name\n0.5,1200.25,-3,007\n1.5,,,Zoë\n1,4,5.5,\n"
EXPECTED = pd.DataFrame(
    {"time": [0.5, 1.5, 1], "x": [1200.25, np.nan, 4], "y": [-3, np.nan, 5.5], "name": ["007", "Zoë", None]}
)
NOON = datetime(2024, 2, 13, 12, 0, 1, 250_000, UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "plots.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tables.read(path, TableOptions(**options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u202f200"),
        CLEAN.replace("1200.25", '"1,200.25"').replace("-3", "−3"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("name\n", "name,\n"),
        CLEAN.replace("\n", "\n\n  \n,,,\n"),
        CLEAN.replace(",,,", ", n/a ,NaN,"),
        CLEAN.replace("time,x,y", " Time (s) ,X [m],Y_M"),
        CLEAN.replace("name\n", "name\ns,m,m,\n"),
        "s,m,m,\n" + CLEAN,
        "ms,km,m,\n"
        + CLEAN.replace("0.5,1200.25", "500,1.20025").replace("1.5,", "1500,").replace("1,4,", "1000,.004,"),
        CLEAN.replace("1.5,", "time,x,y,name\n# second file\n1.5,"),
        "Time, range and bearing of boats\nExported 2024-02-13, 12:00\nSite: 41.3, 2.1\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# " + CLEAN,
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".25", ",25").replace("5.5", "5,5"),
    ],
)
def test_ways_of_saving_give_one_result(read, content):
    pd.testing.assert_frame_equal(read(content).detections, EXPECTED)


def test_columns_lined_up_with_spaces(read):
    assert read("  t    x    y\n  0  1.5   -2\n 10    3    4\n").detections.to_numpy().tolist() == [
        [0, 1.5, -2],
        [10, 3, 4],
    ]


def test_another_encoding_is_asked_for(read):
    with pytest.raises(InputError, match=r"row 3 is not utf-8.*--encoding"):
        read(CLEAN.encode("cp1252"))
    pd.testing.assert_frame_equal(read(CLEAN.encode("cp1252"), encoding="cp1252").detections, EXPECTED)


def test_units_in_names_are_honoured(read):
    row = read("t_ms,Range (NM),bearing_rad,RangeRate [km/h],z ft,El °\n1500,2,1,36,100,3\n").detections.iloc[0]
    expected = {"time": 1.5, "range_m": 3704, "azimuth_deg": 57.29578, "range_rate_mps": 10, "z": 30.48}
    assert row.to_dict() == pytest.approx(expected | {"elevation_deg": 3})


@pytest.mark.parametrize(
    "columns",
    [
        {"time_ms": "Stamp", "range_m": "far_km", "azimuth": "peilung"},
        {"time_ms": "stamp", "range_km": "far_km", "az": "Peilung"},
    ],
)
def test_other_names_can_be_mapped(read, columns):
    detections = read("Title\nStamp,far_km,Peilung,time\n500,2,90,a\n", columns=columns).detections
    assert detections.iloc[0].to_dict() == {"time": 0.5, "range_m": 2000, "azimuth_deg": 90, "time_2": "a"}


def test_axes_can_be_swapped_and_columns_left_unused(read):
    detections = read("time,x,y,z\n0,1,2,a\n", columns={"x": "y", "y": "x", "z": ""}).detections
    assert detections.iloc[0].to_dict() == {"time": 0, "y": 1, "x": 2, "z_2": "a"}


def test_data_that_resembles_a_header_is_kept(read):
    detections = read("radar,time,x,size\nradar,2024-02-13T12:00:01.25Z,,m\n").detections
    assert detections[["sensor", "time", "size"]].to_numpy().tolist() == [["radar", NOON, "m"]]


def test_lookalikes_are_only_carried(read):
    heading = "time,x,y,timestamp,x_min,angle,range_bin,elevation"
    assert ",".join(read(f"{heading}\n1,2,3,4,5,6,7,8\n").detections) == heading


@pytest.mark.parametrize(
    "time",
    [
        "2024-02-13T12:00:01.25Z",
        "2024-02-13 12:00:01.250",
        "2024-02-13T17:30:01.25+05:30",
        "2024-02-13 12:00:01.25 UTC",
        "2024/02/13 12:00:01.25",
        "13/02/2024 12:00:01.25",
        "2/13/2024 12:00:01.25 PM",
        '"13.02.2024 12:00:01,25"',
        "13 Feb 2024 12:00:01.25",
        "20240213T120001.25",
        "1707825601.25",
        "1707825601250",
        "1707825601250000",
        "1707825601250000000",
    ],
)
def test_spellings_of_time(read, time):
    assert read(f"time,x,y\n{time},1,2\n").detections.time[0] == pytest.approx(NOON, abs=1e-6, rel=0)


def test_times_of_day(read):
    assert read("date,time,x\n2024-02-13,12:00:01.25,1\n").detections.time[0] == NOON
    assert read("time,x\n23:59:59,1\n00:00:01,1\n23:59:58,1\n").detections.time.tolist() == [86399, 86401, 86398]
    assert read("time,x\n86399,1\n1,1\n").detections.time.tolist() == [86399, 86401]
    assert read("time,x\n0,1\n86399,1\n40000,1\n").detections.time.tolist() == [0, 86399, 40000]
    assert read("time,x\n01:00:00,1\n20:00:00,1\n").detections.time.tolist() == [3600, 72000]


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 3, 0, 1], [1, 3, 0, 2]])
def test_midnight_is_passed_in_any_order_of_rows(read, order):
    rows = np.array(["23:50:00,0", "23:59:59,1", "00:00:01,2", "00:10:00,3"])[order]
    detections = read("\n".join(["time,x", *rows])).detections
    assert detections.sort_values("x").time.tolist() == [85800, 86399, 86401, 87000]


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("time", "0 days 00:00:01.500000", 1.5),
        ("time", "1.5 sec", 1.5),
        ("time_hhmmss", "120001.25", 43201.25),
        ("time (hh:mm:ss)", "12:00:01.25", 43201.25),
        ("time_hhmmss", "105", 65),
        ("time_excel", "45335.5000144676", NOON),
        ("time_datenum", "739295.5000144676", NOON),
    ],
)
def test_times_as_programs_write_them(read, heading, cell, expected):
    assert read(f"{heading},x\n{cell},1\n").detections.time[0] == pytest.approx(expected, abs=1e-6, rel=0)


def test_a_column_of_milliseconds_completes_whole_seconds(read):
    assert read("time,ms,x\n12:00:00,250,1\n").detections.time[0] == 43200.25
    assert read("time,ms,x\n43200.25,250,1\n").detections.time[0] == 43200.25
    assert read("time,NS,m/s,x\n7,N,3,1\n").detections.time[0] == 7


def test_a_mapped_column_keeps_its_own_unit(read):
    detections = read("time,xkm,far_kft\n0,1,1\n", columns={"x": "xkm", "y": "far_kft"}).detections
    assert detections.to_numpy().tolist() == [[0, 1000, 304.8]]


def test_aligned_columns_keep_their_units(read):
    assert read("time [s]  x [km]  y [km]\n1  2  3\n").detections.to_numpy().tolist() == [[1, 2000, 3000]]


def test_a_position_without_a_fix_is_not_the_origin(read):
    pytest.importorskip("pyproj")
    assert read("time,lat,lon\n0,0,0\n1,63.4,10.4\n2,63.5,10.4\n").defaults["site"] == (63.4, 10.4)


def test_a_stream_that_runs_backwards_is_refused():
    rows = "".join(f"{20 - time},1\n" for time in range(20))
    with pytest.raises(InputError, match="backwards"):
        list(tables.read_scans(io.BytesIO(f"time,x\n{rows}".encode())))


def test_options_settle_what_is_ambiguous(read):
    assert read('time,x\n1,"1,234"\n', decimal="comma").detections.x[0] == 1.234
    assert read('time,x\n1,"1,234"\n', decimal="point").detections.x[0] == 1234
    assert read("time,x\n01/02/1970,1\n", dates="day-first").detections.time[0] == 31 * 86400
    assert read("time,x\n01/02/1970,1\n", dates="month-first").detections.time[0] == 86400


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\ntime,x,y\n0,1,2\n\n1,abc,2\n", "row 6, column 'x': 'abc' is not a number"),
        ('time,x\n1,"1,234"\n', "row 2, column 'x'.*--decimal"),
        ("time;x\n0,5;1,5\n1,5;2.25\n", "row 3, column 'x'.*decimal point"),
        ("time,x\n01/02/2024 10:00:00,1\n", "row 2, column 'time'.*--dates"),
        ("time,x\n2024-01-02T10:00:00+01:00,1\n2024-01-02T10:00:01,1\n", "row 3.*no time zone"),
        ("time,x\n10:30.5,1\n", "row 2.*hh:mm:ss"),
        ("time,x\n1,1\n,2\n", "row 3, column 'time': an empty cell"),
        ("time,x\n1,1\nTotal,2\n", "row 3, column 'time': 'Total'"),
        ("time_s,x\n1707825601250,1\n", "too large for a time"),
        ("time,x\n20240213120001,1\n", "too large for a time"),
        ("time,x\n1.70783E+09,1\n", "lost digits"),
        ("time,x,y\n0,1,2\n1,2", "row 3 has 2 values where 3.*cut off"),
        ("time,x,y\n0,1,2\n0,5,1,5,2,5\n", "row 3 has 6 values"),
        ("time,x,y\n0,1,5,2\n", "4 values, but the header names 3"),
        ('time,x,name\n0,1,"a\n1,2,b\n', "row 2 opens a quote"),
        ("time,x,y\n0,inf,2\n", "'inf' is not a possible x"),
        ("time,range,azimuth\n0,-1,2\n", "not a possible range_m"),
        ("time,x_deg,y_deg\n0,1,2\n", "'x_deg'.*not a unit"),
        ("time,x,y,z (fathoms)\n0,1,2,3\n", "'fathoms' is not a unit"),
        ("time,x,y_furlongs\n0,1,2\n", "no column for y"),
        ("time,range_km,range_nm\n0,1,2\n", "both 'range_km' and 'range_nm'"),
        ("time,x,x\n0,1,2\n", "both 'x' and 'x'"),
        ("frame,x,y\n0,1,2\n", "no column for time.*'frame'.*--columns"),
        ("1,5,6\ntime,x,y\n0,1,2\n", "row 1 looks like data"),
        ("time,x,y,z (in)\n0,1,2,3\n", "'in' is not a unit"),
        ("time,x_in,y_in\n0,1,2\n", "no column for x"),
        ("time,range,az_acp\n0,1,2\n", "'acp' is not a unit"),
        ("time,range,theta\n0,1,2\n", "no column for azimuth_deg"),
        ("time,x\n133522992012500000,1\n", "too large for a time"),
        ("time,x\n638434224012500000,1\n", "too large for a time"),
        ("time,x\n45335.50001157,1\n45335.50002315,1\n45335.50003472,1\n", "may count days.*time_excel"),
        ("time_hhmmss,x\n126100,1\n", "row 2.*hh:mm:ss"),
        ("0,1,2\n1,2,3\n", "no column for time"),
        ("time,lat\n0,1\n", "no column for longitude"),
        ("\n\n", "no table"),
        (b"PK\x03\x04rest", "Excel"),
        (b"PAR1 and no more", "Parquet, but is cut off"),
        pytest.param("time,x" + ",a" * 2000 + "\n", "limit is 1,000", id="wide"),
        pytest.param("time,x,a\n1,2," + "a" * 3_000_000 + "\n", "bytes long", id="long"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=f"plots.csv: .*{message}"):
        read(content)


def test_a_header_alone_is_an_empty_table(read):
    assert read("time,x,y\n").detections.dtypes.to_dict() == dict.fromkeys(["time", "x", "y"], np.float64)


def test_size_is_limited_before_reading(tmp_path, monkeypatch):
    pd.DataFrame({"time": np.zeros(100_000), "x": 0.0}).to_parquet(tmp_path / "dense.parquet")
    (tmp_path / "long.csv").write_text("time,x\n" + "0,0\n" * 100_000)
    monkeypatch.setattr(files, "LARGEST_DATA", 200_000)
    assert (tmp_path / "dense.parquet").stat().st_size < 200_000
    for name in ("dense.parquet", "long.csv"):
        with pytest.raises(InputError, match="the limit is"):
            tables.read(tmp_path / name)


def test_other_columns_are_unharmed(read):
    rows = [
        "time,x,zeros,hex,serial,version,count,size",
        "0,0,007,4e10,12345678901234567891,1.10,3,0.25",
        "1,0,12,1e5,2,1.1,,-1",
    ]
    carried = read("\n".join(rows)).detections.iloc[:, 2:]
    assert carried.iloc[0].tolist() == ["007", "4e10", "12345678901234567891", "1.10", 3, 0.25]


def test_latitude_and_longitude_become_metres(read):
    pytest.importorskip("pyproj")
    content = "time,Lon,Lat\n1,0.01,0\n0,0,0\n2,0,0.01\n3,,\n"
    found = read(content)
    # A degree at the equator is 111,319.5 m east and 110,574.3 m north.
    expected = np.array([[1113.195, 0], [0, 0], [0, 1105.743], [np.nan, np.nan]])
    np.testing.assert_allclose(found.detections[["x", "y"]], expected, atol=0.01)
    assert found.defaults == {"site": (0, 0)}
    with pytest.raises(InputError, match="degrees for metres"):
        read(content, columns={"x": "Lon", "y": "Lat"})
    np.testing.assert_allclose(read(content, site=(0, 0.01)).detections.x, expected[:, 0] - 1113.195, atol=0.01)


def test_a_dataframe_is_left_alone_and_not_shared():
    times = pd.to_datetime(["2024-02-13 13:00:01.25+01:00"] * 2)
    frame = pd.DataFrame({"X_km": [1, 2], "y": [3.0, 4.0], "id": [5, 6]}, index=times)
    before = frame.copy()
    detections = tables.read(frame).detections
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[:] = 0
    assert detections.to_dict("list") == {"time": [NOON] * 2, "x": [1000, 2000], "y": [3, 4], "id": [5, 6]}
    with pytest.raises(InputError, match="float32, too coarse"):
        tables.read(pd.DataFrame({"time": np.float32([NOON]), "x": 1}))


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame({"time": pd.to_datetime([NOON, NOON], unit="s"), "x": 1, "id": pd.array([2**60 + 1, None])})
    frame.to_parquet(tmp_path / "plots.parquet")
    detections = tables.read(tmp_path / "plots.parquet").detections
    assert (detections.time[0], detections.id[0]) == (NOON, 2**60 + 1)


def test_truth_and_poses():
    truth = tables.read_table(pd.DataFrame({"t": [1], "ID": ["a"], "x": [2], "vx_kt": [1]}), "truth")
    assert truth.iloc[0].to_dict() == {"time": 1, "target": "a", "x": 2, "vx": pytest.approx(0.514444)}
    poses = tables.read_table(pd.DataFrame({"t": [1], "east": [2], "north": [3], "heading_rad": [np.pi]}), "poses")
    assert poses.iloc[0].to_dict() == {"time": 1, "x": 2, "y": 3, "heading_deg": 180}


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(3)


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
def test_a_stream_gives_the_same_scans_however_it_arrives(stream):
    content = '\ufeffBoats\ntime;x;id\n23:59:59;1,5;"ö\n"\n23:59:59;2;7\n00:00:01;;\n00:00:02;3;007'
    scans = list(tables.read_scans(stream(content.encode())))
    assert [scan.time.tolist() for scan in scans] == [[86399, 86399], [86401], [86402]]
    assert (scans[0].x.tolist(), scans[0].id.tolist()) == ([1.5, 2], ["ö\n", "7"])
    with pytest.raises(InputError, match="standard input: row 4, column 'x'"):
        list(tables.read_scans(stream(b"time,x\n1,1\n2,2\n3,z\n")))


def test_a_stream_does_not_wait_for_its_end():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as source, os.fdopen(writing, "wb", buffering=0) as sink:
        watchdog = threading.Timer(20, sink.close)
        watchdog.start()
        scans = tables.read_scans(source)
        sink.write(b"time,x\n1,1\n1,2\n2,3\n")
        assert next(scans).x.tolist() == [1, 2]
        sink.write(b"2,4\n\n")
        assert next(scans).x.tolist() == [3, 4]
        assert not sink.closed
        watchdog.cancel()


PIECES = [*',;\t "\n\r#-.:/e01\0é', "time", "x", "y", "km", "12:00:00", "2024-01-02", "1/2/2024", "nan", "1e999", "Z"]


@settings(max_examples=300)
@given(st.sampled_from(["", "time,x\n", "time;x;a\n", "date,time,x\n"]), st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_text_is_read_or_refused(tmp_path_factory, header, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes((header + "".join(pieces)).encode())
    try:
        detections = tables.read(path).detections
    except InputError:
        return
    assert np.isfinite(detections.time).all()
