"""Generated SAR scenes."""

import numpy as np
import rasterio
from pyproj import Geod
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

import echotrack as et

SENTINEL_NAME = "s1a-iw-grd-vv-20240213t120001-20240213t120026-052540-065a9f-001.tiff"


def swath(row, column, start=(4.0, 58.0)):
    """Longitude and latitude of a pixel's middle: 10 m steps along a great circle, and then at right angles to it."""
    earth, row, column = Geod(ellps="WGS84"), np.asarray(row, float), np.asarray(column, float)
    longitude, latitude, back = earth.fwd(*np.broadcast_arrays(*start, 192.0, 10 * row))
    return earth.fwd(longitude, latitude, back - 90, 10 * column)[:2]


def control_points(shape, **keywords):
    """A grid of 10 by 21, as in a Sentinel-1 file."""
    rows, columns = (axis.ravel() for axis in np.meshgrid(np.linspace(0, shape[0], 10), np.linspace(0, shape[1], 21)))
    places = zip(rows, columns, *swath(rows - 0.5, columns - 0.5, **keywords), strict=True)
    return {"gcps": [GroundControlPoint(*place) for place in places], "crs": "EPSG:4326"}


def write(path, values, **keywords):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, **({"dtype": values.dtype} | keywords)) as file:
        file.write(bands)
    return path


def write_sentinel(path, shape, ships, contrast_db=11.0, size=(3, 3), **keywords):
    """Sea of 4.4 looks that fades across the swath, a slanting border of zeros, and ships of `size` pixels."""
    random, (height, width) = np.random.default_rng(0), shape
    level = 10_000 * 10 ** (-0.6 * np.arange(width, dtype=np.float32) / width)
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, dtype="uint16", **control_points(shape), **keywords
    ) as file:
        for top in range(0, height, 256):
            rows = np.arange(top, min(top + 256, height))[:, None]
            power = random.standard_gamma(4.4, (len(rows), width), np.float32) / 4.4
            for row, column in ships:
                hull = abs(rows[:, 0] - row) <= size[0] // 2, slice(column - size[1] // 2, column + size[1] // 2 + 1)
                power[hull] += 10 ** (contrast_db / 10) / 4.4 * random.standard_gamma(4.4, power[hull].shape)
            amplitude = np.sqrt(power * level).round().astype(np.uint16)
            amplitude[np.arange(width) < 20 + rows / 50] = 0
            file.write(amplitude, 1, window=Window(0, top, width, len(rows)))
    return path


def misses(detections, ships):
    """The distance (m) over the Earth from each ship to each detection."""
    places = np.broadcast_arrays(*swath(*np.transpose(ships)[..., None]), detections.longitude, detections.latitude)
    return Geod(ellps="WGS84").inv(*places)[2]


def chip_counts(folder):
    """For each chip, the detections in its central half and the others, with no options."""
    counts = []
    for path in sorted(folder.glob("*.tif")):
        result = et.process(path, tracking=False)
        middle = (np.array(result.sweep.snapshots[0].shape) - 1) / 2
        central = (abs(result.detections[["y", "x"]] - middle) <= middle / 2).all(axis=1)
        counts.append((central.sum(), (~central).sum()))
    return np.transpose(counts)
