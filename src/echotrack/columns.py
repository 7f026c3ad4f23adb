"""The names of the columns of detection and track tables."""

from typing import Final

# Both tables.
TIME: Final = "time"  # s
TRACK: Final = "track"
X: Final = "x"  # m, east or right of boresight
Y: Final = "y"  # m, north or along boresight
Z: Final = "z"  # m, up
RANGE: Final = "range_m"  # slant
RANGE_RATE: Final = "range_rate_mps"  # positive away from the radar

# Detections.
AZIMUTH: Final = "azimuth_deg"  # clockwise from y
ELEVATION: Final = "elevation_deg"
SNR: Final = "snr_db"  # the strongest cell over the clutter around it
P_VALUE: Final = "p_value"  # of the strongest cell
CELLS: Final = "cells"  # the number of hits merged
SENSOR: Final = "sensor"
SENSOR_X: Final = "sensor_x"
SENSOR_Y: Final = "sensor_y"
LATITUDE: Final = "latitude"  # degrees, WGS 84
LONGITUDE: Final = "longitude"

# Tracks.
VX: Final = "vx"  # m/s
VY: Final = "vy"
VZ: Final = "vz"
EXISTENCE: Final = "existence"  # the probability that the object is real
MOVING: Final = "moving"

# Poses.
HEADING: Final = "heading_deg"  # clockwise from north

# Truth.
TARGET: Final = "target"


def sigma(column: str) -> str:
    """The column that holds the standard deviation of `column`."""
    return f"sigma_{column}"
