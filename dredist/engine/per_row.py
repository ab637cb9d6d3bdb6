"""The pass that gives each row its results: gathered, left lazy, or written by the workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import DTypeLike

from dredist.engine.collections import frame_of
from dredist.engine.derived import derived_frame
from dredist.engine.passes import block_tasks, reduce_blocks
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW, stack
from dredist.errors import InputError
from dredist.store.partitions import Partitions
from dredist.tables.memory import to_arrow
from dredist.tables.names import as_names, find_name, require_name, unmasked
from dredist.tables.redaction import Redaction
from dredist.tables.schema import is_text, plain_type
from dredist.tables.table import Block, Run, Table
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.values import decoded
from dredist.types import Names, PerRow

Outputs = Mapping[str, np.ndarray]
LazyFrame: TypeAlias = Any
"""A Dask DataFrame, whose class only the engine may import."""


@dataclass(frozen=True, eq=False)
class RowMap:
    function: Callable[[pa.RecordBatch, int], Outputs]
    """From a batch, and its first row's position in the table, to an array for each output."""
    columns: Sequence[str]
    """What ``function`` reads."""
    outputs: Mapping[str, DTypeLike]
    """Each output's NumPy type."""
    keep: Sequence[str] = ()
    """Input columns to pass through; see ``kept_columns``."""
    tally: Callable[[Outputs, Run], Any] | None = None
    """From all that ``function`` returned, and the rows, to a small summary that supports ``+``."""
    tally_from: Callable[..., Any] | None = None
    """The inverse of the tally's ``to_arrays``. With it, partitions that have a receipt are not made again."""
    wanted: Callable[[Outputs], np.ndarray] | None = None
    """Which of a batch's rows to write, if not all."""


def kept_columns(table: Table, keep: Names | None, outputs: Sequence[str]) -> list[str]:
    """The user's ``keep``, checked."""
    names = [require_name(name, table.columns, table.name, "`keep`") for name in as_names(keep)]
    for name in names:
        if find_name(name, [*outputs, SOURCE_FILE, SOURCE_ROW]):
            raise InputError(
                f"Column {name!r} of {table.name} cannot be kept, as an output has that name. "
                "Rename the column, or leave it out of `keep`."
            )
    return list(dict.fromkeys(names))


def map_rows(
    table: Table, job: RowMap, partitions: Partitions | None = None, *, label: str = "Scoring"
) -> tuple[pd.DataFrame | LazyFrame, Any]:
    """``(frame, tally)``. The frame is pandas for a table in memory, else a lazy Dask DataFrame.

    Its index is the input's own if that has one, else the row's position. Lazy input with no tally and
    nowhere to write is not read at all.
    """
    if not (table.in_memory or job.tally or partitions):
        return lazy_frame(table, job, None), None
    frame, tally = run_rows(table, job, partitions, label=label)
    return frame if table.in_memory else lazy_frame(table, job, partitions), tally


def run_rows(
    table: Table, job: RowMap, partitions: Partitions | None, *, label: str = "Scoring"
) -> tuple[pd.DataFrame | None, Any]:
    """The pass itself: ``(frame, tally)``, with None for the frame unless the table is in memory."""
    context = (job, partitions, table.in_memory)
    tally, gathered = reduce_blocks(table, _map_block, context, label=label, merge=_merge)
    if not table.in_memory:
        return None, tally
    frame = exact_frame(stack(gathered))
    if table.index is not None:
        is_filtered = table.blocks[0].condition is not None
        frame.index = table.index[frame[SOURCE_ROW].to_numpy()] if is_filtered else table.index
    return frame[[*job.outputs, *job.keep]], tally


def exact_frame(table: pa.Table) -> pd.DataFrame:
    """Integers with nulls become nullable, where Arrow would make floats of them and round identifiers."""
    frame = table.to_pandas(integer_object_nulls=True)
    for field, column in zip(table.schema, table.columns, strict=True):
        if pa.types.is_integer(field.type) and column.null_count:
            sign = "U" if pa.types.is_unsigned_integer(field.type) else ""
            frame[field.name] = frame[field.name].astype(f"{sign}Int{field.type.bit_width}")
    return frame


