from dataclasses import replace

import numpy as np
import pytest

from echotrack import InputError
from echotrack.radar.antennas import BOARDS
from tests.radar.scenes import LIGHT, LINE, WAVEFORM, Target, assert_found, beat, detections, only, opened

AXES = ("chirp", "antenna", "sample")
RAISED = BOARDS["xwr1843boost"].places(range(3), range(4))


def recording(cube, **options):
    return opened(cube, **{"axes": AXES, "transmitters": 2, "antennas": "line"} | WAVEFORM | options)


def test_a_frame_is_the_textbook_transform():
    cube = beat([Target()], shape=(15, 40))
    slow, fast = np.hanning(16)[:-1], np.hanning(41)[:-1]
    plain = cube - np.average(cube, axis=0, weights=slow)
    plain = plain * slow[:, None, None] * fast / np.linalg.norm(np.outer(slow, fast))
    expected = np.fft.fftshift((np.abs(np.fft.fft2(plain, axes=(0, 2))) ** 2).sum(axis=1), 0)
    frame = recording(cube).frame(0)
    assert frame.dtype == np.float32
    away = np.abs(np.arange(15) - 7) > 1
    np.testing.assert_allclose(frame.values[away, 1:-1], expected[away, 2:-1], rtol=1e-3)
    assert np.isnan(frame.sel(doppler=0)).all()


@pytest.mark.parametrize("real", [False, True])
def test_noise_has_one_level_beside_what_was_removed(real):
    cube = beat([], places=LINE * 100, shape=(8, 16))
    power = recording(cube.real * np.sqrt(2) if real else cube, antennas=None).frame(0).values / 800
    assert np.nanmax(np.abs(power - 1)) < 5 / np.sqrt(800)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_target_comes_back_finer_than_a_cell(real, seed):
    draw = np.random.default_rng(seed).uniform
    target = Target(draw(2, 11), draw(1.5, 7) * (-1) ** seed, draw(-55, 55))
    cube = beat([target], seed=seed)
    assert_found(only(detections(recording(cube.real + 100 if real else cube))), target)


def test_a_pulse_radar_has_the_opposite_phase():
    target, pulses, places = Target(3000, 12.0, -25), np.arange(48)[:, None, None], np.array([0, 1, 2, 3])[:, None]
    path = 2 * target.range_rate_mps * pulses * 1e-4 * 10e9 / LIGHT - places * target.direction[0] / 2
    gates = np.exp(-(((np.arange(200) * LIGHT / 1e7 - target.range_m) / 30) ** 2))
    cube = 20 * gates * np.exp(-2j * np.pi * path) + beat([], LINE[:4], shape=(48, 200))
    options = {"carrier_frequency": 10e9, "chirp_period": 1e-4, "sample_rate": 5e6}
    for antennas in ("line", tuple((place, 0) for place in range(4))):
        found = only(detections(opened(cube, axes=("pulse", "antenna", "sample"), antennas=antennas, **options)))
        assert_found(found, target, metres=3, mps=0.3)


@pytest.mark.parametrize("amplitude", [10, 300, 10_000])
def test_sidelobes_are_not_detections_but_a_weak_target_among_them_is(amplitude):
    strong, weak = Target(7.42, 2.28, 10, amplitude=amplitude), Target(19, 2.28, -30, amplitude=3)
    found = detections(recording(beat([strong, weak]))).sort_values("range_m")
    assert len(found) == 2
    assert_found(found.iloc[0], strong)
    assert_found(found.iloc[1], weak, degrees=3)


def test_static_echoes_go_unless_they_are_kept():
    wall, sitter = Target(9, 0, 0, amplitude=3000), Target(3, 0, -20)
    assert detections(recording(beat([wall, sitter]))).empty
    found = detections(recording(beat([wall, sitter]), keep_static=True))
    assert_found(only(found[found.range_m < 8]), sitter)


@pytest.mark.parametrize("phase", np.linspace(0, 2 * np.pi, 6, endpoint=False))
@pytest.mark.parametrize(("board", "transmitters"), [("xwr1642boost", 1), ("xwr1642boost", 2), ("xwr1843boost", 3)])
def test_two_people_at_one_range_and_speed_are_told_apart_by_angle(board, transmitters, phase):
    left, right = Target(5, 1.4, -12), Target(5, 1.4, 18, amplitude=0.8 * np.exp(1j * phase))
    cube = beat([left, right], BOARDS[board].places(range(transmitters), range(4)), transmitters)
    found = detections(recording(cube, antennas=board, transmitters=transmitters)).sort_values("x")
    assert len(found) == 2
    assert_found(found.iloc[0], left, degrees=3)
    assert_found(found.iloc[1], right, degrees=3)


def test_a_poorly_calibrated_array_does_not_make_two_of_one():
    for seed in range(20):
        errors = np.exp(np.random.default_rng(seed).normal(size=(8, 2)) @ [0.1, 0.25j])
        assert len(detections(recording(beat([Target(amplitude=30)]) * errors[:, None]))) == 1


