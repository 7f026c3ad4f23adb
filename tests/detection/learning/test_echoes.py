"""What is an echo stays an echo, however much of the frame it fills and however long it stays."""

import numpy as np
import pytest
from scipy import ndimage

import echotrack as et
from benchmarks import clutter_scenes as scenes
from echotrack import formats

PLANE = (False, False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("frames", [1, 10])
@pytest.mark.parametrize("steady", [False, True])
def test_walls_and_parked_cars_are_not_clutter(frames, steady, rng):
    power, echo = scenes.noise(rng, (frames, 200, 300)), np.zeros((200, 300), bool)
    things = np.s_[100:180, 200:203], np.s_[50:53, 50:200], np.s_[20:26, 250:262], np.s_[140:143, 60:63]
    for thing in things:
        echo[thing] = True
    power[:, echo] += 1000 * (1 if steady else scenes.noise(rng, power[:, echo].shape))
    hits = et.detect(power, 1e-4, wrap=PLANE).mask
    assert all(hits[:, *thing].mean() > 0.8 for thing in things)
    assert hits[:, ~echo].mean() < 4e-4


def test_a_street_of_echoes_of_every_strength_does_not_raise_the_threshold(rng):
    shape = (400, 600)
    peaks = np.where(rng.random(shape) < 0.003, 10 ** rng.uniform(0, 5, shape), 0)
    echoes = ndimage.maximum_filter(peaks, (5, 7))
    threshold = et.detect(scenes.noise(rng, shape) * (1 + echoes), 1e-4, wrap=PLANE).threshold
    assert (echoes > 0).mean() > 0.09
    assert 10 * np.log10(np.median(threshold)) < 16  # It is 9.6 dB in noise alone, and 50 if they are the tail.


@pytest.mark.parametrize("column", [0, 500])
@pytest.mark.parametrize("wrap", [False, PLANE])
def test_a_target_at_one_range_in_every_row_is_found(column, wrap, rng):
    power = scenes.noise(rng, (512, 1024))
    power[:, column] += 100
    assert et.detect(power, 1e-4, wrap=wrap).mask[:, column].mean() > 0.99


@pytest.mark.parametrize("looks", [1, 8])
@pytest.mark.parametrize("wrap", [False, PLANE])
def test_a_fluctuating_target_at_one_range_is_no_ridge(looks, wrap, rng):
    power = scenes.looks(looks, rng, (4096, 256))
    power[:, 100] += 1000 * scenes.noise(rng, 4096)
    assert et.detect(power, 1e-4, wrap=wrap).mask[:, 100].mean() > 0.95


@pytest.mark.parametrize("wrap", [False, (True, False)])
@pytest.mark.parametrize(("frames", "snr_db", "step"), [(30, 15, 0.07), (150, 15, 0), (150, 18, 0.02)])
def test_a_slow_steady_target_gets_no_law_of_its_own(frames, snr_db, step, wrap, rng):
    (rows, columns), places = np.indices((32, 128)), 80 - step * np.arange(frames)
    echo = 10 ** (snr_db / 20) * np.exp(-((rows - 11) ** 2) - (columns - places[:, None, None]) ** 2)
    hits = et.detect(scenes.speckle(rng, echo.shape) + echo, 1e-4, wrap=wrap).mask
    assert hits[np.arange(frames), 11, places.round().astype(int)].mean() > 0.9


def test_a_target_may_drift_through_a_batch_of_profiles(rng):
    places = np.linspace(100, 104, 2000)
    echo = 10 ** (15 / 20) * np.exp(-((np.arange(256) - places[:, None]) ** 2))
    hits = et.detect(scenes.speckle(rng, echo.shape) + echo, 1e-4).mask
    assert hits[np.arange(2000), places.round().astype(int)].mean() > 0.9


@pytest.mark.parametrize("cells", [slice(6, 7), slice(20, 23), slice(100, 108)])
@pytest.mark.parametrize("rows", [16, 2000])
def test_a_target_may_stand_still_in_clutter_that_falls_with_range(rows, cells, rng):
    power = scenes.noise(rng, (rows, 256))
    power[:, cells] += 100
    assert et.detect(power * scenes.RANGE_PROFILES["R⁻²"], 1e-4).mask[:, cells].mean() > 0.99


def test_a_target_may_stand_still_in_a_fading_ridge(rng):
    power = scenes.with_fading_ridge(rng, (20, 64, 256))
    power[:, 32, 40:42] += 100 * power[:, 32, 40].mean()
    assert et.detect(power, 1e-4, wrap=(True, False)).mask[:, 32, 40:42].all()


def test_a_few_targets_may_fill_a_tenth_of_a_short_profile(rng):
    power, targets = scenes.noise(rng, (2000, 64)), rng.random((2000, 64)) < 0.1
    power[targets] *= 100
    assert et.detect(power, 1e-4).mask[targets].mean() > 0.75  # A threshold of 11 dB passes 88%.


def test_a_row_of_faint_ships_gets_no_law_of_its_own(rng):
    power, ship = scenes.looks(4, rng, (2000, 1000)), np.zeros((2000, 1000), bool)
    ship[np.ix_(np.arange(2000) % 250 < 31, np.arange(1000) % 300 // 5 == 40)] = True
    power[ship] += 4 * scenes.looks(4, rng, np.count_nonzero(ship))
    hits = et.detect(power, train=(16, 16), guard=20).mask
    assert hits[ship].mean() > 0.1
    assert hits[~ship].sum() < 10


def test_a_ship_that_is_large_against_its_chip_is_found(rng):
    ship = np.zeros((33, 33))
    ship[9:24, 15:18] = 300
    for _ in range(10):
        hits = et.detect(scenes.looks(4, rng, ship.shape) * (1 + ndimage.gaussian_filter(ship, 1)), wrap=PLANE).mask
        assert hits[ship > 0].mean() > 0.5
        assert not hits[ndimage.gaussian_filter(ship, 1) < 0.5].any()


@pytest.mark.parametrize(("scale", "empty"), [("power", 0), ("db", 0), ("amplitude", 3)])
def test_without_a_noise_floor_every_echo_is_a_hit_and_no_rate_is_claimed(scale, empty, rng):
    echo = ndimage.binary_dilation(rng.random((200, 300)) < 0.002, iterations=3)
    video = np.where(echo, rng.integers(4, 16, echo.shape), empty).astype(np.uint8)
    hits = et.detect(video, wrap=(True, False), scale=scale)
    assert np.array_equal(hits.mask, echo)
    assert np.isnan(hits.p_value).all()
    assert "no noise floor" in repr(hits.detector)
    assert "no false-alarm rate" in repr(hits.detector.calibration(video))


def test_the_person_is_found_all_through_the_walk(recordings):
    walk = formats.open(recordings / "infineon" / "walk")
    frames = np.stack([walk.frame(index).values for index in range(len(walk))])
    hits = et.detect(frames, 1e-4, wrap=walk.wrap).mask
    strongest = np.nanargmax(frames.reshape(len(frames), -1), axis=1)
    assert hits.reshape(len(frames), -1)[np.arange(len(frames)), strongest].all()
    assert hits[:, :10].mean() < 5e-4  # Nobody walks that fast.


def test_both_movers_are_found_in_one_frame(recordings):
    samples = np.load(recordings / "ti" / "two_movers.npy") * np.hanning(128) * np.hanning(128)[:, None, None]
    power = (np.abs(np.fft.fft2(samples, axes=(0, 2))) ** 2).sum(axis=1)
    hits = et.detect(power, wrap=(True, False)).mask
    assert hits[7, 60]
    assert hits[-6, 61]
    assert not hits[20:-20].any()


def test_a_real_street_has_no_blind_spot(recordings):
    street = formats.open(recordings / "oxford")
    turn = street.frame(0).values
    hits = et.detect(turn, 1e-4, wrap=street.wrap)
    assert max(region.excess_db for region in hits.detector.clutter.regions) < 20
    assert hits.mask[turn > np.nanquantile(turn, 0.995)].mean() > 0.9


def test_the_marine_radar_has_no_noise_floor(recordings):
    turn = np.load(recordings / "marine" / "halo.npz")["frames"][3]
    assert np.array_equal(et.detect(turn, wrap=(True, False)).mask, turn > 0)


def test_nearly_every_real_ship_is_found(recordings):
    chips = [formats.open(path).frame(0).values for path in sorted((recordings / "sar").glob("*.tif"))]
    middles = [et.detect(chip, wrap=PLANE).mask[(slice(len(chip) // 4, -len(chip) // 4),) * 2] for chip in chips]
    assert sum(middle.any() for middle in middles) >= 120


def hann_profiles(rng, places, snr_db, cells=256, fluctuating=False):
    """Power spectra in noise of unit power, with targets at `places`, shaped (profiles, targets)."""
    window = np.hanning(cells) / np.linalg.norm(np.hanning(cells))
    shape = np.shape(places)
    echoes = scenes.speckle(rng, shape) if fluctuating else np.exp(2j * np.pi * rng.random(shape))
    tones = (echoes[..., None] * np.exp(2j * np.pi * np.multiply.outer(places, np.arange(cells)) / cells)).sum(axis=1)
    samples = scenes.speckle(rng, tones.shape) + tones * 10 ** (snr_db / 20) / window.sum()
    return np.abs(np.fft.fft(samples * window)) ** 2


@pytest.mark.parametrize(("profiles", "speed"), [(4, 0), (30, 0), (300, 0.05), (300, 2)])
def test_a_few_weak_fluctuating_targets_are_not_the_clutters_spikes(profiles, speed, rng):
    places = (np.arange(30, 256, 45) + speed * np.arange(profiles)[:, None]).round().astype(int) % 256
    threshold = et.detect(hann_profiles(rng, places, 13, fluctuating=True), 1e-4).threshold
    assert 10 * np.log10(np.median(threshold)) < 13.5  # It is 10 dB in noise alone.


def test_targets_that_stand_still_in_spiky_clutter_are_not_its_tail(rng):
    power = scenes.k(1, rng, (100, 512))
    power[:, np.arange(512) % 50 // 4 == 6] += np.tile([20, 100, 100, 20], 10)
    assert et.detect(power, 1e-4).mask[:, 25::50].mean() > 0.95


@pytest.mark.parametrize("order", [0.3, 1])
def test_a_texture_that_lasts_is_still_clutter(order, rng):
    power = scenes.looks(order, rng, (16, 1024)).repeat(32, axis=0) * scenes.noise(rng, (512, 1024))
    assert 0.7e-3 < et.detect(power, 1e-3).mask.mean() < 1.4e-3


def test_strong_targets_may_fill_a_third_of_the_cells(rng):
    places = np.arange(8, 256, 16) + rng.uniform(-3, 3, 16)
    hits = et.detect(hann_profiles(rng, np.tile(places, (30, 1)), 70, fluctuating=True)).mask
    assert hits[:, places.round().astype(int)].mean() > 0.9


def test_a_near_target_is_not_the_clutters_peak(rng):
    assert et.detect(hann_profiles(rng, np.full((50, 1), 2.2), 20, 64), 1e-4).mask[:, 2].mean() > 0.95


def test_a_target_does_not_make_a_short_profile_seem_correlated(rng):
    places = rng.integers(10, 54, (40, 1))
    profiles = hann_profiles(rng, places, 23, 64)
    assert sum(et.detect(profile).mask[place] for profile, (place,) in zip(profiles, places, strict=True)) >= 37


def test_a_tone_without_noise_or_window_is_found():
    assert et.detect(np.abs(np.fft.fft(np.exp(2j * np.pi * 85.3 * np.arange(256) / 256))) ** 2).mask[85]