def map_to_values(
    table: Table, function: Callable[[pa.RecordBatch], np.ndarray], columns: Sequence[str], name: str
) -> PerRow:
    """One float for each row: a Series for a pandas or lazy table, and an array for any other."""
    job = RowMap(partial(_single_output, function, name), columns, {name: np.float64})
    return as_values(table, map_rows(table, job)[0][name])


def as_values(table: Table, column: PerRow) -> PerRow:
    """One column of ``map_rows``' frame, in the kind of container that the input had."""
    if table.in_memory:
        return column.to_numpy(copy=True) if table.index is None else column
    if table.nameless and frame_of(table) is None:
        return column.to_dask_array(lengths=[block.rows for block in table.blocks])
    return column


def _single_output(
    function: Callable[[pa.RecordBatch], np.ndarray], name: str, data: pa.RecordBatch, _: int
) -> Outputs:
    return {name: function(data)}


def _results(block: Block, job: RowMap) -> Iterator[tuple[Run, Outputs]]:
    for run in block.runs(list(dict.fromkeys([*job.columns, *map(unmasked, job.keep)]))):
        outputs = job.function(run.data, run.offset)
        typed = {name: np.asarray(outputs[name], dtype) for name, dtype in job.outputs.items()}
        yield run, {**outputs, **typed}


def _as_arrow(run: Run, outputs: Outputs, job: RowMap) -> pa.Table:
    kept = {name: decoded(run.data.column(unmasked(name))) for name in job.keep}
    own = {name: outputs[name] for name in job.outputs}
    table = pa.table({**own, **kept, SOURCE_FILE: run.sources(), SOURCE_ROW: run.positions()})
    # Parquet spends a fifth of its writing on marking values as present, unless they must be.
    fields = [field.with_nullable(field.name in job.keep) for field in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields))


def _map_block(block: Block, context: tuple[RowMap, Partitions | None, bool]) -> tuple[Any, list[pa.Table]]:
    job, partitions, gather = context
    total: Any = None
    gathered = []

    def tables() -> Iterator[pa.Table]:
        nonlocal total
        for run, outputs in _results(block, job):
            total = _add(total, job.tally(outputs, run)) if job.tally else None
            if gather or partitions:
                table = _as_arrow(run, outputs, job)
                if gather:
                    gathered.append(table.drop_columns(SOURCE_FILE))
                yield table.filter(job.wanted(outputs)) if job.wanted else table

    if not (partitions and block.rows):
        for _ in tables():
            pass
    elif gather or not (partitions.receipts and job.tally_from):
        partitions.write(block.index, tables())
    elif receipt := partitions.read_receipt(block.index):
        total = job.tally_from(**receipt)
    else:
        partitions.write(block.index, tables())
        partitions.write_receipt(block.index, total.to_arrays())
    return total, gathered


def _add(first: Any, second: Any) -> Any:
    if first is None:
        return second
    return first if second is None else first + second


def _merge(
    first: tuple[Any, list[pa.Table]], second: tuple[Any, list[pa.Table]]
) -> tuple[Any, list[pa.Table]]:
    return _add(first[0], second[0]), first[1] + second[1]


