import numpy as np
from numpy.testing import assert_allclose

import echotrack as et
from echotrack import estimation as es
from tests.estimation import textbook


def test_filterpy_agrees():
    from filterpy.kalman import IMMEstimator, KalmanFilter

    H, R, x0, P0 = np.eye(2, 4), 4 * np.eye(2), np.zeros(4), 10 * np.eye(4)
    transition, first = np.array([[0.9, 0.07, 0.03], [0.2, 0.7, 0.1], [0.05, 0.15, 0.8]]), np.array([0.5, 0.3, 0.2])
    motions = [textbook.constant_velocity(q) for q in (0.01, 1, 20)]
    models, modes = [et.LinearModel(F, Q, H, R) for F, Q in motions], [KalmanFilter(4, 2) for _ in motions]
    for mode, (F, Q) in zip(modes, motions, strict=True):
        mode.x, mode.P, mode.F, mode.Q, mode.H, mode.R = x0.copy(), P0.copy(), F, Q, H, R
    _, z = models[1].simulate(30, x0, P0, seed=0)
    # filterpy's probabilities are those of the step before the first.
    peer, run = IMMEstimator(modes, first, transition), et.IMM(models, transition, first @ transition).filter(z, x0, P0)
    for k, measured in enumerate(z):
        peer.update(measured)
        assert_allclose(run.mean[k], peer.x, atol=1e-9)
        assert_allclose(run.cov[k], peer.P, atol=1e-9)
        assert_allclose(run.probabilities[k], peer.mu, atol=1e-9)
        peer.predict()


def test_it_follows_a_turn_better_than_any_straight_model_and_smoothing_gains_more():
    sensor, turning = es.position(10), np.arange(70) // 15 == 2
    heading = np.cumsum(0.12 * turning)
    truth = np.cumsum(20 * np.column_stack([np.sin(heading), np.cos(heading)]), axis=0)
    z = truth + np.random.default_rng(0).normal(0, 10, (8, 70, 2))
    motions = es.constant_velocity(0.01, states=5), es.coordinated_turn(0.5, turn_q=1e-3)
    imm, x0, P0 = (
        et.IMM([es.Model(m, sensor) for m in motions], 0.95),
        [0, 20, 0, 20, 0],
        np.diag([100, 100, 25, 25, 1e-2]),
    )

    def rms(run):
        return np.sqrt(np.mean((run.mean[..., :2] - truth) ** 2))

    straight = [et.KalmanFilter(es.Model(es.constant_velocity(q), sensor)) for q in (0.3, 1, 3, 10, 30)]
    filtered, smoothed = imm.filter(z, x0, P0, dt=1), imm.smooth(z, x0, P0, dt=1)
    assert rms(filtered) < 0.95 * min(rms(one.filter(z, x0[:4], P0[:4, :4], dt=1)) for one in straight)
    assert rms(smoothed) < 0.95 * min(rms(one.smooth(z, x0[:4], P0[:4, :4], dt=1)) for one in straight)
    assert 0.5 < np.mean(((smoothed.mean[..., :2] - truth) / smoothed.std[..., :2]) ** 2) < 1.5
    assert smoothed.probabilities[:, turning, 1].mean() > 0.5 > smoothed.probabilities[:, ~turning, 1].mean()
    assert_allclose(smoothed.probabilities.sum(axis=2), 1)


def test_a_mode_that_cannot_occur_and_a_measurement_far_from_all():
    models = [et.LinearModel(1, q, 1, 1) for q in (1, 100)]
    z = [0, 1e4, 3, np.nan, 2]
    run, alone = et.IMM(models, 1, [1, 0]).smooth(z, 0, 1), et.KalmanFilter(models[0]).smooth(z, 0, 1)
    assert textbook.error(run, alone.mean, alone.cov) < 1e-9
    assert_allclose(run.log_likelihood, alone.log_likelihood)
