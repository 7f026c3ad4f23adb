import pickle
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xarray as xr

from echotrack import InputError
from echotrack.formats import Table
from tests.radar import files
from tests.radar.scenes import LINE, WAVEFORM, Target, assert_found, beat, blob, detections, only, opened

MAP = ("time", "doppler", "range")


@pytest.mark.parametrize("write", files.CONTAINERS)
def test_raw_samples_describe_themselves(tmp_path, write):
    cubes = np.stack([beat([]), beat([Target()]), beat([])]).transpose(3, 1, 0, 2)
    axes, antennas = ("sample", "chirp", "time", "antenna"), np.array(LINE, float)
    if write is files.netcdf3:  # It has neither complex numbers nor attributes with two axes.
        axes, antennas, cubes = ("iq", *axes), "line", np.stack([cubes.real, cubes.imag])
    settings = WAVEFORM | {"transmitters": 2, "antennas": antennas, "time": np.array([4.0, 4.1, 4.2])}
    recording = opened(write(tmp_path, cubes, axes, **settings))
    recording = pickle.loads(pickle.dumps(recording))
    found = only(detections(recording, 1))
    assert_found(found, Target())
    assert found.time == 4.1
    assert detections(recording, 2).empty
    assert not recording.notes


@pytest.mark.parametrize("write", files.CONTAINERS)
def test_frames_describe_themselves(tmp_path, write):
    decibels = 10 * np.log10(np.stack([blob((50, 20), (31.4, 4.7)), blob((50, 20), (9, 9))], axis=1)) - 60
    coordinates = {"time": np.array([0.5, 0.7]), "range": 100 + 2.0 * np.arange(50), "doppler": np.arange(-10.0, 10)}
    recording = opened(write(tmp_path, decibels, ("range", "time", "doppler"), scale="db", **coordinates))
    found = only(detections(recording))
    assert (found.time, found.range_m, found.range_rate_mps) == pytest.approx((0.5, 162.8, -5.3), abs=0.1)
    assert recording.defaults == pytest.approx({"period": 0.2, "max_range_rate": 10})


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (lambda power: power.astype(">f8"), {}),
        (lambda power: np.sqrt(power) * np.exp(1j * power), {}),
        (lambda power: np.uint16(100 * np.sqrt(power)), {"scale": "amplitude"}),
        (lambda power: np.uint8(np.round(80 * np.log10(power))), {"db_per_count": 0.125}),
    ],
)
def test_every_scale_gives_the_same_detection(tmp_path, convert, options, order):
    np.save(tmp_path / "map.npy", np.asarray(convert(blob((20, 50), (4.7, 31.4))[None]), order=order))
    steps = {"range_step": 2.0, "range_start": 100, "doppler_step": 1.0}
    found = only(detections(opened(tmp_path / "map.npy", axes=MAP, **steps, **options)))
    assert (found.range_m, found.range_rate_mps, found.snr_db) == pytest.approx((162.8, -5.3, 29.15), abs=0.1)


def test_what_the_user_gives_comes_before_the_file(tmp_path):
    path = files.npz(
        tmp_path, blob((19,), (4,))[None].repeat(2, 0), ("time", "range"), range=np.arange(19), time=[5, 6]
    )
    recording = opened(path, range_step=3.0, frame_period=0.5)
    assert (only(detections(recording)).range_m, *recording.times) == pytest.approx((12, 5, 5.5))


def test_labels_keep_their_units_and_their_order():
    coordinates = {
        "time": pd.to_datetime(["2026-03-01 12:00:00.250"]),
        "Velocity": ("Velocity", np.fft.fftfreq(20, 1 / 72), {"units": "km/h"}),
        "range_km": np.arange(50) / 500,
    }
    power = xr.DataArray(blob((20, 50), (19.5, 31.4), wrap=True)[None], coordinates, list(coordinates))
    found = only(detections(opened(power)))
    assert (found.time, found.range_m, found.range_rate_mps) == pytest.approx((1772366400.25, 62.8, -0.5), abs=0.1)


def test_an_image_has_its_coordinates_and_a_mask_is_missing():
    image = np.ma.masked_greater(blob((30, 50), (10.2, 33.6)) + blob((30, 50), (20, 9), peak=1e9, width=0.1), 1e8)
    assert only(detections(opened(image, axes=("y", "x")))).x == pytest.approx(33.6, abs=0.1)
    north_up = xr.DataArray(image, {"y": 900 - 10.0 * np.arange(30), "x": 5.0 * np.arange(50)})
    found = only(detections(opened(north_up)))
    assert (found.x, found.y) == pytest.approx((168, 798), abs=1)


