"""Scenes whose likeliest-looking parameters are the wrong ones."""

import numpy as np
import pandas as pd
import pytest

from tests.tracking.scenes import along, error, lines, purity, track, with_clutter

both_ways = pytest.mark.parametrize("causal", [False, True])
SCANS = np.arange(120)


def route(*corners):
    """Straight between these places, which are passed at even intervals."""
    return np.interp(SCANS, np.linspace(0, SCANS[-1], len(corners)), np.array(corners, complex))


def test_cells_in_range_and_azimuth_set_the_least_noise():
    table = along(
        route(-2 + 3j, 1 + 5j, 1 + 5j, -1 + 7j), route(3 + 9j, 3 + 9j, 5 + 6j, 5 + 6j), period=0.1, sigma=0.01
    )
    distance, azimuth = np.hypot(table.x, table.y), np.degrees(np.arctan2(table.x, table.y))
    table = table.drop(columns=["x", "y"]).assign(range_m=0.25 * (distance // 0.25), azimuth_deg=4 * (azimuth // 4))
    result = track(table)
    assert purity(result) > 0.97
    assert result.learnt["sigma"] >= 0.25 / np.sqrt(12)
    assert result.learnt["sigma_azimuth_deg"] >= 4 / np.sqrt(12)


@both_ways
def test_an_object_that_rests_in_one_cell_keeps_its_track(causal):
    table = along(route(0, 90 + 40j, 90 + 40j, 150 + 120j), route(400, 380 + 100j, 360 + 200j), sigma=0.3)
    result = track(table.assign(x=table.x.round(-1), y=table.y.round(-1)), causal=causal)
    assert result.tracks.track.nunique() == 2
    assert result.learnt["sigma"] >= 10 / np.sqrt(12)


def test_corners_without_noise():
    result = track(along(route(0, 103 + 7j, 98 + 111j, -5 + 99j), route(300, 317 + 150j, 450 + 171j), sigma=0, pd_=1))
    assert purity(result) == 1


@both_ways
@pytest.mark.parametrize("speed", [60, 900])
def test_a_fast_object_among_slow_ones(speed, causal):
    fast = np.where((SCANS >= 85) & (SCANS < 110), speed * (SCANS - 97) + 700j, np.nan)
    result = track(along(fast, route(0, 100), route(500j, 500j), route(900, 900 + 200j), sigma=2), causal=causal)
    assert result.tracks.track.nunique() == 4
    assert purity(result) > (0.6 if causal else 0.99)


def test_a_short_pass_is_no_wave():
    car = np.where((SCANS >= 60) & (SCANS < 70), 18 * (SCANS - 65) + 10j, np.nan)
    assert purity(track(along(car, route(50j, 60 + 50j), route(40 + 150j, 190j), sigma=0.3))) == 1


@pytest.mark.parametrize("step", [(0, 30), (9, 0)], ids=["in line", "abreast"])
def test_objects_that_are_nearer_than_they_move_in_a_scan(step):
    result = track(lines(np.arange(5)[:, None] * step, [[0, 22]] * 5, pd_=0.9))
    assert purity(result) == 1
    assert error(result) < 0.8


def test_a_steady_echo_is_no_patch_of_clutter():
    rng = np.random.default_rng(0)
    echo = pd.DataFrame({"time": SCANS, "range_m": rng.normal(600, 0.2, 120), "target": 0})
    echo = echo.assign(range_rate_mps=rng.normal(0, 0.03, 120), extent_range_rate_mps=3.0)
    clutter = pd.DataFrame(rng.uniform([0, -16], [960, 16], (50, 2)), columns=["range_m", "range_rate_mps"])
    assert purity(track(pd.concat([echo, clutter.assign(time=rng.choice(SCANS, 50))], ignore_index=True))) > 0.98


@pytest.mark.parametrize("own_times", [False, True])
def test_sparse_clutter_is_no_object(own_times):
    time, x, y = np.random.default_rng(0).uniform(0, 300, (3, 100))
    assert track(pd.DataFrame({"time": time if own_times else time.round(), "x": x, "y": y})).tracks.empty


@pytest.mark.parametrize("false_alarms", [4, 25])
def test_a_causal_run_starts_without_false_tracks(false_alarms):
    table = with_clutter(lines([[-200, 100], [150, -300]], [[8, 0], [-3, 6]], scans=20), false_alarms, -500, 500)
    result = track(table, causal=True)
    assert result.tracks.track.nunique() == 2
    assert result.tracks.groupby("track").time.min().max() <= 6


@pytest.mark.parametrize("objects", [2, 4, 15])
def test_a_causal_run_does_not_follow_the_beam_from_object_to_object(objects):
    rng = np.random.default_rng(objects)
    table = lines(rng.uniform(-3000, 3000, (objects, 2)), np.zeros((objects, 2)), scans=12, sigma=5)
    table["time"] += np.arctan2(table.x, table.y) / (2 * np.pi) % 1
    tracks = track(table, causal=True).tracks
    assert tracks.track.nunique() == objects
    true = (table.true_x + 1j * table.true_y).unique()
    assert np.abs((tracks.x + 1j * tracks.y).to_numpy()[:, None] - true).min(axis=1).max() < 50


def test_a_precise_sensor_in_thin_clutter_is_not_taken_for_one_without_noise():
    result = track(with_clutter(lines([[0, 0]], [[40, 10]], scans=60), 10, -40_000, 40_000))
    assert result.learnt["sigma"] < 3
