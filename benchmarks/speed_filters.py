"""Filters beside statsmodels, dynamax, filterpy, fast-kalman and plain NumPy. All work in float64."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import echotrack as et
from benchmarks.harness import Row, best_times, duration, race
from echotrack import estimation as es

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["JAX_ENABLE_X64"] = "1"

F, Q = np.eye(4) + np.eye(4, k=2), np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2)) / 100
H, R, POLAR_R = np.eye(2, 4), 100 * np.eye(2), np.diag([10, 0.001]) ** 2
X0, P0 = np.array([5000.0, 9000, 5, 10]), np.diag([100.0, 100, 4, 4])


def move(x):
    return x @ F.T


def measure(x, xp=np):
    return xp.stack([xp.hypot(x[..., 0], x[..., 1]), xp.arctan2(x[..., 0], x[..., 1])], axis=-1)


def measure_one(x):
    return np.array([np.hypot(x[0], x[1]), np.arctan2(x[0], x[1])])


def jacobian_of_one(x):
    square = x[0] ** 2 + x[1] ** 2
    return np.array([[x[0] / square**0.5, x[1] / square**0.5, 0, 0], [x[1] / square, -x[0] / square, 0, 0]])


KALMAN = et.KalmanFilter(et.LinearModel(F=F, Q=Q, H=H, R=R))
OWN = et.NonlinearModel(f=move, Q=Q, h=measure, R=POLAR_R, angles=(1,))
READY = es.Model(es.constant_velocity(0.01), es.polar(10, 0.001))


def checked_race(work, ours, peer, theirs, goal, tolerance=1e-4, part=np.s_[...]):
    """`ours` returns a run, and `theirs` the means, or the `part` of them that the peer keeps."""
    assert_allclose(ours().mean[part], theirs(), atol=tolerance)
    return race(work, ours, {peer: theirs}, goal)


def long_series(n, m, steps, goals=(None, None), changing=False):
    from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, SMOOTHER_STATE_COV, KalmanSmoother

    F, H, x0, P0 = np.eye(n) + np.eye(n, k=m), np.eye(m, n), np.zeros(n), 100 * np.eye(n)
    Q, R, rng = np.eye(n) / 10, np.eye(m), np.random.default_rng(0)
    z, R = rng.normal(size=(steps, m)), R * rng.uniform(1, 2, (steps, 1, 1)) if changing else R
    peer = KalmanSmoother(m, n, design=H, transition=F, selection=np.eye(n), state_cov=Q)
    peer.bind(z)
    peer["obs_cov"] = np.asfortranarray(R.T)
    peer.initialize_known(x0, P0)
    ours = et.KalmanFilter(et.LinearModel(F=F, Q=Q, H=H, R=R))
    work = f"{n} states, {steps:,} steps" + ", R changing" * changing
    yield checked_race(
        f"Kalman, {work}",
        lambda: ours.filter(z, x0, P0),
        "statsmodels",
        lambda: peer.filter().filtered_state.T,
        goals[0],
    )
    yield checked_race(
        f"Smoother, {work}",
        lambda: ours.smooth(z, x0, P0),
        "statsmodels",
        lambda: peer.smooth(SMOOTHER_STATE | SMOOTHER_STATE_COV).smoothed_state.T,
        goals[1],
    )


def sizes():
    yield from long_series(4, 2, 100_000, (5, 4))
    yield from long_series(4, 2, 50_000, changing=True)
    for n, m, steps in ((2, 1, 30_000), (6, 3, 20_000), (9, 3, 10_000), (30, 10, 2_000)):
        yield from long_series(n, m, steps)
    yield from long_series(30, 10, 2_000, changing=True)


def compiled_by_jax(function, *arguments):
    """A call that computes all the results, and returns the means."""
    import jax

    compiled, arguments = jax.jit(function), jax.device_put(arguments)
    return lambda: jax.block_until_ready(compiled(*arguments))[0]


def batches():
    import jax
    from dynamax.linear_gaussian_ssm import inference as dynamax

    def theirs(z, R, smooth=False):
        parameters = dynamax.make_lgssm_params(*map(jax.numpy.asarray, (X0, P0, F, Q, H, R)))
        if smooth:
            run = dynamax.lgssm_smoother(parameters, z)
            return run.smoothed_means, run.smoothed_covariances, run.marginal_loglik
        run = dynamax.lgssm_filter(parameters, z)
        return run.filtered_means, run.filtered_covariances, run.marginal_loglik

    _, z = KALMAN.model.simulate(100, X0, P0, series=10_000, seed=0)
    work = "10,000 series of 100 steps"
    for name, method in (("Kalman", KALMAN.filter), ("Smoother", KALMAN.smooth)):
        # The covariances are the same for all series. Told so, dynamax keeps one copy too.
        for peer, axis in (("dynamax", 0), ("dynamax with shared covariances", None)):
            batched = jax.vmap(partial(theirs, R=R, smooth=name == "Smoother"), out_axes=(0, axis, 0))
            yield checked_race(f"{name}, {work}", partial(method, z, X0, P0), peer, compiled_by_jax(batched, z), 2)
    own = R * np.random.default_rng(0).uniform(1, 2, (len(z), 1, 1))
    ours, peer = partial(KALMAN.filter, z, X0, P0, R=own[:, None]), compiled_by_jax(jax.vmap(theirs), z, own)
    yield checked_race(f"Kalman, {work}, each with its own R", ours, "dynamax", peer, 2)


def filterpy(kind):
    """A filterpy filter at the start, and its update's further arguments."""
    from filterpy import kalman

    if kind == "Unscented":
        points = kalman.MerweScaledSigmaPoints(4, alpha=1, beta=2, kappa=0)
        peer = kalman.UnscentedKalmanFilter(4, 2, 1, measure_one, lambda x, dt: F @ x, points)
    else:
        peer = kalman.KalmanFilter(4, 2) if kind == "Kalman" else kalman.ExtendedKalmanFilter(4, 2)
    peer.x, peer.P, peer.F, peer.Q, peer.H, peer.R = X0, P0, F, Q, H, R if kind == "Kalman" else POLAR_R
    return peer, (jacobian_of_one, measure_one) if kind == "Extended" else ()


