"""Spokes drawn as a plan view."""

from functools import lru_cache

import numpy as np

from echotrack.aliases import Array, Floats, Integers
from echotrack.geometry import to_polar, to_xy, wrap

Extent = tuple[float, float, float, float]  # left, right, bottom, top

_COMPASS = 4096  # directions that a pixel's azimuth is rounded to


def to_plan(power: Array, azimuths: Floats, near: float, far: float, side: int) -> tuple[Array, Extent]:
    """Power shaped (azimuths, ranges) as a picture with north up, and its edges. Azimuths are in degrees."""
    ranges = power.shape[1]
    side = min(side, max(2 * ranges, 256))
    cell_at, pixel_of, extent = _layout(tuple(azimuths), near, far, ranges, side)
    picture = np.append(power, np.float32(np.nan))[cell_at]
    # Near the centre there are many cells to a pixel, and the strongest must show.
    flat = picture.ravel()
    stronger = np.flatnonzero(power.ravel() > flat[pixel_of])
    np.fmax.at(flat, pixel_of[stronger], power.ravel()[stronger])
    return picture, extent


@lru_cache(maxsize=1)
def _layout(
    azimuths: tuple[float, ...], near: float, far: float, ranges: int, side: int
) -> tuple[Integers, Integers, Extent]:
    """The cell under each pixel (−1 for none), the pixel over each cell, and the picture's edges."""
    angles = np.radians(azimuths)
    compass = np.linspace(0, 2 * np.pi, _COMPASS, endpoint=False)
    spoke_at = _nearest_spokes(angles, compass)
    corners_x, corners_y = to_xy([[max(near, 0)], [far]], np.append(compass[spoke_at >= 0], angles))
    left, bottom, top = corners_x.min(), corners_y.min(), corners_y.max()
    pixel = max(np.ptp(corners_x), top - bottom) / side or 1.0
    height, width = (max(round(length / pixel), 1) for length in (top - bottom, np.ptp(corners_x)))

    distance, angle = to_polar(
        left + (np.arange(width) + 0.5) * pixel, top - (np.arange(height)[:, None] + 0.5) * pixel
    )
    depth = (far - near) / ranges or 1.0
    spoke = spoke_at[np.rint(angle * (_COMPASS / (2 * np.pi))).astype(np.intp)]
    gate = np.floor((distance - near) / depth).astype(np.intp)
    cell_at = np.where((spoke >= 0) & (gate >= 0) & (gate < ranges), spoke * ranges + gate, -1)

    x, y = to_xy(near + (np.arange(ranges) + 0.5) * depth, angles[:, None])
    row, column = ((top - y) / pixel).astype(np.intp), ((x - left) / pixel).astype(np.intp)
    pixel_of = row.clip(0, height - 1) * width + column.clip(0, width - 1)
    return (
        cell_at,
        pixel_of.ravel(),
        (float(left), float(left + width * pixel), float(top - height * pixel), float(top)),
    )


def _nearest_spokes(angles: Floats, directions: Floats) -> Integers:
    """For each direction, the nearest spoke, or −1 where the antenna did not look."""
    order = np.argsort(angles % (2 * np.pi))
    after = np.searchsorted(angles[order] % (2 * np.pi), directions)
    either = order[np.array([after - 1, after % len(order)])]
    gaps = np.abs(wrap(angles[either] - directions))
    spacing = np.median(np.abs(np.diff(angles))) if len(angles) > 1 else np.radians(1)
    return np.where(gaps.min(axis=0) <= spacing, np.choose(gaps.argmin(axis=0), either), -1)
