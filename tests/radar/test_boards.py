"""Infineon's recordings and TI's captures."""

import pickle

import numpy as np
import pytest

from echotrack import InputError
from echotrack.radar.antennas import BOARDS
from tests.radar import files
from tests.radar.scenes import LINE, Target, assert_found, beat, detections, only, opened

TARGETS = [Target(3.1, 1.7, -30), Target(), Target(10.4, 5.0, 8)]


def ti_frames(places=LINE, transmitters=2, targets=TARGETS):
    cubes = [beat([target], places, transmitters, seed=seed) for seed, target in enumerate(targets)]
    return 50 * np.stack(cubes).reshape(len(targets), 32, transmitters, -1, 96)


def capture(path, data, settings=None, name="radar.cfg"):
    (path / name).write_text(settings or files.cfg(), encoding="utf-8")
    (path / "adc_data.bin").write_bytes(data)
    return path / "adc_data.bin"


def assert_all_found(recording, degrees=1.0):
    assert recording.times == pytest.approx([0, 0.05, 0.1])
    for index, target in enumerate(TARGETS):
        assert_found(only(detections(recording, index)), target, degrees=degrees)


@pytest.mark.parametrize("part", ["", "RadarIfxAvian_00", "RadarIfxAvian_00/radar.npy"])
def test_infineon_gives_both_angles(tmp_path, part):
    target = Target(elevation_deg=12, amplitude=4)
    files.infineon(tmp_path, np.stack([beat([target], [(-1, 0), (0, -1), (0, 0)], 1)] * 2), times=[1.6e9, 1.6e9 + 0.11])
    recording = opened(tmp_path / part)
    found = only(detections(recording, 1))
    assert_found(found, target)
    assert (found.elevation_deg, found.time - 1.6e9) == pytest.approx((12, 0.11), rel=0.08)
    assert not recording.notes


def test_infineon_with_two_receivers_and_too_few_times(tmp_path):
    frames = np.stack([beat([Target(amplitude=4)], [(-1, 0), (0, 0)], 1)] * 3)
    recording = opened(files.infineon(tmp_path, frames, times=[5, 6], rx_antennas=[1, 3]))
    assert_found(only(detections(recording)), Target())
    assert recording.times == pytest.approx([0, 0.1, 0.2])
    assert "radar_timestamp.csv" in recording.notes[0]


def test_infineon_names_what_is_wrong(tmp_path):
    frames = np.zeros((2, 8, 1, 16))
    with pytest.raises(InputError, match=r"config.json says 1 antennas, 8 chirps and 64 samples .* 2 × 1 × 8 × 16"):
        opened(files.infineon(tmp_path, frames, num_samples_per_chirp=64))
    folder = files.infineon(tmp_path, frames)
    (folder / "config.json").write_text('{"device_config": {"doppler": {}}}')
    with pytest.raises(InputError, match="'fmcw_single_shape' is missing"):
        opened(folder)
    (folder / "radar.npy").write_bytes((folder / "radar.npy").read_bytes()[:-9])
    with pytest.raises(InputError, match="cut off"):
        opened(folder)


@pytest.mark.parametrize("q_first", [False, True])
@pytest.mark.parametrize("lanes", [2, 4])
def test_ti_lanes_and_order_follow_the_cfg(tmp_path, lanes, q_first):
    settings = files.cfg(swap=int(q_first), apart=int(lanes == 2))
    recording = opened(capture(tmp_path, files.dca1000(ti_frames(), lanes, q_first), settings))
    assert_all_found(pickle.loads(pickle.dumps(recording)))
    assert ["xwr1843boost" in note for note in recording.notes] == [True]


@pytest.mark.parametrize("lanes", [2, 4])
def test_ti_real_samples_of_12_bits_from_two_receivers(tmp_path, lanes):
    words = np.frombuffer(files.dca1000(ti_frames(LINE[1:3], 1).real, lanes), "<i2") & 0xFFF
    settings = files.cfg(masks=[1, 1], loops=16, receivers=6, adc="0 0").replace(" 28.0 ", " 88 ")
    assert_all_found(opened(capture(tmp_path, words.tobytes(), settings), lanes=lanes), degrees=3)


