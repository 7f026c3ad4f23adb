"""Latitude and longitude (WGS 84), and the plane about a site on which ground range and azimuth are true."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Floats
from echotrack.errors import InputError, needs_extra
from echotrack.geometry import to_polar, to_xy

EARTH_RADIUS = 6_371_000.0  # m


def ellipsoid() -> Any:
    """pyproj's geodesics on WGS 84."""
    with needs_extra("geo", "Working with latitude and longitude"):
        from pyproj import Geod
    return Geod(ellps="WGS84")


def range_at_sea_level(slant_range: Floats, altitude: Floats, site_altitude: Floats) -> Floats:
    """The distance (m) at sea level from a radar to what it sees. It is 0 for a range shorter than the height."""
    level = np.maximum(slant_range**2 - (altitude - site_altitude) ** 2, 0)
    radii = (EARTH_RADIUS + altitude) * (EARTH_RADIUS + site_altitude)
    return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.sqrt(level / radii) / 2))


@dataclass(frozen=True)
class Site:
    """The place where x and y are zero, in degrees and metres."""

    latitude: float
    longitude: float
    altitude: float = 0.0

    @classmethod
    def given(cls, values: tuple[float, ...]) -> Self:
        """From the `site` setting."""
        limits = (90, 360, 10_000)
        if len(values) not in (2, 3) or not all(abs(v) <= limit for v, limit in zip(values, limits, strict=False)):
            raise InputError(
                f"a site is latitude,longitude in degrees, then its altitude in m if known, not {tuple(values)}"
            )
        ellipsoid()  # A missing extra is better reported before the work than after it.
        return cls(*values)

    def to_xy(self, latitude: ArrayLike, longitude: ArrayLike) -> tuple[Floats, Floats]:
        """x and y (m) of points on the Earth."""
        azimuth, _, distance = ellipsoid().inv(*np.broadcast_arrays(self.longitude, self.latitude, longitude, latitude))
        return to_xy(distance, np.radians(azimuth))

    def to_degrees(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Latitude and longitude of points on the plane."""
        distance, azimuth = to_polar(x, y)
        longitude, latitude, _ = ellipsoid().fwd(
            *np.broadcast_arrays(self.longitude, self.latitude, np.degrees(azimuth), distance)
        )
        return latitude, longitude
