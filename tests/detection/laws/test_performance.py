import numpy as np
import pytest
from scipy import integrate, stats

import echotrack as et
from tests.detection.laws.oracles import DRAW, has_mean, is_binomial, statistics

SNR_DB = np.array([-10, 0, 10, 15, 20, 30])
SNR = 10 ** (SNR_DB / 10)
AVERAGING = et.Detector(1e-6, train=16, guard=2, statistic=et.Mean(), clutter=et.Exponential())
GAIN = 1e-6 ** (-1 / 32) - 1  # The threshold over the sum of the cells.
ROWS = 40_000


def with_target(power, target_power, random):
    return np.abs(np.sqrt(power) + np.sqrt(target_power) * np.exp(2j * np.pi * random.random(power.shape))) ** 2


def centre_hits(detector, rows):
    return detector.mask(rows)[:, rows.shape[1] // 2]


def test_swerling_1_has_its_closed_forms():
    assert AVERAGING.pd(SNR_DB) == pytest.approx((1 + GAIN / (1 + SNR)) ** -32, rel=1e-3)
    masked = (1 + GAIN / (1 + SNR)) ** -30 * (1 + GAIN) ** -2
    assert AVERAGING.pd(SNR_DB, interferers=2) == pytest.approx(masked, rel=2e-3)

    ordered = et.Detector(1e-6, train=16, guard=2, statistic=et.OrderStatistic(24), clutter=et.Exponential())
    ranks = np.arange(9, 33)[:, None]
    assert ordered.pd(SNR_DB) == pytest.approx((ranks / (ranks + 14.398525 / (1 + SNR))).prod(axis=0), rel=1e-3)


def test_swerling_2_over_several_looks_is_an_f_law():
    ratio = stats.f(20, 640)
    expected = ratio.sf(ratio.isf(1e-6) / (1 + SNR))
    assert AVERAGING.pd(SNR_DB, swerling=2, looks=10) == pytest.approx(expected, rel=2e-3)
    integrated = et.Detector(1e-6, train=16, guard=2, statistic=et.Mean(), clutter=et.Gamma(10))
    assert integrated.pd(SNR_DB, swerling=2) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("looks", [1, 4])
def test_a_steady_target_is_a_noncentral_f_law(looks):
    freedom = 2 * looks, 64 * looks
    expected = stats.ncf.sf(stats.f.isf(1e-6, *freedom), *freedom, 2 * looks * SNR[:5])
    assert AVERAGING.pd(SNR_DB[:5], swerling=0, looks=looks) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("swerling", "freedom"), [(1, 1), (3, 2), (4, 8)])
def test_other_cases_average_the_steady_one(swerling, freedom):
    threshold, target = stats.f.isf(1e-6, 8, 256), stats.gamma(freedom, scale=10 / freedom)
    expected, _ = integrate.quad(lambda snr: stats.ncf.sf(threshold, 8, 256, 8 * snr) * target.pdf(snr), 0, 200)
    assert AVERAGING.pd(10, swerling=swerling, looks=4) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("clutter", [law for law in DRAW if not hasattr(law, "looks")], ids=repr)
@pytest.mark.parametrize("swerling", [0, 3])
def test_pd_matches_simulation_in_each_law(clutter, swerling):
    random = np.random.default_rng(0)
    detector = et.Detector(1e-3, train=8, guard=0, statistic=et.OrderStatistic(12), clutter=clutter)
    snr_db, rows = detector.snr_needed(0.6, swerling=swerling), DRAW[clutter]((ROWS, 17), random)
    fluctuation = random.gamma(2, 0.5, ROWS) if swerling else 1
    rows[:, 8] = with_target(rows[:, 8], clutter.mean * 10 ** (snr_db / 10) * fluctuation, random)
    assert is_binomial(centre_hits(detector, rows), 0.6)


@pytest.mark.parametrize("statistic", statistics(16), ids=repr)
def test_interferers_match_simulation(statistic):
    random = np.random.default_rng(1)
    detector = et.Detector(1e-3, train=8, guard=0, statistic=statistic, clutter=et.ParetoII(4))
    rows = random.pareto(4, (ROWS, 17))
    for cell, snr in [(8, 100), (2, 30), (5, 30)]:
        rows[:, cell] = with_target(rows[:, cell], random.exponential(snr / 3, ROWS), random)
    assert has_mean(centre_hits(detector, rows), detector.pd(20, interferers=2, inr_db=10 * np.log10(30)), slack=0.01)


