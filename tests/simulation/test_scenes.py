import numpy as np
import pytest

from echotrack import InputError, formats
from echotrack.simulation import Fmcw, Manoeuvre, Patch, Scanning, Scene, Target, demo_scene, read_scene, simulate

STEADY = {"snr_db": 50, "swerling": 0}


def truth_of(target, scans):
    return simulate(Scene(scans=scans, targets=[target]), "detections").truth


def test_a_turn_is_a_circle_and_braking_ends_at_rest():
    manoeuvres = [Manoeuvre(at=5, turn_deg=18), Manoeuvre(at=15, acceleration=-5)]
    truth = truth_of(Target(position=(0, 50), velocity=(0, 10), manoeuvres=manoeuvres), 21)
    diameter = 200 / np.pi
    expected = [[0, 100, 0, 10], [diameter, 100, 0, -10], [diameter, 90, 0, 0]]
    assert truth.loc[[5, 15, 20], ["x", "y", "vx", "vy"]].to_numpy() == pytest.approx(np.array(expected), abs=0.01)


def test_a_target_exists_from_appearing_until_it_vanishes_or_leaves():
    truth = truth_of(Target(position=(0, 50), velocity=(1, 0), appears=1.5, vanishes=3), 6)
    assert truth["time"].tolist() == [0, 1, 2, 3, 4, 5]
    assert truth.dropna()["x"].tolist() == pytest.approx([0.5, 1.5])
    assert truth_of(Target(position=(0, 200), velocity=(0, 20)), 6).dropna()["time"].tolist() == [0, 1, 2]


def test_samples_put_a_target_in_its_cell_with_its_snr_and_angle():
    target = Target(position=(50, 50 * 3**0.5), velocity=(1, 3**0.5), rcs=10, swerling=0)  # 100 m, 30°, 2 m/s
    samples = simulate(Scene(scans=1, radar=Fmcw(reference_snr_db=40), targets=[target])).arrays["samples"][0]
    window = np.outer(np.hanning(65)[:-1], np.hanning(257)[:-1])[:, None]
    spectrum = np.fft.fft2(samples * window, axes=(0, 2))
    power = np.abs(spectrum[:, 0]) ** 2
    assert np.unravel_index(power.argmax(), power.shape) == (4, 100)
    assert 10 * np.log10(power.max() / power[20:].mean()) == pytest.approx(50, abs=0.3)
    assert np.angle(spectrum[4, 1, 100] / spectrum[4, 0, 100]) == pytest.approx(-np.pi / 2, abs=0.02)


@pytest.mark.parametrize("radar", [Fmcw(antennas=1), Scanning(spokes=64)])
def test_clutter_has_its_level_and_its_edge(radar):
    arrays = simulate(Scene(scans=8, radar=radar, clutter=[Patch(cnr_db=20, range_m=(0, 128))]), "frames").arrays
    assert arrays["frames"][..., arrays["range"] < 126].mean() == pytest.approx(101, rel=0.03)
    assert arrays["frames"][..., 130:250].mean() == pytest.approx(1, rel=0.03)


def test_clutter_across_north_falls_with_range_and_lingers():
    patch = Patch(law="LogNormal(1)", cnr_db=80, falloff=3, azimuth_deg=(-30, 30), correlation_time=2)
    frames = simulate(Scene(scans=3, radar=Scanning(), clutter=[patch])).arrays["frames"]
    assert np.flatnonzero(frames[0, :, 100] > 1e3).tolist() == [*range(30), *range(330, 360)]
    normal = np.log(frames[:, :30, 50:] / (1e8 * (100 / np.arange(50, 256)) ** 3)).reshape(3, -1)
    assert normal.mean() == pytest.approx(-0.5, abs=0.05)
    assert np.corrcoef(normal)[0, 2] == pytest.approx(1 / np.e, abs=0.05)


def test_a_scanning_radar_sees_each_target_as_the_beam_passes():
    scene = Scene(scans=2, period=4, radar=Scanning(), targets=[Target(position=(100, 0), velocity=(5, 0), **STEADY)])
    frame = simulate(scene).arrays["frames"][1]
    assert np.unravel_index(frame.argmax(), frame.shape) == (90, 125)  # A quarter of a turn after 4 s.
    assert frame[89:92, 125] == pytest.approx([5e4, 1e5, 5e4], rel=0.03)
    strong = simulate(scene, "detections").detections.query("snr_db > 40").iloc[-1]
    assert strong[["time", "range_m", "azimuth_deg"]].tolist() == pytest.approx([5, 125, 90], abs=0.02)