def test_packed_values_and_times_since_a_date_are_unpacked(tmp_path):
    with h5py.File(tmp_path / "packed.nc", "w") as file:
        file["power"] = np.int16([[-1, 10, 30], [0, 0, 0]])
        file["power"].attrs.update(_FillValue=-1, scale_factor=0.5, add_offset=-5, units="dB", axes="time range")
        file["time"] = [0, 1500]
        file["time"].attrs["units"] = "milliseconds since 1970-01-02"
    recording = opened(tmp_path / "packed.nc")
    np.testing.assert_allclose(recording.frame(0), [np.nan, 1, 10], rtol=1e-5)
    assert recording.times.tolist() == [86400, 86401.5]


@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9])
def test_epoch_times_are_known_by_their_size(tmp_path, per_second):
    times = np.array([1.7e9, 1.7e9 + 2])
    path = files.npz(tmp_path, np.ones((2, 9)), ("time", "range"), time=np.int64(times * per_second))
    assert opened(path).times.tolist() == times.tolist()


def test_a_frame_is_the_callers_to_change():
    power = np.ones((2, 9), np.float32)
    opened(power, axes=("time", "range")).frame(0)[:] = 5
    assert (power == 1).all()


def test_a_dataframe_is_a_table():
    assert isinstance(opened(pd.DataFrame({"time": [0], "x": [1], "y": [2]})), Table)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        (
            {"a": np.ones((3, 9)), "b": np.ones((3, 8))},
            {},
            r"holds a \(3 × 9 float64\), b \(3 × 8 float64\).*--variable",
        ),
        ({"a": np.ones((3, 9))}, {"variable": "c"}, "there is no 'c'"),
        ({"a": np.ones((3, 9))}, {}, r"a \(3 × 9 float64\) have no names. Add --axes"),
        ({"a": np.ones((3, 9))}, {"axes": MAP}, "has 2 axes, but --axes names 3"),
        ({"a": np.ones((3, 9))}, {"axes": ("dopler", "range")}, "Did you mean 'doppler'"),
        ({"a": np.ones((3, 9))}, {"axes": ("range", "gate")}, "name one thing twice"),
        ({"a": np.ones((3, 9))}, {"axes": ("x", "doppler")}, "frames cannot be made"),
        ({"a": np.ones((3, 9))}, {"axes": ("chirp", "range")}, "Doppler needs complex"),
        ({"a": np.ones(9, int)}, {}, "whole numbers .* Add --scale"),
        ({"a": -np.ones(9)}, {}, "cannot be negative. For decibels, add --scale db"),
        ({"a": np.ones((0, 9))}, {"axes": ("time", "range")}, "no data"),
        ({"a": np.array(["x"] * 9)}, {"variable": "a"}, "not numbers"),
        ({"a": np.ones((9, 9)), "time": np.arange(4)}, {"axes": ("time", "range")}, "does not fit"),
        ({"a": np.ones((2, 9)), "time": [1, 1]}, {"axes": ("time", "range")}, "frame 1 is missing or not after"),
        ({"a": np.ones((9, 3)), "range": [1, 3, 2]}, {"axes": ("time", "range")}, "rise or fall"),
        ({"a": np.ones((99, 9)), "azimuth": np.arange(99) / 16}, {"axes": ("azimuth", "range")}, "may be in radians"),
        ({"a": np.ones((3, 9))}, {"axes": ("iq", "range")}, "two real numbers"),
        ({"a": np.ones((2, 9)), "time": [3e13, 4e13]}, {"axes": ("time", "range")}, "not seconds"),
        ({"a": np.ones(9), "carrier_frequency": 77}, {}, "carrier_frequency = 77"),
        ({"a": np.ones(9), "range_step": -1}, {}, "range_step = -1: it should be greater than 0"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, arrays, options, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        opened(tmp_path / "data.npz", **options).frame(0)


def test_whole_numbers_with_q_first():
    cube = 50 * beat([Target()])
    options = {"axes": ("chirp", "antenna", "sample", "iq"), "transmitters": 2, "iq_order": "qi"} | WAVEFORM
    assert_found(only(detections(opened(np.int16(np.stack([cube.imag, cube.real], -1)), **options))), Target())


def test_a_frame_picked_from_a_labelled_array_keeps_its_time():
    assert opened(xr.DataArray(np.ones((2, 9)), {"time": [4, 7], "range": np.arange(9)})[1]).times == [7]


def test_an_unknown_unit_is_refused():
    with pytest.raises(InputError, match="range is in 'furlong'"):
        opened(xr.DataArray(np.ones(9), {"range": ("range", np.arange(9), {"units": "furlong"})}))


@pytest.mark.parametrize("write", [write for write in files.CONTAINERS if write is not files.labelled])
def test_a_cut_off_file_says_so(tmp_path, write):
    path = write(tmp_path, np.random.default_rng(0).random((4, 20, 50)), MAP)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match=f"{path.name}.*cut off"):
        opened(path)


