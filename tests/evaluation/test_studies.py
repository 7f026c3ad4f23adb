import pickle

import numpy as np
import pandas as pd
import pytest

import echotrack as et
from echotrack.evaluation import pd_study, pfa_study, tracking_study
from echotrack.simulation import Scanning, Scene, Target, standard_scene

MEAN = et.Detector(1e-3, train=8, guard=1, statistic=et.Mean(), clutter=et.Exponential())
SHARE = 1e-3 ** (-1 / 16) - 1  # of the sum of the reference cells


def within(table, expected):
    """Whether the values lie in the intervals made twice as wide, which is four standard errors."""
    return (abs((table["low"] + table["high"]) / 2 - expected) <= table["high"] - table["low"]).all()


def test_pfa_of_an_exact_detector_is_what_was_asked():
    table = pfa_study(MEAN, "Exponential", [1e-2, 1e-3, 1e-12], runs=8)
    assert within(table, table["asked"])
    assert table["high"][0] / table["low"][0] < 1.1
    assert table["high"][2] == pytest.approx(3.69 / (8 * 128 * 1024), rel=0.01)  # None was seen.


def test_intervals_cover_the_rate_although_hits_come_in_clumps():
    options = {"shape": (8, 256), "correlation": 6, "spread": map}
    tables = pd.concat(pfa_study(MEAN, "Exponential", 0.1, runs=6, seed=seed, **options) for seed in range(100))
    rate = tables["observed"].mean()
    assert ((tables["low"] < rate) & (rate < tables["high"])).mean() > 0.95 - 3 * (0.05 * 0.95 / 100) ** 0.5


@pytest.mark.parametrize("interferers", [{}, {-5: 20}])
def test_pd_follows_the_closed_form(interferers):
    table = pd_study(MEAN, et.Exponential(), [5, 15, 25], interferers=interferers)
    share = SHARE / (1 + 10 ** (table["snr_db"] / 10))
    assert within(table, (1 + share) ** -15 / (1 + share * (101 if interferers else 1)))
    assert (table["high"] - table["low"] < 0.03).all()


def test_a_study_repeats_wherever_and_in_whatever_order_it_runs():
    def elsewhere(work, seeds):
        return [pickle.loads(pickle.dumps(work))(seed) for seed in seeds[::-1]][::-1]

    here = pd_study(MEAN, "K(1)", 12, runs=3)
    assert here.equals(pd_study(MEAN, "K(1)", 12, runs=3, spread=elsewhere))
    assert not here.equals(pd_study(MEAN, "K(1)", 12, runs=3, seed=1))


def test_taking_each_detection_for_a_track_has_the_sensor_s_error():
    table = tracking_study(
        lambda detections: detections.assign(track=detections.index),
        lambda seed: standard_scene(5, seed=seed, scans=10, false_alarms=0),
        cutoff=80,
        runs=10,
    )
    assert within(table.loc[["rmse", "missed"]], np.array([10 * 2**0.5, 0.5]))


def test_a_scene_can_be_studied():
    scene = Scene(scans=3, radar=Scanning(), targets=[Target(position=(0, 50))])
    table = tracking_study(lambda _: pd.DataFrame(columns=["time", "track", "x", "y"]), scene, cutoff=5, runs=2)
    assert table.loc["missed"].tolist() == [1, 1, 1]


def test_bad_studies_are_refused():
    with pytest.raises(et.InputError, match="2 runs"):
        pfa_study(MEAN, "Exponential", runs=1)
    with pytest.raises(et.InputError, match="no room"):
        pd_study(MEAN, "Exponential", 10, shape=(4, 18))
