import numpy as np
import pandas as pd
import pytest
import xarray as xr

from echotrack import InputError
from tests.radar.scenes import blob, detections, only, opened

POLAR = {"axes": ("time", "azimuth", "range"), "range_step": 5.0, "frame_period": 2.0}


def turns(spoke, cell=40.3):
    return np.stack([blob((360, 100), (spoke, cell), wrap=True)] * 3)


def test_a_detection_has_its_spokes_angle_and_time():
    found = only(detections(opened(turns(120.4), **POLAR), 1))
    assert (found.range_m, found.azimuth_deg) == pytest.approx((201.5, 120.4), abs=0.3)
    assert (found.x, found.y) == pytest.approx((173.8, -102.0), abs=0.5)
    assert found.time == pytest.approx(2 + 2 * 120.4 / 360, abs=1e-3)


def test_an_echo_on_the_seam_is_one_detection():
    found = only(detections(opened(turns(359.7), **POLAR)))
    assert found.azimuth_deg == pytest.approx(359.7, abs=0.1)
    assert found.extent_azimuth_deg <= 5


def test_the_first_spoke_and_the_way_of_turning_can_be_given():
    found = only(detections(opened(turns(120), azimuth_start=90, counterclockwise=True, **POLAR)))
    assert (found.azimuth_deg, found.time) == pytest.approx((330, 2 / 3))


def test_height_puts_positions_on_the_ground():
    found = only(detections(opened(turns(0, 10), mount_height=30, **POLAR)))
    assert (found.range_m, found.y) == pytest.approx((50, 40))


def test_missing_spokes_are_missing_and_do_not_split_an_echo(tmp_path):
    frames, valid = np.ones((1, 720, 50), np.float32), np.ones((1, 720), bool)
    frames[0, 100:112, 20] = 100
    frames[0, 300], valid[0, 300], valid[0, 104:108] = 1e6, False, False
    np.savez(tmp_path / "scans.npz", frames=frames, spoke_valid=valid)
    recording = opened(tmp_path / "scans.npz", **POLAR)
    assert np.isnan(recording.frame(0)[300]).all()
    assert only(detections(recording)).azimuth_deg == pytest.approx(105.5 / 2)


def test_each_spoke_may_have_its_own_angle_and_time(tmp_path):
    azimuth = (np.arange(360) + np.array([[200], [201.5], [203]])) % 360
    times = 50 + np.linspace(0, 3, 3 * 360).reshape(3, 360) ** 2
    np.savez(tmp_path / "scans.npz", frames=turns(170), azimuth=azimuth, spoke_time=times)
    found = only(detections(opened(tmp_path / "scans.npz", axes=POLAR["axes"], range_step=5.0), 1))
    assert (found.azimuth_deg, found.time) == pytest.approx((11.5, times[1, 170]))


def test_a_sector_does_not_wrap_and_is_seen_at_once():
    power = blob((61, 80), (0, 30)) + blob((61, 80), (60, 30))
    sector = xr.DataArray(power, {"azimuth": np.linspace(-60, 60, 61), "range": np.arange(80.0)})
    recording = opened(sector, frame_period=1.0)
    assert recording.wrap == (False, False)
    found = detections(recording)
    assert found.azimuth_deg.tolist() == pytest.approx([-59.2, 59.2], abs=0.5)
    assert (found.time == 0).all()


@pytest.mark.parametrize(("cell", "count"), [(20, 1), (90, 2)])
def test_the_merge_distance_spans_more_spokes_near_the_radar(cell, count):
    frames = np.ones((1, 360, 100), np.float32)
    frames[0, [50, 55], cell] = 100
    assert len(detections(opened(frames, merge_distance=10, **POLAR))) == count


def test_a_moving_turning_platform_sees_a_buoy_stay_still(tmp_path):
    buoy, time = np.array([1150.0, 2200.0]), np.arange(0, 6.01, 0.5)
    poses = pd.DataFrame(
        {"time": time, "x": 1000 + 10 * time, "y": 2000 - 4 * time, "heading_deg": (350 + 5 * time) % 360}
    )
    poses.to_csv(tmp_path / "poses.csv", index=False)
    frames = []
    for start in (0, 2, 4):
        seen = start
        for _ in range(9):
            east, north = buoy - [1000 + 10 * seen, 2000 - 4 * seen]
            spoke = (np.degrees(np.arctan2(east, north)) - 350 - 5 * seen) % 360
            seen = start + 2 * spoke / 360
        frames.append(blob((360, 100), (spoke, np.hypot(east, north) / 5), wrap=True))
    recording = opened(np.stack(frames), pose=tmp_path / "poses.csv", **POLAR)
    for index in range(3):
        found = only(detections(recording, index))
        assert (found.x, found.y) == pytest.approx(buoy, abs=0.5)
        assert found.sensor_x == pytest.approx(1000 + 10 * found.time)


def test_poses_on_another_clock_or_for_another_radar_are_refused(tmp_path):
    pd.DataFrame({"time": [1.7e9, 1.7e9 + 9], "x": 0, "y": 0}).to_csv(tmp_path / "poses.csv", index=False)
    with pytest.raises(InputError, match="does not cover the frames"):
        opened(turns(0), pose=tmp_path / "poses.csv", **POLAR)
    with pytest.raises(InputError, match="--pose is for scanning radars"):
        opened(np.ones(50), pose=tmp_path / "poses.csv")


def test_a_receiver_and_a_compass_may_have_rows_of_their_own(tmp_path):
    (tmp_path / "poses.csv").write_text("time,x,y,heading\n0,0,0,\n0,,,10\n50,,,20\n100,500,0,\n100,,,90\n")
    recording = opened(turns(0), pose=tmp_path / "poses.csv", **POLAR)
    assert np.ravel(recording.platform.at(np.array([50.0]))).tolist() == [250, 0, 20]
    (tmp_path / "poses.csv").write_text("time,x,y,yaw\n0,0,0,0\n")
    with pytest.raises(InputError, match="no column for heading_deg"):
        opened(turns(0), pose=tmp_path / "poses.csv", **POLAR)
