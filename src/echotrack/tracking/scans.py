"""Cut detections into scans."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from echotrack.aliases import Floats, Integers
from echotrack.errors import InputError
from echotrack.tracking.detections import Detections
from echotrack.tracking.state import LONGEST_GAP, Scans

MOST_DETECTIONS = 200_000  # in a scan
# Where each detection has its own time, a scan is this share of a period, so that no object is in it twice.
# It is no round number, so that round times do not fall on the boundaries.
WINDOW = math.e / 3
ENOUGH = 3000  # detections to find a period or a scale from


class Timing(NamedTuple):
    """How detections are grouped: by equal times if `window` is 0, or else in windows of that length (s)."""

    period: Floats  # of each sensor
    window: float

    @property
    def share(self) -> Floats:
        """How much of each sensor's look is in one scan."""
        return self.window / self.period if self.window else np.ones(len(self.period))


def distances_to_nearest(points: Floats, look: Integers, later: int, rows: Integers | slice = slice(None)) -> Floats:
    """From each of these rows' points to the nearest other in the look so many later, or infinity."""
    if not len(points):
        return np.empty(0)
    apart = 2 * float(np.ptp(points, axis=0).sum()) or 1.0
    tree = KDTree(np.column_stack([points, apart * look]), balanced_tree=False)
    asked = np.column_stack([points[rows], apart * (look[rows] + later)])
    return np.asarray(tree.query(asked, [1 if later else 2], distance_upper_bound=0.75 * apart)[0][:, 0])


def nearest_distances(points: Floats, look: Integers, later: int) -> Floats:
    """A sample of the finite ones of those distances."""
    rows = np.flatnonzero(np.isin(look + later, look))
    distances = distances_to_nearest(points, look, later, rows[:: 1 + len(rows) // ENOUGH])
    return np.asarray(distances[np.isfinite(distances)])


def scan_of_each(scans: Scans) -> Integers:
    """The scan that each detection is in."""
    return np.repeat(np.arange(len(scans.time)), np.diff(scans.first))


def look_of_each(scans: Scans) -> Integers:
    """Like `scan_of_each`, but counting each sensor's scans with detections in a row, with a gap between sensors."""
    sizes, order = np.diff(scans.first), np.argsort(scans.sensor, kind="stable")
    look = np.empty(len(sizes), np.int64)
    look[order] = np.cumsum(sizes[order] > 0)
    return np.repeat(look + scans.sensor, sizes)


def cut(
    detections: Detections, timing: Timing, origin: float | None = None, span: range | None = None
) -> tuple[Scans, Integers]:
    """The scans, and the row in `detections` of each of their detections.

    Windows are counted from `origin`, by default the first detection. `span` says which, if not just those in use.
    """
    if timing.window:
        time, sensor, scan = _windows(detections, timing, detections.arrival[0] if origin is None else origin, span)
    else:
        starts = np.ones(len(detections.time), bool)
        starts[1:] = (np.diff(detections.time) != 0) | (np.diff(detections.sensor) != 0)
        time, sensor, scan = detections.arrival[starts], detections.sensor[starts], np.cumsum(starts) - 1

    rows = np.flatnonzero(detections.found)
    sizes = np.bincount(scan[rows], minlength=len(time))
    if sizes.max(initial=0) > MOST_DETECTIONS:
        raise InputError(
            f"the scan at time {time[sizes.argmax()]:g} has {sizes.max():,} detections, and the most is "
            f"{MOST_DETECTIONS:,}: lower the pfa, or merge detections"
        )
    first, strip = np.concatenate([[0], np.cumsum(sizes)]), 1 + (2 * np.sqrt(sizes)).astype(np.int64)
    x, y = detections.position[:, 0], detections.position[:, :2][:, -1]
    if (np.diff(scan[rows]) < (np.diff(x[rows]) < 0)).any():  # Those of one time are mostly in order of x already.
        rows = rows[np.lexsort((x[rows], scan[rows]))]
    scan, index = scan[rows], np.arange(len(rows))
    strip_start = index - (index - first[scan]) % strip[scan]
    left, rows = x[rows[strip_start]], rows[np.lexsort((y[rows], strip_start))]

    position, lag = detections.position[rows], detections.time[rows] - time[scan]
    offset = np.nan_to_num(position - detections.place[rows], copy=False)
    range_rate, identity = detections.range_rate[rows], detections.identity[rows]
    return Scans(time, sensor, first, strip, position, offset, range_rate, lag, identity, left, y[rows]), rows


def backwards(scans: Scans) -> tuple[Scans, Integers]:
    """The same scans with time reversed, and the row in `scans` of each of their detections."""
    rows = np.argsort(-scan_of_each(scans), kind="stable")
    each = Scans._make([array[::-1].copy() for array in scans[:4]] + [array[rows] for array in scans[4:]])
    first = scans.first[-1] - each.first
    return each._replace(time=-each.time, first=first, range_rate=-each.range_rate, lag=-each.lag), rows


def _windows(
    detections: Detections, timing: Timing, origin: float, span: range | None
) -> tuple[Floats, Integers, Integers]:
    """Each scan's time and sensor, and each detection's scan. Empty windows count, unless they make a long gap."""
    window = np.floor((detections.arrival - origin) / timing.window).astype(np.int64)
    ends = [] if span is None else [span.start - 1, span.stop]
    marks = np.unique(np.concatenate([window, np.array(ends, np.int64)]))
    lengths = np.diff(marks, append=marks[-1] + 1)
    lengths[lengths * WINDOW > LONGEST_GAP + 1] = 1
    windows = np.repeat(marks - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    windows = windows[1:-1] if ends else windows
    sensors = len(timing.period)
    time = np.repeat(origin + (windows + 0.5) * timing.window, sensors)
    return (
        time,
        np.tile(np.arange(sensors), len(windows)),
        np.searchsorted(windows, window) * sensors + detections.sensor,
    )
