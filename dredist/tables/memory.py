"""NumPy, pandas and Arrow objects as pieces."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.piece import batch_rows
from dredist.tables.schema import flatten
from dredist.types import TableLike


@dataclass(frozen=True)
class MemoryPiece:
    table: pa.Table
    source: str
    start: int = 0
    index: pd.Index | None = None
    """The labels of a Dask DataFrame's partition."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def rows(self) -> int:
        return len(self.table)

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    @property
    def schema(self) -> pa.Schema:
        return self.table.schema

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from self.table.select(list(columns)).to_batches(batch_rows(len(columns)))

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a slice would send the whole table that it was cut from.
        compact = self.table.take(np.arange(self.rows))
        return MemoryPiece, (compact, self.source, self.start, self.index, self.token)


def to_arrow(data: Any, source: str, names: Sequence[str] | None = None) -> pa.Table:
    """A flat Arrow table of anything in memory. ``names`` are for the columns of an array."""
    if hasattr(type(data), "toarray"):
        raise InputError(f"{source} is a sparse matrix, which is not supported. Pass `matrix.toarray()`.")
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if isinstance(data, dict):
        try:
            data = pd.DataFrame(data)
        except ValueError:
            raise InputError(
                f"{source} is a dict, so each of its values must be a column of the same length."
            ) from None
    if isinstance(data, pd.DataFrame):
        arrays = [_arrow_column(data.iloc[:, j], source) for j in range(data.shape[1])]
        table = pa.Table.from_arrays(arrays, names=[str(name) for name in data.columns])
    elif hasattr(data, "__arrow_c_stream__"):
        table = pa.table(data)
    else:
        table = _from_array(data, source, names)
    return flatten(table, source)


def has_names(data: TableLike) -> bool:
    if isinstance(data, pd.Series):
        return data.name is not None
    if isinstance(data, pd.DataFrame):
        return list(data.columns) != list(range(data.shape[1]))
    return isinstance(data, dict) or hasattr(data, "__arrow_c_stream__")


def _from_array(data: object, source: str, names: Sequence[str] | None) -> pa.Table:
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError(f"The rows of {source} differ in length. Pass a rectangular table.") from None
    if array.ndim == 0:
        raise InputError(
            f"{source} is of type {type(data).__name__}, not a table. "
            "Pass a path, an array, a DataFrame, an Arrow table or an xarray object."
        )
    if array.dtype.names:
        return to_arrow({name: array[name].ravel() for name in array.dtype.names}, source)
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    array = (
        array[:, None] if array.ndim == 1 else array.reshape(int(np.prod(array.shape[:-1])), array.shape[-1])
    )
    arrays = [_arrow_column(array[:, j], source) for j in range(array.shape[1])]
    return pa.Table.from_arrays(arrays, names=list(names or map(str, range(len(arrays)))))


def _arrow_column(values: Any, source: str) -> pa.Array | pa.ChunkedArray:
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if isinstance(getattr(values.dtype, "categories", values).dtype, pd.IntervalDtype):
        values = values.astype("string")
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if isinstance(values.dtype, np.dtype):
        if values.dtype.kind == "c":
            raise InputError(f"Complex data not supported: split the complex column of {source} in two.")
        if not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
    try:
        return pa.array(values, from_pandas=values.dtype.kind != "f")
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        if (lists := _number_lists(values)) is not None:
            return lists
        # Mixed Python objects: each has a spelling, and the encoder reads numbers back from text.
        spelled = [
            None if missing else str(value).encode(errors="backslashreplace").decode()
            for value, missing in zip(values, pd.isna(values), strict=True)
        ]
        return pa.array(spelled, pa.string())


def _number_lists(values: Any) -> pa.Array | None:
    """Arrow refuses a column whose arrays differ in type, such as float32 and float64."""
    cells = [None if missing else value for value, missing in zip(values, pd.isna(values), strict=True)]
    if not all(cell is None or isinstance(cell, np.ndarray | list | tuple) for cell in cells):
        return None
    try:
        arrays = [
            None if cell is None else np.asarray(cell).astype(float, casting="same_kind") for cell in cells
        ]
        return pa.array(arrays, pa.list_(pa.float64()))
    except (pa.ArrowException, TypeError, ValueError):
        return None
