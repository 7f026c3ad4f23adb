"""What is learnt, and what it must not depend on."""

import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w

from echotrack.evaluation import evaluate
from echotrack.options.checking import check
from echotrack.simulation import standard_scene
from tests.tracking.scenes import TRUE, lines, purity, track, with_clutter


@pytest.fixture(scope="module")
def scene():
    detections, truth = standard_scene(30, snr=True)
    return detections, truth, track(detections)


def test_the_true_parameters_are_found_and_the_uncertainty_is_honest(scene):
    _, truth, result = scene
    # 800 detections of objects give sigma to 2% and pd to 0.01, if it is known which they are.
    assert result.learnt["sigma"] == pytest.approx(10, rel=0.1)
    assert result.learnt["pd"] == pytest.approx(0.9, abs=0.05)
    assert result.learnt["period"] == 1
    assert evaluate(result.tracks, truth, cutoff=50).nees == pytest.approx(1, abs=0.35)


def test_smoothing_and_echo_strength_each_help(scene):
    detections, truth, _ = scene
    weak = detections.drop(columns="snr_db")
    results = track(weak, causal=True, **TRUE), track(weak, **TRUE), track(detections, **TRUE)
    causal, smoothed, strong = (evaluate(result.tracks, truth, cutoff=50).gospa for result in results)
    assert smoothed < 0.7 * causal
    assert strong < 0.9 * smoothed


def test_what_was_learnt_can_be_passed_back(scene):
    detections, _, result = scene
    again = track(detections, **check(tomllib.loads(tomli_w.dumps(result.learnt))))
    assert again.learnt == {}
    pd.testing.assert_frame_equal(again.tracks, result.tracks, check_exact=True)


def test_what_is_given_is_not_learnt(scene):
    assert not set(TRUE) & set(track(scene[0], **TRUE).learnt)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(x=table.x * 1000, y=table.y * 1000),
        lambda table: table.assign(time=table.time * 10 + 1.6e9),
        lambda table: table.sample(frac=1, random_state=0),
    ],
    ids=["millimetres", "slower", "shuffled"],
)
def test_units_and_order_change_no_association(scene, change):
    detections, _, result = scene
    pd.testing.assert_series_equal(track(change(detections)).detections.track.sort_index(), result.detections.track)


def test_clutter_alone_gives_next_to_no_tracks():
    detections, _ = standard_scene(0, false_alarms=30, scans=60)
    assert track(detections).detections.track.notna().mean() < 0.005


def test_a_patch_of_clutter_is_mapped_and_hides_nothing_elsewhere():
    table = with_clutter(lines([[-500, 400], [300, -600]], [[10, 0], [0, 8]], pd_=0.8), 25, -30, 30)
    result = track(table)
    assert result.learnt["clutter_patchiness"] > 0.8
    assert purity(result) > 0.95
    assert result.tracks.track.nunique() == 2


def test_objects_that_are_seldom_detected():
    rng = np.random.default_rng(0)
    table = lines(rng.uniform(-500, 500, (8, 2)), rng.normal(0, 3, (8, 2)), scans=80, pd_=0.4)
    result = track(with_clutter(table, 3, -700, 700))
    assert result.learnt["pd"] == pytest.approx(0.4, abs=0.08)
    assert purity(result) > 0.8
