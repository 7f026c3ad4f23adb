"""Every statistic's sliding level against the oracle, on every cell."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from echotrack.detection import statistics
from echotrack.detection.sliding import level, programs, tiles
from echotrack.detection.window import Window
from tests.detection import oracle

NAMES = [statistic.__name__ for statistic in statistics.BUILT_IN]


@st.composite
def scenes(draw):
    """Non-square power with holes, and a window of one to three axes that suits it."""
    ndim = draw(st.sampled_from([1, 1, 2, 2, 2, 3]))
    longest, widest = {1: (70, 20), 2: (14, 3), 3: (5, 1)}[ndim]
    shape = draw(st.tuples(*[st.integers(1, longest)] * ndim))
    train, guard = (draw(st.tuples(*[st.integers(0, most)] * ndim)) for most in (widest, min(widest, 2)))
    assume(any(train))
    wrap = tuple(draw(st.booleans()) and n > 2 * (t + g) for n, t, g in zip(shape, train, guard, strict=True))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    power = rng.exponential(size=(*draw(st.sampled_from([(), (2,)])), *shape)) ** 2
    power[rng.random(power.shape) < draw(st.sampled_from([0, 0, 0.1, 0.8]))] = np.nan
    return power.astype(draw(st.sampled_from([np.float32, np.float64]))), Window(train, guard, wrap)


def arguments_for(name, size):
    return {"OrderStatistic": (max(1, 3 * size // 4),), "TrimmedMean": (size // 5, size // 3)}.get(name, ())


def check_against_oracle(power, window, name):
    arguments = arguments_for(name, window.size)
    found, count = level(power, window, getattr(statistics, name)(*arguments))
    expected, cells = np.full(power.shape, np.nan), np.zeros(power.shape, int)
    for index, halves, total in oracle.windows(power, window.train, window.guard, window.wrap):
        cells[index] = len(halves[0] + halves[1])
        if cells[index]:
            expected[index] = oracle.level(name, arguments, halves, total)
    np.testing.assert_array_equal(count, cells)
    np.testing.assert_allclose(found, expected, rtol=20 * np.finfo(power.dtype).eps)


@pytest.mark.parametrize("name", NAMES)
@given(scene=scenes())
def test_level_matches_the_oracle(name, scene):
    check_against_oracle(*scene, name)


@pytest.mark.parametrize("name", ["OrderStatistic", "TrimmedMean", "CensoredMean"])
def test_windows_too_large_for_a_sorting_program(name, monkeypatch):
    monkeypatch.setattr(programs, "can_sort", lambda window: False)
    power = np.random.default_rng(0).exponential(size=(9, 13)) ** 3
    power[4, 5] = np.nan
    check_against_oracle(power, Window((2, 3), (1, 0), (True, False)), name)


@pytest.mark.parametrize("name", NAMES)
def test_an_infinite_cell_spoils_only_its_own_windows(name):
    power = np.random.default_rng(1).exponential(size=(2, 60)).astype(np.float32)
    power[0, 20] = np.inf
    check_against_oracle(power, Window((8,), (1,), (False,)), name)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("window", [Window((21,), (3,), (True,)), Window((5, 9), (2, 1), (True, False))], ids=str)
def test_level_is_the_same_to_the_bit_for_any_tiling(name, window, monkeypatch):
    power = np.random.default_rng(2).exponential(size=(71, 1501)).astype(np.float32) ** 3
    power[30:33, 100:900:7] = np.nan
    statistic = getattr(statistics, name)(*arguments_for(name, window.size))
    whole = level(power, window, statistic)
    for cells in (1_000, 20_000):
        monkeypatch.setattr(tiles, "TILE_CELLS", cells)
        np.testing.assert_array_equal(level(power, window, statistic), whole)


def test_the_geometric_mean_skips_zeros():
    found, count = level(np.array([2.0, 0, 5, 8, 0]), Window((2,), (0,), (False,)), statistics.GeometricMean())
    assert (found[2], count[2]) == (pytest.approx(4), 2)
    assert statistics.GeometricMean()([2.0, 0, 8, 0]) == pytest.approx(4)
