import numpy as np
import pytest
from scipy import special, stats

import echotrack as et
from echotrack.simulation import clutter_map, echo_amplitudes, radar_equation, standard_scene


def k_cdf(power, shape=0.5):
    return 1 - 2 * (shape * power) ** (shape / 2) * special.kv(shape, 2 * np.sqrt(shape * power)) / special.gamma(shape)


@pytest.mark.parametrize(
    ("law", "cdf"),
    [
        ("Exponential", stats.expon().cdf),
        ("Gamma(4)", stats.gamma(4, scale=1 / 4).cdf),
        ("Weibull(0.5)", stats.weibull_min(0.5, scale=1 / 2).cdf),
        ("LogNormal(1)", stats.lognorm(1, scale=np.exp(-0.5)).cdf),
        ("K(0.5)", k_cdf),
        ("ParetoI(3)", stats.pareto(3, scale=2 / 3).cdf),
        (et.ParetoII(3), stats.lomax(3, scale=2).cdf),
        (et.ParetoII(1), stats.lomax(1).cdf),  # It has no mean, and its median is 1.
        (stats.rayleigh(), stats.rayleigh(scale=(2 / np.pi) ** 0.5).cdf),
    ],
)
def test_correlated_clutter_keeps_its_law(law, cdf):
    far_apart = clutter_map(law, (400, 256), correlation=2, seed=0)[:, ::8]
    assert stats.kstest(far_apart.ravel(), cdf).pvalue > 1e-3


def test_correlation_falls_as_stated_on_each_axis():
    normal = np.log(clutter_map("LogNormal(1)", (500, 700), correlation=(2, 4), seed=0))
    for axis, length in enumerate((2, 4)):
        assert np.corrcoef(normal.ravel(), np.roll(normal, length, axis).ravel())[0, 1] == pytest.approx(
            1 / np.e, abs=0.025
        )


@pytest.mark.parametrize(("swerling", "degrees"), [(1, 2), (2, 2), (3, 4), (4, 4)])
def test_swerling_power_is_chi_squared(swerling, degrees):
    power = np.abs(echo_amplitudes(np.full(10_000, 10), swerling, seed=0)) ** 2
    assert stats.kstest(power, stats.chi2(degrees, scale=10 / degrees).cdf).pvalue > 1e-3


def test_a_steady_echo():
    assert np.abs(echo_amplitudes([0, 20], 0)) == pytest.approx([1, 10])


def test_the_radar_equation_as_a_sum_of_decibels():
    # 1 MW, 1 µs, twice 30 dB, λ = 0.1 m, 1 m², (4π)³, 100 km, kT₀ and 3 dB of loss.
    expected = 60 - 60 + 60 - 20 + 0 - 32.976 - 200 + 203.975 - 3
    snr = radar_equation(1e5, power=1e6, gain_db=30, frequency=2.99792458e9, integration_time=1e-6, losses_db=3)
    assert snr == pytest.approx(expected, abs=0.002)


def test_the_standard_scene_is_as_described():
    detections, truth = standard_scene(1000, snr=True)
    assert (truth.groupby("time").size() == 1000).all()
    assert truth["target"].nunique() == pytest.approx(1000 + 580, abs=4 * 580**0.5)
    assert len(detections) == pytest.approx(57_000, abs=4 * 33_000**0.5)
    assert np.ptp(truth.query("time == 0")["x"]) == pytest.approx(10_000, rel=0.01)
    steps = truth.groupby("target")[["x", "vx"]].diff()
    jolts = np.array([steps["x"] - truth["vx"] + steps["vx"], steps["vx"]])[:, steps["x"].notna()]
    assert np.cov(jolts) == pytest.approx(np.array([[1 / 3, 1 / 2], [1 / 2, 1]]), rel=4 * (2 / 28_000) ** 0.5)
    assert detections.drop(columns="snr_db").equals(standard_scene(1000)[0])
