"""Passes over a table's blocks. A pass's function gets ``(block, context)`` on a worker."""

from __future__ import annotations

import operator
import pickle
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import cloudpickle
from dask import delayed
from dask.delayed import Delayed
from fsspec import AbstractFileSystem

from dredist._version import __version__
from dredist.engine.allocator import reusing_memory
from dredist.engine.cluster import client_for
from dredist.engine.collections import bind, collection_of
from dredist.engine.execution import execute, key_prefix
from dredist.engine.failures import patiently
from dredist.engine.health import count_threads, require_same_version, require_visible
from dredist.kernel.threads import single_threaded_blas
from dredist.tables.files import File
from dredist.tables.table import Block, Table

T = TypeVar("T")
Context = TypeVar("Context")
Item = TypeVar("Item")
MAX_TASKS = 8192
"""Beyond this many blocks, a task takes several. It is fixed, so that a cluster's size never changes a sum."""
_FAN_IN = 8
_MAX_SURVEY_TASKS = 1000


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
    tree = _tree(table, _Work(function, context, merge), label, table.blocks if blocks is None else blocks)
    return execute(tree.root, tree.leaves, tree.rows, label)


def reduce_together(
    tables: Sequence[tuple[Table, Context]],
    function: Callable[[Block, Context], T],
    *,
    label: str,
    merge: Callable[[T, T], T] = operator.add,
) -> list[T]:
    """``reduce_blocks`` of each table with its context, in one pass, so that small tables leave no core idle."""
    trees = [_tree(table, _Work(function, context, merge), label, table.blocks) for table, context in tables]
    leaves, rows = [leaf for tree in trees for leaf in tree.leaves], [n for tree in trees for n in tree.rows]
    return execute([tree.root for tree in trees], leaves, rows, label)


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
    is_copied = client is not None and len(groups) <= 2 * count_threads(client)
    leaves = level = _tasks(table, work, label, groups, is_copied=is_copied)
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
    prefix = key_prefix("survey")
    step = max(-(-len(items) // _MAX_SURVEY_TASKS), min(len(items) // 16, 32), 1)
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
) -> list[Delayed]:
    prefix, parcel = key_prefix(name), _Parcel(work, compress=False)
    shared = parcel if is_copied else delayed(parcel, name=key_prefix("model"), traverse=False)
    collection = collection_of(table)
    return [
        delayed(partial(_run_blocks, __version__, _Parcel(group, compress=not table.in_memory)), name=prefix)(
            shared,
            collection.partitions[group[0].index] if collection else None,
            dask_key_name=(prefix, group[0].index),
        )
        for group in groups
    ]


def _run_blocks(version: str, group: _Parcel, shared: _Parcel, partition: Any) -> Any:
    require_same_version(version)
    work = shared.open()
    blocks = [block if partition is None else bind(block, partition) for block in group.open()]
    with single_threaded_blas(), reusing_memory():
        return reduce(work.merge, (patiently(work.function, block, work.context) for block in blocks))


def _merge_all(merge: Callable[[T, T], T], *results: T) -> T:
    return reduce(merge, results)


def _as_list(function: Callable[[Block, Context], T], block: Block, context: Context) -> list[T]:
    return [function(block, context)]


def _map_some(version: str, parcel: _Parcel) -> list[Any]:
    require_same_version(version)
    function, items = parcel.open()
    return [patiently(function, item) for item in items]


def _flatten(*lists: list[T]) -> list[T]:
    return [item for items in lists for item in items]
