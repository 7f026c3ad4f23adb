"""From files to tracks, with the real detector and tracker."""

from pathlib import Path

import numpy as np
import pytest

import echotrack as et
from benchmarks import accuracy_radar
from tests.radar import files
from tests.radar.scenes import Target, beat

SETTINGS = Path(__file__).parents[2] / "examples" / "settings"


def test_two_people_at_one_range_and_speed_give_two_tracks(tmp_path):
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(30))
    people = [
        [Target(4 + 0.06 * n, 1.2, -10), Target(4 + 0.06 * n, 1.2, 20, amplitude=phase)]
        for n, phase in enumerate(phases)
    ]
    cubes = np.stack([beat(pair, seed=seed) for seed, pair in enumerate(people)])
    (tmp_path / "adc.bin").write_bytes(files.dca1000(50 * cubes.reshape(30, 32, 2, 4, 96)))
    (tmp_path / "adc.cfg").write_text(files.cfg())
    tracks = et.process(tmp_path).tracks
    assert tracks.groupby("track").size().tolist() == [30, 30]
    azimuth = np.degrees(np.arctan2(tracks.x, tracks.y)).groupby(tracks.track)
    assert sorted(azimuth.min()) == pytest.approx([-10, 20], abs=1)
    assert sorted(azimuth.max()) == pytest.approx([-10, 20], abs=1)
    assert tracks.range_rate_mps.to_numpy() == pytest.approx(1.2, abs=0.1)


def test_the_ti_movers_are_at_their_published_cells(recordings):
    found = et.process(
        recordings / "ti/two_movers.npy", tracking=False, settings=SETTINGS / "ti-two-movers.toml"
    ).detections
    cells = found.nlargest(2, "snr_db")[["range_rate_mps", "range_m"]] / [0.0823, 0.0488]
    np.testing.assert_allclose(cells.range_m, [60, 61], atol=0.5)
    np.testing.assert_allclose(cells.range_rate_mps, [7, -6], atol=1)


def test_the_ti_street_has_its_echo_and_its_car(recordings):
    found = et.process(recordings / "ti/street.mat", tracking=False, settings=SETTINGS / "ti-street.toml").detections
    assert found.nlargest(1, "snr_db").range_m.item() == pytest.approx(3.6, abs=0.11)
    car = found[found.range_m > 6].nlargest(1, "snr_db").iloc[0]
    assert 17.6 < car.range_m < 20
    assert car.range_rate_mps == pytest.approx(-6.4, abs=0.1)


def test_the_walker_and_the_labelled_vehicles_are_each_followed_by_one_track(recordings):
    assert [row.met for row in (accuracy_radar.walk(), *accuracy_radar.radiate())] == [True] * 3
