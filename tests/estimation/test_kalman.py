import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import echotrack as et
from tests.estimation import textbook
from tests.estimation.textbook import error, random_covariance

F, Q = textbook.constant_velocity()
H, R, X0, P0 = np.eye(2, 4), np.array([[4.0, 1], [1, 9]]), np.array([0.0, 0, 1, 2]), 100 * np.eye(4)
MODEL = et.LinearModel(F=F, Q=Q, H=H, R=R)
KALMAN = et.KalmanFilter(MODEL)


@pytest.mark.parametrize("q", [1e-2, 1e-10])
@pytest.mark.parametrize("dt", [1.0, 0.37])
@pytest.mark.parametrize("discrete", [False, True])
def test_a_vague_prior_and_a_sharp_sensor_agree_with_80_digits(q, dt, discrete):
    F, Q = textbook.constant_velocity(q, dt, axes=1)
    Q, Gamma = (np.array([[q]]), np.array([[dt**2 / 2], [dt]])) if discrete else (Q, None)
    H, R, x0, P0 = np.eye(1, 2), np.array([[1e-8]]), np.zeros(2), 1e12 * np.eye(2)
    model = et.LinearModel(F=F, Q=Q, H=H, R=R, Gamma=Gamma)
    _, z = model.simulate(40, [3, 1], seed=0)
    filtered, smoothed, log_likelihood = textbook.precise_kalman(z, x0, P0, F, Q, H, R, Gamma=Gamma)
    run = et.KalmanFilter(model).smooth(z, x0, P0)
    assert error(et.KalmanFilter(model).filter(z, x0, P0), *filtered) < 1e-8
    assert error(run, *smoothed) < 1e-8
    assert run.log_likelihood == pytest.approx(log_likelihood, abs=1e-7)


def test_the_value_in_stone_soups_smoother_test():
    F, Q = textbook.constant_velocity(axes=1)
    z = [2.486559674128609, 2.424165626519697, 6.603176662762473, 9.329099124074590, 14.637975326666801]
    run = et.KalmanFilter(et.LinearModel(F=F, Q=Q, H=[1, 0], R=0.4)).smooth(z, [1, 1], np.eye(2))
    assert_allclose(
        run.mean[[0, -1]], [[1.688813974839928, 1.267196351952188], [14.257730973981149, 4.594862462495096]]
    )


@pytest.mark.filterwarnings("ignore:The univariate filtering")
@pytest.mark.parametrize("diffuse", [False, True])
def test_statsmodels_agrees_with_a_prior_and_with_none(diffuse):
    from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

    _, z = MODEL.simulate(1200, X0, P0, seed=1)
    z[1, 0] = z[500:503] = z[700, 1] = np.nan
    peer = KalmanSmoother(2, 4, design=H, obs_cov=R, transition=F, selection=np.eye(4), state_cov=Q, tolerance=0)
    peer.bind(z)
    peer.initialize_diffuse() if diffuse else peer.initialize_known(X0, P0)
    theirs, prior = peer.smooth(), () if diffuse else (X0, P0)
    filtered, smoothed = KALMAN.filter(z, *prior), KALMAN.smooth(z, *prior)
    assert_allclose(filtered.mean[2:], theirs.filtered_state.T[2:], atol=1e-8)
    assert_allclose(filtered.cov[2:], theirs.filtered_state_cov.T[2:], atol=1e-8)
    assert error(smoothed, theirs.smoothed_state.T, theirs.smoothed_state_cov.T) < 1e-8
    # Statsmodels keeps a factor of √(2π) for each state that a flat prior leaves to the data.
    assert smoothed.log_likelihood == pytest.approx(theirs.llf + diffuse * 2 * np.log(2 * np.pi), abs=1e-6)


@given(st.sampled_from([1, 2, 3, 5, 12, 30]), st.integers(1, 5), st.integers(1, 3), st.integers(0, 2**32))
def test_any_sizes_with_every_matrix_changing(n, m, sources, seed):
    rng, series, steps = np.random.default_rng(seed), 2, 6
    F, H = np.linalg.qr(rng.normal(size=(series, steps, n, n)))[0], rng.normal(size=(steps, m, n))
    Q, R = random_covariance(rng, steps, sources), random_covariance(rng, series, 1, m)
    Gamma, G, u = rng.normal(size=(steps, n, sources)), rng.normal(size=(n, 2)), rng.normal(size=(series, steps, 2))
    x0, P0 = rng.normal(size=(series, n)), random_covariance(rng, series, n)
    z = np.where(rng.random((series, steps, m)) < 0.3, np.nan, rng.normal(size=(series, steps, m)))
    kalman = et.KalmanFilter(et.LinearModel(F=F, Q=Q, H=H, R=R, G=G, Gamma=Gamma))
    expected = [
        textbook.kalman(z[s], x0[s], P0[s], F[s], Gamma @ Q @ Gamma.mT, H, R[s], u[s] @ G.T) for s in range(series)
    ]
    for i, run in enumerate([kalman.filter(z, x0, P0, u=u), kalman.smooth(z, x0, P0, u=u)]):
        assert error(run, *(np.array([e[i][part] for e in expected]) for part in (0, 1))) < 1e-6
        assert_allclose(run.log_likelihood, [e[2] for e in expected], atol=1e-6)


