import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import fftconvolve

import echotrack as et
from echotrack import estimation as es
from tests.estimation import textbook
from tests.estimation.textbook import error

F, Q = textbook.constant_velocity(axes=1)
MODEL, X0, P0 = et.LinearModel(F=F, Q=Q, H=[1, 0], R=4), np.zeros(2), np.eye(2)
Z = MODEL.simulate(30, X0, P0, seed=0)[1]


def test_a_seed_repeats_the_run():
    seeded = et.ParticleFilter(MODEL, 501, seed=1)
    assert_array_equal(seeded.filter(Z, X0, P0).mean, seeded.filter(Z, X0, P0).mean)
    assert (seeded.filter(Z, X0, P0).mean != et.ParticleFilter(MODEL, 501, seed=2).filter(Z, X0, P0).mean).all()


@pytest.mark.parametrize("jump", [50, 1e6, 1e200])
@pytest.mark.parametrize("w", [None, stats.uniform()])
def test_a_lost_target_is_reported(jump, w):
    z = Z + jump * (np.arange(30) >= 12)[:, None]
    model = et.LinearModel(F=F, Q=Q, H=[1, 0], R=16, w=w)
    with pytest.raises(es.LostTargetError, match="at step 12"):
        et.ParticleFilter(model, 1000, seed=0).filter(z, X0, P0)


@pytest.mark.parametrize(("q", "r", "p"), [(1, 1e-4, 1), (1, 4, 1e8), (0, 4, 100)], ids=["sharp", "vague", "no noise"])
def test_the_cloud_does_not_collapse(q, r, p):
    model = et.LinearModel(F=F, Q=q * Q, H=[1, 0], R=r)
    _, z = model.simulate(60, X0, P0, seed=1)
    exact, run = (chosen.filter(z, X0, p * P0) for chosen in (et.KalmanFilter(model), et.ParticleFilter(model, seed=0)))
    assert error(run, exact.mean, exact.cov) < 0.3


def bayes_on_a_grid(grid, mass, likelihoods, move):
    """Means, variances and the log-likelihood."""
    means, variances, log_likelihood = [], [], 0
    for likelihood in likelihoods:
        log_likelihood += np.log(mass @ likelihood)
        mass = mass * likelihood / (mass @ likelihood)
        means.append([grid @ mass]), variances.append([[(grid - grid @ mass) ** 2 @ mass]])
        mass = move(mass)
    return np.array(means), np.array(variances), log_likelihood


@pytest.mark.parametrize("law", [stats.t(3), stats.expon(), stats.cauchy()], ids=lambda law: law.dist.name)
def test_other_noise_agrees_with_bayes_rule(law):
    centre, scale = (law.mean(), law.std()) if np.isfinite(law.std()) else (0, 1)
    model = et.LinearModel(F=1, Q=0.25, H=1, R=1, v=stats.laplace(), w=law)
    _, z = model.simulate(15, 0, 1, seed=0)
    grid, spacing = np.linspace(-15, 15, 30_001, retstep=True)
    step = stats.laplace.pdf(grid, scale=0.5 / np.sqrt(2)) * spacing
    *moments, log_likelihood = bayes_on_a_grid(
        grid,
        stats.norm.pdf(grid) * spacing,
        law.pdf(centre + scale * (z - grid)) * scale,
        lambda mass: fftconvolve(mass, step, "same"),
    )
    run = et.ParticleFilter(model, 20_000, seed=0).filter(z, 0, 1)
    # Four standard errors of a variance from 500 particles, the fewest that the filter lets count.
    assert error(run, *moments) < 4 * np.sqrt(2 / 500)
    assert np.mean(np.abs(run.mean - moments[0]) / run.std) < 0.03
    assert run.log_likelihood == pytest.approx(log_likelihood, abs=0.3)


def test_a_state_with_two_peaks_agrees_with_bayes_rule():
    model = et.NonlinearModel(f=lambda x: x / 2 + 25 * x / (1 + x**2) + 1, Q=10, h=lambda x: x**2 / 20, R=1)
    _, z = model.simulate(20, 0, 5, seed=0)
    grid, spacing = np.linspace(-35, 35, 1001, retstep=True)
    step = stats.norm.pdf(grid[:, None], grid / 2 + 25 * grid / (1 + grid**2) + 1, np.sqrt(10)) * spacing
    *moments, log_likelihood = bayes_on_a_grid(
        grid, stats.norm.pdf(grid, 0, np.sqrt(5)) * spacing, stats.norm.pdf(z, grid**2 / 20), step.dot
    )
    run = et.ParticleFilter(model, 20_000, seed=0).filter(z, 0, 5)
    assert np.abs((run.mean - moments[0]) / np.sqrt(moments[1][:, 0])).max() < 0.15
    assert run.log_likelihood == pytest.approx(log_likelihood, abs=0.3)


def test_heavy_tails_shrug_off_an_outlier():
    z = Z + 1e4 * (np.arange(30) == 12)[:, None]
    robust = et.ParticleFilter(et.LinearModel(F=F, Q=Q, H=[1, 0], R=4, w=stats.t(3)), 5000, seed=0)
    without = robust.filter(np.where(z == Z, z, np.nan), X0, P0)
    assert error(robust.filter(z, X0, P0), without.mean, without.cov) < 0.3


def test_resampling_is_systematic():
    live = et.ParticleFilter(et.LinearModel(F=1, Q=0, H=1, R=0.05), 1000, seed=0, jitter=0).start(0, 1)
    live.update(0.5)
    before, weights = live.particles[:, 0], live.weights
    live.predict()
    copies = (before[:, None] == live.particles[:, 0]).sum(axis=1)
    assert copies.sum() == 1000
    assert np.abs(copies - 1000 * weights).max() < 1
    assert_allclose(live.weights, 1e-3)
