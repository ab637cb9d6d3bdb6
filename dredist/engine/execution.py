"""The one place where a graph is computed."""

from __future__ import annotations

import threading
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import dask
from dask import delayed, threaded
from dask.delayed import Delayed
from dask.system import CPU_COUNT

from dredist.engine.cluster import client_for
from dredist.engine.failures import ClusterError, obey
from dredist.engine.health import Watch, lost_scheduler, talking_to
from dredist.engine.progress import track

if TYPE_CHECKING:
    from distributed import Client, Future

Advance = Callable[[int], None]
_MAX_TICKS = 100
_SECONDS_BETWEEN_POLLS, _SECONDS_BETWEEN_LOOKS = 0.2, 2.0


def execute(
    tasks: Delayed | list[Delayed], leaves: Sequence[Delayed], rows: Sequence[int], label: str
) -> Any:
    """Compute the tasks. Progress counts the ``rows`` of each of their ``leaves`` as they finish."""
    root = delayed(tasks)
    client = client_for(sum(rows))
    with track(label, sum(rows)) as advance:
        if client is None:
            return _on_threads(root, leaves, rows, advance)
        with talking_to(client):
            return _on_cluster(client, root, leaves, rows, advance)


def key_prefix(name: str) -> str:
    """The dashboard groups tasks by the words before the token.

    The token is fresh: a cluster must never answer with what it read before a file changed.
    """
    return "-".join(["dredist", *filter(str.isalpha, name.lower().split()), uuid.uuid4().hex])


def _on_threads(root: Delayed, leaves: Sequence[Delayed], rows: Sequence[int], advance: Advance) -> Any:
    rows_by_key = {leaf.key: count for leaf, count in zip(leaves, rows, strict=True)}

    def after_task(key: Any, *_: Any) -> None:
        advance(rows_by_key.get(key, 0))

    # A pool of its own, so that no task is still writing once a failed pass has returned.
    stop, threads = threading.Event(), dask.config.get("num_workers", None) or CPU_COUNT
    with ThreadPoolExecutor(threads, "dredist", initializer=obey, initargs=(stop,)) as pool:
        try:
            callbacks = [(None, None, None, after_task, None)]
            # `compute` would import dask.distributed, which takes a tenth of a small job's time.
            return threaded.get(root.dask, root.key, pool=pool, callbacks=callbacks)
        finally:
            stop.set()


def _on_cluster(
    client: Client, root: Delayed, leaves: Sequence[Delayed], rows: Sequence[int], advance: Advance
) -> Any:
    watch = Watch(client)
    # A future on a leaf would pin its result in memory, so a tiny task watches a spread of them instead.
    stride, prefix = -(-len(leaves) // _MAX_TICKS), key_prefix("progress")
    starts = range(0, len(leaves) - 1, stride)
    ticks = [delayed(_nothing, name=prefix)(leaves[i], dask_key_name=(prefix, i)) for i in starts]
    with warnings.catch_warnings():
        # A table in memory can reach the workers no other way.
        warnings.filterwarnings("ignore", "Sending large graph")
        answer, *futures = client.compute([root, *ticks], optimize_graph=False)
    pending = {future: sum(rows[i : i + stride]) for future, i in zip(futures, starts, strict=True)}
    try:
        done = _wait(answer, pending, watch, advance)
        result = _result(answer)
        advance(sum(rows) - done)
        return result
    finally:
        # The scheduler drops the tasks that nobody waits for, and no others.
        for future in (answer, *pending):
            future.release()


def _wait(answer: Future, pending: dict[Future, int], watch: Watch, advance: Advance) -> int:
    """Returns the rows that were reported as done."""
    done, looked = 0, time.monotonic()
    while not answer.done():
        if watch.client.status != "running":
            raise lost_scheduler()
        with suppress(TimeoutError):
            answer.exception(timeout=_SECONDS_BETWEEN_POLLS)
        for tick in [tick for tick in pending if tick.status == "finished"]:
            done += pending[tick]
            advance(pending.pop(tick))
            # Or its block would be read again if its worker left.
            tick.release()
        if not answer.done() and time.monotonic() - looked > _SECONDS_BETWEEN_LOOKS:
            watch.look()
            looked = time.monotonic()
    return done


def _result(answer: Future) -> Any:
    from distributed import KilledWorker

    try:
        return answer.result()
    except KilledWorker as error:
        raise ClusterError(
            "Several workers in turn died on the same task, most likely for lack of memory. "
            "`dredist inspect` shows what a task needs; give each thread that much and run the job again."
        ) from error


def _nothing(_: Any) -> None:
    return None
