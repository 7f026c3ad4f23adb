"""Land masks, kept as polygons in the scene's pixels whatever their form, and drawn a window at a time."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import Affine, features
from shapely.geometry import shape as to_geometry

from echotrack.aliases import Array, Floats
from echotrack.errors import InputError, naming
from echotrack.files import contents
from echotrack.formats.rasters import georeference, geotiff
from echotrack.formats.rasters.georeference import Georeference

_MOST_POLYGONS = 200_000
_STRIP_CELLS = 1 << 24
_EDGE_STEPS = 64  # A straight line in one system is a curve in another, and is followed in this many steps a scene.

Outline = tuple[Floats, Floats]


class Land:
    """The land in a scene of this `shape`, widened by `buffer` rows and columns."""

    def __init__(
        self, path: Path, shape: tuple[int, int], reference: Georeference | None, buffer: tuple[float, float]
    ) -> None:
        with naming(path), path.open("rb") as file:
            read = _from_raster if file.read(4).startswith(geotiff.MAGIC) else _from_geojson
            polygons = read(path, shape, reference, _outline(shape, max(buffer)))
        if any(buffer):
            stretch = np.array(buffer[::-1])
            widened = shapely.buffer(shapely.transform(polygons, lambda points: points / stretch), 1)
            polygons = shapely.transform(widened, lambda points: points * stretch)
        self._polygons = shapely.STRtree(polygons)
        self.is_in_scene = len(self._polygons.query(shapely.box(0, 0, *shape[::-1]), "intersects")) > 0

    def blank(self, power: Array, top: int, left: int) -> None:
        """Set to NaN the pixels of a window whose middles are on land."""
        bounds = (left - 1, top - 1, left + power.shape[1] + 1, top + power.shape[0] + 1)
        near = self._polygons.geometries[self._polygons.query(shapely.box(*bounds))]
        if parts := list(_areas(shapely.clip_by_rect(near, *bounds))):
            # Moved by the transform and not by the points, so that any tiling draws the same pixels.
            drawn = features.rasterize(parts, power.shape, transform=Affine.translation(left, top), dtype="uint8")
            power[drawn.view(bool)] = np.nan


def _outline(shape: tuple[int, int], margin: float) -> Outline:
    """Columns and rows of points all over the scene and a little beyond."""
    rows, columns = (np.linspace(-margin - size / 50, margin + size * 1.02, 17) for size in shape)
    return np.tile(columns, len(rows)), np.repeat(rows, len(columns))


def _areas(geometries: Any) -> Any:
    parts = shapely.get_parts(shapely.get_parts(geometries))
    return parts[shapely.area(parts) > 0]


def _moved(polygons: Any, extent: Outline, to_pixels: Callable[[Floats, Floats], Outline]) -> Any:
    """The parts of the polygons that lie within the extent of some points, in the scene's pixels."""
    (left, right), (bottom, top) = ((values.min(), values.max()) for values in extent)
    inside = _areas(shapely.clip_by_rect(polygons, left, bottom, right, top))
    followed = shapely.segmentize(inside, max(right - left, top - bottom) / _EDGE_STEPS)
    moved = shapely.transform(followed, lambda points: np.column_stack(to_pixels(*points.T)))
    return _areas(shapely.make_valid(moved))


def _from_geojson(path: Path, shape: tuple[int, int], reference: Georeference | None, outline: Outline) -> Any:
    data = contents(path)
    try:
        document = json.loads(data)
        items = [item.get("geometry", item) for item in document.get("features", [document])]
        polygons = _areas(shapely.make_valid(np.array([to_geometry(item) for item in items if item], object)))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, shapely.errors.ShapelyError):
        raise InputError(
            "a land mask must be GeoJSON or a GeoTIFF, and this is neither, or is cut off. "
            "Convert a shapefile with ogr2ogr -t_srs EPSG:4326 land.geojson land.shp"
        ) from None
    if not len(polygons):
        raise InputError("the land mask holds no polygons. A coastline made of lines does not say which side is land")
    if not (np.abs(shapely.total_bounds(polygons)) <= [361, 90.1, 361, 90.1]).all():
        raise InputError("the land mask is not in longitude and latitude. Convert it with ogr2ogr -t_srs EPSG:4326")
    if reference is None:
        raise InputError("the scene has no georeference, so its land mask must be a TIFF of the same size")
    longitude, latitude = reference.to_degrees(*outline)
    longitude = np.unwrap(longitude, period=360)
    turns = (longitude + turn for turn in (-360, 0, 360))
    return np.concatenate([_moved(polygons, (turned, latitude), reference.to_pixels) for turned in turns])


def _from_raster(path: Path, shape: tuple[int, int], reference: Georeference | None, outline: Outline) -> Any:
    with geotiff.opened(path) as mask:
        geotiff.check(mask, 1)
        own = georeference.of(mask)
        if own is None or reference is None:
            if mask.shape != shape:
                raise InputError(
                    f"the mask has {mask.height} × {mask.width} pixels and the scene {shape[0]} × {shape[1]}. "
                    "They must match unless both are georeferenced"
                )
            if not mask.transform.is_identity and mask.transform != getattr(reference, "transform", mask.transform):
                raise InputError("the mask lies on another grid than the scene, and has no coordinate system")
            return _traced(mask, (0, shape[0]), (0, shape[1]))
        extent = own.to_pixels(*reference.to_degrees(*outline))
        if not np.isfinite(extent).all():
            return np.array([], object)
        columns, rows = (
            (int(np.clip(values.min(), 0, size)), int(np.clip(values.max() + 1, 0, size)))
            for values, size in zip(extent, mask.shape[::-1], strict=True)
        )
        return _moved(
            _traced(mask, rows, columns), extent, lambda *pixels: reference.to_pixels(*own.to_degrees(*pixels))
        )


def _traced(mask: Any, rows: tuple[int, int], columns: tuple[int, int]) -> Any:
    """The outlines of what is not 0 in a window, in the mask's pixels."""

    def polygons() -> Iterator[Any]:
        step = _STRIP_CELLS // max(columns[1] - columns[0], 1)
        for top in range(*rows, step):
            values = mask.read(1, window=((top, min(top + step, rows[1])), columns))
            land = (values != 0) & (values == values)
            if mask.nodata not in (None, 1):
                land &= values != mask.nodata
            if land.any():
                corner = Affine.translation(columns[0], top)
                yield from (
                    to_geometry(item) for item, _ in features.shapes(land.view(np.uint8), land, transform=corner)
                )

    traced = list(islice(polygons(), _MOST_POLYGONS + 1))
    if len(traced) > _MOST_POLYGONS:
        raise InputError(f"the land mask has over {_MOST_POLYGONS:,} separate parts, which is the limit")
    return np.array(traced, object)
