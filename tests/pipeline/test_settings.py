import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import echotrack as et
from echotrack import InputError
from echotrack.options.checking import DECLARED, check, parse
from echotrack.pipeline.settings import read, resolve, to_toml
from tests.pipeline.inputs import two_boats


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("pfa", "1e-4", 1e-4),
        ("train", "16", 16),
        ("train", "8, 4", (8, 4)),
        ("axes", "range", ("range",)),
        ("axes", "time,doppler,range", ("time", "doppler", "range")),
        ("statistic", "TrimmedMean(0,4)", "TrimmedMean(0,4)"),
        ("columns", "time=Stamp,range_km=Dist", {"time": "Stamp", "range_km": "Dist"}),
        ("ignore", "[[[0, 0], [1, 0], [1, 1]]]", (((0, 0), (1, 0), (1, 1)),)),
        ("lanes", "4", 4),
    ],
)
def test_options_are_read_as_they_are_typed(name, text, value):
    assert parse(name, text) == value


@given(st.sampled_from(sorted(DECLARED)), st.text("0123456789.,-e[]{}=\"' naif", max_size=12))
def test_whatever_is_typed_is_refused_by_name_or_passes_the_check(name, text):
    try:
        value = parse(name, text)
    except InputError as error:
        value = str(error)
        assert value.startswith(name)
    else:
        assert check({name: value}).keys() == {name}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pfa": 1}, "pfa = 1: it should be less than 1"),
        ({"pfa": float("nan")}, "pfa = nan"),
        ({"sigma": -1}, "greater than 0"),
        ({"sigma": (1, -1)}, "greater than 0"),
        ({"train": True}, "not a switch"),
        ({"proces_noise": 1}, "did you mean 'process_noise'"),
        ({"Moving-Only": True}, "did you mean 'moving_only'"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=re.escape(message)):
        check(values)


def test_settings_come_back_from_their_file(tmp_path):
    keywords = {"train": np.array([8, 4]), "sigma": np.float32(2), "columns": {"x": "Öst"}, "pose": tmp_path / "p.csv"}
    settings = {"given": check(keywords), "learnt": check({"pd": [0.5, 0.9]})}
    (tmp_path / "settings.toml").write_bytes(to_toml(settings, fingerprint="abc").encode())
    assert read(tmp_path / "settings.toml") == settings


@pytest.mark.parametrize(
    "saved", [b"[given]\npfa = 1e-3\n", b"\xef\xbb\xbf[given]\r\npfa = 0.001\r\n", b"pfa = 1e-3", b'pfa = "1e-3"']
)
def test_a_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "mine.toml").write_bytes(saved)
    assert read(tmp_path / "mine.toml")["given"] == {"pfa": 1e-3}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("pfa = 1e-3".encode("utf-16"), "save it as UTF-8"),
        (b"pfa = 0,001", "line 1"),
        (b"[givn]\npfa = 0.1", "did you mean 'given'"),
        (b"[learnt]\nsigm = 1", "did you mean 'sigma'"),
        (b"pfa = 0.1\n[given]\npfa = 0.2", "both"),
        (b"format = 2", "format is 2"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, saved, message):
    (tmp_path / "mine.toml").write_bytes(saved)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        read(tmp_path / "mine.toml")


def test_a_path_starts_at_the_folder_of_the_settings(tmp_path):
    (tmp_path / "mine.toml").write_text('pose = "poses.csv"')
    assert read(tmp_path / "mine.toml")["given"]["pose"] == tmp_path / "poses.csv"


def test_keywords_come_before_what_was_given_and_that_before_what_was_learnt():
    earlier = {"given": {"sigma": 1, "pfa": 0.1}, "learnt": {"pd": 0.5, "sigma": 3}}
    assert resolve({"pfa": 0.2}, earlier) == {"sigma": 1, "pfa": 0.2}
    assert resolve({}, earlier, reuse_learnt=True) == {"sigma": 1, "pfa": 0.1, "pd": 0.5}
    with pytest.raises(InputError, match="--settings"):
        resolve({}, None, reuse_learnt=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r'pose = "C:\data\poses.csv"', "single quotes"),
        (r'pose = "data\new.csv"', "single quotes"),
        ("[tracker]\nsigma = 2", r"under \[given\]"),
    ],
)
def test_slips_in_a_settings_file_are_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(et.InputError, match=f"mine.toml: .*{message}"):
        et.track(two_boats(), settings=tmp_path / "mine.toml")
