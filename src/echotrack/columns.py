"""The columns of detection and track tables."""

from typing import TYPE_CHECKING, Any, Final

if TYPE_CHECKING:
    from pandas import DataFrame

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
DOPPLER_CELL: Final = "doppler_cell"  # in place of range rate, where its unit is unknown
ROW: Final = "row"  # in a raster
COLUMN: Final = "column"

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


def extent(column: str) -> str:
    """The column that holds a detection's size along `column`."""
    return f"extent_{column}"


def sensors_without_site(detections: "DataFrame") -> list[Any]:
    """Of several sensors that give ranges, those whose place is not given. Each counts x and y from itself."""
    if SENSOR not in detections or RANGE not in detections or detections[SENSOR].nunique() < 2:
        return []
    sited = detections.reindex(columns=[SENSOR_X, SENSOR_Y]).notna().all(axis=1)
    sensors = detections[SENSOR].drop_duplicates()
    return list(sensors[~sensors.isin(detections.loc[sited, SENSOR])])
