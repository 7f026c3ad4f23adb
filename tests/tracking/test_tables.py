"""Degenerate and bad tables."""

import numpy as np
import pandas as pd
import pytest

from echotrack.errors import InputError
from echotrack.tracking import filter as pmb
from echotrack.tracking import scans, scene
from tests.tracking.scenes import lines, purity, track, with_clutter

TWO = lines([[0, 0], [100, 0]], [[0, 3], [2, 2]], scans=15)
both_ways = pytest.mark.parametrize("causal", [False, True])


@both_ways
@pytest.mark.parametrize(
    "table",
    [TWO[:0], TWO[:1], TWO[:2], TWO.assign(x=np.nan), TWO.assign(y=np.inf), TWO.assign(time=0.0)],
    ids=["empty", "one detection", "one scan", "all NaN", "infinite", "one time"],
)
def test_nothing_to_follow_gives_no_tracks_and_says_so(table, causal):
    result = track(table, causal=causal)
    assert result.tracks.empty
    assert list(result.tracks) == list(track(TWO).tracks)
    assert result.detections.track.isna().all()
    assert "no tracks" in result.notes[0]


@both_ways
@pytest.mark.parametrize("speed", [0, 2])
def test_an_object_without_noise(speed, causal):
    tracks = track(lines([[5, 5]], [[speed, 0]], scans=20, sigma=0), causal=causal).tracks
    assert tracks.track.nunique() == 1
    assert len(tracks) >= 15
    np.testing.assert_allclose(tracks.x[-10:], 5 + speed * tracks.time[-10:], atol=1e-2)
    assert tracks.moving.iloc[-1] == bool(speed)


def test_a_few_scans_are_enough():
    assert purity(track(TWO[TWO.time < 5])) == 1


@both_ways
def test_repeated_detections_count_once(causal):
    once, twice = track(TWO, causal=causal), track(pd.concat([TWO, TWO]), causal=causal)
    pd.testing.assert_frame_equal(twice.tracks, once.tracks)
    assert twice.detections.track.tolist() == 2 * once.detections.track.tolist()
    assert "30 detections repeat" in twice.notes[0]


@both_ways
@pytest.mark.parametrize("own_times", [False, True])
def test_a_gap_of_hours_ends_every_track(own_times, causal):
    table = TWO.assign(time=TWO.time + own_times * TWO.target / 3)
    tracks = track(pd.concat([table, table.assign(time=table.time + 36_000)]), causal=causal, period=1).tracks
    assert tracks.track.nunique() == 4
    assert not tracks.time.between(20, 35_990).any()


def test_the_table_is_not_changed_and_its_own_tracks_are_kept():
    table = TWO.assign(track=TWO.target + 70).set_axis(TWO.index[::-1] * 2)
    before = table.copy()
    result = track(table, identity="track")
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(result.detections.iloc[:, :-1], before.rename(columns={"track": "input_track"}))
    assert result.detections.track.dtype == "Int64"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TWO.drop(columns="time"), {}, "need a time"),
        (TWO.drop(columns="x"), {}, "need x and y"),
        (TWO.assign(time=TWO.time.mask(TWO.index == 4)), {}, "row 5"),
        (TWO.assign(x="far"), {}, "must hold numbers"),
        (TWO.assign(x=1e300), {}, "beyond"),
        (pd.concat([TWO, TWO]).assign(sensor=range(60)), {}, "more than 32 sensors"),
        (TWO, {"identity": "address"}, "no column 'address'"),
        (TWO, {"sigma": (1, 2)}, "one for each sensor"),
        (TWO, {"process_noise": (1, 2, 3)}, "one for each mode"),
        (TWO.drop(columns="y"), {"ignore": (((0, 0), (0, 1), (1, 1)),)}, "areas to ignore"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(InputError, match=message):
        track(table, **options)


def test_too_many_detections_in_a_scan_are_refused():
    x = np.arange(scans.MOST_DETECTIONS + 2.0)
    with pytest.raises(InputError, match="the most is 200,000"):
        track(pd.DataFrame({"time": x > 0, "x": x, "y": 0.0}))


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(scene, "MOST_PAIRS", 1000)
    heap = lines(np.zeros((200, 2)), np.zeros((200, 2)), scans=3)
    with pytest.raises(pmb.CrowdedError, match="1,000 pairs"):
        track(heap, sigma=1, process_noise=1e-3, pd=0.9, clutter_density=0, birth_density=1e-3)


@both_ways
def test_one_wild_position_changes_nothing_else(causal):
    table = with_clutter(lines([[0, 0], [100, 0]], [[0, 3], [2, 2]]), 3, -300, 300)
    stray = pd.concat([table, pd.DataFrame({"time": [4.0], "x": 1e11, "y": 0})], ignore_index=True)
    assert track(stray, causal=causal).tracks.track.nunique() <= track(table, causal=causal).tracks.track.nunique() + 1
