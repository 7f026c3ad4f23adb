"""Detections made ready for the filter, to be run with one set of parameters after another."""

import math

import numpy as np

from echotrack.aliases import Floats, Integers
from echotrack.options.tracker import TrackerOptions
from echotrack.tracking.clutter import Survey, watched_sides
from echotrack.tracking.detections import Detections
from echotrack.tracking.filter import MOST_PAIRS, Filter, Run
from echotrack.tracking.parameters import Parameters, Scale, build_model
from echotrack.tracking.scans import (
    ENOUGH,
    Timing,
    cut,
    distances_to_nearest,
    look_of_each,
    nearest_distances,
    scan_of_each,
)
from echotrack.tracking.state import Context, Model, Scans

SURVEYS = 3
RECURRING = 30.0  # Of clutter, one in this number squared is so many times nearer to the next look than to its own.
TRIAL_PAIRS = 100  # for each detection. Parameters that need more are hopeless, and would be slow.
UNRESOLVED = 0.15  # the share of detections that are nearer to another than the resolution


class Scene:
    """Scans, and the survey of their clutter.

    Attributes:
        detections: Those that have a position, in the scans' order.
        rows: Where each of them is in the detections that were given.
        density: Each sensor's mean detections in a look, for each unit of volume.
    """

    def __init__(
        self,
        detections: Detections,
        timing: Timing,
        options: TrackerOptions,
        patchiness: Floats | None,
        scale: Scale | None = None,
    ) -> None:
        self.timing, self.options = timing, options
        self.scans, self.rows = cut(detections, timing)
        self.detections = detections.take(self.rows)
        self.sensors = len(timing.period)
        self.scale = scale or _find_scale(self.scans, self.detections, self.sensors, options)
        self.looks = np.maximum(np.bincount(self.scans.sensor, minlength=self.sensors), 1) * timing.share
        self.filter = Filter(detections.position.shape[1], self.sensors)
        self._trial_pairs = TRIAL_PAIRS * (int(np.diff(self.scans.first).max(initial=0)) + 20)
        self._sides = [self._watched(s) for s in range(self.sensors)]
        self.survey(patchiness)

    def _watched(self, sensor: int) -> Floats:
        """The sides of the box that a sensor is taken to watch."""
        mine, scans = self.detections.sensor == sensor, self.scans.sensor == sensor
        offset = self.detections.position[mine] - self.detections.place[mine]
        beats = np.diff(self.scans.time[scans]) / (self.timing.window or self.timing.period[sensor])
        return watched_sides(offset, self.scale.near, np.diff(self.scans.first)[scans], beats)

    def survey(self, patchiness: Floats | None) -> None:
        """Survey the clutter anew, from the latest verdicts."""
        self.surveys = [
            Survey(
                self.detections.take(self.detections.sensor == s),
                self._sides[s],
                self.scale.near,
                self.timing.period[s],
                None if patchiness is None else patchiness[s],
                self.options.max_range_rate or math.inf,
            )
            for s in range(self.sensors)
        ]
        self.volume = np.array([survey.volume for survey in self.surveys])
        self.patchiness = np.array([survey.patchiness for survey in self.surveys])
        counts = np.bincount(self.detections.sensor, minlength=self.sensors)
        self.density = np.maximum(counts, 1) / self.looks / self.volume
        self._context: Context | None = None

    def context(self, detections: Detections) -> Context:
        """What the survey says of these detections, which may be later ones."""
        context = Context._make(np.empty((4, len(detections.time))))
        for s, survey in enumerate(self.surveys):
            rows = detections.sensor == s if self.sensors > 1 else slice(None)
            mine = detections.take(rows)
            context.crowding[rows] = survey.crowding(mine.position - mine.place)
            context.evidence[rows], context.loudness[rows] = survey.strength(mine.strength)
            context.rate_density[rows] = survey.rate_density(mine.range_rate)
        return context

    def model(self, parameters: Parameters) -> tuple[Model, Floats]:
        height = max(survey.height for survey in self.surveys)
        return build_model(parameters, self.options, self.timing, self.density, self.volume, height)

    def run(self, parameters: Parameters, least: float = math.inf, trial: bool = False) -> Run:
        """Filter all the scans from the start. A trial has narrower gates, and gives up sooner on a crowded scan."""
        self._context = self._context or self.context(self.detections)
        self.filter.restart()
        self.filter.most_pairs = min(self._trial_pairs, MOST_PAIRS) if trial else MOST_PAIRS
        model, sensors = self.model(parameters)
        return self.filter.run(self.scans, self._context, model._replace(haste=1.0) if trial else model, sensors, least)

    def worth_surveying(self, patchiness: Floats) -> bool:
        return bool(patchiness.any() or not np.isnan([self.detections.strength, self.detections.range_rate]).all())

    def settle(self, parameters: Parameters) -> None:
        """Survey the clutter that these parameters leave unexplained, if the survey has anything to find."""
        patchiness = parameters["clutter_patchiness"]
        if self.worth_surveying(np.maximum(patchiness, self.patchiness)):
            self.presume(patchiness)
            for _ in range(SURVEYS):
                self.accept(self.run(parameters))
                self.survey(patchiness)

    def presume(self, patchiness: Floats | None) -> None:
        """Survey the clutter before any run. A map of all detections would have a peak that hides each still object.

        Clutter lies as near to others of its own look as to those of the next. An object lies nearer to itself.
        """
        points, look = self.scans.position[:, :2], look_of_each(self.scans)
        own, later = (distances_to_nearest(points, look, step) for step in (0, 1))
        recurring = RECURRING * later < own
        self.detections.unclaimed[recurring] = self.detections.clutter[recurring] = RECURRING**-2
        self.survey(patchiness)

    def accept(self, run: Run) -> None:
        """Keep a run's verdicts for the next survey."""
        self.detections.unclaimed[:] = run.verdicts.unclaimed / run.verdicts.total
        self.detections.clutter[:] = run.verdicts.clutter


def _find_scale(scans: Scans, detections: Detections, sensors: int, options: TrackerOptions) -> Scale:
    """From how far detections are from the nearest in the same sensor's next scan."""
    scan, look = scan_of_each(scans), look_of_each(scans)
    # Dense scenes need only some pairs of scans.
    stride = max(2, 2 * len(look) // ENOUGH)
    chosen = (look - look.min(initial=len(scans.time))) % stride < 2
    points = detections.position[chosen, :2]
    distances = nearest_distances(points, look[chosen], 1)
    resolution = np.zeros(sensors)
    for s in range(sensors) if sensors > 1 else ():
        mine = np.flatnonzero(detections.sensor == s)[:ENOUGH]
        resolution[s] = _resolution(detections.position[mine, :2], scan[mine])
    rate_spread = detections.usual_rate_extent / 3
    size = np.abs(points).max(initial=0) or 1.0
    distances = distances[distances > 1e-12 * size]
    if len(distances):
        return Scale(float(np.quantile(distances, 0.25)), float(np.quantile(distances, 0.75)), rate_spread, resolution)
    step = 3 * float(np.max(options.sigma)) if options.sigma else 1e-4 * float(size)  # Nothing ever moves.
    return Scale(step, step, rate_spread, resolution)


def _resolution(points: Floats, look: Integers) -> float:
    distances = nearest_distances(points, look, 0)
    return float(np.quantile(distances, UNRESOLVED)) if len(distances) else 0.0