def lazy_frame(table: Table, job: RowMap, written: Partitions | None) -> LazyFrame:
    """Every row's results as a Dask DataFrame, which reads the ``written`` ones or else computes them."""
    import dask.dataframe as dd

    from dredist.engine.by_position import by_position

    outputs = [pa.field(name, pa.from_numpy_dtype(dtype)) for name, dtype in job.outputs.items()]
    meta = _to_pandas(pa.schema(outputs + [table.given_field(name) for name in job.keep]).empty_table())
    divisions: Any = None
    if (frame := frame_of(table)) is not None:
        # Partition by partition with the user's own frame, so that the two join without a shuffle.
        meta.index = pd.Index([], dtype=frame.index.dtype, name=frame.index.name)
        divisions = frame.divisions
        # Categories stay plain values, as Dask may not know them all.
        own = {name: kind for name, kind in frame.dtypes.items() if not isinstance(kind, pd.CategoricalDtype)}
        declared = to_arrow(
            pd.DataFrame({k: pd.Series(dtype=own[k]) for k in job.keep if k in own}), table.name
        )
        same = [f.name for f in declared.schema if plain_type(f.type) == table.given_field(f.name).type]
        meta = meta.astype({name: own[name] for name in same})
        written = None
        if not frame.known_divisions:
            return derived_frame(table, _block_frame, (replace(job, tally=None), None, meta), meta)
    elif all(block.rows for block in table.blocks):
        divisions = [*(block.offset for block in table.blocks), table.rows - 1]
    tasks = block_tasks(table, _block_frame, (replace(job, tally=None), written, meta), "scores")
    results = dd.from_delayed(
        tasks, meta=meta, divisions=divisions, verify_meta=False, prefix="dredist-scores"
    )
    return by_position(results, table.rows) if frame is None else results


def table_frame(table: Table) -> LazyFrame:
    """The table's own rows, unmasked, with a partition for each block."""
    import dask.dataframe as dd

    # Templates are ours, and must be those that findings name.
    own = frozenset(table.columns) - ({FORM_COLUMN} if table.templates else set())
    table = table.redacted(Redaction(spared=own))
    meta = _as_read(table.schema.empty_table())
    tasks = block_tasks(table, _rows_frame, meta, "read")
    is_indexed = all(block.rows for block in table.blocks)
    divisions = (*(block.offset for block in table.blocks), table.rows - 1) if is_indexed else None
    return dd.from_delayed(tasks, meta=meta, divisions=divisions, verify_meta=False, prefix="dredist-read")


def _rows_frame(block: Block, meta: pd.DataFrame) -> pd.DataFrame:
    names = block.schema.names
    tables = [pa.table(list(map(decoded, run.data.columns)), names=names) for run in block.runs(names)]
    frame = _as_read(stack(tables)) if tables else meta
    return frame.set_axis(pd.RangeIndex(block.offset, block.offset + block.rows))


def _as_read(table: pa.Table) -> pd.DataFrame:
    """Lists, bytes and the like keep their Arrow types, as Dask would turn Python objects into text."""

    def dtype(kind: pa.DataType) -> pd.ArrowDtype | None:
        is_native = is_text(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
        return None if is_native or pa.types.is_null(kind) else pd.ArrowDtype(kind)

    return table.to_pandas(types_mapper=dtype, use_threads=False)


def _block_frame(block: Block, context: tuple[RowMap, Partitions | None, pd.DataFrame]) -> pd.DataFrame:
    job, written, meta = context
    if block.rows == 0:
        return meta
    if written:
        rows = written.read(block.index, [*meta.columns, SOURCE_ROW])
    else:
        rows = stack([_as_arrow(run, outputs, job) for run, outputs in _results(block, job)])
    frame, piece = _to_pandas(rows.select(list(meta.columns))), block.parts[0].piece
    labels = getattr(piece, "index", None)
    if labels is None:
        return frame.set_axis(pd.RangeIndex(block.offset, block.offset + block.rows))
    # NumPy's integers and truth values cannot hold the gaps of a partition that belies its frame's types.
    kinds = {
        k: v
        for k, v in meta.dtypes.items()
        if not (v.kind in "iub" and frame[k].hasnans and isinstance(v, np.dtype))
    }
    return frame.set_axis(labels[rows[SOURCE_ROW].to_numpy() - piece.start]).astype(kinds)


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """Integers and booleans become nullable, so that every partition has one type and no identifier is rounded."""

    def nullable(kind: pa.DataType) -> Any:
        return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None

    return table.to_pandas(types_mapper=nullable, use_threads=False)
