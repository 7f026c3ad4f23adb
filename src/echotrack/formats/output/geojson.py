"""Detections as points and tracks as lines, in GeoJSON (RFC 7946)."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from echotrack import columns as c
from echotrack.aliases import Floats
from echotrack.formats.earth import Site
from echotrack.formats.output.delimited import plain
from echotrack.geometry import to_xyz, wrap

_DIGITS = 8  # of a degree: about a millimetre
_BATCH = 1 << 14  # rows


def write_geojson(
    folder: Path, detections: pd.DataFrame, tracks: pd.DataFrame | None = None, site: tuple[float, ...] | None = None
) -> None:
    """Write detections.geojson and tracks.geojson, each if it has latitude and longitude or there is a `site`."""
    apart = c.sensors_without_site(detections)
    for name, table, features in (("detections", detections, _points), ("tracks", tracks, _lines)):
        if table is None or (place := _place(table, site)) is None:
            continue
        known = np.isfinite(place).all(axis=1)
        if c.SENSOR in table:
            known &= ~table[c.SENSOR].isin(apart).to_numpy()
        _write(folder / f"{name}.geojson", features(table[known], place[known]))


def _place(table: pd.DataFrame, site: tuple[float, ...] | None) -> Floats | None:
    """Longitude and latitude, shaped (rows, 2)."""
    if all(name in table and table[name].dtype.kind == "f" for name in (c.LATITUDE, c.LONGITUDE)):
        latitude, longitude = table[c.LATITUDE].to_numpy(), table[c.LONGITUDE].to_numpy()
    elif site and c.X in table and c.Y in table:
        latitude, longitude = Site.given(site).to_degrees(table[c.X].to_numpy(), table[c.Y].to_numpy())
    elif site and c.RANGE in table and c.AZIMUTH in table:
        seen = table.reindex(columns=[c.RANGE, c.AZIMUTH, c.ELEVATION, c.Z, c.SENSOR_X, c.SENSOR_Y]).to_numpy(float).T
        latitude, longitude = Site.given(site).to_degrees(*to_xyz(*seen[:4])[:2] + np.nan_to_num(seen[4:]))
    else:
        return None
    return np.column_stack([wrap(longitude, 180), latitude]).round(_DIGITS)


def _write(path: Path, features: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for index, feature in enumerate(features):
            file.write(f"{',' if index else ''}\n{feature}")
        file.write("\n]}\n")


def _points(detections: pd.DataFrame, place: Floats) -> Iterator[str]:
    """Batches of features, put together a column at a time."""
    for start in range(0, len(place), _BATCH):
        longitude, latitude = (_json(pa.array(degrees)) for degrees in place[start : start + _BATCH].T)
        parts = ['{"type":"Feature","geometry":{"type":"Point","coordinates":[', longitude, ",", latitude]
        for index, (name, column) in enumerate(detections.iloc[start : start + _BATCH].items()):
            parts += [("," if index else ']},"properties":{') + json.dumps(str(name)) + ":", _json(plain(column))]
        yield ",\n".join(pc.binary_join_element_wise(*parts, "}}", "").to_pylist())


def _json(cells: pa.Array) -> pa.Array:
    if pa.types.is_string(cells.type):
        distinct = pc.unique(cells)
        quoted = pa.array([json.dumps(text, ensure_ascii=False) for text in distinct.to_pylist()], pa.string())
        return quoted.take(pc.index_in(cells, distinct))
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_finite(cells), cells, None)
    return cells.cast(pa.string()).fill_null("null")


def _lines(tracks: pd.DataFrame, place: Floats) -> Iterator[str]:
    times = tracks[c.TIME].to_numpy()
    moving = tracks[c.MOVING].to_numpy(bool) if c.MOVING in tracks else None
    for track, found in tracks.groupby(c.TRACK).indices.items():
        rows = found[np.argsort(times[found], kind="stable")]
        properties = {c.TRACK: np.asarray(track).item(), "start": times[rows[0]], "end": times[rows[-1]]}
        if moving is not None:
            properties[c.MOVING] = bool(moving[rows].any())
        feature = {"type": "Feature", "geometry": _geometry(place[rows]), "properties": properties}
        yield json.dumps(feature, separators=(",", ":"), default=int)


def _geometry(points: Floats) -> dict[str, Any]:
    """A line, cut where it crosses 180°, or else maps would draw it right round the world."""
    if len(points) == 1:
        return {"type": "Point", "coordinates": points[0].tolist()}
    lines = [line.tolist() for line in np.split(points, np.flatnonzero(np.abs(np.diff(points[:, 0])) > 180) + 1)]
    for before, after in pairwise(lines):
        gone, to_go = 180 - abs(before[-1][0]), 180 - abs(after[0][0])
        latitude = before[-1][1] + (after[0][1] - before[-1][1]) * gone / (gone + to_go or 1)
        edge = 180.0 if before[-1][0] > 0 else -180.0
        before.append([edge, latitude])
        after.insert(0, [-edge, latitude])
    if len(lines) == 1:
        return {"type": "LineString", "coordinates": lines[0]}
    return {"type": "MultiLineString", "coordinates": lines}