def step_through(live, z, *arguments):
    for measured in z:
        live.predict()
        live.update(measured, *arguments)
    return live


def filterpy_last(kind, z):
    peer, arguments = filterpy(kind)
    return step_through(peer, z, *arguments).x


def single_steps():
    for kind, ours, goal in (("Kalman", KALMAN, 4), ("Extended", et.ExtendedKalmanFilter(OWN), None)):
        z = list(ours.model.simulate(1000, X0, P0, seed=0)[1])
        yield checked_race(
            f"{kind}, 1,000 calls of predict and update",
            lambda ours=ours, z=z: step_through(ours.start(X0, P0), z),
            "filterpy",
            partial(filterpy_last, kind, z),
            goal,
        )


def ready_models():
    import jax
    import kalman
    from dynamax import nonlinear_gaussian_ssm as dynamax

    _, z = OWN.simulate(20_000, X0, P0, seed=0)
    anticlockwise = np.column_stack([z[:, 0], np.pi / 2 - z[:, 1]])

    def fast_kalman():
        peer = kalman.RangeBearingEKF2D()
        peer.dt, peer.x, peer.P, peer.Q, peer.R = 1.0, *(a.ravel().tolist() for a in (X0, P0, Q, POLAR_R))
        peer.update_many(anticlockwise)
        return peer.x

    def unscented(z):
        parameters = dynamax.ParamsNLGSSM(X0, P0, move, Q, partial(measure, xp=jax.numpy), POLAR_R)
        run = dynamax.unscented_kalman_filter(parameters, z, dynamax.UKFHyperParams(1, 2, 0))
        return run.filtered_means, run.filtered_covariances

    work = "ready range and azimuth, 20,000 steps"
    ours = partial(et.ExtendedKalmanFilter(READY).filter, z, X0, P0, dt=1)
    yield checked_race(
        f"Extended, {work}", ours, "fast-kalman, which keeps only the last state", fast_kalman, 2, part=-1
    )
    ours = partial(et.UnscentedKalmanFilter(READY).filter, z, X0, P0, dt=1)
    yield checked_race(f"Unscented, {work}", ours, "dynamax", compiled_by_jax(unscented, z), 2, tolerance=0.5)


