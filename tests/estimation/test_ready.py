"""Ready motions and sensors, starting without a prior, and fitting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import echotrack as et
from echotrack import estimation as es
from echotrack.estimation import factors, sizes, steps
from tests.estimation import textbook


def predicted(motion, x, P, dt):
    live = et.ExtendedKalmanFilter(es.Model(motion, es.position(1, axes=1))).start(x, P)
    live.predict(dt=dt)
    return live.mean, live.cov


@pytest.mark.parametrize(("make", "order"), [(es.constant_velocity, 2), (es.constant_acceleration, 3)])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_kinematics_against_the_matrix_exponential(make, order, axes):
    n, dt, strength = order * axes, 0.7, np.arange(1.0, axes + 1)
    A, density = np.eye(n, k=axes), np.diag(np.r_[np.zeros(n - axes), strength])
    van_loan = expm(dt * np.block([[-A, density], [0 * A, A.T]]))
    F, x = van_loan[n:, n:].T, np.arange(n)
    motion = make(strength, axes=axes).bind(n, n, None, 1, {"dt": dt})
    assert_allclose(motion.values(x[None] * 1.0)[0], F @ x)
    assert_allclose(motion.source[0, 0], F @ van_loan[:n, n:], atol=1e-14)
    Gamma = np.kron([[dt**2 / 2], [dt], [1]][:order], np.diag(strength))
    assert_allclose(make(sigma=strength, axes=axes).bind(n, n, None, 1, {"dt": dt}).source[0, 0], Gamma @ Gamma.T)


def test_the_trackers_constant_velocity_step():
    F, noise = np.empty((2, 4, 4))
    steps.constant_velocity_step(sizes.flexible(4), 0.3, 2.0, F, noise)
    factors.expand(sizes.flexible(4), noise, noise)
    assert_allclose([F, noise], textbook.constant_velocity(2, 0.3))


def differences(function, x):
    return np.array([(function(x + 1e-5 * e) - function(x - 1e-5 * e)) / 2e-5 for e in np.eye(len(x))]).T


@pytest.mark.parametrize("rate", [0, 4e-4, 6e-4, -0.3])
@pytest.mark.parametrize("axes", [2, 3])
def test_a_turn_against_the_matrix_exponential(rate, axes):
    def turn(x):
        A = np.pad(np.eye(2 * axes, k=axes), (0, 1))
        A[axes, axes + 1], A[axes + 1, axes] = -x[-1], x[-1]
        return expm(2 * A) @ x

    x = np.r_[np.arange(1.0, 2 * axes + 1) ** 2, rate]
    mean, cov = predicted(es.coordinated_turn(0, turn_q=0.5, axes=axes), x, np.eye(len(x)), 2)
    slope = differences(turn, x)
    assert_allclose(mean, turn(x), atol=1e-10)
    assert_allclose(cov, slope @ slope.T + np.diag(np.arange(len(x)) == 2 * axes), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("axes", [2, 3])
def test_a_radar_on_a_platform(axes):
    place, velocity, x = (
        np.array([5.0, -3, 20]),
        np.array([1.0, 2, -1]),
        np.array([40.0, -70, 55, 3, -4, 6])[: 2 * axes],
    )

    def measure(x):
        offset, speed = np.pad(x[:axes], (0, 3 - axes)) - place, np.pad(x[axes:], (0, 3 - axes)) - velocity
        r = np.linalg.norm(offset)
        return np.array([r, np.arctan2(*offset[:2]) - 0.4, np.arcsin(offset[2] / r), offset @ speed / r])

    platform, slopes = {"sensor": [place], "sensor_velocity": [velocity], "heading": 0.4}, np.empty((1, 4, 2 * axes))
    radar = es.polar(1, 1, 1, 1, axes=axes).bind(2 * axes, 4, None, 1, platform)
    assert_allclose(radar.values(x[None], 0, slopes)[0], measure(x))
    assert_allclose(slopes[0], differences(measure, x), atol=1e-8)


def test_the_conversion_is_unbiased_and_its_covariance_honest():
    rng, count, truth = np.random.default_rng(0), 200_000, 1000 * np.array([np.sin(1), np.cos(1)])
    xy, cov = es.unbiased_xy(rng.normal(1000, 5, count), rng.normal(1, 0.15, count), 5, 0.15)
    errors = (xy - truth)[..., None]
    # The plain conversion is 11 m short.
    assert np.abs(errors.mean(axis=0)).max() < 4 * 150 / np.sqrt(count)
    assert (errors.mT @ np.linalg.solve(cov, errors)).mean() == pytest.approx(2, rel=0.03)


def test_without_a_prior_two_positions_give_the_two_point_start():
    model = es.Model(es.constant_velocity(0, axes=1), es.position(3e-6, axes=1))
    run = et.KalmanFilter(model).filter([np.nan, 1e-5, 5e-5], time=[0, 7, 9])
    assert textbook.error(run._map(lambda _, a: a[-1]), [5e-5, 2e-5], 9e-12 * np.array([[1, 0.5], [0.5, 0.5]])) < 1e-9


@pytest.mark.parametrize(
    "kind", [et.ExtendedKalmanFilter, et.UnscentedKalmanFilter, lambda m: et.ParticleFilter(m, 2000, 0)]
)
def test_without_a_prior_a_radar_on_the_move_is_consistent(kind):
    model, time = es.Model(es.constant_velocity(0.1), es.polar(5, 0.002)), np.cumsum(np.linspace(1, 2, 15))
    keywords = {"time": time, "sensor": np.outer(time, [8, 3]), "heading": time / 10}
    truth, z = model.simulate(15, [0, -3000, 0, 0], np.diag([500, 500, 30, 30]) ** 2, series=60, seed=0, **keywords)
    z[::2, 0] = np.nan
    assert es.nees(kind(model).filter(z, **keywords), truth, 1 - 0.01 / 15).inside == 1


def test_without_a_prior_a_turn_is_found():
    model = es.Model(es.coordinated_turn(0.01, turn_q=1e-6), es.polar(1, 0.001))
    truth, z = model.simulate(20, [500, 900, 50, 0, 0.1], series=40, seed=0, dt=2)
    assert es.nees(et.UnscentedKalmanFilter(model).filter(z, dt=2), truth, 1 - 0.01 / 20).inside == 1


@pytest.mark.parametrize("guess", [(1, 1), (1e-9, 1e9), (1e9, 1e-3)])
def test_the_nile_has_the_variances_that_durbin_and_koopman_give(guess):
    from statsmodels.datasets import nile

    flow = nile.load().data["volume"]
    fitted = es.fit(lambda Q, R: et.LinearModel(F=1, Q=Q, H=1, R=R), dict(zip("QR", guess, strict=True)), flow)
    assert fitted.values == pytest.approx({"Q": 1469.1, "R": 15099}, rel=1e-3)


def test_a_density_and_a_full_covariance_are_fitted():
    def build(q, R):
        return es.Model(es.constant_velocity(q), es.Sensor(H=np.eye(2, 4), R=R))

    R = np.array([[4, 5], [5, 25]])
    _, z = build(0.3, R).simulate(200, np.zeros(4), series=20, seed=0, dt=0.5)
    fitted = es.fit(build, {"q": 100, "R": np.eye(2)}, z, np.zeros(4), np.eye(4), dt=0.5)
    # The standard errors are about 5% of q, and 2.5% to 4% of the elements of R.
    assert fitted.values["q"] == pytest.approx(0.3, rel=0.2)
    assert_allclose(fitted.values["R"], R, rtol=0.15)
    true_values = et.KalmanFilter(build(0.3, R)).filter(z, np.zeros(4), np.eye(4), dt=0.5)
    assert fitted.log_likelihood > true_values.log_likelihood.sum()
