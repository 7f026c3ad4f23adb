import numpy as np
import pytest
from scipy import integrate, special, stats

import echotrack as et
from echotrack.detection.laws.algebra import quotient
from echotrack.detection.laws.level import level_law
from echotrack.detection.laws.tilting import Need, simulate_level
from echotrack.detection.laws.trimming import censored_level
from echotrack.detection.ratio import ratio_law
from echotrack.detection.statistics import as_statistic
from tests.detection.laws.oracles import DRAW, is_binomial, statistics

RATES = np.array([0.3, 1e-2, 1e-5, 1e-8])
NOISE = et.Exponential()


def rates_by(level, clutter, multipliers):
    return quotient(clutter, level).sf(multipliers)


@pytest.mark.parametrize(
    ("statistic", "clutter", "n", "pfa", "published"),
    [
        (et.OrderStatistic(6), NOISE, 8, 1e-6, 46.7),
        (et.OrderStatistic(12), NOISE, 16, 1e-6, 20.95),
        (et.OrderStatistic(18), NOISE, 24, 1e-6, 16.29),
        (et.OrderStatistic(24), NOISE, 32, 1e-6, 14.40),
        (et.Mean(), NOISE, 16, 1e-4, 12.45),
        (et.Mean(), NOISE, 32, 1e-6, 17.28),
        (et.Mean(), et.Gamma(10), 20, 1e-3, 2.344),
    ],
)
def test_published_multipliers(statistic, clutter, n, pfa, published):
    assert ratio_law(statistic, clutter, n).isf(pfa) == pytest.approx(published, rel=1e-3)


@pytest.mark.parametrize("clutter", DRAW, ids=repr)
@pytest.mark.parametrize("statistic", statistics(16), ids=repr)
def test_every_pair_holds_its_rate_at_any_scale_and_at_the_edges(statistic, clutter):
    power = DRAW[clutter]((8000, 36), np.random.default_rng(0))
    detector = et.Detector(1e-2, train=8, guard=1, statistic=statistic, clutter=clutter)
    mask = detector.mask(power)
    assert is_binomial(mask[:, 9:-9], 1e-2)
    assert is_binomial(mask[:, np.r_[:9, -9:0]], 1e-2)
    for gain in (2.0**40, 2.0**-40):
        assert np.array_equal(detector.mask(power[:1000] * gain), mask[:1000])


@pytest.mark.parametrize("statistic", statistics(16), ids=repr)
def test_two_dimensions_with_missing_cells(statistic):
    random = np.random.default_rng(1)
    power = stats.lomax(4).rvs((1500, 9, 14), random_state=random)
    power[random.random(power.shape) < 0.2] = np.nan
    detector = et.Detector(1e-2, train=(1, 1), guard=(1, 1), statistic=statistic, clutter=et.ParetoII(4))
    assert is_binomial(detector.mask(power)[~np.isnan(power + detector.threshold(power))], 1e-2)