@pytest.mark.parametrize(("places", "transmitters"), [(LINE, 2), (RAISED, 3)])
def test_a_target_too_fast_for_the_doppler_axis_keeps_its_angle(places, transmitters):
    opened_ = recording(
        beat([Target(range_rate_mps=11)], places, transmitters), antennas=tuple(places), transmitters=transmitters
    )
    found = only(detections(opened_))
    assert found.azimuth_deg == pytest.approx(21, abs=1)
    assert found.range_rate_mps == pytest.approx(11 - 2 * opened_.defaults["max_range_rate"], abs=0.06)


@pytest.mark.parametrize("name", ["xwr1843boost", "xwr6843ods", "xwr6843aop"])
def test_boards_with_height_give_elevation(name):
    board, target = BOARDS[name], Target(elevation_deg=-14)
    signs = np.tile([-1 if receiver in board.inverted else 1 for receiver in range(4)], 3)[:, None]
    cube = beat([target], board.places(range(3), range(4)), 3) * signs
    found = only(detections(recording(cube, antennas=name.upper().replace("X", "I"), transmitters=None)))
    assert_found(found, target)
    assert found.elevation_deg == pytest.approx(-14, abs=1)


def test_calibration_takes_each_antennas_own_phase_out():
    phases = (0, 40, -100, 170, 20, -60, 90, 10)
    cube = beat([Target()]) * np.exp(1j * np.radians(phases))[:, None]
    assert_found(only(detections(recording(cube, phase_calibration=phases))), Target())


def test_a_tilted_radar_on_a_wall_gives_level_positions():
    place, height, tilt = np.array([1.5, 4.0, 1.0]), 2.5, np.radians(-30)
    right, ahead, up = place - [0, 0, height]
    ahead, up = ahead * np.cos(tilt) + up * np.sin(tilt), up * np.cos(tilt) - ahead * np.sin(tilt)
    distance = np.linalg.norm([right, ahead, up])
    target = Target(distance, 2, np.degrees(np.arctan2(right, ahead)), np.degrees(np.arcsin(up / distance)))
    mount = {"mount_height": height, "mount_tilt": -30}
    found = only(detections(recording(beat([target], RAISED, 3), antennas=RAISED, transmitters=3, **mount)))
    assert [found.x, found.y, found.z] == pytest.approx(place, abs=0.08)
    flat = only(detections(recording(beat([target]), mount_height=height - place[2])))
    assert [flat.x, flat.y] == pytest.approx(place[:2], abs=0.08)


def test_chirps_in_the_order_sent_are_sorted_by_transmitter():
    cube = beat([Target()]).reshape(64, 4, 96)
    assert_found(only(detections(recording(cube, axes=("chirp", "rx", "sample")))), Target())


def test_without_parameters_detections_are_in_cells_and_say_so():
    plain = opened(beat([Target()], transmitters=1), axes=AXES)
    found = only(detections(plain))
    assert (found.range_m, found.doppler_cell) == pytest.approx((28.03, -4.34), abs=0.1)
    assert "range_rate_mps" not in found
    assert "max_range_rate" not in plain.defaults
    for option in ("--chirp-slope", "--chirp-period", "--antennas", "--transmitters"):
        assert option in " ".join(plain.notes)


def test_a_single_chirp_gives_a_range_profile():
    target = replace(Target(), range_rate_mps=0, amplitude=10)
    found = only(detections(recording(beat([target], shape=(1, 96)))))
    assert (found.range_m, found.azimuth_deg) == pytest.approx((7.3, 21), rel=0.02)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_empty_samples_give_no_detections(value):
    assert detections(recording(np.full((16, 8, 32), value, np.float32))).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"antennas": "xwr9999"}, "does not know 'xwr9999'"),
        ({"antennas": ((0, 0), (1, 0))}, "has 2 places, but the data has 8"),
        ({"antennas": "bgt60tr13c"}, "has 1 transmitters and 3 receivers"),
        ({"antennas": tuple((1e6 * n, 0) for n in range(8))}, "another unit"),
        ({"transmitters": 3}, "cannot come from 3"),
        ({"phase_calibration": (0, 1)}, "has 2 values"),
        ({"scale": "db"}, "raw samples have no --scale"),
        ({"axes": ("time", "chirp", "sample")}, "--frame-period"),
    ],
)
def test_settings_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        recording(beat([]), **options)


@pytest.mark.parametrize("amplitude", [1, 1000])
def test_how_near_two_echoes_may_be_does_not_depend_on_their_strength(amplitude):
    near, far = Target(7.3, amplitude=amplitude), Target(7.3 + 6 * 0.26, amplitude=0.6 * amplitude)
    found = detections(recording(beat([near, far]))).sort_values("range_m")
    assert found.range_m.tolist() == pytest.approx([near.range_m, far.range_m], abs=0.03)
