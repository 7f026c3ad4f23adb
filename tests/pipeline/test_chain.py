import numpy as np
import pandas as pd
import pytest

import echotrack as et
from echotrack import formats
from tests.pipeline.inputs import PERIOD, SPEED, TEXTBOOK, contents, two_boats, write_maps


@pytest.fixture
def maps(tmp_path):
    return write_maps(tmp_path / "maps.npz")


def test_frames_become_one_track_at_the_right_range_and_speed(maps):
    tracks = et.process(maps).tracks
    assert tracks["track"].nunique() == 1
    assert len(tracks) == 30
    np.testing.assert_allclose(tracks["range_m"], 10 + SPEED * tracks["time"], atol=0.25)
    np.testing.assert_allclose(tracks["range_rate_mps"], SPEED, atol=0.2)


def test_tracking_lets_more_false_alarms_through_than_detecting(maps):
    assert et.process(maps, tracking=False).sweep.detector.pfa == 1e-6
    result = et.process(maps)
    assert result.sweep.detector.pfa == 1e-4
    assert result.summary()["False alarms"].startswith(f"about {30 * 32 * 96 * 1e-4:.1f} ")


def test_a_frame_with_no_detection_is_an_empty_scan(tmp_path):
    maps = write_maps(tmp_path / "maps.npz", absent=(0, 7))
    detections = et.process(maps, tracking=False, pfa=1e-9, **TEXTBOOK).detections
    np.testing.assert_allclose(detections["time"], PERIOD * np.arange(30))
    assert list(np.flatnonzero(detections["range_m"].isna())) == [0, 7]


