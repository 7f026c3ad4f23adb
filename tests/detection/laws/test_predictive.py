import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import echotrack as et
from tests.detection.laws.oracles import DRAW, statistics

CELLS = np.random.default_rng(0).exponential(3, size=16)
POWERS = np.array([0.5, 10, 100])


def same(actual, expected, rel):
    return actual == pytest.approx(expected, rel=rel, abs=0)


def test_exponential_clutter_with_the_jeffreys_prior_is_cell_averaging():
    threshold = CELLS.sum() * (1e-6 ** (-1 / 16) - 1)
    assert same(et.predictive(CELLS, et.Exponential()).isf(1e-6), threshold, 1e-12)
    # With the prior spelt out, the posterior is integrated numerically.
    assert same(et.predictive(CELLS, et.Exponential(), prior=lambda scale: -np.log(scale)).isf(1e-6), threshold, 1e-9)


def test_the_least_cell_gives_the_known_rule():
    law, least = et.predictive(CELLS, et.Exponential(), et.OrderStatistic(1)), CELLS.min()
    assert same(law.sf(POWERS), 16 * least / (POWERS + 16 * least), 1e-12)
    assert same(law.isf(1e-4), least * 16 * (1 / 1e-4 - 1), 1e-10)

    row = np.insert(CELLS, 8, 0)
    detector = et.Detector(1e-4, train=8, guard=0, statistic=et.OrderStatistic(1), clutter=et.Exponential())
    for nudge in (0.999, 1.001):
        row[8] = nudge * 16 * (1 / 1e-4 - 1) * least
        assert detector.mask(row)[8] == (nudge > 1)


@pytest.mark.parametrize(("n", "k"), [(1, 1), (8, 6), (32, 24), (100, 3), (256, 192), (256, 256)])
def test_an_order_statistic_gives_the_alternating_sums(n, k):
    cells = np.random.default_rng(n).exponential(size=n)
    t, law = mpmath.mpf(np.sort(cells)[k - 1]), et.predictive(cells, et.Exponential(), et.OrderStatistic(k))

    def alternating_sum(z, order):
        terms = (mpmath.binomial(k - 1, i) * (-1) ** i / (z + t * (n - k + 1 + i)) ** order for i in range(k))
        return float(k * t * mpmath.binomial(n, k) * mpmath.fsum(terms))

    with mpmath.workdps(300):
        for z in (0.0, 0.3, 5.0, 40.0, 300.0):
            assert same(law.pdf(z), alternating_sum(z, 2), 1e-10)
            assert same(law.sf(z), alternating_sum(z, 1), 1e-10)


def test_a_conjugate_prior_acts_as_more_cells():
    expected = stats.lomax(40 + 16, scale=100 + CELLS.sum())
    for statistic, rel in [(None, 1e-8), (et.Mean(), 2e-3)]:
        law = et.predictive(CELLS, et.Exponential(), statistic, prior=stats.invgamma(40, scale=100))
        assert same(law.sf(POWERS), expected.sf(POWERS), rel)
        assert same(law.pdf(POWERS), expected.pdf(POWERS), rel)


def test_a_narrow_prior_on_the_scale_is_as_good_as_knowing_it():
    law = et.predictive(CELLS, et.K(2), prior=stats.uniform(5, 1e-4))
    assert same(law.sf(POWERS), et.K(2).sf(POWERS / 5), 1e-3)


def test_weibull_of_known_shape_given_all_the_cells():
    expected = (1 + POWERS**0.6 / (CELLS**0.6).sum()) ** -16
    assert same(et.predictive(CELLS, et.Weibull(0.6)).sf(POWERS), expected, 1e-8)
    assert same(et.predictive(CELLS, stats.weibull_min(0.6)).sf(POWERS), expected, 1e-5)


def test_weibull_with_both_parameters_unknown():
    def integral(z):
        def integrand(k):
            return np.exp(14 * np.log(k) + k * np.log(CELLS).sum() - 16 * np.log((CELLS**k).sum() + z**k))

        return integrate.quad(integrand, 0, 10, epsabs=0)[0]

    assert same(et.predictive(CELLS, et.Weibull()).sf(POWERS), [integral(z) / integral(0) for z in POWERS], 1e-6)


