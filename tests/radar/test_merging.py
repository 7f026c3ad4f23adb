import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from echotrack.radar.linking import link
from echotrack.radar.merging import Groups, Hits
from tests.radar.scenes import blob, detections, only, opened

masks = arrays(
    bool,
    array_shapes(min_dims=2, max_dims=2, max_side=14),
    elements=st.sampled_from([False] * 4 + [True]),
    fill=st.nothing(),
)


def hits_at(rows, columns):
    ones = np.ones(len(rows))
    return Hits(np.array(rows), np.array(columns), 10 * ones, 2 * ones, ones, -9 * ones)


@given(masks, st.floats(0, 6), st.floats(0, 6), st.booleans())
def test_links_agree_with_comparing_every_pair(mask, row_reach, column_reach, wrap):
    row, column = map(np.ascontiguousarray, np.nonzero(mask))
    down, across = np.abs(row[:, None] - row), np.abs(column[:, None] - column)
    if wrap:
        down = np.minimum(down, len(mask) - down)
    near = (down / max(row_reach, 1)) ** 2 + (across / max(column_reach, 1e-6)) ** 2 <= 1 + 1e-12
    expected = connected_components(near | (np.maximum(down, across) <= 1))[1]
    assert link(row, column, row_reach, column_reach, len(mask) * wrap).tolist() == expected.tolist()


def test_with_no_reach_the_groups_are_those_that_touch():
    mask = np.random.default_rng(0).random((200, 300)) < 0.3
    expected = ndimage.label(mask, np.ones((3, 3)))[0][mask] - 1
    assert (link(*map(np.ascontiguousarray, np.nonzero(mask)), 0, 0) == expected).all()


def test_the_size_of_the_frame_and_of_the_reach_cost_nothing():
    hits = hits_at([5, 6, 900], [2_000_000_000, 2_000_000_001, 7])
    assert Groups.within(hits, 2, 2).label.tolist() == [0, 0, 1]
    assert Groups.within(hits, 1e300, 1e300).label.tolist() == [0, 0, 0]


def test_a_group_across_the_seam_has_its_centre_and_extent_there():
    groups = Groups.within(hits_at([0, 1, 98, 99], [4, 4, 4, 4]), 1, 1, period=100)
    assert (groups.centre()[0] + 0.5 + 50) % 100 == pytest.approx([50])
    assert groups.extent()[0].tolist() == [4]


def test_the_parts_of_a_large_echo_merge_and_small_echoes_as_near_do_not():
    image = np.ones((90, 120), np.float32)
    image[20:24, 10:30] = image[20:24, 36:44] = image[21, 48] = 100
    image[70, 80] = image[70, 86] = 100
    found = detections(opened(image, axes=("y", "x")))
    assert found.cells.tolist() == [113, 1, 1]
    assert (found.extent_x[0], found.extent_y[0]) == (39, 4)


@pytest.mark.parametrize(("distance", "count"), [(2.9, 2), (3.0, 1)])
def test_a_given_distance_is_in_metres(distance, count):
    profile = np.ones(100)
    profile[[40, 46]] = 100
    assert len(detections(opened(profile, range_step=0.5, merge_distance=distance))) == count


def test_an_infinite_cell_is_a_detection_at_its_place():
    image = blob((30, 50), (10, 20))
    image[10, 21] = np.inf
    found = only(detections(opened(image, axes=("y", "x"))))
    assert (found.x, found.y) == pytest.approx((21, 10))
