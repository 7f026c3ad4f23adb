"""The filter against sums over every hypothesis, SciPy's assignment and a textbook Kalman smoother."""

import itertools

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from scipy.optimize import linear_sum_assignment
from scipy.stats import multivariate_t

from echotrack.tracking import association, measurement
from echotrack.tracking.state import Pairs
from tests.tracking.scenes import lines, track


def pairs_of(weight, extra):
    tracks, detections = np.nonzero(weight)
    blank = np.zeros((3, len(tracks)))
    pairs = Pairs(detections.copy(), weight[tracks, detections], extra[tracks, detections], *blank, blank[0] > 0)
    return pairs, np.searchsorted(tracks, np.arange(len(weight) + 1)), (tracks, detections)


def enumerate_hypotheses(weight, extra, miss, unclaimed):
    """Each detection is unclaimed, or the main or an extra echo of a track that has exactly one main echo."""
    total, main, owned = 0.0, np.zeros_like(weight), np.zeros_like(weight)
    roles = [None, *itertools.product(range(len(miss)), ("main", "extra"))]
    for choice in itertools.product(roles, repeat=len(unclaimed)):
        mains = np.array([choice.count((i, "main")) for i in range(len(miss))])
        if (mains > 1).any() or any(role and not mains[role[0]] for role in choice):
            continue
        value = miss[mains == 0].prod()
        for j, role in enumerate(choice):
            value *= unclaimed[j] if role is None else (weight if role[1] == "main" else extra)[role[0], j]
        total += value
        for j, role in enumerate(choice):
            if role:
                owned[role[0], j] += value
                main[role[0], j] += value * (role[1] == "main")
    return np.log(total), main / total, owned / total


@pytest.mark.parametrize("extra_echoes", [0, 1])
@pytest.mark.parametrize(("loop", "tolerance"), [(False, 2e-3), (True, 0.1)])
def test_beliefs_are_exact_on_a_tree_and_close_with_loops(loop, tolerance, extra_echoes):
    rng = np.random.default_rng(0)
    gated = np.array([[1, 1, 1, 0], [0, loop, 1, 1], [loop, 0, 0, 1]])
    weight, extra = rng.uniform(0.2, 2, (2, 3, 4)) * gated
    extra *= extra_echoes
    miss, unclaimed = rng.uniform(0.1, 1, 3), rng.uniform(0.3, 1, 4)
    log_sum, main, owned = enumerate_hypotheses(weight, extra, miss, unclaimed)

    pairs, first, where = pairs_of(weight, extra)
    total = unclaimed.copy()
    association.propagate_beliefs(pairs, first, miss, unclaimed, total)
    bethe = association.conclude(pairs, first, miss, unclaimed, total) + np.log(total).sum()
    assert bethe == pytest.approx(log_sum, abs=tolerance)
    np.testing.assert_allclose(pairs.main, main[where], atol=tolerance)
    np.testing.assert_allclose(pairs.owned, owned[where], atol=tolerance)


@pytest.mark.parametrize("seed", range(5))
def test_the_auction_finds_the_best_assignment(seed):
    rng = np.random.default_rng(seed)
    weight = rng.lognormal(0, 2, (12, 9)) * (rng.random((12, 9)) < 0.4)
    pairs, first, where = pairs_of(weight, 0 * weight)
    association.keep_best_assignment(pairs, first, np.ones(12), np.ones(9), 0, 9)
    profit = np.log1p(weight)
    kept = [index[pairs.weight > 0] for index in where]
    assert all(len(set(index)) == len(index) for index in kept)
    best = profit[linear_sum_assignment(profit, maximize=True)].sum()
    assert np.log1p(pairs.weight).sum() == pytest.approx(best, abs=12 * association.LEAST_BID)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_heavy_tailed_density_is_students(count):
    expected = multivariate_t(np.zeros(count), 2 * 3 * np.eye(count), df=8).pdf(np.full(count, 4.0))
    density = measurement._student.py_func(count * 16 / 3, 3.0**count, count, 2.0, 1 / 8)
    assert density == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("causal", [False, True])
def test_one_clean_object_gives_the_kalman_estimates(causal):
    table = lines([[0, 0]], [[3, -2]], scans=30)
    known = {"sigma": 1, "process_noise": 0.1, "pd": 1, "clutter_density": 0, "birth_speed": 5, "extra_echoes": 0}
    tracks = track(table, causal=causal, birth_density=1e-8, **known).tracks

    peer = KalmanFilter(2, 1)
    peer.F, peer.H = np.array([[1.0, 1], [0, 1]]), np.array([[1.0, 0]])
    peer.Q, peer.P, peer.x = 0.1 * np.array([[1 / 3, 1 / 2], [1 / 2, 1]]), np.diag([1e8, 25]), np.zeros(2)
    mean, cov = peer.batch_filter(table.x.to_numpy(), update_first=True)[:2]
    if not causal:
        mean, cov = peer.rts_smoother(mean, cov)[:2]
    assert len(tracks) == 30 - causal
    np.testing.assert_allclose(tracks[["x", "vx"]], mean[int(causal) :], atol=1e-3)
    np.testing.assert_allclose(tracks.sigma_x, np.sqrt(cov[int(causal) :, 0, 0]), rtol=1e-3)
