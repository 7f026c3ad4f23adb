"""The sample, the window, the saved form, the calibration check, the schedule, and degenerate data."""

import tomllib

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

import echotrack as et
from benchmarks import clutter_scenes as scenes
from echotrack.detection import learning


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Vast:
    """An array that is too large to hold, and counts the cells read from it."""

    def __init__(self, *shape):
        self.shape, self.read = shape, 0

    def __getitem__(self, index):
        piece = np.broadcast_to(np.float32(1), self.shape)[index]
        self.read += piece.size
        return piece


@pytest.mark.parametrize(
    ("shape", "ndim"),
    [((25_000, 17_000), 2), ((10**9,), 1), ((10**5, 64, 64), 2), ((10**7, 30), 2), ((9, 10**6, 50), 1)],
)
def test_the_sample_is_bounded(shape, ndim):
    array = Vast(*shape)
    assert 2**20 <= learning.take_sample(array, ndim, np.asarray).power.size == array.read <= 2**23


def test_frames_may_differ_in_size(rng):
    detector = et.Detector(1e-2, wrap=(False, False)).fit([scenes.k(1, rng, (100 + 9 * n, 200 - n)) for n in range(8)])
    assert detector.mask(scenes.k(1, rng, (400, 400))).mean() == pytest.approx(1e-2, rel=0.15)


@pytest.mark.parametrize(("regions", "message"), [(np.zeros(50), "whole numbers"), (np.zeros(7, int), "does not fit")])
def test_bad_regions_are_refused(regions, message, rng):
    with pytest.raises(et.InputError, match=message):
        et.detect(scenes.noise(rng, (20, 50)), regions=regions)


def test_the_guard_follows_the_correlation_along_each_axis(rng):
    padded = scenes.spectrum(np.hanning, 4, rng, (256, 1024))
    across, along = et.Detector(wrap=(False, False)).fit(padded).guard
    assert across == 2
    assert 8 <= along <= 16  # Hann's main lobe reaches 2 bins, which are 8 cells.
    assert et.Detector(wrap=(False, False)).fit(padded.T).guard == (along, across)


@pytest.mark.parametrize("given_settings", [{}, {"train": 3}, {"guard": 1}])
@pytest.mark.parametrize("size", [7, 8, 16, 33])
def test_a_chosen_window_fits_round_a_short_circle(size, given_settings, rng):
    hits = et.detect(scenes.noise(rng, (50, size)), wrap=True, **given_settings)
    assert np.isfinite(hits.threshold).all()


def test_a_column_is_not_taken_for_a_batch_of_single_cells():
    with pytest.raises(et.InputError, match="transpose"):
        et.detect(np.ones((100, 1)))


