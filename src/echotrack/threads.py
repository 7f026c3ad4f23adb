"""The one pool of threads that all of echotrack shares."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from echotrack.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like `map`: it applies work to items and gives the results in order."""

_this_thread = threading.local()


def thread_count() -> int:
    """The value of ECHOTRACK_THREADS, or else the number of cores that this process may use."""
    asked = os.environ.get("ECHOTRACK_THREADS")
    if not asked:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not asked.isdecimal() or int(asked) < 1:
        raise InputError(f"ECHOTRACK_THREADS must be a whole number of 1 or more, not {asked!r}")
    return int(asked)


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(size, "echotrack", initializer=lambda: setattr(_this_thread, "pooled", True))


def stream(work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """Like `map`, on the pool: results come in order, and only a few are held at a time."""
    size = thread_count()
    # Work that is already on the pool must not wait for the pool.
    if size == 1 or hasattr(_this_thread, "pooled"):
        yield from map(work, items)
        return
    pool = _pool(os.getpid(), size)
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def spread(work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Like `list(map(...))`. The caller works too, and each thread takes the next item itself: no hand-overs."""
    numbered = list(enumerate(items))
    waiting = iter(numbered)
    results: list[Any] = [None] * len(numbered)

    def drain() -> None:
        try:
            for index, item in waiting:
                results[index] = work(item)
        finally:
            deque(waiting, maxlen=0)  # After an error, the other threads find nothing left.

    size = 1 if len(numbered) < 2 or hasattr(_this_thread, "pooled") else thread_count()
    helpers = [_pool(os.getpid(), size).submit(drain) for _ in range(min(size, len(numbered)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        if started:
            wait(started)
    for helper in started:
        helper.result()
    return results
