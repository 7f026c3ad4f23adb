import pickle
import tracemalloc

import dask.array
import numpy as np
import pytest
import xarray as xr

from echotrack import InputError, report
from tests.report.runs import frame


def brightest(shot):
    """Where the brightest pixel's middle is, and the size of a pixel."""
    left, right, bottom, top = shot.extent
    row, column = np.unravel_index(np.nanargmax(shot.picture), shot.picture.shape)
    height, width = (top - bottom) / len(shot.picture), (right - left) / shot.picture.shape[1]
    return (left + (column + 0.5) * width, top - (row + 0.5) * height), max(height, width)


@pytest.mark.parametrize("up", [1, -1])
def test_one_strong_cell_keeps_its_power_and_place(up):
    power = np.ones((1301, 2003), np.float32)
    power[1290, 1999], power[1291] = 1000, np.nan
    shot = pickle.loads(pickle.dumps(report.snapshot(frame(power, y=up * np.arange(1301.0), x=2 * np.arange(2003.0)))))
    place, pixel = brightest(shot)
    assert np.nanmax(shot.picture) == 30
    assert place == pytest.approx((3998, up * 1290), abs=pixel / 2)
    assert (shot.row, shot.power.argmax(), len(shot.power)) == (up * 1290, 1999, 2003)


@pytest.mark.parametrize(
    "azimuths", [np.arange(2000) * 0.18, 400 - np.arange(2000) * 0.18, np.arange(-200, 1800) * 0.03 % 360]
)
@pytest.mark.parametrize("gate", [2, 250])
def test_a_turn_is_drawn_clockwise_from_north_and_keeps_peaks_near_the_centre(azimuths, gate):
    power = np.ones((2000, 300))
    power[777, gate] = 100
    place, pixel = brightest(report.snapshot(frame(power, azimuth=azimuths, range=np.arange(300.0))))
    angle = np.radians(azimuths[777])
    assert place == pytest.approx((gate * np.sin(angle), gate * np.cos(angle)), abs=2 * pixel + gate / 100)


def test_an_image_with_no_map_has_its_first_row_on_top():
    shot = report.snapshot(xr.DataArray([[10.0, 1], [1, 1], [1, 1]], dims=("y", "x")))
    assert shot.picture[0, 0] == 10
    assert report.frame(shot).layout.yaxis.range == (2.5, -0.5)


def test_the_cut_passes_through_the_cell_furthest_over_its_threshold():
    power, threshold = np.ones((2, 3, 10_000))
    power[0, 5], threshold[0], power[2, 9990] = 1000, 2000, 10
    shot = report.snapshot(frame(power, doppler=[-1, 0, 1], range=np.arange(10_000)), threshold=threshold)
    assert (shot.row, shot.along[shot.power.argmax()], len(shot.along)) == (1, 9990, 4096)
    assert not shot.threshold.any()


def test_a_lazy_scene_is_read_in_bounded_memory():
    cells = dask.array.ones((10_000, 6000), dtype=np.float32, chunks=(200, 6000))
    cells[7000, 100] = 100
    tracemalloc.start()
    with dask.config.set(scheduler="synchronous"):
        shot = report.snapshot(frame(cells, y=np.arange(10_000), x=np.arange(6000)), 0, lambda row: np.full(6000, row))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cells.nbytes / 3
    assert (shot.row, shot.power.max(), shot.threshold[0]) == pytest.approx((7000, 20, 10 * np.log10(7000)))


def test_frames_to_show_are_spread_from_first_to_last():
    assert report.frames_to_show(5, (64, 64)) == [0, 1, 2, 3, 4]
    assert report.frames_to_show(0, (64,)) == []
    chosen = report.frames_to_show(10**6, (2048, 1024))
    assert (chosen[0], chosen[-1], len(chosen)) == (0, 10**6 - 1, 23)


def test_bad_frames_are_refused():
    with pytest.raises(InputError, match="DataArray"):
        report.snapshot(np.ones((2, 2)))
    with pytest.raises(InputError, match="shaped"):
        report.snapshot(frame(np.ones(3), range=[0, 1, 2]), threshold=np.ones(4))
