"""The promises of the learnt detector, in a quick and seeded form of benchmarks/accuracy_clutter.py."""

from dataclasses import replace

import numpy as np
import pytest

import echotrack as et
from benchmarks import clutter_scenes as scenes

SHAPE = (512, 2048)
PFA = 1e-4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_rate(hits, factor, pfa=PFA):
    """Within `factor` of the design rate, give or take three standard errors of the count."""
    expected = pfa * hits.size
    low, high = expected / factor, expected * factor
    assert low - 3 * low**0.5 <= np.count_nonzero(hits) <= high + 3 * high**0.5


@pytest.mark.parametrize("name", scenes.CLUTTER)
def test_the_rate_holds_on_fresh_clutter_at_another_gain(name, rng):
    make = scenes.CLUTTER[name]
    detector, fresh = et.Detector(PFA).fit(make(rng, SHAPE)), 37 * make(rng, (1024, 2048))
    assert_rate(detector.mask(fresh), 1.3)
    assert_rate(replace(detector, pfa=1e-2).mask(fresh), 1.1, 1e-2)


def test_the_rate_holds_below_what_the_data_showed(rng):
    detector = et.Detector(1e-6).fit(scenes.k(1, rng, SHAPE))
    assert detector.clutter.lowest_pfa > 1e-6
    assert 20 / 3 <= sum(detector.mask(scenes.k(1, rng, (1000, 2000))).sum() for _ in range(10)) <= 20 * 3


@pytest.mark.parametrize("name", ["Noise", "4 looks", "K(0.3)", "Pareto II(2.5)"])
@pytest.mark.parametrize(("fluctuating", "limit"), [(True, 2), (False, 2.5)])
def test_targets_in_one_cell_of_a_hundred_do_not_blind_it(name, fluctuating, limit, rng):
    clutter = scenes.CLUTTER[name](rng, SHAPE)
    threshold = np.full(SHAPE, np.quantile(clutter, 1 - PFA))
    power, targets = scenes.with_targets(clutter, threshold, rng, fluctuating=fluctuating)
    hits = et.detect(power, PFA).mask
    assert hits[targets].sum() >= 0.9 * (power > threshold)[targets].sum()
    assert_rate(hits[~targets], limit)


@pytest.mark.parametrize(("name", "offset", "per_db"), [("Noise", 100, 2.5), ("Noise", 190, 4), ("K(1)", 20, 2)])
def test_targets_do_not_blind_it_in_log_video_whose_scale_is_not_given(name, offset, per_db, rng):
    clutter = scenes.CLUTTER[name](rng, SHAPE)
    threshold = np.full(SHAPE, np.quantile(clutter, 1 - PFA))
    power, targets = scenes.with_targets(clutter, threshold, rng, fluctuating=False)
    hits = et.detect((offset + per_db * 10 * np.log10(power + 1e-9)).round().clip(0, 255).astype(np.uint8), PFA).mask
    assert hits[targets].sum() >= 0.9 * (power > threshold)[targets].sum()
    assert_rate(hits[~targets], 2.5)


@pytest.mark.parametrize("wrap", [False, (False, False)])
@pytest.mark.parametrize(("looks", "step_db"), [(1, 3), (8, 1)])
def test_coarse_steps_are_not_taken_for_targets(looks, step_db, wrap, rng):
    decibels = step_db * np.round(10 * np.log10(scenes.looks(looks, rng, SHAPE) + 1e-9) / step_db)
    hits = et.detect(decibels, PFA, scale="db", wrap=wrap)
    assert hits.mask.mean() < 2 * PFA
    assert np.median(hits.threshold) < np.quantile(decibels, 1 - PFA) + 1.5 * step_db


def test_a_target_in_one_short_profile_is_found(rng):
    for profile in scenes.speckle(rng, (20, 256)):
        profile[100] += 10
        assert np.flatnonzero(et.detect(profile).mask).tolist() == [100]


def test_learning_costs_little_in_plain_noise(rng):
    noise = scenes.noise(rng, SHAPE)
    learnt = et.detect(noise, PFA, train=16, guard=2).threshold
    averaging = et.detect(noise, PFA, train=16, guard=2, statistic=et.Mean(), clutter=et.Exponential()).threshold
    assert 10 * np.log10(learnt.mean() / averaging.mean()) < 0.6


def median(cells, axis=-1):
    return np.median(cells, axis=axis)


@pytest.mark.parametrize("statistic", [et.Mean(), et.OrderStatistic(12), et.GreatestOf(), median])
def test_it_learns_with_the_statistic_and_window_given(statistic, rng):
    hits = et.detect(scenes.k(1, rng, (128, 2048)), 1e-3, train=8, guard=1, statistic=statistic)
    assert (hits.detector.train, hits.detector.guard, hits.detector.learnt) == ((8,), (1,), ("clutter",))
    assert_rate(hits.detector.mask(scenes.k(1, rng, (128, 2048))), 1.2, 1e-3)


