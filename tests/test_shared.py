"""The small modules that every package uses."""

import threading

import numpy as np
import pytest

import echotrack as et
from echotrack import geometry, threads
from echotrack.errors import needs_extra


def test_every_public_name_exists():
    assert all(callable(getattr(et, name)) for name in et.__all__)


def test_azimuth_is_clockwise_from_north():
    np.testing.assert_allclose(geometry.to_xy(2, np.radians(30)), (1, np.sqrt(3)))
    np.testing.assert_allclose(geometry.to_polar(-1, 0), (1, -np.pi / 2))
    np.testing.assert_allclose(geometry.wrap(np.radians([350, -190, 10])), np.radians([-10, 170, 10]))


def test_a_missing_extra_gives_its_install_command():
    with pytest.raises(et.InputError, match=r"Flying needs no_such_wings.*\[geo\]"), needs_extra("geo", "Flying"):
        import no_such_wings  # noqa: F401


def test_work_on_the_pool_may_spread_work_of_its_own(monkeypatch):
    monkeypatch.setenv("ECHOTRACK_THREADS", "2")
    rows = threads.spread(lambda row: threads.spread(lambda column: row * column, range(3)), range(9))
    assert rows == [[0, row, 2 * row] for row in range(9)]
    assert list(threads.stream(lambda row: threads.spread(str, [row, 0]), range(9)))[8] == ["8", "0"]


def test_spread_work_runs_side_by_side(monkeypatch):
    monkeypatch.setenv("ECHOTRACK_THREADS", "3")
    meeting = threading.Barrier(3, timeout=60)
    assert sorted(threads.spread(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_a_stream_reads_only_a_little_ahead(monkeypatch):
    monkeypatch.setenv("ECHOTRACK_THREADS", "2")
    items = iter(range(1000))
    assert next(threads.stream(str, items)) == "0"
    assert next(items) < 10


def test_a_bad_thread_count_is_refused(monkeypatch):
    monkeypatch.setenv("ECHOTRACK_THREADS", "0")
    with pytest.raises(et.InputError, match="ECHOTRACK_THREADS"):
        threads.thread_count()


@pytest.mark.parametrize("bad", [0, 1, 7])
def test_an_error_in_spread_work_reaches_the_caller(monkeypatch, bad):
    monkeypatch.setenv("ECHOTRACK_THREADS", "3")
    with pytest.raises(ZeroDivisionError):
        threads.spread(lambda item: 1 / (item - bad), range(8))
