"""Clutter whose shape is left out: pooled over the frame, or integrated out in each window."""

import numpy as np
import pytest
from scipy import stats

import echotrack as et
from echotrack.detection.bayes.per_window import WindowTest
from echotrack.detection.ratio import ratio_law
from tests.detection.laws.oracles import DRAW, SCIPY, has_mean, is_binomial

SHAPED = [law for law in DRAW if law != et.Exponential()]
WINDOW = {"train": 16, "guard": 2}


def multiple_of_design(fitted, truth):
    """The true false-alarm rate of a fitted detector's whole windows, over the rate asked for."""
    multiplier = ratio_law(fitted.statistic, fitted.clutter, 32).isf(fitted.pfa)
    return ratio_law(fitted.statistic, truth, 32).sf(multiplier) / fitted.pfa


@pytest.mark.parametrize("shape", [2, 6, 20])
@pytest.mark.parametrize("statistic", [et.OrderStatistic(24), et.TrimmedMean(0, 4)], ids=repr)
def test_pooled_pareto_is_within_a_third_of_design_on_a_million_cells(statistic, shape):
    power = stats.lomax(shape).rvs((1000, 1000), random_state=shape)
    fitted = et.Detector(1e-4, **WINDOW, statistic=statistic, clutter=et.ParetoII()).fit(power)
    assert 1 / 1.3 < multiple_of_design(fitted, et.ParetoII(shape)) < 1.3
    assert is_binomial(fitted.mask(power), 1e-4)


@pytest.mark.parametrize("truth", SHAPED, ids=repr)
def test_a_pooled_shape_ignores_targets_and_a_varying_level(truth):
    random = np.random.default_rng(0)
    power = DRAW[truth]((500, 600), random)
    power += (random.random(power.shape) < 0.01) * random.exponential(30 * truth.isf(1e-3), power.shape)
    power *= 10 ** random.uniform(-3, 3, (500, 1)) * np.geomspace(1, 10, 600)
    fitted = et.Detector(1e-3, **WINDOW, clutter=truth.with_shape(None)).fit(power)
    assert 1 / 1.3 < multiple_of_design(fitted, truth) < 1.3


@pytest.mark.parametrize(("power", "message"), [(np.ones(500), "too alike"), (np.arange(40.0), "fewer than")])
def test_a_shape_cannot_be_pooled_from_nothing(power, message):
    with pytest.raises(et.InputError, match=message):
        et.Detector(**WINDOW, clutter=et.K()).fit(power)


@pytest.mark.parametrize("truth", [et.Weibull(0.6), et.LogNormal(1.2), et.ParetoI(3)], ids=repr)
@pytest.mark.parametrize(("statistic", "n"), [(None, 3), (None, 16), (et.OrderStatistic(12), 16)])
def test_three_per_window_detectors_are_exactly_cfar(truth, statistic, n):
    cells = DRAW[truth]((20_000, n), np.random.default_rng(0))
    test = WindowTest(type(truth)(pooled=False), statistic)
    thresholds = test.threshold(cells, 1e-2)
    assert has_mean(SCIPY[truth].sf(thresholds), 1e-2, slack=0.01)
    # Another shape and scale are a power and a multiple of the same cells.
    assert test.threshold(1e5 * cells[:99] ** 0.2, 1e-2) == pytest.approx(1e5 * thresholds[:99] ** 0.2, rel=1e-3)


@pytest.mark.parametrize("truth", SHAPED, ids=repr)
@pytest.mark.parametrize("statistic", [None, et.TrimmedMean(1, 3), et.CensoredMean()], ids=repr)
def test_the_sliding_detector_agrees_with_the_predictive_law(truth, statistic):
    row, family = DRAW[truth](17, np.random.default_rng(1)), type(truth)(pooled=False)
    law = et.predictive(np.delete(row, 8), family, statistic)
    row[8] = law.isf(1e-3)
    detector = et.Detector(1e-6, train=8, guard=0, wrap=True, statistic=statistic, clutter=family)
    assert detector.p_value(row)[8] == pytest.approx(1e-3, rel=0.02)
    assert law.sf(detector.threshold(row)[8]) == pytest.approx(1e-6, rel=0.02)


def test_a_window_is_judged_alike_in_any_company():
    cells, test = np.random.default_rng(0).pareto(3, (300, 16)), WindowTest(et.ParetoII(pooled=False), None)
    assert np.array_equal(test.threshold(cells, 1e-4)[137:142], test.threshold(cells[137:142], 1e-4))


def test_a_statistic_that_does_more_than_censor_sets_the_scale():
    row = np.random.default_rng(2).exponential(size=17) * np.repeat([1, 5], [9, 8])
    thresholds = []
    for statistic in (et.SmallestOf(), et.GreatestOf()):
        detector = et.Detector(1e-3, train=8, guard=0, wrap=True, statistic=statistic, clutter=et.Gamma(pooled=False))
        thresholds.append(detector.threshold(row)[8])
        law = et.predictive(np.delete(row, 8), et.Gamma(), statistic)
        assert law.sf(thresholds[-1]) == pytest.approx(1e-3, rel=0.02)
    assert thresholds[0] < thresholds[1]


def test_per_window_pareto_ii_is_cautious_and_censors_targets():
    power = stats.lomax(3).rvs((100, 200), random_state=0)
    detector = et.Detector(1e-2, **WINDOW, statistic=et.TrimmedMean(0, 4), clutter=et.ParetoII(pooled=False))
    assert 0.1 < detector.mask(power).mean() / 1e-2 < 1
    power[0, [100, 105, 110]] = 1e5, 1e7, 1e30
    assert detector.mask(power)[0, [100, 105, 110]].all()
    assert (np.diff(detector.log_p_value(power)[0, [100, 105, 110]]) < 0).all()


@pytest.mark.parametrize("family", [et.Weibull, et.LogNormal, et.ParetoI, et.ParetoII])
def test_per_window_detectors_on_degenerate_rows(family):
    detector = et.Detector(1e-3, train=4, guard=0, clutter=family(pooled=False))
    for row in (np.full(20, 3.0), np.zeros(20), np.full(20, np.nan), np.array([1.0, 1e9]), np.empty(0)):
        assert not detector.mask(row).any()
    row = np.random.default_rng(0).exponential(size=30)
    row[10] = np.inf
    assert np.flatnonzero(detector.mask(row)).tolist() == [10]
