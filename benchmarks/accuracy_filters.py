"""Filters against 80-digit arithmetic, and their errors against what they claim."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

import echotrack as et
from benchmarks.harness import Row
from echotrack import estimation as es
from tests.estimation import textbook


def ill_conditioned():
    from filterpy.kalman import KalmanFilter

    H, R, x0, P0 = np.eye(1, 2), np.array([[1e-8]]), np.zeros(2), 1e12 * np.eye(2)
    for q in (1e-2, 1e-10):
        F, Q = textbook.constant_velocity(q, axes=1)
        kalman = et.KalmanFilter(et.LinearModel(F=F, Q=Q, H=H, R=R))
        _, z = kalman.model.simulate(100, [3, 1], seed=0)
        filtered, smoothed, _ = textbook.precise_kalman(z, x0, P0, F, Q, H, R)
        peer = KalmanFilter(2, 1)
        peer.x, peer.P, peer.F, peer.Q, peer.H, peer.R = x0, P0, F, Q, H, R
        forward = peer.batch_filter(z, update_first=True)[:2]
        backward = peer.rts_smoother(*forward, inv=np.linalg.pinv)[:2]
        for method, exact, (mean, cov) in ((kalman.filter, filtered, forward), (kalman.smooth, smoothed, backward)):
            ours, theirs = (
                textbook.error(run, *exact) for run in (method(z, x0, P0), SimpleNamespace(mean=mean, cov=cov))
            )
            work = f"`{method.__name__}`, P0 = 1e12, R = 1e-8, q = {q:g}: worst error in standard deviations"
            yield Row(work, f"{ours:.0e} (filterpy {theirs:.0e})", "1e-6", ours < 1e-6)


def crossing_south():
    model = es.Model(es.constant_velocity(q=0.1), es.polar(range=10, azimuth=0.01))
    x0, P0 = [200, -1000, -10, 0], np.diag([30, 30, 2, 2]) ** 2
    truth, z = model.simulate(40, x0, P0, series=500, seed=0, dt=1)
    for chosen in (et.ExtendedKalmanFilter(model), et.UnscentedKalmanFilter(model), et.ParticleFilter(model, seed=0)):
        nees = es.nees(chosen.filter(z, x0, P0, dt=1), truth)
        mean, lower, upper = nees.mean.mean(), nees.lower[0], nees.upper[0]
        work = f"{type(chosen).__name__}, azimuth crossing ±π, 500 runs: mean NEES"
        yield Row(
            work,
            f"{mean:.2f}, inside at {nees.inside:.0%} of steps",
            f"{lower:.2f} to {upper:.2f}",
            lower < mean < upper,
        )


def rows() -> Iterator[Row]:
    yield from ill_conditioned()
    yield from crossing_south()
