"""Conversions between a radar's view and the ground. x is east, y is north, azimuth is clockwise from y."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats

Real = TypeVar("Real", float, Floats)


def to_xy(distance: ArrayLike, azimuth: ArrayLike) -> tuple[Floats, Floats]:
    """x and y (m) from range over the ground (m) and azimuth (rad)."""
    return np.multiply(distance, np.sin(azimuth)), np.multiply(distance, np.cos(azimuth))


def to_polar(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """Range over the ground (m) and azimuth (rad, within ±π) from x and y (m)."""
    return np.hypot(x, y), np.arctan2(x, y)


def ground_range(slant_range: Floats, height: Floats | float) -> Floats:
    """Range over flat ground (m) to what is this far above or below the radar. An unknown height counts as none."""
    return np.asarray(np.sqrt(np.maximum(slant_range**2 - np.nan_to_num(height) ** 2, 0)))


def to_xyz(slant_range: Floats, azimuth_deg: Floats, elevation_deg: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """A table's columns as x, y and z (m) from the radar. Where z is NaN it comes from the elevation."""
    z = np.where(np.isnan(z), slant_range * np.sin(np.radians(elevation_deg)), z)
    return *to_xy(ground_range(slant_range, z), np.radians(azimuth_deg)), z


def wrap(value: Real, limit: float = np.pi) -> Real:
    """The same angle within ±π or, for anything else that repeats, its alias within ±`limit`."""
    return value - 2 * limit * np.rint(value * (0.5 / limit))  # type: ignore[no-any-return]