@pytest.mark.parametrize("n", [1, 2, 5, 32, 257, 3001])
def test_the_general_methods_agree_with_the_closed_forms_down_to_1e_8(n):
    for statistic in [et.Mean(), et.GreatestOf(), et.SmallestOf(), et.OrderStatistic(1 + n // 2)]:
        level = level_law(statistic, ((NOISE, n),), Need(NOISE))
        assert rates_by(level, NOISE, ratio_law(statistic, NOISE, n).isf(RATES)) / RATES == pytest.approx(1, abs=2e-3)
    trimmed = et.TrimmedMean(n // 8, n // 4)
    level = level_law(trimmed, ((NOISE, n),), Need(NOISE))
    assert rates_by(level, NOISE, ratio_law(trimmed, NOISE, n).isf(RATES)) / RATES == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("n", [3, 16, 200])
def test_the_geometric_mean_of_log_normal_cells_gives_a_log_normal_ratio(n):
    multipliers = ratio_law(et.GeometricMean(), et.LogNormal(1.5), n).isf(RATES)
    assert stats.lognorm(1.5 * np.sqrt(1 + 1 / n)).sf(multipliers) / RATES == pytest.approx(1, abs=2e-3)


def test_an_order_statistic_in_pareto_clutter_against_direct_integration():
    clutter, multiplier = stats.lomax(3), ratio_law(et.OrderStatistic(12), et.ParetoII(3), 16).isf(1e-8)
    rate, _ = integrate.quad(lambda u: stats.beta.pdf(u, 12, 5) * clutter.sf(multiplier * clutter.ppf(u)) * 1e8, 0, 1)
    assert rate == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("clutter", [et.Weibull(0.5), et.K(0.8, looks=2), et.ParetoII(4)], ids=repr)
def test_quadrature_and_simulation_agree(clutter):
    for statistic, n in [(et.Mean(), 12), (et.GeometricMean(), 20), (et.CensoredMean(), 6)]:
        level = simulate_level(statistic, ((clutter, n),), Need(clutter, error=0.01))
        rates = rates_by(level, clutter, ratio_law(statistic, clutter, n).isf(RATES))
        assert rates / RATES == pytest.approx(1, abs=4 * level.error)


@pytest.mark.parametrize("n", [77, 150, 900])
def test_the_censored_mean_between_and_beyond_its_anchors(n):
    clutter = et.K(0.5)
    multipliers = ratio_law(et.CensoredMean(), clutter, n).isf(RATES)
    assert rates_by(censored_level(clutter, n, 10), clutter, multipliers) / RATES == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("n", "low", "high"), [(16, 1, 0), (40, 0, 1), (160, 3, 3), (700, 0, 30), (700, 350, 1)])
def test_trims_too_light_for_quadrature(n, low, high):
    trimmed = et.TrimmedMean(low, high)
    level = level_law(trimmed, ((NOISE, n),), Need(NOISE))
    assert rates_by(level, NOISE, ratio_law(trimmed, NOISE, n).isf(RATES)) / RATES == pytest.approx(1, abs=0.02)


def test_a_users_function_is_calibrated_within_its_stated_error():
    def root_mean_square(cells, axis=-1):
        return np.sqrt(np.mean(cells**2, axis=axis))

    # The squares of these cells are exponential, so the squared ratio has the law of cell averaging.
    law = ratio_law(as_statistic(root_mean_square), et.Weibull(2), 16)
    assert 0 < law.error <= 0.005
    assert (1 + law.isf(RATES) ** 2 / 16) ** -16 / RATES == pytest.approx(1, abs=4 * law.error)


def test_a_users_function_and_distribution_in_the_detector():
    def nearest_count_most(cells, axis=-1):
        return np.average(cells, axis=axis, weights=np.hanning(cells.shape[axis] + 2)[1:-1])

    power = stats.fisk(2.5).rvs((4000, 40), random_state=2)
    detector = et.Detector(1e-2, train=4, guard=1, statistic=nearest_count_most, clutter=stats.fisk(2.5, scale=7))
    assert is_binomial(detector.mask(power), 1e-2)


@pytest.mark.parametrize("clutter", [NOISE, et.Gamma(300), et.ParetoI(3), et.K(0.1)], ids=repr)
@pytest.mark.parametrize("statistic", statistics(16), ids=repr)
def test_quick_log_p_values_are_accurate_and_stay_in_order(statistic, clutter):
    law, ratios = ratio_law(statistic, clutter, 16), np.geomspace(1e-15, 1e60, 5000)
    log_p = law.logsf(ratios)
    assert log_p == pytest.approx(law.log_tail(np.log(ratios)), abs=2e-4)
    assert (np.diff(log_p[log_p < -1e-3]) < 0).all()
    assert np.isfinite(log_p).all()
    np.testing.assert_array_equal(law.logsf([0, np.inf, np.nan]), [0, -np.inf, np.nan])


def test_greatest_and_smallest_of_unequal_halves():
    def tail(multiplier, choose):
        def integrand(first, second):
            log_density = 2 * np.log(first) + 6 * np.log(second) - first - second - special.gammaln([3, 7]).sum()
            return np.exp(log_density - multiplier * choose(first / 3, second / 7))

        grid = np.geomspace(1e-4, 60, 1500)
        return np.trapezoid(np.trapezoid(integrand(grid[:, None], grid), grid), grid)

    for statistic, choose in [(et.GreatestOf(halves=(3, 7)), np.maximum), (et.SmallestOf(halves=(3, 7)), np.minimum)]:
        assert tail(ratio_law(statistic, NOISE, 10).isf(1e-4), choose) == pytest.approx(1e-4, rel=1e-3)
