"""The writers, and the output folder."""

import csv
import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echotrack.errors import InputError
from echotrack.formats import tables
from echotrack.formats.output import check_output, is_whole, output_folder, write_csv, write_tables

OLD = {"detections.csv": "old", "tracks.csv": "old", "settings.toml": "old"}
NEW = {"detections.csv": "new", "report.html": "new", "settings.toml": "new"}


@given(st.lists(st.tuples(st.floats(1e9, 2e9), st.floats(-1e9, 1e9), st.text("ab=+-@'\",\né", min_size=1)), min_size=1))
def test_a_table_reads_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "back.csv"
    frame = pd.DataFrame([*rows, (1e9, np.nan, "text")], columns=["time", "x", '=a,"b"']).assign(moving=True)
    frame["track"] = pd.array([1] * len(rows) + [None])
    write_csv(frame, path)
    pd.testing.assert_frame_equal(tables.read(path).detections, frame, check_exact=True)


def test_text_is_no_formula_and_numbers_are_not_text(tmp_path):
    frame = pd.DataFrame({"@a": ["=1+1", "-2+3", "-2.5", "007"], "b": [-1.5, np.nan, 1620115865.112, 1e-300]})
    frame["c"] = [[1], None, "+x", 2]
    frame["d"] = pd.Categorical(["=a", "b", "b", None])
    write_csv(frame, tmp_path / "a.csv")
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["'@a", "b", "c", "d"],
        ["'=1+1", "-1.5", "[1]", "'=a"],
        ["'-2+3", "", "", "b"],
        ["-2.5", "1620115865.112", "'+x", "b"],
        ["007", "1e-300", "2", ""],
    ]


def features(path):
    return json.loads(path.read_text(encoding="utf-8"), parse_constant=pytest.fail)["features"]


def test_geojson_from_a_site(tmp_path):
    pytest.importorskip("pyproj")
    name = '</script>"\n\\é'
    detections = pd.DataFrame(
        {"time": 0.0, "range_m": [1113.195, np.nan], "azimuth_deg": 90.0, "snr_db": np.inf, name: name}
    )
    tracks = pd.DataFrame({"time": [1.0, 0, 0], "track": [1, 1, 2], "x": [2226.39, 0, 0], "y": [1105.743, 0, 0]})
    write_tables(tmp_path, detections, tracks, site=(0, 179.99))
    [point] = features(tmp_path / "detections.geojson")
    assert np.abs(point["geometry"]["coordinates"]) == pytest.approx([180, 0], abs=1e-7)
    assert (point["properties"][name], point["properties"]["snr_db"]) == (name, None)
    line, still = features(tmp_path / "tracks.geojson")
    expected = [[[179.99, 0], [180, 0.005]], [[-180, 0.005], [-179.99, 0.01]]]
    np.testing.assert_allclose(line["geometry"]["coordinates"], expected, atol=1e-6)
    assert line["properties"] == {"track": 1, "start": 0, "end": 1}
    assert still["geometry"] == {"type": "Point", "coordinates": [179.99, 0]}


def test_geojson_leaves_out_what_has_no_place(tmp_path):
    pytest.importorskip("pyproj")
    detections = pd.DataFrame(
        {"time": 0.0, "range_m": 1.0, "azimuth_deg": 0.0, "sensor": ["a", "b"], "sensor_x": [0, np.nan]}
    ).assign(sensor_y=0.0)
    write_tables(tmp_path, detections)
    assert [path.name for path in tmp_path.iterdir()] == ["detections.csv"]
    write_tables(tmp_path, detections, site=(1, 2))
    assert [point["properties"]["sensor"] for point in features(tmp_path / "detections.geojson")] == ["a"]
    write_tables(tmp_path, detections[:0], pd.DataFrame(columns=["time", "track", "x", "y"], dtype=float), site=(1, 2))
    assert features(tmp_path / "detections.geojson") == features(tmp_path / "tracks.geojson") == []


def publish(folder, files, **keywords):
    with output_folder(folder, **keywords) as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def shown(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name[0] != "." and path.exists()}


def test_a_run_replaces_the_last_and_keeps_the_users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("mine")
    publish(Path(), OLD)
    publish(Path(), NEW)
    assert shown(tmp_path) == NEW | {"notes.txt": "mine"}
    assert len(list(tmp_path.iterdir())) == 5
    assert not any(path.is_symlink() for path in tmp_path.iterdir())