@pytest.mark.parametrize("name", ["Noise", "K(1)", "4 looks"])
def test_cells_with_half_their_window_keep_the_rate(name, rng):
    make = scenes.CLUTTER[name]
    detector = et.Detector(PFA, train=16, guard=2).fit(make(rng, SHAPE))
    assert_rate(detector.mask(make(rng, (2**17, 19)))[:, [0, 1, 2, -3, -2, -1]], 1.5)


@pytest.mark.parametrize("wrap", [False, (False, False)])
def test_each_half_of_sea_and_noise_keeps_the_rate(wrap, rng):
    detector = et.Detector(PFA, wrap=wrap).fit(scenes.half_sea(rng, SHAPE))
    hits = detector.mask(scenes.half_sea(rng, (3, *SHAPE)))
    for part in np.s_[..., :1024], np.s_[..., 1024:], np.s_[..., :32], np.s_[..., -32:], np.s_[..., 1000:1048]:
        assert_rate(hits[part], 2)


def test_halves_may_lie_along_rows_that_the_sample_skips(rng):
    hits = et.detect(scenes.half_sea(rng, (2048, 2046)).T, PFA).mask
    assert_rate(hits[:1023], 1.5)
    assert_rate(hits[1023:], 1.5)


def test_halves_may_lie_in_a_frame_of_few_rows(rng):
    for half in np.split(et.detect(scenes.half_sea(rng, (8, 2**16)), 1e-3, wrap=(False, False)).mask, 2, axis=1):
        assert_rate(half, 1.3, 1e-3)


def test_halves_may_lie_along_one_long_series(rng):
    for half in np.split(et.detect(scenes.half_sea(rng, (2**20 + 6,)), PFA).mask, 2):
        assert_rate(half, 1.5)


def test_a_curved_coast_keeps_the_rate(rng):
    sea = np.hypot(*(np.indices((1024, 1024)) - 512)) < 400
    hits = et.detect(scenes.sea_within(sea, rng), PFA, wrap=(False, False)).mask
    assert_rate(hits[sea], 2)
    assert_rate(hits[~sea], 2)


def test_a_spiky_ridge_keeps_the_rate(rng):
    detector = et.Detector(PFA, wrap=(True, False)).fit(scenes.with_ridge(rng, (20, 64, 512)))
    hits = detector.mask(scenes.with_ridge(rng, (200, 64, 512)))
    assert_rate(hits[:, 30:35], 2)
    assert_rate(np.delete(hits, np.s_[30:35], axis=1), 2)


@pytest.mark.parametrize("wrap", [False, (True, False)])
def test_a_ridge_may_share_its_texture_across_doppler_and_along_range(wrap, rng):
    def frames(count):
        power = scenes.noise(rng, (count, 64, 512))
        power[:, 30:35] *= 1 + 100 * scenes.looks(0.5, rng, (count, 1, 64)).repeat(8, axis=2)
        return power

    assert_rate(et.Detector(1e-3, wrap=wrap).fit(frames(20)).mask(frames(40))[:, 30:35], 2, 1e-3)


def test_a_ridge_may_fade_with_range(rng):
    def frames(count):
        power = scenes.noise(rng, (count, 64, 256))
        power[:, 30:33] *= 1 + np.logspace(3, -1, 256) * scenes.looks(2, rng, (count, 3, 256))
        return power

    assert_rate(et.Detector(1e-3, wrap=(True, False)).fit(frames(20)).mask(frames(100))[:, 30:33], 2, 1e-3)


def test_a_window_along_doppler_may_cross_a_spiky_ridge(rng):
    seen, fresh = (scenes.with_ridge(rng, (count, 64, 512)).swapaxes(1, 2) for count in (20, 40))
    assert_rate(et.Detector(1e-3).fit(seen).mask(fresh)[..., 30:35], 2, 1e-3)


@pytest.mark.parametrize(("share", "gain"), [(0.02, 10), (0.05, 8), (0.1, 10), (0.1, 30), (0.1, 100)])
def test_common_spikes_are_clutter(share, gain, rng):
    seen, fresh = scenes.spiked(share, gain, rng, (2, *SHAPE))
    assert_rate(et.Detector(1e-3).fit(seen).mask(fresh), 1.3, 1e-3)