@pytest.mark.parametrize(
    ("name", "text"), [("a.mmwave.json", files.studio_json), ("adc_data_LogFile.txt", files.studio_log)]
)
def test_ti_settings_from_mmwave_studio(tmp_path, name, text):
    (tmp_path / "adc_data_Raw_LogFile.txt").write_text("Out of sequence count - 0")
    capture(tmp_path, files.dca1000(ti_frames()), text(), name)
    assert_all_found(opened(tmp_path))


def test_ti_transmitters_in_any_order(tmp_path):
    places = BOARDS["xwr1843boost"].places([0, 2, 1], range(4))
    assert_all_found(opened(capture(tmp_path, files.dca1000(ti_frames(places, 3)), files.cfg(masks=[1, 4, 2]))))


def test_ti_antennas_and_calibration_from_the_cfg(tmp_path):
    places = np.array(BOARDS["xwr6843ods"].places(range(3), range(4)))
    signs, errors = np.tile([1, -1, -1, 1], 3), np.exp(1j * np.arange(12) ** 2)
    lines = {
        "antGeometry0": places[:, 0],
        "antGeometry1": places[:, 1],
        "antPhaseRot": signs,
        "compRangeBiasAndRxChanPhase": [0, *(1 / errors).view(float)],
    }
    extra = "\n".join(" ".join(map(str, [name, *values])) for name, values in lines.items())
    frames = ti_frames(places, 3) * (signs * errors).reshape(3, 4, 1)
    recording = opened(capture(tmp_path, files.dca1000(frames), files.cfg(masks=[1, 2, 4], extra=extra)))
    assert_all_found(recording)
    assert not recording.notes


@pytest.mark.parametrize("name", ["adc_data_Raw_{}.bin", "adc_data_{}.bin"])
def test_any_part_of_a_split_capture_opens_the_whole(tmp_path, name):
    data = files.dca1000(ti_frames()) + bytes(1001)
    (tmp_path / "radar.cfg").write_text(files.cfg(frames=4))
    for number, start in enumerate(range(0, len(data), 25_001)):
        (tmp_path / name.format(number)).write_bytes(data[start : start + 25_001])
    for path in (tmp_path, tmp_path / name.format(0), tmp_path / name.format(10)):
        recording = opened(path)
        assert_all_found(recording)
    assert all(words in " ".join(recording.notes) for words in ("one capture", "cut short", "asks for 4 frames"))
    (tmp_path / name.format(3)).unlink()
    with pytest.raises(InputError, match="part 3 of this capture is missing"):
        opened(tmp_path)


def test_numbered_captures_that_are_each_whole_stay_apart(tmp_path):
    (tmp_path / "radar.cfg").write_text(files.cfg(frames=3))
    for number in range(2):
        (tmp_path / f"run_{number}.bin").write_bytes(files.dca1000(ti_frames()))
    assert len(opened(tmp_path / "run_1.bin")) == 3
    with pytest.raises(InputError, match="several captures"):
        opened(tmp_path)


@pytest.mark.parametrize("lanes", [2, 4])
def test_the_wrong_lanes_are_noticed(tmp_path, lanes):
    path = capture(tmp_path, files.dca1000(ti_frames(), lanes), files.cfg(apart=int(lanes == 4)))
    with pytest.raises(InputError, match=f"Add --lanes {lanes}"):
        opened(path)
    assert_all_found(opened(path, lanes=lanes))


