"""The readers of tables, ASTERIX and rasters, and the writers, beside what one would write by hand."""

import io
import json
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

from benchmarks.harness import Row, best_times, duration, race
from echotrack import formats
from echotrack.formats import output, tables
from tests.tables.scenes import SENTINEL_NAME, write_sentinel


def detections(count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(0, 1000, (count, 3)), columns=["x", "y", "snr_db"])
    frame.insert(0, "time", 1.7e9 + np.arange(count) // 20 / 4)
    return frame.assign(name=[f"0{number:x}" for number in random.integers(0, 500, count)])


def table_rows(folder: Path, count: int) -> Iterator[Row]:
    frame, path, size = detections(count), folder / "table.csv", f"{count:,} rows"
    yield race(
        f"Write CSV, {size}",
        lambda: output.write_csv(frame, path),
        {"pandas": lambda: frame.to_csv(folder / "peer.csv", index=False)},
        None,
    )

    def exactly() -> pd.DataFrame:
        return pd.read_csv(path, dtype={"name": str}, float_precision="round_trip")

    pd.testing.assert_frame_equal(formats.open(path).detections, exactly(), check_exact=True)
    yield race(f"Read CSV, {size}", lambda: formats.open(path), {"pandas": exactly}, None)


def other_table_rows(folder: Path, count: int) -> Iterator[Row]:
    frame, size = detections(count), f"{count:,} rows"
    path, parquet = folder / "european.csv", folder / "table.parquet"
    frame.assign(time=pd.to_datetime(frame.time, unit="s")).to_csv(path, sep=";", decimal=",", index=False)
    frame.to_parquet(parquet)
    for read in (path, parquet):
        pd.testing.assert_frame_equal(formats.open(read).detections, frame, check_exact=True)
    yield race(
        f"Read CSV with decimal commas and ISO times, {size}",
        lambda: formats.open(path),
        {"pandas": lambda: pd.read_csv(path, sep=";", decimal=",", parse_dates=[0], float_precision="round_trip")},
        None,
    )
    yield race(
        f"Read Parquet, {size}", lambda: formats.open(parquet), {"pandas": lambda: pd.read_parquet(parquet)}, None
    )

    text = frame.to_csv(index=False).encode()
    taken, streamed = best_times(lambda: formats.open(frame), lambda: list(tables.read_scans(io.BytesIO(text))))
    yield Row(f"Take a DataFrame, {size}", duration(taken))
    yield Row("Read scans of 20 rows from a stream", f"{duration(streamed * 20 / count)} a scan")

    placed = frame.assign(longitude=frame.x / 1e5, latitude=frame.y / 1e5)

    def by_hand() -> None:
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
                "properties": row,
            }
            for row in placed.to_dict("records")
        ]
        (folder / "peer.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    yield race(f"Write GeoJSON, {size}", lambda: output.write_geojson(folder, placed), {"json": by_hand}, None)

    def publish() -> None:
        with output.output_folder(folder / "out") as staging:
            output.write_tables(staging, frame)

    yield Row(f"Replace an output folder, {size}", duration(*best_times(publish)))


def asterix_row(folder: Path, count: int = 5000) -> Row:
    layout = struct.Struct(">BH2s2s3sBHHHH3s6s")
    records = (
        layout.pack(
            48, layout.size, b"\xfd\xc0", b"\1\2", (8 * n).to_bytes(3), 0xA0, 9000, n, 0o1000, 400, b"abc", b"ABCDEF"
        )
        for n in range(count)
    )
    (path := folder / "radar.ast").write_bytes(b"".join(records))
    assert len(formats.open(path).detections) == count
    [taken] = best_times(lambda: formats.open(path))
    return Row("Read ASTERIX CAT048, once libasterix is loaded", f"{count / taken:,.0f} records/s")


def raster_row(folder: Path) -> Row:
    path = write_sentinel(folder / SENTINEL_NAME, (2000, 4000), ships=[])

    def by_hand() -> np.ndarray:
        with rasterio.open(path) as file:
            return file.read(1, masked=False).astype(np.float32) ** 2

    scene = formats.open(path)
    np.testing.assert_array_equal(scene.frame(0).fillna(0), by_hand())
    return race("Read a GeoTIFF as power, 2000×4000", lambda: scene.frame(0).values, {"rasterio": by_hand}, None)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from table_rows(folder, 100)
        yield from table_rows(folder, 200_000)
        yield from other_table_rows(folder, 50_000)
        yield asterix_row(folder)
        yield raster_row(folder)
