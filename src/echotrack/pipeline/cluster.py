"""Where independent pieces of work run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from echotrack import threads
from echotrack.errors import InputError, needs_extra
from echotrack.threads import Spread


@contextmanager
def workers(scheduler: str | None) -> Iterator[Spread]:
    """A map that runs on the Dask scheduler at this address or, without one, on this machine's cores."""
    if scheduler is None:
        yield threads.stream
        return
    with needs_extra("cluster", "--scheduler"):
        from distributed import Client, KilledWorker
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        try:
            yield partial(_on_cluster, client)
        except (KilledWorker, CancelledError) as error:
            raise InputError(f"the cluster at {scheduler} lost the work: {error}") from error


def _on_cluster(client: Any, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    futures = client.map(work, list(items), pure=False)[::-1]
    while futures:  # Dropping each future frees its result on the cluster.
        yield futures.pop().result()