def test_a_file_is_known_by_its_bytes(tmp_path):
    assert len(opened(files.mat(tmp_path, np.ones((4, 9)), ("time", "range")).rename(tmp_path / "data.npy"))) == 4
    for name, content, message in [
        ("text.npy", "time,x,y", "not a NumPy, MATLAB, HDF5 or NetCDF file"),
        ("empty.mat", "", "empty"),
        ("sound.wav", "RIFF", "names no format"),
    ]:
        (tmp_path / name).write_text(content)
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            opened(tmp_path / name)
    with pytest.raises(InputError, match=r"absent\.npy"):
        opened(tmp_path / "absent.npy")
    with pytest.raises(InputError, match="folder holds no"):
        opened(tmp_path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([Touch(tmp_path / "ran")] * 2)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", frames=np.ones(9), scale=objects)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="pickle"):
            opened(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_hdf5_is_not_followed_to_other_files(tmp_path):
    other = files.hdf5(tmp_path, np.ones(64), ("range",))
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(other, "run/data")
        file.create_dataset("stored", (64,), "f4", external=[(other, 0, 256)])
        layout = h5py.VirtualLayout((64,), "f8")
        layout[:] = h5py.VirtualSource(other, "run/data", (64,))
        file.create_virtual_dataset("virtual", layout)
    for name in ("linked", "stored", "virtual"):
        with pytest.raises(InputError, match="It holds nothing"):
            opened(tmp_path / "links.h5", variable=name)


@pytest.mark.parametrize(
    ("shape", "message"), [((2, 10**5, 10**5), "limit of 67,108,864 cells"), ((10**12, 4, 4), "frames are past")]
)
def test_a_small_file_that_claims_a_huge_array_is_refused(tmp_path, shape, message):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("frames", shape, "f4", chunks=True)
    with pytest.raises(InputError, match=message):
        opened(tmp_path / "huge.h5", axes=MAP)


@pytest.mark.parametrize("write", [files.compressed_npz, files.mat])
def test_what_must_be_unpacked_whole_has_a_limit(tmp_path, write, monkeypatch):
    path = write(tmp_path, np.zeros((40, 64, 64)), MAP)
    assert path.stat().st_size < 2**14
    monkeypatch.setattr("echotrack.formats.arrays.variables.LARGEST_LOAD", 2**20)
    with pytest.raises(InputError, match="unpacked at once"):
        opened(path).frame(0)


def test_a_zip_of_something_else_holds_nothing(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.npz", "w") as archive:
        archive.writestr("sheet.xml", "<sheet/>")
    with pytest.raises(InputError, match="It holds nothing"):
        opened(tmp_path / "book.npz")


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_picture_is_read_in_parts(tmp_path, monkeypatch, order):
    monkeypatch.setattr("echotrack.radar.images._LARGEST_WHOLE", 100)
    monkeypatch.setattr("echotrack.radar.stacks.MOST_CELLS", 100)
    monkeypatch.setattr("echotrack.formats.arrays.numpy_files._MOST_MAPPED", 5000)
    amplitude = np.random.default_rng(0).random((70, 2, 90), np.float32)
    np.save(tmp_path / "scene.npy", np.asarray(amplitude, order=order))
    frame = opened(tmp_path / "scene.npy", axes=("x", "time", "y"), scale="amplitude").frame(1)
    assert not frame.variable._in_memory
    for key in [np.s_[:, :], np.s_[5:60:7, 33], np.s_[80:3:-2, 60:], np.s_[4:4, :]]:
        np.testing.assert_array_equal(frame[key], amplitude[:, 1].T[key] ** 2)


def test_a_dask_array_is_read_a_frame_at_a_time():
    dask = pytest.importorskip("dask.array")
    endless = dask.broadcast_to(dask.from_array(blob((20, 50), (4, 31))), (10**6, 20, 50), chunks=(1000, 20, 50))
    assert only(detections(opened(xr.DataArray(endless, dims=MAP)), 765_432)).range_m == pytest.approx(31)


@pytest.mark.parametrize(("place", "byte"), [(176, 0), (176, 14), (176, 200), (145, 8)])
def test_a_matlab_file_that_would_crash_scipy_is_refused(tmp_path, place, byte):
    """Byte 176 is the type of the first variable's numbers, and byte 145 says whether they are complex."""
    scipy.io.savemat(tmp_path / "a.mat", {"a": np.ones(99), "b": {"c": [1, "text"], "d": scipy.sparse.eye(2), "e": []}})
    assert len(opened(tmp_path / "a.mat").frame(0)) == 99
    data = bytearray((tmp_path / "a.mat").read_bytes())
    data[place] = byte
    (tmp_path / "a.mat").write_bytes(data)
    with pytest.raises(InputError, match="not laid out as MATLAB"):
        opened(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("name", "convert"), [("power_dB", lambda power: 10 * np.log10(power)), ("amplitude", np.sqrt)]
)
def test_a_scale_in_the_name_is_honoured(tmp_path, name, convert):
    power = 1 + np.random.default_rng(0).exponential(size=(8, 50))
    np.savez(tmp_path / "map.npz", **{name: convert(power)})
    for source in tmp_path / "map.npz", xr.DataArray(convert(power), name=name):
        np.testing.assert_allclose(opened(source, axes=MAP[1:]).frame(0), power)


def test_coordinates_keep_their_units_under_any_name():
    times = pd.date_range("2024-02-13 13:00", periods=2, freq="s", tz="Europe/Oslo")
    coordinates = {"stamp": times, "r": ("r", np.arange(50.0), {"units": "km"})}
    recording = opened(xr.DataArray(np.ones((2, 50)), coordinates, ("stamp", "r")), axes=("time", "range"))
    assert recording.frame(0)["range"][40] == 40_000
    assert recording.times.tolist() == [1707825600, 1707825601]
    recording = opened(xr.DataArray(np.ones(50), {"range_nm": np.arange(50.0)}, "range_nm"))
    assert recording.frame(0)["range"][1] == 1852


def test_stored_settings_and_packed_bytes_are_read_as_their_attributes_say(tmp_path):
    with h5py.File(tmp_path / "packed.h5", "w") as file:
        file["power"], file["range_step"] = np.array([1, 200, 3], np.uint8).view(np.int8), 50
        file["power"].attrs.update({"_Unsigned": np.bytes_("true"), "scale_factor": [0.5]})
        file["range_step"].attrs["units"] = "cm"
    frame = opened(tmp_path / "packed.h5").frame(0)
    assert (frame.values.tolist(), frame["range"].values.tolist()) == ([0.5, 100, 1.5], [0, 0.5, 1])


def test_complex_pairs_go_by_their_names(tmp_path):
    samples = beat([Target()])
    with h5py.File(tmp_path / "pairs.h5", "w") as file:
        file["samples"] = np.rec.fromarrays([samples.imag, samples.real], names="imag,real")
    settings = WAVEFORM | {"axes": ("chirp", "antenna", "sample"), "antennas": LINE, "transmitters": 2}
    assert_found(only(detections(opened(tmp_path / "pairs.h5", **settings))), Target())
    with pytest.raises(InputError, match="do not fit a chirp"):
        opened(samples, **settings | {"sample_rate": 5000.0})


def test_arrays_that_would_be_misread_are_refused(tmp_path):
    cells = np.empty(3, object)
    cells[:] = [np.ones((8, 50))] * 3
    scipy.io.savemat(tmp_path / "cells.mat", {"frames": cells, "range": np.arange(50.0)})
    with pytest.raises(InputError, match="cell or struct"):
        opened(tmp_path / "cells.mat")
    with pytest.raises(InputError, match="axes azimuth,range"):
        opened(xr.DataArray(np.ones((36, 50)), {"azimuth": ("time", 10.0 * np.arange(36))}, ("time", "range")))
    with pytest.raises(InputError, match="may count days"):
        opened(xr.DataArray(np.ones((5, 50)), {"time": 739296.5 + np.arange(5) / 86400}, ("time", "range")))
