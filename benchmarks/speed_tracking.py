"""The tracker beside Stone Soup's GNN with a k-d tree, on the standard scene."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd

import echotrack as et
from benchmarks.harness import Row, best_times, duration, threads
from echotrack.evaluation import evaluate
from echotrack.simulation import standard_scene

SCANS = 30
TRUE = {"sigma": 10.0, "process_noise": 1.0, "pd": 0.9, "clutter_density": 1e-5}
# Stone Soup takes seconds for a scan of 1,000 targets, so it gets only the first ones, which cost it least.
PEER_SCANS = {100: SCANS, 1000: 8}


def stone_soup(detections: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Its tracks with the true model and the best of five settings, and its time (s) a scan for tracking alone."""
    from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
    from stonesoup.dataassociator.tree import DetectionKDTreeMixIn
    from stonesoup.deleter.time import UpdateTimeStepsDeleter
    from stonesoup.hypothesiser.distance import DistanceHypothesiser
    from stonesoup.initiator.simple import MultiMeasurementInitiator
    from stonesoup.measures import Mahalanobis
    from stonesoup.models.measurement.linear import LinearGaussian
    from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
    from stonesoup.predictor.kalman import KalmanPredictor
    from stonesoup.tracker.simple import MultiTargetTracker
    from stonesoup.types.detection import Detection
    from stonesoup.types.state import GaussianState
    from stonesoup.updater.kalman import KalmanUpdater

    class Associator(DetectionKDTreeMixIn, GNNWith2DAssignment):
        pass

    sensor = LinearGaussian(4, (0, 2), 100 * np.eye(2))
    predictor = KalmanPredictor(CombinedLinearGaussianTransitionModel([ConstantVelocity(1.0)] * 2))
    updater = KalmanUpdater(sensor)
    hypothesiser = DistanceHypothesiser(predictor, updater, Mahalanobis(), missed_distance=4)
    associator = Associator(hypothesiser, predictor, updater, max_distance=70)
    initiator = MultiMeasurementInitiator(
        prior_state=GaussianState(np.zeros(4), 100 * np.eye(4)),
        deleter=UpdateTimeStepsDeleter(2),
        data_associator=associator,
        updater=updater,
        measurement_model=sensor,
        min_points=4,
    )
    epoch, scans = datetime(2000, 1, 1), []
    for seconds, scan in detections.groupby("time"):
        stamp = epoch + timedelta(seconds=seconds)
        scans.append((stamp, {Detection(z, stamp, measurement_model=sensor) for z in scan[["x", "y"]].to_numpy()}))
    tracker = MultiTargetTracker(initiator, UpdateTimeStepsDeleter(2), scans, associator, updater)

    start = time.perf_counter()
    states = [(track.id, track.state) for _, tracks in tracker for track in tracks]
    spent = time.perf_counter() - start
    rows = [((s.timestamp - epoch).total_seconds(), name, *s.state_vector[[0, 2], 0]) for name, s in states]
    return pd.DataFrame(rows, columns=["time", "track", "x", "y"]), spent / len(scans)


def live(scans: list[pd.DataFrame]) -> None:
    tracker = et.Tracker(**TRUE)
    for scan in scans:
        tracker.step(scan)


def rows() -> Iterator[Row]:
    with threads(1):
        for targets, learnt_goal in (100, 5), (1000, 20):
            detections, truth = standard_scene(targets)
            count = PEER_SCANS[targets]
            their_tracks, theirs = stone_soup(detections[detections.time < count])
            gospa = partial(evaluate, truth=truth, cutoff=50, times=range(min(10, count - 2), count))
            for work, options, goal in (
                ("causal, parameters given", TRUE | {"causal": True}, 200),
                ("smoothed, everything learnt", {}, learnt_goal),
            ):
                run = partial(et.track, detections, **options)
                errors = gospa(run().tracks).gospa, gospa(their_tracks).gospa
                ours = best_times(run, budget=1)[0] / SCANS
                result = (
                    f"{theirs / ours:,.1f}× Stone Soup ({duration(ours)} a scan against {duration(theirs)}; "
                    f"GOSPA {errors[0]:.0f} against {errors[1]:.0f})"
                )
                met = theirs / ours >= goal and errors[0] <= errors[1]
                yield Row(f"Tracker, {work}, {targets:,} targets", result, f"{goal}×", met)
            step = best_times(partial(live, [scan for _, scan in detections.groupby("time")]), budget=1)[0] / SCANS
            yield Row(f"Tracker.step, parameters given, {targets:,} targets", f"{duration(step)} a scan")

        scenes = [standard_scene(targets)[0] for targets in (1000, 10_000)]
        small, large = best_times(*(partial(et.track, scene, causal=True, **TRUE) for scene in scenes), budget=0)
        result = f"{large / small:.1f} times as long ({duration(large / SCANS)} a scan)"
        yield Row("Tracker, causal, 10,000 targets against 1,000", result, "at most 12", large <= 12 * small)