def test_covariances_stay_symmetric_and_positive_over_a_million_steps():
    rng, steps = np.random.default_rng(0), 1_000_000
    model = et.estimation.Model(
        et.estimation.constant_velocity(sigma=1e-5, axes=1), et.estimation.position(1e-4, axes=1)
    )
    z = np.where(rng.random(steps) < 0.1, np.nan, rng.normal(0, 1e-4, steps))
    keywords = {"x0": [0, 0], "P0": 1e12 * np.eye(2), "dt": rng.uniform(0.01, 2, steps)}
    for run in (et.KalmanFilter(model).filter(z, **keywords), et.KalmanFilter(model).smooth(z, **keywords)):
        assert_array_equal(run.cov, run.cov.mT)
        assert (run.std > 0).all()
        assert (np.abs(run.cov[:, 0, 1]) <= run.std.prod(axis=1) * (1 + 1e-15)).all()


@pytest.mark.parametrize("gap", [np.s_[:, 3], np.s_[1, 3, 0]], ids=["shared", "own"])
def test_a_batch_is_its_series_one_by_one(gap):
    _, z = MODEL.simulate(150, X0, P0, series=3, seed=2)
    z[gap] = np.nan
    batch = KALMAN.smooth(z, X0, P0)
    for s in range(3):
        alone = KALMAN.smooth(z[s], X0, P0)
        for name in ("mean", "cov", "innovation", "innovation_cov", "nis", "log_likelihood"):
            assert_allclose(getattr(batch, name)[s], getattr(alone, name), atol=1e-10)


def test_many_series_that_share_covariances_keep_their_own_starts_and_controls():
    rng, G = np.random.default_rng(0), np.eye(4, 2)
    z, x0, u = rng.normal(size=(70, 5, 2)), rng.normal(size=(70, 4)), rng.normal(size=(70, 5, 2))
    run = et.KalmanFilter(et.LinearModel(F=F, Q=Q, H=H, R=R, G=G)).smooth(z, x0, P0, u=u)
    expected = [textbook.kalman(z[s], x0[s], P0, F, Q, H, R, u[s] @ G.T) for s in range(70)]
    assert_allclose(run.mean, [smoothed[0] for _, smoothed, _ in expected], atol=1e-9)
    assert_allclose(run.log_likelihood, [total for _, _, total in expected])


def test_a_steady_state_is_left_when_a_gap_comes():
    _, z = MODEL.simulate(400, X0, P0, seed=3)
    z[150], z[250:330, 0] = np.nan, np.nan
    filtered, smoothed, _ = textbook.kalman(z, X0, P0, F, Q, H, R)
    assert error(KALMAN.filter(z, X0, P0), *filtered) < 1e-9
    assert error(KALMAN.smooth(z, X0, P0), *smoothed) < 1e-7


def test_innovations_and_their_covariances():
    run = KALMAN.filter([[3, 4], [np.nan, 5], [np.nan, np.nan]], X0, P0)
    assert_allclose(run.innovation[0], [3, 4])
    assert_allclose(run.innovation_cov[0], P0[:2, :2] + R)
    assert run.nis[0] == pytest.approx([3, 4] @ np.linalg.solve(P0[:2, :2] + R, [3, 4]))
    assert_allclose(run.innovation_cov[1], [[np.nan, np.nan], [np.nan, (F @ run.cov[0] @ F.T + Q)[1, 1] + 9]])
    assert np.isnan(run.nis[2])


def test_exact_measurements_and_known_states():
    exact = et.KalmanFilter(et.LinearModel(F=F, Q=0 * Q, H=H, R=0 * R))
    truth, z = exact.model.simulate(6, [0.1, 0.7, 1.3, -2.9])
    run = exact.smooth(z, X0, P0)
    assert_allclose(run.mean, truth, atol=1e-12)
    assert_allclose(run.cov, 0, atol=1e-20)


