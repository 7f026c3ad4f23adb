"""Find how often each sensor looks, and cut detections into scans."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from echotrack.aliases import Flags, Floats, Integers
from echotrack.errors import InputError
from echotrack.geometry import wrap
from echotrack.tracking.detections import Detections
from echotrack.tracking.state import LONGEST_GAP, Scans

MOST_DETECTIONS = 200_000  # in a scan
# Where each detection has its own time, a scan is this share of a period, so that no object is in it twice.
# It is no round number, so that round times do not fall on the boundaries.
WINDOW = math.e / 3
NEIGHBOURS = 8
SAME_LAG = 0.031  # Lags that differ by less than this share are the same.
SEVERAL = 1.6  # A period of more gaps between times than this holds several times.
STRAIGHT = 0.75  # Three steps on a smooth path lead further than this share of their length.
ENOUGH = 3000  # detections to find a period or a scale from


class Timing(NamedTuple):
    """How detections are grouped: by equal times if `window` is 0, or else in windows of that length (s)."""

    period: Floats  # of each sensor
    window: float

    @property
    def share(self) -> Floats:
        """How much of each sensor's look is in one scan."""
        return self.window / self.period if self.window else np.ones(len(self.period))


def find_timing(detections: Detections, sensors: int, given: Floats | None) -> Timing | None:
    """None if no sensor has looked twice."""
    gaps, periods = np.full((2, sensors), np.nan)
    for s in range(sensors):
        mine = np.flatnonzero(detections.sensor == s)
        steps = np.diff(np.sort(detections.time[mine]))
        if steps.any():
            gaps[s] = np.quantile(steps[steps > 0], 0.5, method="lower")
            periods[s] = given[s] if given is not None else _period(detections.take(mine[:ENOUGH]), gaps[s])
    if np.isnan(gaps).all():
        return None
    periods = given if given is not None else np.nan_to_num(periods, nan=np.nanmax(periods))
    return Timing(periods, WINDOW * periods.min() if (periods > SEVERAL * gaps).any() else 0.0)


def _period(detections: Detections, gap: float) -> float:
    """The time from one look at an object to the next, given the usual `gap` between times."""
    found = detections.take(detections.found)
    time, points = found.time, found.position[:, :2]
    if len(time) <= NEIGHBOURS or not np.ptp(points, axis=0).any():
        return gap
    distances = nearest_distances(points, np.unique(time, return_inverse=True)[1], 1)
    if not len(distances) or np.median(distances) <= 0.1 * math.sqrt(points.var(axis=0).sum()):
        return gap  # Each time shows the same scene again, so it is a scan already.
    near = KDTree(points).query(points, min(NEIGHBOURS, 2 + len(time) // 30))[1]
    lags = np.diff(np.sort(time[near], axis=1), axis=1)
    period = _common_lag(lags[lags > 0])
    if period > SEVERAL * gap:
        # What comes round may be an object and not the antenna. Then it is seen on its way, step by step.
        returns = (np.abs(lags / period - 1) <= SAME_LAG).sum(axis=1)
        period = _step_on_path(found, returns >= returns[returns > 0].mean(), period) or period
    return period if period > SEVERAL * gap else gap


def _common_lag(lags: Floats) -> float:
    """The shortest that is common among these, or 0."""
    lags = np.sort(lags)
    low, high = np.searchsorted(lags, lags / (1 + SAME_LAG)), np.searchsorted(lags, lags * (1 + SAME_LAG))
    # Extended objects give many very short lags, which the square root holds back.
    votes = np.where(high - low >= max(0.15 * len(lags), 8), (high - low) * np.sqrt(lags), 0)
    if not votes.any():
        return 0.0
    shortest = lags[np.argmax(votes >= 0.45 * votes.max())]
    best = np.argmax(np.where(lags < 1.3 * shortest, high - low, 0))
    return float(np.median(lags[low[best] : high[best]]))


def _step_on_path(found: Detections, returning: Flags, turn: float) -> float | None:
    """The time between detections along a smooth path, if most of those `returning` after a `turn` are on one."""
    time, points, rows = found.time, found.position[:, :2], np.arange(len(found.time))
    later = np.minimum(rows[:, None] + np.arange(1, 3 * NEIGHBOURS), rows[-1])
    lags, distances = time[later] - time[:, None], np.linalg.norm(points[later] - points[:, None], axis=2)
    successor = later[rows, np.where((lags > 0) & (lags < turn / 2), lags * distances, np.inf).argmin(axis=1)]
    path = [rows[returning]]
    for _ in range(3):
        path.append(successor[path[-1]])
    steps, moves = np.diff(time[path], axis=0), np.diff(points[path], axis=0)
    straight = np.linalg.norm(moves.sum(axis=0), axis=1) > STRAIGHT * np.linalg.norm(moves, axis=2).sum(axis=0)
    steady = steps.max(axis=0) < np.minimum(3.5 * steps.min(axis=0), turn / 2)
    # A beam that runs along a shore draws such a path too, at the antenna's own rate.
    sight = (found.position - found.place)[:, :2]
    azimuth, phase = np.arctan2(sight[:, 0], sight[:, -1]), 2 * math.pi * steps.sum(axis=0) / turn
    swept = np.abs(np.abs(wrap(np.diff(azimuth[path], axis=0)).sum(axis=0)) - phase) < 0.1 * phase
    return float(np.quantile(steps, 0.3)) if (straight & steady).mean() > 0.5 > swept.mean() else None


def nearest_distances(points: Floats, look: Integers, later: int) -> Floats:
    """From each point to the nearest other in the look so many later, where there is one."""
    if not len(points):
        return np.empty(0)
    apart = 2 * float(np.ptp(points, axis=0).sum()) or 1.0
    tree = KDTree(np.column_stack([points, apart * look]), balanced_tree=False)
    asked = np.column_stack([points, apart * (look + later)])[np.isin(look + later, look)]
    asked = asked[:: 1 + len(asked) // ENOUGH]
    distances: Floats = tree.query(asked, [1 if later else 2], distance_upper_bound=0.75 * apart)[0]
    return distances[np.isfinite(distances)]


def scan_of_each(scans: Scans) -> Integers:
    """The scan that each detection is in."""
    return np.repeat(np.arange(len(scans.time)), np.diff(scans.first))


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
