"""Dask collections, xarray objects and Zarr stores as partitions that workers compute."""

from __future__ import annotations

import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from fsspec import AbstractFileSystem

from dredist.errors import InputError
from dredist.tables import spill
from dredist.tables.credentials import hiding_credentials
from dredist.tables.files import locate, shown_name
from dredist.tables.memory import MemoryPiece, has_names, to_arrow
from dredist.tables.piece import batch_rows
from dredist.tables.schema import common_type, is_text, plain_type
from dredist.tables.spill import Receipt, Spill, Stored
from dredist.tables.table import Block, Part, Table, block_rows
from dredist.tables.values import is_missing

if TYPE_CHECKING:
    from dask.delayed import Delayed

_INDEX, _SCHEMA = "\0index", "\0schema"


@dataclass(frozen=True, eq=False)
class Collection:
    """What ``Table.collection`` holds."""

    partitions: list[Delayed]
    """One for each block. A task puts its value into the block."""
    frame: Any = None
    """The Dask DataFrame, if the collection is one."""
    kept: dict[int, Kept] = field(default_factory=dict)
    """The partitions that were spilled when they were counted."""

    def forget(self) -> None:
        """Nothing tells whether a frame's source has changed, so only the job that counted it uses the spill."""
        self.kept.clear()


class NotKept(Exception):
    """A worker cannot find a spilled partition, so the pass must compute them again."""


class Kept:
    """Stands for a partition in a task. It is no dataclass, which Dask would take apart."""

    def __init__(self, spill: Spill, receipt: Receipt) -> None:
        self.spill, self.receipt = spill, receipt


def name_worker() -> None:
    """So that receipts say which worker of a cluster has the spill."""
    if "distributed" in sys.modules:
        from distributed import get_worker

        with suppress(ValueError):
            spill.worker.name = get_worker().address


def collection_of(table: Table) -> Collection | None:
    return table.collection if isinstance(table.collection, Collection) else None


def frame_of(table: Table) -> Any:
    """The Dask DataFrame that holds the table's rows, or None."""
    return collection.frame if (collection := collection_of(table)) else None


def with_frame(table: Table, frame: Any) -> Table:
    collection = collection_of(table)
    assert collection
    return replace(table, collection=replace(collection, frame=frame))


@dataclass(frozen=True)
class PendingPiece:
    """Stands for a partition until a worker has computed it."""

    source: str
    start: int
    rows: int
    nbytes: int
    schema: pa.Schema
    token: str

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        raise RuntimeError("A Dask collection is read through the engine, which binds its partitions.")


@dataclass(frozen=True)
class _SpilledPiece(PendingPiece):
    stored: Stored

    @cached_property
    def index(self) -> pd.Index:
        return self.stored[_INDEX]

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from pa.table({name: self.stored[name] for name in columns}).to_batches(
            batch_rows(len(columns))
        )


def bind(block: Block, partition: Any) -> Block:
    """The block, holding its computed partition."""
    (part,) = block.parts
    pending = part.piece
    if isinstance(partition, Kept):
        if not (found := partition.spill.open("", partition.receipt)):
            raise NotKept
        piece = _SpilledPiece(**vars(pending) | {"schema": found[0][_SCHEMA]}, stored=found[0])
        return replace(block, parts=(replace(part, piece=piece),))
    if isinstance(partition, list):
        partition = {
            name: np.ravel(column) for name, column in zip(pending.schema.names, partition, strict=True)
        }
    table = to_arrow(partition, pending.source, pending.schema.names)
    if len(table) != pending.rows:
        raise InputError(
            f"{pending.source} gives other rows each time it is computed. Call `.persist()` on it."
        )
    index = partition.index if isinstance(partition, pd.DataFrame) else None
    return replace(
        block, parts=(replace(part, piece=MemoryPiece(table, pending.source, pending.start, index)),)
    )


