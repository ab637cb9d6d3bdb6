"""The pass that sums a table's rows into sketches, on a given basis."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.engine.passes import reduce_blocks, reduce_together
from dredist.errors import InputError
from dredist.sketches.basis import SketchBasis
from dredist.sketches.sketch import Sketch
from dredist.sketches.sketching import ReadBatch
from dredist.tables.names import as_given, as_names, find_name, fold, own_name, require_name
from dredist.tables.schema import is_text, plain_type
from dredist.tables.table import Batch, Block, Table
from dredist.tables.values import as_instants, decoded, is_missing
from dredist.types import Names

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


class BatchTally(Protocol[T_co]):
    """Like ``Tally``, but over all groups at once, and with the source of each row."""

    @property
    def columns(self) -> Sequence[str]: ...

    def __call__(self, batch: Batch, /) -> T_co: ...


@dataclass(frozen=True, eq=False)
class Summed(Generic[T]):
    """The sketch of some rows, and the tally of the same rows."""

    sketch: Sketch
    tally: T

    def __add__(self, other: Summed[T]) -> Summed[T]:
        return Summed(self.sketch + other.sketch, cast(T, added(self.tally, other.tally)))


def sketch_table(table: Table, basis: SketchBasis) -> Sketch:
    """One pass. A table with no rows gives an empty sketch."""
    return _sketch_all(table, _Job(basis))[None].sketch if table.rows else Sketch.empty(basis)


def sketch_groups(
    table: Table,
    basis: SketchBasis,
    by: str | Sequence[str] | Keys,
    *,
    every: pd.Timedelta | None = None,
    reads: Sequence[str] = (),
) -> dict[Any, Sketch]:
    """A sketch for each group, in one pass and in the order of the keys. Rows with no key are under None.

    ``by`` is a column, several (the keys are then tuples), or a function from a batch of the columns in ``reads``
    to an array of keys. With ``every``, the column holds times, and the keys are the starts of periods of that
    length since 1970, in UTC.
    """
    job = _Job(basis, [by], reads) if callable(by) else _job_by(table, basis, as_names(by), every=every)
    return {key: group.sketch for key, group in _sketch_all(table, job).items()}


def sketch_and_tally(
    table: Table, basis: SketchBasis, tally: Tally[T], by: Keys | None = None, *, reads: Sequence[str] = ()
) -> dict[Any, Summed[T]]:
    """Each group's sketch and tally, in one pass. Without ``by`` the one key is None; with no rows there is none."""
    return _sketch_all(table, _Job(basis, [by] if by else [], reads, tally))


def sketch_together(
    tables: Sequence[tuple[Table, BatchTally[T] | None]], basis: SketchBasis, by: Sequence[str] = ()
) -> list[tuple[dict[Any, Sketch], T | None]]:
    """Each table's groups, or its one sketch under None, and its tally over all groups. No table may be empty.

    A table of a few blocks would leave cores idle, so such tables share one pass.
    """
    # "1 kg" stays "1 kg", unless the other table holds it as a number.
    converted = {name for name in by if len({_is_text(table, name) for table, _ in tables}) > 1}
    jobs = [(table, replace(_job_by(table, basis, by, converted), overall=tally)) for table, tally in tables]
    is_shared = all(len(table.blocks) <= _FEW_BLOCKS for table, _ in tables)
    passes = [jobs] if is_shared and jobs else [[job] for job in jobs]
    sides = [side for some in passes for side in reduce_together(some, _sketch_block, label="Sketching")]
    return [
        ({key: group.sketch for key, group in _finished(side.groups, *job).items()}, side.overall)
        for side, job in zip(sides, jobs, strict=True)
    ]


def grouping_columns(by: Names | None, table: Table) -> list[str]:
    """The table's spelling of the columns that ``by`` names. A text that is no column's name may list several."""
    names = [
        part.strip()
        for name in as_names(by)
        for part in ([name] if find_name(name, table.columns) else name.split(","))
    ]
    return list(dict.fromkeys(require_name(name, table.columns, table.name, "`by`") for name in names))


def added(first: T | None, second: T | None) -> T | None:
    """The sum of two results, either of which may be absent."""
    return second if first is None else first if second is None else first + second  # type: ignore[operator]


def _is_text(table: Table, name: str) -> bool:
    return is_text(plain_type(table.given_field(require_name(name, table.columns, table.name, "`by`")).type))


def _job_by(
    table: Table,
    basis: SketchBasis,
    by: Sequence[str],
    converted: Collection[str] = (),
    every: pd.Timedelta | None = None,
) -> _Job:
    own = {name: require_name(name, table.columns, table.name, "`by`") for name in by}
    columns = [
        column if every is not None or name in converted else as_given(column) for name, column in own.items()
    ]
    return _Job(basis, [partial(_keys, column, every) for column in columns], columns)


