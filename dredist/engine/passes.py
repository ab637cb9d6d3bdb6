"""Passes over a table's blocks. A pass's function gets ``(block, context)`` on a worker."""

from __future__ import annotations

import operator
import pickle
import sys
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Generic, TypeVar, cast

import cloudpickle
import dask
from dask import delayed
from dask.delayed import Delayed
from fsspec import AbstractFileSystem

from dredist._version import __version__
from dredist.engine.allocator import reusing_memory
from dredist.engine.cluster import client_for
from dredist.engine.collections import NotKept, bind, collection_of, name_worker
from dredist.engine.execution import execute, key_prefix
from dredist.engine.failures import patiently
from dredist.engine.health import require_same_version, require_visible, threads_by_worker
from dredist.kernel.threads import single_threaded_blas
from dredist.tables.files import File
from dredist.tables.formats.text.span import Span
from dredist.tables.table import Block, Table

T = TypeVar("T")
Context = TypeVar("Context")
Item = TypeVar("Item")
MAX_TASKS = 8192
"""Beyond this many blocks, a task takes several. It is fixed, so that a cluster's size never changes a sum."""
_FAN_IN = 8
_MAX_SURVEY_TASKS = 1000


@dataclass(frozen=True)
class AtOnce(Generic[T]):
    """A ``merge`` that is quicker on several results together than on two at a time."""

    total: Callable[[Sequence[T]], T]

    def __call__(self, first: T, second: T) -> T:
        return self.total([first, second])


def block_tasks(
    table: Table, function: Callable[[Block, Context], object], context: Context, name: str
) -> list[Delayed]:
    """A task for each block, for the engine's own use. ``context`` enters the graph once."""
    return _tasks(table, _Work(function, context), name, [[block] for block in table.blocks])


def reduce_blocks(
    table: Table,
    function: Callable[[Block, Context], T],
    context: Context,
    *,
    label: str,
    merge: Callable[[T, T], T] = operator.add,
    blocks: Sequence[Block] | None = None,
    reads_rows: bool = True,
) -> T:
    """Merge the blocks' results in a tree of fixed order, so that timing never changes the sum.

    ``function`` may run more than once for a block. ``merge`` gets earlier rows on the left, and must not
    change its arguments. With ``reads_rows=False``, a Dask collection's partitions are not computed.
    """
    table = table if reads_rows else replace(table, collection=None)
    return _reduce(
        [(table, _Work(function, context, merge), table.blocks if blocks is None else blocks)], label
    )[0]


def reduce_together(
    tables: Sequence[tuple[Table, Context]],
    function: Callable[[Block, Context], T],
    *,
    label: str,
    merge: Callable[[T, T], T] = operator.add,
) -> list[T]:
    """``reduce_blocks`` of each table with its context, in one pass, so that small tables leave no core idle."""
    return _reduce(
        [(table, _Work(function, context, merge), table.blocks) for table, context in tables], label
    )


def _reduce(jobs: Sequence[tuple[Table, _Work[Context, T], Sequence[Block]]], label: str) -> list[T]:
    trees = [_tree(table, work, label, blocks) for table, work, blocks in jobs]
    leaves, rows = [leaf for tree in trees for leaf in tree.leaves], [n for tree in trees for n in tree.rows]
    try:
        return execute([tree.root for tree in trees], leaves, rows, label)
    except NotKept:
        for collection in filter(None, (collection_of(table) for table, _, _ in jobs)):
            collection.forget()
        return _reduce(jobs, label)


@dataclass(frozen=True, eq=False)
class _Tree:
    root: Delayed
    leaves: list[Delayed]
    rows: list[int]
    """Of each leaf."""


def _tree(table: Table, work: _Work[Context, T], label: str, blocks: Sequence[Block]) -> _Tree:
    step = blocks_per_task(table, len(blocks))
    groups = [blocks[i : i + step] for i in range(0, len(blocks), step)]
    rows = [sum(block.rows for block in group) for group in groups]
    # Unless they outnumber the threads twice over, Dask queues tasks that share an input where that input is.
    client = client_for(sum(rows))
    threads = threads_by_worker(client) if client else {}
    is_copied = len(groups) <= 2 * sum(threads.values())
    leaves = level = _tasks(table, work, label, groups, is_copied=is_copied, uses_spill=True, workers=threads)
    while len(level) > 1:
        prefix = key_prefix("merge")
        combine = delayed(partial(_merge_all, work.merge), name=prefix)
        level = [
            combine(*level[i : i + _FAN_IN], dask_key_name=(prefix, i)) for i in range(0, len(level), _FAN_IN)
        ]
    return _Tree(level[0], leaves, rows)


def require_shared(fs: AbstractFileSystem, path: str, size: int | None = None) -> None:
    """If a cluster is in use, every worker must find this file, and with this size if one is given."""
    if client := client_for(0):
        require_visible(client, fs, path, size)


