import numpy as np
import pandas as pd
import pytest

from echotrack import InputError
from echotrack.evaluation import evaluate
from echotrack.simulation import standard_scene


def line(label, name, times, y=0.0):
    """An object that goes along x at 10 m/s."""
    times = np.asarray(times, float)
    return pd.DataFrame({"time": times, label: name, "x": 10 * times, "y": y})


def test_a_case_worked_by_hand():
    truth = line("target", "ferry", range(4))
    tracks = pd.concat([line("track", 1, [0, 1], y=3), line("track", 2, [3], y=4), line("track", 3, [0], y=500)])
    scores = evaluate(tracks, truth, cutoff=10)
    assert scores.scans["gospa"].tolist() == pytest.approx([59**0.5, 3, 50**0.5, 4])
    assert scores.scans["ospa"].tolist() == pytest.approx([(109 / 2) ** 0.5, 3, 10, 4])
    assert (scores.missed, scores.false, scores.switches) == (0.25, 0.25, 1)
    assert scores.rmse == pytest.approx((34 / 3) ** 0.5)
    assert np.isnan(scores.nees)
    assert "GOSPA" in repr(scores)


@pytest.mark.parametrize(("stated", "expected"), [(5, 1), (2.5, 4)])
def test_nees_is_one_for_honest_uncertainty(stated, expected):
    _, truth = standard_scene(100)
    tracks = truth.rename(columns={"target": "track"}).assign(sigma_x=stated, sigma_y=stated)
    tracks[["x", "y"]] += np.random.default_rng(0).normal(0, 5, (len(tracks), 2))
    assert evaluate(tracks, truth, cutoff=50).nees == pytest.approx(expected, rel=4 / len(tracks) ** 0.5)


def test_tracks_are_interpolated_but_not_across_a_gap_or_past_their_ends():
    tracks = line("track", 1, [0.5, 1.5, 2.5, 6.5, 7.5])
    scores = evaluate(tracks, line("target", 1, range(9)), cutoff=5)
    assert scores.scans["tracks"].tolist() == [0, 1, 1, 0, 0, 0, 0, 1, 0]
    assert scores.rmse == pytest.approx(0)


def test_order_of_rows_and_rounded_epoch_times_do_not_matter():
    _, truth = standard_scene(20)
    tracks = truth.rename(columns={"target": "track"}).sample(frac=1, random_state=0)
    scores = evaluate(tracks.assign(time=tracks["time"] + 1.7e9 + 4e-4), truth.assign(time=truth["time"] + 1.7e9))
    assert (scores.missed, scores.false, scores.switches) == (0, 0, 0)


def test_targets_with_times_of_their_own_are_scored_once_a_period():
    truth = pd.concat(line("target", n, np.arange(20) + n / 10, y=100 * n) for n in range(10))
    scores = evaluate(truth.rename(columns={"target": "track"}), truth)
    assert len(scores.scans) == 20
    assert scores.gospa == 0


def test_an_empty_scan_of_truth_counts_false_tracks():
    truth = pd.concat([line("target", 1, [0]), pd.DataFrame({"time": [1.0]})])
    assert evaluate(line("track", 1, [0, 1]), truth, cutoff=5).false == 0.5


def test_tracks_with_no_angle_are_scored_in_range():
    truth = pd.DataFrame({"time": [0, 1], "target": 1, "x": 3.0, "y": 4.0, "range_m": 5.0})
    assert evaluate(pd.DataFrame({"time": [0, 1], "track": 1, "range_m": 5.5}), truth, cutoff=2).rmse == 0.5


def test_the_default_cutoff_does_not_depend_on_the_tracks():
    truth = line("target", 1, range(101))
    none, wild = evaluate(line("track", 1, []), truth), evaluate(line("track", 1, range(9), y=1e6), truth)
    assert none.cutoff == wild.cutoff == 50
    assert none.missed == 1


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (line("target", 1, []), "truth is empty"),
        (line("target", None, [0]), "no target"),
        (line("target", 1, [1.7e9]), "share no time"),
        (line("boat", 1, [0]), "no column 'target'"),
        (line("target", 1, [0]).drop(columns="y"), "x and y"),
        (line("target", 1, [0], y="north"), "must hold numbers"),
    ],
)
def test_bad_truth_is_refused(truth, message):
    with pytest.raises(InputError, match=message):
        evaluate(line("track", 1, [0]), truth)
