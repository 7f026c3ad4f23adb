"""Tracking as detections arrive, learning from the recent past."""

import math
from typing import Any

import numpy as np
import pandas as pd

from echotrack import columns as c
from echotrack.aliases import Array, Integers
from echotrack.errors import InputError
from echotrack.tracking import doubt, output
from echotrack.tracking.detections import Detections
from echotrack.tracking.filter import Filter, Run
from echotrack.tracking.learning import EXCERPT_PERIODS, learn
from echotrack.tracking.parameters import MAIN, Parameters, as_settings, given_parameters, starting_parameters
from echotrack.tracking.period import find_timing
from echotrack.tracking.reader import Reader
from echotrack.tracking.scans import Timing, cut
from echotrack.tracking.scene import Scene
from echotrack.tracking.schedule import Schedule
from echotrack.tracking.smoothing import advance
from echotrack.tracking.state import CONFIRMED, STEADY, History

MEMORY = 3000  # detections, or EXCERPT_PERIODS periods if those hold more
SOON = 10  # scans
WARY = np.array([1.0, 3.0])  # on each mode's process noise: the memory has seldom held the sharpest turn to come

Labels = list[tuple[Integers, Integers]]  # serials of detections, and their tracks' numbers


class Stream:
    """The causal tracker. What it gives does not depend on how the detections are portioned."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.options = reader, reader.options
        self.learnt: dict[str, Any] = {}
        self.memory: Detections | None = None
        self.scene: Scene | None = None
        self.parameters: Parameters = {}
        self.filter = Filter(len(reader.axes), 1)
        self.numbers = np.zeros(0, np.int64)  # of the filter's tracks: 0 until they are reported
        self.last_number = 0
        self.fast = 0.0  # the speed of the faster objects
        self.done = 0  # the serial of the first detection that the filter has not had
        self.schedule = Schedule()
        self.evidence = 0.0  # for the parameters, against clutter alone
        self.origin, self.windows = 0.0, 0  # Windows are counted from the origin.

    def step(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of the scans that this table completes."""
        detections = self.reader.read(table)[0]
        if len(self.reader.sensors) > 1 and c.RANGE in table.columns and c.SENSOR_X not in table.columns:
            raise InputError("radars whose sites are unknown cannot be fused: add sensor_x and sensor_y, or track each")
        return output.as_table(self.feed(detections)[0], self.reader)

    def feed(self, detections: Detections) -> tuple[list[output.Columns], Labels]:
        """The rows of the scans that these detections complete, and the tracks of those scans' detections."""
        if (
            self.memory is not None
            and self.memory.serial[:1].any()
            and (detections.time < self.memory.arrival[0]).any()
        ):
            raise InputError(
                f"the scan at time {detections.time.min():g} comes too late: "
                f"the tracker remembers nothing before {self.memory.arrival[0]:g}"
            )
        parts: list[output.Columns] = []
        labels: Labels = []
        while len(detections.time):
            stop, due = self._next_portion(detections)
            self._remember(detections.take(slice(stop)))
            if due:
                self._reconsider()
            self._advance(parts, labels)
            detections = detections.take(slice(stop, None))
        return parts, labels

    def finish(self) -> Labels:
        """The tracks of the detections in the last, unfinished window."""
        labels: Labels = []
        self._advance([], labels, unfinished=1)
        return labels

    def _next_portion(self, detections: Detections) -> tuple[int, bool]:
        """How many of these to take at once, and whether they are the moment at which to reconsider the parameters."""
        first = int(np.searchsorted(detections.serial, self.schedule.next_check))
        if self.scene and (newcomers := np.flatnonzero(detections.sensor[:first] >= self.scene.sensors)).size:
            first = int(newcomers[0])
        if first == len(detections.time):
            return first, False
        moment = detections.arrival[first]
        if detections.arrival[0] < moment:
            return int(np.searchsorted(detections.arrival, moment)), False
        return int(np.searchsorted(detections.arrival, moment, "right")), True

    def _remember(self, detections: Detections) -> None:
        memory = self.memory.followed_by(detections) if self.memory is not None else detections
        oldest = len(memory.time) - MEMORY
        if self.scene and oldest > 0:
            since = min(memory.arrival[oldest], memory.arrival[-1] - EXCERPT_PERIODS * self.scene.timing.period.max())
            memory = memory.take(slice(min(np.searchsorted(memory.arrival, since), self.done - memory.serial[0]), None))
        self.memory = memory

    def _reconsider(self) -> None:
        """Learn again if it is time to, if a new sensor has reported, or if too much goes unexplained."""
        memory = self.memory
        assert memory is not None
        sensors = max(int(memory.sensor.max()) + 1, len(self.filter.unseen))
        due = self.scene is None or sensors > self.scene.sensors or self.schedule.is_due(memory, self.done)
        if due and (self.scene or (memory.arrival[0] < memory.arrival[-1] and memory.found.any())):
            given = given_parameters(self.options, self.reader, sensors)
            timing = find_timing(memory, sensors, given.get("period"))
            if timing is None and self.scene:
                timing = Timing(np.resize(self.scene.timing.period, sensors), self.scene.timing.window)
            if timing:
                self._learn(memory, Scene(memory, timing, self.options, given.get("clutter_patchiness")), given)

    def _learn(self, memory: Detections, scene: Scene, given: Parameters) -> None:
        """Take on a new scene of the memory. While that reaches back to the start, go through it again."""
        before, young, known = self.scene, memory.serial[0] == 0, all(name in given for name in MAIN)
        guessing = known and self.schedule.can_wait(memory, scene)
        self._change_scene(memory, scene)
        if guessing:
            self.parameters = starting_parameters(given, scene.timing, scene.scale, scene.density)
        else:
            settled = before is not None and before.sensors == scene.sensors and not young and not known
            self.parameters = learn(memory, scene, given, self.parameters if settled else None)

        if young and not (guessing and before):
            scene.settle(self.parameters)
            memory.unclaimed[scene.rows] = scene.detections.unclaimed
            memory.clutter[scene.rows] = scene.detections.clutter
            self._replay(memory.take(slice(self.done)))
        elif not guessing:
            scene.survey(self.parameters["clutter_patchiness"])
        self._adopt(scene, given, wary=not young and "process_noise" not in given)

        self.evidence = doubt.evidence(scene, self.parameters) if young and not known else math.inf
        doubting = not known and (self.evidence < doubt.BY_CHANCE or not self.last_number)
        self.schedule.plan(memory, scene, known, guessing, doubting)

    def _adopt(self, scene: Scene, given: Parameters, wary: bool) -> None:
        """Filter and report with the new parameters from here on."""
        process_noise = self.parameters["process_noise"] * (WARY if wary else 1)
        self.model = scene.model(self.parameters | {"process_noise": process_noise})
        self.learnt = as_settings(self.parameters, given)
        tracks, alive = self.filter.tracks, self.filter.count
        self.fast = output.fast_speed(tracks.mean[:alive, 0][tracks.existence[:alive, STEADY] > CONFIRMED])

    def _change_scene(self, memory: Detections, scene: Scene) -> None:
        """The new scene's windows start where the filter has got to."""
        window = self.scene.timing.window if self.scene else 0.0
        self.origin = self.origin + self.windows * window if window else memory.arrival[self.done - memory.serial[0]]
        self.scene, self.windows = scene, 0
        self.filter.add_sensors(scene.sensors)

    def _replay(self, past: Detections) -> None:
        """Filter the past anew. Each track, the confirmed first, takes the number of its latest numbered detection."""
        assert self.scene is not None
        self.filter.restart()
        self.numbers = np.zeros(0, np.int64)
        if not len(past.time):
            return
        scans, rows = cut(past, self.scene.timing, self.origin)
        run = self.filter.run(scans, self.scene.context(past.take(rows)), *self.scene.model(self.parameters), 0.0)
        history, alive = run.history, self.filter.tracks.serial[: self.filter.count]
        confirmed = alive[self.filter.tracks.existence[: self.filter.count].sum(axis=1) > CONFIRMED]
        claims = np.flatnonzero((history.detected > 0.5) & np.isin(history.serial, alive))[::-1]
        claims = claims[np.argsort(~np.isin(history.serial[claims], confirmed), kind="stable")]
        heirs: dict[int, int] = {}
        taken = {0}
        for serial, number in zip(
            history.serial[claims].tolist(), past.track[rows[history.detection[claims]]].tolist(), strict=True
        ):
            if serial not in heirs and number not in taken:
                heirs[serial] = number
                taken.add(number)
        self.numbers = np.array([heirs.get(serial, 0) for serial in alive.tolist()], np.int64)

    def _advance(self, parts: list[output.Columns], labels: Labels, unfinished: int = 0) -> None:
        """Filter the scans that are complete."""
        memory, scene = self.memory, self.scene
        if memory is None or scene is None:
            self.done = 0 if memory is None else int(memory.serial[-1]) + 1
            return
        fresh, window = memory.take(slice(self.done - memory.serial[0], None)), scene.timing.window
        if not len(fresh.time):
            return
        span = None
        if window:
            index = np.floor((fresh.arrival - self.origin) / window)
            span = range(self.windows, int(index[-1]) + unfinished)
            if not span:
                return
            fresh, self.windows = fresh.take(slice(np.searchsorted(index, span.stop))), span.stop
        scans, rows = cut(fresh, scene.timing, self.origin, span)
        run = self.filter.run(scans, scene.context(fresh.take(rows)), *self.model, CONFIRMED)
        self.done += len(fresh.time)
        fresh.unclaimed[rows], fresh.clutter[rows] = run.verdicts.unclaimed / run.verdicts.total, run.verdicts.clutter

        history = run.history
        # An object that is out of view counts as far as it is likely to be seen again soon.
        lost = (1 - history.in_view) * (1 - self.parameters["reappearing"].min()) ** SOON
        credence = doubt.credence(history.existence.sum(axis=1), self.evidence)
        existence = history.existence[:, STEADY] * (1 - lost) * credence
        reported, owners = output.distinct(run, existence > CONFIRMED)
        number = np.append(self._number(run, reported), 0)
        fresh.track[rows] = number[owners]
        labels.append((fresh.serial, fresh.track))

        shown = np.flatnonzero(reported & output.last_at_each_time(scans.time)[history.scan])
        history = History._make(array[shown] for array in history)
        if window:
            # A row is for the window's end, by when all its detections had come.
            advance((0,) * len(self.reader.axes), history, np.full(len(shown), window / 2))
        time = scans.time[history.scan] + window / 2
        parts.append(
            output.track_columns(
                history, time, number[shown], existence[shown], self.reader, self.parameters, self.fast, memory
            )
        )

    def _number(self, run: Run, reported: Array) -> Integers:
        """The number of each row's track. Tracks are numbered in the order in which they are first reported."""
        by_serial = np.concatenate([np.zeros(len(run.verdicts.total), np.int64), self.numbers])
        serials = run.history.serial[reported]
        new = pd.unique(serials[by_serial[serials] == 0])
        by_serial[new] = self.last_number + 1 + np.arange(len(new))
        self.last_number += len(new)
        self.numbers = by_serial[self.filter.tracks.serial[: self.filter.count]]
        return by_serial[run.history.serial]
