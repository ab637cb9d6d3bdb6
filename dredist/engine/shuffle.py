"""Bringing together, on the workers, what the blocks of several tables hold for the same keys."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from dask import delayed

from dredist.engine.execution import execute, key_prefix
from dredist.engine.passes import block_tasks
from dredist.tables.table import Block, Table

Context = TypeVar("Context")
Part = TypeVar("Part")
T = TypeVar("T")


def shuffle_blocks(
    tables: Sequence[tuple[Table, Context]],
    split: Callable[[Block, Context], Sequence[Part]],
    combine: Callable[[list[list[Part]]], T],
    partitions: int,
    *,
    label: str,
) -> list[T]:
    """``split`` cuts a block into a part for each partition. ``combine`` gets one partition's parts, by table."""
    sides = [block_tasks(table, split, context, label) for table, context in tables]
    take, join = delayed(operator.getitem, name=key_prefix("take")), delayed(combine, name=key_prefix("join"))
    joined = [join([[take(task, k) for task in side] for side in sides]) for k in range(partitions)]
    rows = [block.rows for table, _ in tables for block in table.blocks]
    return execute(joined, [task for side in sides for task in side], rows, label)
