"""Real conditions, each on a scene that is tracked with nothing given."""

import numpy as np
import pandas as pd
import pytest

from echotrack.geometry import to_polar
from tests.tracking.scenes import error, lines, purity, track, with_clutter

THREE = [[-100, 200], [150, 300], [0, -250]], [[6, 0], [-3, -4], [1, 7]]


def polar(table):
    distance, azimuth = to_polar(table.x - table.get("sensor_x", 0), table.y - table.get("sensor_y", 0))
    return table.drop(columns=["x", "y"]).assign(range_m=distance, azimuth_deg=np.degrees(azimuth) % 360)


@pytest.mark.parametrize("association", ["pmb", "gnn", "jpda"])
def test_each_association_follows_objects_through_clutter(association):
    result = track(with_clutter(lines(*THREE, pd_=0.9), 10, -400, 400), association=association)
    assert purity(result) > 0.9
    assert result.detections.track[result.detections.target.isna()].notna().mean() < 0.02
    assert error(result) < 0.8


@pytest.mark.parametrize("causal", [False, True])
def test_a_turning_antenna_has_no_seam_at_north(causal):
    rng = np.random.default_rng(0)
    starts, velocities = rng.uniform(-3000, 3000, (12, 2)), rng.normal(0, 8, (12, 2))
    starts[0], velocities[0] = (-500, 2000), (10, 0)
    turn, target = (index.ravel() for index in np.indices((30, 12)))
    azimuth = np.unwrap(np.arctan2(*(starts + 4 * np.arange(30)[:, None, None] * velocities).T).T, axis=0)
    time = 4 * (turn + azimuth.ravel() / (2 * np.pi))
    x, y = rng.normal(starts[target] + time[:, None] * velocities[target], 3).T
    result = track(polar(pd.DataFrame({"time": time, "x": x, "y": y, "target": target})), causal=causal)

    assert result.learnt["period"] == pytest.approx(4, rel=0.01)
    assert purity(result) > (0.8 if causal else 0.99)
    crossing = result.tracks[result.tracks.track == result.detections.track[12 * 20]]
    assert np.abs(crossing.x - (10 * crossing.time - 500)).median() < 3
    assert causal or np.diff(crossing.time) == pytest.approx(result.learnt["period"])


def test_a_moving_platform_with_range_rate_sees_a_buoy_as_still():
    table = lines([[0, 300], [200, 200]], [[0, 0], [-4, 0]]).assign(sensor_x=lambda t: 8 * t.time, sensor_y=0.0)
    sight = np.column_stack([table.true_x - table.sensor_x, table.true_y])
    relative = np.where(table.target == 0, -8, -12) * sight[:, 0] / np.hypot(*sight.T)
    table["range_rate_mps"] = np.random.default_rng(1).normal(relative, 0.1)
    result = track(polar(table))
    assert purity(result) == 1
    assert error(result) < 0.6
    moving = result.tracks.groupby("track").moving.mean()
    assert [moving[number] for number in result.detections.track[:2]] == [0, 1]
    buoy = result.tracks[result.tracks.track == result.detections.track[0]]
    np.testing.assert_allclose(buoy.range_rate_mps[1:], relative[2::2], atol=0.2)


def test_noise_in_azimuth_is_told_from_noise_in_range():
    table = polar(lines([[0, 1000], [5000, 0], [-2000, -2000]], [[5, 0], [0, 5], [3, 3]], scans=100, sigma=2))
    table["azimuth_deg"] += np.random.default_rng(1).normal(0, 0.3, len(table))
    result = track(table)
    assert purity(result) > 0.97
    assert result.learnt["sigma_azimuth_deg"] == pytest.approx(0.3, rel=0.25)


def test_range_alone_with_an_ambiguous_range_rate():
    table = lines([[20], [150]], [[3], [-1]], sigma=0.5).rename(columns={"x": "range_m"})
    rate = np.random.default_rng(1).normal(np.where(table.target == 0, 3, -1), 0.02)
    result = track(table.assign(range_rate_mps=(rate + 2) % 4 - 2), max_range_rate=2)
    assert purity(result) == 1
    assert "x" not in result.tracks
    rates = result.tracks.groupby("track").range_rate_mps.median()
    assert sorted(rates) == pytest.approx([-1, 3], abs=0.02)