DEGENERATE = {
    "empty": np.ones(0),
    "no rows": np.ones((0, 50)),
    "one cell": np.ones(1),
    "two cells": np.array([1.0, 2.0]),
    "constant": np.ones((30, 40)),
    "zeros": np.zeros((30, 40)),
    "missing": np.full((30, 40), np.nan),
    "infinite": np.full((30, 40), np.inf),
    "ramp": np.arange(100.0, 1000),
    "saturated": np.minimum(np.random.default_rng(0).exponential(size=(300, 400)), 0.5),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_data_gives_no_hits(name):
    power = DEGENERATE[name]
    hits = et.detect(power)
    assert hits.mask.shape == power.shape
    assert not hits.mask.any()
    assert hits.detector.clutter.describe()
    assert hits.detector.calibration(power).cells <= power.size


def test_with_nothing_to_learn_from_it_expects_noise(rng):
    detector = et.Detector(1e-3, train=32, guard=2).fit(np.full(100, np.nan))
    assert 1e-5 < detector.mask(scenes.noise(rng, (100, 4096))).mean() < 1.5e-3


def test_p_values_are_uniform_and_agree_with_the_mask(rng):
    hits = et.detect(scenes.k(0.7, rng, (256, 2048)), 1e-3)
    levels = np.array([0.003, 0.03, 0.1, 0.3, 0.5, 0.9, 0.99])
    assert np.quantile(hits.p_value, levels) == pytest.approx(levels, rel=0.06)
    assert np.array_equal(hits.p_value < 1e-3, hits.mask)


def test_the_level_of_a_hit_is_the_mean_power_of_the_clutter(rng):
    power = 5 * scenes.k(1, rng, (256, 2048))
    power[:, ::100] = np.where(rng.random((256, 21)) < 0.2, 1e4, power[:, ::100])
    assert np.median(et.Detector().fit(power).find(power).level) == pytest.approx(5, rel=0.1)


@pytest.fixture(scope="module")
def two_kinds():
    power = scenes.half_sea(np.random.default_rng(0), (128, 1024))
    return power, et.Detector(1e-3).fit(power)


def test_what_was_learnt_survives_plain_text(two_kinds):
    power, detector = two_kinds
    loaded = et.Detector.from_dict(tomllib.loads(tomli_w.dumps(detector.to_dict())))
    assert detector.clutter.layout is not None
    assert loaded == detector
    assert np.array_equal(loaded.threshold(power), detector.threshold(power))


def test_a_level_that_falls_with_range_is_saved_and_reported(rng):
    level = scenes.RANGE_PROFILES["R⁻⁴"]
    power = scenes.noise(rng, (500, 256)) * level
    detector = et.Detector(1e-3).fit(power)
    assert et.Detector.from_dict(tomllib.loads(tomli_w.dumps(detector.to_dict()))) == detector
    power[:, 3] = np.where(np.arange(500) % 10, power[:, 3], 100 * level[3])
    found = detector.find(power)
    assert np.median(found.level[found.cells[1] == 3]) == pytest.approx(level[3], rel=0.25)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.update(regions=[]),
        lambda saved: saved["regions"].pop(),
        lambda saved: saved["regions"][0].update(ratio_db=[1, 2]),
        lambda saved: saved["regions"][0].update(references=0),
        lambda saved: saved["regions"][0].update(independent_cells="many"),
        lambda saved: saved["layout"].update(runs="1x5"),
        lambda saved: saved["layout"].update(runs="sea"),
        lambda saved: saved["layout"].update(shape=[10**6, 10**6], runs=f"1x{10**12}"),
        lambda saved: saved.update(fixed_threshold=np.nan),
    ],
)
def test_a_damaged_saved_form_is_refused(damage, two_kinds):
    saved = two_kinds[1].clutter.to_dict()
    damage(saved)
    with pytest.raises(et.InputError, match="damaged"):
        learning.LearntClutter.from_dict(saved)


def test_the_calibration_check_counts_hits(two_kinds):
    power, detector = two_kinds
    check = detector.calibration(power)
    assert check.asked == (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
    assert check.observed[4] == detector.mask(power).mean()
    assert 10 / power.size <= check.lowest_pfa < 20 / power.size


def test_the_calibration_check_also_counts_between_echoes(rng):
    power = scenes.noise(rng, (512, 512))
    power[100:140, 200:205] *= 1e4
    check = et.detect(power).detector.calibration(power)
    at = check.asked.index(3e-4)
    assert check.observed[at] > 9e-4
    assert check.between_echoes[at] == pytest.approx(3e-4, rel=0.4)


@given(st.integers(0, 3000), st.sampled_from([1, 4096, 250_000, 10**8]), st.booleans())
def test_stretches_use_each_frame_once(count, cells, causal):
    plan = learning.stretches(count, cells, causal)
    assert [frame for stretch in plan for frame in stretch.use] == list(range(count))
    for fit, use in plan:
        assert 0 <= fit[0] <= fit[-1] <= (use[0] if causal else use[-1])
        assert len(fit) == 1 or len(fit) * cells <= 2**22


def test_stretches_follow_a_sea_that_gets_rougher(rng):
    frames = [scenes.k(order, rng, (64, 2048)) for order in np.geomspace(5, 0.5, 64)]
    for fit, use in learning.stretches(len(frames), cells_per_frame=2**19):
        detector = et.Detector(1e-3).fit([frames[index] for index in fit])
        assert np.mean([detector.mask(frames[index]) for index in use]) == pytest.approx(1e-3, rel=0.3)
    assert et.Detector(1e-3).fit(frames).mask(frames[-1]).mean() > 5e-3
