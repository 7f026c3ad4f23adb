from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from echotrack import InputError
from echotrack.evaluation import gospa, ospa


def point_sets(seed, estimates, truths, side=100):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, side, (estimates, 2)), rng.uniform(0, side, (truths, 2))


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 2, 3.5]), st.floats(1, 80))
def test_agree_with_stone_soup(seed, estimates, truths, order, cutoff):
    from stonesoup.metricgenerator.ospametric import GOSPAMetric, OSPAMetric
    from stonesoup.types.state import State

    found, real = point_sets(seed, estimates, truths)
    states = [[State(point, timestamp=0) for point in points] for points in (found, real)]
    theirs = GOSPAMetric(c=cutoff, p=order).compute_gospa_metric(*states)[0].value
    ours = gospa(found, real, cutoff, order)
    assert ours._asdict() == pytest.approx({name: theirs[name] for name in ours._fields})
    their_ospa = OSPAMetric(c=cutoff, p=order).compute_OSPA_distance(*states).value
    # Stone Soup pairs points for OSPA by plain distance, which above order 1 may miss the minimum.
    assert ospa(found, real, cutoff, order) <= their_ospa * (1 + 1e-12)
    assert order > 1 or ospa(found, real, cutoff, order) == pytest.approx(their_ospa)


@given(st.integers(0, 1000), st.integers(0, 5), st.integers(0, 1), st.sampled_from([1, 2, 3.5]), st.floats(1, 80))
def test_ospa_is_the_minimum_over_all_pairings(seed, estimates, extra, order, cutoff):
    found, real = point_sets(seed, estimates, estimates + extra)
    costs = np.minimum(cdist(found, real), cutoff) ** order
    least = min(costs[range(estimates), list(chosen)].sum() for chosen in permutations(range(len(real)), estimates))
    expected = ((least + extra * cutoff**order) / max(len(real), 1)) ** (1 / order)
    assert ospa(found, real, cutoff, order) == pytest.approx(expected)
    assert ospa(real, found, cutoff, order) == pytest.approx(expected)


@pytest.mark.parametrize("cutoff", [0.001, 20, 5000])
@pytest.mark.parametrize("sizes", [(700, 600), (600, 700)])
def test_large_sets_agree_with_a_dense_assignment(sizes, cutoff):
    found, real = point_sets(0, *sizes, side=1000)
    found[:20] = real[:20]  # A distance of zero must not be read as no edge.
    costs = np.minimum(cdist(found, real), cutoff) ** 2
    expected = costs[linear_sum_assignment(costs)].sum() + 100 * cutoff**2 / 2
    assert gospa(found, real, cutoff).distance == pytest.approx(expected**0.5)


def test_empty_sets():
    assert gospa([], [], 10) == (0, 0, 0, 0)
    assert gospa([], [[1, 2], [3, 4]], 10) == (10, 0, 100, 0)
    assert (ospa([], [], 10), ospa([[1, 2]], [], 10)) == (0, 10)


@pytest.mark.parametrize(
    "arguments", [([[1, 2]], [[1]], 5), ([[np.nan, 2]], [[1, 2]], 5), ([1], [1], 0), ([1], [1], 5, 0.5)]
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        gospa(*arguments)
