"""The same result from every kind of array, however the work is cut up and wherever it runs."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import echotrack as et
from echotrack.detection import LearntClutter, arrays
from echotrack.detection.sliding import tiles
from tests.detection.test_detector import noise, textbook

RESULTS = ["mask", "threshold", "p_value"]
BOX = {"train": (3, 2), "guard": (1, 1), "wrap": (True, False)}


@pytest.fixture(scope="module", params=["mean", "order statistic", "regions", "no noise floor"])
def case(request):
    """A detector, and frames with holes for it."""
    power = noise(2, 61, 83).astype(np.float32)
    power[0, 20:23, 40:45] = np.nan
    if request.param == "no noise floor":
        return et.Detector(clutter=LearntClutter(fixed_threshold=3.0), **BOX), power
    if request.param != "regions":
        return textbook(et.Mean() if request.param == "mean" else et.OrderStatistic(40), **BOX), power
    regions = np.arange(83) > 30
    power[..., regions] **= 2
    return et.Detector(1e-2, regions=regions, **BOX).fit(power), power


def assert_same_hits(found, expected):
    assert len(expected.power) > 0
    for column, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(column, wanted)


def test_amplitude_decibels_and_complex_samples_are_the_same_power():
    samples = np.random.default_rng(0).normal(size=(30, 400)).view(complex)
    power = np.abs(samples) ** 2
    mask, threshold = textbook().mask(power), textbook().threshold(power)
    np.testing.assert_allclose(textbook().threshold(samples), threshold)
    for scale, convert in (("amplitude", np.sqrt), ("db", lambda power: 10 * np.log10(power))):
        np.testing.assert_allclose(textbook(scale=scale).threshold(convert(power)), convert(threshold))
        np.testing.assert_array_equal(textbook(scale=scale).mask(convert(power)), mask)


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i4", "u8"])
@pytest.mark.parametrize("scale", ["power", "amplitude"])
def test_integers_do_not_overflow(dtype, scale):
    values = (noise(500).clip(0, 5) / 5.001 * np.iinfo(dtype).max).astype(dtype)
    detector = textbook(scale=scale)
    np.testing.assert_array_equal(detector.threshold(values), detector.threshold(values.astype(float)))


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda power: np.repeat(power, 2, axis=-1)[..., ::2],
        lambda power: power[..., ::-1].copy()[..., ::-1],
        lambda power: power.astype(power.dtype.newbyteorder()),
        lambda power: np.ma.array(np.nan_to_num(power, nan=-1), mask=np.isnan(power)),
        lambda power: np.broadcast_to(power, power.shape),
    ],
    ids=["Fortran", "strided", "reversed", "other byte order", "masked", "read-only"],
)
def test_the_layout_in_memory_does_not_matter(case, disguise):
    detector, power = case
    np.testing.assert_array_equal(detector.threshold(disguise(power)), detector.threshold(power), strict=True)


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        ([1, 2, -3, np.nan], {}, 'scale="db"'),
        (np.array([1, -128], np.int8), {"scale": "amplitude"}, "cannot be negative"),
        (np.ones(30), BOX, "spans 2 axes"),
        (3.0, {}, "spans 1 axes"),
        (np.ones(10), {"train": 4, "guard": 1, "wrap": True}, "meet itself"),
        (["a", "b"], {}, "real or complex numbers"),
        ([[1, 2], [3]], {}, "not one array"),
        (np.broadcast_to(1.0, (2**20, 2**20)), {}, "more than 8,589,934,592 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(values, settings, message):
    for call in (textbook(**settings).mask, textbook(**settings).find, lambda values: et.detect(values, **settings)):
        with pytest.raises(et.InputError, match=message):
            call(values)


def test_labels_are_kept(case):
    detector, power = case
    frames = xr.DataArray(power, dims=("time", "doppler", "range"), coords={"range": np.arange(83) * 0.5})
    xr.testing.assert_equal(detector.threshold(frames), frames.copy(data=detector.threshold(power)))


@pytest.mark.parametrize("threads", ["1", "3"])
def test_tiles_blocks_and_threads_change_nothing(case, threads, monkeypatch):
    detector, power = case
    expected, hits = [getattr(detector, result)(power) for result in RESULTS], detector.find(power)
    np.testing.assert_array_equal(hits.cells, np.nonzero(expected[0]))
    monkeypatch.setenv("ECHOTRACK_THREADS", threads)
    monkeypatch.setattr(tiles, "TILE_CELLS", 800)
    monkeypatch.setattr(arrays, "BLOCK_CELLS", 8000)
    np.testing.assert_array_equal([getattr(detector, result)(power) for result in RESULTS], expected)
    assert_same_hits(detector.find(power), hits)
    assert_same_hits(detector.find(power, lambda work, blocks: map(pickle.loads(pickle.dumps(work)), blocks)), hits)


@pytest.mark.parametrize("chunks", [(1, 25, 30), (2, 61, 2), (2, (1, 0, 60), 83), -1], ids=str)
def test_dask_arrays_stay_lazy_and_give_the_same(case, chunks):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    detector, power = case
    lazy = da.from_array(power, chunks)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        results = [getattr(detector, result)(xr.DataArray(lazy)) for result in RESULTS]
    for result, name in zip(results, RESULTS, strict=True):
        assert result.dtype == getattr(detector, name)(power).dtype
        np.testing.assert_array_equal(result, getattr(detector, name)(power), strict=True)
    assert_same_hits(detector.find(lazy), detector.find(power))


def test_a_dask_array_has_one_fit_for_the_whole():
    da = pytest.importorskip("dask.array")
    power = noise(60, 700) ** 1.5
    lazy, eager = et.detect(da.from_array(power, (25, 300)), 1e-3), et.detect(power, 1e-3)
    assert lazy.detector == eager.detector
    assert isinstance(lazy.mask, da.Array)
    np.testing.assert_array_equal(lazy.p_value, eager.p_value)


def test_find_holds_only_a_block_at_a_time(monkeypatch):
    class Scene:
        shape, dtype = (3000, 2000), np.dtype(np.float32)

        def __getitem__(self, part):
            rows, columns = (np.arange(along.start, along.stop) for along in part)
            return np.where((rows[:, None] % 750 == 0) & (columns % 500 == 0), *np.float32([100, 1]))

    monkeypatch.setenv("ECHOTRACK_THREADS", "1")
    monkeypatch.setattr(arrays, "BLOCK_CELLS", 2**18)
    detector = textbook(**BOX)
    detector.find(Scene())
    tracemalloc.start()
    found = detector.find(Scene())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(found.cells, np.mgrid[:3000:750, :2000:500].reshape(2, -1))
    assert peak < 3000 * 2000  # less than even the mask


def test_callers_threads_may_share_a_detector(case):
    detector, power = case
    frames = [np.roll(power, shift, axis=1) for shift in range(24)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(detector.p_value, frames)), list(map(detector.p_value, frames)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:os.fork:RuntimeWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_child_process_gets_the_same(method, monkeypatch):
    monkeypatch.setenv("ECHOTRACK_THREADS", "2")
    detector, power = textbook(), noise(600, 1000)
    expected = detector.mask(power)  # This starts the pool, whose threads a forked child does not inherit.
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(detector.mask, [power]).get(timeout=120), expected)
