"""Grouping by key: each block is reduced to partial rows, and Dask's shuffle brings equal keys together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import pandas as pd
import pyarrow as pa
from dask import delayed

from dredist.engine.cluster import client_for
from dredist.engine.execution import execute, key_prefix
from dredist.engine.passes import block_tasks, map_blocks
from dredist.tables.table import Block, Table

T = TypeVar("T")
BUCKET_ROWS = 500_000
"""A bucket is sized for the worst case, in which every row has a key of its own."""


def count_buckets(table: Table) -> int:
    return -(-table.rows // BUCKET_ROWS)


def group_blocks(
    table: Table,
    partial_rows: Callable[[Block], pa.Table],
    schema: pa.Schema,
    keys: Sequence[str],
    finish: Callable[[pa.Table, int], T],
    *,
    label: str,
) -> list[T]:
    """``finish(rows, bucket)`` for each bucket. All partial rows of a key are in one bucket, in any order."""
    buckets = count_buckets(table)
    if buckets == 1:
        return [finish(pa.concat_tables(map_blocks(table, _reduced, partial_rows, label=label)), 0)]
    import dask.dataframe as dd

    reduced = block_tasks(table, _reduced_frame, partial_rows, label)
    frame = dd.from_delayed(reduced, meta=_as_frame(schema.empty_table()), verify_meta=False)
    method = "disk" if client_for(table.rows) is None else "p2p"
    shuffled = frame.shuffle(list(keys), npartitions=buckets, ignore_index=True, shuffle_method=method)
    prefix = key_prefix("entities")
    finishing = delayed(partial(_finished, finish, schema), name=prefix)
    tasks = [finishing(rows, i, dask_key_name=(prefix, i)) for i, rows in enumerate(shuffled.to_delayed())]
    shares = [table.rows * (i + 1) // buckets - table.rows * i // buckets for i in range(buckets)]
    return list(execute(delayed(tasks), tasks, shares, label))


def _reduced(block: Block, partial_rows: Callable[[Block], pa.Table]) -> pa.Table:
    return partial_rows(block)


def _reduced_frame(block: Block, partial_rows: Callable[[Block], pa.Table]) -> pd.DataFrame:
    return _as_frame(partial_rows(block))


def _as_frame(rows: pa.Table) -> pd.DataFrame:
    return rows.to_pandas(types_mapper=pd.ArrowDtype)


def _finished(finish: Callable[[pa.Table, int], T], schema: pa.Schema, rows: pd.DataFrame, bucket: int) -> T:
    return finish(pa.Table.from_pandas(rows, schema, preserve_index=False), bucket)