@pytest.mark.parametrize("statistic", statistics(16), ids=repr)
def test_a_steady_interferer_that_grows_with_the_target(statistic):
    random = np.random.default_rng(5)
    detector = et.Detector(1e-2, train=8, guard=0, statistic=statistic, clutter=et.Exponential())
    snr_db, rows = detector.snr_needed(0.7, swerling=0, interferers=1), random.exponential(size=(ROWS, 17))
    rows[:, [3, 8]] = with_target(rows[:, [3, 8]], 10 ** (snr_db / 10), random)
    assert has_mean(centre_hits(detector, rows), 0.7, slack=0.005)


def test_looks_at_spiky_clutter_match_simulation():
    random = np.random.default_rng(2)
    looks = random.weibull(0.7, (ROWS, 17, 3))
    level = looks[:, 1:].sum(axis=-1).mean(axis=-1)
    multiplier = np.quantile(looks[:, 0].sum(axis=-1) / level, 0.9)
    cell = with_target(looks[:, 0], random.exponential(10 * et.Weibull(0.7).mean, (ROWS, 3)), random).sum(axis=-1)
    detector = et.Detector(0.1, train=8, guard=0, statistic=et.Mean(), clutter=et.Weibull(0.7))
    assert has_mean(cell > multiplier * level, detector.pd(10, swerling=2, looks=3), slack=0.005)


def test_a_per_window_detector_needs_the_true_law():
    random = np.random.default_rng(3)
    detector = et.Detector(1e-3, train=8, guard=0, clutter=et.LogNormal(pooled=False))
    rows = random.lognormal(size=(10_000, 17))
    rows[:, 8] = with_target(rows[:, 8], random.exponential(100 * np.exp(0.5), 10_000), random)
    assert has_mean(centre_hits(detector, rows), detector.pd(20, clutter=et.LogNormal(1)), slack=0.01)
    with pytest.raises(et.InputError, match="say what the clutter is"):
        detector.pd(20)


def test_snr_needed_loss_and_roc():
    needed = 10 * np.log10(GAIN / (0.5 ** (-1 / 32) - 1) - 1)
    assert AVERAGING.snr_needed(0.5) == pytest.approx(needed, abs=1e-3)
    assert AVERAGING.cfar_loss(0.5) == pytest.approx(needed - 10 * np.log10(np.log(1e-6) / np.log(0.5) - 1), abs=5e-3)
    assert AVERAGING.snr_needed([1e-7, 0.9], interferers=1).tolist() == [-np.inf, np.inf]
    rates = np.array([1e-8, 1e-4, 0.1])
    assert AVERAGING.roc(10, rates) == pytest.approx((1 + (rates ** (-1 / 32) - 1) / 11) ** -32, rel=1e-3)


def test_cell_averaging_at_a_clutter_edge():
    strong = np.arange(17)
    weak_cell = (1 + 10 * GAIN) ** -strong * (1 + GAIN) ** (strong - 32.0)
    strong_cell = (1 + GAIN) ** -(strong + 16.0) * (1 + GAIN / 10) ** (strong - 16.0)
    rates = AVERAGING.edge_pfa(10)
    assert rates[17:] == pytest.approx(strong_cell, rel=2e-3)
    assert rates[:5] == pytest.approx(weak_cell[:5], rel=2e-3, abs=0)
    assert (rates[5:17] < 1e-9).all()


@pytest.mark.parametrize("statistic", statistics(8), ids=repr)
def test_a_clutter_edge_matches_simulation(statistic):
    detector = et.Detector(1e-2, train=4, guard=0, statistic=statistic, clutter=et.Weibull(0.7))
    rows, rates = np.random.default_rng(4).weibull(0.7, (ROWS, 9)), detector.edge_pfa(10)
    for count in (2, 5):
        assert has_mean(centre_hits(detector, rows * np.where(np.arange(9) < count, 10, 1)), rates[count], slack=0.06)


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"swerling": 5}, "swerling must be"),
        ({"looks": 0}, "looks must be"),
        ({"interferers": 33}, "do not fit"),
        ({"interferers": 1, "inr_db": np.nan}, "inr_db must be"),
        ({"clutter": et.ParetoII(1)}, "no finite mean"),
    ],
)
def test_bad_scenes_are_refused(scene, message):
    with pytest.raises(et.InputError, match=message):
        AVERAGING.pd(10, **scene)
