import numpy as np
import pandas as pd
import pytest
from plotly.graph_objects import Figure

from echotrack import report
from echotrack.simulation import standard_scene
from tests.report.runs import embedded, frame, trace, two_boats


def test_the_same_input_gives_the_same_bytes_and_is_left_as_it_was():
    keywords = two_boats()
    page = report.page(**keywords)
    assert page == report.page(**two_boats())
    assert "Nothing was thinned" in page
    assert keywords["tracks"].equals(two_boats()["tracks"])


def test_a_huge_run_stays_under_25_mb_and_says_what_it_left_out():
    detections, truth = standard_scene(1500, scans=120, snr=True, turnover=0.002)
    for table in detections, truth:  # Map coordinates and epoch times need all their digits.
        table[["time", "x", "y"]] += [1.7e9, 5e9, 6e9]
    noise = np.random.default_rng(0).lognormal(0, 3, (640, 640))
    cells = frame(noise, y=np.arange(640), x=np.arange(640))
    snapshots = [report.snapshot(cells, 1.7e9 + time, noise) for time in range(120)]
    tables = {"detections": detections, "comparison": detections, "truth": truth}
    tracks = truth.rename(columns={"target": "track"})
    page = report.page(title="", tracks=tracks, snapshots=snapshots, notes=["long " * 999] * 999, **tables)
    assert len(page.encode()) < 25e6
    for words in "of 120 scans", "The 500 longest of", "detections are drawn in a scan", "one point in", "799 more":
        assert words in page


def test_map_coordinates_keep_their_precision():
    detections = pd.DataFrame({"time": [1.7e9, 1.7e9 + 0.1], "x": 500_000.01, "y": [6_600_000.01, 6_600_000.02]})
    data = embedded(report.page(title="", detections=detections))
    assert trace(data["views"][0], "This scan")["y"].tolist() == [6_600_000.01, 6_600_000.02]
    assert data["times"] == pytest.approx([0, 0.1], abs=1e-6)


@pytest.mark.parametrize("times", [None, 4.0 * np.arange(10)], ids=["table", "frames"])
def test_detections_with_their_own_times_are_grouped_into_turns(times):
    azimuth = np.tile([10.0, 100, 190, 350], 10)
    time = np.repeat(4.0 * np.arange(10), 4) + azimuth / 90
    detections = pd.DataFrame({"time": time, "range_m": 100.0, "azimuth_deg": azimuth})
    tracks = pd.DataFrame({"time": time[1::4], "track": 1, "x": 98.0, "y": -17.0})
    view = embedded(report.page(title="", detections=detections, tracks=tracks, times=times))["views"][0]
    assert trace(view, "This scan")["play"]["scan"].tolist() == np.repeat(range(10), 4).tolist()
    assert trace(view, "This scan")["x"] == pytest.approx(100 * np.sin(np.radians(azimuth)), abs=1e-3)


def test_a_radar_with_no_angle_is_drawn_as_range_over_time():
    tracks = pd.DataFrame({"time": [0.0, 1, 2], "track": 1, "range_m": [5.0, 6, 7], "range_rate_mps": 1.0})
    path = report.plan(tracks, tracks).data[-1]
    assert (path.x.tolist(), path.y.tolist()) == ([0, 1, 2], [5, 6, 7])


def test_a_frame_with_no_units_shows_its_detections_by_cell():
    cells = frame(np.ones((8, 8)), doppler=range(-4, 4), range=range(8))
    cells["doppler"].attrs["units"] = "cells"
    figure = report.frame(report.snapshot(cells), pd.DataFrame({"time": [0], "range_m": 5, "doppler_cell": -2}))
    assert (figure.data[0].x, figure.data[0].y) == (5, -2)


def test_a_moving_radar_s_frame_shows_tracks_from_where_it_is():
    detections = pd.DataFrame({"time": [0.0, 1], "x": 1010.0, "y": 0.0, "sensor_x": [1000.0, 1004], "sensor_y": 0.0})
    shot = report.snapshot(frame(np.ones((36, 20)), azimuth=np.arange(36) * 10, range=np.arange(20)), 1)
    figure = report.frame(shot, detections, detections[["time", "x", "y"]].assign(track="buoy"))
    assert [each.x.tolist() for each in figure.data if each.name in ("Detections", "Tracks")] == [[10, 6], [6], [6]]


@pytest.mark.parametrize("value", [0, 1, np.nan, np.inf])
@pytest.mark.parametrize("shape", [{"range": 1}, {"range": 9}, {"azimuth": 1, "range": 1}, {"y": 1, "x": 5}], ids=str)
def test_degenerate_frames_make_a_page(value, shape):
    cells = frame(np.full(tuple(shape.values()), value), **{axis: range(size) for axis, size in shape.items()})
    snapshots = [report.snapshot(cells, 0, cells.data)]
    page = report.page(title="", detections=pd.DataFrame(), tracks=pd.DataFrame(), snapshots=snapshots)
    assert embedded(page)["times"] == [0]
    assert "<b>0</b> tracks" in page


def test_every_figure_is_valid_plotly():
    run = two_boats()
    data = embedded(report.page(**run))
    for spec in *data["views"], *data["charts"].values():
        assert Figure(
            [{key: each[key] for key in each.keys() - {"play"}} for each in spec["data"]], spec["layout"]
        ).data
    assert trace(report.counts(run["detections"], run["tracks"]), "Tracks").y.tolist() == [1] * 6 + [2] * 4
    assert trace(report.cut(run["snapshots"][7]), "Hits").x.tolist() == [17, 27]
    assert trace(report.calibration(run["calibration"]), "Textbook CFAR").y.tolist() == [0.01, 0.1]
    assert report.calibration(run["calibration"].assign(between_echoes=[0.02, 1e-4])).data[-1].y.tolist() == [
        1e-4,
        0.02,
    ]
    assert len(report.gospa(run["scores"]).data) == 3