def test_smoothing_a_prior_of_low_rank():
    rng = np.random.default_rng(0)
    F, direction, z = np.linalg.qr(rng.normal(size=(4, 4)))[0], rng.normal(size=4), rng.normal(size=(20, 2))
    run = et.KalmanFilter(et.LinearModel(F=F, Q=0 * Q, H=H, R=R)).smooth(z, 1000 + X0, np.outer(direction, direction))
    back = np.linalg.matrix_power(F.T, 19)
    assert_allclose(run.mean[0], back @ run.mean[-1], atol=1e-6)
    assert_allclose(run.cov[0], back @ run.cov[-1] @ back.T, atol=1e-9)


def test_integers_masks_and_any_memory_order():
    z = np.arange(20).reshape(10, 2) ** 2
    whole = et.KalmanFilter(et.LinearModel(F=F.astype(int), Q=np.eye(4, dtype=int), H=H.astype(bool), R=R.astype("f4")))
    expected, _, _ = textbook.kalman(np.where(z == 49, np.nan, z), X0, P0, F, np.eye(4), H, R)
    run = whole.filter(np.ma.masked_equal(np.asfortranarray(z), 49), X0.astype(int), P0.astype(int))
    assert error(run, *expected) < 1e-10


def test_the_noise_of_a_missing_measurement_may_be_missing():
    z, Rs = np.array([[1, 2], [np.nan, np.nan], [3, 4]]), np.array([R, R * np.nan, R])
    assert_array_equal(KALMAN.filter(z, X0, P0, R=Rs).mean, KALMAN.filter(z, X0, P0).mean)


def test_empty_single_and_all_missing_series():
    assert KALMAN.smooth(np.empty((0, 2)), X0, P0).cov.shape == (0, 4, 4)
    assert KALMAN.smooth(np.empty((0, 5, 2)), X0, P0).mean.shape == (0, 5, 4)
    assert_array_equal(KALMAN.smooth([[1, 2]], X0, P0).mean, KALMAN.filter([[1, 2]], X0, P0).mean)
    blind = KALMAN.smooth(np.full((3, 2), np.nan), X0, P0)
    assert_allclose(blind.mean[2], F @ F @ X0)
    assert blind.log_likelihood == 0


def test_a_measured_angle_in_a_linear_model():
    model = et.LinearModel(F=[[1, 1], [0, 1]], Q=1e-5 * np.eye(2), H=[1, 0], R=0.01, angles=[0], state_angles=[0])
    truth, z = model.simulate(100, [3, 0.2], seed=0)
    run = et.KalmanFilter(model).smooth(z, [3, 0.2], np.eye(2) / 100)
    assert np.abs(run.mean[:, 0]).max() <= np.pi
    assert et.estimation.nees(run, truth).mean.max() < 20


def test_live_matrices_may_be_functions_overridden_or_one_for_each_step():
    Rs, z = np.array([R, 2 * R, 3 * R]), np.array([[1.0, 2], [2, 5], [4, 4]])
    steps = [textbook.constant_velocity(dt=dt) for dt in (0.5, 2, 1)]
    (means, covs), _, _ = textbook.kalman(z, X0, P0, *map(np.array, zip(*steps, strict=True)), H, Rs)
    timed = et.LinearModel(
        F=lambda dt: textbook.constant_velocity(dt=dt)[0], Q=lambda dt: textbook.constant_velocity(dt=dt)[1], H=H, R=Rs
    )
    assert error(et.KalmanFilter(timed).filter(z, X0, P0, time=[10, 10.5, 12.5]), means, covs) < 1e-10
    first, second, reused = et.KalmanFilter(timed).start(X0, P0), KALMAN.start(X0, P0), np.empty((2, 2))
    for k, dt in enumerate((0.5, 2, 1)):
        reused[:] = Rs[k]
        first.update(z[k])
        second.update(z[k], R=reused)
        assert max(error(live, means[k], covs[k]) for live in (first, second)) < 1e-10
        first.predict(dt=dt)
        second.predict(F=steps[k][0], Q=steps[k][1])


def test_live_updates_from_sensors_of_different_sizes():
    together, apart = KALMAN.start(X0, P0), KALMAN.start(X0, P0)
    together.update([1, 2], R=np.diag([4, 9]))
    apart.update(1, H=H[0], R=4)
    apart.update(2, H=H[1], R=9)
    assert error(apart, together.mean, together.cov) < 1e-12
    assert apart.log_likelihood == pytest.approx(together.log_likelihood)


def test_live_filters_copy_and_pickle():
    live = KALMAN.start(X0, P0)
    live.update([1, 2])
    before = live.mean
    for twin in (live.copy(), copy.deepcopy(live), pickle.loads(pickle.dumps(live))):
        twin.predict()
        assert_allclose(twin.mean, F @ before)
        assert_array_equal(live.mean, before)
