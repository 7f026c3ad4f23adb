"""Timing and reporting that all the benchmarks share."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock


class Row(NamedTuple):
    """One line of a benchmark's table. `met` is None where there is no goal."""

    work: str
    result: str
    goal: str = ""
    met: bool | None = None


def best_times(*calls: Callable[[], object], budget: float = 2.0) -> list[float]:
    """The shortest time (s) of each call after a warm-up. They take turns, so a busy moment hurts all alike."""
    for call in calls:
        call()
    best, rounds, end = [float("inf")] * len(calls), 0, time.perf_counter() + budget
    while rounds < 3 or time.perf_counter() < end:
        rounds += 1
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def duration(seconds: float) -> str:
    """A time to three figures, in the unit that suits it."""
    factor, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * factor:.3g} {unit}"


def race(work: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]], goal: float | None) -> Row:
    """Our speed as a multiple of the fastest peer's. The caller has checked that their outputs agree."""
    our_time, *peer_times = best_times(ours, *peers.values())
    peer_time, peer = min(zip(peer_times, peers, strict=True))
    ratio = peer_time / our_time
    result = f"{ratio:,.1f}× {peer} ({duration(our_time)} against {duration(peer_time)})"
    return Row(work, result) if goal is None else Row(work, result, f"{goal:g}×", ratio >= goal)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let echotrack use this many threads in the block."""
    with mock.patch.dict(os.environ, ECHOTRACK_THREADS=str(count)):
        yield