def _keys(column: str, every: pd.Timedelta | None, data: pa.RecordBatch) -> pa.Array:
    if every is None:
        if pa.types.is_nested(data.column(column).type):
            raise InputError(
                f"Column {own_name(column)!r} holds lists, so it cannot define groups. Choose another."
            )
        return data.column(column)
    instants, step = as_instants(data.column(column)), every // pd.Timedelta(microseconds=1)
    starts = instants.cast(pa.int64()).fill_null(0).to_numpy() // step * step
    return pa.array(starts, mask=is_missing(instants)).cast(pa.timestamp("us", "UTC"))


@dataclass(frozen=True)
class _Job:
    basis: SketchBasis
    keys: Sequence[Keys] = ()
    reads: Sequence[str] = ()
    """The columns that ``keys`` need."""
    tally: Tally[Any] | None = None
    overall: BatchTally[Any] | None = None


@dataclass(frozen=True, eq=False)
class _Sums:
    groups: _Groups
    overall: Any = None

    def __add__(self, later: _Sums) -> _Sums:
        return _Sums(_merge(self.groups, later.groups), added(self.overall, later.overall))


def _sketch_all(table: Table, job: _Job) -> _Groups:
    if table.rows == 0:
        return {}
    return _finished(reduce_blocks(table, _sketch_block, job, label="Sketching").groups, table, job)


def _finished(groups: _Groups, table: Table, job: _Job) -> _Groups:
    present = present_columns(table, job.basis)
    for sketch in (group.sketch for group in groups.values()):
        # Each worker sends back a copy of the basis: keep one.
        sketch.basis, sketch.present = job.basis, dict.fromkeys(present, sketch.rows)
    return {key: groups[key] for key in sorted(groups, key=_in_order)}


def present_columns(table: Table, basis: SketchBasis) -> list[str]:
    """The table's columns whose coming or going counts, in the basis's spelling."""
    known = dict.fromkeys([*basis.names, *basis.left_out])
    quiet = {fold(name) for name in (*(basis.ignored or ()), *table.partition_columns, *table.row_labels)}
    quiet |= {fold(name) for name in (*table.sparse, *basis.encoder.sparse)}
    names = [find_name(name, known) or name for name in table.columns]
    watched = set(basis.names)
    return [
        name for name in names if name in watched or (basis.ignored is not None and fold(name) not in quiet)
    ]


def _sketch_block(block: Block, job: _Job) -> _Sums:
    groups: _Groups = {}
    step, overall = job.basis.encoder.slice_rows, None
    tallied = [name for tally in (job.tally, job.overall) if tally for name in tally.columns]
    for run in block.runs(list(dict.fromkeys([*job.basis.names, *job.reads, *tallied]))):
        for start in range(0, len(run.data), step):
            data = run.data.slice(start, step)
            read = ReadBatch.of(job.basis, data, run.offset + start)
            members = _members([keys(data) for keys in job.keys]) if job.keys else [(None, slice(None))]
            count = partial(_tally, job.tally, data, run.offset + start)
            groups = _merge(groups, {key: Summed(read.sketch(rows), count(rows)) for key, rows in members})
        if tally := job.overall:
            for batch in run.batches:
                overall = added(overall, tally(replace(batch, data=batch.data.select(list(tally.columns)))))
    return _Sums(groups, overall)


def _tally(tally: Tally[T] | None, data: pa.RecordBatch, offset: int, rows: np.ndarray | slice) -> T | None:
    if tally is None:
        return None
    own = data.select(list(dict.fromkeys(tally.columns)))
    return tally(own if isinstance(rows, slice) else own.take(rows), offset + np.arange(len(data))[rows])


def _members(keys: Sequence[pa.Array]) -> Iterator[tuple[Any, np.ndarray]]:
    """Each group's key and rows. With several arrays, a key is a tuple."""
    values, codes = _coded(keys[0])
    if len(keys) > 1:
        values = [(value,) for value in values]
    for others, own in map(_coded, keys[1:]):
        pairs, codes = np.unique(codes.astype(np.int64) * len(others) + own, return_inverse=True)
        _limit_groups(len(pairs))
        values = [(*values[pair // len(others)], others[pair % len(others)]) for pair in pairs.tolist()]
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    return zip(values, np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True)


def _coded(keys: pa.Array) -> tuple[list[Any], np.ndarray]:
    keys = decoded(keys)
    coded = pc.if_else(is_missing(keys), None, keys).dictionary_encode(null_encoding="encode")
    _limit_groups(len(coded.dictionary))
    values = coded.dictionary.to_pylist()
    if pa.types.is_timestamp(keys.type):
        values = [value and pd.Timestamp(value) for value in values]
    return values, coded.indices.to_numpy()


def _in_order(key: Any) -> list[tuple[bool, Any]]:
    return [(part is None, part) for part in (key if isinstance(key, tuple) else (key,))]


def _merge(first: _Groups, second: _Groups) -> _Groups:
    merged = first | {key: first[key] + group if key in first else group for key, group in second.items()}
    _limit_groups(len(merged))
    return merged


def _limit_groups(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"The rows fall into more than {MAX_GROUPS:,} groups. Group by a coarser column or period."
        )