def test_swapped_i_and_q_are_noticed(tmp_path):
    leak = ti_frames(targets=[Target(0.6, 0, amplitude=5)])
    path = capture(tmp_path, files.dca1000(ti_frames() + leak), files.cfg(swap=1))
    with pytest.raises(InputError, match="Add --iq-order iq"):
        opened(path)
    assert_all_found(opened(path, iq_order="iq"))
    path.write_bytes(files.dca1000(ti_frames()))
    assert "give --iq-order iq" in opened(path).notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (files.cfg(loops=255), r"holds 294,912 bytes, but one frame of radar.cfg takes 783,360"),
        (files.cfg().replace("profileCfg", "%"), "'profileCfg' is missing"),
        (files.cfg().replace("chirpCfg 1", "%"), "not all of those are defined"),
        (files.cfg().replace("chirpCfg 1 1 0 0", "chirpCfg 1 1 0 9"), "different sweeps"),
        (files.cfg().replace("Mode 1", "Mode 3"), "subframes"),
        (files.cfg(masks=[5, 2]), "one at a time"),
        (files.cfg(extra="bpmCfg -1 1 0 1"), "phase-coded"),
        (files.cfg(extra="lvdsStreamCfg -1 1 1 0"), "more than samples"),
        (files.cfg(receivers=0), "receivers"),
        (files.cfg().replace("28.0", "28,0"), "'28,0'"),
        (files.cfg().replace("adcbufCfg -1", "adcbufCfg −1"), "'−1'"),
    ],
    ids=range(11),
)
def test_ti_settings_that_cannot_be_right_are_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        opened(capture(tmp_path, files.dca1000(ti_frames()), settings))


def test_ti_files_that_cannot_be_right_are_named(tmp_path):
    path = capture(tmp_path, np.uint32([1, 1456, 0, 0]).tobytes() + files.dca1000(ti_frames()))
    with pytest.raises(InputError, match="packet headers"):
        opened(path)
    (tmp_path / "other.cfg").write_text(files.cfg())
    with pytest.raises(InputError, match=r"other\.cfg, radar\.cfg. Add --radar-config"):
        opened(path)
    path.write_bytes(files.dca1000(ti_frames()))
    assert len(opened(path, radar_config=tmp_path / "other.cfg")) == 3


def test_a_real_cube_packed_for_ti_reads_as_openradar_reads_it(tmp_path, recordings):
    organize = pytest.importorskip("mmwave.dataloader").DCA1000.organize
    data = files.dca1000(np.load(recordings / "ti" / "two_movers.npy").reshape(1, 128, 2, 4, 128))
    theirs = organize(np.frombuffer(data, "<i2"), 256, 4, 128).reshape(128, 8, 128)
    recording = opened(capture(tmp_path, data, files.cfg(loops=128, samples=128)))
    np.testing.assert_array_equal(recording.stack.read(0), theirs)


def test_a_cfg_that_names_its_board_gives_its_antennas(tmp_path):
    settings = "% Platform:xWR68xx_AOP\n" + files.cfg(masks=[1, 2, 4])
    board = BOARDS["xwr6843aop"]
    frames = ti_frames(board.places(range(3), range(4)), 3) * np.array([1, -1, 1, -1])[:, None]
    assert_all_found(opened(capture(tmp_path, files.dca1000(frames), settings)), degrees=2)


def test_names_in_capitals_and_a_macs_twins_change_nothing(tmp_path):
    (tmp_path / "A.BIN").write_bytes(files.dca1000(ti_frames()))
    (tmp_path / "A.CFG").write_text(files.cfg(extra="% see the API: lvdsStreamCfg\nlvdsStreamCfg -1 0 0 0"))
    for twin in "._A.BIN", "._A.CFG":
        (tmp_path / twin).write_bytes(b"\x00\x05\x16\x07")
    assert_all_found(opened(tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        files.studio_log() + "API:AdvancedFrameConfig,2,0,\r\n",
        files.studio_log().replace(",0,1,0,\r", ",0,5,0,\r").replace(",4,0,\r", ",5,0,\r") + "API:BpmChirpConfig,1,",
        files.studio_json().replace(
            '"rlChirps"', '"rlBpmChirps": [{"rlBpmChirpCfg_t": {"constBpmVal": "0xC"}}], "rlChirps"'
        ),
    ],
    ids=["subframes", "coded log", "coded json"],
)
def test_mmwave_studios_subframes_and_phase_codes_are_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"subframes.*phase-coded"):
        opened(capture(tmp_path, files.dca1000(ti_frames()), text))
