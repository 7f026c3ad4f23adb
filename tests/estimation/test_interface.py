"""What all the filters do alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echotrack as et
from echotrack import estimation as es
from tests.estimation import textbook
from tests.estimation.textbook import error

F, Q = textbook.constant_velocity()
G, H, R = np.eye(4, 1, -2), np.eye(2, 4), np.array([[25.0, 5], [5, 16]])
X0, P0, U = np.array([0.0, 0, 1, 2]), np.diag([100.0, 100, 4, 4]), np.sin(np.arange(20))[:, None]
LINEAR = et.LinearModel(F=F, Q=Q, H=H, R=R, G=G)
FUNCTIONS = et.NonlinearModel(f=lambda x, u: x @ F.T + u @ G.T, Q=Q, h=lambda x: x[..., :2], R=R)
Z = LINEAR.simulate(20, X0, P0, seed=0, u=U)[1]
Z[4], Z[9, 0] = np.nan, np.nan

FILTERS = {
    "kalman": lambda model: et.KalmanFilter(LINEAR),
    "extended": et.ExtendedKalmanFilter,
    "unscented": et.UnscentedKalmanFilter,
    "imm": lambda model: et.IMM([model, et.UnscentedKalmanFilter(model)], 0.9),
    "particle": lambda model: et.ParticleFilter(model, particles=20_000, seed=0),
}


@pytest.fixture(params=FILTERS)
def name(request):
    return request.param


@pytest.mark.parametrize("model", [LINEAR, FUNCTIONS], ids=["matrices", "functions"])
def test_on_a_linear_model_each_is_the_kalman_filter(name, model):
    filtered, smoothed, log_likelihood = textbook.kalman(Z, X0, P0, F, Q, H, R, U @ G.T)
    run, exact = FILTERS[name](model).filter(Z, X0, P0, u=U), et.KalmanFilter(LINEAR).filter(Z, X0, P0, u=U)
    # Five standard errors of a variance, with a tenth of the particles counting.
    tolerance = 5 * np.sqrt(2 / 2000) if name == "particle" else 1e-8
    assert error(run, *filtered) < tolerance
    assert run.log_likelihood == pytest.approx(log_likelihood, abs=2 * tolerance)
    assert_allclose(run.innovation, exact.innovation, atol=5 * tolerance)
    assert_allclose(run.innovation_cov, exact.innovation_cov, atol=50 * tolerance)
    assert_allclose(run.nis, exact.nis, rtol=tolerance, atol=tolerance)
    if name != "particle":
        assert error(FILTERS[name](model).smooth(Z, X0, P0, u=U), *smoothed) < tolerance


def test_step_by_step_is_the_whole_series(name):
    chosen = FILTERS[name](FUNCTIONS)
    run, live = chosen.filter(Z, X0, P0, u=U), chosen.start(X0, P0)
    for k in range(len(Z)):
        live.update(Z[k])
        for part in ("mean", "cov", "innovation", "innovation_cov", "nis"):
            assert_allclose(getattr(live, part), getattr(run, part)[k], atol=1e-7)
        live.predict(u=U[k])
    assert live.log_likelihood == pytest.approx(run.log_likelihood)


def test_forecasts(name):
    chosen = FILTERS[name](FUNCTIONS)
    ahead, live = chosen.forecast(Z[:1], X0, P0, steps=3, u=np.ones((4, 1))), chosen.start(X0, P0)
    live.update(Z[0])
    before = live.mean
    (means, covs), _, _ = textbook.kalman(np.vstack([Z[:1], np.full((3, 2), np.nan)]), X0, P0, F, Q, H, R, G[:, 0])
    assert error(ahead, means[1:], covs[1:]) < (0.1 if name == "particle" else 1e-8)
    assert error(ahead, *live.forecast(3, u=[1])) < 1e-8
    assert_array_equal(live.mean, before)


def test_a_batch_with_keywords_for_each_series(name):
    u = np.stack([U, -3 * U])
    run = FILTERS[name](FUNCTIONS).filter(np.stack([Z, Z]), X0, P0, u=u)
    expected = [textbook.kalman(Z, X0, P0, F, Q, H, R, own @ G.T)[0] for own in u]
    assert error(run, *map(np.array, zip(*expected, strict=True))) < (0.3 if name == "particle" else 1e-8)


def test_no_steps(name):
    assert FILTERS[name](LINEAR).filter(np.empty((0, 2)), X0, P0).mean.shape == (0, 4)


def test_a_refused_measurement_leaves_a_live_filter_as_it_was(name):
    live = FILTERS[name](FUNCTIONS).start(X0, P0)
    before = live.mean, live.cov
    for z, message in (([1, np.inf], "z has an infinite value"), ([1, 2, 3], r"z must have shape \(2,\), not \(3,\)")):
        with pytest.raises(et.InputError, match=message):
            live.update(z)
    assert error(live, *before) == 0


@pytest.mark.parametrize("name", list(FILTERS)[1:])
@pytest.mark.parametrize("broken", ["f", "h"])
def test_a_function_that_gives_nan_is_not_taken_for_a_gap(name, broken):
    functions = {"f": lambda x: x @ F.T, "h": lambda x: x[..., :2]}
    sound = functions[broken]
    functions[broken] = lambda x: sound(x) * np.nan
    with pytest.raises(es.LostTargetError, match="not finite"):
        FILTERS[name](et.NonlinearModel(Q=Q, R=R, **functions)).filter(Z, X0, P0)


def linear(**changes):
    return et.KalmanFilter(et.LinearModel(**{"F": F, "Q": Q, "H": H, "R": R} | changes))


def nonlinear(**changes):
    parts = {"f": lambda x: x @ F.T, "Q": Q, "h": lambda x: x[..., :2], "R": R}
    return et.ExtendedKalmanFilter(et.NonlinearModel(**parts | changes))


READY = et.ExtendedKalmanFilter(es.Model(es.constant_velocity(1), es.polar(1, 0.1)))
BAD = {
    r"F must have shape \(4, 4\) or \(20, 4, 4\), not \(4, 3\)": lambda: linear(F=F[:, :3]).filter(Z, X0, P0),
    r"F must have shape .*, not \(19, 4, 4\)": lambda: linear(F=[F] * 19).filter(Z, X0, P0),
    r"H must have shape \(2, 4\).*, not \(2, 3\)": lambda: linear(H=H[:, :3]).filter(Z, X0, P0),
    r"R must have shape \(2, 2\).*, not \(3, 3\)": lambda: linear(R=np.eye(3)).filter(Z, X0, P0),
    r"Q must have shape \(1, 1\).*, not \(4, 4\)": lambda: linear(Gamma=G).filter(Z, X0, P0),
    r"Q must be square, \(4, 4\) or \(3, 3\), not \(4, 3\)": lambda: linear(Q=Q[:, :3]).filter(Z, X0, P0),
    r"u must have shape \(1,\) or \(20, 1\), not \(3, 1\)": lambda: linear(G=G).filter(Z, X0, P0, u=[1, 2, 3]),
    r"z must have shape \(steps, 2\) or \(series, steps, 2\), not \(2, 20\)": lambda: linear().filter(Z.T, X0, P0),
    r"x0 must have shape \(4,\), not \(3,\)": lambda: linear().filter(Z, X0[:3], P0),
    r"P0 must have shape \(4, 4\), not \(4,\)": lambda: linear().start(X0, np.ones(4)),
    r"h\(x\), for x of shape \(9, 4\), must have shape \(9, 2\)": lambda: nonlinear(h=lambda x: x[:3]).filter(
        Z, X0, P0
    ),
    "R is not a covariance: it has a negative eigenvalue": lambda: linear(R=[[1e-12, 2], [2, 1e12]]),
    "Q is not a covariance: it has a negative eigenvalue": lambda: linear(Q=1.4 * np.eye(4) - 0.4),
    "R is not a covariance: it is not symmetric": lambda: linear(R=[[1e-12, 1e-13], [0, 1e-12]]),
    r"R\[1\] is not a covariance: it has a negative variance": lambda: linear(R=[R, -R]),
    "P0 is not a covariance": lambda: linear().filter(Z, X0, -P0),
    "R is not a covariance: it has a value that is not finite": lambda: linear(R=R * np.nan),
    r"R is NaN for a value that was measured, z at \[0, 0\]": lambda: linear(R=[R * np.nan] * 20).filter(Z, X0, P0),
    "R is NaN for a value that was measured": lambda: linear(R=[R * np.nan]).filter(Z, X0, P0),
    "R is not a covariance: it has a value": lambda: linear(R=[R * np.nan] * 2).start(X0, P0).update([1, 2]),
    r"F has a value that is not finite at \[0, 0\]": lambda: linear(F=np.full((4, 4), np.inf)),
    r"z has an infinite value at \[0, 1\]": lambda: linear().filter([[0, np.inf]], X0, P0),
    "z must be an array of real numbers": lambda: linear().filter(Z + 1j, X0, P0),
    "not finite from step 2": lambda: linear(F=1e100 * F).smooth(Z * np.nan, X0, P0),
    "no use for u=": lambda: linear().filter(Z, X0, P0, u=U),
    "no use for dt=": lambda: linear().start(X0, P0).predict(dt=0.1),
    "needs dt=": lambda: READY.filter(Z, X0, P0),
    r"dt, or .* must have shape \(20, ...\), not \(19,\)": lambda: READY.filter(Z, X0, P0, dt=np.ones(19)),
    "time must not run backwards": lambda: READY.filter(Z, X0, P0, time=-np.arange(20)),
    "sensor must have 2 to 3 values a step": lambda: READY.filter(Z[:2], X0, P0, dt=1, sensor=(3, 4)),
    "give both x0 and P0": lambda: linear().filter(Z, X0),
    "do not fix the whole state": lambda: linear(H=np.eye(2, 4, 2)).filter(Z),
    "only linear and ready models": lambda: nonlinear().filter(Z),
    "angles must list components from 0 to 1": lambda: nonlinear(angles=(2,)).filter(Z, X0, P0),
    "not linear": lambda: et.KalmanFilter(FUNCTIONS),
    "must sum to 1 along each row": lambda: et.IMM([LINEAR, LINEAR], [[0.9, 0.3], [0.1, 0.7]]),
    "the same axes": lambda: es.Model(es.constant_velocity(1, axes=3), es.polar(1, 0.1)),
    "R must be positive definite": lambda: et.ParticleFilter(linear(R=0 * R).model).filter(Z, X0, P0),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises(et.InputError, match=message):
        BAD[message]()


def in_place(x):
    x = x.copy()
    x[0] += x[2]
    x[1] += x[3]
    return x


STEP = np.eye(4) + np.eye(4, k=2)
ONE_STATE = {
    "in place": (in_place, lambda x: x @ STEP.T),
    "matrix first": (lambda x: STEP @ x, lambda x: x @ STEP.T),
    "norm": (
        lambda x: x / (1 + np.linalg.norm(x) / 99),
        lambda x: x / (1 + np.linalg.norm(x, axis=-1)[..., None] / 99),
    ),
}


@pytest.mark.parametrize("kind", [et.ExtendedKalmanFilter, et.UnscentedKalmanFilter, et.ParticleFilter])
@pytest.mark.parametrize("name", ONE_STATE)
def test_a_function_of_one_state_gives_what_its_batch_form_gives(name, kind):
    one, many = ONE_STATE[name]
    batch = et.NonlinearModel(many, np.eye(4), lambda x: x[..., :2], 9 * np.eye(2))
    single = et.NonlinearModel(one, np.eye(4), lambda x: np.array([x[0], x[1]]), 9 * np.eye(2))
    z = batch.simulate(8, [9, 9, 1, 1], seed=0)[1]
    more = {"particles": 200, "seed": 0} if kind is et.ParticleFilter else {}
    runs = [kind(model, **more).filter(z, [9, 9, 1, 1], np.eye(4)) for model in (single, batch)]
    np.testing.assert_allclose(runs[0].mean, runs[1].mean, atol=1e-6)


def test_assigning_a_matrix_is_refused_and_not_ignored():
    kalman = linear()
    for thing in kalman, kalman.model, kalman.start(X0, P0):
        with pytest.raises(et.InputError, match=r"update\(z, R=R\)"):
            thing.R = 2 * R


def test_dates_are_time_stamps_and_masked_rows_are_gaps():
    kalman = et.KalmanFilter(es.Model(es.constant_velocity(1), es.position(1)))
    seconds, gaps = np.cumsum(np.arange(20)), np.where(np.median(Z) < Z, np.nan, Z)
    dates = np.datetime64("2024-02-13") + seconds.astype("m8[s]")
    masked = [np.ma.array(row, mask=np.isnan(gap)) for row, gap in zip(Z, gaps, strict=True)]
    expected = kalman.filter(gaps, X0, P0, time=seconds).mean
    np.testing.assert_array_equal(kalman.filter(masked, X0, P0, time=dates).mean, expected)