def from_dask_frame(frame: Any, name: str) -> Table:
    from dask import compute, delayed

    frame = frame.to_frame() if frame.ndim == 1 else frame
    # Optimising can merge partitions, so the counts must come from the very partitions that are read.
    frame = frame.optimize()
    partitions = frame.to_delayed()
    own = None if _is_in_memory(frame) else Spill.new()
    count = delayed(partial(_count_and_keep, name=name, dtypes=frame.dtypes, own=own))
    counted = compute(*map(count, partitions))
    measured = [each for each, _ in counted]
    empty = pd.DataFrame({column: pd.Series(dtype=kind) for column, kind in frame.dtypes.items()})
    types = {field.name: field.type for field in to_arrow(empty, name).schema}
    # The meta does not show what a column of objects holds, such as the fields of a struct.
    columns = dict.fromkeys(column for _, held in measured for column in held)
    # Nor need it be true of every partition: one with a gap has floats for whole numbers.
    for column, kind in dict.fromkeys(each for _, held in measured for each in held.items()):
        if not pa.types.is_null(types.get(column, pa.null())):
            types[column] = common_type(plain_type(types[column]), plain_type(kind))
    schema = pa.schema([(column, types.get(column, pa.null())) for column in columns])
    table = _pending(name, schema, partitions, [rows for rows, _ in measured])
    kept = {place: Kept(own, receipt) for place, (_, receipt) in enumerate(counted) if own and receipt}
    collection = Collection(partitions, frame, kept)
    return replace(
        table, collection=collection, nameless=not has_names(empty), require_unchanged=collection.forget
    )


def _is_in_memory(frame: Any) -> bool:
    """Persisted, or made from pandas."""
    leaves = (step for step in frame.expr.walk() if not step.dependencies())
    return all(type(step).__name__.startswith(("FromPandas", "FromGraph")) for step in leaves)


def _count_and_keep(
    partition: pd.DataFrame, name: str, dtypes: pd.Series, own: Spill | None
) -> tuple[tuple[int, dict[str, pa.DataType]], Receipt | None]:
    measured = _measure(partition, name, dtypes)
    if own is None or not len(partition):
        return measured, None
    name_worker()
    table, writer = to_arrow(partition, name), own.writer(uuid.uuid4().hex)
    # A slice would be written with all that it was cut from.
    columns = {key: pa.concat_arrays(table[key].chunks) for key in table.column_names}
    writer.add({**columns, _INDEX: partition.index, _SCHEMA: table.schema})
    return measured, writer.close()


