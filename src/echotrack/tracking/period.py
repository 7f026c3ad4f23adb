"""Find how often each sensor looks: at every time that it reports, or once in each turn of its antenna."""

import math

import numpy as np
from scipy.spatial import KDTree

from echotrack.aliases import Flags, Floats, Integers
from echotrack.geometry import wrap
from echotrack.tracking.detections import Detections
from echotrack.tracking.scans import ENOUGH, WINDOW, Timing, nearest_distances

NEIGHBOURS = 8
SAME_LAG = 0.031  # Lags that differ by less than this share are the same.
SAME_RATE = 0.1  # and rates of turn by less than this
SEVERAL = 1.6  # A period of more gaps between times than this holds several times.
STEPS, STRAIGHT = 3, 0.75  # So many steps on a smooth path lead further than this share of their length.


def find_timing(detections: Detections, sensors: int, given: Floats | None) -> Timing | None:
    """None if no sensor has looked twice."""
    gaps, turns = np.full((2, sensors), np.nan)
    for s in range(sensors):
        mine = np.flatnonzero(detections.sensor == s)
        steps = np.diff(np.sort(detections.time[mine]))
        if steps.any():
            short, gaps[s] = np.quantile(steps[steps > 0], [0.25, 0.5], method="lower")
            turn = _turn(detections.take(mine[:ENOUGH])) if given is None else given[s]
            turns[s] = turn if turn > SEVERAL * (short if given is None else gaps[s]) else np.nan
    if np.isnan(gaps).all():
        return None
    periods = np.asarray(np.where(np.isnan(turns), gaps, turns), np.float64)
    periods = given if given is not None else np.nan_to_num(periods, nan=np.nanmax(periods))
    return Timing(periods, 0.0 if np.isnan(turns).all() else WINDOW * periods.min())


def _turn(detections: Detections) -> float:
    """The time until an object is seen again, or 0 if nothing says that this is later than the next time."""
    found = detections.take(detections.found)
    time, points = found.time, found.position[:, :2]
    if len(time) <= STEPS + 1 or not np.ptp(points, axis=0).any():
        return 0.0
    distances = nearest_distances(points, np.unique(time, return_inverse=True)[1], 1)
    if not len(distances) or np.median(distances) <= 0.1 * math.sqrt(points.var(axis=0).sum()):
        return 0.0  # Each time shows the same scene again, so it is a scan already.
    near = KDTree(points).query(points, min(NEIGHBOURS, 2 + len(time) // 30))[1]
    lags = np.diff(np.sort(time[near], axis=1), axis=1)
    if not (turn := _common_lag(lags[lags > 0])):
        return _turn_of_beam(found)

    # What comes round may be an object and not the antenna. Then it is seen on its way, step by step.
    returns = (np.abs(lags / turn - 1) <= SAME_LAG).sum(axis=1)
    paths = _paths(found, np.flatnonzero(returns >= returns[returns > 0].mean()), turn / 2)
    steps = np.diff(time[paths], axis=0)
    steady = steps.max(axis=0) < np.minimum(3.5 * steps.min(axis=0), turn / 2)
    # A beam that runs along a shore draws smooth paths too, but at the antenna's own rate.
    angle, phase = wrap(np.diff(_azimuth(found)[paths], axis=0)).sum(axis=0), 2 * math.pi * steps.sum(axis=0) / turn
    swept = np.abs(np.abs(angle) - phase) < SAME_RATE * phase
    return float(np.quantile(steps, 0.3)) if (steady & _straight(points[paths])).mean() > 0.5 > swept.mean() else turn


def _common_lag(lags: Floats) -> float:
    """The shortest that is common among these, or 0."""
    lags = np.sort(lags)
    low, high = np.searchsorted(lags, lags / (1 + SAME_LAG)), np.searchsorted(lags, lags * (1 + SAME_LAG))
    common = high - low >= max(0.15 * len(lags), 8)
    if not common.any():
        return 0.0
    votes = (high - low) * np.sqrt(lags)  # Extended objects give many very short lags, which the root holds back.
    shortest = lags[np.argmax(votes >= 0.45 * votes[common].max())]
    best = np.argmax(np.where(lags < 1.3 * shortest, high - low, 0))
    return float(np.median(lags[low[best] : high[best]]))


def _turn_of_beam(found: Detections) -> float:
    """From how azimuth advances with time, or 0 if it does not. This needs no second turn, and no objects."""
    in_turn = np.arange(len(found.time) - STEPS) + np.arange(STEPS + 1)[:, None]
    if _straight(found.position[in_turn, :2]).mean() > 0.75:
        return 0.0  # The azimuth of one moving object advances too.
    steps, advances = np.diff(found.time), np.diff(_azimuth(found))
    for direction in 1, -1:
        angles = direction * advances % (2 * math.pi)
        rate = np.median(angles[steps > 0] / steps[steps > 0])
        errors = np.abs(wrap(angles - rate * steps))
        if errors.sum() < 2 * SAME_RATE * np.minimum(rate * steps, 1).sum():
            return float(2 * math.pi / rate)
    return 0.0


def _paths(found: Detections, starts: Integers, longest: float) -> Integers:
    """Rows (STEPS + 1, starts), each the nearest in place and time among the few that follow the one before."""
    rows, points = np.arange(len(found.time)), found.position[:, :2]
    later = np.minimum(rows[:, None] + np.arange(1, 3 * NEIGHBOURS), rows[-1])
    lags, distances = found.time[later] - found.time[:, None], np.linalg.norm(points[later] - points[:, None], axis=2)
    successor = later[rows, np.where((lags > 0) & (lags < longest), lags * distances, np.inf).argmin(axis=1)]
    paths = [starts]
    for _ in range(STEPS):
        paths.append(successor[paths[-1]])
    return np.array(paths)


def _straight(paths: Floats) -> Flags:
    """For points shaped (STEPS + 1, paths, axes)."""
    length = np.linalg.norm(np.diff(paths, axis=0), axis=2).sum(axis=0)
    return np.asarray(np.linalg.norm(paths[-1] - paths[0], axis=1) > STRAIGHT * length)


def _azimuth(found: Detections) -> Floats:
    sight = (found.position - found.place)[:, :2]
    return np.asarray(np.arctan2(sight[:, 0], sight[:, -1]))
