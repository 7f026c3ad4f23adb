"""GOSPA and OSPA beside Stone Soup's, and the time that scoring, simulation and the report take."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from stonesoup.metricgenerator.ospametric import GOSPAMetric, OSPAMetric
from stonesoup.types.state import State

from benchmarks.harness import Row, best_times, duration, race
from echotrack import report
from echotrack.evaluation import evaluate, gospa, ospa
from echotrack.simulation import clutter_map, demo_scene, simulate, standard_scene


def timed(work, call):
    return Row(work, duration(best_times(call, budget=1)[0]))


def distances(targets):
    detections, truth = standard_scene(targets, scans=1, false_alarms=targets / 10)
    points = [table[["x", "y"]].to_numpy() for table in (detections, truth)]
    states = [[State(point, timestamp=0) for point in each] for each in points]
    their_gospa = partial(GOSPAMetric(c=50, p=2).compute_gospa_metric, *states)
    their_ospa = partial(OSPAMetric(c=50, p=1).compute_OSPA_distance, *states)
    assert np.isclose(gospa(*points, 50).distance, their_gospa()[0].value["distance"])
    assert np.isclose(ospa(*points, 50, 1), their_ospa().value)
    goal = 20 if targets == 100 else None
    yield race(f"GOSPA, {targets} targets", partial(gospa, *points, 50), {"Stone Soup": their_gospa}, goal)
    yield race(f"OSPA, {targets} targets", partial(ospa, *points, 50, 1), {"Stone Soup": their_ospa}, goal)


def rows() -> Iterator[Row]:
    yield from distances(10)
    yield from distances(100)
    for targets in 10, 1000, 10_000:
        detections, truth = standard_scene(targets)
        tracks = truth.rename(columns={"target": "track"})
        yield timed(f"evaluate, 30 scans of {targets:,} targets", partial(evaluate, tracks, truth, cutoff=50))
        page = partial(report.page, title="", detections=detections, tracks=tracks)
        yield timed(f"The report of the same ({len(page()) / 1e6:.1f} MB)", page)

    yield timed("A million cells of correlated K clutter", partial(clutter_map, "K(0.5)", (1000, 1000), (2, 2)))
    yield timed("The demo's 4.9 million raw samples", partial(simulate, demo_scene()))
    frame = xr.DataArray(clutter_map("Exponential", (64, 128), seed=0), dims=("doppler", "range"))
    empty = standard_scene(0)[0]

    def page_of_frames():
        snapshots = [report.snapshot(frame, time, frame.data) for time in range(300)]
        return report.page(title="", detections=empty, snapshots=snapshots)

    yield timed("The report of 300 frames of 64 × 128 cells", page_of_frames)