def _measure(partition: pd.DataFrame, name: str, dtypes: pd.Series) -> tuple[int, dict[str, pa.DataType]]:
    """The rows, and each column's type. A column without values has none."""
    step = max(1, len(partition) // 1000) if partition.dtypes.equals(dtypes) else 1
    some = to_arrow(partition.iloc[::step], name)
    columns = zip(some.column_names, some.columns, strict=True) if len(partition) else ()
    return len(partition), {key: _type_of(column) for key, column in columns}


def _type_of(column: pa.ChunkedArray) -> pa.DataType:
    if pa.types.is_floating(column.type) and is_missing(column).all():
        return pa.null()
    # With a gap, truth values are objects, which Dask turns into text.
    is_spelt = is_text(column.type) and set(column.unique().to_pylist()) <= {"True", "False", None}
    return pa.bool_() if is_spelt else column.type


def from_dask_array(array: Any, name: str, names: Sequence[str] | None = None) -> Table:
    if array.ndim == 0:
        raise InputError(f"{name} is a single value, not a table.")
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    array = array[:, None] if array.ndim == 1 else array
    array = _in_row_blocks(array.reshape(-1, array.shape[-1]) if array.ndim > 2 else array, array.shape[-1])
    schema = to_arrow(np.empty((0, array.shape[1]), array.dtype), name, names).schema
    table = _pending(name, schema, list(array.to_delayed().ravel()), array.chunks[0])
    return replace(table, nameless=names is None)


def _in_row_blocks(array: Any, columns: int) -> Any:
    """Whole rows in each chunk. Chunks of a fair size stay as they are."""
    most = block_rows(columns)
    rows = array.chunks[0] if most // 16 <= max(array.chunks[0]) <= 4 * most else most
    return array.rechunk((rows, -1)[: array.ndim])


def from_xarray(data: Any, name: str) -> Table | pa.Table | np.ndarray:
    """A lazy table if Dask backs the object, else its values."""
    import xarray as xr

    if isinstance(data, xr.DataArray):
        labelled = data.ndim > 1 and data.dims[-1] in data.coords
        names = [str(label) for label in data[data.dims[-1]].values] if labelled else None
        if data.ndim == 1 and data.name is not None:
            names = [str(data.name)]
        if data.chunks:
            return from_dask_array(data.data, name, names)
        return to_arrow(data.values, name, names) if names else data.values
    if not data.data_vars:
        raise InputError(f"{name} has no variables. Each variable of a Dataset is a column.")
    names = [str(variable) for variable in data.data_vars]
    columns = [column.data.ravel() for column in xr.broadcast(*data.data_vars.values())]
    if all(isinstance(column, np.ndarray) for column in columns):
        return to_arrow(dict(zip(names, columns, strict=True)), name)
    return _from_dask_columns(columns, names, name)


def _from_dask_columns(columns: Sequence[Any], names: Sequence[str], name: str) -> Table:
    import dask.array as da
    from dask import delayed

    chunks = _in_row_blocks(da.asarray(columns[0]), len(columns)).chunks
    by_column = [da.asarray(column).rechunk(chunks).to_delayed() for column in columns]
    empty = {key: np.empty(0, column.dtype) for key, column in zip(names, columns, strict=True)}
    partitions = [delayed(list(chunk)) for chunk in zip(*by_column, strict=True)]
    return _pending(name, to_arrow(empty, name).schema, partitions, chunks[0])


def is_zarr(fs: AbstractFileSystem, path: str) -> bool:
    return any(fs.isfile(f"{path}/{marker}") for marker in ("zarr.json", ".zgroup", ".zarray"))


def from_zarr(fs: AbstractFileSystem, path: str) -> Table:
    import dask.array as da
    import xarray as xr
    import zarr

    name, store = shown_name(fs, path), fs.get_mapper(path)
    try:
        node = zarr.open(store, mode="r")
        if isinstance(node, zarr.Array):
            # A fresh name, or a cluster could answer with chunks that it read before the store changed.
            return from_dask_array(da.from_zarr(node, name=f"read-zarr-{uuid.uuid4().hex}"), name)
        dataset = xr.open_zarr(store, consolidated=False, chunks=None)
    except (ValueError, KeyError) as error:
        raise InputError(f"{name} is neither a Zarr array nor an xarray Dataset: {error}") from None
    # A store lists its variables in no fixed order.
    dataset = dataset[sorted(dataset.data_vars, key=str)]
    variables = list(dataset.data_vars.values())
    dataset = dataset.chunk("auto", token=uuid.uuid4().hex)
    is_saved_array = len(variables) == 1 and variables[0].ndim > 1
    table = from_xarray(dataset[variables[0].name] if is_saved_array else dataset, name)
    assert isinstance(table, Table)
    return table


def _pending(name: str, schema: pa.Schema, partitions: list[Any], sizes: Sequence[int]) -> Table:
    schema = pa.schema([field.with_type(plain_type(field.type)) for field in schema])
    starts, token = np.cumsum([0, *sizes]), uuid.uuid4().hex
    parts = [
        Part(PendingPiece(name, int(start), int(rows), 8 * int(rows) * len(schema), schema, token), int(rows))
        for start, rows in zip(starts, sizes, strict=False)
    ]
    return Table(name, schema, [], collection=Collection(partitions)).regrouped(parts)


def as_partitions(data: Any, role: str, names: Sequence[str] | None) -> Any:
    """A Dask collection or a Zarr store as a Table, an eager xarray object as its values, and all else as it is."""
    if isinstance(data, str | os.PathLike):
        return _zarr_at(data) or data
    library = type(data).__module__.partition(".")[0]
    if library == "zarr":
        import dask.array

        data, library = dask.array.from_zarr(data), "dask"
    if library == "xarray":
        data = from_xarray(data, role)
    if library == "dask" and hasattr(data, "npartitions") and not hasattr(data, "chunks"):
        return from_dask_frame(data, role)
    if library == "dask" and hasattr(data, "chunks"):
        fits = names is not None and (data.shape[-1] if data.ndim > 1 else 1) == len(names)
        return from_dask_array(data, role, names if fits else None)
    return data


@hiding_credentials()
def _zarr_at(location: str | os.PathLike[str]) -> Table | None:
    fs, path = locate(location)
    # A place that may not be read is reported when it is opened as files.
    with suppress(PermissionError):
        if os.fspath(location) and fs.isdir(path) and is_zarr(fs, path):
            return from_zarr(fs, path)
    return None
