"""Conversions between a radar's view and the ground. x is east, y is north, azimuth is clockwise from y."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def to_xy(ground_range: ArrayLike, azimuth: ArrayLike) -> tuple[Floats, Floats]:
    """x and y (m) from range over the ground (m) and azimuth (rad)."""
    return np.multiply(ground_range, np.sin(azimuth)), np.multiply(ground_range, np.cos(azimuth))


def to_polar(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """Range over the ground (m) and azimuth (rad, within ±π) from x and y (m)."""
    return np.hypot(x, y), np.arctan2(x, y)


def wrap_angle(angle: ArrayLike) -> Floats:
    """The same angle (rad) within ±π."""
    return np.asarray(np.subtract(angle, 2 * np.pi * np.round(np.divide(angle, 2 * np.pi))))