def test_regions_of_any_shape_may_be_given(rng):
    rows, columns = np.indices(SHAPE)
    sea = (rows // 40 + columns // 300) % 2 == 0
    power = scenes.noise(rng, SHAPE) * np.where(sea, scenes.looks(0.5, rng, SHAPE), 1)
    hits = et.detect(power, 1e-3, regions=np.where(sea, "sea", "calm"))
    assert_rate(hits.mask[sea], 1.3, 1e-3)
    assert_rate(hits.mask[~sea], 1.3, 1e-3)
    with pytest.raises(et.InputError, match="does not fit"):
        hits.detector.mask(power[:100])


def test_regions_that_were_found_are_dropped_for_another_shape(rng):
    detector = et.Detector(PFA).fit(scenes.half_sea(rng, SHAPE))
    assert_rate(detector.mask(scenes.half_sea(rng, (1024, 1000))), 2)


def test_a_border_of_zeros_is_missing(rng):
    power = np.pad(scenes.k(2, rng, (300, 700)), [(20, 300), (1000, 50)])
    hits = et.detect(power, 1e-3, wrap=(False, False))
    assert_rate(hits.mask[power > 0], 1.2, 1e-3)
    assert np.array_equal(hits.mask, hits.detector.mask(np.where(power > 0, power, np.nan)))


def test_zeros_among_the_data_count_as_cells(rng):
    power = np.round(2 * scenes.noise(rng, SHAPE) ** 0.5 - 0.6).clip(0) ** 2 * rng.uniform(0.5, 1.5, SHAPE)
    assert (power == 0).mean() > 0.25
    assert_rate(et.detect(power, 1e-2).mask, 1.1, 1e-2)


@pytest.mark.parametrize("name", ["sea_17", "sea_hi"])
@pytest.mark.parametrize(("pfa", "limit"), [(1e-2, 1.5), (1e-3, 2)])
def test_the_rate_holds_on_real_sea(name, pfa, limit, recordings):
    blocks = np.load(recordings / "ipix" / f"{name}.npy").reshape(-1, 8192)
    for seen, fresh in (blocks[::2], blocks[1::2]), (blocks[1::2], blocks[::2]):
        assert 1 / limit <= et.Detector(pfa).fit(seen).mask(fresh).mean() / pfa <= limit


@pytest.mark.parametrize("name", scenes.RANGE_PROFILES)
@pytest.mark.parametrize(("shape", "wrap"), [((4000, 256), False), ((16, 64, 256), (True, False))])
def test_power_may_bend_sharply_along_range(name, shape, wrap, rng):
    seen, fresh = scenes.noise(rng, (2, *shape)) * scenes.RANGE_PROFILES[name]
    hits = et.Detector(1e-3, wrap=wrap).fit(seen).mask(fresh)
    for part in np.s_[..., :4], np.s_[..., 4:48], np.s_[..., 200:], np.s_[...]:
        assert_rate(hits[part], 1.5, 1e-3)


def test_range_may_be_the_first_axis(rng):
    power = scenes.noise(rng, (16, 256, 64)) * scenes.RANGE_PROFILES["R⁻⁴"][:, None]
    assert_rate(et.detect(power, 1e-3, wrap=(False, True)).mask[:, :8], 1.5, 1e-3)


@pytest.mark.parametrize(("shape", "wrap"), [((16, 256), False), ((64, 256), (True, False))])
def test_a_few_profiles_show_how_power_falls(shape, wrap, rng):
    frames = scenes.noise(rng, (20, *shape)) * scenes.RANGE_PROFILES["R⁻⁴"]
    assert_rate(np.array([et.detect(frame, 1e-3, wrap=wrap).mask[:, :8] for frame in frames]), 2, 1e-3)


def test_a_ridge_may_fall_steeply_over_the_first_cells(rng):
    seen, fresh = (scenes.with_fading_ridge(rng, (count, 64, 256)) for count in (50, 200))
    hits = et.Detector(1e-3, wrap=(True, False)).fit(seen).mask(fresh)
    assert_rate(hits[:, 30:35, :8], 2, 1e-3)
    assert_rate(hits[:, 30:35], 2, 1e-3)


@pytest.mark.parametrize("first", [0, 10])
def test_one_turn_shows_a_bright_strobe(first, rng):
    power = scenes.noise(rng, (400, 1024))
    power[200:204, first:] *= 100
    assert_rate(et.detect(power, 1e-3, wrap=(True, False)).mask[200:204], 2, 1e-3)


@pytest.mark.parametrize("wrap", [False, (True, False)])
@pytest.mark.parametrize(("clipped", "factor"), [(0.7, 1.3), (0.9, 2.3)])
def test_most_of_log_video_may_lie_on_its_floor(clipped, factor, wrap, rng):
    """Where the level hardly leaves the floor, the rate moves a step of 0.5 dB at a time, which is 2.3 times."""
    counts = np.round(20 * np.log10(np.maximum(scenes.noise(rng, SHAPE) / -np.log(1 - clipped), 1)))
    assert_rate(et.detect(counts / 2, 1e-3, scale="db", wrap=wrap).mask, factor, 1e-3)


def test_one_small_map_shows_the_flanks_of_a_ridge(rng):
    level = 1 + 100 * np.exp(-0.5 * ((np.arange(32) - 16) / 0.8) ** 2)[:, None]
    maps = scenes.looks(4, rng, (20, 32, 64)) * level
    assert_rate(np.array([et.detect(power, 1e-3, wrap=(True, False)).mask for power in maps]), 2, 1e-3)


def test_the_rate_holds_where_targets_that_stood_still_have_left(rng):
    seen, fresh = scenes.k(1, rng, (2, 500, 256))
    seen[:, np.arange(256) // 8 % 8 == 3] += 1000
    assert_rate(et.Detector(1e-3).fit(seen).mask(fresh), 2, 1e-3)
