"""Where a raster's pixels are on the Earth. Pixel positions are GDAL's: (0, 0) is the outer corner of the first."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from echotrack.aliases import Floats
from echotrack.errors import InputError
from echotrack.formats.earth import Site, ellipsoid
from echotrack.geometry import wrap

_MOST_POINTS = 1000


class Georeference(Protocol):
    """Both ways between pixels and the Earth."""

    def to_degrees(self, column: ArrayLike, row: ArrayLike) -> tuple[Floats, Floats]:
        """Longitude and latitude."""

    def to_pixels(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        """Column and row."""


def of(dataset: Any) -> Georeference | None:
    """The georeference of a rasterio dataset, if it has one."""
    points, points_crs = dataset.gcps
    if dataset.crs and not dataset.transform.is_identity and (crs := _on_earth(dataset.crs)):
        if dataset.transform.is_degenerate:
            raise InputError("its transform gives the pixels no size")
        return Gridded(dataset.transform, _to_degrees(crs), dataset.width / 2, dataset.height / 2)
    if points and points_crs and (crs := _on_earth(points_crs)):
        return ControlPoints(np.array([(point.col, point.row, point.x, point.y) for point in points]), crs)
    return None


def _on_earth(stated: Any) -> CRS | None:
    text = stated.to_wkt(version="WKT2_2019")
    if re.search(r"(?i)PARAMETERFILE|grids *=|file *=|init *=", text):
        raise InputError("its coordinate system refers to another file. Give it an EPSG code with gdalwarp")
    return CRS(text) if stated.is_projected or stated.is_geographic else None


def _to_degrees(crs: CRS) -> Transformer:
    try:
        return Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except ProjError:
        raise InputError(f"its coordinate system, {crs.name}, cannot be turned into latitude and longitude") from None


@dataclass(frozen=True)
class Gridded:
    """An affine transform to a coordinate system."""

    transform: Any
    projection: Transformer
    middle_column: float
    middle_row: float

    def to_degrees(self, column: ArrayLike, row: ArrayLike) -> tuple[Floats, Floats]:
        longitude, latitude = self.projection.transform(*apply(self.transform, column, row))
        return np.asarray(longitude), np.asarray(latitude)

    def to_pixels(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        # A grid in degrees may run on past 180.
        middle, _ = self.to_degrees(self.middle_column, self.middle_row)
        longitude = middle + wrap(np.subtract(longitude, middle), 180)
        return apply(~self.transform, *self.projection.transform(longitude, latitude, direction="INVERSE"))


def apply(transform: Any, first: ArrayLike, second: ArrayLike) -> tuple[Floats, Floats]:
    """An affine transform of arrays of points."""
    a, b, c, d, e, f = transform[:6]
    u, v = np.asarray(first, float), np.asarray(second, float)
    return a * u + b * v + c, d * u + e * v + f


class ControlPoints:
    """A thin-plate spline through ground control points, fitted in metres so that 180° and the poles are no seam."""

    def __init__(self, points: Floats, crs: CRS) -> None:
        """`points` has rows of column, row, x and y."""
        points = points[np.unique(points[:, :2], axis=0, return_index=True)[1]]
        points = points[np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]]
        longitude, latitude = _to_degrees(crs).transform(points[:, 2], points[:, 3])
        middle = np.argmin(np.hypot(*(points[:, :2] - points[:, :2].mean(axis=0)).T))
        self._plane = Site(latitude[middle], longitude[middle])
        pixels, metres = points[:, :2], np.column_stack(self._plane.to_xy(latitude, longitude))
        self._forward, self._back = _spline(pixels, metres), _spline(metres, pixels)

    def to_degrees(self, column: ArrayLike, row: ArrayLike) -> tuple[Floats, Floats]:
        latitude, longitude = self._plane.to_degrees(*self._forward(np.column_stack([column, row])).T)
        return longitude, latitude

    def to_pixels(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        column, row = self._back(np.column_stack(self._plane.to_xy(latitude, longitude))).T
        return column, row


def _spline(source: Floats, target: Floats) -> Any:
    from scipy.interpolate import RBFInterpolator

    if np.isfinite([source, target]).all() and np.linalg.matrix_rank(source - source.mean(axis=0)) == 2:
        u, v = ((source - source.mean(axis=0)) / source.std(axis=0)).T
        # A quadratic trend follows a swath's curve out to its edges, where the points spread enough to fix one.
        curved = np.linalg.matrix_rank(np.array([u**0, u, v, u * u, u * v, v * v]), tol=0.3) == 6
        if len(np.unique(source, axis=0)) == len(source):
            return RBFInterpolator(source, target, degree=2 if curved else 1)
    raise InputError("its ground control points do not fix its place: at least three, not in a line, are needed")


def middle_and_cell_size(reference: Georeference, shape: tuple[int, int]) -> tuple[Site, tuple[float, float]]:
    """The middle of a raster, and the height and width of a pixel there (m)."""
    longitude, latitude = reference.to_degrees(shape[1] / 2 + np.array([0, 0, 1]), shape[0] / 2 + np.array([0, 1, 0]))
    height, width = ellipsoid().inv(longitude[[0, 0]], latitude[[0, 0]], longitude[1:], latitude[1:])[2]
    if not (0 < height < np.inf and 0 < width < np.inf):
        raise InputError("its georeference does not put it on the Earth")
    middle = Site(round(float(latitude[0]), 6), round(float(wrap(longitude[0], 180)), 6))
    return middle, (float(height), float(width))