@pytest.mark.parametrize("case", ["users", "edited", "input"])
def test_nothing_of_the_users_is_overwritten(tmp_path, case):
    if case != "users":
        publish(tmp_path, OLD)
    if case != "input":
        (tmp_path / "detections.csv").write_text("mine")
    inputs, before = [tmp_path / "detections.csv"] * (case == "input"), shown(tmp_path)
    with pytest.raises(InputError, match=r"detections\.csv .* will not be overwritten"):
        check_output(tmp_path, NEW, inputs)
    with pytest.raises(InputError, match="will not be overwritten"):
        publish(tmp_path, NEW, inputs=inputs)
    assert shown(tmp_path) == before


def test_stale_files_stay_if_edited_or_read(tmp_path):
    publish(tmp_path, {"a": "old", "b": "old", "c": "old"})
    assert is_whole(tmp_path)
    (tmp_path / "a").write_text("mine")
    assert not is_whole(tmp_path)
    assert not is_whole(tmp_path / "nowhere")
    publish(tmp_path, NEW, inputs=[tmp_path / "b"])
    assert shown(tmp_path) == NEW | {"a": "mine", "b": "old"}


def test_a_run_can_be_repeated_from_its_own_settings(tmp_path):
    settings = tmp_path / "settings.toml"
    publish(tmp_path, OLD)
    publish(tmp_path, NEW, inputs=[settings], settings=settings)
    assert shown(tmp_path) == NEW
    settings.write_text("mine")
    for _ in range(2):
        publish(tmp_path, NEW, settings=settings)
        assert shown(tmp_path) == NEW | {"settings.toml": "mine", "settings.used.toml": "new"}


def test_the_record_reaches_nothing_outside_the_folder(tmp_path):
    publish(tmp_path, {"a": "old"})
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.echotrack.json").write_text((tmp_path / ".echotrack.json").read_text().replace('"a"', '"../a"'))
    publish(tmp_path / "out", NEW)
    assert (tmp_path / "a").read_text() == "old"


def test_a_failure_leaves_no_trace(tmp_path):
    publish(tmp_path, OLD)
    before = sorted(tmp_path.iterdir())
    for folder in (tmp_path, tmp_path / "a/b"):
        with pytest.raises(InputError, match=r"cannot write.*No space"), output_folder(folder):
            raise OSError(errno.ENOSPC, "No space left on device")
    assert (sorted(tmp_path.iterdir()), shown(tmp_path)) == (before, OLD)
    with pytest.raises(InputError, match="not a folder"):
        check_output(tmp_path / "tracks.csv/out", NEW)


@pytest.mark.parametrize("links", [True, False] if os.name == "posix" else [False])
def test_a_stop_at_any_step_leaves_one_runs_files(tmp_path, monkeypatch, links):
    """Before each change to the disk, keep what a kill would leave, and in turn press Ctrl-C there."""
    killed = []

    def watched(call, folder, steps, stop):
        def change(*arguments, **keywords):
            if not links and call.__name__ == "link":
                raise OSError(errno.EPERM, "no links here")
            if (step := next(steps)) == stop:
                raise KeyboardInterrupt
            if stop is None:
                patch.setattr(os, "symlink", symlink)
                killed.append(shutil.copytree(folder, tmp_path / f"killed{step}", symlinks=True))
                patch.setattr(os, "symlink", wrapped["symlink"])
            return call(*arguments, **keywords)

        return change

    def run(stop):
        folder, steps = tmp_path / f"stopped{stop}", itertools.count()
        publish(folder, OLD)
        for name in ("rename", "replace", "link", "symlink", "unlink", "rmdir"):
            wrapped[name] = watched(getattr(os, name), folder, steps, stop)
            patch.setattr(os, name, wrapped[name])
        try:
            publish(folder, NEW)
        except KeyboardInterrupt:
            pass
        finally:
            patch.undo()
        return folder

    patch, symlink, wrapped = monkeypatch, os.symlink, {}
    run(None)
    assert len(killed) > 10
    for folder in killed + [run(stop) for stop in range(len(killed))]:
        files = shown(folder)
        assert files in (OLD, NEW) if links else len(set(files.values())) <= 1
        check_output(folder, NEW)
        assert shown(folder) in (OLD, NEW)
        publish(folder, {"a": "last"})
        assert sorted(path.name for path in folder.iterdir()) == [".echotrack.json", "a"]


@pytest.mark.skipif(os.name != "nt", reason="only Windows holds open files in place")
def test_an_output_that_is_open_is_named_before_the_work(tmp_path):
    with output_folder(tmp_path) as staging:
        (staging / "tracks.csv").write_text("time")
    with (tmp_path / "tracks.csv").open(), pytest.raises(InputError, match=r"tracks\.csv is open"):
        check_output(tmp_path, ["tracks.csv"])