def blocks_per_task(table: Table, blocks: int) -> int:
    """A Dask collection's partitions stay apart, or a task would hold several at once."""
    return 1 if table.collection else max(1, -(-blocks // MAX_TASKS))


def map_blocks(
    table: Table, function: Callable[[Block, Context], T], context: Context, *, label: str
) -> list[T]:
    """Each block's result, in order. They all come to the client, so they must be small."""
    return reduce_blocks(table, partial(_as_list, function), context, label=label)


def map_items(function: Callable[[Item], T], items: Sequence[Item], /) -> list[T]:
    """The ``Mapper`` that file formats use to survey their files on the workers."""
    if not items:
        return []
    if isinstance(first := items[0], File):
        require_shared(first.fs, first.path, first.size)
    elif isinstance(first, list) and isinstance(first[0], Span):
        # Parsing is a job's longest pass, so the cluster that the others will need starts before it.
        client_for(sum(span.likely_rows for spans in cast("Sequence[list[Span]]", items) for span in spans))
    prefix = key_prefix("survey")
    step = max(
        -(-len(items) // _MAX_SURVEY_TASKS), min(len(items) // 16, 32) if isinstance(first, File) else 1, 1
    )
    leaves = [
        delayed(partial(_map_some, __version__, _Parcel((function, items[i : i + step]))), name=prefix)(
            dask_key_name=(prefix, i)
        )
        for i in range(0, len(items), step)
    ]
    root = delayed(_flatten, name=prefix)(*leaves, dask_key_name=key_prefix("merge"))
    return execute(root, leaves, [0] * len(leaves), "Surveying")


@dataclass(frozen=True, eq=False)
class _Work(Generic[Context, T]):
    function: Callable[[Block, Context], T]
    context: Context
    merge: Callable[[T, T], T] = operator.add


class _Parcel:
    """Hides a value from Dask's search for tasks, and from the scheduler, which holds it as a few bytes."""

    def __init__(self, value: Any, packed: bytes | None = None, *, compress: bool = True) -> None:
        self._value, self._packed, self._compress = value, packed, compress

    def open(self) -> Any:
        return self._value if self._packed is None else pickle.loads(zlib.decompress(self._packed))

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._compress:
            return partial(_Parcel, compress=False), (self._value,)
        return _Parcel, (None, self._packed or zlib.compress(cloudpickle.dumps(self._value), 1))


def _tasks(
    table: Table,
    work: _Work[Context, T],
    name: str,
    groups: Sequence[Sequence[Block]],
    *,
    is_copied: bool = False,
    uses_spill: bool = False,
    workers: Collection[str] = (),
) -> list[Delayed]:
    """Tasks that may be computed much later take a collection's partitions from its source, not from the spill."""
    prefix, parcel = key_prefix(name), _Parcel(work, compress=False)
    shared = parcel if is_copied else delayed(parcel, name=key_prefix("model"), traverse=False)
    collection, is_apart, tasks = collection_of(table), not _share_spills(workers), []
    for group in groups:
        index = group[0].index
        partition: Any = None
        receipt = getattr(group[0].parts[0].piece, "receipt", None)
        if collection:
            kept = collection.kept.get(index) if uses_spill else None
            partition, receipt = (kept, kept.receipt) if kept else (collection.partitions[index], None)
        run = delayed(
            partial(_run_blocks, __version__, _Parcel(group, compress=not table.in_memory)), name=prefix
        )
        with _preferring(receipt.worker if receipt and is_apart and receipt.worker in workers else None):
            tasks.append(run(shared, partition, dask_key_name=(prefix, index)))
    return tasks


def _share_spills(workers: Collection[str]) -> bool:
    return sys.platform == "linux" and len({address.rpartition(":")[0] for address in workers}) < 2


def _preferring(worker: str | None) -> AbstractContextManager[object]:
    """Another worker takes the task only if that one is gone, or if it would otherwise stand idle."""
    return dask.annotate(workers=[worker], allow_other_workers=True) if worker else nullcontext()


def _run_blocks(version: str, group: _Parcel, shared: _Parcel, partition: Any) -> Any:
    require_same_version(version)
    work = shared.open()
    blocks = [block if partition is None else bind(block, partition) for block in group.open()]
    with single_threaded_blas(), reusing_memory():
        return reduce(work.merge, (patiently(work.function, block, work.context) for block in blocks))


def _merge_all(merge: Callable[[T, T], T], *results: T) -> T:
    return merge.total(results) if isinstance(merge, AtOnce) else reduce(merge, results)


def _as_list(function: Callable[[Block, Context], T], block: Block, context: Context) -> list[T]:
    return [function(block, context)]


def _map_some(version: str, parcel: _Parcel) -> list[Any]:
    require_same_version(version)
    function, items = parcel.open()
    name_worker()
    with reusing_memory():
        return [patiently(function, item) for item in items]


def _flatten(*lists: list[T]) -> list[T]:
    return [item for items in lists for item in items]
