"""The Poisson multi-Bernoulli filter (Williams, 2015): its scan step, and the arrays that it works in."""

import math
from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from echotrack.aliases import Floats, Integers
from echotrack.compiled import arithmetic, inlined
from echotrack.errors import InputError
from echotrack.estimation.memory import borrowed
from echotrack.tracking import association, bookkeeping, stages
from echotrack.tracking.gating import exclude, gate, total_existence
from echotrack.tracking.state import (
    CONFIRMED,
    GNN,
    JPDA,
    LONGEST_GAP,
    NONE,
    Axes,
    Context,
    History,
    Model,
    Pairs,
    Scans,
    Sensor,
    Tracks,
    Verdicts,
    with_room,
)

MOST_PAIRS = 5_000_000  # in a scan
SENSOR_FIELDS = len(Sensor._fields)


class CrowdedError(InputError):
    """More tracks and detections may belong together than a scan may hold."""


class Run(NamedTuple):
    """What the filter made of some scans."""

    log_likelihood: float
    expected: Floats  # the number of unclaimed detections that the model expects of each sensor
    verdicts: Verdicts
    history: History


class Filter:
    """The tracks so far. A track's serial is the index of its first detection, or as `run` says."""

    def __init__(self, axes: int, sensors: int, most_pairs: int = MOST_PAIRS) -> None:
        self.axes, self.most_pairs = axes, most_pairs
        self.tracks, self.pairs = Tracks.empty(axes, sensors), Pairs.empty()
        self.restart()

    def restart(self) -> None:
        self.count, self.clock, self.unseen = 0, -math.inf, np.ones(self.tracks.in_view.shape[1])

    def add_sensors(self, sensors: int) -> None:
        """Make room for this many sensors in all."""
        more = sensors - len(self.unseen)
        self.unseen = np.pad(self.unseen, (0, more), constant_values=1)
        self.tracks = self.tracks._replace(
            in_view=np.pad(self.tracks.in_view, ((0, 0), (0, more)), constant_values=0.5)
        )

    def run(self, scans: Scans, context: Context, model: Model, sensors: Floats, least: float = math.inf) -> Run:
        """Take in more scans, recording the tracks whose existence is at least `least`.

        `sensors` has a `Sensor` in each row. Tracks from earlier runs get the serials after the detections'.
        """
        size = len(scans.lag)
        self.tracks.serial[: self.count], self.tracks.row[: self.count] = size + np.arange(self.count), NONE
        verdicts = Verdicts._make([*np.zeros((5, size)), np.empty(size, np.int64)])
        history, expected = History.empty(self.axes), np.zeros(len(sensors))
        scan, rows, log_likelihood, pairs_fit = 0, 0, 0.0, True
        while scan < len(scans.time):
            needed = self.count + int(scans.first[scan + 1] - scans.first[scan]) + 1
            self.tracks = with_room(self.tracks, self.count, needed)
            history = with_room(history, rows, max(rows + needed, size if least < 1 else 0))
            if not pairs_fit and len(self.pairs.weight) >= self.most_pairs:
                raise CrowdedError(
                    f"more than {self.most_pairs:,} pairs of track and detection lie within the gates at time "
                    f"{scans.time[scan]:g}: merge detections, lower the pfa, or give a smaller sigma or birth_speed"
                )
            if not pairs_fit:
                self.pairs = with_room(self.pairs, 0, min(2 * len(self.pairs.weight) + needed, self.most_pairs))
            scan, self.count, self.clock, rows, gain, pairs_fit = _run(
                (0,) * self.axes, self.tracks, self.count, self.clock, self.unseen, scans, context, scan,
                model, sensors, self.pairs, verdicts, expected, history, rows, least,
            )  # fmt: skip
            log_likelihood += gain
        log_likelihood += float(np.log(verdicts.total).sum() - expected.sum())
        return Run(log_likelihood, expected, verdicts, History._make(array[:rows] for array in history))


@arithmetic
def _run(
    axes: Axes,
    tracks: Tracks,
    count: int,
    clock: float,
    unseen: Floats,
    scans: Scans,
    context: Context,
    start: int,
    model: Model,
    sensors: Floats,
    pairs: Pairs,
    verdicts: Verdicts,
    expected: Floats,
    history: History,
    rows: int,
    least: float,
) -> tuple[int, int, float, int, float, bool]:
    """Step through the scans from `start` until they end or an array is full, and say how far that got."""
    tracks, scans, context, pairs, verdicts, history = borrowed((tracks, scans, context, pairs, verdicts, history))
    all_first, all_miss = np.empty(len(tracks.row) + 1, np.int64), np.empty(len(tracks.row))
    log_sum = 0.0
    for scan in range(start, len(scans.time)):
        most = count + scans.first[scan + 1] - scans.first[scan]
        if most > len(tracks.row) or rows + most > len(history.scan):
            return scan, count, clock, rows, log_sum, True
        s, dt, clock = scans.sensor[scan], scans.time[scan] - clock, max(clock, scans.time[scan])
        if dt > LONGEST_GAP * model.period:
            count, unseen[:] = 0, 1.0
        sensor = Sensor(*to_fixed_tuple(sensors[s], SENSOR_FIELDS))  # type: ignore[call-arg]
        first, miss = all_first[: count + 1], all_miss[:count]

        stages.predict(axes, tracks, count, max(dt, 0.0), model)
        if not gate(axes, tracks, count, scans, context, scan, sensor, model, pairs, first, miss):
            return scan, count, clock, rows, log_sum, False
        expected[s] += stages.expect_newcomers(scans, context, scan, sensor, model, unseen[s], verdicts)
        if sensor.exclusion > 0:
            exclude(tracks, count, s, pairs, first, verdicts)
        log_sum += _associate(tracks, scans, scan, model, pairs, first, miss, verdicts)
        stages.update(axes, tracks, count, scans, context, scan, sensor, model, pairs, first, miss)
        count = stages.give_birth(axes, tracks, count, scans, context, scan, sensor, model, unseen[s], verdicts)
        rows = bookkeeping.record(axes, tracks, count, scan, model, pairs, first, verdicts, history, rows, least)
        count = bookkeeping.prune(axes, tracks, count, model)
        unseen[s] *= 1 - sensor.pd
    return len(scans.time), count, clock, rows, log_sum, True


@inlined
def _associate(
    tracks: Tracks,
    scans: Scans,
    scan: int,
    model: Model,
    pairs: Pairs,
    first: Integers,
    miss: Floats,
    verdicts: Verdicts,
) -> float:
    """GNN keeps one detection for each track. JPDA lets the confirmed tracks compete as if they surely existed."""
    if model.association == GNN:
        start, stop = scans.first[scan], scans.first[scan + 1]
        association.keep_best_assignment(pairs, first, miss, verdicts.unclaimed, start, stop)
    bids = miss
    if model.association == JPDA:
        bids = np.empty(len(miss))
        for i in range(len(miss)):
            absent = 1 - total_existence(tracks.existence, i)
            bids[i] = miss[i] - absent if 1 - absent > CONFIRMED else miss[i]
    association.propagate_beliefs(pairs, first, bids, verdicts.unclaimed, verdicts.total)
    return association.conclude(pairs, first, miss, verdicts.unclaimed, verdicts.total)
