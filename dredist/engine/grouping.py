"""Grouping by key: each block is reduced to partial rows, and a shuffle brings equal keys together."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from dask import delayed

from dredist.engine.cluster import client_for
from dredist.engine.execution import execute, key_prefix
from dredist.engine.passes import block_tasks, map_blocks
from dredist.tables.table import Block, Table
from dredist.types import Integers

T = TypeVar("T")
_Reducer = Callable[[Block], pa.Table]
_BUCKET = "bucket"
BUCKET_ROWS = 250_000
"""A bucket is sized for the worst case, in which every row has a key of its own."""


def count_buckets(table: Table) -> int:
    return -(-table.rows // BUCKET_ROWS)


def group_blocks(
    table: Table,
    partial_rows: _Reducer,
    schema: pa.Schema,
    keys: Sequence[str],
    finish: Callable[[pa.Table, int], T],
    *,
    label: str,
) -> list[T]:
    """``finish(rows, bucket)`` for each bucket. All partial rows of a key are in one bucket, in any order."""
    buckets, prefix = count_buckets(table), key_prefix("groups")
    if buckets == 1:
        return [finish(pa.concat_tables(map_blocks(table, _reduced, partial_rows, label=label)), 0)]
    with tempfile.TemporaryDirectory(prefix="dredist-") as folder:
        if client_for(table.rows) is None:
            # Dask's shuffle for threads holds 2 GB before it writes any.
            paths = map_blocks(table, _written, (partial_rows, keys, buckets, folder), label=label)
            parts = [delayed(_read)(paths, bucket) for bucket in range(buckets)]
        else:
            import dask.dataframe as dd

            reduced = block_tasks(table, _as_frame, (partial_rows, keys, buckets), label)
            meta = _with_buckets(schema.empty_table(), keys, buckets)
            shuffled = dd.from_delayed(reduced, meta=meta, verify_meta=False).set_index(
                _BUCKET, divisions=list(range(buckets + 1)), shuffle_method="p2p"
            )
            parts = [delayed(_from_frame)(rows, schema) for rows in shuffled.to_delayed()]
        finishing = delayed(finish, name=prefix)
        tasks = [finishing(rows, i, dask_key_name=(prefix, i)) for i, rows in enumerate(parts)]
        shares = [table.rows * (i + 1) // buckets - table.rows * i // buckets for i in range(buckets)]
        return list(execute(delayed(tasks), tasks, shares, label))


def _reduced(block: Block, partial_rows: _Reducer) -> pa.Table:
    return partial_rows(block)


def _buckets_of(rows: pa.Table, keys: Sequence[str], buckets: int) -> Integers:
    hashes = pd.util.hash_pandas_object(rows.select(keys).to_pandas(), index=False).to_numpy()
    return (hashes % np.uint64(buckets)).astype(np.int64)


def _written(block: Block, context: tuple[_Reducer, Sequence[str], int, str]) -> str:
    """The path of an Arrow file with a batch for each bucket."""
    partial_rows, keys, buckets, folder = context
    rows, path = partial_rows(block).combine_chunks(), f"{folder}/{block.index}"
    own = _buckets_of(rows, keys, buckets)
    with pa.ipc.new_file(path, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as file:
        for chosen in np.split(
            np.argsort(own, kind="stable"), np.bincount(own, minlength=buckets).cumsum()[:-1]
        ):
            file.write(
                pa.record_batch([each.take(chosen).combine_chunks() for each in rows.columns], rows.schema)
            )
    return path


def _read(paths: Sequence[str], bucket: int) -> pa.Table:
    return pa.Table.from_batches(pa.ipc.open_file(path).get_batch(bucket) for path in paths)


def _as_frame(block: Block, context: tuple[_Reducer, Sequence[str], int]) -> pd.DataFrame:
    partial_rows, keys, buckets = context
    return _with_buckets(partial_rows(block), keys, buckets)


def _with_buckets(rows: pa.Table, keys: Sequence[str], buckets: int) -> pd.DataFrame:
    return rows.to_pandas(types_mapper=pd.ArrowDtype).assign(**{_BUCKET: _buckets_of(rows, keys, buckets)})


def _from_frame(rows: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pandas(rows, schema, preserve_index=False)