def test_the_closed_forms_with_both_parameters_unknown():
    logs = np.log(CELLS)
    student = stats.t(15, logs.mean(), logs.std(ddof=1) * np.sqrt(1 + 1 / 16))
    pareto = 16 / 17 * (1 + np.log(POWERS / CELLS.min()) / np.log(CELLS / CELLS.min()).sum()) ** -15
    for family, expected, rel in [(et.LogNormal(), student.sf(np.log(POWERS)), 1e-6), (et.ParetoI(), pareto, 0.03)]:
        law = et.predictive(CELLS, family)
        assert same(law.sf(POWERS), expected, 1e-10)
        assert same(law.sf(law.isf([0.999, 0.5, 1e-9])), [0.999, 0.5, 1e-9], 1e-8)
        assert same(et.predictive(CELLS, family, shape_prior=lambda shape: -np.log(shape)).sf(POWERS), expected, rel)


def test_pareto_ii_with_censored_cells_against_a_plain_grid():
    seen = np.sort(CELLS)[:12]
    shape, scale = np.geomspace(0.05, 1e4, 400)[:, None], np.geomspace(1e-4, 1e7, 800)
    log_likelihood = stats.lomax.logpdf(seen[:, None, None], shape, scale=scale).sum(axis=0)
    log_likelihood += 4 * stats.lomax.logsf(seen[-1], shape, scale=scale)
    posterior = special.softmax(log_likelihood + np.log(shape / (shape + 1) / np.sqrt(shape * (shape + 2))))
    expected = [(posterior * stats.lomax.sf(z, shape, scale=scale)).sum() for z in POWERS]
    with_targets = np.where(seen[-1] < CELLS, 1e6, CELLS)
    for statistic in (et.TrimmedMean(0, 4), et.OrderStatistic(12)):
        assert same(et.predictive(with_targets, et.ParetoII(), statistic).sf(POWERS), expected, 2e-3)


def test_a_sharp_prior_on_the_shape_is_as_good_as_knowing_it():
    law = et.predictive(CELLS, et.ParetoII(), shape_prior=stats.lognorm(1e-3, scale=4))
    assert same(law.sf(POWERS), et.predictive(CELLS, et.ParetoII(4)).sf(POWERS), 1e-3)


@pytest.mark.parametrize("clutter", DRAW, ids=repr)
def test_every_pair_gives_a_density_and_the_detectors_threshold(clutter):
    row = DRAW[clutter](17, np.random.default_rng(1))
    for statistic in [None, *statistics(16)]:
        law = et.predictive(np.delete(row, 8), clutter, statistic)
        powers = np.geomspace(*law.isf([0.6, 1e-3]), 400)
        assert same(np.trapezoid(law.pdf(powers), powers), 0.599, 1e-3)
        if statistic:
            detector = et.Detector(1e-3, train=8, guard=0, statistic=statistic, clutter=clutter)
            assert same(detector.threshold(row)[8], powers[-1], 1e-6)


@pytest.mark.parametrize("statistic", [et.OrderStatistic(12), et.GreatestOf()], ids=repr)
def test_missing_cells_are_treated_as_the_detector_treats_them(statistic):
    row = np.insert(CELLS, 8, 1.0)
    row[[10, 11, 15]] = np.nan
    threshold = et.Detector(1e-3, train=8, guard=0, statistic=statistic, clutter=et.K(2)).threshold(row)[8]
    assert same(et.predictive(np.delete(row, 8), et.K(2), statistic).isf(1e-3), threshold, 1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": []}, "needs a reference cell"),
        ({"reference": [0, np.nan]}, "needs a reference cell"),
        ({"reference": [1, -1]}, "negative"),
        ({"reference": [1, np.inf]}, "finite"),
        ({"reference": np.ones((2, 3))}, "one row"),
        ({"reference": [2, 2, 2], "clutter": et.Weibull()}, "unequal"),
        ({"reference": [1, 2], "statistic": et.OrderStatistic(3)}, "at least 3"),
        ({"reference": [1, 2], "statistic": lambda cells, axis: np.var(cells, axis)}, "does not scale"),
        ({"reference": [1, 2], "shape_prior": stats.expon()}, "leaves none out"),
        ({"reference": [1, 2], "prior": 3}, "prior must be"),
        ({"reference": [1, 2], "clutter": et.ParetoI(2), "prior": stats.uniform(5, 1)}, "possible"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(et.InputError, match=message):
        et.predictive(**arguments)


def test_masked_cells_are_missing_and_laws_may_be_text():
    masked = et.predictive(np.ma.masked_greater([1, 1, 1, 1e6], 5), "Exponential", "Mean")
    assert masked.isf(0.01) == pytest.approx(3 * (0.01 ** (-1 / 3) - 1))
