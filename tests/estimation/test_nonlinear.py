import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import echotrack as et
from echotrack import estimation as es
from echotrack.estimation import sizes
from tests.estimation import textbook
from tests.estimation.textbook import error, range_azimuth

F, Q = textbook.constant_velocity(q=0.1)
R = np.diag([10, 0.01]) ** 2
# South of the radar and heading west, so the azimuth crosses ±π.
X0, P0 = np.array([100.0, -1000, -10, 0]), np.diag([30.0, 30, 2, 2]) ** 2
OWN = et.NonlinearModel(f=lambda x: x @ F.T, Q=Q, h=range_azimuth, R=R, angles=(1,))
READY = es.Model(es.constant_velocity(0.1), es.polar(10, 0.01))
GAUSSIAN = [et.ExtendedKalmanFilter, et.UnscentedKalmanFilter]


def jacobian(x):
    east, north, zero = x[..., 0], x[..., 1], 0 * x[..., 0]
    r = np.hypot(east, north)
    return np.stack(
        [np.stack(row, -1) for row in ([east / r, north / r, zero, zero], [north / r**2, -east / r**2, zero, zero])], -2
    )


@pytest.mark.parametrize(
    "chosen",
    [
        et.ExtendedKalmanFilter(OWN),
        et.UnscentedKalmanFilter(OWN),
        et.ParticleFilter(OWN, particles=2000, seed=0),
        et.IMM([OWN, OWN], 0.9),
    ],
    ids=lambda chosen: type(chosen).__name__,
)
def test_errors_are_as_stated_for_a_target_that_crosses_south(chosen):
    truth, z = OWN.simulate(25, X0, P0, series=100, seed=1)
    assert (np.ptp(z[..., 1], axis=1) > 6).mean() > 0.9
    run = chosen.filter(z, X0, P0)
    # With these bounds at each step, an honest filter passes at all 25 with a probability of 99%.
    assert es.nees(run, truth, 1 - 0.01 / 25).inside == 1
    assert es.nis(run, 1 - 0.01 / 25).inside == 1


def test_filterpy_agrees_with_the_extended_filter():
    from filterpy.kalman import ExtendedKalmanFilter

    _, z = OWN.simulate(30, -X0, P0, seed=1)
    peer, means, covs = ExtendedKalmanFilter(4, 2), [], []
    peer.x, peer.P, peer.F, peer.Q, peer.R = -X0, P0, F, Q, R
    for measured in z:
        peer.update(measured, jacobian, range_azimuth)
        means.append(peer.x), covs.append(peer.P)
        peer.predict()
    given = et.NonlinearModel(lambda x: x @ F.T, Q, range_azimuth, R, f_jacobian=lambda x: F, h_jacobian=jacobian)
    for model, keywords, tolerance in ((given, {}, 1e-10), (READY, {"dt": 1}, 1e-10), (OWN, {}, 1e-7)):
        assert error(et.ExtendedKalmanFilter(model).filter(z, -X0, P0, **keywords), means, np.array(covs)) < tolerance


@pytest.mark.parametrize("rule", [(1, 2, 0), (0.1, 2, 1), (1, 0, 2)])
def test_the_unscented_filter_and_smoother_are_the_textbooks(rule):
    def swing(x):
        return np.stack([x[..., 0] + 0.3 * x[..., 1], x[..., 1] - 0.3 * np.sin(x[..., 0])], -1)

    parts, x0, P0 = (
        (swing, np.eye(2) / 50, lambda x: np.sin(x[..., :1]), np.eye(1) / 20),
        np.array([1.0, 0]),
        np.eye(2) / 4,
    )
    model = et.NonlinearModel(*parts, h_jacobian=lambda x: 1 / 0)
    _, z = model.simulate(20, x0, P0, seed=0)
    filtered, smoothed = textbook.unscented(z, x0, P0, *parts, *rule)
    unscented = et.UnscentedKalmanFilter(model, **dict(zip(("alpha", "beta", "kappa"), rule, strict=True)))
    assert error(unscented.filter(z, x0, P0), *filtered) < 1e-9
    assert error(unscented.smooth(z, x0, P0), *smoothed) < 1e-9


@pytest.mark.parametrize("kind", GAUSSIAN)
@pytest.mark.parametrize(("scale", "origin"), [(1e-6, 0), (1e6, 0), (1, 6e6)])
def test_units_and_the_origin_do_not_matter(kind, scale, origin):
    _, z = OWN.simulate(25, X0, P0, seed=2)
    expected, shift, units = kind(READY).smooth(z, X0, P0, dt=1), origin * np.array([1, 1, 0, 0]), np.array([scale, 1])
    model = et.NonlinearModel(lambda x: x @ F.T, Q * scale**2, range_azimuth, R * units**2, angles=(1,))
    run = kind(model).smooth(z * units, X0 * scale + shift, P0 * scale**2, sensor=[shift[:2]])
    assert error(run, expected.mean * scale + shift, expected.cov * scale**2) < 1e-5


