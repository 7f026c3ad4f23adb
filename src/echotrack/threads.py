"""The one pool of threads that all of echotrack shares."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from echotrack.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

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
    """All the results of `stream`. A single item is done on the spot, which costs less than a hand-over."""
    items = list(items)
    return [work(items[0])] if len(items) == 1 else list(stream(work, items))