@pytest.mark.parametrize("snr_db", [20, 40])
def test_measurement_noise_follows_snr(snr_db):
    target = Target(position=(0, 100), snr_db=snr_db, swerling=0)
    table = simulate(Scene(scans=2000, radar=Fmcw(pfa=1e-12), targets=[target]), "detections").detections
    expected = np.array([1, 0.5, np.degrees(0.5)]) / (2 * 10 ** (snr_db / 10)) ** 0.5
    assert table[["range_m", "range_rate_mps", "azimuth_deg"]].std().to_numpy() == pytest.approx(expected, rel=0.065)


def test_pd_and_false_alarms_follow_the_threshold():
    target = Target(position=(0, 100), snr_db=10)
    table = simulate(Scene(scans=4000, targets=[target]), "detections").detections.dropna()
    ours = (abs(table["range_m"] - 100) < 2) & (abs(table["range_rate_mps"]) < 1)
    assert ours.sum() / 4000 == pytest.approx(1e-4 ** (1 / 11), abs=4 * 0.5 / 4000**0.5)
    assert (~ours).sum() == pytest.approx(4000 * 1.6384, abs=4 * 6554**0.5)


def test_a_seed_repeats_and_every_output_has_the_same_truth():
    scene = Scene(scans=2, clutter=[Patch(law="K(1)")], targets=[Target(position=(0, 50), process_noise=1)])
    first, again, other = (simulate(scene, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.arrays["samples"], again.arrays["samples"])
    assert not first.truth.equals(other.truth)
    assert first.truth.equals(simulate(scene, "detections", 1).truth)


def test_a_file_is_the_same_as_python(tmp_path):
    path = tmp_path / "scene.toml"
    path.write_text(
        '[radar]\nkind = "scanning"\n[[clutter]]\nlaw = "k(2)"\n[[targets]]\nposition = [1, 2]', "utf-8-sig"
    )
    assert read_scene(path) == Scene(radar=Scanning(), clutter=[Patch(law="K(2)")], targets=[Target(position=(1, 2))])
    assert len(demo_scene().targets) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[target]]\nposition = [0, 1]", "did you mean 'targets'"),
        ("[[targets]]\nposition = [0, 1]\n[[targets]]\nposition = [0, nan]", "targets 2: position 2"),
        ("[[clutter]]\nlaw = 'K'", "without its shape"),
        ("[[clutter]]\nrange_m = [9, 1]", "lower end"),
        ("[radar]\nspokes = 9", "no key 'spokes'"),
        ("scans = 0", "scans: it should be"),
        ("", "empty"),
        ("scans = ", "scene.toml"),
        ("scans = 1000000", "past the limit"),
    ],
)
def test_a_bad_scene_gets_one_clear_message(tmp_path, text, message):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        simulate(read_scene(tmp_path / "scene.toml"))


@pytest.mark.parametrize(("radar", "output"), [(Fmcw(), "samples"), (Fmcw(), "frames"), (Scanning(), "frames")])
def test_a_saved_simulation_is_read_with_no_options(tmp_path, radar, output):
    scene = Scene(scans=2, radar=radar, targets=[Target(position=(60, 80), velocity=(3, 4), **STEADY)])
    np.savez(tmp_path / "made.npz", **simulate(scene, output).arrays)
    recording = formats.open(tmp_path / "made.npz")
    frame = recording.frame(0)
    peak = frame[frame.argmax(...)]
    expected = {"doppler": 5, "azimuth": 37, "range": 101 if radar == Scanning() else 100}
    assert all(peak[axis] == pytest.approx(expected[axis]) for axis in frame.dims)
    if output == "frames" and radar == Fmcw():  # Its Doppler shift has not moved it in range.
        before, after = frame.sel(doppler=5, range=[99, 101]).data
        assert before == pytest.approx(after, rel=0.1)
    assert (recording.times.tolist(), recording.notes) == ([0, 1], [])
