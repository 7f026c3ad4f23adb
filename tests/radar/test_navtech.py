import numpy as np
import pytest
from PIL import Image

from echotrack import InputError
from tests.radar import files
from tests.radar.scenes import blob, detections, only, opened


def scans(cells):
    return [blob((400, cells), (spoke, 300.3), wrap=True) for spoke in (250.4, 399.3)]


@pytest.mark.parametrize("axes", [None, ("azimuth", "range")])
def test_oxford_spokes_have_their_own_times_and_angles(tmp_path, axes):
    recording = opened(files.oxford(tmp_path, scans(3768), lost=[0, 17]), axes=axes)
    found = only(detections(recording))
    assert (found.range_m, found.azimuth_deg) == pytest.approx((300.8 * 0.0432, (13 / 14 + 250.4) * 0.9), rel=3e-4)
    assert found.time == pytest.approx(1_547_131_046.353776 + 250.4 * 625e-6, abs=1e-4)
    assert found.snr_db == pytest.approx(29.2, abs=0.3)
    assert found.x < 0
    assert found.y < 0
    assert np.isnan(recording.frame(1)[[0, 17]]).all()
    assert only(detections(recording, 1)).azimuth_deg == pytest.approx(359.9, abs=0.15)
    assert not recording.notes


def test_another_radar_in_oxfords_layout_counts_cells_until_told(tmp_path):
    files.oxford(tmp_path, scans(500))
    for number, file in enumerate(sorted((tmp_path / "radar").iterdir()), 9):
        file.rename(file.with_name(f"scan{number}.png"))
    recording = opened(tmp_path / "radar")
    assert "--range-step" in recording.notes[0]
    assert np.diff(recording.times) == pytest.approx([0.25])
    assert only(detections(opened(tmp_path, range_step=0.1))).range_m == pytest.approx(30.08, abs=0.01)


@pytest.mark.parametrize("part", ["", "Navtech_Polar", "Navtech_Polar/000001.png"])
def test_radiate(tmp_path, part):
    found = only(detections(opened(files.radiate(tmp_path, scans(576)) / part)))
    assert (found.range_m, found.azimuth_deg) == pytest.approx((300.8 * 0.173611, 250.4 * 0.9), rel=3e-4)
    assert found.time == pytest.approx(1574859771.75 + 0.25 * 250.4 / 400 * (not part.endswith(".png")), abs=1e-3)


def test_other_pictures_need_their_axes_and_scale(tmp_path):
    Image.fromarray(files.video(scans(500)[0])).convert("RGB").save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"400 rows and 500 columns.*--axes"):
        opened(tmp_path)
    with pytest.raises(InputError, match="--db-per-count"):
        opened(tmp_path, axes=("azimuth", "range"))
    found = only(detections(opened(tmp_path, axes=("azimuth", "range"), db_per_count=0.5)))
    assert found.azimuth_deg == pytest.approx(250.4 * 0.9, abs=0.1)


def test_a_bad_scan_is_named(tmp_path):
    second = files.radiate(tmp_path, scans(576)) / "Navtech_Polar" / "000002.png"
    second.write_bytes(second.read_bytes()[:200])
    with pytest.raises(InputError, match=r"000002\.png is cut off"):
        opened(tmp_path).frame(1)
    for picture, message in [(Image.new("L", (9, 9)), "first scan is"), (Image.new("RGB", (9, 9), "red"), "in colour")]:
        picture.save(second)
        with pytest.raises(InputError, match=message):
            opened(tmp_path).frame(1)
    second.rename(second.with_stem("000007"))
    with pytest.raises(InputError, match=r"no time for 000007\.png"):
        opened(tmp_path)
