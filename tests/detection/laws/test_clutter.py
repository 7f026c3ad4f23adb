import pickle

import mpmath
import numpy as np
import pytest
from scipy import stats

import echotrack as et
from echotrack.detection.clutter import as_clutter
from tests.detection.laws.oracles import SCIPY

TAILS = np.array([0.999, 0.5, 1e-3, 1e-12])


@pytest.mark.parametrize("law", SCIPY, ids=repr)
def test_laws_are_scipys(law):
    distribution = SCIPY[law]
    power = distribution.isf(TAILS)
    assert law.sf(power) == pytest.approx(TAILS, rel=1e-9, abs=0)
    assert law.pdf(power) == pytest.approx(distribution.pdf(power), rel=1e-9, abs=0)
    assert law.isf(TAILS) == pytest.approx(power, rel=1e-9, abs=0)
    assert law.mean == pytest.approx(distribution.mean())
    assert stats.kstest(law.sample(20_000, seed=0), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("shape", "looks"), [(0.1, 1), (2.5, 1), (0.7, 4), (60, 3)])
def test_k_is_its_bessel_sum(shape, looks):
    def tail(power):
        x = mpmath.mpf(power) * shape * looks
        terms = (x ** ((shape + i) / 2) * mpmath.besselk(shape - i, 2 * x**0.5) / mpmath.fac(i) for i in range(looks))
        return float(2 * sum(terms) / mpmath.gamma(shape))

    assert [tail(power) for power in et.K(shape, looks).isf(TAILS)] == pytest.approx(TAILS, rel=2e-3, abs=0)


def test_values_at_the_ends():
    assert et.Weibull(0.5).sf([-1, 0, np.inf]).tolist() == [1, 1, 0]
    assert np.isnan([et.K(1).sf(np.nan), et.K(1).pdf(np.nan), et.Weibull(1).isf(np.nan)]).all()
    assert et.Exponential().pdf([-1, 0, np.inf]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("law", [et.K(), et.K(0.5, looks=4), et.ParetoII(pooled=False), et.K(looks=2, pooled=False)])
def test_a_law_survives_text_and_pickling(law):
    assert et.Detector(clutter=repr(law)).clutter == pickle.loads(pickle.dumps(law)) == law


def test_scipy_distributions_compare_by_value():
    assert as_clutter(stats.lomax(3)) == as_clutter(stats.lomax(c=3)) != as_clutter(stats.lomax(4))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: et.Weibull(-1), "shape must be"),
        (lambda: et.Gamma(np.nan), "looks must be"),
        (lambda: et.K(1, looks=None), "looks must be"),
        (lambda: et.ParetoII(3, pooled=False), "left out"),
        (lambda: et.ParetoII().sf(1), "no shape yet"),
        (lambda: et.Exponential().isf(0), "between 0 and 1"),
        (lambda: as_clutter(stats.norm()), "never negative"),
        (lambda: as_clutter(stats.lomax(-1)), "valid"),
        (lambda: as_clutter(stats.poisson(3)), "continuous"),
        (lambda: as_clutter(stats.lomax), "frozen"),
    ],
)
def test_bad_laws_are_refused(make, message):
    with pytest.raises(et.InputError, match=message):
        make()