def own_functions():
    _, one = OWN.simulate(1000, X0, P0, seed=0)
    _, many = OWN.simulate(100, X0, P0, series=1000, seed=0)
    for kind, ours in (("Extended", et.ExtendedKalmanFilter(OWN)), ("Unscented", et.UnscentedKalmanFilter(OWN))):
        work = f"{kind}, the user's NumPy functions"
        theirs = partial(filterpy_last, kind, one)
        yield checked_race(f"{work}, one series", partial(ours.filter, one, X0, P0), "filterpy", theirs, 2, 0.2, -1)
        # filterpy takes series one by one, so ten of them stand for the thousand.
        our_time, their_time = best_times(
            partial(ours.filter, many, X0, P0), lambda kind=kind: [filterpy_last(kind, z) for z in many[:10]]
        )
        ratio = 100 * their_time / our_time
        result = f"{ratio:,.1f}× filterpy ({duration(our_time)} against {duration(100 * their_time)})"
        yield Row(f"{work}, 1,000 series", result, "50×", ratio >= 50)


def plain_particles(z, count):
    rng, root, means, covs = np.random.default_rng(0), np.linalg.cholesky(Q), [], []
    x, logs = rng.multivariate_normal(X0, P0, count), np.zeros(count)
    for measured in z:
        residuals = measured - measure(x)
        residuals[:, 1] = (residuals[:, 1] + np.pi) % (2 * np.pi) - np.pi
        logs -= residuals**2 @ (0.5 / POLAR_R.diagonal())
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        means.append(weights @ x)
        deviations = x - means[-1]
        covs.append(deviations.T * weights @ deviations)
        if 1 / (weights @ weights) < count / 2:
            parents = np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) / count)
            x, logs = x.take(parents, axis=0, mode="clip"), np.zeros(count)
        x = move(x) + rng.standard_normal(x.shape) @ root.T
    return np.array(means)


def particles():
    _, z = OWN.simulate(100, X0, P0, seed=0)
    for name, model, keywords in (("the user's functions", OWN, {}), ("ready model", READY, {"dt": 1})):
        ours = partial(et.ParticleFilter(model, 10_000, seed=0).filter, z, X0, P0, **keywords)
        work = f"10,000 particles, 100 steps, {name}"
        yield checked_race(work, ours, "plain NumPy", partial(plain_particles, z, 10_000), 2, tolerance=3)


def modes():
    from filterpy.kalman import IMMEstimator

    _, z = KALMAN.model.simulate(300, X0, P0, seed=0)
    transition = np.array([[0.9, 0.1], [0.1, 0.9]])

    def theirs():
        calm, agile = filterpy("Kalman")[0], filterpy("Kalman")[0]
        agile.Q = 100 * Q
        return step_through(IMMEstimator([calm, agile], [0.5, 0.5], transition), z).x

    imm = et.IMM([KALMAN, et.LinearModel(F=F, Q=100 * Q, H=H, R=R)], transition)
    yield checked_race("IMM, two modes, 300 steps", partial(imm.filter, z, X0, P0), "filterpy", theirs, None, part=-1)


def growth():
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(3_000_000, 2)), R * rng.uniform(1, 2, (3_000_000, 1, 1))
    short, long = best_times(*(partial(KALMAN.filter, z[:k], X0, P0, R=noise[:k]) for k in (300_000, 3_000_000)))
    yield Row("Kalman, 3,000,000 steps against 300,000", f"{long / short:.1f} times as long", "12", long <= 12 * short)


def rows() -> Iterator[Row]:
    for part in (sizes, batches, single_steps, ready_models, own_functions, particles, modes, growth):
        yield from part()