def test_height_parts_objects_and_may_be_missing():
    table = lines([[0, 500, 100], [0, 500, 300]], [[5, 0, 0], [5, 0, -1]])
    table.loc[[10, 31, 50], "z"] = np.nan
    result = track(table)
    assert purity(result) > 0.92
    assert error(result, "xyz") < 1
    assert sorted(result.tracks.groupby("track").vz.median()) == pytest.approx([-1, 0], abs=0.1)


def test_each_sensor_has_its_own_noise_clutter_and_coverage():
    coarse = with_clutter(lines(*THREE, sigma=4), 8, -400, 400).assign(sensor="radar")
    fine = lines(*THREE, sigma=0.5, seed=2).query("y > 0").assign(sensor="lidar")
    result = track(pd.concat([coarse, fine], ignore_index=True))
    assert result.tracks.track.nunique() == 3
    assert purity(result) > 0.85
    assert not result.tracks.duplicated(["time", "track"]).any()
    lidar, radar = result.learnt["sigma"]
    assert radar / lidar == pytest.approx(8, rel=0.35)
    assert error(result) < 0.75 * error(track(coarse))


def test_radars_without_sites_are_not_fused():
    table = polar(lines(*THREE))
    result = track(pd.concat([table.assign(sensor="a"), table.assign(sensor="b")], ignore_index=True))
    assert result.tracks.groupby("sensor").track.unique().map(sorted).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert "apart" in result.notes[0]


@pytest.mark.parametrize("parts", [3, 4, 10])
def test_several_echoes_of_one_object_make_one_track(parts):
    clouds = [lines(*THREE, sigma=2, pd_=0.6, seed=seed) for seed in range(parts)]
    result = track(with_clutter(pd.concat(clouds), 3, -400, 400))
    assert result.tracks.track.nunique() == 3
    assert purity(result) > 0.9


@pytest.mark.parametrize("causal", [False, True])
def test_an_object_that_stops_and_goes_on_keeps_its_track(causal):
    table = lines([[0, 0], [0, 200]], [[0, 0], [0, 0]], scans=90, sigma=0.5)
    path = np.cumsum(np.interp(np.arange(90), [25, 30, 55, 60], [3, 0, 0, 3]))
    table.loc[table.target == 0, "x"] += path
    result = track(table, causal=causal)
    assert purity(result) > 0.95
    walker = result.tracks[result.tracks.y < 100].set_index("time").moving
    assert walker.loc[10:20].all()
    assert walker.loc[40:50].mean() < 0.2
    assert walker.loc[70:].all()
    only = track(table, causal=causal, moving_only=True)
    assert only.tracks.moving.all()
    assert only.tracks.query("time > 4").track.nunique() == 1  # Until then the noise is barely known.
    assert causal or only.detections.track[table.target == 1].isna().all()


def test_identities_hold_where_two_objects_meet_and_turn_back():
    table = lines([[-40, 0], [40, 0]], [[2, 1], [-2, 1]])
    table["target"] = np.where(table.time > 20, 1 - table.target, table.target)
    table["address"] = table.target.map({0: "4a08eb", 1: "44cdc4"}).where(table.time % 4 != 3)
    assert purity(track(table, identity="address")) > 0.9
    assert track(table).detections.groupby("track").target.nunique().max() == 2


def test_areas_are_ignored():
    result = track(lines(*THREE), ignore=(((-200, 190), (200, 190), (200, 210), (-200, 210)),))
    assert result.detections.query("target == 0").track.isna().all()
    assert result.detections.query("target == 2").track.notna().all()


def test_uneven_and_empty_scans():
    table = lines(*THREE, scans=120)
    table = table[table.time.isin(np.random.default_rng(0).choice(120, 50, replace=False))]
    result = track(pd.concat([table, pd.DataFrame({"time": [60.5]})], ignore_index=True))
    assert purity(result) == 1
    assert (result.tracks.time == 60.5).sum() == 3


@pytest.mark.parametrize("causal", [False, True])
def test_tracks_that_have_become_the_same_are_reported_once(causal):
    # Told that an object has one echo, the tracker needs two tracks for this one, and cannot tell whose is which.
    echoes = pd.concat([lines([[0, 0]], [[5, 2]], seed=seed) for seed in range(2)])
    given = {"sigma": 3, "process_noise": 0.01, "pd": 0.9, "extra_echoes": 0, "clutter_density": 1e-6}
    result = track(echoes, causal=causal, **given)
    assert result.tracks.query("time >= 20").time.tolist() == list(range(20, 40))
    assert set(result.detections.track.dropna()) <= set(result.tracks.track)