def test_kernels_for_fixed_sizes_agree_with_the_general_ones(monkeypatch):
    _, z = OWN.simulate(25, X0, P0, seed=2)
    general = [kind(READY).filter(z, X0, P0, dt=1) for kind in GAUSSIAN]
    monkeypatch.setattr(sizes, "LONG_JOB", 1)
    for kind, expected in zip(GAUSSIAN, general, strict=True):
        assert error(kind(READY).filter(z, X0, P0, dt=1), expected.mean, expected.cov) < 1e-9


def test_differences_find_the_tangent_under_a_vague_prior():
    _, z = OWN.simulate(10, X0, seed=3)
    expected = et.ExtendedKalmanFilter(READY).filter(z, X0, 1e12 * np.eye(4), dt=1)
    run = et.ExtendedKalmanFilter(OWN).filter(z, X0, 1e12 * np.eye(4))
    assert error(run, expected.mean, expected.cov) < 1e-4


@pytest.mark.parametrize(
    "kind", [*GAUSSIAN, lambda model: et.ParticleFilter(model, 2000, seed=0), lambda model: et.IMM([model] * 2, 0.5)]
)
def test_a_heading_in_the_state_that_turns_through_south(kind):
    def drive(x):
        heading = x[..., 2]
        return np.stack(
            [x[..., 0] + np.sin(heading), x[..., 1] + np.cos(heading), np.angle(np.exp(1j * (heading + 0.05)))], -1
        )

    model = et.NonlinearModel(
        drive, np.diag([0.01, 0.01, 1e-3]), lambda x: x[..., :2], np.eye(2) / 10, state_angles=(2,)
    )
    x0, P0 = [0, 0, 2.8], np.eye(3) / 50
    truth, z = model.simulate(15, x0, P0, series=40, seed=0)
    for method in {"filter", "smooth"} & set(dir(kind(model))):
        run = getattr(kind(model), method)(z, x0, P0)
        assert np.abs(run.mean[..., 2]).max() <= np.pi
        assert es.nees(run, truth, 1 - 0.01 / 15).inside == 1


def test_sigma_points_do_not_go_round_the_circle():
    model = et.NonlinearModel(lambda x: x, np.zeros((4, 4)), range_azimuth, R, state_angles=(3,))
    live = et.UnscentedKalmanFilter(model).start(X0, np.eye(4) * np.pi**2)
    live.predict()
    assert_allclose(live.cov, np.eye(4) * np.pi**2, atol=1e-9)


@pytest.mark.parametrize("kind", [*GAUSSIAN, lambda model: et.ParticleFilter(model, seed=0)])
def test_functions_may_change_their_argument_and_noise_may_have_low_rank(kind):
    def move(x):
        x[..., :2] += x[..., 2:]
        return x

    def measure(x):
        x *= 2
        return x[..., :2]

    Gamma, z = np.kron([[0.5], [1]], np.eye(2)), 2 * (X0[:2] + np.arange(5)[:, None] * X0[2:])
    run = kind(et.NonlinearModel(move, np.eye(2), measure, 400 * np.eye(2), Gamma)).filter(z, X0, P0)
    expected, _, _ = textbook.kalman(z, X0, P0, F, Gamma @ Gamma.T, 2 * np.eye(2, 4), 400 * np.eye(2))
    assert error(run, *expected) < (1e-8 if kind in GAUSSIAN else 0.2)


def test_the_bounds_are_those_of_chi_squared_and_catch_a_wrong_model():
    truth, z = OWN.simulate(20, X0, P0, series=30, seed=4)
    z[:10, 3, 0] = z[:, 5] = np.nan
    honest = es.nis(et.ExtendedKalmanFilter(OWN).filter(z, X0, P0))
    assert_allclose([honest.lower[3], honest.upper[3]], np.divide(chi2.interval(0.95, 50), 30))
    assert np.isnan(honest.mean[5])
    run = et.ExtendedKalmanFilter(OWN).filter(z, X0, P0, R=R / 4)
    errors = (truth - run.mean)[..., None]
    assert_allclose(es.nees(run, truth).mean, (errors.mT @ np.linalg.solve(run.cov, errors)).mean(axis=0).ravel())
    assert es.nees(run, truth).inside < 0.1
