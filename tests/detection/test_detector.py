"""Thresholds, masks and p-values: against the oracle, the published values, and the faults of other packages."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import echotrack as et
from tests.detection import oracle
from tests.detection.test_levels import scenes

STATISTICS = [
    et.Mean(),
    et.GreatestOf(),
    et.SmallestOf(),
    et.OrderStatistic(6),
    et.TrimmedMean(1, 2),
    et.CensoredMean(),
    et.GeometricMean(),
    np.median,
]


def textbook(statistic=None, pfa=1e-2, train=4, guard=1, **settings):
    return et.Detector(
        pfa, train=train, guard=guard, statistic=statistic or et.Mean(), clutter=et.Exponential(), **settings
    )


def noise(*shape, seed=0):
    return np.random.default_rng(seed).exponential(size=shape)


def assert_rate(mask, pfa):
    """Within four deviations, allowing twice the variance because neighbours share reference cells."""
    assert abs(mask.sum() - pfa * mask.size) < 4 * math.sqrt(2 * pfa * mask.size)


@given(scenes(), st.none() | st.floats(0, 1), st.sampled_from([0.3, 1e-2, 1e-6]))
def test_every_cell_matches_the_oracle(scene, share, pfa):
    power, window = scene
    k = None if share is None else max(1, round(share * window.size))
    detector = textbook(k and et.OrderStatistic(k), pfa, window.train, window.guard, wrap=window.wrap)
    threshold, p_value, multipliers = np.full(power.shape, np.nan), np.full(power.shape, np.nan), {}
    for index, halves, total in oracle.windows(power, window.train, window.guard, window.wrap):
        if n := len(halves[0] + halves[1]):
            level = oracle.level("OrderStatistic" if k else "Mean", [k], halves, total)
            rank = k and max(1, oracle.nearest(k, n, total))
            if n not in multipliers:
                multipliers[n] = oracle.exponential_multiplier(pfa, n, rank)
            threshold[index] = level * multipliers[n]
            p_value[index] = oracle.exponential_tail(float(power[index]) / level, n, rank)
    rtol = 1e-5 if power.dtype == np.float32 else 1e-9
    np.testing.assert_allclose(detector.threshold(power), threshold, rtol=rtol)
    np.testing.assert_allclose(detector.p_value(power), p_value, rtol=10 * rtol, atol=1e-30)
    np.testing.assert_array_equal(detector.mask(power), power > threshold)


@pytest.mark.parametrize(
    ("statistic", "cells", "pfa", "published"),
    [
        # Rohling, "Radar CFAR thresholding in clutter and multiple target situations", 1983.
        (et.OrderStatistic(6), 8, 1e-6, 46.7),
        (et.OrderStatistic(12), 16, 1e-6, 20.95),
        (et.OrderStatistic(18), 24, 1e-6, 16.29),
        (et.OrderStatistic(24), 32, 1e-6, 14.40),
        # Texas Instruments.
        *((et.Mean(), 16, *row) for row in [(1e-3, 8.64), (1e-4, 12.45), (1e-6, 21.94)]),
        *((et.Mean(), 32, *row) for row in [(1e-3, 7.71), (1e-4, 10.67), (1e-6, 17.28)]),
    ],
    ids=str,
)
def test_published_multipliers(statistic, cells, pfa, published):
    assert textbook(statistic, pfa, cells // 2).threshold(np.ones(41))[20] == pytest.approx(published, rel=1e-3)


def test_the_multiplier_for_ten_pulses():
    detector = replace(textbook(pfa=1e-3, train=10), clutter=et.Gamma(10))
    assert detector.threshold(np.ones(41))[20] == pytest.approx(2.3440, abs=1e-4)


@pytest.mark.parametrize("statistic", [et.Mean(), et.OrderStatistic(6), et.GreatestOf(), et.SmallestOf()], ids=str)
def test_the_rate_holds_in_each_edge_cell_and_beside_nan(statistic):
    power = noise(100_000, 14)
    power[:, 9] = np.nan
    mask = textbook(statistic).mask(power)
    assert not mask[:, 9].any()
    for column in np.delete(mask, 9, axis=1).T:
        assert_rate(column, 1e-2)


def test_the_rate_holds_in_the_corners():
    mask = textbook(et.OrderStatistic(24), train=(2, 1), guard=(1, 1)).mask(noise(30_000, 7, 6))
    for cell in (mask[:, 0, 0], mask[:, -1, -1], mask[:, 0, 3], mask[:, 3, 3]):
        assert_rate(cell, 1e-2)


def test_rank_one_is_the_smallest_cell_outside_the_guard():
    power = np.array([7.0, 3, 0.1, 9, 0.2, 5, 8])
    for k, cell in enumerate([3, 5, 7, 8], start=1):
        threshold = textbook(et.OrderStatistic(k), train=2).threshold(power)[3]
        assert threshold == pytest.approx(cell * oracle.exponential_multiplier(1e-2, 4, k))


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("intruder", [1e8, np.inf, np.nan])
def test_one_cell_changes_nothing_beyond_its_windows(statistic, intruder):
    clean = noise(3, 400).astype(np.float32)
    power = clean.copy()
    power[1, 50] = intruder
    beyond = np.ones(clean.shape, bool)
    beyond[1, 45:49] = beyond[1, 52:56] = False
    detector = textbook(statistic)
    np.testing.assert_array_equal(detector.threshold(power)[beyond], detector.threshold(clean)[beyond])
    assert detector.mask(power)[1, 50] == (intruder > 0)


def test_each_setting_goes_with_its_own_axis():
    power = np.zeros((21, 30))
    power[10, 0] = 1
    rows, columns = np.nonzero(textbook(train=(3, 1), guard=(2, 0), wrap=(False, True)).threshold(power))
    assert (set(rows), set(columns)) == (set(range(5, 16)), {29, 0, 1})
    assert set(rows[columns == 0]) == {5, 6, 7, 13, 14, 15}


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_gain_of_two_to_the_forty_changes_no_rounding(statistic, dtype):
    power, detector = noise(40, 300).astype(dtype), textbook(statistic)
    for gain in (2.0**40, 2.0**-40):
        np.testing.assert_array_equal(detector.threshold(power * gain), detector.threshold(power) * gain)
        np.testing.assert_array_equal(detector.mask(power * gain), detector.mask(power))


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("scale", ["power", "amplitude", "db"])
def test_all_the_results_agree_even_at_the_threshold(statistic, scale):
    values, detector = noise(300, 31).astype(np.float32), textbook(statistic, scale=scale)
    values[::7, 3] = np.nan
    ties = detector.threshold(values)[:, 15]
    values[:, 15] = ties + np.spacing(ties) * (np.arange(300) % 3 - 1)
    mask, found = detector.mask(values), detector.find(values)
    assert 0 < mask[:, 15].sum() < 300
    np.testing.assert_array_equal(values > detector.threshold(values), mask)
    np.testing.assert_array_equal(detector.p_value(values) < detector.pfa, mask)
    np.testing.assert_array_equal(found.cells, np.nonzero(mask))
    np.testing.assert_array_equal(found.log_p, detector.log_p_value(values)[mask])
    if scale == "power":
        np.testing.assert_array_equal([found.power, found.threshold], [values[mask], detector.threshold(values)[mask]])


@pytest.mark.parametrize("statistic", [et.Mean(), et.OrderStatistic(96), et.GeometricMean()], ids=str)
def test_the_level_of_a_hit_is_the_mean_clutter_power(statistic):
    found = textbook(statistic, pfa=0.5, train=64).find(5 * noise(50_000))
    assert found.level.mean() == pytest.approx(5, rel=0.03)


def test_log_p_values_order_echoes_whose_p_values_are_zero():
    power = np.ones((3, 201))
    power[:, 100] = 1e10, 1e11, 1e12
    detector = textbook(train=64)
    assert not detector.p_value(power)[:, 100].any()
    np.testing.assert_allclose(detector.log_p_value(power)[:, 100], -128 * np.log1p(power[:, 100] / 128), rtol=1e-8)


def test_a_users_function_and_a_scipy_law_are_calibrated():
    detector = replace(textbook(np.median, wrap=True), clutter=stats.lomax(3))
    assert_rate(detector.mask(stats.lomax(3).rvs((100, 1000), random_state=0)), 1e-2)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(
    ("power", "p_value"),
    [
        (np.empty(0), np.nan),
        (np.empty((0, 30)), np.nan),
        (np.ones(1), np.nan),
        (np.full(30, np.nan), np.nan),
        (np.full(30, np.inf), 1),
    ],
    ids=["empty", "no rows", "one cell", "all NaN", "infinite"],
)
def test_degenerate_data_has_no_hits(statistic, power, p_value):
    detector = textbook(statistic)
    np.testing.assert_array_equal(detector.mask(power), np.zeros(power.shape, bool), strict=True)
    np.testing.assert_array_equal(detector.p_value(power), np.full(power.shape, p_value, float), strict=True)
    assert len(detector.find(power).power) == 0


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("value", [0, 1, np.finfo(np.float32).max])
def test_constant_data_has_no_hits(statistic, value):
    power = np.full(30, value, np.float32)
    assert not textbook(statistic).mask(power).any()
    assert not (textbook(statistic).p_value(power) < 1e-2).any()


def test_any_echo_among_zeros_is_a_hit():
    power = np.eye(1, 21, 10)[0]
    for statistic in (et.Mean(), et.OrderStatistic(6)):
        np.testing.assert_array_equal(textbook(statistic).p_value(power), 1 - power)
        np.testing.assert_array_equal(textbook(statistic).mask(power), power > 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"pfa": pfa}, "pfa must be") for pfa in (0, 1, -1e-3, math.nan, "1e-3", None)),
        ({"train": 0}, "no reference cells"),
        ({"train": -1}, "train must be a whole number"),
        ({"guard": 1.5}, "guard must be a whole number"),
        ({"train": (4, 4), "guard": (1, 1, 1)}, "one for each axis"),
        ({"wrap": "yes"}, "True or False"),
        ({"train": 10**12}, "too large"),
        ({"train": (1, 1), "guard": (2000, 2000)}, "too large"),
        ({"scale": "dbm"}, "scale must be"),
        ({"statistic": et.OrderStatistic(9)}, "at least 9 reference cells"),
        ({"statistic": et.TrimmedMean(4, 4)}, "leaves nothing"),
        ({"statistic": et.Mean}, r"such as Mean\(\)"),
        ({"statistic": np.var}, "does not scale"),
        ({"statistic": lambda cells, axis: cells.mean(axis) + 1e-3}, "does not scale"),
        ({"statistic": np.sort}, "one positive number"),
        ({"statistic": len}, "cannot be called"),
        ({"regions": np.zeros(9, int)}, "leave clutter out"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(et.InputError, match=message):
        textbook(**settings)


def test_a_shape_that_is_left_out_is_learnt_and_learnt_again():
    light, heavy = (stats.lomax(shape).rvs((200, 500), random_state=0) for shape in (6, 2))
    fitted = et.Detector(1e-3, train=16, guard=1, clutter=et.ParetoII()).fit(light)
    assert fitted.statistic == et.OrderStatistic(24)
    assert_rate(fitted.mask(light), 1e-3)
    assert_rate(fitted.fit(heavy).mask(heavy), 1e-3)


def test_a_per_window_detector_gives_each_cell_its_own_predictive_law():
    power = noise(2, 30) ** 2
    power[0, 10], power[1, 20] = np.nan, 1e9
    detector = et.Detector(1e-2, train=6, guard=1, clutter=et.LogNormal(pooled=False))
    threshold, p_value = detector.threshold(power), detector.p_value(power)
    for index, halves, _ in oracle.windows(np.log(power), (6,), (1,), (False,)):
        logs = np.array(halves[0] + halves[1])
        student = stats.t(len(logs) - 1, logs.mean(), logs.std(ddof=1) * math.sqrt(1 + 1 / len(logs)))
        assert math.log(threshold[index]) == pytest.approx(student.isf(1e-2))
        assert p_value[index] == pytest.approx(student.sf(np.log(power[index])), nan_ok=True)
    np.testing.assert_array_equal(detector.find(power).cells, np.nonzero(power > threshold))


def test_fitting_gives_a_new_detector_and_keeps_what_was_given():
    blank = et.Detector(1e-3, guard=3)
    fitted = blank.fit(noise(60, 500))
    assert (fitted.guard, set(fitted.learnt)) == ((3,), {"train", "clutter", "statistic"})
    with pytest.raises(et.InputError, match="yet to learn its train and clutter"):
        blank.mask(noise(100))
    spiky = noise(60, 500) ** 2
    assert fitted.fit(spiky) == blank.fit(spiky) != fitted


def test_hits_do_not_change_when_the_input_is_reused():
    power = noise(40, 500)
    hits = et.detect(power, pfa=1e-2)
    expected = hits.detector.threshold(power), hits.detector.p_value(power), hits.detector.log_p_value(power)
    power[:] = 0
    np.testing.assert_array_equal([hits.threshold, hits.p_value, hits.log_p_value], expected)
    assert repr(hits).startswith(f"<{hits.mask.sum()} hits")


def test_a_learnt_detector_takes_a_border_of_zeros_as_missing():
    power = noise(40, 500)
    detector = et.Detector(1e-2).fit(power)
    zeros, missing = (np.pad(power, [(0, 0), (30, 0)], constant_values=value) for value in (0, np.nan))
    np.testing.assert_array_equal(detector.p_value(zeros), detector.p_value(missing))


def test_mistyped_keywords_get_a_suggestion():
    with pytest.raises(et.InputError, match="did you mean 'train'"):
        et.detect(np.ones(50), trian=4)
    with pytest.raises(et.InputError, match="did you mean 'swerling'"):
        et.Detector(train=4, guard=0, clutter="Exponential", scale="dB").pd(10, swerlng=1)
