"""Detectors as text, and back."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import echotrack as et
from tests.detection.test_detector import noise, textbook


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"wrap": (True, False), "regions": np.arange(300) > 99, "scale": "amplitude"},
        {"statistic": et.TrimmedMean(0, 2), "clutter": et.Weibull(0.7)},
        {"train": 4, "statistic": et.GreatestOf(), "clutter": stats.lomax(3.5)},
    ],
    ids=["learnt", "regions", "given", "SciPy"],
)
def test_a_saved_detector_gives_the_same_thresholds(settings, tmp_path):
    power = noise(50, 300)
    fitted = et.Detector(1e-3, **settings).fit(power)
    fitted.save(tmp_path / "detector.toml")
    loaded = et.Detector.load(tmp_path / "detector.toml")
    assert (loaded, repr(loaded)) == (fitted, repr(fitted))
    np.testing.assert_array_equal(loaded.threshold(power), fitted.threshold(power))
    assert loaded.fit(power**2) == fitted.fit(power**2)


def test_a_file_from_windows_loads(tmp_path):
    textbook().save(path := tmp_path / "detector.toml")
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert et.Detector.load(path) == textbook()


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    textbook().save(path := tmp_path / "detector.toml")
    with pytest.raises(et.InputError, match="your own code"):
        textbook(np.median).save(path)
    with pytest.raises(et.InputError, match="cannot write to"):
        textbook().save(tmp_path / "absent" / "detector.toml")
    assert (list(tmp_path.iterdir()), et.Detector.load(path)) == ([path], textbook())


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"\xff\xfe", "UTF-8"),
        (b"pfa = 1e-3", "format = 1"),
        (b"format = 2", "format = 1"),
        (b"format = 1\ntrian = 4", "trian"),
        (b"format = 1\npfa = 2", "pfa must be"),
        (b"format = 1\nlearnt = ['pfa']", "learnt"),
        (b"format = 1\n[clutter]\nregions = 3", "damaged"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(contents, message, tmp_path):
    if contents is not None:
        (tmp_path / "bad.toml").write_bytes(contents)
    with pytest.raises(et.InputError, match=f"bad.toml.*{message}"):
        et.Detector.load(tmp_path / "bad.toml")


def test_statistics_and_laws_may_be_given_as_text():
    detector = et.Detector(statistic=" trimmedmean(0, high=4) ", clutter="K")
    assert (detector.statistic, detector.clutter) == (et.TrimmedMean(0, 4), et.K())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Median", "choices are Mean, "),
        ("OrderStatistic", "wrong arguments"),
        ("OrderStatistic(0)", "1 or more"),
        ("OrderStatistic(2", "plain numbers"),
        ("OrderStatistic(int(2))", "plain numbers"),
        ("Mean().weights(3)", "plain numbers"),
    ],
)
def test_text_is_never_evaluated(text, message):
    with pytest.raises(et.InputError, match=message):
        et.Detector(statistic=text)


def test_a_learnt_law_is_not_used_with_another_statistic():
    fitted = et.Detector(1e-3).fit(np.random.default_rng(0).exponential(size=20_000))
    with pytest.raises(et.InputError, match=r"holds only for .*GeometricMean"):
        replace(fitted, statistic=et.OrderStatistic(8))
    with pytest.raises(et.InputError, match="holds only for"):
        et.Detector.from_dict(fitted.to_dict() | {"train": 2})
