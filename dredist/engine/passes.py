"""Passes over a table's blocks. A pass's function gets ``(block, context)`` on a worker."""

from __future__ import annotations

import operator
import pickle
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import cloudpickle
from dask import delayed
from dask.delayed import Delayed

from dredist._version import __version__
from dredist.engine.allocator import reusing_memory
from dredist.engine.cluster import client_for
from dredist.engine.collections import bind
from dredist.engine.execution import execute, key_prefix
from dredist.engine.failures import patiently
from dredist.engine.health import count_threads, require_same_version, require_visible
from dredist.kernel.threads import single_threaded_blas
from dredist.tables.files import File
from dredist.tables.table import Block, Table

T = TypeVar("T")
MAX_TASKS = 8192
"""Beyond this many blocks, a task takes several. It is fixed, so that a cluster's size never changes a sum."""
_FAN_IN = 8
_MAX_SURVEY_TASKS = 1000


def block_tasks(
    table: Table,
    function: Callable[[Block, Any], Any],
    context: Any,
    name: str,
    blocks: Sequence[Block] | None = None,
) -> list[Delayed]:
    """A task for each block. ``context`` enters the graph once, so it outlives any worker."""
    groups = [[block] for block in (table.blocks if blocks is None else blocks)]
    return _tasks(table, _Work(function, context), name, groups)


def reduce_blocks(
    table: Table,
    function: Callable[[Block, Any], T],
    context: Any = None,
    *,
    label: str,
    merge: Callable[[T, T], T] = operator.add,
    blocks: Sequence[Block] | None = None,
) -> T:
    """Merge the blocks' results in a tree of fixed order, so that timing never changes the sum."""
    blocks = table.blocks if blocks is None else blocks
    step = blocks_per_task(table, len(blocks))
    groups = [blocks[i : i + step] for i in range(0, len(blocks), step)]
    rows = [sum(block.rows for block in group) for group in groups]
    # Unless they outnumber the threads twice over, Dask queues tasks that share an input where that input is.
    client = client_for(sum(rows))
    is_copied = client is not None and len(groups) <= 2 * count_threads(client)
    leaves = level = _tasks(table, _Work(function, context, merge), label, groups, is_copied=is_copied)
    while len(level) > 1:
        prefix = key_prefix("merge")
        combine = delayed(partial(_merge_all, merge), name=prefix)
        level = [
            combine(*level[i : i + _FAN_IN], dask_key_name=(prefix, i)) for i in range(0, len(level), _FAN_IN)
        ]
    return execute(level[0], leaves, rows, label)


def blocks_per_task(table: Table, blocks: int) -> int:
    """A Dask collection's partitions stay apart, or a task would hold several at once."""
    return 1 if table.partitions else max(1, -(-blocks // MAX_TASKS))


def map_blocks(
    table: Table, function: Callable[[Block, Any], T], context: Any = None, *, label: str
) -> list[T]:
    """Each block's result, in order. They all come to the client, so they must be small."""
    return reduce_blocks(table, partial(_as_list, function), context, label=label)


def map_items(function: Callable[[Any], Any], items: Sequence[Any], /) -> list[Any]:
    """The ``Mapper`` that file formats use to survey their files on the workers."""
    if not items:
        return []
    if isinstance(first := items[0], File) and (client := client_for(0)):
        require_visible(client, first.fs, first.path, first.size)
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
class _Work:
    function: Callable[[Block, Any], Any]
    context: Any
    merge: Callable[[Any, Any], Any] = operator.add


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
    table: Table, work: _Work, name: str, groups: Sequence[Sequence[Block]], *, is_copied: bool = False
) -> list[Delayed]:
    prefix, parcel = key_prefix(name), _Parcel(work, compress=False)
    shared = parcel if is_copied else delayed(parcel, name=key_prefix("model"), traverse=False)
    return [
        delayed(partial(_run_blocks, __version__, _Parcel(group, compress=not table.in_memory)), name=prefix)(
            shared,
            table.partitions[group[0].index] if table.partitions else None,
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


def _as_list(function: Callable[[Block, Any], T], block: Block, context: Any) -> list[T]:
    return [function(block, context)]


def _map_some(version: str, parcel: _Parcel) -> list[Any]:
    require_same_version(version)
    function, items = parcel.open()
    return [patiently(function, item) for item in items]


def _flatten(*lists: list[T]) -> list[T]:
    return [item for items in lists for item in items]
