"""The pass that sums a table's rows into sketches, on a given basis."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.engine.passes import reduce_blocks, reduce_together
from dredist.errors import InputError
from dredist.sketches.basis import SketchBasis
from dredist.sketches.sketch import Sketch
from dredist.sketches.sketching import ReadBatch
from dredist.tables.names import find_name, fold, require_name
from dredist.tables.table import Block, Table
from dredist.tables.values import as_instants, decoded, is_missing

MAX_GROUPS = 5000
_FEW_BLOCKS = 8
Keys = Callable[[pa.RecordBatch], pa.Array]
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
_Groups: TypeAlias = "dict[Any, Summed[Any]]"


class Tally(Protocol[T_co]):
    """Further sums to take from the same read. It travels to the workers, and its results add with ``+``."""

    @property
    def columns(self) -> Sequence[str]:
        """What it reads. A column that the table lacks arrives as nulls."""

    def __call__(self, data: pa.RecordBatch, positions: np.ndarray, /) -> T_co:
        """Sum at least one row. ``positions`` says where each stands in the whole table."""


@dataclass(frozen=True, eq=False)
class Summed(Generic[T]):
    """The sketch of some rows, and the tally of the same rows."""

    sketch: Sketch
    tally: T

    def __add__(self, other: Summed[T]) -> Summed[T]:
        tally = self.tally if other.tally is None else self.tally + other.tally  # type: ignore[operator]
        return Summed(self.sketch + other.sketch, tally)


def sketch_table(table: Table, basis: SketchBasis) -> Sketch:
    """One pass. A table with no rows gives an empty sketch."""
    return _sketch_all(table, _Job(basis))[None].sketch if table.rows else Sketch.empty(basis)


def sketch_groups(
    table: Table,
    basis: SketchBasis,
    by: str | Keys,
    *,
    every: pd.Timedelta | None = None,
    reads: Sequence[str] = (),
) -> dict[Any, Sketch]:
    """A sketch for each group, in one pass and in the order of the keys. Rows with no key are under None.

    ``by`` is a column, or a function from a batch of the columns in ``reads`` to an array of keys. With
    ``every``, the column holds times, and the keys are the starts of periods of that length since 1970, in UTC.
    """
    job = _job_by(table, basis, by, every) if isinstance(by, str) else _Job(basis, by, reads)
    return {key: group.sketch for key, group in _sketch_all(table, job).items()}


def sketch_and_tally(
    table: Table, basis: SketchBasis, tally: Tally[T], by: Keys | None = None, *, reads: Sequence[str] = ()
) -> dict[Any, Summed[T]]:
    """Each group's sketch and tally, in one pass. Without ``by`` the one key is None; with no rows there is none."""
    return _sketch_all(table, _Job(basis, by, reads, tally))


def sketch_together(tables: Sequence[Table], basis: SketchBasis, by: str | None) -> list[dict[Any, Sketch]]:
    """Each table's groups, or its one sketch under None. No table may be empty.

    A table of a few blocks would leave cores idle, so such tables share one pass.
    """
    jobs = [(table, _Job(basis) if by is None else _job_by(table, basis, by)) for table in tables]
    if len(tables) < 2 or any(len(table.blocks) > _FEW_BLOCKS for table in tables):
        found = [_sketch_all(table, job) for table, job in jobs]
    else:
        sides = reduce_together(jobs, _sketch_block, label="Sketching", merge=_merge)
        found = [_finished(side, *job) for side, job in zip(sides, jobs, strict=True)]
    return [{key: group.sketch for key, group in side.items()} for side in found]


def _job_by(table: Table, basis: SketchBasis, by: str, every: pd.Timedelta | None = None) -> _Job:
    column = require_name(by, table.columns, table.name, "`by`")
    return _Job(basis, partial(_keys, column, every), [column])


def _keys(column: str, every: pd.Timedelta | None, data: pa.RecordBatch) -> pa.Array:
    if every is None:
        if pa.types.is_nested(data.column(column).type):
            raise InputError(f"Column {column!r} holds lists, so it cannot define groups. Choose another.")
        return data.column(column)
    instants, step = as_instants(data.column(column)), every // pd.Timedelta(microseconds=1)
    starts = instants.cast(pa.int64()).fill_null(0).to_numpy() // step * step
    return pa.array(starts, mask=is_missing(instants)).cast(pa.timestamp("us", "UTC"))


@dataclass(frozen=True)
class _Job:
    basis: SketchBasis
    keys: Keys | None = None
    reads: Sequence[str] = ()
    """The columns that ``keys`` needs."""
    tally: Tally[Any] | None = None


def _sketch_all(table: Table, job: _Job) -> _Groups:
    if table.rows == 0:
        return {}
    return _finished(reduce_blocks(table, _sketch_block, job, label="Sketching", merge=_merge), table, job)


def _finished(groups: _Groups, table: Table, job: _Job) -> _Groups:
    present = _present(table, job)
    for sketch in (group.sketch for group in groups.values()):
        # Each worker sends back a copy of the basis: keep one.
        sketch.basis, sketch.present = job.basis, dict.fromkeys(present, sketch.rows)
    return {key: groups[key] for key in sorted(groups, key=lambda key: (key is None, key))}


def _present(table: Table, job: _Job) -> list[str]:
    """The table's columns whose coming or going counts, in the basis's spelling."""
    basis = job.basis
    known = dict.fromkeys([*basis.names, *basis.left_out])
    quiet = {fold(name) for name in (*(basis.ignored or ()), *table.partition_columns, *table.row_labels)}
    names = [find_name(name, known) or name for name in table.columns]
    watched = set(basis.names)
    return [
        name for name in names if name in watched or (basis.ignored is not None and fold(name) not in quiet)
    ]


def _sketch_block(block: Block, job: _Job) -> _Groups:
    groups: _Groups = {}
    step = job.basis.encoder.slice_rows
    tallied = job.tally.columns if job.tally else ()
    for run in block.runs(list(dict.fromkeys([*job.basis.names, *job.reads, *tallied]))):
        for start in range(0, len(run.data), step):
            data = run.data.slice(start, step)
            read = ReadBatch.of(job.basis, data, run.offset + start)
            members = _members(job.keys(data)) if job.keys else [(None, slice(None))]
            count = partial(_tally, job.tally, data, run.offset + start)
            groups = _merge(groups, {key: Summed(read.sketch(rows), count(rows)) for key, rows in members})
    return groups


def _tally(tally: Tally[T] | None, data: pa.RecordBatch, offset: int, rows: np.ndarray | slice) -> T | None:
    if tally is None:
        return None
    own = data.select(list(dict.fromkeys(tally.columns)))
    return tally(own if isinstance(rows, slice) else own.take(rows), offset + np.arange(len(data))[rows])


def _members(keys: pa.Array) -> Iterator[tuple[Any, np.ndarray]]:
    keys = decoded(keys)
    coded = pc.if_else(is_missing(keys), None, keys).dictionary_encode(null_encoding="encode")
    _limit_groups(len(coded.dictionary))
    codes = coded.indices.to_numpy().astype(np.uint16)
    order = np.argsort(codes, kind="stable")
    values = coded.dictionary.to_pylist()
    if pa.types.is_timestamp(keys.type):
        values = [value and pd.Timestamp(value) for value in values]
    return zip(values, np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True)


def _merge(first: _Groups, second: _Groups) -> _Groups:
    merged = first | {key: first[key] + group if key in first else group for key, group in second.items()}
    _limit_groups(len(merged))
    return merged


def _limit_groups(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"The rows fall into more than {MAX_GROUPS:,} groups. Group by a coarser column or period."
        )
