import numpy as np
import pandas as pd
import pytest

from echotrack import Tracker
from echotrack.errors import InputError
from echotrack.simulation import standard_scene
from echotrack.tracking import live
from tests.tracking.scenes import TRUE, lines, track, with_clutter

KNOWN = {"sigma": 1, "process_noise": 0.01, "pd": 0.9, "clutter_density": 1e-6}


def two_sensors():
    one = with_clutter(lines([[0, 0], [90, 0]], [[0, 3], [2, 2]], scans=16), 2, -200, 200)
    return pd.concat([one.assign(sensor="a"), one.query("time > 6").assign(sensor="b", time=lambda t: t.time + 0.5)])


def own_times():
    table = lines([[0, 0], [900, 0], [0, 700], [-500, 100], [300, -800]], [[0, 3]] * 5, scans=16)
    return table.assign(time=table.time + table.target / 5.3)


def test_a_surprise_comes_at_the_same_moment_step_by_step(monkeypatch):
    monkeypatch.setattr(live, "MEMORY", 100)
    table = lines([[0, 0], [300, 0], [-20_000, 500]], [[0, 1], [1, 0], [200, 0]], scans=120).query("x > -2000")
    whole, tracker = track(table, causal=True).tracks, Tracker()
    assert (whole.vx > 150).sum() >= 15
    stepped = pd.concat([tracker.step(scan) for _, scan in table.groupby("time")], ignore_index=True)
    pd.testing.assert_frame_equal(stepped, whole, check_exact=True)


@pytest.mark.parametrize("make", [lambda: standard_scene(5, scans=16)[0], two_sensors, own_times])
def test_steps_and_cut_inputs_give_the_rows_of_the_whole(make):
    table = make()
    whole, tracker = track(table, causal=True), Tracker()
    assert len(whole.tracks) > 20
    stepped = pd.concat([tracker.step(scan) for _, scan in table.groupby("time")], ignore_index=True)
    pd.testing.assert_frame_equal(stepped, whole.tracks, check_exact=True)
    assert tracker.learnt == whole.learnt

    short = table[table.time < 10.4]
    expected = whole.tracks[whole.tracks.time <= short.time.max()]
    pd.testing.assert_frame_equal(track(short, causal=True).tracks, expected, check_exact=True)


def test_memory_is_bounded_and_a_forgotten_time_is_refused(monkeypatch):
    monkeypatch.setattr(live, "MEMORY", 50)
    table, tracker = lines([[0, 0], [50, 0]], [[0, 1], [0, 1]], scans=600), Tracker()
    rows = pd.concat([tracker.step(part) for _, part in table.groupby(table.time // 20)])
    assert rows.track.nunique() == 2
    assert len(tracker._stream.memory.time) <= 52
    with pytest.raises(InputError, match="too late"):
        tracker.step(table[table.time == 3])
    assert len(tracker.step(pd.DataFrame({"time": 600.0, "x": [0, 50], "y": 600}))) == 2


def test_a_late_scan_is_used_at_its_own_time():
    table, tracker = lines([[0, 0]], [[20, 0]], scans=21), Tracker(**KNOWN)
    before = tracker.step(table[table.time != 18]).iloc[-1]
    after = tracker.step(table[table.time == 18]).iloc[-1]
    assert after.time == 20
    assert after.track == before.track
    assert after.x == pytest.approx(400, abs=2)
    assert after.sigma_x < before.sigma_x


def test_the_first_scan_gives_no_rows_but_all_the_columns():
    table, tracker = standard_scene(5, scans=8)[0], Tracker(**TRUE)
    first, later = tracker.step(table[table.time == 0]), tracker.step(table[table.time > 0])
    assert (len(first), np.sign(len(later))) == (0, 1)
    pd.testing.assert_series_equal(first.dtypes, later.dtypes)


def test_options_are_checked():
    with pytest.raises(InputError, match="sigma"):
        Tracker(sigma=-1)


def test_radars_without_sites_are_refused():
    tracker, scan = Tracker(), pd.DataFrame({"time": [0.0], "range_m": 900, "azimuth_deg": 10})
    tracker.step(scan.assign(sensor="a"))
    with pytest.raises(InputError, match="sensor_x"):
        tracker.step(scan.assign(time=1, sensor="b"))


def test_a_crowded_scene_with_given_parameters_learns_the_rest_in_time():
    table = standard_scene(40, scans=50)[0]
    early, late = (track(part, causal=True, **TRUE).learnt for part in (table[table.time < 10], table))
    assert abs(late["birth_speed"] - 10) < 3 < abs(early["birth_speed"] - 10)
