"""Detections as arrays."""

from typing import NamedTuple

import numpy as np

from echotrack.aliases import Flags, Floats, Integers


class Detections(NamedTuple):
    """Arrays with a row for each detection or empty scan, in order of arrival."""

    serial: Integers  # counts the rows since the start
    time: Floats
    arrival: Floats  # the same, unless it came late
    sensor: Integers
    position: Floats  # (rows, axes): NaN for an empty scan
    place: Floats  # (rows, axes): the sensor's
    place_velocity: Floats
    range_rate: Floats  # as a still sensor would see it
    rate_extent: Floats  # the span of its echo in range rate
    strength: Floats
    identity: Integers
    # What the tracker has made of it so far.
    unclaimed: Floats  # the probability that it is clutter or a new object
    clutter: Floats
    track: Integers  # the number of the track whose echo it is, or 0

    def take(self, rows: Integers | Flags | slice) -> "Detections":
        return Detections._make(array[rows] for array in self)

    def followed_by(self, later: "Detections") -> "Detections":
        return Detections._make(map(np.concatenate, zip(self, later, strict=True)))

    @property
    def usual_rate_extent(self) -> float:
        """That of the wider echoes (m/s), or 0."""
        extents = self.rate_extent[self.rate_extent > 0]
        return float(np.quantile(extents, 0.75)) if len(extents) else 0.0

    @property
    def found(self) -> Flags:
        return np.asarray(~np.isnan(self.position[:, 0]))
