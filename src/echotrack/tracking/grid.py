"""Detections are often reported at the centres of cells. They then repeat exactly, which is not being precise."""

import math

import numpy as np

from echotrack.aliases import Floats
from echotrack.tracking.parameters import Parameters
from echotrack.tracking.scene import Scene

HEAPED = 30  # Heaps lie so many times further apart than the values within them.
WIDEST = 10  # steps, for a cell in height or angle


def least_noise(scene: Scene) -> Parameters:
    """For each sensor, the noise that rounding to its cells makes. It is 0 where there are no cells."""
    names = "sigma", "sigma_z", "sigma_azimuth_deg", "sigma_elevation_deg", "sigma_range_rate"
    cells = np.transpose([_cells(scene, s) for s in range(scene.sensors)])
    # Twice the variance of rounding: its error stays while an object is in a cell, and so does not average out.
    least = dict(zip(names, cells / math.sqrt(6), strict=True))
    # A limb's range rate is steady from scan to scan, and so looks precise, but it is not the body's.
    return least | {"sigma_range_rate": np.maximum(least["sigma_range_rate"], scene.scale.rate_spread)}


def _cells(scene: Scene, sensor: int) -> tuple[float, ...]:
    mine = scene.detections.take(scene.detections.sensor == sensor)
    if not len(mine.time):
        return (0.0,) * 5
    objects = int(np.diff(scene.scans.first)[scene.scans.sensor == sensor].max())
    x, y, z = np.pad(np.nan_to_num(mine.position - mine.place), ((0, 0), (0, 3 - mine.place.shape[1]))).T
    ground, step = np.hypot(x, y), scene.scale.near
    square = min(_cell(axis, objects) for axis in mine.position.T[:2])
    repeats = len(np.unique(x + 1j * y)) < 0.9 * len(x)  # Without them, heaps may be the steps of objects abreast.
    widest = WIDEST * step / max(float(np.median(ground)), step)
    return (
        min(max(square, _cell(np.hypot(ground, z), objects)), step) if repeats else 0.0,
        min(_cell(z, objects), WIDEST * step),
        math.degrees(min(_cell(np.arctan2(x, y), objects), widest)),
        math.degrees(min(_cell(np.arctan2(z, ground), objects), widest)),
        _cell(mine.range_rate, objects),
    )


def _cell(values: Floats, objects: int) -> float:
    """The least gap between the heaps in which these values lie, or 0 unless there are more heaps than objects."""
    values = np.sort(values[~np.isnan(values)])
    gaps = np.sort(np.diff(values)) + 1e-9 * np.abs(values).max(initial=0)
    gaps = gaps[len(gaps) // 5 : len(gaps) + 1 - objects]
    return float(gaps[1:][gaps[1:] > HEAPED * gaps[:-1]].max(initial=0))