def test_a_table_keeps_its_rows_its_index_and_its_own_columns():
    table = two_boats().sample(frac=1, random_state=0)
    before = table.copy()
    result = et.track(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(result.detections[table.columns], table)
    assert result.detections.query("boat > 0").groupby("boat")["track"].nunique().tolist() == [1, 1]


def test_what_is_given_is_not_learnt():
    settings = et.track(two_boats(), sigma=2).settings
    assert settings["given"] == {"sigma": 2}
    assert "sigma" not in settings["learnt"]
    assert "pd" in settings["learnt"]


def test_what_was_learnt_can_be_passed_back(maps):
    first = et.process(maps)
    again = et.process(maps, **first.settings["learnt"])
    pd.testing.assert_frame_equal(again.detections, first.detections)
    pd.testing.assert_frame_equal(again.tracks, first.tracks)


def test_a_reused_detector_is_not_fitted_again_but_takes_a_new_pfa(maps, tmp_path):
    first = et.process(maps, tracking=False, output=tmp_path / "first")
    other = write_maps(tmp_path / "other.npz", seed=1)
    second = et.process(other, tracking=False, settings=tmp_path / "first/settings.toml", reuse_learnt=True, pfa=1e-3)
    assert second.sweep.detector.clutter == first.sweep.detector.clutter
    assert second.sweep.detector.pfa == 1e-3
    assert et.process(other, tracking=False).sweep.detector.clutter != first.sweep.detector.clutter


def test_a_reused_detector_learns_again_for_another_window(maps):
    first = et.process(maps, tracking=False)
    second = et.process(maps, tracking=False, settings=first.settings, reuse_learnt=True, train=(2, 3))
    assert second.sweep.detector == et.process(maps, tracking=False, train=(2, 3)).sweep.detector


def test_a_detector_may_be_given_as_objects_text_or_a_file(maps, tmp_path):
    parts = TEXTBOOK | {"statistic": et.Mean(), "clutter": et.Exponential()}
    detector = et.Detector(1e-3, wrap=(True, False), **parts)
    detector.save(tmp_path / "detector.toml")
    expected = et.process(maps, tracking=False, pfa=1e-3, **TEXTBOOK).detections
    for options in parts | {"pfa": 1e-3}, {"detector": detector}, {"detector": tmp_path / "detector.toml"}:
        result = et.process(maps, tracking=False, output=tmp_path / "out", **options)
        pd.testing.assert_frame_equal(result.detections, expected)
        repeated = et.process(maps, tracking=False, settings=tmp_path / "out/settings.toml")
        pd.testing.assert_frame_equal(repeated.detections, expected)


def test_a_causal_run_does_not_see_later_frames(tmp_path):
    whole = et.process(write_maps(tmp_path / "whole.npz", frames=40), causal=True).tracks
    part = et.process(write_maps(tmp_path / "part.npz", frames=25), causal=True).tracks
    assert len(part) > 15
    pd.testing.assert_frame_equal(whole.head(len(part)), part)


def test_the_files_are_the_same_for_any_number_of_threads(maps, tmp_path, monkeypatch):
    for count in "1", "3":
        monkeypatch.setenv("ECHOTRACK_THREADS", count)
        et.process(maps, output=tmp_path / count)
    assert {"detections.csv", "tracks.csv", "settings.toml", "report.html"} <= contents(tmp_path / "1").keys()
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_saving_a_result_writes_what_a_run_writes(tmp_path):
    et.process(two_boats(), output=tmp_path / "run").save(tmp_path / "saved")
    assert contents(tmp_path / "run") == contents(tmp_path / "saved")


def test_tracks_are_scored_against_truth():
    table = two_boats()
    truth = table.query("boat > 0").rename(columns={"boat": "target"})
    result = et.process(table, truth=truth)
    assert result.scores.missed == 0
    assert "GOSPA" in repr(result)


def test_the_person_is_followed_out_to_three_metres_and_back(recordings):
    tracks = et.process(recordings / "infineon/walk").tracks
    person = tracks[tracks["track"] == tracks["track"].mode()[0]]["range_m"].to_numpy()
    assert len(person) >= 0.9 * 232
    assert person.max() == pytest.approx(3, abs=0.3)
    assert person[person.argmax() :].min() < 0.8


@pytest.mark.parametrize("name", ["maps", "infineon/three_antennas", "asterix/cat_034_048.pcap"])
def test_detecting_and_then_tracking_is_the_same_as_tracking(name, maps, tmp_path, request):
    source = maps if name == "maps" else request.getfixturevalue("recordings") / name
    et.process(source, output=tmp_path / "whole", pfa=1e-4)
    detected = et.process(source, output=tmp_path / "half", pfa=1e-4, tracking=False)
    from_file = et.process(tmp_path / "half/detections.csv", output=tmp_path / "rest")
    assert (tmp_path / "rest/tracks.csv").read_bytes() == (tmp_path / "whole/tracks.csv").read_bytes()
    pd.testing.assert_frame_equal(et.track(detected.detections).tracks, from_file.tracks)


def test_an_aircraft_address_guides_association_unless_another_identity_is_given():
    table = two_boats().assign(address="4CA123", flight_level=100)
    assert formats.open(table).defaults == {"identity": "address"}
    assert formats.open(table.drop(columns="flight_level")).defaults == {}
    assert et.track(table.query("boat > 0"), identity="boat").tracks["track"].nunique() == 2


def test_a_setting_that_cannot_apply_is_not_passed_over(maps):
    with pytest.raises(et.InputError, match="--land-mask is for a GeoTIFF"):
        et.process(maps, land_mask="land.geojson")
    assert "do nothing: pfa" in et.track(two_boats(), pfa=1e-3).notes[0]


@pytest.mark.parametrize("value", [0, 1, np.nan, np.inf])
def test_frames_of_one_value_give_nothing_and_say_why(value):
    result = et.process(np.full((4, 16, 48), float(value)), axes="time,doppler,range", scale="power")
    assert result.summary()["Detections"] == "0"
    assert any("No cell could be tested" in note for note in result.notes)


@pytest.mark.parametrize(("chirp", "keep_static"), [(np.ones(48), False), (np.ones(48), True), (np.arange(48), False)])
def test_a_stuck_converter_gives_no_detections(chirp, keep_static):
    radar = {"carrier_frequency": 77e9, "chirp_slope": 2e13, "sample_rate": 4e6, "chirp_period": 1e-4}
    samples = np.tile(2047 - chirp, (6, 16, 1))
    result = et.process(samples, axes="time,chirp,sample", frame_period=0.1, keep_static=keep_static, **radar)
    assert result.summary()["Detections"] == "0"


def test_a_live_tracker_reads_names_and_units_as_a_whole_run_does():
    boats = two_boats()
    written = pd.DataFrame(
        {"Timestamp": 1.7e12 + 1000 * boats.time, "X (km)": boats.x / 1000, "Y (km)": boats.y / 1000}
    )
    tracker = et.Tracker()
    rows = pd.concat([tracker.step(scan) for _, scan in written.groupby("Timestamp")], ignore_index=True)
    pd.testing.assert_frame_equal(rows, et.track(written, causal=True).tracks)
    assert rows.vx.tail(2).sort_values().tolist() == pytest.approx([-3, 5], abs=1)


def test_rows_without_x_and_y_use_their_range_and_azimuth():
    boats = two_boats()
    both = boats.assign(range_m=np.hypot(boats.x, boats.y), azimuth_deg=np.degrees(np.arctan2(boats.x, boats.y)))
    gaps = both.assign(x=both.x.where(both.time % 2 == 0))
    known = {"sigma": 2, "process_noise": 0.01, "pd": 0.9, "clutter_density": 2e-6}
    pd.testing.assert_frame_equal(et.track(gaps, **known).tracks, et.track(both, **known).tracks, atol=1e-3)


def test_a_table_of_x_alone_is_scored_and_drawn():
    truth = pd.DataFrame({"time": np.arange(30.0), "target": 1, "x": -100 + 5 * np.arange(30.0)})
    seen = truth[["time"]].assign(x=np.random.default_rng(0).normal(truth.x, 1))
    result = et.track(seen, truth=truth)
    assert result.scores.rmse < 1
    assert "<b>30</b> detections" in result.report()


def test_truth_in_degrees_counts_from_the_detections_origin():
    pytest.importorskip("pyproj")
    truth = pd.DataFrame({"time": np.arange(30.0), "target": 1, "lat": 63.4 + 1e-4 * np.arange(30), "lon": 10.4})
    seen = truth.drop(columns="target").assign(lat=np.random.default_rng(0).normal(truth.lat, 1e-5))
    assert et.track(seen, truth=truth).scores.rmse < 1


def test_columns_of_any_byte_order_are_carried_and_a_home_folder_is_found(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    boats = two_boats()
    et.track(boats.assign(boat=boats.boat.to_numpy().astype(">i4")), sigma=2, output="~/out")
    assert pd.read_csv(tmp_path / "out/detections.csv").boat.equals(boats.boat)


def test_one_polygon_needs_no_list_around_it():
    result = et.track(two_boats(), sigma=2, ignore=[[0, 0], [500, 0], [500, 500], [0, 500]], association="GNN")
    assert set(result.detections.dropna(subset="track").boat) == {2}


def test_a_fault_in_a_frame_names_its_file(tmp_path):
    np.save(tmp_path / "negative.npy", -np.ones(100))
    with pytest.raises(et.InputError, match=r"negative\.npy: a frame has values down to -1"):
        et.process(tmp_path / "negative.npy")


def test_truth_from_before_and_after_the_recording_is_not_missed():
    truth = pd.DataFrame({"time": np.arange(300.0), "target": 1, "x": 5 * np.arange(300.0), "y": 0.0})
    seen = truth[100:130].drop(columns="target") + np.random.default_rng(0).normal(0, [0, 1, 1], (30, 3))
    scores = et.track(seen, truth=truth).scores
    assert (len(scores.scans), scores.missed) == (30, 0)
